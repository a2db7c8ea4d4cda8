#include "commands/triage/values/routines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::triage {
namespace {

struct ModelledRoutine {
  std::string_view header;
  std::string_view name;
  std::uint64_t digest;
  std::string_view callee;  // another row
  std::string_view flaw;
  std::string_view workaround;
};

constexpr std::string_view kAscend = "ascend/common.h";
constexpr std::string_view kPadsRows =
    "starts each row in UB on a 32-byte boundary, and the rows of this tile are not that far apart";
constexpr std::string_view kWholeRows =
    "make the rows of the tile a multiple of 32 bytes long, or copy it as one row";

// As in TileLang-Ascend 0.1.4 and TileLang 0.1.11.
constexpr ModelledRoutine kModelled[] = {
    {kAscend, "copy_gm_to_ub", 0x1ea6192a370977a0, {}, kPadsRows, kWholeRows},
    {kAscend, "copy_ub_to_gm", 0xbd5cbe09afb8df48, {}, kPadsRows, kWholeRows},
    {kAscend, "atomic_add_ub_to_gm", 0x344390b25f07965, "copy_ub_to_gm", kPadsRows, kWholeRows},
    {kAscend, "copy_ub_to_ub", 0x3c6d06e5f98cb7f7},
    {kAscend, "copy_gm_to_l1", 0xee49c7c1f3fcfb91},
    {kAscend, "copy_l1_to_l0a", 0xc2593fadcd273c37},
    {kAscend, "copy_l1_to_l0b", 0x3053467be1fd0955},
    {kAscend, "copy_l0c_to_gm", 0xdf7b6e0449410190},
    {kAscend, "atomic_add_l0c_to_gm", 0xd7ae2607ff4aed8d, "copy_l0c_to_gm"},
    {kAscend, "gemm_v0", 0x75ef441db34a3239},
    {kAscend, "mma", 0x1a78133d21fc91d6},
    {kAscend, "reduce_sum", 0xb6a55a71cafb1a7},
    {kAscend, "reduce_max", 0xd2ded39381d34475},
    {kAscend, "reduce_min", 0x2d1fc3fbc6a3bb9d},
    {"cuda/reduce.h",
     "AllReduce",
     0xc280b5a952b1acd8,
     {},
     "is a butterfly, which is right only for a power of two",
     "reduce across a number of threads that is a power of two"},
    {"cuda/intrin.h",
     "tl_shuffle_elect",
     0x3110b3c551502434,
     {},
     "counts whole warps, and elects no thread among fewer than 32",
     "give the block whole warps"},
    {"cuda/common.h",
     "pow_of_int",
     0xb67ef8e1b0adb58b,
     {},
     "gives its argument back for any exponent under 1",
     "write the exponent as a floating-point number"},
    {"cuda/atomic.h", "ToHalf2", 0x55de709e960a5b68},
    {"cuda/atomic.h", "AtomicAddx2", 0x1c9996d3daa4b2f1, "ToHalf2",
     "takes the bits of a wider value for halves, and does not convert it",
     "cast the value to the tensor's type before it is added"},
    {"cuda/scan.h", "CumSum1D", 0x2e858bea255f1576},
    {"cuda/scan.h", "CumSum2D", 0x205fa0d2f41a23ff},
};

}  // namespace

std::optional<std::pair<std::uint64_t, std::uint32_t>> digest_of_routine(std::string_view header,
                                                                         std::string_view name) {
  const Pattern start(fmt::format(
      R"(^(?:(?:\w+ void |(?:template.* )?TL_DEVICE \w+ )?{0}\(|(?:template.* )?struct {0} ))", name));
  std::uint64_t digest = 0xcbf29ce484222325;  // FNV-1a
  std::uint32_t number = 0;
  std::uint32_t first = 0;
  bool is_inside = false;
  for (const std::string_view line : split_lines(header)) {
    ++number;
    is_inside = is_inside || (contains(line, name) && start.found_in(line));
    if (!is_inside) continue;
    if (first == 0) first = number;
    for (const unsigned char c : line.substr(0, line.find("//"))) {
      if (c > ' ') digest = (digest ^ c) * 0x100000001b3;
    }
    is_inside = !line.starts_with('}');
  }
  return first != 0 ? std::optional(std::pair(digest, first)) : std::nullopt;
}

bool InstalledRoutine::is_called_in(std::string_view generated) const {
  return contains(generated, "::" + name + "<") || contains(generated, " " + name + "(");
}

std::vector<InstalledRoutine> installed_routines(const PassTrace& trace) {
  std::vector<InstalledRoutine> found;
  if (!trace.tilelang) return found;
  const Installation& tilelang = *trace.tilelang;
  const fs::path root =
      tilelang.templates.empty() ? fs::path(tilelang.package) / "src" : fs::path(tilelang.templates);
  for (const auto& [header, name, digest, callee, flaw, workaround] : kModelled) {
    const fs::path file = (root / "tl_templates" / header).lexically_normal();
    if (std::error_code missing;
        (header == kAscend) != tilelang.is_fork || !fs::is_regular_file(file, missing))
      continue;
    const auto installed = digest_of_routine(read_file(file), name);
    found.push_back({std::string(name),
                     {file, installed ? installed->second : 0},
                     installed && installed->first == digest,
                     flaw,
                     workaround});
  }
  for (InstalledRoutine& routine : found) {
    const std::string_view name = std::ranges::find(kModelled, routine.name, &ModelledRoutine::name)->callee;
    const auto callee = std::ranges::find(found, name, &InstalledRoutine::name);
    routine.matches_model = routine.matches_model && (callee == found.end() || callee->matches_model);
  }
  return found;
}

}  // namespace kw::triage
