// Which branches of a file's #if chains the compiler will read.
//
// Only some macros are known: those that the caller gives, and those that the file itself defines.
// A condition on any other may go either way, so the logic has three values.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "source/preprocessor/expression.h"
#include "source/tokens.h"

namespace kw::source {

enum class Taken : std::uint8_t { No, Maybe, Yes };

struct Branch {
  Index directive = 0;  // Its #.
  Range code;           // Up to the # of the next branch, or of the #endif.
  Taken taken = Taken::Maybe;
};

struct Chain {
  std::vector<Branch> branches;
  Range whole;                 // From the #if to past the #endif.
  bool tests_watched = false;  // A watched macro, or one whose definition depends on such.
};

struct MacroState {
  bool defined = false;
  Integer value;
  bool is_watched = false;
};

struct KnownMacros {
  // Those of the compiler and its flags, which the file cannot change.
  std::function<std::optional<MacroState>(std::string_view)> predefined;
  // If set, a macro that neither this nor the file knows is off.
  std::function<bool(std::string_view)> may_be_defined;
  // A branch's code then includes its condition, if that follows a branch that is taken and so is not read.
  bool skips_unread_conditions = false;
};

// In the order of the file, without the chains inside a branch that is not taken.
std::vector<Chain> read_chains(const Tokens& tokens, const KnownMacros& known);

// What the branches that are not taken cover: in order, and apart.
std::vector<Range> skipped_code(const std::vector<Chain>& chains);
bool covers(const std::vector<Range>& ranges, Index token);

}  // namespace kw::source
