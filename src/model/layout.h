// The few blocks that every report is laid out in. They hold plain text and numbers: wrapping,
// shortening, colour and escaping belong to the renderers, so users' text needs no care here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace kw {

enum class Tone : std::uint8_t { plain, muted, strong, good, warning, bad };

namespace block {

struct Heading {
  std::string text;
  int level = 1;  // 1 or 2
};

struct Paragraph {
  std::string text;  // `backticks` mark code
  Tone tone = Tone::plain;
};

struct List {
  std::vector<std::string> items;
};

struct Fact {
  std::string label;
  std::string value;
  std::string note;  // its meaning or yardstick
  Tone tone = Tone::plain;
};

struct Facts {
  std::vector<Fact> facts;
};

struct Cell {
  // Implicit, so that a row can be written as {name, "text", {format_bytes(size), size}}.
  Cell(std::string text, Tone tone = Tone::plain) : text(std::move(text)), tone(tone) {}
  Cell(const char* text, Tone tone = Tone::plain) : text(text), tone(tone) {}
  template <typename Number>
  Cell(std::string text, Number number, Tone tone = Tone::plain)
      : text(std::move(text)), number(static_cast<double>(number)), tone(tone) {}

  std::string text;
  std::optional<double> number;  // what HTML sorts by and CSV exports
  Tone tone;
};

// How a column gives way on a narrow terminal.
enum class Fit : std::uint8_t {
  text,    // stays whole while it can
  number,  // stays whole, aligned right
  name,    // is shortened in the middle
  prose,   // wraps
};

struct Column {
  std::string title;
  Fit fit = Fit::text;
  std::string unit;  // of Cell::number, for the CSV header
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;

  void erase_column(std::size_t index);
};

// Never wrapped, so a command can be copied. The language "diff" is coloured.
struct Code {
  std::string text;
  std::string language;
  std::string title;
  bool folded = false;  // a page shows only the title until it is opened
};

// Lines that scripts read: the terminal gets them exactly, with no indent.
struct Verbatim {
  std::string text;
};

struct Bar {
  std::string label;
  double value = 0;
  std::string value_text;
  Tone tone = Tone::plain;
};

struct Bars {
  std::string title;
  std::vector<Bar> bars;
  std::optional<double> full_scale;  // else the largest value
};

// A count for each of a row of ranges.
struct Histogram {
  std::string title;
  std::vector<Bar> bins;
};

// One square for each of many like things, such as the SMs.
struct Heatmap {
  std::string title;
  std::string cell_name;  // "SM"
  std::string unit;       // "blocks"
  std::vector<double> values;
};

struct RooflinePoint {
  std::string label;
  double flops_per_byte = 0;
  double flops_per_second = 0;
};

struct Roofline {
  std::string title;
  double peak_flops_per_second = 0;
  double peak_bytes_per_second = 0;
  std::vector<RooflinePoint> points;
};

// Small, since a timeline may hold millions.
struct Span {
  double start = 0;
  double length = 0;
  std::uint32_t label = 0;  // index into Timeline::labels
  Tone tone = Tone::plain;
};

struct Lane {
  std::string name;
  std::vector<Span> spans;
};

struct Timeline {
  std::string title;
  bool in_nanoseconds = true;  // else in steps, which show only the order
  std::vector<std::string> labels;
  std::vector<Lane> lanes;
};

struct TreeNode {
  std::string label;
  std::uint64_t bytes = 0;  // with all its children
  std::vector<TreeNode> children;
};

// Drawn in HTML only; give the other formats a table.
struct Treemap {
  std::string title;
  TreeNode root;
};

struct LineNote {
  std::uint32_t line = 0;  // of the left text
  std::string text;
  Tone tone = Tone::plain;
};

// Drawn in HTML only, with the lines that differ marked.
struct SideBySide {
  std::string title;
  std::string left_title;
  std::string left;
  std::string right_title;
  std::string right;
  std::vector<LineNote> notes;
};

}  // namespace block

using Block = std::variant<block::Heading, block::Paragraph, block::List, block::Facts, block::Table,
                           block::Code, block::Verbatim, block::Bars, block::Histogram, block::Heatmap,
                           block::Roofline, block::Timeline, block::Treemap, block::SideBySide>;

// What the blocks are for. A browser has room for whole tables and pictures that a terminal has not.
enum class Medium : std::uint8_t { terminal, browser, spreadsheet };

class Layout {
 public:
  explicit Layout(Medium medium = Medium::terminal);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  ~Layout();

  Medium medium() const { return medium_; }
  const std::vector<Block>& blocks() const { return blocks_; }

  // Takes any block::X. Defined once for each in layout.cc, which keeps the variant's cost there.
  template <typename B>
  void add(B block);

  void heading(std::string text, int level = 1);
  void paragraph(std::string text, Tone tone = Tone::plain);

 private:
  Medium medium_;
  std::vector<Block> blocks_;
};

}  // namespace kw
