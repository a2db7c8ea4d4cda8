#include "commands/port/speed/bounds.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "source/edits.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Tokens;

// A wavefront on each SIMD. Fewer threads would get no more registers, so rounding up costs nothing.
constexpr std::int64_t kStep = 256;
constexpr std::int64_t kOneWarp = 32;
constexpr std::int64_t kNoBound = 1024;

using Bounds = StringMap<std::int64_t>;

// Which launches the job holds.
enum class Sight : std::uint8_t { part_of_tree, one_unit, all };

template <typename Visit>
void for_each_word(std::string_view text, Visit visit) {
  const auto is_letter = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  for (auto at = std::ranges::find_if(text, is_letter); at != text.end();) {
    const auto end = std::find_if_not(at, text.end(), is_letter);
    visit(std::string_view(at, end));
    at = std::find_if(end, text.end(), is_letter);
  }
}

// Another build may give these another value: those of -D, and those with a default under #ifndef.
bool may_be_overridden(const Job& job, const std::string& macro) {
  return std::ranges::any_of(job.tree.project().macros(macro), [&](const Macro& definition) {
    if (definition.file.empty()) return true;
    const auto entry = std::ranges::find(job.tree.entries(), definition.file, &Entry::path);
    if (entry == job.tree.entries().end()) return true;
    bool is_tested = false;
    std::string_view before;
    for_each_word(entry->text, [&](std::string_view word) {
      is_tested |= word == macro && (before == "ifndef" || before == "ifdef" || before == "defined");
      before = word;
    });
    return is_tested;
  });
}

// The largest block of each kernel that is launched by name.
Bounds largest_blocks(const Job& job) {
  Bounds bounds;
  StringMap<bool> overridden;
  const auto is_open = [&](const std::string& macro) {
    const auto [known, is_new] = overridden.try_emplace(macro);
    if (is_new) known->second = may_be_overridden(job, macro);
    return known->second;
  };
  std::int64_t of_any = 0;
  for (const Rewritten& file : job.files) {
    for (const LaunchSite& launch : file.launches) {
      const bool is_known = launch.block && std::ranges::none_of(launch.block_macros, is_open);
      const std::int64_t threads =
          is_known ? (*launch.block)[0] * (*launch.block)[1] * (*launch.block)[2] : kNoBound;
      std::int64_t& bound = launch.is_name_pasted ? of_any : bounds[launch.kernel];
      bound = std::max(bound, threads == kOneWarp ? threads : (threads + kStep - 1) / kStep * kStep);
    }
  }
  for (auto& [name, bound] : bounds) bound = std::max(bound, of_any);
  std::erase_if(bounds, [](const auto& entry) { return entry.second >= kNoBound; });
  return bounds;
}

// Whether the name at `at` is declared there, or only has its attributes set.
bool is_harmless(const Tokens& tokens, Index at) {
  constexpr Index kFurthest = 16;
  if (tokens.is(at - 1, "(") && tokens.text(at - 2).ends_with("FuncSetAttribute")) return true;
  for (Index i = at - 1; tokens.is(at + 1, "(") && i < at && at - i < kFurthest; --i) {
    // An explicit instantiation is there for other units to launch.
    if (tokens.is(i, "__global__")) return !tokens.is(i - 1, "template") && !tokens.is(i - 2, "template");
    if (tokens.is(i, ";") || tokens.is(i, "{") || tokens.is(i, "}")) break;
  }
  return false;
}

// A kernel whose address is taken, or whose name is looked up, may be launched in any way.
void drop_escaping(const Job& job, std::size_t entry, Bounds& bounds) {
  const std::string& text = job.tree.entries()[entry].text;
  bool names_any = false;
  for_each_word(text, [&](std::string_view word) { names_any |= bounds.contains(word); });
  if (!names_any) return;
  const Tokens tokens(text);
  for (Index i = 0; i < tokens.size(); ++i) {
    std::string_view name = tokens.text(i);
    if (tokens.is(i, Kind::String)) name = name.substr(1, name.size() - 2);
    const auto found = bounds.find(name);
    if (found == bounds.end() || is_harmless(tokens, i)) continue;
    const source::Position position = tokens.position(i);
    const auto is_here = [&](const LaunchSite& launch) {
      return launch.position.line == position.line && launch.position.column == position.column;
    };
    if (std::ranges::none_of(job.files[entry].launches, is_here)) bounds.erase(found);
  }
}

