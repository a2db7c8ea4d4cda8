#include "commands/port/patch/weave.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/diff.h"
#include "base/text.h"
#include "commands/port/rewrite/compat/headers.h"

namespace kw::port {
namespace {

using source::ByteRange;
using source::Directive;
using source::Index;
using source::Offset;
using source::Range;
using source::Tokens;

// The least that a directive can stand before or after: a line, or several that a comment, a backslash or
// parentheses join. Not every preprocessor takes a directive among a macro's arguments.
struct Line {
  Range tokens;
  ByteRange bytes;
  const Directive* directive = nullptr;

  [[nodiscard]] bool is_conditional() const {
    return directive != nullptr && (directive->name.starts_with("if") || directive->name.starts_with("el") ||
                                    directive->name == "endif");
  }
};

// From after the first line ending between two tokens to after the last. Absent if they share a line.
std::optional<ByteRange> blank_between(const Tokens& tokens, ByteRange gap) {
  const std::string_view text = tokens.source();
  const auto comments = tokens.comments();
  auto comment = std::ranges::lower_bound(comments, gap.begin, {}, &ByteRange::begin);
  std::optional<ByteRange> blank;
  for (Offset at = gap.begin; at < gap.end; ++at) {
    if (comment != comments.end() && comment->begin == at) {
      at = (comment++)->end - 1;
      continue;
    }
    if (text[at] != tokens.newline().back()) continue;
    const std::size_t last = text.substr(0, at).find_last_not_of(text[at] == '\n' ? " \t\r" : " \t");
    const bool is_splice = last != std::string_view::npos && last >= gap.begin && text[last] == '\\';
    if (!is_splice) blank = {blank ? blank->begin : at + 1, at + 1};
  }
  return blank;
}

Offset start_of(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? 3 : 0; }

std::vector<Line> lines_of(const Tokens& tokens) {
  const auto size = static_cast<Offset>(tokens.source().size());
  const Offset start = start_of(tokens.source());
  std::vector<Line> lines;
  Index closing = 0;
  for (Index i = 0; i < tokens.size(); ++i) {
    const auto blank = blank_between(tokens, {i == 0 ? start : tokens[i - 1].end, tokens[i].begin});
    if (i == 0 || (blank && (i > closing || tokens[i].in_directive || tokens[i - 1].in_directive))) {
      if (i > 0) lines.back().bytes.end = blank->begin;
      lines.push_back({{i, i}, {blank ? blank->end : start, size}, tokens.directive_of(i)});
    }
    lines.back().tokens.end = i + 1;
    if (tokens.is(i, "(") && !tokens[i].in_directive && tokens.partner(i) != source::kNoToken)
      closing = std::max(closing, tokens.partner(i));
  }
  if (lines.empty()) return lines;
  if (const auto blank = blank_between(tokens, {tokens[tokens.size() - 1].end, size}))
    lines.back().bytes.end = blank->begin;
  return lines;
}

std::string_view included_by(const Tokens& tokens, const Line& line) {
  const bool is_include = line.directive != nullptr && line.directive->name == "include";
  return is_include ? header_name(tokens, *line.directive) : "";
}

// Equal for two lines that mean the same in the AMD build. Empty for one that the prelude makes needless.
std::string meaning_of(const Tokens& tokens, const Line& line, const Aliases& aliases) {
  if (std::string_view header = included_by(tokens, line); !header.empty()) {
    if (const auto alias = aliases.headers.find(header); alias != aliases.headers.end())
      header = alias->second;
    return is_prelude_header(header) ? "" : fmt::format("#include {}", header);
  }
  std::string meaning = " ";
  for (Index i = line.tokens.begin; i < line.tokens.end; ++i) {
    const auto alias = aliases.names.find(tokens.text(i));
    const std::string_view word = alias == aliases.names.end() ? tokens.text(i) : alias->second;
    if (!word.empty()) meaning.append(word) += ' ';
  }
  return meaning;
}

// As #if would have it.
std::string condition_of(const Directive& directive, std::string_view body) {
  if (!directive.name.ends_with("def")) return std::string(body);
  return fmt::format("{}defined({})", directive.name.ends_with("ndef") ? "!" : "", body);
}

// Copies a text from front to back, but for the parts that are replaced.
class Splicer {
 public:
  explicit Splicer(std::string_view text) : text_(text) {}

