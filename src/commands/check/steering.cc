// Nothing says what a steering tensor means, so each gets a few plain patterns, and the kernel's behaviour
// judges them: an overrun or an idle kernel points to contents that no caller would give. All tensors first
// get one pattern, and then one tensor is changed at a time for as long as that helps.
#include "commands/check/steering.h"

#include <fmt/core.h>

#include <algorithm>

namespace kw::check {
namespace {

using Pattern = Steering::Pattern;
using Choice = Steering::Choice;

constexpr std::int64_t kElementsChosen = 1 << 16;
constexpr std::uint64_t kTriesForABudget = 3;
constexpr std::uint32_t kPathsForATry = 4;
constexpr std::array kPatterns{Pattern::indices, Pattern::ones,    Pattern::ends,
                               Pattern::zeros,   Pattern::offsets, Pattern::lengths};

// The last two share the rows out evenly.
std::int64_t element_of(Pattern pattern, std::int64_t i, std::int64_t elements, std::int64_t rows) {
  switch (pattern) {
    case Pattern::indices:
      return i;
    case Pattern::ones:
      return 1;
    case Pattern::ends:
      return i + 1;
    case Pattern::zeros:
      return 0;
    case Pattern::offsets:
      return std::min(i * rows / std::max<std::int64_t>(elements - 1, 1), rows);
    case Pattern::lengths:
      break;
  }
  return std::max<std::int64_t>(rows / elements, 1);
}

bool has(const Checked& checked, const Finding& finding) {
  const auto is_the_same = [&](const Finding& other) {
    return other.rule == finding.rule && other.location == finding.location &&
           (!is_about_addresses(finding) || other.message == finding.message);
  };
  return std::ranges::any_of(checked.findings, is_the_same) ||
         std::ranges::any_of(checked.doubted, is_the_same);
}

struct Try {
  Choice choice;
  Checked checked;
  bool is_idle = false;
  std::size_t unused = 0;  // tensors that the kernel used with open contents, and now does not

  auto badness() const {
    const std::vector<Finding>& faults = checked.doubted.empty() ? checked.findings : checked.doubted;
    return std::tuple(is_idle, !checked.doubted.empty(), std::ranges::count_if(faults, is_about_addresses),
                      faults.size(), checked.skipped.size(), unused);
  }
  bool is_clean() const { return !is_idle && checked.findings.empty() && checked.skipped.empty(); }
};

class Search {
 public:
  Search(const Checked& open, const ascend::CheckOptions& options, const Steering::Check& check,
         std::int64_t rows, std::size_t max_tries)
      : open_(open.kernels[0].summary),
        options_(options),
        check_(check),
        rows_(rows),
        max_tries_(max_tries) {}

  const Try& run(const Choice& earlier) {
    if (!earlier.empty()) attempt(earlier, Pattern::indices);
    for (const Pattern pattern : std::span(kPatterns).first(4)) attempt({}, pattern);
    for (bool has_improved = true; has_improved;) {
      const std::size_t before = best_;
      for (const auto& [name, old] : Choice(tries_[best_].choice)) {
        for (const Pattern pattern : std::span(kPatterns).first(rows_ > 0 ? kPatterns.size() : 4)) {
          Choice changed = tries_[best_].choice;
          changed[name] = pattern;
          attempt(changed, Pattern::indices);
        }
      }
      has_improved = best_ != before;
    }
    Try& best = tries_[best_];
    if (!best.is_idle && is_undecided(best.checked) && best.checked.doubted.empty())
      best = check_with(best.choice, options_);
    return best;
  }

  // Whether a fault needs none of the contents in particular.
  bool is_always_there(const Finding& finding) const {
    const auto counts = [&](const Try& each) { return !each.is_idle && each.unused <= tries_[best_].unused; };
    return std::ranges::count_if(tries_, counts) > 1 && std::ranges::all_of(tries_, [&](const Try& each) {
             return !counts(each) || has(each.checked, finding);
           });
  }

  // Contents that avoid an overrun may be worse ones, such as the same slot for every row.
  std::vector<ascend::host::Need> first_needs() const {
    for (const Try& each : tries_)
      if (!each.is_idle && !each.checked.needs.empty()) return each.checked.needs;
    return {};
  }

