#include "commands/port/rewrite/compat/survey.h"

#include <algorithm>

#include "base/text.h"
#include "commands/port/rewrite/compat/hardware.h"
#include "commands/port/rewrite/compat/headers.h"
#include "commands/port/rewrite/compat/two_sided.h"
#include "commands/port/tree/tree.h"

namespace kw::port {
namespace {

using source::Tokens;

// How badly a file fares under one architecture.
std::int64_t cost_of(const Tokens& tokens, const std::vector<HardwareUse>& uses, int arch) {
  // Below Hopper a use that seems to remain may yet be off, through a macro from another file or
  // through a template. One that is off with nothing in its place is worse than a compile error.
  const std::int64_t remaining = arch >= 900 ? 2 : 1;
  constexpr std::int64_t kLeftUndone = 3;

  const std::vector<Chain> chains = chains_under(tokens, {.arch = arch, .release = kDefaultCudaVersion});
  const std::vector<source::Range> skipped = skipped_code(chains);
  std::int64_t cost = 0;
  for (const HardwareUse& use : uses) cost += covers(skipped, use.at) ? 0 : remaining;
  for (const Detour& detour : find_detours(tokens, chains, uses)) {
    cost += detour.has_older_path ? 0 : kLeftUndone * std::ssize(uses);
  }
  return cost;
}

}  // namespace

void CudaSurvey::add(std::string_view path, const Tokens& tokens) {
  add_includes(path, tokens);
  if (language_of(path) <= Language::header) add_cub_aliases(tokens);
  has_two_sided_types_ |= defines_two_sided_type(tokens);
  const std::vector<HardwareUse> uses = find_hardware_uses(tokens);
  for (std::size_t i = 0; i < kArchs.size() && !uses.empty(); ++i)
    costs_[i] += cost_of(tokens, uses, kArchs[i]);
}

void CudaSurvey::add_cub_aliases(const Tokens& tokens) {
  for (const source::Index i : tokens.starting_with({"cub"})) {
    if (!tokens.is(i, "cub") || !tokens.is(i + 1, ";")) continue;
    const source::Index before = tokens.is(i - 1, "::") ? i - 2 : i - 1;
    if (tokens.is(before, "namespace")) cub_aliases_.emplace();
    if (tokens.is(before, "=") && tokens.is(before - 2, "namespace"))
      cub_aliases_.emplace(tokens.text(before - 1));
  }
}

void CudaSurvey::add_includes(std::string_view path, const Tokens& tokens) {
  const bool is_unit = path.ends_with(".cu");
  is_cuda_ |= is_unit;  // nvcc needs no #include.
  bool always_includes_cuda = false;
  int depth = 0;
  for (const source::Directive& directive : tokens.directives()) {
    depth += static_cast<int>(directive.name.starts_with("if")) - static_cast<int>(directive.name == "endif");
    if (directive.name.starts_with("if") || directive.name == "elif") {
      const std::string_view condition = tokens.text(directive.body);
      is_cuda_ |= contains(condition, "__CUDACC__") || contains(condition, "__NVCC__") ||
                  contains(condition, "__CUDA_ARCH__");
    }
    if (directive.name != "include") continue;
    const std::string_view name = header_name(tokens, directive);
    if (name.starts_with("kernwright/") || (name.starts_with("hip/") && depth == 0)) hip_files_.emplace(path);
    if (port_of_header(name)) {
      is_cuda_ = true;
      always_includes_cuda |= depth == 0 && name.starts_with("cuda");
      headers_.emplace(name);
    }
  }
  has_plain_cuda_unit_ |= is_unit && always_includes_cuda && !hip_files_.contains(path);
}

int CudaSurvey::best_arch() const { return kArchs[std::ranges::min_element(costs_) - costs_.begin()]; }

bool CudaSurvey::includes(std::string_view prefix) const {
  const auto found = headers_.lower_bound(prefix);
  return found != headers_.end() && found->starts_with(prefix);
}

}  // namespace kw::port
