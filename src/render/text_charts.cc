// Charts in block characters.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "render/common.h"
#include "render/roofline_scale.h"
#include "render/text_blocks.h"

namespace kw::render {
namespace {

// How many of `steps` a fraction fills. Anything above zero shows.
std::size_t steps_filled(double fraction, std::size_t steps) {
  if (!(fraction > 0)) return 0;
  return std::max<std::size_t>(
      1, static_cast<std::size_t>(std::lround(std::min(fraction, 1.0) * static_cast<double>(steps))));
}

std::string bar_of(double fraction, std::size_t width) {
  constexpr std::array<std::string_view, 8> kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const std::size_t eighths = steps_filled(fraction, 8 * width);
  std::string bar;
  for (std::size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return bar.append(kEighths[eighths % 8]);
}

std::string_view shade_of(double fraction) {
  constexpr std::array<std::string_view, 9> kLevels{"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  return kLevels[steps_filled(fraction, kLevels.size() - 1)];
}

void draw_bars(Screen& screen, const std::vector<block::Bar>& bars, double full_scale) {
  std::size_t label_width = 0;
  std::size_t value_width = 0;
  for (const block::Bar& bar : bars) {
    label_width = std::max(label_width, display_width(one_line(bar.label)));
    value_width = std::max(value_width, display_width(one_line(bar.value_text)));
  }
  value_width = std::min(value_width, screen.width() / 3);
  label_width = std::min(label_width, screen.width() - value_width - screen.width() / 3);
  const std::size_t bar_width = std::min<std::size_t>(40, screen.width() - label_width - value_width - 4);
  for (const block::Bar& bar : bars) {
    const std::string drawn = bar_of(bar.value / full_scale, bar_width);
    screen.line(fmt::format("{}  {}{}", pad_right(elide(one_line(bar.label), label_width), label_width),
                            pad_left(elide(one_line(bar.value_text), value_width), value_width),
                            drawn.empty() ? "" : "  " + screen.paint(drawn, bar.tone)));
  }
}

// A few steps read best as a list, in order.
void draw_steps(Screen& screen, const block::Timeline& timeline) {
  std::vector<std::pair<const block::Span*, const block::Lane*>> steps;
  for (const block::Lane& lane : timeline.lanes) {
    for (const block::Span& span : lane.spans) steps.emplace_back(&span, &lane);
  }
  std::ranges::stable_sort(steps, {}, [](const auto& step) { return step.first->start; });
  block::Table table{.columns = {{"step", block::Fit::number}, {"where"}, {"what", block::Fit::prose}}};
  for (const auto& [span, lane] : steps) {
    table.rows.push_back(
        {format_number(span->start), lane->name, {timeline.labels.at(span->label), span->tone}});
  }
  draw(screen, table);
}

// Each cell is as tall as the share of its time in which the lane was busy.
std::string busy_strip(const block::Lane& lane, double start, double cell_time, std::size_t cells) {
  std::vector<double> busy(cells);
  for (const block::Span& span : lane.spans) {
    const double from = (span.start - start) / cell_time;
    const double to = from + span.length / cell_time;
    if (!std::isfinite(from) || !std::isfinite(to)) continue;
    for (auto cell = static_cast<std::size_t>(from); cell < cells && static_cast<double>(cell) < to; ++cell) {
      busy[cell] += std::min(to, static_cast<double>(cell + 1)) - std::max(from, static_cast<double>(cell));
    }
  }
  std::string strip;
  for (const double share : busy) strip += shade_of(share);
  return strip;
}

}  // namespace

void draw(Screen& screen, const block::Bars& bars) {
  screen.title(bars.title);
  draw_bars(screen, bars.bars, bars.full_scale.value_or(full_scale_of(bars.bars)));
}

void draw(Screen& screen, const block::Histogram& histogram) {
  screen.title(histogram.title);
  draw_bars(screen, histogram.bins, full_scale_of(histogram.bins));
}

void draw(Screen& screen, const block::Heatmap& heatmap) {
  if (heatmap.values.empty()) return;
  screen.title(heatmap.title);
  const auto [least, most] = std::ranges::minmax(heatmap.values);
  const std::size_t count = heatmap.values.size();
  const std::size_t digits = std::to_string(count - 1).size();
  const std::string name = elide(one_line(heatmap.cell_name), 10);
  const std::size_t room = std::min<std::size_t>(screen.width() - display_width(name) - digits - 3, 72);
  const std::size_t rows = (count + room - 1) / room;
  const std::size_t per_row = (count + rows - 1) / rows;
  for (std::size_t first = 0; first < count; first += per_row) {
    std::string row = screen.paint(fmt::format("{} {:>{}}  ", name, first, digits), Tone::muted);
    for (std::size_t i = first; i < std::min(first + per_row, count); ++i)
      row += shade_of(heatmap.values[i] / most);
    screen.line(row);
  }
  screen.wrapped(fmt::format("{} for each {}: █ is {}, · is none; the least is {}", heatmap.unit, name,
                             format_number(most), format_number(least)),
                 Tone::muted);
}

void draw(Screen& screen, const block::Roofline& roofline) {
  constexpr std::size_t kRows = 9;
  constexpr std::size_t kMarks = 9;
  const auto scale = scale_of(roofline);
  if (!scale) return;
  screen.title(roofline.title);
  const std::size_t columns = std::min<std::size_t>(screen.width() - 16, 56);
  const auto cell = [](const LogAxis& axis, double value, std::size_t cells) {
    return static_cast<std::size_t>(std::lround(axis.fraction_at(value) * static_cast<double>(cells - 1)));
  };

  std::vector<std::string> grid(kRows, std::string(columns, ' '));
  for (std::size_t column = 0; column < columns; ++column) {
    const double roof = roof_at(
        roofline, scale->intensity.value_at(static_cast<double>(column) / static_cast<double>(columns - 1)));
    if (roof >= scale->speed.low)
      grid[cell(scale->speed, roof, kRows)][column] = roof < scale->speed.high ? '.' : '-';
  }
  block::Facts legend;
  for (const block::RooflinePoint& point : scale->points) {
    if (legend.facts.size() == kMarks) break;
    const char mark = static_cast<char>('1' + legend.facts.size());
    grid[cell(scale->speed, point.flops_per_second, kRows)]
        [cell(scale->intensity, point.flops_per_byte, columns)] = mark;
    legend.facts.push_back({fmt::format("{} {}", mark, elide(point.label, screen.width() * 2 / 5 - 2)),
                            describe(roofline, point)});
  }
  for (std::size_t row = kRows; row-- > 0;) {
    const bool is_labelled = row == 0 || row == kRows - 1;
    const std::string label =
        is_labelled ? format_si(row == 0 ? scale->speed.low : scale->speed.high, "FLOP/s") : "";
    screen.line(pad_left(label, 13) + " │" + grid[row].substr(0, grid[row].find_last_not_of(' ') + 1));
  }
  const std::string left = format_number(scale->intensity.low);
  screen.line(pad_left("", 15) + left +
              pad_left(format_number(scale->intensity.high) + " FLOP/B", columns - left.size()));
  draw(screen, legend);
}

void draw(Screen& screen, const block::Timeline& timeline) {
  screen.title(timeline.title);
  if (!timeline.in_nanoseconds) return draw_steps(screen, timeline);
  double start = HUGE_VAL;
  double end = -HUGE_VAL;
  std::size_t name_width = 0;
  for (const block::Lane& lane : timeline.lanes) {
    name_width = std::min(std::max(name_width, display_width(one_line(lane.name))), screen.width() / 4);
    for (const block::Span& span : lane.spans) {
      start = std::min(start, span.start);
      end = std::max(end, span.start + span.length);
    }
  }
  if (!(end > start)) return;
  const std::size_t cells = screen.width() - name_width - 2;
  for (const block::Lane& lane : timeline.lanes) {
    screen.line(pad_right(elide(one_line(lane.name), name_width), name_width + 2) +
                busy_strip(lane, start, (end - start) / static_cast<double>(cells), cells));
  }
  screen.line(screen.paint(pad_left("0", name_width + 3) + pad_left(format_duration(end - start), cells - 1),
                           Tone::muted));
}

}  // namespace kw::render
