#include "base/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <unordered_set>
#include <utility>

namespace kw {
namespace {

using Index = std::ptrdiff_t;
using Match = std::pair<std::size_t, std::size_t>;

// The search keeps a row for each edit. At this many, it settles for its best path so far and starts afresh.
constexpr Index kEditsPerRound = 1000;

// The lines of one side that the other side has too. No other line can match, and leaving them
// out makes a file whose lines were rewritten in place cheap to compare.
struct Candidates {
  std::vector<std::string_view> text;
  std::vector<std::size_t> line;

  Candidates(Lines lines, Lines other) {
    const std::unordered_set<std::string_view> in_other(other.begin(), other.end());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (!in_other.contains(lines[i])) continue;
      text.push_back(lines[i]);
      line.push_back(i);
    }
  }
};

// reach[d][(k + d) / 2] is the furthest x on diagonal k = x - y after d edits, or -1.
class EditSearch {
 public:
  EditSearch(Lines a, Lines b) : a_(a), b_(b) {}

  // Appends matches, offset by `from`, and returns how far into both sides they settle.
  Match run(Match from, std::vector<Match>& matches) {
    Index best = 0;
    for (Index d = 0; d <= kEditsPerRound; ++d) {
      reach_.emplace_back(static_cast<std::size_t>(d + 1), -1);
      Index furthest = -1;
      for (Index k = -d; k <= d; k += 2) {
        Index x = step_onto(d, k).x;
        if (x < 0) continue;
        while (x < std::ssize(a_) && x - k < std::ssize(b_) && at(a_, x) == at(b_, x - k)) ++x;
        reach_.back()[static_cast<std::size_t>((k + d) / 2)] = x;
        if (2 * x - k > furthest) std::tie(furthest, best) = std::pair(2 * x - k, k);
      }
      if (furthest == std::ssize(a_) + std::ssize(b_)) break;
    }
    return trace_back(best, from, matches);
  }

 private:
  struct Step {
    Index x;
    Index previous_diagonal;
  };

  static std::string_view at(Lines lines, Index i) { return lines[static_cast<std::size_t>(i)]; }

  Index reach(Index d, Index k) const {
    return k < -d || k > d ? -1 : reach_[static_cast<std::size_t>(d)][static_cast<std::size_t>((k + d) / 2)];
  }

  Step step_onto(Index d, Index k) const {
    if (d == 0) return {0, 0};
    const Index above = reach(d - 1, k + 1);
    const Index left = reach(d - 1, k - 1);
    const Index by_insertion = above >= 0 && above - k <= std::ssize(b_) ? above : -1;
    const Index by_deletion = left >= 0 && left < std::ssize(a_) ? left + 1 : -1;
    return by_deletion > by_insertion ? Step{by_deletion, k - 1} : Step{by_insertion, k + 1};
  }

  Match trace_back(Index k, Match from, std::vector<Match>& matches) const {
    const auto position = [&](Index x) {
      return Match(from.first + static_cast<std::size_t>(x), from.second + static_cast<std::size_t>(x - k));
    };
    const Index last = std::ssize(reach_) - 1;
    const Match end = position(reach(last, k));
    const Index first_new = std::ssize(matches);
    for (Index d = last; d >= 0; --d) {
      const Step step = step_onto(d, k);
      for (Index x = reach(d, k); x-- > step.x;) matches.push_back(position(x));
      k = step.previous_diagonal;
    }
    std::reverse(matches.begin() + first_new, matches.end());
    return end;
  }

  Lines a_;
  Lines b_;
  std::vector<std::vector<Index>> reach_;
};

void append_lines(std::string& diff, char mark, Lines lines, std::size_t begin, std::size_t end) {
  for (const std::string_view line : lines.subspan(begin, end - begin)) {
    diff.append(1, mark).append(line);
    if (!line.ends_with('\n')) diff += "\n\\ No newline at end of file\n";
  }
}

std::string range_label(std::size_t begin, std::size_t end) {
  return fmt::format("{},{}", begin == end ? begin : begin + 1, end - begin);
}

}  // namespace

std::vector<std::string_view> lines_with_endings(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::vector<Hunk> diff_lines(Lines old_lines, Lines new_lines) {
  const Candidates a(old_lines, new_lines);
  const Candidates b(new_lines, old_lines);
  std::vector<Match> matches;
  for (Match done; done.first < a.text.size() && done.second < b.text.size();) {
    done =
        EditSearch(Lines(a.text).subspan(done.first), Lines(b.text).subspan(done.second)).run(done, matches);
  }

  std::vector<Hunk> hunks;
  Match next;
  const auto advance_to = [&](std::size_t old_line, std::size_t new_line) {
    if (Match(old_line, new_line) != next) hunks.push_back({next.first, old_line, next.second, new_line});
    next = {old_line + 1, new_line + 1};
  };
  for (const auto& [i, j] : matches) advance_to(a.line[i], b.line[j]);
  advance_to(old_lines.size(), new_lines.size());
  return hunks;
}

std::string unified_diff(std::string_view old_text, std::string_view new_text, std::string_view old_name,
                         std::string_view new_name, std::size_t context) {
  if (old_text == new_text) return {};
  const auto old_lines = lines_with_endings(old_text);
  const auto new_lines = lines_with_endings(new_text);
  const std::vector<Hunk> hunks = diff_lines(old_lines, new_lines);

  std::string diff = fmt::format("--- {}\n+++ {}\n", old_name, new_name);
  for (std::size_t first = 0, last = 0; first < hunks.size(); first = ++last) {
    while (last + 1 < hunks.size() && hunks[last + 1].old_begin - hunks[last].old_end <= 2 * context) ++last;
    const std::size_t before = std::min(context, hunks[first].old_begin);
    const std::size_t after = std::min(context, old_lines.size() - hunks[last].old_end);
    diff += fmt::format("@@ -{} +{} @@\n",
                        range_label(hunks[first].old_begin - before, hunks[last].old_end + after),
                        range_label(hunks[first].new_begin - before, hunks[last].new_end + after));
    std::size_t shown = hunks[first].old_begin - before;
    for (const Hunk& hunk : std::span(hunks).subspan(first, last - first + 1)) {
      append_lines(diff, ' ', old_lines, shown, hunk.old_begin);
      append_lines(diff, '-', old_lines, hunk.old_begin, hunk.old_end);
      append_lines(diff, '+', new_lines, hunk.new_begin, hunk.new_end);
      shown = hunk.old_end;
    }
    append_lines(diff, ' ', old_lines, shown, shown + after);
  }
  return diff;
}

}  // namespace kw