// A short kernel with no loop, array or call of its own is far from 128 registers. Its source stays as it is.
bool may_need_registers(const Tokens& tokens, const FunctionOutline& kernel, const Project& project) {
  constexpr Index kShort = 300;
  for (Index i = kernel.body.begin; i < kernel.body.end; ++i) {
    const bool is_call = (tokens.is(i + 1, "(") || tokens.is(i + 1, "<")) && project.defines(tokens.text(i));
    if (is_call || tokens.is(i, "for") || tokens.is(i, "while")) return true;
  }
  return kernel.body.size() > kShort;
}

bool is_in_unnamed_namespace(const Tokens& tokens, Index at) {
  for (Index i = 1; i < at; ++i) {
    if (tokens.is(i, "{") && tokens.is(i - 1, "namespace") && tokens.partner(i) != kNoToken &&
        tokens.partner(i) > at)
      return true;
  }
  return false;
}

void bound_kernels(Job& job, std::size_t index, const Bounds& bounds, Sight sight) {
  // Other units include a header too. They have their own copies of what is static, but share a template.
  const bool is_unit = sight == Sight::one_unit
                           ? index == job.units.front().entry
                           : language_of(job.tree.entries()[index].path) == Language::gpu;
  const std::string text(job.ported_text(index));
  const Tokens tokens(text);
  source::Edits edits(tokens);
  for (const FunctionOutline& kernel : find_functions(tokens)) {
    const auto bound = bounds.find(tokens.text(kernel.name));
    if (!kernel.is_kernel || bound == bounds.end()) continue;
    const source::Range head{kernel.head, kernel.name};
    const auto has = [&](std::string_view word) { return find_token(tokens, head, word) != kNoToken; };
    const bool is_static = has("static") || is_in_unnamed_namespace(tokens, kernel.head);
    const bool is_in_sight = sight == Sight::all || (is_unit && has("template")) ||
                             (is_static && (is_unit || sight == Sight::one_unit));
    // `extern "C"` is how a kernel is offered to a loader.
    if (!is_in_sight || has("extern") || !may_need_registers(tokens, kernel, job.tree.project())) continue;
    // Its launches have twice the threads that they ask for.
    if (find_token(tokens, {kernel.name, kernel.body.begin}, "WarpPerWavefront") != kNoToken) continue;
    // Anything else between `void` and the name, or a macro ahead of it, may be a bound of the source's own.
    bool is_plain = tokens.is(kernel.name - 1, "void") || tokens.is(kernel.name - 1, "__global__");
    for (Index i = head.begin; i < head.end; ++i)
      is_plain &= !tokens.is(i, "(") && !job.tree.project().defines(tokens.text(i), Definition::Macro);
    // Only matrix code gains from knowing that it has one warp.
    const std::int64_t threads = contains(text, "mma") ? bound->second : std::max(bound->second, kStep);
    if (is_plain) edits.insert_before(kernel.name, fmt::format("__launch_bounds__({}) ", threads));
  }
  if (edits.size() == 0) return;
  job.files[index].edits += edits.size();
  job.files[index].text = edits.apply();
}

void add_bounds(Job& job, Sight sight) {
  Bounds bounds = largest_blocks(job);
  for (const Rewritten& file : job.files) {
    for (const KernelDefinition& kernel : file.kernels) {
      if (kernel.has_launch_bounds) bounds.erase(kernel.name);
    }
  }
  for (std::size_t i = 0; i < job.files.size() && !bounds.empty(); ++i) {
    if (job.tree.entries()[i].kind == Entry::Kind::source) drop_escaping(job, i, bounds);
  }
  for (std::size_t i = 0; i < job.files.size(); ++i) {
    const auto is_bounded = [&](const KernelDefinition& kernel) { return bounds.contains(kernel.name); };
    if (std::ranges::any_of(job.files[i].kernels, is_bounded)) bound_kernels(job, i, bounds, sight);
  }
}

}  // namespace

void add_launch_bounds(Job& job) {
  const bool sees_all = !job.tree.is_single_file() && job.tree.scope().empty() && job.options.exclude.empty();
  if (!job.options.is_gate()) add_bounds(job, sees_all ? Sight::all : Sight::part_of_tree);
}

void add_launch_bounds_in_unit(Job& job, bool is_whole_program) {
  add_bounds(job, is_whole_program ? Sight::all : Sight::one_unit);
}

}  // namespace kw::port
