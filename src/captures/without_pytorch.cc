#include "captures/without_pytorch.h"

#include <algorithm>

#include "base/pattern.h"
#include "source/tokens.h"

namespace kw::captures {
namespace {

using source::Index;
using source::Kind;
using source::Tokens;

bool is_of_pytorch(const Tokens& tokens, Index i) {
  static const Pattern macros("^(TORCH_|C10_|AT_|PYBIND11_)");
  const std::string_view name = tokens.text(i);
  const bool is_namespace =
      name == "torch" || name == "at" || name == "c10" || name == "py" || name == "pybind11";
  return tokens.is(i, Kind::Identifier) &&
         (macros.found_in(name) ||
          (is_namespace && (tokens.is(i + 1, "::") || tokens.is(i - 1, "namespace"))));
}

// The last token of the declaration that begins at `first`, or the brace that opens or closes a namespace.
Index end_of_declaration(const Tokens& tokens, Index first) {
  static const Pattern macro("^[A-Z][A-Z0-9_]*$");
  const bool opens_scope =
      tokens.is(first, "namespace") || (tokens.is(first, "extern") && tokens.is(first + 2, "{"));
  for (Index i = first; i < tokens.size(); i = tokens.next_code(i + 1)) {
    if (tokens.is(i, ";") || tokens.is(i, "}") || (opens_scope && tokens.is(i, "{"))) return i;
    if (tokens.partner(i) == source::kNoToken || tokens.partner(i) < i) continue;
    const bool is_macro_call = i == first + 1 && macro.found_in(tokens.text(first));
    i = tokens.partner(i);
    const Index next = tokens.next_code(i + 1);
    if ((tokens.is(i, "}") || (is_macro_call && !tokens.is(next, "{"))) && !tokens.is(next, ";")) return i;
  }
  return tokens.size() - 1;
}

}  // namespace

std::optional<std::string> without_pytorch(std::string_view text) {
  static const Pattern conditional(R"((?m)^\s*#\s*(el)?if.*\b(TORCH_|C10_|AT_))");
  static const Pattern header(R"(^["<]((torch|ATen|c10|pybind11)/|Python\.h))");
  if (conditional.found_in(text)) return std::nullopt;
  const Tokens tokens(text);
  std::string kept(text);
  const auto blank = [&](Index i) {
    std::replace_if(
        kept.begin() + tokens[i].begin, kept.begin() + tokens[i].end, [](char c) { return c != '\n'; }, ' ');
  };
  for (Index i = 2; i < tokens.size(); ++i) {
    if (!tokens.is(i, Kind::HeaderName) || !tokens.is(i - 1, "include") || !header.found_in(tokens.text(i)))
      continue;
    for (const Index part : {i - 2, i - 1, i}) blank(part);
  }
  for (Index first = tokens.next_code(0), last = 0; first < tokens.size();
       first = tokens.next_code(last + 1)) {
    last = end_of_declaration(tokens, first);
    bool names_pytorch = false;
    bool stays = tokens.is(last, "{");
    for (Index i = first; i <= last; i = tokens.next_code(i + 1)) {
      names_pytorch |= is_of_pytorch(tokens, i);
      stays |= tokens.is(i, "__global__") || tokens.is(i, "__device__");
    }
    for (Index i = first; names_pytorch && !stays && i <= last; i = tokens.next_code(i + 1)) blank(i);
  }
  return kept;
}

}  // namespace kw::captures
