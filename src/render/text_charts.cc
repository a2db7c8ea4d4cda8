// Charts in block characters.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "render/common.h"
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

// An axis that spreads the decades from `low` to `high` over some cells.
struct LogAxis {
  double low;
  double high;
  std::size_t cells;

  std::size_t cell_of(double value) const {
    const double fraction = std::clamp(std::log(value / low) / std::log(high / low), 0.0, 1.0);
    return static_cast<std::size_t>(std::lround(fraction * static_cast<double>(cells - 1)));
  }
  double value_of(std::size_t cell) const {
    return low * std::pow(high / low, static_cast<double>(cell) / static_cast<double>(cells - 1));
  }
};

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
  screen.wrapped(fmt::format("█ is {} {}, · is none; the least is {}", format_number(most), heatmap.unit,
                             format_number(least)),
                 Tone::muted);
}

void draw(Screen& screen, const block::Roofline& roofline) {
  constexpr std::size_t kRows = 9;
  const double peak = roofline.peak_flops_per_second;
  const double ridge = peak / roofline.peak_bytes_per_second;
  if (!(peak > 0 && ridge > 0 && std::isfinite(ridge))) return;
  screen.title(roofline.title);

  LogAxis x{ridge / 100, ridge * 10, std::min<std::size_t>(screen.width() - 16, 56)};
  LogAxis y{peak / 100, peak, kRows};
  std::vector<block::RooflinePoint> points;
  for (const block::RooflinePoint& point : roofline.points) {
    const bool can_be_drawn = point.flops_per_byte > 0 && point.flops_per_second > 0 &&
                              std::isfinite(point.flops_per_byte * point.flops_per_second);
    if (!can_be_drawn || points.size() == 9) continue;
    points.push_back(point);
    x = {std::min(x.low, point.flops_per_byte / 2), std::max(x.high, point.flops_per_byte * 2), x.cells};
    y.low = std::min(y.low, point.flops_per_second / 2);
  }

  std::vector<std::string> grid(kRows, std::string(x.cells, ' '));
  for (std::size_t column = 0; column < x.cells; ++column) {
    const double roof = std::min(peak, x.value_of(column) * roofline.peak_bytes_per_second);
    if (roof >= y.low) grid[y.cell_of(roof)][column] = roof < peak ? '.' : '-';
  }
  block::Facts legend;
  for (const block::RooflinePoint& point : points) {
    const char mark = static_cast<char>('1' + legend.facts.size());
    grid[y.cell_of(point.flops_per_second)][x.cell_of(point.flops_per_byte)] = mark;
    const double roof = std::min(peak, point.flops_per_byte * roofline.peak_bytes_per_second);
    legend.facts.push_back(
        {fmt::format("{} {}", mark, elide(point.label, screen.width() * 2 / 5 - 2)),
         fmt::format("{} at {} FLOP/B, {} of its roof", format_si(point.flops_per_second, "FLOP/s"),
                     format_number(point.flops_per_byte), format_percent(point.flops_per_second / roof))});
  }
  for (std::size_t row = kRows; row-- > 0;) {
    const std::string label = row == 0 || row == kRows - 1 ? format_si(y.value_of(row), "FLOP/s") : "";
    screen.line(pad_left(label, 13) + " │" + grid[row].substr(0, grid[row].find_last_not_of(' ') + 1));
  }
  const std::string left = format_number(x.low);
  screen.line(pad_left("", 15) + left +
              pad_left(format_number(x.high) + " FLOP/B", x.cells - std::min(x.cells, left.size())));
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