  void replace(ByteRange bytes, std::string_view replacement) {
    result_.append(text_.substr(done_, bytes.begin - done_)).append(replacement);
    done_ = bytes.end;
  }
  [[nodiscard]] std::string finish() const { return result_ + std::string(text_.substr(done_)); }

 private:
  std::string_view text_;
  std::string result_;
  Offset done_ = 0;
};

class Weaver {
 public:
  Weaver(std::string_view original, std::string_view ported, const Aliases& aliases, Compilation device)
      : old_(original), new_(ported), aliases_(aliases), text_(original) {
    unread_by_device_ = skipped_code(chains_under(new_, device));
    device.arch.reset();
    unread_by_host_ = skipped_code(chains_under(new_, device));
  }

  // No pass adds or removes a conditional, so those pair off, and a guard never has to cross one.
  std::string run() && {
    const std::vector<Line> old_lines = lines_of(old_);
    const std::vector<Line> new_lines = lines_of(new_);
    Offset start = start_of(old_.source());
    if (conditionals_of(old_lines) != conditionals_of(new_lines)) {
      guard({start, static_cast<Offset>(old_.source().size())},
            new_.source().substr(start_of(new_.source())));
      return text_.finish();
    }
    auto ours = old_lines.begin();
    auto theirs = new_lines.begin();
    while (true) {
      const auto our_end = std::find_if(ours, old_lines.end(), std::mem_fn(&Line::is_conditional));
      const auto their_end = std::find_if(theirs, new_lines.end(), std::mem_fn(&Line::is_conditional));
      if (theirs == their_end || is_read(*theirs)) weave_code({ours, our_end}, {theirs, their_end}, start);
      if (our_end == old_lines.end()) return text_.finish();
      if (is_read(*their_end) || !their_end->directive->name.starts_with("if"))
        weave_condition(*our_end->directive, *their_end->directive);
      start = our_end->bytes.end;
      ours = our_end + 1;
      theirs = their_end + 1;
    }
  }

 private:
  static std::vector<std::string_view> conditionals_of(const std::vector<Line>& lines) {
    std::vector<std::string_view> kinds;
    for (const Line& line : lines) {
      if (line.is_conditional())
        kinds.push_back(line.directive->name.starts_with("els") ? "else" : line.directive->name.substr(0, 2));
    }
    return kinds;
  }

  [[nodiscard]] bool is_read(const Line& ported) const {
    return !covers(unread_by_device_, ported.tokens.begin) || !covers(unread_by_host_, ported.tokens.begin);
  }

  void weave_condition(const Directive& ours, const Directive& theirs) {
    if (ours.body.empty() || ours.name == "else" || ours.name == "endif") return;
    const std::string ported = condition_of(theirs, new_.flat_text(theirs.body));
    if (ported == condition_of(ours, old_.flat_text(ours.body))) return;
    text_.replace({old_[ours.hash + 1].begin, old_[ours.body.end - 1].end},
                  fmt::format("{} defined({}) ? ({}) : ({})", ours.name.starts_with("if") ? "if" : "elif",
                              kPortedMacro, ported, condition_of(ours, old_.text(ours.body))));
  }

  struct Side {
    std::vector<Line> lines;
    std::vector<std::string> meanings;

    Side(const Tokens& tokens, std::span<const Line> all, const Aliases& aliases) {
      for (const Line& line : all) {
        std::string meaning = meaning_of(tokens, line, aliases);
        if (meaning.empty()) continue;
        lines.push_back(line);
        meanings.push_back(std::move(meaning));
      }
    }
    [[nodiscard]] std::vector<std::string_view> views() const { return {meanings.begin(), meanings.end()}; }
  };

  void weave_code(std::span<const Line> old_lines, std::span<const Line> new_lines, Offset start) {
    const Side ours(old_, old_lines, aliases_);
    const Side theirs(new_, new_lines, {});
    if (!old_lines.empty()) start = old_lines.front().bytes.begin;
    for (const Hunk& hunk : diff_lines(ours.views(), theirs.views())) {
      const Offset place = hunk.old_begin == 0 ? start : ours.lines[hunk.old_begin - 1].bytes.end;
      ByteRange bytes{place, place};
      if (hunk.old_end > hunk.old_begin)
        bytes = {ours.lines[hunk.old_begin].bytes.begin, ours.lines[hunk.old_end - 1].bytes.end};
      std::string ported;
      for (const Line& line : std::span(theirs.lines).subspan(hunk.new_begin, hunk.new_end - hunk.new_begin))
        ported += whole(new_.source().substr(line.bytes.begin, line.bytes.end - line.bytes.begin));
      guard(bytes, ported);
    }
  }

