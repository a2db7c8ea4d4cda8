// What `nsys stats` prints, as columns or as CSV. It prints several reports in a row. Two of them list
// kernels: cuda_gpu_trace has a row for each launch, and cuda_gpu_kern_sum (or cuda_gpu_sum) a row for each
// name, or for each name and launch shape.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/pasted.h"
#include "base/pattern.h"
#include "base/text.h"
#include "model/run.h"
#include "profiles/formats/csv.h"
#include "profiles/formats/numbers.h"
#include "profiles/formats/totals.h"
#include "profiles/readers.h"
#include "profiles/several.h"

namespace kw::profiles {
namespace {

using Lines = std::span<const std::string_view>;

bool is_header(std::string_view line) {
  static const Pattern header(R"((?i)(^\W*|[,;\t]"?)(Time ?\(%\)|(Total|Total Time|Start) ?\(\w+\)))");
  const std::string_view start = trim(line);
  return contains(start, "(") && !is_digit(start.front()) && header.found_in(line);
}

bool is_rule(std::string_view line) {
  return contains(line, "---") && line.find_first_not_of("- ") == std::string_view::npos;
}

// Two spaces part the titles, and one may be inside a title.
std::vector<std::string_view> titles_of(std::string_view header) {
  std::vector<std::string_view> titles;
  for (header = trim(header); !header.empty(); header = trim(header.substr(titles.back().size())))
    titles.push_back(header.substr(0, header.find("  ")));
  return titles;
}

// Cells may be empty or hold spaces, so they go by the rule's dashes. A row that was retyped goes by its
// words.
std::vector<std::string_view> cells_of(std::string_view row, std::string_view rule, std::size_t count) {
  std::vector<std::string_view> cells;
  std::size_t from = 0;
  for (std::size_t gap = rule.find("- "); cells.size() + 1 < count && gap != std::string_view::npos &&
                                          gap + 1 < row.size() && row[gap + 1] == ' ';
       gap = rule.find("- ", gap + 1)) {
    cells.push_back(trim(row.substr(from, gap + 1 - from)));
    from = gap + 1;
  }
  if (cells.size() + 1 < count) {
    cells = split_words(row);
    if (cells.size() < count) return cells;
    from = static_cast<std::size_t>(cells[count - 1].data() - row.data());
    cells.resize(count - 1);
  }
  cells.push_back(trim(row.substr(from)));
  return cells;
}

// The report that starts at the first of `lines`, as a table that CsvTable reads.
std::string table_text(Lines lines) {
  const bool is_csv = lines.front().find_first_of(",;\t") != std::string_view::npos;
  const std::vector<std::string_view> titles = titles_of(lines.front());
  std::string text = is_csv ? std::string(lines.front()) : join(titles, "\t");
  std::string_view rule;
  for (const std::string_view line : lines.subspan(1)) {
    const std::string_view start = trim(line);
    if (is_rule(line)) rule = line;
    if (is_rule(line) || (start.empty() && is_csv)) continue;
    const bool is_row = is_csv ? line.find_first_of(",;\t") != std::string_view::npos
                               : !start.empty() && is_digit(start.front());
    if (!is_row || is_header(line)) break;
    text += '\n';
    text += is_csv ? std::string(line) : join(cells_of(line, rule, titles.size()), "\t");
  }
  return text + '\n';
}

// A column whose title gives its unit, as "Total Time (ns)" does.
struct Scaled {
  Column column;
  double scale = 1;
};

Scaled scaled_column(const CsvTable& table, std::string_view title) {
  static const std::map<std::string_view, double> kUnits{
      {"ns", 1},    {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6},     {"s", 1e9},
      {"sec", 1e9}, {"B", 1},    {"KB", 1e3}, {"MB", 1e6}, {"KiB", 0x1p10}, {"MiB", 0x1p20}};
  for (const auto& [unit, scale] : kUnits) {
    if (const Column column = table.column({fmt::format("{}({})", title, unit)})) return {column, scale};
  }
  return {};
}

std::optional<double> value_in(const CsvTable& row, const Scaled& at, const NumberStyle& style) {
  const auto value =
      style.parse(row.cell(at.column), at.scale == 1 ? Fallback::whole_number : Fallback::decimal_point);
  return value && *value >= 0 && *value * at.scale < 1e18 ? std::optional(*value * at.scale) : std::nullopt;
}

bool is_migration(std::string_view text) {
  return contains(text, "[CUDA Unified Memory memcpy HtoD]") || contains(text, "Unified Host-to-Device");
}

Run new_run() {
  Run run;
  run.format = "nsys-stats";
  run.process_index(0);
  return run;
}

// "10000    4   25". A cell of a row that was retyped gives no extent.
Extent3 extent_in(std::string_view cell) {
  const std::vector<std::string_view> words = split_words(cell);
  Extent3 extent{};
  for (std::size_t i = 0; words.size() == extent.size() && i < extent.size(); ++i)
    extent.at(i) = static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(parse_integer(words[i]).value_or(0), 0, UINT32_MAX));
  return extent;
}

