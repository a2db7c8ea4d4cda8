#include "commands/port/patch/weave.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <array>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "commands/port/patch/build_hooks.h"

namespace kw::port {
namespace {

std::string woven(const std::string& original, const std::string& ported) {
  const Aliases aliases{.names = {{"cudaFree", "hipFree"}},
                        .headers = {{"cuda_fp16.h", "kernwright/fp16.h"}}};
  return weave(original, ported, aliases, {.arch = 800});
}

std::string guard(const std::string& ported, const std::string& original) {
  return "#ifdef KERNWRIGHT_PORTED\n" + ported + "#else\n" + original + "#endif\n";
}

TEST(Weave, LeavesWhatMacrosAndThePreludeDo) {
  const std::string original = "\n#include \"cuda_fp16.h\"\ncudaFree(p);\n";
  EXPECT_EQ(woven(original, "#include <hip/hip_runtime.h>\n#include <kernwright/fp16.h>\nhipFree(p);\n"),
            original);
}

TEST(Weave, KeepsArgumentsCommentsAndMacrosWhole) {
  for (const std::string form : {"CHECK(a,\n  @,\n  b);\n", "/* a\n b */ @; /* c\n d */\n",
                                 "#define A \\\n  @ \\\n  b\n", "s = R\"(\n)\" + @;\n", "@; // a \\\n b\n"}) {
    const std::string original = replace_all(form, "@", "old");
    const std::string ported = replace_all(form, "@", "fresh");
    EXPECT_EQ(woven("x;\n" + original + "y;\n", "x;\n" + ported + "y;\n"),
              "x;\n" + guard(ported, original) + "y;\n");
  }
}

TEST(Weave, JoinsConditions) {
  const std::string text = woven("#ifndef __CUDACC__  // a\n#endif\n", "#ifndef __HIPCC__  // a\n#endif\n");
  EXPECT_EQ(
      text,
      "#if defined(KERNWRIGHT_PORTED) ? (!defined(__HIPCC__)) : (!defined(__CUDACC__))  // a\n#endif\n");
  EXPECT_EQ(unweave(text), "#if !defined(__CUDACC__)  // a\n#endif\n");
}

TEST(Weave, LeavesCodeThatAmdNeverReads) {
  EXPECT_EQ(woven("#if 0\nold;\n#endif\n", "#if 0\nfresh;\n#endif\n"), "#if 0\nold;\n#endif\n");
}

TEST(Weave, KeepsLineEndingsAndAByteOrderMark) {
  EXPECT_EQ(woven("\xEF\xBB\xBFold;\r\nx;\r\nold;", "\xEF\xBB\xBFtwo;\r\nx;\r\ntwo;"),
            "\xEF\xBB\xBF" +
                replace_all(guard("two;\n", "old;\n") + "x;\n" + guard("two;\n", "old;\n"), "\n", "\r\n"));
}

RC_GTEST_PROP(Weave, GivesTheOriginalBack, (const std::vector<unsigned char>& choices)) {
  constexpr auto kForms =
      std::to_array<std::string_view>({"@;\n", "x;\n", "\n", "// c\n", "f(@,\n", ");\n",
                                       "#if A\n@;\n#else\n@;\n#endif\n", "#define B \\\n@\n", "/*\n*/@\n"});
  std::string form;
  for (const unsigned char choice : choices) form += kForms[choice % kForms.size()];
  const std::string original = replace_all(form, "@", "old");
  const std::string text = woven(original, "#include <kernwright/ptx.h>\n" + replace_all(form, "@", "fresh"));
  RC_ASSERT(unweave(text) == original);
}

TEST(BuildHooks, FollowWhatMustComeFirst) {
  const auto before_hook = [](std::string_view text, BuildSystem system, std::string_view start) {
    const std::string hooked = with_hook(text, system, "a/file");
    EXPECT_TRUE(contains(hooked, "../kernwright/amd."));
    EXPECT_EQ(with_hook(hooked, system, "a/file"), hooked);
    return hooked.substr(0, hooked.find(start));
  };
  const std::string python =
      "#!/usr/bin/python\n'''a\nimport b\n'''\nfrom __future__ import (\n  annotations)\n";
  EXPECT_EQ(before_hook(python + "import torch\n", BuildSystem::setuptools, "import os"), python);
  const std::string cmake = "#[[\nproject(a)\n]]\nCMAKE_MINIMUM_REQUIRED (\n  VERSION 3.20)\r\n";
  EXPECT_EQ(before_hook(cmake + "project(b)\r\n", BuildSystem::cmake, "if(AMD"), cmake);
  EXPECT_EQ(before_hook("# Licence\n\n# The compiler\nCC = gcc\n", BuildSystem::make, "ifdef"),
            "# Licence\n\n");
}

TEST(BuildHooks, MoveFixedPathsOnce) {
  const std::string text =
      "CUDA_HOME ?= /usr/local/cuda\nF = -I/usr/local/cuda-12.4/include -L/opt/cuda/lib\n";
  std::set<std::string> paths;
  const std::string moved = with_movable_paths(text, BuildSystem::make, paths);
  EXPECT_EQ(moved, replace_all(replace_all(text, "-I", "-I$(AMD_ROOT)"), "-L", "-L$(AMD_ROOT)"));
  paths.clear();
  EXPECT_EQ(with_movable_paths(moved, BuildSystem::make, paths), moved);
  EXPECT_EQ(paths, (std::set<std::string>{"/opt/cuda", "/usr/local/cuda-12.4"}));
}

}  // namespace
}  // namespace kw::port
