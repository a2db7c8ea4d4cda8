#include "commands/port/hazards/repairs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/semantic.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/port/hazards/analysis.h"
#include "commands/port/hazards/dead_code.h"
#include "commands/port/hazards/device_links.h"
#include "commands/port/hazards/leftovers.h"
#include "commands/port/rewrite/include_lines.h"
#include "commands/port/rewrite/strings.h"
#include "model/rule.h"
#include "runtime/toolkits.h"

namespace kw::port {
namespace {

// Mending one compile error may uncover another.
constexpr int kMostRounds = 4;
constexpr std::string_view kFirstHeader = "kernwright/warp_per_wavefront.h";

std::string text_of(const Json& value) { return value.text().value_or(""); }
std::uint32_t number_of(const Json& value) { return static_cast<std::uint32_t>(value.integer().value_or(0)); }

struct Repair {
  source::Offset begin = 0;
  source::Offset end = 0;
  std::string before;
  std::string after;
  std::string header;
  std::string kind;
  bool removes = false;

  auto operator<=>(const Repair&) const = default;
};

// Repairs may nest. At one byte, inner ones end before outer ones, and outer ones begin before inner ones.
void insert_texts(source::Edits& edits, const std::set<Repair>& repairs) {
  std::set<std::tuple<source::Offset, bool, source::Offset, const Repair*>> insertions;
  for (const Repair& repair : repairs) {
    if (repair.removes) {
      edits.replace_bytes({repair.begin, repair.end}, repair.after);
      continue;
    }
    if (!repair.before.empty()) insertions.emplace(repair.begin, true, ~repair.end, &repair);
    if (!repair.after.empty()) insertions.emplace(repair.end, false, ~repair.begin, &repair);
  }
  for (const auto& [at, begins, other_end, repair] : insertions)
    edits.replace_bytes({at, at}, begins ? repair->before : repair->after);
}

class Examiner {
 public:
  Examiner(Job& job, const fs::path& compiler)
      : job_(job), analysis_(job.results.analysis), analyst_(job, compiler) {
    for (std::size_t i = 0; i < job.units.size(); ++i) {
      const Unit& unit = job.units[i];
      if (unit.language == Language::gpu && !unit.is_fragment && (unit.is_selected || !job.options.is_gate()))
        units_.push_back(i);
    }
  }

  void run() {
    std::vector<Json> answers = analyst_.ask(units_);
    for (int round = 1; round < kMostRounds && !job_.options.is_gate(); ++round) {
      for (const Json& answer : answers) {
        if (!answer["error"]["message"].is_null()) collect(answer["repairs"]);
      }
      if (repairs_.empty()) break;
      apply_repairs();
      answers = analyst_.ask(units_);
    }
    analysis_.is_done = true;
    analysis_.units = units_.size();
    for (const Json& answer : answers) links_.add(answer);
    for (std::size_t i = 0; i < units_.size(); ++i) read(job_.units[units_[i]], answers[i]);
    std::map<std::size_t, Reading> readings;
    for (std::size_t i = 0; i < units_.size(); ++i) {
      // A missing header ends the reading.
      if (!answers[i]["files"].is_null() && !contains(text_of(answers[i]["error"]["message"]), "not found"))
        readings[units_[i]] = reading_of(answers[i]);
    }
    excuse_dead_code(job_, readings);
    settle_launches();
    list_unanalysed_functions();
    if (!job_.options.is_gate()) apply_repairs();
  }

 private:
  using Line = std::pair<std::size_t, std::uint32_t>;  // An entry, and a line of its source.

