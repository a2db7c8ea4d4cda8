// What a rewrite of one file must know about all the others.
//
// The whole tree is surveyed before any file is rewritten, so that a project's own cudaCheck or
// helper_cuda.h is recognised wherever it is used.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "commands/port/rewrite/compat/survey.h"
#include "source/preprocessor/macros.h"
#include "source/tokens.h"

namespace kw::port {

struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

// Containers that can be searched with a string_view.
template <typename Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;
using StringSet = std::unordered_set<std::string, StringHash, std::equal_to<>>;

enum class Definition : std::uint8_t { Macro = 1, Function = 2, Type = 4, Constant = 8 };

using source::Macro;

// A `const` or `constexpr` variable at namespace scope, or an enumerator.
struct Constant {
  std::string_view file;
  std::string value;
};

class Project {
 public:
  Project() = default;
  Project(const Project&) = delete;
  Project& operator=(const Project&) = delete;

  // Paths are relative to the root of the tree, with forward slashes.
  void add_file(std::string_view path);
  // The tokens' text must last as long as the project.
  void survey(std::string_view path, const source::Tokens& tokens);
  // "NAME" or "NAME=VALUE", as given to -D.
  void define(std::string_view definition);

  // The files of one translation unit. The paths must last as long as the project.
  void add_unit(std::span<const std::string_view> paths);

  // Whether one unit holds both. Nothing is known of a file that is in none, so it may meet any.
  [[nodiscard]] bool may_meet(std::string_view file, std::string_view header) const;

  // Whether the project has a macro, a function body, a type or a constant of this name.
  [[nodiscard]] bool defines(std::string_view name) const;
  [[nodiscard]] bool defines(std::string_view name, Definition as) const;
  // Every definition, in every file and every branch of a conditional.
  [[nodiscard]] std::span<const Macro> macros(std::string_view name) const;
  [[nodiscard]] std::span<const Constant> constants(std::string_view name) const;
  // Whether some definition of the macro mentions `asm`.
  [[nodiscard]] bool is_asm_macro(std::string_view name) const { return asm_macros_.contains(name); }
  [[nodiscard]] const source::Heads& asm_macro_heads() const { return asm_macro_heads_; }

  // The project's files that `#include <name>` or `#include "name"` could mean, sorted. The span
  // lasts until the next add_file().
  [[nodiscard]] std::span<const std::string> files_named(std::string_view name) const;
  [[nodiscard]] bool has_header(std::string_view name) const { return !files_named(name).empty(); }

  // Every source's text, for the rare question that the survey cannot answer.
  [[nodiscard]] std::span<const std::string_view> sources() const { return sources_; }

  [[nodiscard]] const CudaSurvey& cuda() const { return cuda_; }

 private:
  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

  // A tree may have a hundred thousand macros, and few are asked for. The rest stay unread.
  struct MacroText {
    std::string_view file;
    std::string_view text;  // From the name on.
    std::uint32_t earlier;  // Its name's previous definition.
  };

  struct Name {
    std::uint8_t definitions = 0;
    std::uint32_t last_macro = kNone;
  };

  void add_macro(std::string_view path, const source::Tokens& tokens, source::Range definition);
  Name& record(std::string_view name, Definition as);

  CudaSurvey cuda_;
  std::deque<std::string> kept_;  // Paths and -D flags, which the views here point into.
  std::vector<std::string_view> sources_;
  tsl::robin_map<std::string_view, Name> names_;
  std::deque<MacroText> macro_texts_;
  mutable std::mutex reading_macros_;
  mutable StringMap<std::vector<Macro>> macros_;
  StringSet asm_macros_;
  source::Heads asm_macro_heads_;
  StringMap<std::vector<Constant>> constants_;
  std::set<std::string> reversed_paths_;  // So that the paths with one ending are neighbours.
  mutable std::mutex finding_files_;
  mutable StringMap<std::vector<std::string>> files_by_name_;
  tsl::robin_map<std::string_view, std::vector<std::uint32_t>> units_by_file_;  // In rising order.
  std::uint32_t units_ = 0;
};

}  // namespace kw::port
