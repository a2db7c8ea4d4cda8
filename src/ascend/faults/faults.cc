#include "ascend/faults/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/unicode.h"

namespace kw::ascend {
namespace {

constexpr std::size_t kMaxFaults = 200;
constexpr std::size_t kMaxSkipped = 100;
constexpr std::size_t kMaxAssumptionsCited = 4;
constexpr std::size_t kExcerptColumns = 200;

}  // namespace

Location Faults::locate(Place place) const {
  return {.file = program_.files.at(place.file).name, .line = place.line, .column = place.column};
}

Evidence Faults::cite(std::string text, Place place) const {
  std::vector<std::string> calls;
  for (const Node* call = place.caller; call != nullptr; call = call->place.caller) {
    const std::string file = std::filesystem::path(locate(call->place).file).filename();
    calls.push_back(fmt::format("`{}` (called at {}{})", call->text,
                                call->place.file == place.file ? "line " : file + ":", call->place.line));
  }
  if (!calls.empty()) text += fmt::format("; in {}", join(calls, ", in "));
  const auto [entry, is_new] = lines_.try_emplace(place.file);
  std::vector<std::string_view>& lines = entry->second;
  if (is_new) lines = split_lines(program_.files[place.file].text);
  const bool exists = place.line >= 1 && place.line <= lines.size();
  return {std::move(text), locate(place), exists ? elide(trim(lines[place.line - 1]), kExcerptColumns) : ""};
}

bool Faults::is_settled(const FaultKey& key) const {
  const auto is_certain = [&](const std::map<FaultKey, Fault>& faults) {
    const auto found = faults.find(key);
    return found != faults.end() && found->second.certainty == Certainty::certain;
  };
  return is_certain(on_this_path_) || is_certain(faults_);
}

void Faults::report(const Sighting& sighting, const std::function<Finding()>& describe) {
  if (is_settled(sighting.key)) return;
  const auto earlier = on_this_path_.find(sighting.key);
  if (earlier != on_this_path_.end() && earlier->second.certainty >= sighting.certainty) return;
  if (faults_.size() + on_this_path_.size() >= kMaxFaults && !faults_.contains(sighting.key))
    return skip("further faults", "there are too many to list", {});
  on_this_path_[sighting.key] = {sighting, describe(), sighting.certainty, sighting.certainty};
}

void Faults::skip(std::string what, std::string why, Place place) {
  if (!skipped_subjects_.contains(what)) skip_at(std::move(what), std::move(why), locate(place));
}

void Faults::skip_at(std::string what, std::string why, Location location) {
  if (skipped_.size() > kMaxSkipped) return;
  if (skipped_.size() == kMaxSkipped) {
    skipped_.push_back({"more that was not examined", "there is too much to list", locate({})});
  } else if (skipped_subjects_.insert(what).second) {
    skipped_.push_back({std::move(what), std::move(why), std::move(location)});
  }
}

bool Faults::is_incomplete() const {
  return !skipped_.empty() || std::ranges::any_of(faults_, [](const auto& entry) {
    return entry.second.certainty == Certainty::doubtful;
  });
}

void Faults::skip_site(const Node& site, std::string what, std::string why) {
  if (skipped_sites_.insert(site.id).second) skip(std::move(what), std::move(why), site.place);
}

void Faults::cite_assumptions(const Path& path, Finding& finding) const {
  struct Tally {
    const Assumption* first;
    std::uint64_t held = 0;
    std::uint64_t failed = 0;
  };
  std::map<std::uint32_t, Tally> tallies;
  for (const Assumption& assumption : path.assumptions()) {
    Tally& tally = tallies.try_emplace(assumption.site->id, Tally{&assumption}).first->second;
    ++(assumption.outcome ? tally.held : tally.failed);
  }
  std::size_t cited = 0;
  for (const auto& [id, tally] : tallies) {
    if (++cited > kMaxAssumptionsCited) break;
    std::string text = fmt::format("with data that makes this {}", tally.held > 0 ? "true" : "false");
    if (tally.held > 0 && tally.failed > 0)
      text = "with data that makes this true at times and false at others";
    if (tally.first->is_loop)
      text = fmt::format("with data that makes this loop {}", tally.held > 0 ? "go round" : "end at once");
    finding.evidence.push_back(cite(std::move(text), tally.first->site->place));
  }
}

void Faults::end_path(const Path& path) {
  std::array<std::optional<Certainty>, 2> of_path;
  for (auto& [key, fault] : on_this_path_) {
    if (!path.assumptions().empty()) {
      std::optional<Certainty>& certainty = of_path.at(fault.sighting.spans_cores ? 1 : 0);
      if (!certainty) certainty = path.certainty(fault.sighting.spans_cores);
      fault.certainty =
          fault.sighting.needs_every_path ? Certainty::doubtful : std::min(fault.certainty, *certainty);
      cite_assumptions(path, fault.finding);
    }
    const auto [entry, is_new] = faults_.try_emplace(key, fault);
    fault.paths = entry->second.paths + 1;
    if (std::tie(fault.certainty, fault.unconditional) >
        std::tie(entry->second.certainty, entry->second.unconditional))
      entry->second = fault;
    entry->second.paths = fault.paths;
  }
  on_this_path_.clear();
}

void Faults::end_block(std::uint32_t paths) {
  for (auto& [key, fault] : faults_) {
    if (paths > 1 && fault.paths == paths) fault.certainty = fault.unconditional;
    fault.paths = 0;
  }
}

void Faults::move_to(std::vector<Finding>& findings, std::vector<Skipped>& skipped,
                     const std::string& kernel) {
  std::vector<Finding> ours;
  for (auto& [key, fault] : faults_) {
    const auto cause = fault.sighting.cause ? faults_.find(*fault.sighting.cause) : faults_.end();
    if (cause != faults_.end() && cause->second.certainty >= fault.certainty) continue;
    Finding& finding = fault.finding;
    if (fault.certainty == Certainty::doubtful) {
      skip_at(fmt::format("a possible {} at line {}", finding.rule.substr(finding.rule.find('.') + 1),
                          finding.location.line),
              fmt::format("it rests on data, or on code that was not understood: {}", finding.message),
              finding.location);
      continue;
    }
    if (fault.certainty == Certainty::plausible) {
      finding.severity = Severity::warning;
      finding.evidence.push_back(
          {"this is a warning because no data was found that meets all those conditions at once"});
    }
    // Several chains of calls may lead to one faulty line.
    const auto is_the_same = [&](const Finding& other) {
      return other.location == finding.location && other.message == finding.message;
    };
    if (std::ranges::none_of(ours, is_the_same)) ours.push_back(std::move(finding));
  }
  std::ranges::stable_sort(ours, {}, [](const Finding& finding) { return finding.location.line; });
  std::ranges::move(ours, std::back_inserter(findings));
  for (Skipped& item : skipped_) {
    if (item.location.line == 0) item.location.kernel = kernel;
    skipped.push_back(std::move(item));
  }
}

}  // namespace kw::ascend