// Managed memory that moved to the GPU. One report has its time, and another its size.
struct Migrations {
  double total_ns = 0;
  double bytes = 0;
  double moves = 0;

  void read(CsvTable& copies) {
    const Column name = copies.column({"Operation"});
    const Column count = copies.column({"Count", "Operations"});
    const Scaled time = scaled_column(copies, "Total Time");
    const Scaled size = scaled_column(copies, "Total");
    const NumberStyle style = copies.number_style({count, time.column, size.column});
    while (copies.next_row()) {
      if (!is_migration(copies.cell(name))) continue;
      total_ns += value_in(copies, time, style).value_or(0);
      bytes += value_in(copies, size, style).value_or(0);
      moves = static_cast<double>(style.parse_fixed(copies.cell(count), 0).value_or(0));
    }
  }

  // A summary does not say during which kernel the pages moved, unless only one ran for that long.
  bool charge_to_kernel(Run& run) const {
    constexpr double kLargestMeanOfFaults = 256e3;  // a prefetch moves 2 MB at a time
    if (run.counters.empty() || total_ns <= 0 || bytes <= 0 || bytes > kLargestMeanOfFaults * moves)
      return false;
    const auto time_of = [](const KernelCounters& each) {
      return each.metrics.at("gpu__time_duration.sum").value * each.launches;
    };
    KernelCounters& longest = *std::ranges::max_element(run.counters, {}, time_of);
    double others_ns = -time_of(longest);
    for (const KernelCounters& each : run.counters) others_ns += time_of(each);
    if (others_ns > total_ns / 10 || time_of(longest) < total_ns) return false;
    longest.metrics["migration__time"] = {total_ns / longest.launches, "ns", Provenance::derived};
    longest.metrics["migration__bytes"] = {bytes / longest.launches, "byte", Provenance::derived};
    return true;
  }
};

Run read_summary(CsvTable& table) {
  const Column grid = table.column({"GridXYZ"});
  const Column block = table.column({"BlockXYZ"});
  const Column name = table.column({"Name", "Operation"});
  const Column instances = table.column({"Instances"});
  const Column category = table.column({"Category"});
  const Scaled total = scaled_column(table, "Total Time");
  const Scaled share{table.column({"Time(%)", "Time"}), 0.01};
  const NumberStyle style = table.number_style({share.column, instances, total.column});
  Run run = new_run();
  std::map<std::string, int, std::less<>> shortened;
  double all_ns = 0;
  double promised_ns = 0;  // by each row's share, which may be rounded down to a whole percent
  while (table.next_row()) {
    const auto launches = style.parse_fixed(table.cell(instances), 0);
    const auto total_ns = value_in(table, total, style);
    if (is_sum_of_rows(table.cell(name))) continue;
    all_ns += total_ns.value_or(0);
    if (const auto percent = value_in(table, share, style))
      promised_ns = std::max(promised_ns, total_ns.value_or(0) / (*percent + 0.011));
    if (category && table.cell(category) != "CUDA_KERNEL") continue;
    if (!is_kernel_total(launches, total_ns)) {
      table.set_row_aside();
      continue;
    }
    // The text cuts names at 100 columns, where those of a library often do not differ yet.
    std::string text(table.cell(name));
    if (const int seen = text.ends_with("…") || text.ends_with("...") ? ++shortened[text] : 1; seen > 1)
      text += fmt::format(" #{}", seen);
    add_kernel_total({run.names.intern(text), run.device_index(0), extent_in(table.cell(grid)),
                      extent_in(table.cell(block))},
                     launches.value_or(1), total_ns.value_or(0), run);
  }
  if (all_ns < promised_ns)
    run.notices.push_back({RunNotice::Kind::truncated, "the last rows", "the shares do not add up to 100%"});
  table.add_notices(run);
  return run;
}