  void read(const Unit& unit, const Json& answer) {
    if (const auto error = answer["error"]["message"].text()) {
      const std::optional<Line> line = line_of(answer["error"]);
      // The compile that follows will report it.
      if (job_.options.verify > Stage::scan && unit.is_selected && number_of(answer["error"]["line"]) > 0)
        return;
      job_.report.skipped.push_back(
          {job_.tree.shown(job_.tree.entries()[unit.entry]),
           fmt::format("hazards were not examined, because it does not compile: {}{}",
                       line ? to_string(location_of(*line)) + ": " : "", *error)});
      return;
    }
    ++analysis_.analysed_units;
    std::optional<Line> unsettled;
    for (const Json& hazard : answer["hazards"].items()) {
      const std::optional<bool> is_real = links_.is_real(hazard);
      if (is_real == true) add_hazard(hazard);
      if (!is_real && !unsettled) unsettled = line_of(hazard);
    }
    if (unsettled) {
      job_.report.skipped.push_back(
          {job_.tree.shown(job_.tree.entries()[unit.entry]),
           fmt::format(
               "the branches at {} call into a unit that was not examined with this one, and must not "
               "meet at a barrier or a warp call there",
               to_string(location_of(*unsettled)))});
    }
    if (!job_.options.is_gate()) {
      collect(answer["repairs"]);
    } else if (job_.tree.has_support_headers()) {
      for (const Json& repair : answer["repairs"].items()) warn_of(repair);
    }
    for (const Json& function : answer["functions"].items()) {
      if (const std::optional<Line> line = line_of(function))
        functions_[{*line, text_of(function["name"])}] |= function["analysed"].boolean() == true;
    }
    for (const Json& launch : answer["launches"].items()) {
      if (const std::optional<Line> line = line_of(launch)) launches_[*line].push_back(launch);
    }
    for (const Json& opt_in : answer["opt_ins"].items()) {
      if (const std::optional<Line> line = line_of(opt_in))
        opt_ins_[*line].push_back(opt_in["bytes"].integer());
    }
    // The scan could only warn of each named barrier, and now they have been examined.
    const auto is_settled = [](const Finding& finding) {
      return finding.rule == "ptx.differs" && contains(finding.message, "becomes a counter");
    };
    for (const std::size_t entry : unit.reached) {
      if (seen_.insert(entry).second) std::erase_if(job_.files[entry].findings, is_settled);
    }
  }

  Reading reading_of(const Json& answer) {
    Reading reading;
    for (const Json& file : answer["files"].items()) {
      const std::string path = fs::path(text_of(file)).lexically_normal();
      if (const auto entry = path.starts_with('/') ? std::nullopt : analyst_.entry_of(path)) reading[*entry];
    }
    for (const Json& stretch : answer["stretches"].items()) {
      const std::optional<Line> first = line_of(stretch);
      if (!first) continue;
      const std::string kind = text_of(stretch["kind"]);
      if (kind == "asks for room") {
        roomy_.emplace(*first, first->second + number_of(stretch["last_line"]) - number_of(stretch["line"]));
        continue;
      }
      reading[first->first].push_back(
          {kind == "used"      ? Stretch::Kind::used
           : kind == "unused"  ? Stretch::Kind::unused
           : kind == "skipped" ? Stretch::Kind::skipped
                               : Stretch::Kind::uninstantiated,
           first->second, first->second + number_of(stretch["last_line"]) - number_of(stretch["line"])});
    }
    return reading;
  }

  // The port may have more #include lines than its source, all above the code.
  std::optional<Line> line_of(const Json& place) {
    const std::optional<std::size_t> entry = analyst_.entry_of(text_of(place["file"]));
    if (!entry) return std::nullopt;
    const std::string_view source = job_.tree.entries()[*entry].text;
    const auto [added, is_new] = added_lines_.try_emplace(*entry);
    if (is_new)
      added->second = std::ranges::count(job_.ported_text(*entry), '\n') - std::ranges::count(source, '\n');
    return Line(*entry, std::max<std::int64_t>(1, number_of(place["line"]) - added->second));
  }

  [[nodiscard]] Location location_of(const Line& line) const {
    return {.file = job_.files[line.first].shown, .line = line.second};
  }

