#include "source/edits.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

namespace kw::source {

void Edits::replace(Index token, std::string_view text) { replace(Range{token, token + 1}, text); }

void Edits::replace(Range range, std::string_view text) {
  if (range.empty()) {
    insert_before(range.begin, text);
    return;
  }
  const Token& first = tokens_[range.begin];
  const Directive* directive = tokens_.directive_of(range.begin);
  const bool within_directive = directive != nullptr && range.end <= directive->body.end;
  add({first.begin, tokens_[range.end - 1].end}, Side::Replacement, text, within_directive);
}

void Edits::insert_before(Index token, std::string_view text) {
  const Token& next = tokens_[token];
  add({next.begin, next.begin}, Side::BeforeNext, text, next.in_directive);
}

void Edits::insert_after(Index token, std::string_view text) {
  const Token& previous = tokens_[token];
  add({previous.end, previous.end}, Side::AfterPrevious, text, previous.in_directive);
}

void Edits::replace_bytes(ByteRange range, std::string_view text) {
  // Whole lines put in front of a token go before what was inserted there for the token's sake.
  add(range, range.begin == range.end ? Side::AfterPrevious : Side::Replacement, text, false);
}

void Edits::erase_bytes(ByteRange range) {
  replace_bytes(range, {});
  const auto added = edits_.find({range.begin, Side::Replacement});
  if (added != edits_.end() && added->second.end == range.end) added->second.keeps_lines = false;
}

// Replacements never overlap and hold no edits, so only the nearest edit can cover `key`.
Offset Edits::replaced_until(Key key) const {
  const auto after = edits_.upper_bound(key);
  return after == edits_.begin() ? 0 : std::prev(after)->second.end;
}

void Edits::add(ByteRange range, Side side, std::string_view text, bool in_directive) {
  const Key key{range.begin, side};
  auto next = edits_.lower_bound(key);
  const bool same_start = next != edits_.end() && next->first == key;
  if (same_start && side != Side::Replacement) {
    next->second.text += text;
    return;
  }
  if (same_start && next->second.end > range.end) return;
  if (next != edits_.begin() && std::prev(next)->second.end > range.begin) {
    if (std::prev(next)->second.end >= range.end) return;
    throw std::logic_error("two edits cross each other");
  }
  while (next != edits_.end() && next->first.first < range.end) {
    if (next->second.end > range.end) throw std::logic_error("two edits cross each other");
    next = edits_.erase(next);
  }
  edits_.emplace_hint(next, key, Edit{range.end, in_directive, std::string(text)});
}

bool Edits::is_replaced(Index token) const {
  const Offset begin = tokens_[token].begin;
  return replaced_until({begin, Side::Replacement}) > begin;
}

std::string Edits::edited_text(Range range) const {
  std::string flat;
  auto edit = edits_.lower_bound({tokens_[range.begin].begin, Side::BeforeNext});
  Offset done = 0;
  for (Index i = range.begin; i < std::min(range.end, tokens_.size()); ++i) {
    const Token& token = tokens_[i];
    if (token.begin >= done) {
      if (i > range.begin && tokens_[i - 1].end < token.begin) flat += ' ';
      for (; edit != edits_.end() && edit->first.first <= token.begin; ++edit) {
        flat += edit->second.text;
        done = edit->second.end;
      }
      if (token.begin >= done) flat += tokens_.text(i);
    }
    if (edit != edits_.end() && edit->first == Key{token.end, Side::AfterPrevious}) {
      flat += edit->second.text;
      ++edit;
    }
  }
  return flat;
}

std::vector<Edits::Change> Edits::changes() const {
  std::vector<Change> result;
  result.reserve(edits_.size());
  for (const auto& [key, edit] : edits_) result.push_back({{key.first, edit.end}, edit.text});
  return result;
}

void Edits::append_edit(std::string& out, Offset begin, const Edit& edit) const {
  const auto break_line = [&] {
    if (edit.in_directive && !out.ends_with('\\')) out += " \\";
    out += tokens_.newline();
  };
  auto missing =
      std::ranges::count(tokens_.source().substr(begin, edit.end - begin), tokens_.newline().back());
  for (const char c : edit.text) {
    if (c != '\n') {
      out += c;
      continue;
    }
    if (out.ends_with('\r') && tokens_.newline() != "\r") out.pop_back();
    break_line();
    --missing;
  }
  for (; edit.keeps_lines && missing > 0; --missing) break_line();
}

std::string Edits::apply() const {
  const std::string_view text = tokens_.source();
  std::string out;
  out.reserve(text.size() + text.size() / 8);
  Offset done = 0;
  for (const auto& [key, edit] : edits_) {
    out += text.substr(done, key.first - done);
    append_edit(out, key.first, edit);
    done = edit.end;
  }
  out += text.substr(done);
  return out;
}

}  // namespace kw::source
