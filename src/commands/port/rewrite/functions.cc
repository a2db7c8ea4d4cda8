#include "commands/port/rewrite/functions.h"

#include <algorithm>
#include <string_view>

namespace kw::port {

using source::Index;
using source::Kind;
using source::kNoToken;

namespace {

// Whether `word(...)` decorates a declaration rather than names it.
bool is_attribute(std::string_view word) {
  return (word.starts_with("__") && word.ends_with("__")) || word == "__declspec" || word == "alignas" ||
         word == "decltype" || word == "noexcept" || word == "requires" || word == "sizeof" ||
         word == "throw";
}

}  // namespace

std::vector<FunctionOutline> find_functions(const source::Tokens& tokens) {
  std::vector<FunctionOutline> functions;
  FunctionOutline next{.name = kNoToken, .body = {}};
  bool in_initialisers = false;
  const auto restart_after = [&](Index i) {
    next = {.head = i + 1, .name = kNoToken, .body = {}};
    in_initialisers = false;
  };

  for (Index i = 0; i < tokens.size(); ++i) {
    const Index code = tokens.next_code(i);
    if (next.head == i) next.head = code;
    i = code;
    const bool opens = tokens.partner(i) != kNoToken && tokens.partner(i) > i;
    if (tokens.is(i, "(") && opens) {
      const bool named =
          tokens.is(i - 1, Kind::Identifier) ? !is_attribute(tokens.text(i - 1)) : next.name == kNoToken;
      if (named && !in_initialisers) next.name = i - 1;
      i = tokens.partner(i);
      in_initialisers |= tokens.is(i + 1, ":");
    } else if (tokens.is(i, "{") && opens && next.name != kNoToken) {
      next.body = tokens.inside(i);
      functions.push_back(next);
      i = tokens.partner(i);
      restart_after(i);
    } else if (tokens.is(i, ";") || tokens.is(i, "{") || tokens.is(i, "}")) {
      restart_after(i);
    } else if (tokens.is(i, "namespace") || tokens.is(i, "struct") || tokens.is(i, "class")) {
      next.name = kNoToken;  // What came before was a macro.
    } else {
      next.is_kernel |= tokens.is(i, "__global__");
      next.runs_on_device |= next.is_kernel || tokens.is(i, "__device__");
      next.has_launch_bounds |= tokens.is(i, "__launch_bounds__");
    }
  }
  return functions;
}

const FunctionOutline* function_at(std::span<const FunctionOutline> functions, Index token) {
  const auto found =
      std::ranges::upper_bound(functions, token, {}, [](const FunctionOutline& f) { return f.body.end; });
  return found != functions.end() && found->body.begin <= token ? &*found : nullptr;
}

source::Range statement_at(const source::Tokens& tokens, Index start, Index limit) {
  if (tokens.is(start, "{")) return tokens.inside(start);
  const Index end = find_token(tokens, {start, limit}, ";");
  return {start, end == kNoToken ? start : end};
}

Index find_token(const source::Tokens& tokens, source::Range range, std::string_view spelling) {
  for (Index i = range.begin; i < range.end; ++i) {
    if (tokens.is(i, spelling)) return i;
  }
  return kNoToken;
}

}  // namespace kw::port
