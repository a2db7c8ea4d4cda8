#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/demangle.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "captures/judgement.h"
#include "commands/replay/outcome.h"
#include "model/layout.h"

namespace kw::replay {
namespace {

using block::Cell;
using block::Fit;
using captures::Agreement;
using captures::extent_text;

constexpr double kLeastNoise = 0.01;
constexpr std::size_t kMostBuffersOnTerminal = 12;

std::optional<double> known(double value) { return value > 0 ? std::optional(value) : std::nullopt; }

std::optional<double> ratio(const captures::Time& old, const captures::Time& now) {
  return old.median_ns > 0 && now.median_ns > 0 ? std::optional(old.median_ns / now.median_ns) : std::nullopt;
}

Cell time_cell(const captures::Time& time) {
  return time.median_ns > 0 ? Cell(format_duration(time.median_ns), time.median_ns) : Cell("-");
}

Cell ratio_cell(std::optional<double> value) {
  return value ? Cell(format_ratio(*value), *value) : Cell("-");
}

std::string shape_text(const captures::Shape& shape) {
  return fmt::format("<<<{}, {}{}>>>", extent_text(shape.grid), extent_text(shape.block),
                     shape.shared_bytes != 0 ? fmt::format(", {}", shape.shared_bytes) : "");
}

std::string speed_text(const Attempt& attempt) {
  const std::optional<double> speedup = attempt.speedup();
  if (!speedup)
    return attempt.result.times.warm.median_ns > 0
               ? ", in " + format_duration(attempt.result.times.warm.median_ns)
               : "";
  const double factor = std::max(*speedup, 1 / *speedup);
  const std::string change = factor - 1 <= std::max(attempt.noise(), kLeastNoise)
                                 ? "no faster and no slower"
                                 : format_ratio(factor) + (*speedup > 1 ? " faster" : " slower");
  return fmt::format(", {} ({} to {}, noise {})", change,
                     format_duration(attempt.result.original_times.warm.median_ns),
                     format_duration(attempt.result.times.warm.median_ns), format_percent(attempt.noise()));
}

std::string wrong_variants_text(std::size_t wrong, std::size_t all) {
  return wrong == 0 ? "" : fmt::format("; {} of {} variants {} wrong", wrong, all, wrong == 1 ? "is" : "are");
}

void write_shape(JsonWriter& json, const captures::Shape& shape) {
  json.field("grid", std::vector(shape.grid.begin(), shape.grid.end()));
  json.field("block", std::vector(shape.block.begin(), shape.block.end()));
  json.field("shared_bytes", shape.shared_bytes);
}

void write_difference(JsonWriter& json, const captures::Result& result) {
  const captures::Difference& first = result.comparison.first;
  if (first.flaw == captures::Flaw::none) return json.null();
  json.object([&] {
    json.field("kind", to_string(first.flaw));
    json.field("inputs", to_string(result.inputs));
    json.field("buffer", first.buffer);
    json.field("type", first.type);
    json.field("element", first.element);
    json.field_or_null("expected", first.expected);
    json.field_or_null("found", first.found);
    json.field("count", first.count);
  });
}

void write_attempt(JsonWriter& json, const Attempt& attempt, bool is_proved) {
  const captures::Result& result = attempt.result;
  json.field_or_null("outcome", is_proved ? to_string(agreement_of(result)) : "");
  json.field("speedup", attempt.speedup());
  json.field("noise", attempt.speedup() ? std::optional(attempt.noise()) : std::nullopt);
  json.field_or_null("variant", attempt.trial.label);
  write_shape(json, attempt.trial.shape);
  json.field("warm_ns", known(result.times.warm.median_ns));
  json.field("cold_ns", known(result.times.cold.median_ns));
  json.field("original_warm_ns", known(result.original_times.warm.median_ns));
  json.field("original_cold_ns", known(result.original_times.cold.median_ns));
  json.field("largest_error",
             result.failure.empty() ? std::optional(result.comparison.largest_error) : std::nullopt);
  json.field("perturbed_rounds", result.perturbed_rounds);
  json.field_or_null("failure", result.failure);
  write_difference(json.key("difference"), result);
}

class ReplayPayload final : public Payload {
 public:
  explicit ReplayPayload(Replay replay) : replay_(std::move(replay)) {}

