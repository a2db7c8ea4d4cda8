#include "ascend/tilelang/undeclared.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace kw::semantic {
namespace {

using Tokens = std::span<const std::string>;

bool is_name(std::string_view token) {
  return !token.empty() && (std::isalpha(static_cast<unsigned char>(token[0])) != 0 || token[0] == '_');
}

// The number of tokens in the template arguments that `tokens` start with, or 0 if the `<` is a comparison.
std::size_t template_length(Tokens tokens) {
  int angles = 0;
  int brackets = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string& token = tokens[i];
    brackets += token == "(" ? 1 : token == ")" ? -1 : 0;
    if (brackets > 0) continue;
    if (brackets < 0 || token == "&&" || token == "||" || token == "?") return 0;
    angles += token == "<" ? 1 : token == ">" ? -1 : token == ">>" ? -2 : 0;
    if (angles <= 0) return i + 1;
  }
  return 0;
}

}  // namespace

UndeclaredNames::Role UndeclaredNames::role_of(std::string_view name, Tokens following) {
  const auto at = [&](std::size_t i) { return i < following.size() ? std::string_view(following[i]) : ""; };
  if (at(0) == "<") {
    if (const std::size_t length = template_length(following))
      return at(length) == "(" ? Role::routine : Role::class_template;
  }
  const bool is_pointer = (at(0) == "*" || at(0) == "&") && (at(1) == ")" || at(1) == ">" || at(2) == "=");
  if (is_name(at(0)) || at(0) == "{" || is_pointer || name.ends_with("_t")) return Role::type;
  return at(0) == "::" ? Role::scope : at(0) == "(" ? Role::routine : Role::value;
}

bool UndeclaredNames::add(const std::string& scope, const std::string& name, Tokens following) {
  if (!is_name(name)) return false;
  const Role role = role_of(name, following);
  if (role == Role::class_template)
    first_arguments_.insert(
        *std::prev(std::ranges::find_first_of(following, std::array<std::string_view, 3>{",", ">", ">>"})));
  const auto [entry, is_new] = roles_.try_emplace({scope, name}, role);
  if (!is_new && entry->second >= role) return false;
  entry->second = role;
  return true;
}

std::string UndeclaredNames::members() const {
  std::string text = "#define KW_UNDECLARED_MEMBERS";
  for (const auto& [key, role] : roles_) {
    if (key.first != kMember) continue;
    text += role == Role::routine ? fmt::format(" KW_OF_ANYTHING({})", key.second)
                                  : fmt::format(" static Unknown {};", key.second);
  }
  return text + "\n";
}

std::string UndeclaredNames::declarations() const {
  constexpr std::string_view kForms[] = {"extern kw_::Unknown {};", "KW_OF_ANYTHING({})", "namespace {} {{}}",
                                         "using {} = kw_::Unknown;",
                                         "template <class, auto...> using {} = kw_::Unknown;"};
  std::string text;
  for (const auto& [key, role] : roles_) {
    const auto& [scope, name] = key;
    if (scope == kMember) continue;
    const Role form = role == Role::value && first_arguments_.contains(name) ? Role::type : role;
    const std::string declaration = fmt::format(fmt::runtime(kForms[static_cast<std::size_t>(form)]), name);
    text += scope.empty() ? declaration + "\n" : fmt::format("namespace {} {{ {} }}\n", scope, declaration);
  }
  return text;
}

}  // namespace kw::semantic