 private:
  Try check_with(const Choice& choice, ascend::CheckOptions options) const {
    std::vector<std::string> chosen;
    for (const auto& [name, pattern] : choice) {
      const auto tensor = std::ranges::find(open_.tensors, name, &ascend::TensorUse::name);
      const std::int64_t elements = tensor != open_.tensors.end() ? tensor->elements.value_or(1) : 1;
      std::vector<std::int64_t> contents(kElementsChosen);
      for (std::int64_t i = 0; i < kElementsChosen; ++i)
        contents[i] = element_of(pattern, i, std::max<std::int64_t>(elements, 1), rows_);
      const std::string text = fmt::format("{}={},{},{},…", name, contents[0], contents[1], contents[2]);
      if (options.contents.emplace(name, std::move(contents)).second) chosen.push_back(text);
    }
    Try made{choice, check_(options)};
    made.checked.note(chosen);
    const ascend::KernelSummary& kernel = made.checked.kernels.at(0).summary;
    for (const ascend::TensorUse& tensor : open_.tensors) {
      const auto same = std::ranges::find(kernel.tensors, tensor.name, &ascend::TensorUse::name);
      if (tensor.is_used && (same == kernel.tensors.end() || !same->is_used)) ++made.unused;
    }
    // Contents that make the kernel skip its work prove nothing.
    const auto used =
        static_cast<std::size_t>(std::ranges::count(open_.tensors, true, &ascend::TensorUse::is_used));
    made.is_idle =
        4 * made.unused > used || (std::ranges::any_of(open_.tensors, &ascend::TensorUse::is_written) &&
                                   std::ranges::none_of(kernel.tensors, &ascend::TensorUse::is_written));
    return made;
  }

  // Tensors that turn out to steer too get the pattern `otherwise`.
  void attempt(Choice choice, Pattern otherwise) {
    ascend::CheckOptions brief = options_;
    brief.max_paths = std::min(brief.max_paths, kPathsForATry);
    brief.max_steps = std::max<std::uint64_t>(brief.max_steps / kTriesForABudget, 1);
    for (std::vector<std::string> steering = open_.steering; tries_.size() < max_tries_;) {
      for (const std::string& name : steering) choice.emplace(name, otherwise);
      if (std::ranges::count(tries_, choice, &Try::choice) > 0 ||
          (!tries_.empty() && tries_[best_].is_clean()))
        return;
      tries_.push_back(check_with(choice, brief));
      if (tries_.back().badness() < tries_[best_].badness()) best_ = tries_.size() - 1;
      steering = tries_.back().checked.kernels[0].summary.steering;
    }
  }

  const ascend::KernelSummary& open_;
  const ascend::CheckOptions& options_;
  const Steering::Check& check_;
  std::int64_t rows_;
  std::size_t max_tries_;
  std::vector<Try> tries_;
  std::size_t best_ = 0;
};

}  // namespace

Checked Steering::choose(Checked open, const ascend::CheckOptions& options, const Check& check,
                         std::int64_t rows, std::size_t max_tries) {
  if (!is_undecided(open) || open.kernels.size() != 1 || open.kernels[0].summary.steering.empty())
    return open;
  // Nothing rested on what it read.
  if (open.kernels[0].summary.paths <= 1 && open.skipped.size() == open.doubted.size()) return open;
  Search search(open, options, check, rows, max_tries);
  const Try& best = search.run(last_);
  if (best.is_idle) return open;
  last_ = best.choice;
  Checked checked = best.checked;
  // Bad contents can send an address anywhere, and a stray address can cause any other fault.
  const bool has_strayed = std::ranges::any_of(checked.findings, [&](const Finding& finding) {
    return is_about_addresses(finding) && !search.is_always_there(finding);
  });
  checked.doubt([&](const Finding& finding) { return has_strayed || !search.is_always_there(finding); },
                "it may come from the contents that were chosen; give `--set TENSOR=V0,V1,…`");
  if (!checked.doubted.empty() && checked.needs.empty()) checked.needs = search.first_needs();
  return checked;
}

}  // namespace kw::check