CopyKind copy_kind(std::string_view name) {
  const auto says = [&](std::string_view a, std::string_view b) {
    return contains(name, a) || contains(name, b);
  };
  if (contains(name, "Unified")) return CopyKind::unified;
  if (contains(name, "memset")) return CopyKind::memset;
  if (says("HtoD", "Host-to-Device")) return CopyKind::host_to_device;
  if (says("DtoH", "Device-to-Host")) return CopyKind::device_to_host;
  if (says("PtoP", "Peer-to-Peer")) return CopyKind::peer;
  return says("DtoD", "Device-to-Device") ? CopyKind::device_to_device : CopyKind::other;
}

void add_trace(CsvTable& table, Run& run) {
  static const Pattern numbered(R"(^(.*?) ?\((\d{1,4})\)$)");
  const auto column = [&](std::string_view title) { return table.column({title}); };
  const Scaled start = scaled_column(table, "Start");
  const Scaled duration = scaled_column(table, "Duration");
  const Scaled bytes = scaled_column(table, "Bytes");
  const Column name = column("Name");
  const Column gpu = column("Device");
  const Column stream = column("Strm");
  const Column registers = column("Reg/Trd");
  const std::array sides{column("SrcMemKd"), column("DstMemKd")};
  const std::array axes{column("GrdX"), column("GrdY"), column("GrdZ"),
                        column("BlkX"), column("BlkY"), column("BlkZ")};
  const NumberStyle style = table.number_style({start.column, duration.column, bytes.column});
  const auto count = [&](Column at) {
    return static_cast<std::uint32_t>(style.parse_fixed(table.cell(at), 0).value_or(0));
  };
  std::optional<std::string> last_gpu;
  std::uint16_t device = 0;
  while (table.next_row()) {
    const auto start_ns = value_in(table, start, style);
    const auto duration_ns = value_in(table, duration, style);
    if (!start_ns || !duration_ns) {
      table.set_row_aside();
      continue;
    }
    if (table.cell(gpu) != last_gpu) {
      last_gpu = table.cell(gpu);
      const auto match = numbered.search(*last_gpu);
      device = run.device_index(match ? static_cast<int>(parse_integer(match->at(2)).value_or(0)) : 0);
      run.devices[device].name = match ? match->at(1) : *last_gpu;
    }
    const DeviceSpan span{std::llround(*start_ns), std::llround(*duration_ns), 0, count(stream), 0, device};
    if (table.cell(name).starts_with("[CUDA ")) {
      const auto size = value_in(table, bytes, style);
      run.copies.push_back({span, size ? std::optional<std::uint64_t>(std::llround(*size)) : std::nullopt,
                            copy_kind(table.cell(name)),
                            table.cell(sides[0]) == "Pageable" || table.cell(sides[1]) == "Pageable"});
      continue;
    }
    // Shared memory is printed to the nearest kilobyte, which is too coarse for occupancy.
    KernelShape shape{run.names.intern(table.cell(name)),
                      device,
                      {count(axes[0]), count(axes[1]), count(axes[2])},
                      {count(axes[3]), count(axes[4]), count(axes[5])}};
    if (count(registers) > 0) shape.registers = count(registers);
    run.launches.push_back({span, run.intern(shape)});
  }
  table.add_notices(run);
}

std::optional<CsvTable> find_trace(std::string_view report) {
  return CsvTable::find(report, {"GrdX", "Name", "CorrId"});
}

}  // namespace

