#include "base/pasted.h"

#include "base/text.h"

namespace kw {

std::string without_colours(std::string_view text) {
  constexpr std::string_view kOpening = "\x1B[";
  std::string plain;
  for (std::size_t at = text.find(kOpening); at != std::string_view::npos; at = text.find(kOpening)) {
    plain += text.substr(0, at);
    const std::size_t last = text.find_first_not_of("0123456789;?", at + kOpening.size());
    text.remove_prefix(last == std::string_view::npos ? text.size() : last + 1);
  }
  return plain.append(text);
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain = replace_all(text, "\u200B", "");
  for (const std::string_view space : {"\u00A0", "\u2009", "\u202F", "\u3000"})
    plain = replace_all(plain, space, " ");
  return plain;
}

}  // namespace kw
