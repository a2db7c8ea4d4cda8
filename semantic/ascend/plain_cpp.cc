#include "ascend/plain_cpp.h"

#include "base/text.h"

namespace kw::semantic {
namespace {

// The end of the bracket that opens at `open`.
std::size_t closing(std::string_view text, std::size_t open) {
  int depth = 0;
  for (std::size_t i = open; i < text.size(); ++i) {
    depth += text[i] == '(' ? 1 : text[i] == ')' ? -1 : 0;
    if (depth == 0) return i + 1;
  }
  return std::string::npos;
}

// `kernel<<<4, …>>>(x)` becomes `kernel(x), KW_LAUNCH(4, …)`, on as many lines.
std::string without_launches(std::string text) {
  for (std::size_t at = 0; (at = text.find("<<<", at)) != std::string::npos;) {
    const std::size_t end = text.find(">>>", at);
    const std::size_t open = end == std::string::npos ? end : text.find_first_not_of(" \t\r\n\\", end + 3);
    const bool is_launch = open != std::string::npos && text[open] == '(' &&
                           text.find_first_of(";\"", at) > end && text.find("<<<", at + 1) > end;
    const std::size_t close = is_launch ? closing(text, open) : std::string::npos;
    if (close == std::string::npos) {
      ++at;
      continue;
    }
    text.replace(
        at, close - at,
        text.substr(end + 3, close - end - 3) + ", KW_LAUNCH(" + text.substr(at + 3, end - at - 3) + ")");
  }
  return text;
}

// bisheng's own spelling of __aicore__.
std::string without_qualifiers(std::string_view text) {
  std::string plain(text);
  for (const std::string_view qualifier : {"[aicore]", "[host, aicore]", "[host,aicore]"})
    plain = replace_all(plain, qualifier, std::string(qualifier.size(), ' '));
  return plain;
}

}  // namespace

std::string as_plain_cpp(std::string_view text) { return without_launches(without_qualifiers(text)); }

}  // namespace kw::semantic
