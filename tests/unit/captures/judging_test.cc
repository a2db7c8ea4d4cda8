// What makes an edit hard to sneak past: the comparison's finer points, and the perturbed inputs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "captures/comparison.h"
#include "captures/perturbation.h"

namespace kw::captures {
namespace {

constexpr std::uint64_t kAddress = 0x7F0000000000;

template <typename Make>
Plane page(Make make) {
  std::vector<decltype(make(0))> values(kPageBytes / sizeof make(0));
  for (int i = 0; i < std::ssize(values); ++i) values[i] = make(i);
  return Plane::copy_of({reinterpret_cast<const std::uint8_t*>(values.data()), kPageBytes});
}

template <typename T>
std::vector<T> values_in(const Plane& plane) {
  std::vector<T> values(plane.size() / sizeof(T));
  std::memcpy(values.data(), plane.data(), plane.size());
  return values;
}

std::uint16_t bf16(double x) { return (std::bit_cast<std::uint32_t>(static_cast<float>(x)) + 0x8000) >> 16; }
double wave(int i) { return std::sin(1.7 * i); }

// An untraced launch of one page, which its first argument points to.
struct OnePage {
  OnePage(const std::string& symbol, Plane before, Plane after)
      : launch{.symbol = symbol,
               .arguments = {encoded(kAddress), encoded(1.0F)},
               .pages = {{kAddress, kPageBytes}},
               .allocations = {{{kAddress, kPageBytes}}}},
        memory{std::move(before), std::move(after), Plane(), Plane()},
        buffers(find_buffers(launch, memory)) {}

  Agreement agreement(const Plane& found, std::optional<double> outliers = std::nullopt) const {
    Expectation expected{buffers, memory, memory.before, memory.after, {buffers[0].type->tolerance}};
    expected.outliers = outliers;
    return compare(expected, found).agreement;
  }

  std::optional<PerturbedInputs> perturb(Perturbation kind, const std::vector<std::string>& kept = {}) const {
    return captures::perturb(kind, 1, launch, buffers, memory, kept, perturbed);
  }

