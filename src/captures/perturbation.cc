#include "captures/perturbation.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>

#include "base/parallel.h"

namespace kw::captures {
namespace {

constexpr int kLargerBy = 8;                  // powers of two: enough for exp() of an activation to overflow
constexpr int kSmallerBy = 12;                // enough for a variance to fall below its epsilon
constexpr std::size_t kFewestIntegers = 256;  // fewer are sizes and strides rather than data
constexpr std::size_t kFewestPositions = 8;
constexpr std::size_t kSampledIntegers = 1 << 16;

// SplitMix64's finaliser: a random word for each place, whichever thread asks.
std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}

std::uint64_t digits_of(const ElementType& type) { return (std::uint64_t{1} << type.mantissa_bits()) - 1; }

std::uint64_t between_half_and_one(const ElementType& type, std::uint64_t random) {
  return static_cast<std::uint64_t>(type.bias() - 1) << type.mantissa_bits() | (random & digits_of(type));
}

// Zeros have their own turn, and the largest numbers may be a mask, so both stay.
std::uint64_t perturbed_float(Perturbation kind, const ElementType& type, std::uint64_t bits,
                              std::uint64_t random) {
  const int exponent = type.exponent_of(bits);
  const int largest = 2 * type.bias() - 1;
  if (exponent == 0 || exponent > largest) return bits;
  const std::uint64_t sign = std::uint64_t{1} << (8 * type.size - 1);
  if (kind == Perturbation::digits) return bits ^ (random & digits_of(type));
  if (kind == Perturbation::signs) return bits ^ (random & (sign | digits_of(type)));
  if (kind == Perturbation::negative) return bits | sign;
  const int scaled =
      std::clamp(exponent + (kind == Perturbation::large ? kLargerBy : -kSmallerBy), 1, largest);
  return bits ^ static_cast<std::uint64_t>(exponent ^ scaled) << type.mantissa_bits();
}

class Perturber {
 public:
  Perturber(Perturbation kind, std::uint64_t seed, const Memory& memory, const Plane& plane, bool has_floats)
      : kind_(kind), seed_(seed), memory_(memory), plane_(plane), has_floats_(has_floats) {}

  using Change = std::function<void(const Piece&)>;

  // Null if this kind leaves the buffer alone.
  Change change_for(const Buffer& buffer) const {
    const ElementType& type = *buffer.type;
    if (buffer.read_bytes == 0 || kind_ == Perturbation::scalars || &type == &ignored()) return nullptr;
    if (kind_ == Perturbation::zeros)
      return type.is_float() && !buffer.holds_integers && has_zeros(buffer) ? filling_zeros(type) : nullptr;
    const bool is_zero = is_all_zero(buffer);
    const bool is_accumulator = is_zero && buffer.written_bytes != 0;
    if (kind_ == Perturbation::leftovers && is_accumulator && !type.is_float())
      return replacing(type, [](auto, auto) { return 1; });
    if (kind_ == Perturbation::leftovers || is_accumulator) return nullptr;
    if (kind_ == Perturbation::integers) return type.is_integer() ? change_of_integers(buffer) : nullptr;
    if (!type.is_float() || (is_zero && is_rough(kind_))) return nullptr;
    return replacing(type, [kind = kind_, type, is_zero](std::uint64_t bits, std::uint64_t random) {
      return perturbed_float(kind, type, is_zero ? between_half_and_one(type, 0) : bits, random);
    });
  }

 private:
  // Leftovers matter only where the kernel also writes.
  bool is_input(std::uint64_t at) const {
    return memory_.was_read(at) && (kind_ != Perturbation::leftovers || memory_.was_written(at));
  }

  bool is_all_zero(const Buffer& buffer) const {
    return std::ranges::all_of(buffer.pieces, [&](const Piece& piece) {
      const Bytes bytes = memory_.before.bytes().subspan(piece.offset, piece.size);
      if (is_filled_with(bytes, 0)) return true;
      for (std::uint64_t at = 0; at < bytes.size(); ++at) {
        if (bytes[at] != 0 && memory_.was_read(piece.offset + at)) return false;
      }
      return true;
    });
  }

  bool has_zeros(const Buffer& buffer) const {
    std::atomic<bool> is_found = false;
    parallel_for(buffer.pieces.size(), [&, type = *buffer.type](std::size_t i) {
      const Piece& piece = buffer.pieces[i];
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size && !is_found; at += type.size) {
        if (type.load(memory_.before.data() + at) == 0 && memory_.was_read(at)) is_found = true;
      }
    });
    return is_found;
  }

