#include "commands/port/rewrite/compat/two_sided.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "commands/port/rewrite/compat/conditions.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {
namespace {

using source::Index;
using source::Range;
using source::Tokens;
using Names = std::set<std::string_view>;

Names types_defined(const Tokens& tokens, Range code) {
  Names names;
  for (Index i = code.begin; i < code.end; ++i) {
    if (tokens[i].disabled || (!tokens.is(i, "struct") && !tokens.is(i, "class"))) continue;
    const Index name = tokens.is(i + 2, "(") ? tokens.partner(i + 2) + 1 : i + 1;  // __align__(16)
    const bool has_body = tokens.is(name + 1, "{") || tokens.is(name + 1, ":");
    if (has_body && tokens.is(name, source::Kind::Identifier)) names.insert(tokens.text(name));
  }
  return names;
}

// The branches that hold such definitions, for both sides.
std::vector<Range> two_sided_branches(const Tokens& tokens) {
  if (!tokens.mentions("CUDA_ARCH")) return {};
  constexpr int kAnyArch = 900;
  const auto off_the_host = skipped_code(chains_under(tokens, {.arch = {}, .hides_hip_macros = true}));
  const auto off_the_device =
      skipped_code(chains_under(tokens, {.arch = kAnyArch, .hides_hip_macros = true}));
  const auto one_sided = [](std::vector<Range> skipped, const std::vector<Range>& by_the_other) {
    std::erase_if(skipped, [&](Range code) { return covers(by_the_other, code.begin); });
    return skipped;
  };
  const std::vector<Range> sides[] = {one_sided(off_the_host, off_the_device),
                                      one_sided(off_the_device, off_the_host)};

  std::vector<Range> branches;
  for (const int side : {0, 1}) {
    Names opposite;
    for (const Range code : sides[1 - side]) opposite.merge(types_defined(tokens, code));
    std::ranges::copy_if(sides[side], std::back_inserter(branches), [&](Range code) {
      return std::ranges::any_of(types_defined(tokens, code),
                                 [&](std::string_view name) { return opposite.contains(name); });
    });
  }
  return branches;
}

void open_to_both_sides(FileRewrite& file, Range code) {
  const Tokens& tokens = file.tokens;
  if (tokens.is(code.begin + 3, "force_cuda_host_device")) return;
  const auto insert_line = [&](Index before, std::string_view line) {
    file.edits.replace_bytes({tokens[before].begin, tokens[before].begin}, line);
  };
  insert_line(code.begin, "#pragma clang force_cuda_host_device begin\n");
  insert_line(code.end, "#pragma clang force_cuda_host_device end\n");
}

}  // namespace

bool defines_two_sided_type(const Tokens& tokens) { return !two_sided_branches(tokens).empty(); }

void separate_sides(FileRewrite& file) {
  if (file.options.gate || !file.project.cuda().has_two_sided_types()) return;
  const Tokens& tokens = file.tokens;
  for (const Range code : two_sided_branches(tokens)) {
    if (code.end < tokens.size()) open_to_both_sides(file, code);
  }
  if (!tokens.mentions("__global__")) return;
  for (const FunctionOutline& function : find_functions(tokens)) {
    const Range body = function.body;
    if (!function.is_kernel || !tokens.is(function.head, "template") ||
        tokens.is(body.begin, "KERNWRIGHT_ON_DEVICE"))
      continue;
    file.edits.insert_after(body.begin - 1, " KERNWRIGHT_ON_DEVICE {");
    file.edits.insert_before(body.end, "} ");
    file.need_header("kernwright/arch.h");
  }
}

}  // namespace kw::port
