// Source text in HTML: listings, diffs, and two versions side by side.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/diff.h"
#include "base/text.h"
#include "base/unicode.h"
#include "render/common.h"
#include "render/html_blocks.h"

namespace kw::render::web {
namespace {

constexpr std::size_t kContextLines = 3;

// A line of each side, by index. A side has none where the other has added lines.
struct Row {
  std::optional<std::size_t> left;
  std::optional<std::size_t> right;
  bool differs = false;
};

std::vector<Row> align(Lines left, Lines right) {
  std::vector<Hunk> hunks = diff_lines(left, right);
  hunks.push_back({left.size(), left.size(), right.size(), right.size()});
  std::vector<Row> rows;
  std::size_t i = 0;
  std::size_t j = 0;
  for (const Hunk& hunk : hunks) {
    while (i < hunk.old_begin) rows.push_back({i++, j++});
    while (i < hunk.old_end || j < hunk.new_end) {
      Row& row = rows.emplace_back(Row{.differs = true});
      if (i < hunk.old_end) row.left = i++;
      if (j < hunk.new_end) row.right = j++;
    }
  }
  return rows;
}

void write_side(Output& out, Lines lines, std::optional<std::size_t> index, std::string_view style) {
  if (!index) {
    out << "<td></td><td></td>";
    return;
  }
  out << fmt::format(R"(<td class="line">{}</td><td class="{}">{}</td>)", *index + 1, style,
                     escape(lines[*index]));
}

}  // namespace

void write(Output& out, const block::Code& code) {
  if (code.folded) {
    out << "<details><summary>" << escape(code.title) << "</summary><pre>";
  } else {
    out << "<figure><figcaption>" << escape(code.title) << "</figcaption><pre>";
  }
  for (const std::string_view line : split_lines(code.text)) {
    const Tone tone = code.language == "diff" ? tone_of_diff_line(line) : Tone::plain;
    out << (tone == Tone::plain ? escape(line)
                                : fmt::format("<span class=\"{}\">{}</span>", class_of(tone), escape(line)))
        << '\n';
  }
  out << (code.folded ? "</pre></details>\n" : "</pre></figure>\n");
}

void write(Output& out, const block::SideBySide& pair) {
  const std::string left_text = decode_text(pair.left);
  const std::string right_text = decode_text(pair.right);
  const auto left = split_lines(left_text);
  const auto right = split_lines(right_text);
  const std::vector<Row> rows = align(left, right);
  std::multimap<std::size_t, const block::LineNote*> notes;
  for (const block::LineNote& note : pair.notes) notes.emplace(note.line - 1, &note);

  std::vector<bool> shown(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].differs && !(rows[i].left && notes.contains(*rows[i].left))) continue;
    for (std::size_t near = i - std::min(i, kContextLines);
         near < std::min(rows.size(), i + kContextLines + 1); ++near)
      shown[near] = true;
  }

  out << fmt::format(
      "<details{}><summary>{}</summary><table class=\"pair\"><thead><tr><th "
      "class=\"line\"></th><th>{}</th><th class=\"line\"></th><th>{}</th></tr></thead><tbody>\n",
      pair.notes.empty() ? "" : " open", escape(pair.title), escape(pair.left_title),
      escape(pair.right_title));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!shown[i]) {
      if (i == 0 || shown[i - 1]) out << "<tr><td class=\"gap\" colspan=\"4\">⋯</td></tr>\n";
      continue;
    }
    out << "<tr>";
    write_side(out, left, rows[i].left, rows[i].differs ? "removed" : "same");
    write_side(out, right, rows[i].right, rows[i].differs ? "added" : "same");
    out << "</tr>\n";
    if (!rows[i].left) continue;
    for (auto [note, end] = notes.equal_range(*rows[i].left); note != end; ++note) {
      out << fmt::format("<tr><td></td><td class=\"remark {}\" colspan=\"3\">{}</td></tr>\n",
                         class_of(note->second->tone), escape(note->second->text));
    }
  }
  out << "</tbody></table></details>\n";
}

}  // namespace kw::render::web
