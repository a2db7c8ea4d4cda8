#include "commands/check/choices.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace kw::check {

Checked::Checked(ascend::CheckResult result) {
  Checked all;
  for (ascend::KernelSummary& kernel : result.kernels)
    all.kernels.push_back({result.dialect, std::move(kernel)});
  all.findings = std::move(result.findings);
  all.skipped = std::move(result.skipped);
  add(std::move(all));
}

void Checked::note(const std::vector<std::string>& chosen) {
  if (chosen.empty()) return;
  const bool is_first = kernels.empty() || kernels[0].chosen.empty();
  for (CheckedKernel& kernel : kernels)
    kernel.chosen.insert(kernel.chosen.end(), chosen.begin(), chosen.end());
  for (Finding& finding : findings) {
    if (is_first) finding.evidence.emplace_back();
    finding.evidence.back().text += (is_first ? "this is with " : ", ") + join(chosen, ", ");
  }
}

void Checked::doubt(const std::function<bool(const Finding&)>& is_doubtful, const std::string& why) {
  ascend::KernelSummary& kernel = kernels.at(0).summary;
  std::vector<Finding> kept;
  kernel.rules.clear();
  for (Finding& finding : findings) {
    if (is_doubtful(finding)) {
      skipped.push_back({fmt::format("a possible {} at line {}",
                                     finding.rule.substr(finding.rule.find('.') + 1), finding.location.line),
                         fmt::format("{}, but {}", finding.message, why), finding.location});
      doubted.push_back(std::move(finding));
    } else {
      kernel.rules.insert(finding.rule);
      kept.push_back(std::move(finding));
    }
  }
  findings = std::move(kept);
  kernel.faulty = !findings.empty();
  kernel.complete = skipped.empty();
}

bool Checked::has(const Finding& finding) const {
  const auto is_the_same = [&](const Finding& other) {
    return other.rule == finding.rule && other.location == finding.location;
  };
  return std::ranges::any_of(findings, is_the_same) || std::ranges::any_of(doubted, is_the_same);
}

void Checked::add(Checked more) {
  std::ranges::move(more.set_aside, std::back_inserter(set_aside));
  std::ranges::move(more.left_out, std::back_inserter(left_out));
  unlaunched += more.unlaunched;
  std::ranges::move(more.kernels, std::back_inserter(kernels));
  for (Finding& finding : more.findings) {
    const auto is_the_same = [&](const Finding& other) {
      return other.location == finding.location && other.rule == finding.rule &&
             (other.message == finding.message || !kernels.back().chosen.empty());
    };
    if (std::ranges::none_of(findings, is_the_same)) findings.push_back(std::move(finding));
  }
  for (Skipped& item : more.skipped) {
    const auto is_the_same = [&](const Skipped& other) {
      return other.location == item.location && other.what == item.what;
    };
    if (std::ranges::none_of(skipped, is_the_same)) skipped.push_back(std::move(item));
  }
}

bool is_about_addresses(const Finding& finding) {
  return finding.rule == "check.out-of-bounds" || finding.rule == "check.misaligned" ||
         finding.rule == "check.capacity";
}

bool is_between_cores(const Finding& finding) {
  return finding.rule == "check.race" &&
         (finding.message.starts_with("block ") || finding.message.starts_with("Vector "));
}

bool may_come_from_shapes(const Finding& finding) {
  return is_about_addresses(finding) || is_between_cores(finding) || finding.rule == "check.unset-read";
}

bool is_undecided(const Checked& checked) { return checked.findings.empty() && !checked.skipped.empty(); }

}  // namespace kw::check
