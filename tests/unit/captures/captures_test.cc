#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "base/error.h"
#include "captures/comparison.h"
#include "captures/kwcap.h"
#include "captures/sweep.h"

namespace kw::captures {
namespace {

TEST(Kwcap, NoCutAndNoFlippedBitGoesUnnoticed) {
  const std::string whole = read_file(KERNWRIGHT_FIXTURES "/replay/softmax.kwcap");
  EXPECT_EQ(Capture(as_bytes(whole)).launches().size(), 1);
  for (std::size_t at = 0; at < whole.size(); at += at < 64 || at + 160 > whole.size() ? 1 : 97) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    EXPECT_THROW(Capture{as_bytes(flipped)}, Error) << at;
    EXPECT_THROW(Capture{as_bytes(whole).first(at)}, Error) << at;
  }
}

template <typename Make>
std::string_view guessed(Make make) {
  std::mt19937 random(1);
  std::vector<decltype(make(0.0))> values(2048);
  for (auto& value : values) value = make(std::normal_distribution()(random));
  const ElementType* type = guess_float_type(
      {reinterpret_cast<const std::uint8_t*>(values.data()), values.size() * sizeof values[0]});
  return type != nullptr ? type->name : "none";
}

TEST(ElementTypes, AreGuessedOnlyForFloats) {
  const auto bits = [](double x) { return std::bit_cast<std::uint32_t>(static_cast<float>(x)); };
  EXPECT_EQ(guessed([](double x) { return x; }), "f64");
  EXPECT_EQ(guessed([](double x) { return static_cast<float>(x); }), "f32");
  EXPECT_EQ(guessed([](double x) { return static_cast<float>(std::round(5 * x)); }), "f32");
  EXPECT_EQ(guessed([&](double x) { return static_cast<std::uint16_t>(bits(x) >> 16); }), "bf16");
  EXPECT_EQ(guessed([&](double x) { return static_cast<std::uint16_t>((bits(x) >> 13) - (112 << 10)); }),
            "f16");
  EXPECT_EQ(guessed([](double x) { return static_cast<int>(1000 * x); }), "none");
  EXPECT_EQ(guessed([](double x) { return static_cast<std::int64_t>(1e6 * std::abs(x)); }), "none");
  EXPECT_EQ(guessed([](double x) { return static_cast<std::int8_t>(30 * x); }), "none");
  EXPECT_EQ(guessed([&](double x) { return bits(x) * 2654435761U; }), "none");
  const auto e4m3 = [&](double x) {
    const std::uint32_t code = std::max(bits(std::abs(x)) >> 20, 120U << 3) - (120 << 3);
    return static_cast<std::uint8_t>(code | (x < 0 ? 0x80 : 0));
  };
  EXPECT_EQ(guessed(e4m3), "none");
}

std::uint16_t f16(double x) {
  return (std::bit_cast<std::uint32_t>(static_cast<float>(x)) >> 13) - (112 << 10);
}

TEST(ElementTypes, AnF16OfANarrowRangeIsNotTakenForBf16) {
  EXPECT_EQ(guessed([](double x) { return f16(0.75 + 0.25 * std::tanh(x)); }), "f16");
}

TEST(ElementTypes, ComeFromASignature) {
  const auto types = parameter_types("_Z1kIfEvPKT_P6__halfSt4pairIiiEPPf");
  ASSERT_THAT(types, testing::ElementsAre("float const*", "__half*", "std::pair<int, int>", "float**"));
  EXPECT_EQ(pointee_of(types[0])->name, "f32");
  EXPECT_EQ(pointee_of(types[1])->name, "f16");
  EXPECT_EQ(pointee_of(types[2]), nullptr);
  EXPECT_EQ(pointee_of(types[3]), nullptr);
}

TEST(ElementTypes, DecodeNarrowFloats) {
  EXPECT_EQ(find_type("f16")->float_value(0xC100), -2.5);
  EXPECT_EQ(find_type("f16")->float_value(1), std::ldexp(1, -24));
  EXPECT_EQ(find_type("bf16")->float_value(0x7F80), INFINITY);
  EXPECT_EQ(find_type("e4m3")->float_value(0x7E), 448);
  EXPECT_TRUE(std::isnan(find_type("e4m3")->float_value(0x7F)));
}

// Of a page of ones whose first element should be `right`.
Agreement agreement(float right, float given) {
  const auto page = [](float first) {
    std::vector<float> values(kPageBytes / sizeof(float), 1);
    values[0] = first;
    return Plane::copy_of({reinterpret_cast<const std::uint8_t*>(values.data()), kPageBytes});
  };
  const Memory memory{Plane(kPageBytes), page(right), Plane(), Plane()};
  const std::vector<Buffer> buffers{
      {.pieces = {{0, 0, kPageBytes}}, .type = find_type("f32"), .written_bytes = kPageBytes}};
  return compare({buffers, memory, memory.before, memory.after, {buffers[0].type->tolerance}}, page(given))
      .agreement;
}

TEST(Comparison, AllowsRoundingAndNothingElse) {
  EXPECT_EQ(agreement(3, 3), Agreement::same);
  EXPECT_EQ(agreement(3, 3.00001F), Agreement::close);
  EXPECT_EQ(agreement(1e-7F, -1e-7F), Agreement::close);
  EXPECT_EQ(agreement(NAN, -NAN), Agreement::close);
  EXPECT_EQ(agreement(3, 3.001F), Agreement::different);
  EXPECT_EQ(agreement(3, NAN), Agreement::different);
  EXPECT_EQ(agreement(NAN, 3), Agreement::different);
  EXPECT_EQ(agreement(INFINITY, 3e38F), Agreement::different);
}

TEST(Sweep, ShapesFollowTheirMacros) {
  const Shape captured{{10, 2, 1}, {256, 1, 1}};
  const std::vector<Variant> variants = variants_of({"TILE = 16, 48,", "block=96"});
  ASSERT_EQ(variants.size(), 2);
  EXPECT_THAT(variants[1].macro_flags(), testing::ElementsAre("-DTILE=48"));
  EXPECT_EQ(shape_for({}, variants[1], captured), (Shape{{27, 2, 1}, {96, 1, 1}}));
  EXPECT_EQ(shape_for({"1000/TILE, grid.y", "32x8", "4*(TILE+1)"}, variants[1], captured),
            (Shape{{21, 2, 1}, {32, 8, 1}, 196}));
  for (const char* bad : {"", "1/0", "(1", "1 2", "99999999999*99999999999", "N"})
    EXPECT_THROW(evaluate(bad, {}), Error) << bad;
}

}  // namespace
}  // namespace kw::captures