  // Whether it was added: a comment may silence it, and another unit may have found it first.
  bool add(const Line& line, Finding finding) {
    constexpr std::size_t kLongestExcerpt = 400;
    Rewritten& file = job_.files[line.first];
    const source::Tokens tokens(job_.tree.entries()[line.first].text);
    file.suppressions = Suppressions(tokens);
    finding.location = location_of(line);
    finding.evidence.insert(
        finding.evidence.begin(),
        {.excerpt =
             decode_text(trim(tokens.line_text(static_cast<int>(line.second)).substr(0, kLongestExcerpt)))});
    if (reported_.emplace(line, finding.rule, finding.severity).second) file.add(finding);
    return !file.suppressions.covers(finding.rule, static_cast<int>(line.second));
  }

  void add_hazard(const Json& hazard) {
    const std::optional<Line> line = line_of(hazard);
    if (!line) return;
    const bool has_repair = !hazard["repairs"].items().empty();
    const bool is_repaired = has_repair && !job_.options.is_gate();
    Finding finding = make_finding(text_of(hazard["rule"]), text_of(hazard["message"]));
    if (is_repaired) finding.severity = Severity::note;
    if (is_repaired || !has_repair) finding.message += "; " + text_of(hazard["remedy"]);
    if (!is_repaired) finding.fix = find_rule(finding.rule)->cure;
    if (const std::optional<Line> other = line_of(hazard["other"]); other && other != line)
      finding.evidence.push_back({.text = "the other side", .location = location_of(*other)});
    if (!add(*line, finding)) return;
    collect(hazard["repairs"]);
    if (has_repair || job_.options.is_gate()) return;

    const source::Tokens tokens(job_.ported_text(line->first));
    const std::string_view text = tokens.line_text(static_cast<int>(number_of(hazard["line"])));
    const source::Offset start =
        tokens[tokens.token_at(static_cast<source::Offset>(text.data() - tokens.source().data()))].begin;
    // It sorts after a repair that ends here, and before any that begins.
    repairs_[line->first].insert(
        {.begin = start,
         .end = ~source::Offset{0},
         .before = fmt::format(R"({}{} was not repaired\"") )", kBlocker, finding.rule)});
  }

  // Code that was added to a port by hand, or that was only scanned.
  void warn_of(const Json& repair) {
    const std::optional<std::size_t> entry = analyst_.entry_of(text_of(repair["file"]));
    if (!entry) return;
    const std::string_view text = job_.ported_text(*entry);
    const std::string_view head = text.substr(0, number_of(repair["begin"]));
    const std::string_view code = text.substr(head.size(), number_of(repair["end"]) - head.size());
    Finding finding =
        make_finding("port.undefined-value",
                     fmt::format("C++ may leave this {} undefined, and AMD then differs from NVIDIA",
                                 text_of(repair["kind"])),
                     {},
                     fmt::format("Write `{}{}{}`.", text_of(repair["before"]), decode_text(code),
                                 text_of(repair["after"])));
    finding.severity = Severity::warning;
    add({*entry, std::ranges::count(head, '\n') + 1}, std::move(finding));
  }

  void collect(const Json& repairs) {
    for (const Json& repair : repairs.items()) {
      const std::optional<std::size_t> entry = analyst_.entry_of(text_of(repair["file"]));
      if (!entry) continue;
      repairs_[*entry].insert({number_of(repair["begin"]), number_of(repair["end"]),
                               text_of(repair["before"]), text_of(repair["after"]), text_of(repair["header"]),
                               text_of(repair["kind"]), repair["removes"].boolean() == true});
    }
  }

  // Two instances of a template may want a cast clamped in two ways. One will do, and is the general one.
  static void drop_rivals(std::set<Repair>& repairs) {
    std::erase_if(repairs, [all = repairs](const Repair& repair) {
      const auto next = all.upper_bound(repair);
      return next != all.end() && !repair.kind.empty() &&
             std::tie(next->begin, next->end, next->kind) ==
                 std::tie(repair.begin, repair.end, repair.kind) &&
             repair.begin != repair.end;
    });
  }

  void apply_repairs() {
    std::set<std::size_t> led;  // The units that must begin with kFirstHeader.
    for (const Unit& unit : job_.units) {
      const auto needs_it = [&](std::size_t entry) {
        return repairs_.contains(entry) &&
               std::ranges::count(repairs_[entry], kFirstHeader, &Repair::header) > 0;
      };
      if (unit.language == Language::gpu && std::ranges::any_of(unit.reached, needs_it))
        led.insert(unit.entry);
    }
    for (const std::size_t entry : led) repairs_[entry];
    for (auto& [entry, repairs] : repairs_) {
      drop_rivals(repairs);
      const source::Tokens tokens(job_.ported_text(entry));
      FileRewrite file(job_.tree.entries()[entry].path, tokens, job_.tree.project(), job_.rewrite_options);
      const source::Offset top = tokens.source().starts_with("\xEF\xBB\xBF") ? 3 : 0;
      if (led.contains(entry))
        file.edits.replace_bytes({top, top}, fmt::format("#include <{}>\n", kFirstHeader));
      for (const Repair& repair : repairs) {
        if (!repair.header.empty() && !(led.contains(entry) && repair.header == kFirstHeader))
          file.need_header(repair.header);
        // A kernel's warps are spread by several edits, of which one is to its body.
        if (!repair.kind.empty() && (repair.header != kFirstHeader || contains(repair.after, "return")))
          ++analysis_.repairs[repair.kind];
      }
      add_include_lines(file);
      insert_texts(file.edits, repairs);
      job_.files[entry].edits += repairs.size();
      job_.files[entry].text = file.edits.apply();
    }
    repairs_.clear();
    added_lines_.clear();
  }

  // The compiler knows the sizes that templates and macros hid from the scan.
  void settle_launches() {
    const std::int64_t limit = job_.rewrite_options.lds_bytes;
    StringSet overflowing;
    for (const Rewritten& file : job_.files) {
      for (const LaunchSite& launch : file.launches) {
        if (launch.exceeds_lds) overflowing.insert(launch.kernel);
      }
    }
    for (const auto& [line, instances] : launches_) {
      std::vector<LaunchSite> found;
      for (const Json& instance : instances) {
        LaunchSite& launch =
            found.emplace_back(LaunchSite{.kernel = text_of(instance["kernel"]),
                                          .dynamic_shared_bytes = instance["dynamic_bytes"].integer(),
                                          .static_shared_bytes = instance["static_bytes"].integer()});
        if (const std::vector<Json> block = instance["block"].items(); block.size() == 3)
          launch.block = {number_of(block[0]), number_of(block[1]), number_of(block[2])};
        launch.exceeds_lds =
            launch.dynamic_shared_bytes.value_or(0) + launch.static_shared_bytes.value_or(0) > limit;
        if (launch.exceeds_lds && !overflowing.contains(launch.kernel))
          add(line, make_finding("port.lds-overflow", describe_lds_overflow(launch, job_.rewrite_options), {},
                                 std::string(kLdsOverflowFix)));
      }
      for (LaunchSite& scanned : job_.files[line.first].launches) {
        if (std::cmp_not_equal(scanned.position.line, line.second)) continue;
        const auto settle = [&](auto member) {
          const auto agrees = [&](const LaunchSite& other) {
            return other.kernel == scanned.kernel && other.*member == found[0].*member;
          };
          if (!(scanned.*member) && std::ranges::all_of(found, agrees)) scanned.*member = found[0].*member;
        };
        settle(&LaunchSite::block);
        settle(&LaunchSite::dynamic_shared_bytes);
        settle(&LaunchSite::static_shared_bytes);
        scanned.exceeds_lds |= std::ranges::any_of(found, &LaunchSite::exceeds_lds);
      }
    }
    for (const auto& [line, amounts] : opt_ins_) settle_opt_in(line, amounts);
    for (const auto& [first, last] : roomy_) excuse_overflows(first, last);
  }

  // The program has another way for a device with less shared memory.
  void excuse_overflows(const Line& first, std::uint32_t last) {
    for (Finding& finding : job_.files[first.first].findings) {
      if (finding.rule != "port.lds-overflow" || finding.severity == Severity::note ||
          finding.location.line < first.second || finding.location.line > last)
        continue;
      finding.severity = Severity::note;
      finding.message += "; the program asks the device for its room first";
    }
  }

  void settle_opt_in(const Line& line, const std::vector<std::optional<std::int64_t>>& amounts) {
    const std::optional<std::int64_t> most = std::ranges::max(amounts);
    if (!std::ranges::min(amounts) || !most) return;
    const auto was_unknown = [&](const Finding& finding) {
      return finding.rule == "port.lds-unknown" && finding.location.line == line.second;
    };
    const bool is_told = std::ranges::count(reported_, "port.lds-overflow",
                                            [](const auto& key) { return std::get<1>(key); }) > 0;
    if (std::erase_if(job_.files[line.first].findings, was_unknown) == 0 ||
        *most <= job_.rewrite_options.lds_bytes || is_told)
      return;
    Finding finding = make_finding(
        "port.lds-overflow",
        fmt::format("this asks for {} bytes of dynamic shared memory; {} gives a block {} bytes of LDS",
                    *most, job_.options.target, job_.rewrite_options.lds_bytes),
        {}, std::string(kLdsOverflowFix));
    finding.severity = Severity::warning;
    add(line, std::move(finding));
  }

  void list_unanalysed_functions() {
    for (const auto& [function, is_analysed] : functions_) {
      if (!is_analysed) analysis_.unanalysed.emplace_back(location_of(function.first), function.second);
    }
    // No compiler has read these files.
    for (std::size_t entry = 0; entry < job_.files.size(); ++entry) {
      const std::string_view text = job_.tree.entries()[entry].text;
      if (seen_.contains(entry) || !job_.files[entry].is_examined ||
          is_python(job_.tree.entries()[entry].path) || !mentions_device_code(text))
        continue;
      const source::Tokens tokens(text);
      for (const FunctionOutline& function : find_functions(tokens)) {
        if (function.runs_on_device)
          analysis_.unanalysed.emplace_back(location_of({entry, tokens.position(function.name).line}),
                                            tokens.text(function.name));
      }
    }
  }

  Job& job_;
  Analysis& analysis_;
  Analyst analyst_;
  DeviceLinks links_;
  std::vector<std::size_t> units_;
  std::map<std::size_t, std::set<Repair>> repairs_;  // By entry.
  std::map<std::size_t, std::int64_t> added_lines_;
  std::set<std::tuple<Line, std::string, Severity>> reported_;
  std::map<std::pair<Line, std::string>, bool> functions_;
  std::map<Line, std::vector<Json>> launches_;
  std::map<Line, std::vector<std::optional<std::int64_t>>> opt_ins_;
  std::map<Line, std::uint32_t> roomy_;  // Each `if` that tests the size of shared memory, and its last line.
  std::set<std::size_t> seen_;
};

}  // namespace

void examine_hazards(Job& job) {
  const std::optional<fs::path> compiler = runtime::find_hip_compiler();
  if (compiler && has_semantic()) return Examiner(job, *compiler).run();
  job.results.analysis.lack = compiler ? "clang 22's libraries are missing (run `kernwright setup`)"
                                       : "there is no HIP compiler (run `kernwright setup`)";
  // A compile that is asked for says the same of itself.
  if (compiler || job.options.verify == Stage::scan)
    job.report.skipped.push_back({"hazards", "not examined: " + job.results.analysis.lack});
}

}  // namespace kw::port