  SavedLaunch launch;
  Memory memory;
  std::vector<Buffer> buffers;
  Plane perturbed{kPageBytes};
};

const char* const kOfBf16 = "_Z1kP13__nv_bfloat16f";
const char* const kOfFloats = "_Z1kPff";

template <typename Make>
OnePage writing(const std::string& symbol, Make make) {
  return {symbol, page([](int) { return ~0U; }), page(make)};
}

template <typename Make>
OnePage reading(const std::string& symbol, Make make) {
  return {symbol, page(make), page(make)};
}

TEST(Comparison, ErrorsThatLeanOneWayAreNoRounding) {
  const OnePage launch = writing(kOfBf16, [](int i) { return bf16(wave(i)); });
  EXPECT_EQ(launch.agreement(page([](int i) { return bf16(wave(i) * (i % 2 != 0 ? 1.008 : 0.992)); })),
            Agreement::close);
  EXPECT_EQ(launch.agreement(page([](int i) { return bf16(wave(i) * 1.008); })), Agreement::different);
}

TEST(Comparison, ARowIsJudgedByItsOwnSize) {
  const auto rows = [](int i) { return i == 5 ? 0 : wave(i) * (i < 64 ? 20 : i < 128 ? 0.01 : 1); };
  const OnePage launch = writing(kOfBf16, [&](int i) { return bf16(rows(i)); });
  EXPECT_EQ(launch.agreement(page([&](int i) { return bf16(i == 5 ? 0.1 : rows(i)); })), Agreement::close);
  EXPECT_EQ(launch.agreement(page([&](int i) { return bf16(i / 64 == 1 ? 0 : rows(i)); })),
            Agreement::different);
}

TEST(Comparison, IntegersInRecordsOfFloatsMustBeEqual) {
  const auto records = [](float factor, int more) {
    return [=](int i) {
      return i % 4 == 3 ? i + more : std::bit_cast<int>(factor * static_cast<float>(wave(i)));
    };
  };
  for (const char* symbol : {"_Z1kP8Particlef", "_Z1kP6float4f"}) {
    const OnePage launch = writing(symbol, records(1, 0));
    EXPECT_EQ(launch.agreement(page(records(1.000001F, 0))), Agreement::close);
    EXPECT_EQ(launch.agreement(page(records(1, 1))), Agreement::different);
  }
}

TEST(Comparison, AtOtherMagnitudesOnlyGrossErrorsCount) {
  const OnePage launch = writing(kOfFloats, [](int) { return 1.0F; });
  const Plane with_outliers = page([](int i) { return i % 50 == 0 ? 9.0F : 1.1F; });
  EXPECT_NE(launch.agreement(with_outliers, 0.1), Agreement::different);
  EXPECT_EQ(launch.agreement(with_outliers, 0), Agreement::different);
  EXPECT_EQ(launch.agreement(page([](int i) { return i == 7 ? NAN : 1.0F; }), 0.1), Agreement::different);
}

TEST(Perturbation, ScalesFloatsAndSparesZerosAndMasks) {
  const OnePage launch = reading(kOfFloats, [](int i) { return i == 0 ? 0 : i == 1 ? -INFINITY : -3.0F; });
  ASSERT_TRUE(launch.perturb(Perturbation::large));
  EXPECT_THAT(values_in<float>(launch.perturbed), testing::IsSupersetOf({0.0F, -INFINITY, -768.0F}));
  ASSERT_TRUE(launch.perturb(Perturbation::small));
  EXPECT_EQ(values_in<float>(launch.perturbed)[2], -3.0F / 4096);
}

TEST(Perturbation, ChangesFloatArgumentsUnlessTheyAreKept) {
  for (const char* symbol : {kOfFloats, "of_triton"}) {
    const OnePage launch = reading(symbol, [](int) { return 1.0F; });
    const auto arguments =
        launch.perturb(Perturbation::scalars).value_or(PerturbedInputs{launch.launch.arguments}).arguments;
    EXPECT_EQ(arguments[0], launch.launch.arguments[0]);
    EXPECT_NE(arguments[1], launch.launch.arguments[1]);
    EXPECT_FALSE(launch.perturb(Perturbation::scalars, {"2"}));
  }
  EXPECT_FALSE(reading("_Z1kPfi", [](int) { return 1.0F; }).perturb(Perturbation::scalars));
}

TEST(Perturbation, ShufflesPositionsAndSparesOffsets) {
  const OnePage positions = reading("of_triton", [](int i) { return std::int64_t{i}; });
  ASSERT_TRUE(positions.perturb(Perturbation::integers));
  std::vector<std::int64_t> shuffled = values_in<std::int64_t>(positions.perturbed);
  EXPECT_FALSE(std::ranges::is_sorted(shuffled));
  std::ranges::sort(shuffled);
  EXPECT_EQ(shuffled, values_in<std::int64_t>(positions.memory.before));
  EXPECT_FALSE(reading("_Z1kPif", [](int i) { return 3 * i; }).perturb(Perturbation::integers));
}

TEST(Perturbation, ShortensSomeOfEqualLengths) {
  const OnePage lengths = reading("_Z1kPif", [](int) { return 128; });
  ASSERT_TRUE(lengths.perturb(Perturbation::integers));
  EXPECT_THAT(values_in<int>(lengths.perturbed),
              testing::AllOf(testing::Contains(127), testing::Contains(128),
                             testing::Each(testing::AnyOf(127, 128))));
  EXPECT_FALSE(reading("_Z1kPif", [](int) { return -1; }).perturb(Perturbation::integers));
}

TEST(Comparison, PointersAreNoRecordsOfFloats) {
  const auto pointers = [](int off) { return [off](int i) { return 0x7E003F800000 + 512 * i + off; }; };
  EXPECT_EQ(writing("of_triton", pointers(0)).agreement(page(pointers(4))), Agreement::different);
}

TEST(Perturbation, PutsHolesInAMask) {
  const OnePage mask = reading("of_triton", [](int) { return std::uint8_t{1}; });
  ASSERT_TRUE(mask.perturb(Perturbation::integers));
  EXPECT_THAT(values_in<std::uint8_t>(mask.perturbed),
              testing::AllOf(testing::Contains(0), testing::Each(testing::Le(1))));
}

TEST(Perturbation, FillsAnAccumulatorWithSumsOfItsOwnSize) {
  const OnePage sums{kOfFloats, Plane(kPageBytes), page([](int) { return 1024.0F; })};
  EXPECT_FALSE(sums.perturb(Perturbation::digits));
  ASSERT_TRUE(sums.perturb(Perturbation::zeros));
  EXPECT_THAT(values_in<float>(sums.perturbed), testing::Each(testing::FloatNear(1536, 512)));
}

TEST(Perturbation, LeavesNoZeroAndNoPositiveNumberToRelyOn) {
  const OnePage stale = reading(kOfFloats, [](int i) { return i % 2 * 3.0F; });
  ASSERT_TRUE(stale.perturb(Perturbation::zeros));
  EXPECT_THAT(values_in<float>(stale.perturbed), testing::Each(testing::Gt(0)));
  ASSERT_TRUE(stale.perturb(Perturbation::negative));
  EXPECT_THAT(values_in<float>(stale.perturbed), testing::Each(testing::Le(0)));
  EXPECT_FALSE(reading(kOfFloats, [](int) { return 1.0F; }).perturb(Perturbation::zeros));
}

TEST(Poison, IsNeverTheRightAnswer) {
  Memory memory{Plane(kPageBytes), page([](int i) { return i % 2 - 1; }), Plane(kPageBytes / 8),
                Plane(kPageBytes / 8)};
  std::ranges::fill(memory.written.bytes(), 0xFF);
  memory.poison_outputs();
  EXPECT_NE(values_in<int>(memory.before)[0], -1);
  EXPECT_TRUE(std::isnan(values_in<float>(memory.before)[1]));
}

}  // namespace
}  // namespace kw::captures
