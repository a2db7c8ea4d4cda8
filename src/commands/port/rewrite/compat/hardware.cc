#include "commands/port/rewrite/compat/hardware.h"

#include <algorithm>

#include "base/text.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;

struct Feature {
  std::string_view marker;
  std::string_view name;
  std::string_view instead;
  bool is_hint = false;
};

constexpr std::string_view kUseMma = "write it with `mma.sync` or `wmma`, which become MFMA";
constexpr std::string_view kUseCopies = "copy with `cp.async` or plain loads, then `__syncthreads()`";
constexpr std::string_view kUseOneBlock = "use one block, or share through global memory";

constexpr Feature kInstructions[] = {
    {"wgmma.", "wgmma", kUseMma},
    {"tcgen05.", "tcgen05", kUseMma},
    {".async.bulk", "TMA", kUseCopies},
    {"prefetch.tensormap", "TMA", kUseCopies, true},
    {"tensormap.", "TMA", kUseCopies},
    {"barrier.cluster", "clusters", kUseOneBlock},
    {"%cluster", "clusters", kUseOneBlock},
    {"%nclusterid", "clusters", kUseOneBlock},
    {"mapa.", "clusters", kUseOneBlock},
    {"shared::cluster", "clusters", kUseOneBlock},
    {"multimem.", "multimem", "reduce with RCCL"},
    {"setmaxnreg.", "setmaxnreg", "remove it", true},
};

constexpr Feature kFunctions[] = {
    {"this_cluster", "clusters", kUseOneBlock}, {"cluster_group", "clusters", kUseOneBlock},
    {"__cluster", "clusters", kUseOneBlock},    {"cp_async_bulk", "TMA", kUseCopies},
    {"memcpy_async_tx", "TMA", kUseCopies},
};

bool is_asm(std::string_view word) { return word == "asm" || word == "__asm__" || word == "__asm"; }

// Whether the token lies in a function, and not among the declarations of a namespace or a class.
bool is_in_function(const Tokens& tokens, Index token) {
  for (Index i = token; i-- > 0;) {
    const Index partner = tokens.partner(i);
    if (tokens[i].in_directive || partner == kNoToken) continue;
    if (partner < i) i = partner;
    if (partner < token) continue;
    const std::string_view before = tokens.text(i - 1);
    if (before == ")" || before == "const" || before == "noexcept") return true;
  }
  return false;
}

bool has_word(const Tokens& tokens, Range range, std::string_view word) {
  for (Index i = range.begin; i < range.end; ++i) {
    if (tokens.is(i, word)) return true;
  }
  return false;
}

// Code that only says "not supported here" is no path.
bool does_work(const Tokens& tokens, Range code) {
  for (Index i = code.begin; i < code.end; ++i) {
    if (tokens[i].in_directive || tokens[i].kind != Kind::Identifier) continue;
    const std::string word = to_lower(tokens.text(i));
    const bool complains = contains(word, "assert") || contains(word, "trap") || contains(word, "printf") ||
                           contains(word, "brkpt") || contains(word, "invalid") || contains(word, "not_impl");
    const bool guards = word == "if" || word == "void";
    if (!complains && !guards && word != "return") return true;
    if (tokens.is(i + 1, "(") && tokens.partner(i + 1) != kNoToken) i = tokens.partner(i + 1);
    if (word == "void") i += 2;  // (void)unused
  }
  return false;
}

bool takes_a_path(const Tokens& tokens, const Chain& chain) {
  return std::ranges::any_of(chain.branches, [&](const Branch& branch) {
    return branch.taken != Taken::No && does_work(tokens, branch.code);
  });
}

bool has_older_path(const Tokens& tokens, const std::vector<Chain>& chains, const Chain& chain,
                    const Branch& off) {
  if (takes_a_path(tokens, chain) || !is_in_function(tokens, chain.whole.begin)) return true;
  if (has_word(tokens, off.code, "return") && !tokens.is(chain.whole.end, "}")) return true;  // A shortcut.
  return std::ranges::any_of(chains, [&](const Chain& other) {
    const bool is_adjacent = other.whole.end == chain.whole.begin || other.whole.begin == chain.whole.end;
    return is_adjacent && other.tests_watched && takes_a_path(tokens, other);
  });
}

}  // namespace

std::vector<HardwareUse> find_hardware_uses(const Tokens& tokens) {
  std::vector<HardwareUse> uses;
  const auto add = [&](Index at, const Feature& feature) {
    uses.push_back({at, feature.name, feature.instead, feature.is_hint});
  };
  Index read_until = 0;
  for (const Index at : tokens.starting_with(
           {"asm", "__asm", "this_cl", "cluster", "__cluster", "cp_async", "memcpy_async"})) {
    if (tokens[at].disabled) continue;
    const std::string_view word = tokens.text(at);
    if (const auto* function =
            std::ranges::find_if(kFunctions, [&](const Feature& f) { return word.starts_with(f.marker); });
        function != std::end(kFunctions)) {
      add(at, *function);
    }
    const Index end = is_asm(word) ? tokens.partner(tokens.is(at + 1, "(") ? at + 1 : at + 2) : kNoToken;
    for (Index i = std::max(at, read_until); end != kNoToken && i < end; read_until = ++i) {
      if (tokens[i].kind != Kind::String || tokens[i].disabled) continue;
      const auto* found = std::ranges::find_if(
          kInstructions, [&](const Feature& f) { return contains(tokens.text(i), f.marker); });
      if (found != std::end(kInstructions)) add(i, *found);
    }
  }
  std::ranges::sort(uses, {}, &HardwareUse::at);
  return uses;
}

std::vector<Detour> find_detours(const Tokens& tokens, const std::vector<Chain>& chains,
                                 const std::vector<HardwareUse>& uses) {
  std::vector<Detour> detours;
  for (const Chain& chain : chains) {
    for (const Branch& branch : chain.branches) {
      if (!chain.tests_watched || branch.taken != Taken::No) continue;
      const auto first = std::ranges::lower_bound(uses, branch.code.begin, {}, &HardwareUse::at);
      const auto last = std::ranges::lower_bound(uses, branch.code.end, {}, &HardwareUse::at);
      if (first == last) continue;
      const auto needed = std::find_if(first, last, [](const HardwareUse& use) { return !use.is_hint; });
      const bool is_safe = needed == last || has_older_path(tokens, chains, chain, branch);
      detours.push_back({needed == last ? *first : *needed, branch.directive, is_safe});
    }
  }
  return detours;
}

bool empties_function(const Tokens& tokens, const Chain& chain) {
  const auto works = [&](const Branch& branch) { return does_work(tokens, branch.code); };
  return tokens.is(chain.whole.begin - 2, ")") && tokens.is(chain.whole.begin - 1, "{") &&
         tokens.is(chain.whole.end, "}") && !takes_a_path(tokens, chain) &&
         std::ranges::any_of(chain.branches, works);
}

}  // namespace kw::port
