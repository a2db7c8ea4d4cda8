#include "commands/port/rewrite/compat/members.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;
using Class = MemberLookup::Class;

// The end of the brackets or template arguments that open at `at`, or else `at`.
Index group_end(const Tokens& tokens, Index at) {
  const Index close = tokens.is(at, "<") ? tokens.closing_angle(at) : tokens.partner(at);
  return close == kNoToken ? at : std::max(at, close);
}

bool declares(const Tokens& tokens, Range body, std::string_view member) {
  bool in_initialiser = false;
  for (Index i = body.begin; i < body.end; i = group_end(tokens, i) + 1) {
    if (tokens[i].disabled || (tokens[i].in_directive && !tokens[body.begin - 1].in_directive)) continue;
    const std::string_view word = tokens.text(i);
    if (word == "=") in_initialiser = true;
    if (word == "," || word == ";" || word == "{") in_initialiser = false;
    if (word != member || in_initialiser || tokens.is(i + 1, ">")) continue;
    if (tokens.is(i - 1, Kind::Identifier) || contains(",*&>", tokens.text(i - 1))) return true;
  }
  return false;
}

std::optional<Class> class_at(const Tokens& tokens, Index keyword, std::string_view member) {
  Class found;
  bool in_bases = false;
  // A template does not look into a base that depends on its parameters.
  const bool is_template = tokens.is(keyword - 1, ">");
  for (Index i = keyword + 1; i < tokens.size(); i = group_end(tokens, i) + 1) {
    const std::string_view word = tokens.text(i);
    if (word == "{") {
      found.body = tokens.inside(i);
      found.has_member = declares(tokens, found.body, member);
      return found;
    }
    if (word == ":") {
      in_bases = true;
    } else if (!tokens.is(i, Kind::Identifier)) {
      const bool is_attribute = word == "[" || (word == "(" && found.name.empty());
      if (!is_attribute && word != "::" && word != "<" && !(in_bases && word == ",")) break;
    } else if (!in_bases) {
      if (word != "final" && !tokens.is(i + 1, "(")) found.name = word;
    } else if (tokens.is(i + 1, ",") || tokens.is(i + 1, "{") || (tokens.is(i + 1, "<") && !is_template)) {
      found.bases.emplace_back(word);
    }
  }
  return std::nullopt;
}

std::vector<Class> classes_of(const Tokens& tokens, std::string_view member) {
  std::vector<Class> classes;
  for (Index i = 0; i < tokens.size(); ++i) {
    if ((!tokens.is(i, "struct") && !tokens.is(i, "class") && !tokens.is(i, "union")) || tokens[i].disabled)
      continue;
    if (auto found = class_at(tokens, i, member)) classes.push_back(std::move(*found));
  }
  return classes;
}

// The Q of `int Q<T>::f()`, or nothing.
std::string_view owner_of(const Tokens& tokens, const FunctionOutline& function) {
  std::string_view owner;
  for (Index i = function.head; i < function.name; i = group_end(tokens, i) + 1) {
    if (!tokens.is(i, Kind::Identifier)) continue;
    const Index colons = tokens.is(i + 1, "<") ? group_end(tokens, i + 1) + 1 : i + 1;
    const Index name = colons + (tokens.is(colons + 1, "~") ? 2 : 1);
    if (tokens.is(colons, "::") && (name >= function.name || tokens.is(name, "operator")))
      owner = tokens.text(i);
  }
  return owner;
}

}  // namespace

MemberLookup::MemberLookup(const FileRewrite& file, std::string_view member)
    : file_(file),
      member_(member),
      classes_(classes_of(file.tokens, member)),
      functions_(find_functions(file.tokens)) {}

MemberLookup::Found MemberLookup::at(Index use) {
  Found found = Found::No;
  for (const Class& each : classes_) {
    if (each.body.begin <= use && use < each.body.end) found = std::max(found, in(each));
  }
  for (const FunctionOutline& function : functions_) {
    if (use <= function.name || use >= function.body.end) continue;
    const std::string owner(owner_of(file_.tokens, function));
    if (!owner.empty()) found = std::max(found, in_class_named(owner));
  }
  return found;
}

MemberLookup::Found MemberLookup::in(const Class& owner) {
  if (owner.has_member) return Found::Yes;
  Found found = Found::No;
  for (const std::string& base : owner.bases) found = std::max(found, in_class_named(base));
  return found;
}

MemberLookup::Found MemberLookup::in_class_named(const std::string& name) {
  // The entry is made first, since a class may derive from its own name.
  const auto [known, is_new] = by_name_.try_emplace(name, Found::No);
  if (!is_new) return known->second;
  std::optional<Found> found;
  const auto consult = [&](const std::vector<Class>& classes) {
    for (const Class& each : classes) {
      if (each.name != name) continue;
      const Found here = in(each);
      found = found.value_or(here) == here ? here : Found::Maybe;
    }
  };
  consult(classes_);
  if (!found) {
    for (const std::string_view text : file_.project.sources()) {
      if (contains(text, name)) consult(classes_of(Tokens(text), member_));
    }
  }
  known->second = found.value_or(Found::No);
  return known->second;
}

}  // namespace kw::port
