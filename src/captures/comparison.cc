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

constexpr double kGrossError = 0.25;
constexpr std::uint64_t kNeighbours = 64;
constexpr double kNarrowRange = 64;

bool is_output(const Expectation& expected, const ElementType& type, std::uint64_t at) {
  return is_written(expected.memory, at, type.size) ||
         type.load(expected.end.data() + at) != type.load(expected.start.data() + at);
}

// Where some thousands of a buffer's outputs lie.
std::vector<std::uint64_t> sample_outputs(const Buffer& buffer, const Expectation& expected) {
  constexpr std::uint64_t kSamples = 4096;
  const ElementType& type = *buffer.type;
  // An untraced launch may have found its results already there.
  const std::uint64_t bytes = buffer.written_bytes != 0 ? buffer.written_bytes : buffer.read_bytes / 16;
  const std::uint64_t stride = (bytes / type.size / kSamples | 1) * type.size;
  std::vector<std::uint64_t> places;
  for (const Piece& piece : buffer.pieces) {
    for (std::uint64_t at = piece.offset; at + type.size <= piece.offset + piece.size; at += stride) {
      if (is_output(expected, type, at)) places.push_back(at);
    }
  }
  return places;
}

// The upper quartile, which a few huge numbers, such as the -1e30 of a mask, do not move.
double typical_magnitude(const ElementType& type, const Plane& plane,
                         const std::vector<std::uint64_t>& places) {
  std::vector<double> magnitudes;
  for (const std::uint64_t at : places) {
    const double magnitude = std::abs(type.float_value(type.load(plane.data() + at)));
    if (std::isfinite(magnitude) && magnitude != 0 && magnitude < 1e18) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto quartile = magnitudes.begin() + (std::ssize(magnitudes) - 1) * 3 / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return *quartile;
}

// An infinity matches only itself, and a NaN any NaN.
double relative_error(const ElementType& type, std::uint64_t expected, std::uint64_t found,
                      double least_scale) {
  const double right = type.float_value(expected);
  const double given = type.float_value(found);
  if (right == given || (std::isnan(right) && std::isnan(given))) return 0;
  if (!std::isfinite(right) || !std::isfinite(given)) return INFINITY;
  return std::abs(given - right) / std::max(std::abs(right), least_scale);
}

struct PieceErrors {
  bool is_exact = true;
  double largest_error = 0;
  std::uint64_t not_reached = 0;
  std::uint64_t outputs = 0;  // elements that the original changed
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
        tolerance_(expected.outliers ? std::max(kGrossError, expected.tolerances[index])
                                     : expected.tolerances[index]) {}

  void add_to(Comparison& comparison) {
    std::vector<PieceErrors> tallies(buffer_.pieces.size());
    parallel_for(tallies.size(),
                 [&](std::size_t i) { tallies[i].is_exact = !differs(buffer_.pieces[i], found_); });
    double& largest = comparison.errors.emplace_back();
    if (std::ranges::all_of(tallies, &PieceErrors::is_exact) || buffer_.type == &ignored()) return;
    is_output_ = buffer_.written_bytes != 0 || std::ranges::any_of(buffer_.pieces, [&](const Piece& piece) {
                   return differs(piece, expected_.start);
                 });
    if (buffer_.type->is_float() && is_output_) find_scale();
    parallel_for(tallies.size(), [&](std::size_t i) {
      if (!tallies[i].is_exact) tallies[i] = tally(buffer_.pieces[i]);
    });

    if (expected_.outliers && is_output_ && has_only_outliers(tallies)) return;
    const bool is_first = comparison.first.flaw == Flaw::none;
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const PieceErrors& part = tallies[i];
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
  void find_scale() {
    const ElementType& type = *buffer_.type;
    const std::vector<std::uint64_t> places = sample_outputs(buffer_, expected_);
    const double smallest_normal = std::ldexp(1.0, 1 - type.bias());
    scale_ = std::max(typical_magnitude(type, expected_.end, places), smallest_normal);
    // On other inputs of the same size, a sum may cancel that did not in the capture.
    if (!expected_.has_captured_inputs && !expected_.outliers)
      scale_ = std::max(scale_, typical_magnitude(type, expected_.memory.after, places));
    // The tolerance of a narrow type is wide enough to hide a whole row of small numbers.
    least_scale_ = type.size <= 2 ? std::max(scale_ / kNarrowRange, smallest_normal) : scale_;
    const double one_rounding = type.tolerance / 4;
    if (type.size == 2 && tolerance_ == type.tolerance && std::abs(bias(places)) > one_rounding)
      tolerance_ = one_rounding;
  }

  struct Neighbourhood {
    std::uint64_t end = 0;
    double scale = 0;
  };

  // Rows differ in size, as those of causal attention do, and so do their rounding errors.
  double scale_near(const Piece& piece, std::uint64_t at, Neighbourhood& last) const {
    if (at < last.end) return last.scale;
    const ElementType& type = *buffer_.type;
    const std::uint64_t bytes = kNeighbours * type.size;
    const std::uint64_t first = at - (at - piece.offset) % bytes;
    last.end = std::min(first + bytes, piece.offset + piece.size);
    std::vector<std::uint64_t> places;
    for (std::uint64_t place = first; place < last.end; place += type.size) {
      if (is_output(expected_, type, place)) places.push_back(place);
    }
    const double near = typical_magnitude(type, expected_.end, places);
    return last.scale = std::max(near, std::clamp(2 * near, least_scale_, scale_));
  }

  // The mean relative error of the larger outputs.
  double bias(const std::vector<std::uint64_t>& places) const {
    constexpr int kFewestToAverage = 64;
    const ElementType& type = *buffer_.type;
    double sum = 0;
    int count = 0;
    for (const std::uint64_t at : places) {
      const double right = type.float_value(type.load(expected_.end.data() + at));
      const double error = type.float_value(type.load(found_.data() + at)) / right - 1;
      if (std::abs(right) < scale_ || !(std::abs(error) <= tolerance_)) continue;
      sum += error;
      ++count;
    }
    return count < kFewestToAverage ? 0 : sum / count;
  }

  bool has_only_outliers(const std::vector<PieceErrors>& tallies) const {
    std::uint64_t count = 0;
    std::uint64_t outputs = 0;
    for (const PieceErrors& part : tallies) {
      if (std::isinf(part.largest_error)) return false;
      count += part.count;
      outputs += part.outputs;
    }
    outputs = std::max(outputs, buffer_.written_bytes / buffer_.type->size);
    const double share = buffer_.type->is_float() || *expected_.outliers == 0 ? *expected_.outliers : 1;
    return static_cast<double>(count) <= share * static_cast<double>(outputs);
  }

  bool is_integer_among_floats(std::uint64_t right, std::uint64_t given) const {
    return buffer_.holds_integers && (is_small_integer(right) || is_small_integer(given));
  }

  bool differs(const Piece& piece, const Plane& plane) const {
    return std::memcmp(expected_.end.data() + piece.offset, plane.data() + piece.offset, piece.size) != 0;
  }

  PieceErrors tally(const Piece& piece) const {
    const ElementType& type = *buffer_.type;
    const bool knows_outputs = expected_.has_captured_inputs && expected_.memory.is_traced();
    PieceErrors tally;
    Neighbourhood neighbourhood;
    for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
      const std::uint64_t right = type.load(expected_.end.data() + at);
      const std::uint64_t given = type.load(found_.data() + at);
      const std::uint64_t old = type.load(expected_.start.data() + at);
      tally.outputs += right != old;
      if (right == given) continue;
      const bool is_unchanged = given == old;
      if (is_unchanged && expected_.is_sample) {
        tally.not_reached += type.size;
        continue;
      }
      tally.is_exact = false;
      Flaw flaw = is_unchanged ? Flaw::unwritten : Flaw::wrong_value;
      if (!is_output_ || (knows_outputs && !is_written(expected_.memory, at, type.size))) {
        flaw = expected_.memory.was_read(at) ? Flaw::changed_input : Flaw::stray_write;
      } else if (const bool is_poison = is_unchanged && knows_outputs && !expected_.memory.was_read(at);
                 type.is_float() && !is_poison && !is_integer_among_floats(right, given)) {
        double error = relative_error(type, right, given, scale_);
        if ((least_scale_ == scale_ ? error : relative_error(type, right, given, least_scale_)) > tolerance_)
          error = relative_error(type, right, given, scale_near(piece, at, neighbourhood));
        tally.largest_error = std::max(tally.largest_error, error);
        if (error <= tolerance_) continue;
      }
      if (tally.count++ == 0) std::tie(tally.flaw, tally.first) = std::pair(flaw, at - piece.offset);
    }
    return tally;
  }

  Difference describe(const Piece& piece, const PieceErrors& tally) const {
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
  double scale_ = 0;        // an error is a fraction of this, or of the right value if that is larger
  double least_scale_ = 0;  // that small neighbours can bring it down to
  bool is_output_ = false;
};

}  // namespace

Comparison compare(const Expectation& expected, const Plane& found) {
  Comparison comparison;
  for (std::size_t i = 0; i < expected.buffers.size(); ++i)
    BufferComparison(expected, found, i).add_to(comparison);
  return comparison;
}

bool overflows(const std::vector<Buffer>& buffers, const Memory& memory, const Plane& start,
               const Plane& end) {
  std::atomic<bool> is_found = false;
  for (const Buffer& buffer : buffers) {
    const ElementType type = *buffer.type;
    if (!type.is_float() || (buffer.written_bytes == 0 && memory.is_traced())) continue;
    parallel_for(buffer.pieces.size(), [&](std::size_t i) {
      const Piece& piece = buffer.pieces[i];
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
        const std::uint64_t bits = type.load(end.data() + at);
        if (type.exponent_of(bits) > 2 * type.bias() && bits != type.load(start.data() + at) &&
            !std::isfinite(type.float_value(bits)) &&
            std::isfinite(type.float_value(type.load(memory.after.data() + at)))) {
          is_found = true;
          return;
        }
      }
    });
  }
  return is_found;
}

}  // namespace kw::captures
