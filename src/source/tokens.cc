#include "source/tokens.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "source/byte_masks.h"

namespace kw::source {
namespace {

bool is_opener(const Tokens& tokens, Index i) {
  return tokens.partner(i) != kNoToken && tokens.partner(i) > i;
}

// Appends what the escape at the start of `rest` (past its backslash) stands for, and skips it.
void append_escape(std::string& out, std::string_view& rest) {
  constexpr std::string_view kLetters = "abfnrtv";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v";
  const char c = rest.front();
  if (c == 'x' || (c >= '0' && c <= '7')) {
    const std::string_view digits = c == 'x' ? rest.substr(1) : rest.substr(0, 3);
    unsigned value = 0;
    const char* end =
        std::from_chars(digits.data(), digits.data() + digits.size(), value, c == 'x' ? 16 : 8).ptr;
    out += static_cast<char>(value);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    return;
  }
  if (const std::size_t blank = rest.find_first_not_of(" \t");
      blank != std::string_view::npos && (rest[blank] == '\n' || rest[blank] == '\r')) {
    rest.remove_prefix(blank + (rest.substr(blank).starts_with("\r\n") ? 2 : 1));
    return;
  }
  const std::size_t letter = kLetters.find(c);
  out += letter == std::string_view::npos ? c : kMeanings[letter];
  rest.remove_prefix(1);
}

}  // namespace

bool Tokens::mentions(std::string_view bytes) const {
  // string_view::find stops at every first letter, and memmem is not much quicker.
  if (bytes.empty()) return true;
  const auto first = static_cast<unsigned char>(bytes.front());
  const auto last = static_cast<unsigned char>(bytes.back());
  const std::string_view text = text_;
  std::size_t at = 0;
  for (; at + bytes.size() + sizeof(Bytes16) <= text.size(); at += sizeof(Bytes16)) {
    const char* const block = text.data() + at;
    std::uint64_t starts = bits_of((load16(block) == first) & (load16(block + bytes.size() - 1) == last));
    for (; starts != 0; starts &= starts - 1) {
      if (std::string_view(block + std::countr_zero(starts), bytes.size()) == bytes) return true;
    }
  }
  return text_.find(bytes, at) != std::string_view::npos;
}

std::vector<Index> Tokens::starting_with(std::initializer_list<std::string_view> prefixes) const {
  const Heads heads(prefixes);
  std::vector<Index> found;
  for (Index i = next(heads, 0); i < size(); i = next(heads, i + 1)) {
    const auto starts = [&](std::string_view prefix) {
      return tokens_[i].head == head_of(prefix) && text(i).starts_with(prefix);
    };
    if (std::ranges::any_of(prefixes, starts)) found.push_back(i);
  }
  return found;
}

std::string_view Tokens::text(Range range) const {
  if (range.empty()) return {};
  const Offset begin = (*this)[range.begin].begin;
  return text_.substr(begin, (*this)[range.end - 1].end - begin);
}

std::string Tokens::flat_text(Range range) const {
  std::string flat;
  flat.reserve(text(range).size());
  for (Index i = range.begin; i < std::min(range.end, size()); ++i) {
    if (i > range.begin && tokens_[i - 1].end < tokens_[i].begin) flat += ' ';
    flat += text(i);
  }
  return flat;
}

Range Tokens::inside(Index open) const {
  return is_opener(*this, open) ? Range{open + 1, partner(open)} : Range{};
}

std::vector<Range> Tokens::split(Range range, std::string_view separator) const {
  std::vector<Range> parts;
  if (range.empty()) return parts;
  Index start = range.begin;
  for (Index i = range.begin; i < std::min(range.end, size()); ++i) {
    if (is_opener(*this, i)) {
      i = partner(i);
    } else if (is(i, separator)) {
      parts.push_back({start, i});
      start = i + 1;
    } else if (is(i, "<") && is(i - 1, Kind::Identifier)) {
      if (const Index close = closing_angle(i, range.end); close != kNoToken) i = close;
    }
  }
  parts.push_back({start, range.end});
  return parts;
}

Index Tokens::closing_angle(Index open, Index limit) const {
  constexpr Index kLongestArgumentList = 512;  // Keeps a run of comparisons from costing n².
  int depth = 1;
  Index steps = 0;
  for (Index i = open + 1; i < std::min(limit, size()) && steps < kLongestArgumentList; ++i, ++steps) {
    if (tokens_[i].kind != Kind::Punctuator) continue;
    const std::string_view token = text(i);
    if (is_opener(*this, i)) {
      i = partner(i);
    } else if (partner(i) != kNoToken || token == ";" || token == "||") {
      break;
    } else if (token == "<" && is(i - 1, Kind::Identifier)) {
      ++depth;
    } else if (token.find_first_not_of('>') == std::string_view::npos) {
      depth -= static_cast<int>(token.size());
      if (depth > 0) continue;
      // In f(a < b, c > d) an operand follows the >, where a template's would be ( or ::.
      const bool in_list = limit != kNoToken && i + 1 < limit;
      const bool operand_follows = is(i + 1, Kind::Number) || is(i + 1, Kind::Identifier) || is(i + 1, "-");
      return in_list && operand_follows ? kNoToken : i;
    }
  }
  return kNoToken;
}

const Directive* Tokens::directive_of(Index i) const {
  if (!(*this)[i].in_directive) return nullptr;
  return &*std::prev(std::ranges::upper_bound(directives_, i, {}, &Directive::hash));
}

Index Tokens::token_at(Offset offset) const {
  return static_cast<Index>(std::ranges::upper_bound(tokens_, offset, {}, &Token::end) - tokens_.begin());
}

const std::vector<Offset>& Tokens::line_starts() const {
  if (line_starts_.empty()) {
    line_starts_.push_back(text_.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    const char last = newline_.back();
    for (std::size_t at = text_.find(last); at != std::string_view::npos; at = text_.find(last, at + 1)) {
      line_starts_.push_back(static_cast<Offset>(at + 1));
    }
  }
  return line_starts_;
}

Position Tokens::position_at(Offset offset) const {
  const std::vector<Offset>& starts = line_starts();
  const auto after = std::ranges::upper_bound(starts, offset);
  if (after == starts.begin()) return {};
  return {static_cast<int>(after - starts.begin()), static_cast<int>(offset - *std::prev(after)) + 1};
}

std::string_view Tokens::line_text(int line) const {
  const std::vector<Offset>& starts = line_starts();
  if (line < 1 || static_cast<std::size_t>(line) > starts.size()) return {};
  const auto number = static_cast<std::size_t>(line);
  const std::size_t end = number < starts.size() ? starts[number] - 1 : text_.size();
  std::string_view result = text_.substr(starts[number - 1], end - starts[number - 1]);
  if (result.ends_with('\r')) result.remove_suffix(1);
  return result;
}

std::string string_value(std::string_view literal) {
  const std::size_t open = literal.find('"');
  if (open == std::string_view::npos || literal.size() < open + 2) return {};
  std::string_view rest = literal.substr(open + 1, literal.size() - open - 2);
  if (const std::size_t fence = rest.find('(') + 1; open > 0 && literal[open - 1] == 'R' && fence > 0) {
    return std::string(rest.substr(fence, rest.size() - 2 * fence));
  }
  std::string value;
  while (!rest.empty()) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (c == '\\' && !rest.empty()) {
      append_escape(value, rest);
    } else {
      value += c;
    }
  }
  return value;
}

}  // namespace kw::source
