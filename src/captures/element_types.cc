#include "captures/element_types.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::captures {
namespace {

// The narrow floats get two units in the last place, since sums are made in f32 and rounded once. f32 gets
// what reordering a sum of some ten thousand terms costs, which is well below the error of half precision or
// TF32.
constexpr auto kTypes = std::to_array<ElementType>({
    {"bytes"},
    {"ignore"},
    {"bool"},
    {"i8", 1, true},
    {"u8", 1},
    {"i16", 2, true},
    {"u16", 2},
    {"i32", 4, true},
    {"u32", 4},
    {"i64", 8, true},
    {"u64", 8},
    {"e4m3", 1, true, 4, 0.13},
    {"e5m2", 1, true, 5, 0.26},
    {"f16", 2, true, 5, 2e-3},
    {"bf16", 2, true, 8, 1.6e-2},
    {"f32", 4, true, 8, 3e-5},
    {"f64", 8, true, 11, 1e-12},
});

constexpr std::size_t kFewestBytes = 32;  // to guess from

// The median exponent of every second element, if nearly all of them are near it and of a usual magnitude.
std::optional<int> common_exponent(const ElementType& type, std::span<const std::uint8_t> sample,
                                   std::size_t first) {
  constexpr int kSpread = 9;
  constexpr int kUsual = 40;
  std::vector<int> exponents;
  for (std::size_t at = first * type.size; at + type.size <= sample.size(); at += 2 * type.size) {
    const std::uint64_t bits = type.load(&sample[at]);
    if (type.float_value(bits) != 0) exponents.push_back(type.exponent_of(bits));
  }
  if (exponents.empty()) return std::nullopt;
  std::ranges::sort(exponents);
  const int median = exponents[exponents.size() / 2];
  const int spread = type.size == 2 ? kSpread : 3 * kSpread;
  const auto near = std::ranges::count_if(exponents, [&](int e) { return std::abs(e - median) <= spread; });
  const bool is_usual =
      median != 0 && median != 2 * type.bias() + 1 && std::abs(median - type.bias()) <= kUsual;
  // Read as bf16, an f16 lends three of its digits to the exponent, which then ranges eight times as widely.
  const bool is_too_wide =
      type.name == "bf16" && exponents[exponents.size() * 3 / 4] - exponents[exponents.size() / 4] > 4;
  return is_usual && !is_too_wide && 100 * near >= 95 * std::ssize(exponents) ? std::optional(median)
                                                                              : std::nullopt;
}

// Whether the lowest bytes of the elements are spread as the highest are, as when pairs of fp8 are read as
// f16.
bool is_alike_at_both_ends(const ElementType& type, std::span<const std::uint8_t> sample) {
  std::array<int, 16> surplus{};  // by the four bits below the sign
  int elements = 0;
  for (std::size_t at = 0; at + type.size <= sample.size(); at += type.size) {
    if (type.load(&sample[at]) == 0) continue;
    ++surplus[sample[at] >> 3 & 15];
    --surplus[sample[at + type.size - 1] >> 3 & 15];
    ++elements;
  }
  int unmatched = 0;
  for (const int count : surplus) unmatched += std::max(count, 0);
  return 5 * unmatched < elements;
}

// Pointers and large counts share their upper word.
bool are_wide_integers(std::span<const std::uint8_t> sample) {
  const ElementType* wide = find_type("u64");
  for (std::size_t at = 0; at + wide->size <= sample.size(); at += wide->size) {
    const std::uint64_t upper = wide->load(&sample[at]) >> 32;
    const std::uint64_t first = wide->load(sample.data()) >> 32;
    if (std::max(upper, first) - std::min(upper, first) > 1) return false;
  }
  return true;
}

}  // namespace

double ElementType::float_value(std::uint64_t bits) const {
  if (size == 8) return std::bit_cast<double>(bits);
  if (size == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const std::uint64_t one = std::uint64_t{1} << mantissa_bits();
  const std::uint64_t mantissa = bits % one;
  const int exponent = exponent_of(bits);
  double magnitude = std::ldexp(static_cast<double>(exponent != 0 ? one + mantissa : 2 * mantissa),
                                exponent - bias() - static_cast<int>(mantissa_bits()));
  const bool has_infinity = exponent_bits != 4;  // e4m3 spends all but one of those codes on numbers
  if (exponent == 2 * bias() + 1 && (has_infinity || mantissa == one - 1))
    magnitude = mantissa == 0 ? INFINITY : NAN;
  return bits >> (8 * size - 1) != 0 ? -magnitude : magnitude;
}

std::string ElementType::text(std::uint64_t bits) const {
  if (is_float() && std::isnan(float_value(bits))) return "NaN";
  if (is_float()) {
    return size == 8 ? fmt::format("{}", float_value(bits))
                     : fmt::format("{}", static_cast<float>(float_value(bits)));
  }
  if (this == &raw_bytes()) return fmt::format("{:#04x}", bits);
  const unsigned unused = 64 - 8 * size;
  return is_signed ? std::to_string(static_cast<std::int64_t>(bits << unused) >> unused)
                   : std::to_string(bits);
}

std::span<const ElementType> element_types() { return kTypes; }

const ElementType* find_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
  return found != kTypes.end() ? found : nullptr;
}

