// A string that defines a device function is ported as a file of its own, and put back in the same quotes:
//
//   r'''__global__ void k(int* p) { *p = warpSize; }'''
//   r'''#include <kernwright/base.h>
//   __global__ void k(int* p) { *p = kwr::warp_size; }'''
//
// The program may still change the text before it is compiled, so no compiler is asked about it.
#include "commands/port/rewrite/strings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>

#include "base/text.h"
#include "commands/port/pipeline.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {
namespace {

using source::Index;
using source::Offset;
using source::Tokens;

constexpr std::string_view kRule = "port.run-time-code";

void leave(FileRewrite& file, Offset at, std::string_view why) {
  file.remarks.push_back({Remark::Level::Error, std::string(kRule), at,
                          fmt::format("the CUDA in this string was not ported, because {}", why),
                          "keep the whole source in one raw string, or in a .cu file"});
}

// Absent if there is nothing to change. Findings go to `at`, or to their own lines if `is_in_place`.
std::optional<std::string> port_text(FileRewrite& file, std::string_view text, Offset at, bool is_in_place) {
  const Tokens tokens(text);
  if (!tokens.diagnostics().empty() ||
      std::ranges::none_of(find_functions(tokens), &FunctionOutline::runs_on_device))
    return std::nullopt;
  // As a header, it gets no #include of the runtime, which a run-time compiler has read already.
  FileRewrite inner("string.cuh", tokens, file.project, file.options);
  run_token_passes(inner);
  file.remarks.push_back({Remark::Level::Warning, std::string(kRule), at,
                          "the CUDA in this string was ported, but its hazards were not examined",
                          inner.headers.empty() || !is_python(file.path)
                              ? "keep it in a .cu file to have them examined"
                              : "run with CPATH set to the port's folder, which has its headers"});
  for (Remark& remark : inner.remarks) {
    remark.offset = is_in_place ? at + remark.offset : at;
    file.remarks.push_back(std::move(remark));
  }
  return inner.edits.size() > 0 ? std::optional(inner.edits.apply()) : std::nullopt;
}

// One literal for each line, on no more lines than `room` allows.
std::string quoted(std::string_view text, std::ptrdiff_t room) {
  std::string literals = "\"";
  std::ptrdiff_t excess = std::ranges::count(text, '\n') - room;
  for (const char c : text) {
    if (c == '\n') {
      literals += excess-- > 0 ? "\\n" : "\\n\"\n\"";
    } else if (c == '\r') {
      literals += "\\r";
    } else {
      if (c == '"' || c == '\\') literals += '\\';
      literals += c;
    }
  }
  return literals + '"';
}

void port_literals(FileRewrite& file, source::Range literals) {
  const Tokens& tokens = file.tokens;
  const std::string_view spelling = tokens.text(literals);
  const Offset begin = tokens[literals.begin].begin;
  if (literals.size() == 1 && spelling.starts_with("R\"") && contains(spelling, "(")) {
    const auto opening = static_cast<Offset>(spelling.find('(') + 1);
    const std::string_view text = spelling.substr(opening, spelling.size() - 2 * opening + 1);
    if (const auto ported = port_text(file, text, begin + opening, true))
      file.edits.replace_bytes({begin + opening, static_cast<Offset>(begin + opening + text.size())},
                               *ported);
    return;
  }
  std::string text;
  for (Index i = literals.begin; i < literals.end; ++i) text += source::string_value(tokens.text(i));
  if (const auto ported = port_text(file, text, begin, false))
    file.edits.replace(literals, quoted(*ported, std::ranges::count(spelling, '\n')));
}

struct PythonString {
  std::string prefix;  // In lower case.
  std::size_t begin = 0;
  std::size_t end = 0;  // Of what lies between the quotes.
  std::string_view quotes;
};

PythonString read_python_string(std::string_view code, std::size_t opening) {
  std::size_t start = opening;
  while (start > 0 && std::isalpha(static_cast<unsigned char>(code[start - 1])) != 0) --start;
  const bool is_long = code.substr(opening, 3) == std::string(3, code[opening]);
  PythonString found{.prefix = opening - start <= 2 ? to_lower(code.substr(start, opening - start)) : "",
                     .quotes = code.substr(opening, is_long ? 3 : 1)};
  found.end = found.begin = opening + found.quotes.size();
  while (found.end < code.size() && !code.substr(found.end).starts_with(found.quotes) &&
         (is_long || code[found.end] != '\n'))
    found.end += code[found.end] == '\\' ? 2U : 1U;
  found.end = std::min(found.end, code.size());
  return found;
}

std::string only(std::string_view characters, std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [&](char c) { return characters.find(c) == std::string_view::npos; });
  return kept;
}

