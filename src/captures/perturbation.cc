#include "captures/perturbation.h"

#include <algorithm>
#include <cstring>

#include "base/parallel.h"

namespace kw::captures {
namespace {

// Fewer integers than this are sizes and strides rather than data.
constexpr std::uint64_t kFewestIntegers = 256;

// SplitMix64's finaliser: a random word for each place, whichever thread asks.
std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

template <typename Visit>
void for_each_input(const Buffer& buffer, const Piece& piece, const Memory& memory, Visit visit) {
  for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += buffer.type->size) {
    if (memory.was_read(at)) visit(at);
  }
}

bool is_all_zero(const Buffer& buffer, const Memory& memory) {
  return std::ranges::all_of(buffer.pieces, [&](const Piece& piece) {
    for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; ++at) {
      if (memory.before.data()[at] != 0 && memory.was_read(at)) return false;
    }
    return true;
  });
}

void perturb_floats(const Plane& plane, const Buffer& buffer, const Memory& memory, Perturbation kind,
                    std::uint64_t seed) {
  const ElementType& type = *buffer.type;
  const std::uint64_t sign =
      kind == Perturbation::digits_and_signs ? std::uint64_t{1} << (8 * type.size - 1) : 0;
  const std::uint64_t changing = sign | ((std::uint64_t{1} << type.mantissa_bits()) - 1);
  // Single zeros may be padding or a mask, and a zeroed buffer that is also written is an accumulator.
  const bool replaces_zeros = buffer.written_bytes == 0 && is_all_zero(buffer, memory);
  const std::uint64_t half = (static_cast<std::uint64_t>(type.bias()) - 1) << type.mantissa_bits();
  parallel_for(buffer.pieces.size(), [&](std::size_t i) {
    for_each_input(buffer, buffer.pieces[i], memory, [&](std::uint64_t at) {
      std::uint64_t bits = replaces_zeros ? half : type.load(plane.data() + at);
      if (type.exponent_of(bits) == 0 || type.exponent_of(bits) >= 2 * type.bias()) return;
      bits ^= scramble(seed + at) & changing;
      std::memcpy(plane.data() + at, &bits, type.size);
    });
  });
}

// Draws with replacement, since a histogram or a sum would not notice a mere shuffle.
bool resample_integers(const Plane& plane, const Buffer& buffer, const Memory& memory, std::uint64_t seed) {
  const ElementType& type = *buffer.type;
  std::vector<std::uint64_t> values;
  for_each_input(buffer, buffer.pieces.front(), memory,
                 [&](std::uint64_t at) { values.push_back(type.load(plane.data() + at)); });
  if (values.size() < kFewestIntegers || std::ranges::is_sorted(values)) return false;
  parallel_for(buffer.pieces.size(), [&](std::size_t i) {
    for_each_input(buffer, buffer.pieces[i], memory, [&](std::uint64_t at) {
      std::memcpy(plane.data() + at, &values[scramble(seed + at) % values.size()], type.size);
    });
  });
  return true;
}

}  // namespace

bool perturb(const Plane& plane, const std::vector<Buffer>& buffers, const Memory& memory, Perturbation kind,
             std::uint64_t seed) {
  bool has_changed = false;
  for (const Buffer& buffer : buffers) {
    if (!buffer.type->is_float() || buffer.read_bytes == 0) continue;
    if (buffer.written_bytes != 0 && is_all_zero(buffer, memory)) continue;
    perturb_floats(plane, buffer, memory, kind, seed);
    has_changed = true;
  }
  if (has_changed || kind != Perturbation::digits) return has_changed;
  for (const Buffer& buffer : buffers) {
    const bool is_integer =
        !buffer.type->is_float() && buffer.type != &raw_bytes() && buffer.type != &ignored();
    if (is_integer && buffer.read_bytes != 0) has_changed |= resample_integers(plane, buffer, memory, seed);
  }
  return has_changed;
}

}  // namespace kw::captures
