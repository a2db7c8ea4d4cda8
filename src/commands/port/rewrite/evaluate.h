// The value of an integer expression, where the source alone settles it.
//
// Names are followed through macros, constants and straight-line assignments to local variables.
// A parameter, a template parameter or a macro with several values has no value, and neither has
// anything built on one: the answer is right or absent.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {

using BlockShape = std::array<std::int64_t, 3>;

class Evaluator {
 public:
  Evaluator(const FileRewrite& file, std::span<const FunctionOutline> functions)
      : file_(file), functions_(functions) {}

  std::optional<std::int64_t> integer(source::Range expression);
  // Of an integer or a dim3.
  std::optional<BlockShape> shape(source::Range expression);
  // The macros that were expanded since the last call.
  std::vector<std::string> take_macros() { return std::exchange(macros_, {}); }

 private:
  using Words = std::vector<std::string>;

  struct Assignment {
    std::optional<std::size_t> axis;  // Of `block.y = ...`.
    source::Range value;
  };

  struct Local {
    bool declared = false;
    std::vector<Assignment> assignments;  // In order. Empty if the variable may hold something else.
  };

  std::optional<BlockShape> shape_of(const Words& expression, source::Index at);
  std::optional<BlockShape> shape_of_name(const std::string& name, source::Index at);
  std::optional<std::int64_t> integer_of(const Words& expression, source::Index at);
  bool expand_macros(const Words& words, Words& out);
  [[nodiscard]] Local find_local(std::string_view name, source::Index at) const;

  [[nodiscard]] bool follow_assignments(source::Index declared, source::Index at,
                                        const FunctionOutline& function, Local& local) const;

  const FileRewrite& file_;
  std::span<const FunctionOutline> functions_;
  std::vector<std::string> macros_;
  int steps_left_ = 0;  // Ends a definition that refers to itself.
};

}  // namespace kw::port