  void write_json(JsonWriter& json) const override {
    json.key("device").object([&] {
      json.field("name", replay_.gpu);
      json.field("target", replay_.target);
      json.field("emulated", replay_.is_emulated);
    });
    json.field("source", replay_.source);
    json.field("compiler_flags", replay_.compiler_flags);
    json.field("compile_seconds", replay_.compile_seconds);
    json.field("sampled_blocks",
               replay_.sampled_blocks != 0 ? std::optional(replay_.sampled_blocks) : std::nullopt);
    json.objects("launches", replay_.launches, [&](const ReplayedLaunch& replayed) {
      json.field("kernel", function_name(replayed.launch.symbol));
      json.field("symbol", replayed.launch.symbol);
      json.field("captured_on", replayed.launch.gpu);
      write_attempt(json, replayed.best(), replayed.unproved.empty());
      json.objects("buffers", replayed.buffers, [&](const captures::BufferSummary& buffer) {
        json.field("key", buffer.key);
        json.field("type", buffer.type);
        json.field("type_is_guessed", buffer.is_guessed);
        json.field("read_bytes", replayed.launch.is_traced ? std::optional(buffer.read_bytes) : std::nullopt);
        json.field("written_bytes", buffer.written_bytes);
      });
      json.objects("variants",
                   std::span(replayed.attempts).first(is_sweep(replayed) ? replayed.attempts.size() : 0),
                   [&](const Attempt& attempt) { write_attempt(json, attempt, replayed.unproved.empty()); });
    });
    if (!replay_.verdicts) return json.key("explain").null();
    json.key("explain").object([&] { replay_.verdicts->write_json(json); });
  }

  void lay_out(Layout& page) const override {
    if (replay_.launches.empty()) return;
    page.add(facts());
    if (replay_.launches.size() == 1 && page.medium() != Medium::spreadsheet)
      lay_out_buffers(page, replay_.launches.front());
    page.add(results());
    if (replay_.verdicts) replay_.verdicts->lay_out(page);
  }

  std::string summary() const override {
    if (replay_.launches.empty())
      return fmt::format("Nothing was run: {} does not compile.", replay_.source.value_or(""));
    std::string where = replay_.is_emulated ? fmt::format(" on an emulated {}", *replay_.target) : "";
    if (replay_.sampled_blocks != 0)
      where += fmt::format(", for a sample of {}", count_of(replay_.sampled_blocks, "block"));
    const std::string left_out =
        replay_.launches_left_out == 0
            ? ""
            : fmt::format(" The source lacks the kernel of {}.",
                          count_of(replay_.launches_left_out, "other launch", "other launches"));
    return (replay_.launches.size() == 1 ? of_one(replay_.launches.front(), where) : of_several(where)) +
           untried_text() + left_out;
  }

 private:
  std::string untried_text() const {
    if (!replay_.has_trials || replay_.target) return "";
    const auto count = std::ranges::count_if(replay_.launches, [](const ReplayedLaunch& replayed) {
      const captures::Result& result = replayed.best().result;
      return replayed.unproved.empty() && replayed.best().is_right() &&
             (result.perturbed_rounds == 0 || !result.unvaried.empty());
    });
    if (count == 0) return "";
    if (replay_.launches.size() > 1)
      return fmt::format(" In {} of them, not every input was perturbed.", count);
    const captures::Result& result = replay_.launches.front().best().result;
    if (result.perturbed_rounds == 0) return " Only the captured inputs were tried.";
    return fmt::format(
        " Other values were not tried for {}.",
        result.unvaried.size() == 1 ? result.unvaried.front() : count_of(result.unvaried.size(), "input"));
  }

  static bool is_sweep(const ReplayedLaunch& replayed) {
    return !replayed.attempts.front().trial.label.empty();
  }

  std::string of_one(const ReplayedLaunch& replayed, const std::string& where) const {
    const std::string name = template_name(replayed.launch.symbol);
    const Attempt& best = replayed.best();
    if (!replayed.unproved.empty()) return fmt::format("{}: nothing was proved{}.", name, where);
    if (!best.is_right() && is_sweep(replayed))
      return fmt::format("{}: no variant gives the right results{}.", name, where);
    if (!best.is_right()) return fmt::format("{}: wrong{}: {}.", name, where, what_is_wrong(best.result));
    if (!replay_.has_trials) {
      return fmt::format("{}: {}, in {} with warm caches and {} with cold.", name, results_text(best.result),
                         format_duration(best.result.times.warm.median_ns),
                         format_duration(best.result.times.cold.median_ns));
    }
    const auto wrong = std::ranges::count(replayed.attempts, false, &Attempt::is_right);
    return fmt::format("{}: {}{}{}{}{}.", name,
                       is_sweep(replayed) ? best.trial.label + " is best, with " : "",
                       results_text(best.result), where, speed_text(best),
                       wrong_variants_text(wrong, replayed.attempts.size()));
  }

