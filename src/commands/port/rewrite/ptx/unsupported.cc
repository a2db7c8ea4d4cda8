#include "commands/port/rewrite/ptx/unsupported.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

#include "base/text.h"
#include "commands/port/rewrite/ptx/forms.h"

namespace kw::port::ptx {
namespace {

constexpr auto kAdvice = std::to_array<Advice>({
    {"wgmma", true, "Hopper's warpgroup matrix unit",
     "Use mma.sync, which is lowered, or the __builtin_amdgcn_mfma_* functions."},
    {"tcgen05", true, "Blackwell's tensor memory",
     "Use mma.sync, which is lowered, or the __builtin_amdgcn_mfma_* functions."},
    {"cp.async.bulk cp.reduce.async tensormap prefetch.tensormap prefetch.param.tensormap "
     "prefetch.const.tensormap fence.proxy.tensormap st.bulk",
     true, "the tensor memory accelerator (TMA)",
     "Let the threads of the block copy the tile with cp.async or plain loads, then __syncthreads()."},
    {"barrier.cluster mapa getctarank clusterlaunchcontrol st.async red.async "
     "%cluster %ncluster %is_explicit_cluster",
     true, "thread block clusters",
     "Pass the data between blocks through global memory, or make the cluster one block."},
    {"setmaxnreg", true, "moving registers between warps",
     "Delete it, and set __launch_bounds__ for the warps that need the most."},
    {"multimem", true, "NVLink's multicast memory", "Use RCCL, or access each peer's memory in turn."},
    {"tex tld4 txq suld sust sured suq", true, "the texture unit",
     "Load from a plain array, and clamp and interpolate in C++."},
    {"wmma", false, "the wmma instructions", "Use nvcuda::wmma or mma.sync; both are ported."},
    {"exit ret", false, "leaving a thread from inside asm", "Write `return` in the kernel."},
    {"call brx alloca stacksave stackrestore", false, "calls and indirect branches",
     "Write the call or the switch in C++."},
    {"pmevent %pm %envreg", false, "NVIDIA's profiling hooks", "Delete it."},
    {"vmad vset vset2 vset4", false, "this video instruction", "Write it in C++ with shifts and masks."},
    {"%nsmid %gridid %total_smem_size", false, "this special register",
     "Pass the value as a kernel argument; hipDeviceProp_t has multiProcessorCount."},
});

bool is_opcode_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '%' || c == ':' ||
         c == '$';
}

struct PtxWord {
  std::string_view text;
  bool starts_statement = false;
};

// The words outside comments. A guard or a label does not count as the start of a statement.
std::vector<PtxWord> words_of(std::string_view text) {
  std::vector<PtxWord> words;
  bool at_start = true;
  bool in_guard = false;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
    } else if (is_opcode_character(text[0])) {
      length = std::ranges::find_if_not(text, is_opcode_character) - text.begin();
      std::string_view word = text.substr(0, length);
      if (word.starts_with("%%")) word.remove_prefix(1);
      if (!in_guard && !word.ends_with(':')) {
        words.push_back({word, at_start});
        at_start = false;
      }
      in_guard = false;
    } else {
      at_start |= text[0] == ';';
      in_guard |= at_start && text[0] == '@';
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return words;
}

bool covers(std::string_view prefix, const PtxWord& word) {
  if (!word.text.starts_with(prefix)) return false;
  if (prefix[0] == '%') return true;
  const std::string_view rest = word.text.substr(prefix.size());
  return word.starts_statement && (rest.empty() || rest[0] == '.' || rest[0] == ':');
}

const Advice* advice_for(const PtxWord& word) {
  static const auto prefixes = [] {
    std::vector<std::pair<std::string_view, const Advice*>> all;
    for (const Advice& advice : kAdvice) {
      for (const auto prefix : split_words(advice.prefixes)) all.emplace_back(prefix, &advice);
    }
    return all;
  }();
  if (!word.starts_statement && (word.text[0] != '%' || word.text.size() < 4)) return nullptr;
  const bool on_cluster = contains(word.text, "shared::cluster");
  for (const auto& [prefix, advice] : prefixes) {
    if (covers(prefix, word) || (on_cluster && prefix == "mapa")) return advice;
  }
  return nullptr;
}

bool has_ptx_type(std::string_view word) {
  const std::vector<std::string_view> parts = split(word, '.');
  return word.find('.') != std::string_view::npos &&
         std::ranges::any_of(parts, [](auto part) { return cpp_type(part).has_value(); });
}

}  // namespace

std::span<const Advice> advice_table() { return kAdvice; }

std::optional<Refusal> find_unsupported(std::string_view text) {
  for (const PtxWord& word : words_of(text)) {
    const Advice* advice = advice_for(word);
    if (advice == nullptr) continue;
    if (!advice->nvidia_only) {
      return Refusal(kUnsupportedRule, fmt::format("{} is not lowered ({})", word.text, advice->what),
                     std::string(advice->instead));
    }
    return Refusal(kNvidiaOnlyRule, fmt::format("{} needs {}, which AMD GPUs lack", word.text, advice->what),
                   std::string(advice->instead));
  }
  return std::nullopt;
}

bool is_blank(std::string_view text) { return words_of(text).empty() && !looks_like_ptx(text); }

bool looks_like_ptx(std::string_view text) {
  const std::vector<PtxWord> words = words_of(text);
  if (words.empty()) return text.find_first_of("{}") != std::string_view::npos;
  const bool has_semicolon = text.find(';') != std::string_view::npos;
  // RISC-V and Arm name types as PTX does, but end an instruction with the line.
  const std::string_view first = words.front().text;
  const bool may_be_typed =
      has_semicolon || first.starts_with('.') || has_forms(first) || advice_for(words.front()) != nullptr;
  return std::ranges::any_of(words, [&](const PtxWord& word) {
    if (word.text == ".reg" || word.text == ".pragma" || (may_be_typed && has_ptx_type(word.text)))
      return true;
    if (!word.starts_statement || !has_semicolon) return false;
    if (word.text.find('.') == std::string_view::npos) {
      return word.text == "trap" || word.text == "exit" || word.text == "brkpt" || word.text == "bra" ||
             word.text == "pmevent";
    }
    return word.text != "fence.i" &&
           (has_forms(word.text) || word.text == "bra.uni" || advice_for(word) != nullptr);
  });
}

}  // namespace kw::port::ptx