  // The last line of a file may have no ending, and may even end in a backslash.
  [[nodiscard]] std::string whole(std::string_view lines) const {
    std::string text(lines);
    if (!text.empty() && !text.ends_with(old_.newline().back())) text += old_.newline();
    if (text.ends_with(fmt::format("\\{}", old_.newline()))) text += old_.newline();
    return text;
  }

  void guard(ByteRange bytes, std::string_view ported) {
    const std::string_view source = old_.source();
    const std::string_view end = old_.newline();
    const std::string original = whole(source.substr(bytes.begin, bytes.end - bytes.begin));
    const bool starts_line = bytes.begin == start_of(source) || source[bytes.begin - 1] == end.back();
    text_.replace(bytes, fmt::format("{}#ifdef {}{}{}{}#endif{}", starts_line ? "" : end, kPortedMacro, end,
                                     whole(ported),
                                     original.empty() ? "" : fmt::format("#else{}{}", end, original), end));
  }

  Tokens old_;
  Tokens new_;
  const Aliases& aliases_;
  std::vector<Range> unread_by_device_;
  std::vector<Range> unread_by_host_;
  Splicer text_;
};

// The CUDA side of `defined(KERNWRIGHT_PORTED) ? (...) : (...)`, if that is the condition.
std::optional<std::string_view> cuda_condition(const Tokens& tokens, Range body) {
  if (!tokens.is(body.begin, "defined") || !tokens.is(body.begin + 2, kPortedMacro) ||
      !tokens.is(body.begin + 4, "?") || tokens.partner(body.begin + 5) >= body.end)
    return std::nullopt;
  const Index open = tokens.partner(body.begin + 5) + 2;
  const bool is_whole = tokens.partner(open) == body.end - 1 && !tokens.inside(open).empty();
  return is_whole ? std::optional(tokens.text(tokens.inside(open))) : std::nullopt;
}

}  // namespace

bool is_prelude_header(std::string_view name) {
  static const std::vector<std::string_view> headers = split_words(
      "hip/hip_runtime.h hip/hip_runtime_api.h kernwright/arch.h kernwright/array.h kernwright/base.h "
      "kernwright/casts.h kernwright/launch.h kernwright/lenient.h kernwright/runtime.h kernwright/shifts.h "
      "kernwright/turns.h kernwright/warp.h");
  return std::ranges::count(headers, name) > 0;
}

std::string weave(std::string_view original, std::string_view ported, const Aliases& aliases,
                  const Compilation& device) {
  return Weaver(original, ported, aliases, device).run();
}

std::string unweave(std::string_view woven) {
  if (!contains(woven, kPortedMacro)) return std::string(woven);
  const Tokens tokens(woven);
  Splicer text(woven);
  struct Open {
    bool is_guard = false;
    std::optional<Offset> ported_from;
  };
  std::vector<Open> open;
  for (const Line& line : lines_of(tokens)) {
    if (!line.is_conditional()) continue;
    const Directive& directive = *line.directive;
    const bool is_dropped =
        std::ranges::any_of(open, [](const Open& outer) { return outer.ported_from.has_value(); });
    if (const auto condition = cuda_condition(tokens, directive.body); condition && !is_dropped)
      text.replace({tokens[directive.body.begin].begin, tokens[directive.body.end - 1].end}, *condition);
    if (directive.name.starts_with("if")) {
      const bool is_guard =
          !is_dropped && directive.name == "ifdef" && tokens.is(directive.body.begin, kPortedMacro);
      open.push_back({is_guard, is_guard ? std::optional(line.bytes.begin) : std::nullopt});
    } else if (!open.empty() && !directive.name.starts_with("eli")) {
      if (open.back().is_guard)
        text.replace({std::exchange(open.back().ported_from, {}).value_or(line.bytes.begin), line.bytes.end},
                     "");
      if (directive.name == "endif") open.pop_back();
    }
  }
  return text.finish();
}

}  // namespace kw::port