  std::string of_several(const std::string& where) const {
    std::array<std::size_t, 4> counts{};
    std::vector<double> speedups;
    std::size_t variants = 0;
    std::size_t wrong = 0;
    for (const ReplayedLaunch& replayed : replay_.launches) {
      variants += replayed.attempts.size();
      wrong += std::ranges::count(replayed.attempts, false, &Attempt::is_right);
      ++counts[replayed.unproved.empty() ? static_cast<std::size_t>(agreement_of(replayed.best().result))
                                         : 3];
      if (const auto speedup = replayed.best().speedup()) speedups.push_back(*speedup);
    }
    constexpr std::array kWords = {"with the same results", "with close results", "wrong", "not proved"};
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] != 0) parts.push_back(fmt::format("{} {}", counts[i], kWords[i]));
    }
    const std::string speed =
        speedups.empty() ? ""
                         : fmt::format("; speed-ups from {} to {}", format_ratio(std::ranges::min(speedups)),
                                       format_ratio(std::ranges::max(speedups)));
    const bool has_variants = variants > replay_.launches.size();
    return fmt::format("{} launches{}{}: {}{}{}.", replay_.launches.size(), where,
                       has_variants ? ", each with its own best variant" : "", join(parts, ", "), speed,
                       has_variants ? wrong_variants_text(wrong, variants) : "");
  }

  block::Facts facts() const {
    block::Facts facts;
    facts.facts.push_back({"Captured on", replay_.launches.front().launch.gpu});
    facts.facts.push_back({"Replayed on", (replay_.is_emulated ? "an emulated " : "") + replay_.gpu,
                           replay_.times_by_events ? "timed by events, which add a few microseconds" : ""});
    if (!replay_.compiler_flags.empty())
      facts.facts.push_back({"Compiled in", format_duration(*replay_.compile_seconds * 1e9),
                             shell_command(replay_.compiler_flags)});
    if (const auto rounds = replay_.launches.front().best().result.perturbed_rounds;
        rounds != 0 && replay_.launches.size() == 1)
      facts.facts.push_back({"Compared on", "the captured inputs",
                             "and " + count_of(rounds, "perturbed set") + " of the same size"});
    return facts;
  }

  static void lay_out_buffers(Layout& page, const ReplayedLaunch& replayed) {
    block::Table table{
        .columns = {{"buffer", Fit::name}, {"type"}, {"read", Fit::number}, {"written", Fit::number}}};
    const auto bytes = [](std::uint64_t count) {
      return count != 0 ? Cell(format_bytes(count), count) : Cell("-");
    };
    std::vector<captures::BufferSummary> buffers = replayed.buffers;
    std::ranges::stable_sort(buffers, {},
                             [](const auto& one) { return std::tuple(one.key.size(), one.key); });
    for (const captures::BufferSummary& buffer : buffers) {
      if (page.medium() == Medium::terminal && table.rows.size() == kMostBuffersOnTerminal) break;
      table.rows.push_back({buffer.name, buffer.type + (buffer.is_guessed ? " (guessed)" : ""),
                            replayed.launch.is_traced ? bytes(buffer.read_bytes) : Cell("?"),
                            bytes(buffer.written_bytes)});
    }
    if (!table.rows.empty()) page.add(std::move(table));
  }

  block::Table results() const {
    block::Table table{.columns = {{"kernel", Fit::name},
                                   {"variant"},
                                   {"launch"},
                                   {"results"},
                                   {"warm", Fit::number, "ns"},
                                   {"cold", Fit::number, "ns"},
                                   {"speed-up", Fit::number},
                                   {"when cold", Fit::number}}};
    for (const ReplayedLaunch& replayed : replay_.launches) {
      const std::string name = function_name(replayed.launch.symbol);
      const captures::Times& old = replayed.best().result.original_times;
      if (old.warm.median_ns > 0)
        table.rows.push_back({name, "captured", shape_text(replayed.launch.shape), "", time_cell(old.warm),
                              time_cell(old.cold), "", ""});
      for (const Attempt& attempt : replayed.attempts) {
        const captures::Result& result = attempt.result;
        const std::string word(!replayed.unproved.empty() ? "not proved"
                               : result.failure.empty()   ? to_string(agreement_of(result))
                                                          : "failed");
        table.rows.push_back(
            {name,
             {is_sweep(replayed) ? attempt.trial.label
              : replay_.target   ? "ported"
                                 : "edited",
              is_sweep(replayed) && &attempt == &replayed.best() ? Tone::strong : Tone::plain},
             shape_text(attempt.trial.shape),
             {word, attempt.is_right() && replayed.unproved.empty() ? Tone::good : Tone::bad},
             time_cell(result.times.warm),
             time_cell(result.times.cold),
             ratio_cell(attempt.speedup()),
             ratio_cell(attempt.cold_speedup())});
      }
    }
    while (table.columns.size() > (replay_.is_emulated ? 4 : replay_.has_trials && !replay_.target ? 8 : 6))
      table.erase_column(table.columns.size() - 1);
    if (!replay_.has_trials) table.erase_column(1);
    return table;
  }

  Replay replay_;
};

}  // namespace

bool Attempt::is_right() const { return agreement_of(result) != Agreement::different; }

std::optional<double> Attempt::speedup() const {
  return ratio(result.original_times.warm, result.times.warm);
}

std::optional<double> Attempt::cold_speedup() const {
  return ratio(result.original_times.cold, result.times.cold);
}

double Attempt::noise() const {
  return std::hypot(result.original_times.warm.spread, result.times.warm.spread);
}

const Attempt& ReplayedLaunch::best() const {
  return *std::ranges::min_element(attempts, {}, [](const Attempt& attempt) {
    return std::pair(!attempt.is_right(), attempt.result.times.warm.median_ns);
  });
}

std::shared_ptr<const Payload> payload_of(Replay replay) {
  return std::make_shared<ReplayPayload>(std::move(replay));
}

}  // namespace kw::replay