const ElementType& raw_bytes() { return kTypes[0]; }
const ElementType& ignored() { return kTypes[1]; }

const ElementType* pointee_of(std::string_view parameter) {
  // Pointers to char and to vectors of integers are left out: they carry anything.
  static const std::vector<std::pair<Pattern, std::string_view>> names = [] {
    std::vector<std::pair<Pattern, std::string_view>> all;
    for (const auto& [spelling, type] : std::initializer_list<std::pair<const char*, std::string_view>>{
             {"float[234]?|(c10|thrust|cuda::std::\\w+)::complex<float>", "f32"},
             {"double[234]?|(c10|thrust|cuda::std::\\w+)::complex<double>", "f64"},
             {"__half2?|c10::Half|cutlass::half_t", "f16"},
             {"__nv_bfloat162?|c10::BFloat16|cutlass::bfloat16_t", "bf16"},
             {"__nv_fp8(x[24])?_e4m3|c10::Float8_e4m3fn", "e4m3"},
             {"__nv_fp8(x[24])?_e5m2|c10::Float8_e5m2", "e5m2"},
             {"signed char", "i8"},
             {"unsigned char", "u8"},
             {"bool", "bool"},
             {"short", "i16"},
             {"unsigned short", "u16"},
             {"int", "i32"},
             {"unsigned int", "u32"},
             {"long|long long", "i64"},
             {"unsigned long|unsigned long long", "u64"}}) {
      all.emplace_back(
          Pattern(fmt::format(
              "^(?:(?:{0})(?: const| volatile)*\\*[ a-z_]*$|at::GenericPackedTensorAccessor<(?:{0}),)",
              spelling)),
          type);
    }
    return all;
  }();
  for (const auto& [pattern, type] : names) {
    if (pattern.found_in(trim(parameter))) return find_type(type);
  }
  return nullptr;
}

const ElementType* guess_float_type(std::span<const std::uint8_t> sample) {
  const ElementType* single = find_type("f32");
  if (sample.size() == single->size) return common_exponent(*single, sample, 0) ? single : nullptr;
  if (sample.size() < kFewestBytes) return nullptr;
  // A pair of narrow floats looks like a wide one, so the narrow types are tried first.
  for (const char* name : {"bf16", "f16", "f32", "f64"}) {
    const ElementType* type = find_type(name);
    const std::optional<int> even = common_exponent(*type, sample, 0);
    const std::optional<int> odd = common_exponent(*type, sample, 1);
    if (even && odd && std::abs(*even - *odd) <= (type->size == 2 ? 1 : 4) &&
        !is_alike_at_both_ends(*type, sample))
      return type;
  }
  return nullptr;
}

const ElementType* guess_integer_type(std::span<const std::uint8_t> sample) {
  if (sample.size() < kFewestBytes) return nullptr;
  if (std::ranges::max(sample) == 1 && 2 * std::ranges::count(sample, 1) > std::ssize(sample))
    return find_type("bool");
  for (const auto& [name, bits] : {std::pair("i64", 28), std::pair("i32", 22)}) {
    const ElementType* type = find_type(name);
    const std::uint64_t negative = ~std::uint64_t{0} >> (64 - 8 * type->size + bits);
    bool are_small = true;
    for (std::size_t at = 0; at + type->size <= sample.size(); at += type->size) {
      const std::uint64_t high = type->load(&sample[at]) >> bits;
      are_small &= high == 0 || high == negative;
    }
    if (are_small) return type;
  }
  return nullptr;
}

bool mixes_floats_and_integers(std::span<const std::uint8_t> sample) {
  constexpr int kTinyExponent = 40;
  if (are_wide_integers(sample)) return false;
  const ElementType* single = find_type("f32");
  std::vector<std::uint8_t> floats;
  std::size_t integers = 0;
  std::size_t tiny = 0;  // floats that sink into the subnormals, as a softmax's do, pass through here
  for (; sample.size() >= single->size; sample = sample.subspan(single->size)) {
    const std::uint64_t word = single->load(sample.data());
    integers += is_small_integer(word) ? 1 : 0;
    if (word == 0 || is_small_integer(word)) continue;
    tiny += single->exponent_of(word) < kTinyExponent ? 1 : 0;
    floats.insert(floats.end(), sample.begin(), sample.begin() + single->size);
  }
  return tiny == 0 && floats.size() >= kFewestBytes && 32 * integers > floats.size() / single->size &&
         guess_float_type(floats) == single;
}

bool are_a_few_floats(std::span<const std::uint8_t> sample) {
  if (sample.empty() || sample.size() >= kFewestBytes || sample.size() % sizeof(float) != 0) return false;
  for (; !sample.empty(); sample = sample.subspan(sizeof(float))) {
    const auto word = sample.first(sizeof(float));
    if (std::ranges::count(word, 0) != std::ssize(word) && guess_float_type(word) == nullptr) return false;
  }
  return true;
}

}  // namespace kw::captures