void port_python_string(FileRewrite& file, const PythonString& string) {
  const std::string_view code = file.tokens.source();
  const std::string_view text = code.substr(string.begin, string.end - string.begin);
  const auto begin = static_cast<Offset>(string.begin);
  const std::size_t remarks = file.remarks.size();
  const std::optional<std::string> ported = port_text(file, text, begin, true);
  if (file.remarks.size() == remarks && contains(text, "{"))
    leave(file, begin, "it is not whole C++ as it is written");
  if (!ported) return;

  // Python gives some characters a meaning of its own, and the port must leave those as they are.
  const std::string_view rest =
      trim(code.substr(std::min(code.size(), string.end + string.quotes.size()), 16));
  std::string special = contains(string.prefix, "r") ? "" : "\\";
  if (contains(string.prefix, "f") || contains(text, "{{")) special += "{}";
  if (rest.starts_with('%')) special += '%';
  if (string.quotes.size() == 1) special += fmt::format("\n{}", string.quotes);
  if (only(special, text) == only(special, *ported))
    return file.edits.replace_bytes({begin, static_cast<Offset>(string.end)}, *ported);
  file.remarks.resize(remarks);
  leave(file, begin, "the port would change its escapes, its lines or the fields that Python fills in");
}

}  // namespace

bool is_python(std::string_view path) { return path.ends_with(".py") || path.ends_with(".pyx"); }

bool mentions_device_code(std::string_view text) {
  return contains(text, "__global__") || contains(text, "__device__");
}

void port_cpp_strings(FileRewrite& file) {
  const Tokens& tokens = file.tokens;
  // Without a run-time compiler in the tree, such a string is a message, or code for another tool.
  if (!file.project.cuda().includes("nvrtc") || !mentions_device_code(tokens.source())) return;
  for (Index i = 0; i < tokens.size(); ++i) {
    const Index first = i;
    while (tokens.is(i, source::Kind::String)) ++i;
    if (i > first && !tokens[first].disabled && mentions_device_code(tokens.text(source::Range{first, i})))
      port_literals(file, {first, i});
  }
}

void port_python_strings(FileRewrite& file) {
  const std::string_view code = file.tokens.source();
  int depth = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const char c = code[at];
    depth += static_cast<int>(c == '(' || c == '[' || c == '{') -
             static_cast<int>(c == ')' || c == ']' || c == '}');
    if (c == '#') at = std::min(code.find('\n', at), code.size());
    if (c != '"' && c != '\'') continue;
    const PythonString string = read_python_string(code, at);
    if (mentions_device_code(code.substr(string.begin, string.end - string.begin))) {
      const std::string_view before = code.substr(0, at - string.prefix.size());
      const std::size_t last = before.find_last_not_of(" \t");
      const bool is_docstring = depth == 0 && (last == std::string_view::npos ||
                                               (before[last] == '\n' && !trim(before).ends_with('\\')));
      if (!is_docstring) port_python_string(file, string);
    }
    at = string.end + string.quotes.size() - 1;
  }
}

}  // namespace kw::port
