// The types that memory is compared as.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace kw::captures {

struct ElementType {
  std::string_view name;
  std::uint32_t size = 1;
  bool is_signed = false;
  std::uint32_t exponent_bits = 0;  // 0 for an integer
  double tolerance = 0;             // relative: what another order of the same arithmetic may change

  bool is_float() const { return exponent_bits != 0; }
  bool is_integer() const { return !is_float() && name != "bytes" && name != "ignore"; }
  std::uint32_t mantissa_bits() const { return 8 * size - 1 - exponent_bits; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  // Biased, as it is stored.
  int exponent_of(std::uint64_t bits) const {
    return static_cast<int>(bits >> mantissa_bits() & ((1U << exponent_bits) - 1));
  }

  std::uint64_t load(const std::uint8_t* element) const {
    if (size == 4) return read<std::uint32_t>(element);
    return size == 2 ? read<std::uint16_t>(element) : size == 8 ? read<std::uint64_t>(element) : *element;
  }
  void store(std::uint8_t* element, std::uint64_t bits) const {
    // A copy of a constant size is one instruction.
    if (size == 1) std::memcpy(element, &bits, 1);
    if (size == 2) std::memcpy(element, &bits, 2);
    if (size == 4) std::memcpy(element, &bits, 4);
    if (size == 8) std::memcpy(element, &bits, 8);
  }
  double float_value(std::uint64_t bits) const;
  std::string text(std::uint64_t bits) const;

 private:
  template <typename Word>
  static std::uint64_t read(const std::uint8_t* element) {
    Word word = 0;
    std::memcpy(&word, element, sizeof word);
    return word;
  }
};

std::span<const ElementType> element_types();
// Null if there is none of that name.
const ElementType* find_type(std::string_view name);
const ElementType& raw_bytes();
// Not a type: `--type 3=ignore` leaves a buffer out of every comparison.
const ElementType& ignored();

// What a parameter of this C++ type points to: "float4 const*" gives f32. Null unless it is a pointer to
// numbers.
const ElementType* pointee_of(std::string_view parameter);

// The floating type that these words look like, or null. Floats of a kind share their magnitude, so read as
// the right type, the exponents lie close together in every position.
const ElementType* guess_float_type(std::span<const std::uint8_t> sample);
// Small integers, or a mask that is mostly true; else null. Their high bytes give them away.
const ElementType* guess_integer_type(std::span<const std::uint8_t> sample);
// An index or a count in a word of 32 bits. As an f32 it would be a subnormal or a NaN.
constexpr bool is_small_integer(std::uint64_t word) {
  return word != 0 && (word >> 22 == 0 || word >> 22 == 0x3FF);
}
// Whether these are records of floats and such integers, as in struct { float x, y, z; int id; }.
bool mixes_floats_and_integers(std::span<const std::uint8_t> sample);
// Too few words for that, and each of them is an f32 of a usual magnitude.
bool are_a_few_floats(std::span<const std::uint8_t> sample);

}  // namespace kw::captures
