#include "captures/comparison.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "base/parallel.h"

namespace kw::captures {
namespace {

bool is_written(const Memory& memory, std::uint64_t offset, std::uint32_t size) {
  return (memory.written_bits(offset / 8) >> offset % 8 & ((1U << size) - 1)) != 0;
}

// The upper quartile of the outputs, which a few huge ones, such as the -1e30 of a mask, do not move.
double typical_magnitude(const Buffer& buffer, const Expectation& expected) {
  constexpr std::uint64_t kSamples = 4096;
  const ElementType& type = *buffer.type;
  const std::uint64_t stride = (buffer.written_bytes / type.size / kSamples | 1) * type.size;
  std::vector<double> magnitudes;
  for (const Piece& piece : buffer.pieces) {
    for (std::uint64_t at = piece.offset; at + type.size <= piece.offset + piece.size; at += stride) {
      const std::uint64_t bits = type.load(expected.end.data() + at);
      const bool is_output =
          is_written(expected.memory, at, type.size) || bits != type.load(expected.start.data() + at);
      const double magnitude = is_output ? std::abs(type.float_value(bits)) : 0;
      if (std::isfinite(magnitude) && magnitude != 0 && magnitude < 1e18) magnitudes.push_back(magnitude);
    }
  }
  std::ranges::sort(magnitudes);
  return magnitudes.empty() ? 0 : magnitudes[(magnitudes.size() - 1) * 3 / 4];
}

// An infinity matches only itself, and a NaN any NaN.
double relative_error(const ElementType& type, std::uint64_t expected, std::uint64_t found, double typical) {
  const double right = type.float_value(expected);
  const double given = type.float_value(found);
  if (right == given || (std::isnan(right) && std::isnan(given))) return 0;
  if (!std::isfinite(right) || !std::isfinite(given)) return INFINITY;
  const double smallest_normal = std::ldexp(1.0, 1 - type.bias());
  return std::abs(given - right) / std::max({std::abs(right), typical, smallest_normal});
}

struct Tally {
  bool is_exact = true;
  double largest_error = 0;
  std::uint64_t not_reached = 0;
  std::uint64_t count = 0;
  Flaw flaw = Flaw::none;
  std::uint64_t first = 0;  // within the piece
};

class BufferComparison {
 public:
  BufferComparison(const Expectation& expected, const Plane& found, std::size_t index)
      : expected_(expected),
        found_(found),
        buffer_(expected.buffers[index]),
        tolerance_(expected.tolerances[index]) {}

  void add_to(Comparison& comparison) {
    std::vector<Tally> tallies(buffer_.pieces.size());
    parallel_for(tallies.size(),
                 [&](std::size_t i) { tallies[i].is_exact = !differs(buffer_.pieces[i], found_); });
    double& largest = comparison.errors.emplace_back();
    if (std::ranges::all_of(tallies, &Tally::is_exact) || buffer_.type == &ignored()) return;
    is_output_ = buffer_.written_bytes != 0 || std::ranges::any_of(buffer_.pieces, [&](const Piece& piece) {
                   return differs(piece, expected_.start);
                 });
    if (buffer_.type->is_float() && is_output_) typical_ = typical_magnitude(buffer_, expected_);
    parallel_for(tallies.size(), [&](std::size_t i) {
      if (!tallies[i].is_exact) tallies[i] = tally(buffer_.pieces[i]);
    });

    const bool is_first = comparison.first.flaw == Flaw::none;
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const Tally& part = tallies[i];
      largest = std::max(largest, part.largest_error);
      comparison.bytes_not_reached += part.not_reached;
      comparison.agreement = std::max(comparison.agreement, part.count != 0 ? Agreement::different
                                                            : part.is_exact ? Agreement::same
                                                                            : Agreement::close);
      if (part.count != 0 && comparison.first.flaw == Flaw::none)
        comparison.first = describe(buffer_.pieces[i], part);
      if (is_first) comparison.first.count += part.count;
    }
    comparison.largest_error = std::max(comparison.largest_error, largest);
  }

 private:
  bool differs(const Piece& piece, const Plane& plane) const {
    return std::memcmp(expected_.end.data() + piece.offset, plane.data() + piece.offset, piece.size) != 0;
  }

  Tally tally(const Piece& piece) const {
    const ElementType& type = *buffer_.type;
    const bool knows_outputs = expected_.has_captured_inputs && expected_.memory.is_traced();
    Tally tally;
    for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
      const std::uint64_t right = type.load(expected_.end.data() + at);
      const std::uint64_t given = type.load(found_.data() + at);
      if (right == given) continue;
      const bool is_unchanged = given == type.load(expected_.start.data() + at);
      if (is_unchanged && expected_.is_sample) {
        tally.not_reached += type.size;
        continue;
      }
      tally.is_exact = false;
      Flaw flaw = is_unchanged ? Flaw::unwritten : Flaw::wrong_value;
      if (!is_output_ || (knows_outputs && !is_written(expected_.memory, at, type.size))) {
        flaw = expected_.memory.was_read(at) ? Flaw::changed_input : Flaw::stray_write;
      } else if (type.is_float() && !(is_unchanged && !expected_.memory.was_read(at))) {
        const double error = relative_error(type, right, given, typical_);
        tally.largest_error = std::max(tally.largest_error, error);
        if (error <= tolerance_) continue;
      }
      if (tally.count++ == 0) std::tie(tally.flaw, tally.first) = std::pair(flaw, at - piece.offset);
    }
    return tally;
  }

  Difference describe(const Piece& piece, const Tally& tally) const {
    const ElementType& type = *buffer_.type;
    const std::uint64_t at = piece.offset + tally.first;
    return {.flaw = tally.flaw,
            .buffer = buffer_.name,
            .key = buffer_.key,
            .type = std::string(type.name),
            .is_type_guessed = buffer_.is_guessed,
            .is_updated = buffer_.read_bytes != 0 && buffer_.written_bytes != 0,
            .element = (piece.address + tally.first - buffer_.address) / type.size,
            .expected = type.text(type.load(expected_.end.data() + at)),
            .found = type.text(type.load(found_.data() + at))};
  }

  const Expectation& expected_;
  const Plane& found_;
  const Buffer& buffer_;
  double tolerance_;
  double typical_ = 0;
  bool is_output_ = false;
};

}  // namespace

Comparison compare(const Expectation& expected, const Plane& found) {
  Comparison comparison;
  for (std::size_t i = 0; i < expected.buffers.size(); ++i)
    BufferComparison(expected, found, i).add_to(comparison);
  return comparison;
}

std::uint64_t count_non_finite(const std::vector<Buffer>& buffers, const Memory& memory, const Plane& plane) {
  std::atomic<std::uint64_t> total = 0;
  for (const Buffer& buffer : buffers) {
    const ElementType& type = *buffer.type;
    if (!type.is_float() || buffer.written_bytes == 0) continue;
    parallel_for(buffer.pieces.size(), [&](std::size_t i) {
      const Piece& piece = buffer.pieces[i];
      std::uint64_t count = 0;
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
        const std::uint64_t bits = type.load(plane.data() + at);
        count += type.exponent_of(bits) > 2 * type.bias() && is_written(memory, at, type.size) &&
                 !std::isfinite(type.float_value(bits));
      }
      total += count;
    });
  }
  return total;
}

}  // namespace kw::captures
