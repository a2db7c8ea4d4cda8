#include "runtime/emulator_journal.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>

#include "base/demangle.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "model/rule.h"
#include "runtime/emulator_protocol.h"
#include "runtime/source_lines.h"

namespace kw::runtime {
namespace {

using namespace emulator_protocol;

constexpr std::uint64_t kFirstNoticeSeconds = 5;
constexpr std::uint64_t kLongestSilenceSeconds = 60;
constexpr std::size_t kFindingFields = 6;

std::uint64_t number(std::string_view text) {
  return static_cast<std::uint64_t>(parse_integer(text).value_or(0));
}

std::string rough_duration(double seconds) {
  if (seconds < 90) return count_of(static_cast<std::uint64_t>(seconds) + 1, "second");
  if (seconds < 90 * 60) return count_of(static_cast<std::uint64_t>(std::round(seconds / 60)), "minute");
  return count_of(static_cast<std::uint64_t>(std::round(seconds / 3600)), "hour");
}

// "NAME OFFSET…", as a saved code object and its offsets.
CodeSite site_named(const fs::path& folder, std::string_view text) {
  const std::vector<std::string_view> words = split_words(text);
  if (words.empty()) return {};
  CodeSite site{.file = folder / fs::path(words.front()).filename()};
  for (const std::string_view word : std::span(words).subspan(1)) site.offsets.push_back(number(word));
  return site;
}

}  // namespace

void EmulatorJournal::read_new_lines(bool shows_progress) {
  std::ifstream file(folder_ / kJournalFile);
  file.seekg(position_);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    position_ += static_cast<std::streamoff>(line.size()) + 1;
    const Fields fields = split(line, '\t');
    if (fields.front() == kFinding && fields.size() >= kFindingFields && find_rule(fields[1]) != nullptr) {
      finding_lines_.push_back(line);
    } else if (fields.size() >= 2) {
      take(fields, shows_progress);
    }
  }
}

void EmulatorJournal::take(const Fields& fields, bool shows_progress) {
  const std::string_view tag = fields[0];
  if (tag == kOpened) {
    product_ = fields[1];
    return;
  }
  Launches& launches = launches_[std::string(fields[1])];
  EmulatedKernel& totals = launches.totals;
  if (tag == kKernel && fields.size() == 3) {
    totals.name = fields[2];
  } else if (tag == kBegan) {
    ++totals.launches;
    ++totals.unfinished;
    launches.next_notice = kFirstNoticeSeconds;
  } else if (tag == kEnded && fields.size() == 6) {
    totals.repeated += number(fields[5]);
    --totals.unfinished;
    totals.instructions += number(fields[2]);
    totals.matrix_instructions += number(fields[3]);
    totals.lds_instructions += number(fields[4]);
    launches.unfinished_instructions = launches.blocks_done = 0;
    launches.stands.clear();
  } else if (tag == kStands && fields.size() == 4) {
    launches.stands = fields[2];
    launches.stands_at = fields[3];
  } else if (tag == kProgress && fields.size() == 7) {
    if (std::exchange(launches.blocks_done, number(fields[3])) != number(fields[3])) launches.stands.clear();
    launches.unfinished_instructions = number(fields[5]);
    if (shows_progress) show_progress(launches, fields);
  }
}

std::string EmulatorJournal::standing(const Launches& launches) const {
  if (launches.stands.empty()) return {};
  const Location place =
      find_source_lines(std::array{site_named(folder_, launches.stands_at)}, rocm_root_).front().place;
  return place.file.empty() ? launches.stands : fmt::format("{}, at {}", launches.stands, to_string(place));
}

void EmulatorJournal::show_progress(Launches& launches, const Fields& fields) const {
  const std::uint64_t seconds = number(fields[2]);
  const std::uint64_t done = number(fields[3]);
  const std::uint64_t blocks = number(fields[4]);
  if (seconds < launches.next_notice) return;
  launches.next_notice = seconds + std::min(seconds, kLongestSilenceSeconds);

  std::string outlook;
  if (fields[6] == "1") {
    outlook = "only the host can still release it";
  } else if (done == 0) {
    outlook = fmt::format("{} instructions so far", format_count(number(fields[5])));
  } else {
    const double share_left = static_cast<double>(blocks - done) / static_cast<double>(done);
    outlook = fmt::format("about {} to go", rough_duration(static_cast<double>(seconds) * share_left));
  }
  if (!launches.stands.empty()) outlook += "; " + standing(launches);
  notice(fmt::format("emulating {}: {} of {} done after {} s; {}", template_name(launches.totals.name),
                     format_count(done), count_of(blocks, "block"), seconds, outlook));
}

std::vector<EmulatedKernel> EmulatorJournal::kernels() const {
  std::map<std::string, EmulatedKernel> by_name;
  for (const auto& [id, launches] : launches_) {
    EmulatedKernel& sum = by_name[launches.totals.name];
    sum.name = launches.totals.name;
    sum.launches += launches.totals.launches;
    sum.repeated += launches.totals.repeated;
    sum.unfinished += launches.totals.unfinished;
    if (!launches.stands.empty()) sum.last_seen = standing(launches);
    sum.instructions += launches.totals.instructions + launches.unfinished_instructions;
    sum.matrix_instructions += launches.totals.matrix_instructions;
    sum.lds_instructions += launches.totals.lds_instructions;
  }
  std::vector<EmulatedKernel> kernels;
  for (auto& [name, kernel] : by_name) kernels.push_back(std::move(kernel));
  std::ranges::stable_sort(kernels, std::greater(), &EmulatedKernel::instructions);
  return kernels;
}

std::vector<Finding> EmulatorJournal::findings() const {
  std::vector<CodeSite> sites;
  for (const std::string& line : finding_lines_) {
    const Fields fields = split(line, '\t');
    for (std::size_t i = kFindingFields - 1; i < fields.size(); i += 2)
      sites.push_back(site_named(folder_, fields[i]));
  }
  const std::vector<CallStack> stacks = find_source_lines(sites, rocm_root_);

  std::vector<Finding> findings;
  // An unrolled loop, or a race seen from both sides, is one fault.
  std::set<std::pair<std::string, std::set<std::string>>> known;
  auto stack = stacks.begin();
  for (const std::string& line : finding_lines_) {
    const Fields fields = split(line, '\t');
    const CallStack& own = *stack++;
    Finding finding = make_finding(fields[1], std::string(fields[2]), own.place);
    finding.location.kernel = function_name(fields[3]);
    if (!fields[4].empty())
      finding.evidence.push_back({.text = fmt::format("first in {}", fields[4]), .excerpt = own.excerpt});
    for (const Location& caller : own.callers) finding.evidence.push_back({"called from", caller});
    std::set<std::string> places{
        own.place.file.empty() && !own.place.offset ? finding.message : to_string(own.place),
        finding.location.kernel};
    for (std::size_t i = kFindingFields; i + 1 < fields.size(); i += 2, ++stack) {
      finding.evidence.push_back(
          {std::string(fields[i]), stack->place, stack->place == own.place ? "" : stack->excerpt});
      if (finding.rule == "emulate.race") places.insert(to_string(stack->place));
    }
    if (own.place.offset) finding.fix = "Build with -g or -gline-tables-only to see the source line.";
    if (known.emplace(finding.rule, std::move(places)).second) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace kw::runtime
