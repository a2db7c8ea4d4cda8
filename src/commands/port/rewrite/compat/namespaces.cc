// NVIDIA's C++ libraries are ported by their namespace, since what lies inside keeps its names.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/port/rewrite/compat/dialect.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::Range;
using source::Tokens;

bool is_one_of(std::string_view word, std::string_view spaced_words) {
  return contains(spaced_words, fmt::format(" {} ", word));
}

// What kernwright/cub.h holds to 32 lanes.
bool is_warp_primitive(std::string_view name) {
  return (name.starts_with('W') || name.starts_with('L') || name.starts_with('S') || name.starts_with('M') ||
          name.starts_with('B') || name.starts_with('T')) &&
         is_one_of(
             name,
             " WarpReduce WarpScan WarpLoad WarpStore WarpExchange WarpMergeSort LaneId WarpId LaneMaskLt"
             " LaneMaskLe LaneMaskGt LaneMaskGe WARP_BALLOT WARP_ANY WARP_ALL ShuffleUp ShuffleDown "
             "ShuffleIndex MatchAny WarpMask LoadDirectWarpStriped StoreDirectWarpStriped BlockExchange "
             "BlockLoad BlockStore ThreadLoad ThreadStore ");
}

bool is_in_libcu(std::string_view name) {
  return name.starts_with("thread_scope") || name.starts_with("memory_order") ||
         name.starts_with("pipeline") ||
         is_one_of(
             name,
             " std atomic atomic_ref atomic_thread_fence barrier make_pipeline memcpy_async aligned_size_t"
             " ceil_div round_up maximum minimum counting_semaphore binary_semaphore latch ptx ");
}

// `a::b`, where `::b` alone and `return ::b` are not.
bool is_qualified(const Tokens& tokens, Index at) {
  return tokens.is(at - 1, "::") && tokens.is(at - 2, Kind::Identifier) &&
         !is_one_of(tokens.text(at - 2), " return using namespace typedef typename const else new ");
}

bool names_a_namespace(const Tokens& tokens, Index at) {
  const Index before = tokens.is(at - 1, "::") ? at - 2 : at - 1;
  return tokens.is(at + 1, "::") || tokens.is(before, "namespace") ||
         (tokens.is(before, "=") && tokens.is(before - 2, "namespace"));
}

void hold_to_32_lanes(FileRewrite& file, Range spelling) {
  file.edits.replace(spelling, fmt::format("kwr::{}", file.tokens.text(spelling.end - 1)));
  file.need_header("kernwright/cub.h");
}

// After `using namespace cub` or `namespace alias = cub`, the primitives are named without it.
void follow_cub_alias(FileRewrite& file, std::string_view alias, Index from) {
  const Tokens& tokens = file.tokens;
  for (Index i = from; i < tokens.size(); ++i) {
    if (!is_warp_primitive(tokens.text(i)) || file.edits.is_replaced(i)) continue;
    if (!alias.empty()) {
      if (tokens.is(i - 1, "::") && tokens.is(i - 2, alias)) hold_to_32_lanes(file, {i - 2, i + 1});
      continue;
    }
    // `typedef WarpReduce<int> WarpReduce;` is usual, so only a template or a call is CUB's.
    const bool is_template = (tokens.text(i).starts_with("Warp") && !tokens.is(i, "WarpId")) ||
                             tokens.text(i).starts_with("Shuffle") || tokens.is(i, "MatchAny") ||
                             tokens.text(i).starts_with("Block") || tokens.text(i).starts_with("Thread");
    const bool is_member = tokens.is(i - 1, "template") || tokens.is(i - 1, "::") || tokens.is(i - 1, ".") ||
                           tokens.is(i - 1, "->");
    if (!is_member && tokens.is(i + 1, is_template ? "<" : "(") &&
        !file.project.defines(tokens.text(i), Definition::Function) &&
        (from > 0 || !file.project.defines(tokens.text(i)))) {
      hold_to_32_lanes(file, {i, i + 1});
    }
  }
}

void rewrite_cub(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const Index name = tokens.is(at + 2, "template") ? at + 3 : at + 2;
  if (tokens.is(at + 1, "::") && is_warp_primitive(tokens.text(name)))
    return hold_to_32_lanes(file, {at, name + 1});
  file.edits.replace(at, "hipcub");
  const Index before = tokens.is(at - 1, "::") ? at - 2 : at - 1;
  if (tokens.is(at + 1, ";"))
    follow_cub_alias(file, tokens.is(before, "=") ? tokens.text(before - 1) : "", at + 1);
}

void rewrite_libcu(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const std::string_view member = tokens.is(at + 1, "::") ? tokens.text(at + 2) : "";
  // Many projects have a namespace of this name, so it takes libcu++'s own words to be libcu++.
  const bool uses_libcu = file.project.cuda().includes("cuda/");
  if (member == "std" || (uses_libcu && is_in_libcu(member)) || (uses_libcu && tokens.is(at + 1, ";")) ||
      (file.project.cuda().includes("cub/") && is_one_of(member, " maximum minimum ceil_div "))) {
    file.edits.replace(at, "kwr::cu");
    file.need_header(member == "ptx" ? "kernwright/libcu_ptx.h" : "kernwright/std.h");
  } else if (uses_libcu && is_one_of(member, " device experimental ")) {
    file.error("port.no-hip-name", at, fmt::format("HIP has no equal of `cuda::{}`", member),
               "write it with inline PTX or `cuda::barrier`, which are ported");
  }
}

}  // namespace

void follow_cub_aliases_of_headers(FileRewrite& file) {
  for (const std::string& alias : file.project.cuda().cub_aliases()) follow_cub_alias(file, alias, 0);
}

void rewrite_namespace(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const std::string_view name = tokens.text(at);
  if (!names_a_namespace(tokens, at)) return;
  if (is_qualified(tokens, at)) {
    const bool in_thrust =
        tokens.is(at - 2, "thrust") || (tokens.is(at - 2, "system") && tokens.is(at - 4, "thrust"));
    if (name == "cuda" && in_thrust) file.edits.replace(at, "hip");
  } else if (name == "cub") {
    rewrite_cub(file, at);
  } else if (name == "cuda") {
    rewrite_libcu(file, at);
  } else if (name == "thrust") {
    // NVIDIA's headers bring these in with any algorithm, and programs come to count on it.
    if (!file.options.gate && is_one_of(tokens.text(at + 2), " sequence reverse ") &&
        tokens.is(at + 3, "(")) {
      file.need_header(fmt::format("thrust/{}.h", tokens.text(at + 2)));
    }
  } else if (name == "nvcuda") {
    const bool is_wmma = tokens.is(at + 1, "::") && tokens.is(at + 2, "wmma");
    file.edits.replace(at, is_wmma ? "kwr" : "kwr::nv");
  } else if (!file.options.gate) {  // HIP has cooperative groups too.
    file.edits.replace(at, "kwr::groups");
  }
}

}  // namespace kw::port
