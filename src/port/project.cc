// The survey reads declarations only: it steps over function bodies, which are most of a file.
#include "port/project.h"

#include <algorithm>
#include <utility>

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Tokens;

template <typename Value>
Value& entry(StringMap<Value>& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map[std::string(key)];
}

template <typename Value>
std::span<const Value> entries(const StringMap<std::vector<Value>>& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? std::span<const Value>(found->second) : std::span<const Value>();
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The { of the body that follows the parameter list at `open`, or kNoToken.
Index function_body(const Tokens& tokens, Index open) {
  if (tokens.partner(open) == kNoToken) return kNoToken;
  Index i = tokens.partner(open) + 1;
  while (tokens.is(i, "const") || tokens.is(i, "noexcept") || tokens.is(i, "override")) ++i;
  return tokens.is(i, "{") && tokens.partner(i) != kNoToken ? i : kNoToken;
}

// The ; or , that ends the initialiser at `i`, or the bracket that cuts it short.
Index initialiser_end(const Tokens& tokens, Index i) {
  for (; i < tokens.size() && !tokens.is(i, ";") && !tokens.is(i, ","); ++i) {
    const Index partner = tokens.partner(i);
    if (partner < i) break;
    if (partner != kNoToken) i = partner;
  }
  return i;
}

}  // namespace

void Project::add_file(std::string_view path) {
  entry(paths_by_file_name_, file_name(path)).emplace_back(path);
}

Project::Name& Project::record(std::string_view name, Definition as) {
  Name& known = names_[std::string(name)];
  known.definitions |= static_cast<std::uint8_t>(as);
  return known;
}

void Project::survey(std::string_view path, const Tokens& tokens) {
  path = surveyed_paths_.emplace_back(path);
  cuda_.add(path, tokens);
  for (const source::Directive& directive : tokens.directives()) {
    if (directive.name == "define" && !directive.body.empty() && !tokens[directive.hash].disabled) {
      survey_macro(path, tokens, directive.body);
    }
  }

  bool in_typedef = false;
  bool in_constant = false;
  bool in_enum = false;
  for (Index i = 0; i < tokens.size(); ++i) {
    if (tokens[i].in_directive || tokens[i].disabled) continue;
    const std::string_view word = tokens.text(i);
    if (word == ";") in_typedef = in_constant = in_enum = false;
    in_enum |= word == "enum";
    if (word == "(" && tokens.partner(i) != kNoToken) i = tokens.partner(i);
    if (word == "{" && in_typedef && tokens.partner(i) != kNoToken) i = tokens.partner(i);
    if (tokens[i].kind != Kind::Identifier) continue;

    const std::string_view previous = tokens.text(i - 1);
    const std::string_view next = tokens.text(i + 1);
    const bool after_tag =
        previous == "struct" || previous == "class" || previous == "union" || previous == "enum";
    if (word == "typedef") {
      in_typedef = true;
    } else if (word == "const" || word == "constexpr") {
      in_constant = true;
    } else if (const Index body = next == "(" ? function_body(tokens, i + 1) : kNoToken; body != kNoToken) {
      record(word, Definition::Function);
      i = tokens.partner(body);
      in_constant = false;
    } else if ((after_tag && (next == "{" || next == ":")) || (previous == "using" && next == "=") ||
               (in_typedef && next == ";")) {
      record(word, Definition::Type);
    } else if ((in_constant || in_enum) && next == "=") {
      const Index end = initialiser_end(tokens, i + 2);
      if (in_constant) record(word, Definition::Constant);
      if (!tokens.is(i + 2, "{")) entry(constants_, word).push_back({path, tokens.flat_text({i + 2, end})});
      i = end - 1;
    }
  }
}

void Project::survey_macro(std::string_view path, const Tokens& tokens, source::Range body) {
  const Index name = body.begin++;
  Macro macro;
  macro.file = path;
  macro.takes_arguments = !body.empty() && tokens.is(body.begin, "(") &&
                          tokens[body.begin].begin == tokens[name].end &&
                          tokens.partner(body.begin) != kNoToken;
  if (macro.takes_arguments) {
    for (const source::Range parameter : tokens.split(tokens.inside(body.begin))) {
      macro.parameters.push_back(tokens.flat_text(parameter));
    }
    body.begin = tokens.partner(body.begin) + 1;
  }
  macro.body = tokens.flat_text(body);
  if (macro.body.find("asm") != std::string::npos) asm_macros_.emplace(tokens.text(name));
  record(tokens.text(name), Definition::Macro).macros.push_back(std::move(macro));
}

void Project::define(std::string_view definition) {
  const std::size_t equals = definition.find('=');
  const std::string text =
      std::string(definition.substr(0, equals)) + ' ' +
      std::string(equals == std::string_view::npos ? "1" : definition.substr(equals + 1));
  const Tokens tokens(text);
  if (tokens.size() > 0) survey_macro({}, tokens, {0, tokens.size()});
}

bool Project::defines(std::string_view name) const { return names_.contains(name); }

bool Project::defines(std::string_view name, Definition as) const {
  const auto found = names_.find(name);
  return found != names_.end() && (found->second.definitions & static_cast<std::uint8_t>(as)) != 0;
}

std::span<const Macro> Project::macros(std::string_view name) const {
  const auto found = names_.find(name);
  return found != names_.end() ? found->second.macros : std::span<const Macro>();
}

std::span<const Constant> Project::constants(std::string_view name) const {
  return entries(constants_, name);
}

std::vector<std::string> Project::files_named(std::string_view name) const {
  while (name.starts_with("../") || name.starts_with("./")) name.remove_prefix(name.find('/') + 1);
  std::vector<std::string> matches;
  for (const std::string& path : entries(paths_by_file_name_, file_name(name))) {
    if (path == name || (path.ends_with(name) && path[path.size() - name.size() - 1] == '/'))
      matches.push_back(path);
  }
  return matches;
}

}  // namespace kw::port
