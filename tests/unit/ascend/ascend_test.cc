#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>
#include <set>

#include "ascend/checker.h"
#include "ascend/front/cpp.h"
#include "ascend/machine/path.h"
#include "ascend/machine/range.h"
#include "base/error.h"
#include "base/files.h"
#include "base/semantic.h"

namespace kw::ascend {
namespace {

std::string fixture(std::string_view name) {
  return read_file(fs::path(KERNWRIGHT_FIXTURES) / "check" / name);
}

std::int64_t pick(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

RC_GTEST_PROP(AscendRange, OverlapAgreesWithSetsOfBytes, ()) {
  std::array<Range, 2> ranges;
  std::array<std::set<std::int64_t>, 2> bytes;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::array shape{pick(-20, 20), pick(1, 5), pick(-12, 12), pick(1, 6)};
    ranges[i] = Range::of(shape[0], shape[1], shape[2], shape[3]);
    for (std::int64_t k = 0; k < shape[1] * shape[3]; ++k)
      bytes[i].insert(shape[0] + k / shape[1] * shape[2] + k % shape[1]);
  }
  std::erase_if(bytes[0], [&](std::int64_t byte) { return !bytes[1].contains(byte); });
  std::uint64_t work = 0;
  const auto overlap = first_overlap(ranges[0], ranges[1], work);
  RC_ASSERT(overlap.has_value() == !bytes[0].empty());
  if (overlap) RC_ASSERT(overlap->begin == *bytes[0].begin());
}

// Whatever the data is, one of the paths must give the answers that it would.
RC_GTEST_PROP(AscendPaths, CoverEveryValueOfTheData, ()) {
  constexpr std::array kArithmetic{Op::add,       Op::multiply,        Op::divide, Op::floor_divide,
                                   Op::remainder, Op::floor_remainder, Op::min,    Op::max};
  constexpr std::array kComparisons{Op::less,          Op::less_equal, Op::greater,
                                    Op::greater_equal, Op::equal,      Op::not_equal};
  struct Test {
    Op arithmetic, comparison;
    std::int64_t sign, operand, limit;
  };
  std::vector<Test> tests;
  for (int i = 0; i < 4; ++i)
    tests.push_back(
        {kArithmetic.at(pick(0, 7)), kComparisons.at(pick(0, 5)), pick(-2, 2), pick(1, 4), pick(-4, 4)});
  const auto condition = [](Terms& terms, const Test& test, Scalar x) {
    return terms.apply(
        test.comparison,
        terms.apply(test.arithmetic, terms.apply(Op::multiply, x, {test.sign}), {test.operand}),
        {test.limit});
  };

  const Node site;
  std::set<std::vector<bool>> explored;
  PathSearch search(1000);
  while (auto script = search.next()) {
    Terms terms;
    Path path(terms, *script);
    std::vector<bool> answers;
    for (const Test& test : tests)
      answers.push_back(path.decide(condition(terms, test, terms.unknown(1)), site, true));
    explored.insert(answers);
    search.record(path);
  }
  for (std::int64_t x = -25; x <= 25; ++x) {
    Terms terms;
    std::vector<bool> answers;
    for (const Test& test : tests) answers.push_back(condition(terms, test, {x}).constant != 0);
    RC_ASSERT(explored.contains(answers));
  }
}

TEST(AscendFootprints, AreTheSameInEveryFormOfAKernel) {
  if (!has_semantic()) GTEST_SKIP() << "this build has no kernwright-semantic";
  const CheckOptions options{.footprints = true, .footprints_only = true};
  for (const char* form : {"tir", "lowered.tir", "ascendc.cpp", "pto.cpp"}) {
    SCOPED_TRACE(form);
    const CheckResult result =
        check_kernels(fixture(std::string("generated/gemm_epilogue_ragged.") + form), "k", options);
    const TensorUse& output = result.kernels.at(0).tensors.at(3);
    EXPECT_EQ(output.name, "C");
    EXPECT_TRUE(output.exact && output.read.empty());
    EXPECT_EQ(output.written, (std::vector<ElementRange>{{0, 232 * 64}}));
  }
}

// Under the sanitizers this is a small fuzzer that runs with every build.
TEST(AscendInput, DamagedKernelsAreCheckedOrRefused) {
  if (!has_semantic()) GTEST_SKIP() << "this build has no kernwright-semantic";
  constexpr std::array kPieces{"-1", "0", "9223372036854775807", "cid", "x", "",
                               "(",  ",", "4294967296",          "0.5"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases on every run
  std::vector<SourceFile> damaged;
  for (const char* name : {"cases/clean.cpp", "generated/gemm.pto.cpp", "generated/gemm.tir",
                           "generated/gemm_epilogue.lowered.tir", "generated/gemm.950.cpp"}) {
    const std::string original = fixture(name);
    for (int round = 0; round < 60; ++round) {
      std::string text = original;
      const std::size_t start =
          std::min(text.find_first_of("0123456789", random() % text.size()), text.size() - 1);
      text.replace(start, text.find_first_not_of("0123456789", start) - start,
                   kPieces.at(random() % kPieces.size()));
      damaged.push_back({"k", text});
    }
  }
  const auto compilations = parse_ahead(damaged, {});
  int checked = 0;
  for (std::size_t i = 0; i < damaged.size(); ++i) {
    try {
      const CheckOptions options{.compilations = compilations[i], .max_steps = 5000, .max_paths = 4};
      checked += static_cast<int>(check_kernels(damaged[i].text, "k", options).kernels.size());
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("k:")) << error.what();
    }
  }
  EXPECT_GT(checked, 100);
}

}  // namespace
}  // namespace kw::ascend
