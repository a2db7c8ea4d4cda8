#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "base/diff.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/triage/debugger.h"
#include "commands/triage/fix/patch.h"
#include "commands/triage/footprint/footprint.h"
#include "commands/triage/trace.h"

namespace kw::triage {
namespace {

using testing::HasSubstr;

std::string kernel(std::string_view body, std::string_view shape = "(4, 8)") {
  return fmt::format("def main(A: T.Buffer({}, \"float32\"), I: T.Buffer((8,), \"int32\")):\n    {}\n", shape,
                     replace_all(body, "\n", "\n    "));
}

Footprint follow(const std::string& text, std::int64_t most_steps = kMostFootprintSteps) {
  return footprint_of(text, tir::signature_of(tir::parse_functions(text), 10), most_steps);
}

// "0-4 8-12", with "?" if there may be more.
std::string words_for(const Touched& touched) {
  std::vector<std::string> words;
  for (const auto& [begin, end] : touched.certain) words.push_back(fmt::format("{}-{}", begin, end));
  if (!touched.doubt.empty()) words.emplace_back("?");
  return join(words, " ");
}

std::string writes(std::string_view body) { return words_for(follow(kernel(body)).at("A").written); }
std::string reads(std::string_view body) { return words_for(follow(kernel(body)).at("A").read); }

TEST(Footprint, FollowsLoopsThreadsAndBranches) {
  EXPECT_EQ(writes("for i, j in T.grid(2, 3):\n    A[i, j] = 0"), "0-3 8-11");
  EXPECT_EQ(writes("for i in range(1, 8, 3):\n    A[0, i] = 0"), "1-2 4-5 7-8");
  EXPECT_EQ(writes("for i in range(3):\n    for j in range(i):\n        A[i, 0] = 0"), "8-9 16-17");
  EXPECT_EQ(writes("tx = T.launch_thread(\"threadIdx.x\", 8)\nk: T.int32 = (tx - 1) % 8\n"
                   "if tx < 1:\n    A[0, k] = 0\nelif not tx < 7:\n    A[1, k] = 0\nelse:\n    A[2, 0] = 0"),
            "7-8 14-15 16-17");
  EXPECT_EQ(reads("for i in range(8):\n    x[i] = T.if_then_else(i >= 6, A[0, i], T.float32(-1e-05))"),
            "6-8");
}

TEST(Footprint, FollowsJumps) {
  EXPECT_EQ(
      writes("for i in range(8):\n    A[0, i] = 0\n    if i == 2:\n        T.loop_break()\n    A[1, i] = 0"),
      "0-3 8-10");
  EXPECT_EQ(writes("for i in range(4):\n    if i == 2:\n        continue\n    A[0, i] = 0"), "0-2 3-4");
  EXPECT_EQ(writes("for i in range(8):\n    A[0, i] = 0\n    if I[i] == 0:\n        T.loop_break()"), "?");
}

TEST(Footprint, ClipsATileToEachEdgeOfItsTensor) {
  EXPECT_EQ(writes("T.copy(T.region(x[0, 0], 1, 4, 4), T.region(A[2, 6], 2, 4, 4))"), "22-24 30-32");
  EXPECT_EQ(reads("T.tma_load(T.create_tma_descriptor(7, 2, A.data, 8, 4, 4, 32, 4, 4, 1, 1), b[0], x.data, "
                  "6, 2, 0)"),
            "22-24 30-32");
}

TEST(Footprint, SeesThroughFlatViewsVectorsAndPointers) {
  const std::string flat = "A_1 = T.decl_buffer((32,), data=A.data)\n";
  EXPECT_EQ(writes(flat + "A_1[6:10] = x[0:4]\nA_1[20:26:3] = x[0:2]"), "6-10 20-21 23-24");
  EXPECT_EQ(writes(flat + "T.atomic_addx2_elem_op(T.address_of(A_1[4]), x[0])"), "4-6");
  EXPECT_EQ(reads(flat + "T.ptx_cp_async(x, T.address_of(A_1[4]), 8, 1 < 2)\nT.ptx_cp_async(x, "
                         "T.address_of(A_1[20]), 8, 2 < 1)"),
            "4-12");
  EXPECT_EQ(reads(flat + "T.ptx_cp_async(\"float32\", x, T.address_of(A_1[4]), 4)"), "4-8");
  EXPECT_EQ(follow(kernel(flat + "A_1[30:34] = x[0:4]")).at("A").written.stray, 32);
}

TEST(Footprint, FollowsIndependentLoopsOneAtATime) {
  const std::string body =
      "for by, bx, i, tx in T.grid(127, 128, 128, 128):\n    if bx * 128 + tx < 16384:\n"
      "        A[by * 128 + i, bx * 128 + tx] = 0";
  EXPECT_EQ(words_for(follow(kernel(body, "(16384, 16384)"), 200'000).at("A").written), "0-266338304");
}

TEST(Footprint, GivesASymbolItsValue) {
  const std::string text =
      kernel("m, n = T.int32(), T.int32()\nfor i in range(n // 2):\n    A[i] = 0", "(n,)");
  EXPECT_EQ(words_for(follow(text).at("A").written), "0-5");
  EXPECT_THROW(follow(kernel("T.assume(n % 4 == 0)", "(n,)")), Error);
}

TEST(Footprint, IsInDoubtAboutWhatItDoesNotUnderstand) {
  for (const char* body :
       {"A[0, I[0]] = 0", "if I[0] < 1:\n    A[0, 0] = 0", "while v[0] < 3:\n    A[0, 0] = 0",
        "T.call_extern(\"handle\", \"f\", A.data)", "T.novel(T.region(A[0, 0], 2, 1, 1))",
        "T.f(T.address_of(A[0, 0]))", "B = T.Buffer((64,), \"float16\", data=A.data)\nB[0] = 0",
        "for i in T.novel(4):\n    A[0, 0] = 0", "A[0, T.Cast(\"int8\", 300)] = 0"}) {
    EXPECT_EQ(writes(body), "?") << body;
  }
  EXPECT_THAT(follow(kernel("for i, j in T.grid(4, 8):\n    A[i, j] = 0"), 20).at("A").written.doubt,
              HasSubstr("too large"));
  EXPECT_THROW(follow(kernel("x = " + std::string(100000, '('))), Error);
}

TEST(Footprint, AgreesWithRunningTheLoops) {
  EXPECT_TRUE(rc::check([] {
    const int rows = *rc::gen::inRange(0, 9);
    const int scale = *rc::gen::inRange(-40, 40);
    const int divisor = *rc::gen::inRange(1, 7);
    const int width = *rc::gen::inRange(1, 90);
    const int pitch = *rc::gen::inRange(-70, 70);
    std::set<std::int64_t> expected;
    for (int turn = 0; turn < 3 * rows; ++turn) {
      const int i = turn / 3;
      const int start = (i * scale + 1000 * divisor) / divisor - 1000 + 64 + turn % 3 * pitch;
      for (int lane = 0; lane < width && i % 3 != 1; ++lane) {
        if (start + lane >= 0 && start + lane < 200) expected.insert(start + lane);
      }
    }
    const std::string body = fmt::format(
        "for i, j in T.grid({0}, 3):\n    if i % 3 != 1:\n        k = i * {1} // {2} + 64 + j * {4}\n"
        "        A[k:k + {3}] = 0",
        rows, scale, divisor, width, pitch);
    const Ranges found = follow(kernel(body, "(200,)")).at("A").written.certain;
    RC_ASSERT(count_elements(found) == std::ssize(expected));
    for (const std::int64_t element : expected) RC_ASSERT(without({{element, element + 1}}, found).empty());
  }));
}

TEST(Patch, AppliesAnyDiffThatWasMadeFromTheFile) {
  EXPECT_TRUE(rc::check([] {
    const auto text = rc::gen::map(rc::gen::container<std::vector<std::string>>(
                                       rc::gen::element<std::string>("a", "b", "", "-- x", "++ y", "@@")),
                                   [](const auto& lines) { return join(lines, "\n"); });
    const std::string before = *text;
    const std::string after = *text;
    RC_PRE(before != after);
    RC_ASSERT(apply_hunks(before, parse_patch(unified_diff(before, after, "a/f", "b/f")).front().hunks) ==
              after);
  }));
}

TEST(Patch, KeepsAFilesLineEndingsAndFindsAMovedHunk) {
  const auto patch = parse_patch("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
  EXPECT_EQ(apply_hunks("new\r\na\r\nb\r\n", patch.front().hunks), "new\r\na\r\nc\r\n");
  EXPECT_THROW(apply_hunks("a\nc\n", patch.front().hunks), Error);
}

TEST(Patch, RefusesWhatWouldApplyOnlyInPart) {
  for (const char* text :
       {"", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n+c\n",
        "diff --git a/f b/f\nnew file mode 120000\n", "diff --git a/f b/f\nGIT binary patch\n"}) {
    EXPECT_THROW(parse_patch(text), Error) << text;
  }
}

TEST(PassTrace, NamesThePassThatWasEnteredEvenIfTheLogIsCutShort) {
  const PassTrace trace = parse_trace(R"({"event": "lowering", "lowering": "1-1"}
{"event": "enter", "lowering": "1-1", "name": "tir.Simplify"}
{"event": "leave", "lowering": "1-1"}
{"event": "enter", "lowering": "1-1", "name": "tir.Simplify"}
{"event": "sig)");
  EXPECT_TRUE(trace.lowerings.at(0).is_in_pass());
  EXPECT_EQ(trace.lowerings.at(0).steps.back().label(), "tir.Simplify (run 2)");
  EXPECT_EQ(trace.hook_errors.size(), 1U);
}

TEST(Debugger, ReadsFramesWithAndWithoutLineTables) {
  const DebuggerLog log = parse_debugger_log(
      "Program received signal SIGSEGV, Segmentation fault.\n@stop\n"
      "#0  0x00007f00 in tvm::tl::Planner::Visit(tvm::Stmt const&) () from /a b/libtilelang.so\n"
      "#1  lower (module=...) at /src/x/../pass.cc:12\n@address 0x10\n@end\n@signal 11\n");
  EXPECT_THAT(
      log.stops.at(0).threads.at(0).frames,
      testing::ElementsAre(Frame{"tvm::tl::Planner::Visit(tvm::Stmt const&)", "", 0, "/a b/libtilelang.so"},
                           Frame{"lower", "/src/pass.cc", 12}));
  EXPECT_EQ(log.stops.at(0).fault_address, 16U);
  EXPECT_EQ(log.exit_signal, 11);
}

}  // namespace
}  // namespace kw::triage