std::optional<Run> stream_nsys_trace(std::string_view text, const Release& release) {
  constexpr std::size_t kWindowBytes = std::size_t{1} << 20U;
  std::vector<std::string_view> head = split_lines(text.substr(0, kWindowBytes));
  head.erase(head.begin(), std::ranges::find_if(head, is_header));
  if (head.size() < 3 || !contains(head.front(), "GrdX")) return std::nullopt;
  const auto start_of = [&](std::string_view line) {
    return static_cast<std::size_t>(line.data() - text.data());
  };
  const std::size_t head_lines = is_rule(head[1]) ? 2 : 1;
  text.remove_prefix(start_of(head[head_lines]));
  Run run = new_run();
  // No row is shorter, and room that stays unused costs nothing.
  constexpr std::size_t kShortestRow = 48;
  run.launches.reserve(text.size() / kShortestRow);
  head.resize(head_lines);
  while (!text.empty()) {
    check_interrupt();
    const std::string_view window =
        text.substr(0, std::min(text.size() - 1, text.find('\n', kWindowBytes)) + 1);
    std::vector<std::string_view> lines = head;
    std::ranges::copy_if(split_lines(window), std::back_inserter(lines),
                         [](auto line) { return !trim(line).empty(); });
    const std::string report = table_text(lines);
    std::optional<CsvTable> table = find_trace(report);
    if (!table) return std::nullopt;
    const std::size_t before = run.launches.size() + run.copies.size();
    add_trace(*table, run);
    if (run.launches.size() + run.copies.size() - before != lines.size() - head_lines) return std::nullopt;
    expect_within_limits(run);
    if (release) release(window);
    text.remove_prefix(window.size());
  }
  return run;
}

std::optional<Run> read_nsys_stats(std::string_view text) {
  constexpr std::size_t kOpeningBytes = 1 << 20;
  const std::string opening = to_lower(text.substr(0, kOpeningBytes));
  if (!contains(opening, "total time") && !contains(opening, "corrid")) return std::nullopt;
  const std::string plain = with_plain_spaces(without_colours(text));
  const std::vector<std::string_view> lines = split_lines(plain);
  std::vector<Capture> traces;
  std::vector<Capture> summaries;
  std::vector<Capture> by_shape;  // the same kernels again, if there are both
  std::vector<Capture> mixed;     // of kernels and copies
  bool has_reports = false;
  bool has_migrations = false;
  Migrations migrations;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    has_migrations |= is_migration(lines[i]);
    if (!is_header(lines[i])) continue;
    has_reports = true;
    const std::string report = table_text(Lines(lines).subspan(i));
    const auto add = [](std::vector<Capture>& to, Run run) {
      to.push_back({fmt::format("report {}", to.size() + 1), std::move(run)});
    };
    if (auto table = find_trace(report)) {
      add(traces, new_run());
      add_trace(*table, traces.back().run);
    } else if (auto summary = CsvTable::find(report, {"Name", "Instances"})) {
      add(summary->column({"GridXYZ"}) ? by_shape : summaries, read_summary(*summary));
    } else if (auto both = CsvTable::find(report, {"Category", "Operation", "Instances"})) {
      add(mixed, read_summary(*both));
    } else if (auto copies = CsvTable::find(report, {"Operation"})) {
      migrations.read(*copies);
    }
  }
  if (!has_reports) return std::nullopt;
  if (!traces.empty()) return combine(std::move(traces));
  if (by_shape.size() >= summaries.size()) summaries = std::move(by_shape);
  if (summaries.empty() && mixed.empty()) {
    throw Error("this output of `nsys stats` has no table of kernels",
                "give the .nsys-rep or its SQLite export, or run `nsys stats --report cuda_gpu_trace`");
  }
  const bool is_one_run = summaries.size() + mixed.size() == 1;
  Run run = combine(std::move(summaries.empty() ? mixed : summaries));
  if (has_migrations && !(is_one_run && migrations.charge_to_kernel(run))) {
    run.notices.push_back(
        {RunNotice::Kind::skipped, "page faults",
         "managed memory moved, but a summary does not say during which kernel; give the .nsys-rep"});
  }
  return run;
}

}  // namespace kw::profiles