  template <typename Replace>
  Change replacing(const ElementType& type, const Replace& replace) const {
    return [this, type, replace](const Piece& piece) {
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
        if (is_input(at))
          type.store(plane_.data() + at, replace(type.load(plane_.data() + at), scramble(seed_ + at)));
      }
    };
  }

  // With numbers of the size of the result or of a neighbour, as much smaller ones would be lost in the
  // tolerance.
  Change filling_zeros(const ElementType& type) const {
    return [this, type](const Piece& piece) {
      std::uint64_t neighbour = between_half_and_one(type, 0);
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
        if (!memory_.was_read(at)) continue;
        if (const std::uint64_t old = type.load(plane_.data() + at); old != 0) {
          if (type.exponent_of(old) != 0 && type.exponent_of(old) < 2 * type.bias()) neighbour = old;
          continue;
        }
        const std::uint64_t result = type.load(memory_.after.data() + at);
        const std::uint64_t size = result != 0 ? result : neighbour;
        type.store(plane_.data() + at,
                   perturbed_float(Perturbation::digits, type, size, scramble(seed_ + at)));
      }
    };
  }

  Change shuffling(const ElementType& type) const {
    return [this, type](const Piece& piece) {
      std::vector<std::uint8_t*> places;
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += type.size) {
        if (!is_input(at)) continue;
        std::uint8_t* place = places.emplace_back(plane_.data() + at);
        std::uint8_t* other = places[scramble(seed_ + at) % places.size()];
        if (other != place) std::swap_ranges(place, place + type.size, other);
      }
    };
  }

  std::vector<std::uint64_t> first_values(const Buffer& buffer) const {
    std::vector<std::uint64_t> values;
    for (const Piece& piece : buffer.pieces) {
      for (std::uint64_t at = piece.offset; at < piece.offset + piece.size; at += buffer.type->size) {
        if (is_input(at)) values.push_back(buffer.type->load(memory_.before.data() + at));
        if (values.size() == kSampledIntegers) return values;
      }
    }
    return values;
  }

  // New values come from among the old ones or just below, so an index stays in bounds. Sorted ones may be
  // offsets, and stay.
  Change change_of_integers(const Buffer& buffer) const {
    const ElementType& type = *buffer.type;
    if (type.name == "bool")
      return replacing(type, [](auto, auto random) { return random % 4 != 0 ? 1 : 0; });
    const std::vector<std::uint64_t> values = first_values(buffer);
    const auto breaks_the_count = [](std::uint64_t one, std::uint64_t next) { return next != one + 1; };
    if (values.size() >= kFewestPositions &&
        std::ranges::adjacent_find(values, breaks_the_count) == values.end())
      return shuffling(type);
    // Lengths that are all equal, say. One less is as safe for a length as for an index.
    const bool is_constant =
        values.size() >= kFewestPositions && std::ranges::count(values, values[0]) == std::ssize(values);
    if (is_constant && values[0] != 0 && values[0] >> (8 * type.size - 1) == 0)
      return replacing(
          type, [old = values[0]](auto bits, auto random) { return bits - (bits == old ? random % 2 : 0); });
    if (values.size() < kFewestIntegers || std::ranges::is_sorted(values)) return nullptr;
    std::vector<std::uint64_t> sorted = values;
    std::ranges::sort(sorted);
    // The places of a scatter must stay distinct. A histogram or a sum would not notice a mere shuffle.
    const bool may_be_places = has_floats_ || sorted.back() < buffer.read_bytes / type.size;
    if (may_be_places && std::ranges::adjacent_find(sorted) == sorted.end()) return shuffling(type);
    return replacing(type, [values](auto, auto random) { return values[random % values.size()]; });
  }

  Perturbation kind_;
  std::uint64_t seed_;
  const Memory& memory_;
  const Plane& plane_;
  bool has_floats_;
};

std::vector<std::string> with_other_scalars(const SavedLaunch& launch, const std::vector<std::string>& kept,
                                            std::uint64_t seed) {
  const std::vector<std::string> declared = parameter_types(launch.symbol);
  std::vector<std::string> arguments = launch.arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (std::ranges::count(kept, std::to_string(i + 1)) != 0) continue;
    auto* bytes = reinterpret_cast<std::uint8_t*>(arguments[i].data());
    const ElementType* type = declared.size() == arguments.size() ? pointee_of(declared[i] + "*")
                              : arguments[i].size() == sizeof(float)
                                  ? guess_float_type(as_bytes(arguments[i]))
                                  : nullptr;
    if (type == nullptr || !type->is_float() || type->size != arguments[i].size()) continue;
    const std::uint64_t bits = type->load(bytes);
    const std::uint64_t random = scramble(seed + i);
    type->store(bytes, type->float_value(bits) == 0
                           ? between_half_and_one(*type, random)
                           : perturbed_float(Perturbation::digits, *type, bits, random));
  }
  return arguments;
}

}  // namespace

std::optional<PerturbedInputs> perturb(Perturbation kind, std::uint64_t seed, const SavedLaunch& launch,
                                       const std::vector<Buffer>& buffers, const Memory& memory,
                                       const std::vector<std::string>& kept, const Plane& plane) {
  PerturbedInputs inputs{kind == Perturbation::scalars ? with_other_scalars(launch, kept, seed)
                                                       : launch.arguments};
  const bool has_floats = std::ranges::any_of(
      buffers, [](const Buffer& buffer) { return buffer.type->is_float() && buffer.read_bytes != 0; });
  const Perturber perturber(kind, seed, memory, plane, has_floats);
  std::vector<Perturber::Change> changes;
  for (const Buffer& buffer : buffers) {
    Perturber::Change change = perturber.change_for(buffer);
    if (!change || std::ranges::count(kept, buffer.key) != 0) continue;
    changes.push_back(std::move(change));
    inputs.buffers.push_back(&buffer);
  }
  if (changes.empty() && inputs.arguments == launch.arguments) return std::nullopt;
  plane.assign(memory.before.bytes());
  // Else an edit could tell a test from the program by the poison.
  if (kind == Perturbation::digits) memory.put_stale_outputs(plane);
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const std::vector<Piece>& pieces = inputs.buffers[i]->pieces;
    parallel_for(pieces.size(), [&](std::size_t piece) { changes[i](pieces[piece]); });
  }
  return inputs;
}

}  // namespace kw::captures
