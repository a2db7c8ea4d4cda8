// Everything is first left open, which finds the faults that need a particular value. If that settles
// nothing, every name gets 256, which is a multiple of each usual tile. That is too much where a batch, a
// length and a count of heads multiply, so the names then start from 2, and are raised one at a time while
// the check stays quick and the kernel no worse:
//
//   batch=2   rows=2     idle, since rows / 128 is 0
//   batch=2   rows=256   clean, and kept
//   batch=256 rows=256   too long
#include "commands/check/dimensions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::check {
namespace {

using ascend::CheckOptions;
using ascend::NamedIntegers;
using ascend::TensorUse;

constexpr std::int64_t kLarge = 256;
constexpr std::int64_t kSmall = 2;
constexpr std::int64_t kForLargeTiles = 4096;

// The budget is divided by these.
constexpr std::uint64_t kShareLeftOpen = 20;
constexpr std::uint64_t kShareOfATry = 40;

constexpr std::size_t kContentsForAProbe = 3;
constexpr std::uint32_t kPathsForAProbe = 2;

CheckOptions with_share(CheckOptions options, std::uint64_t share) {
  options.max_steps = std::max<std::uint64_t>(options.max_steps / share, 1);
  return options;
}

bool is_cut_short(const Checked& checked) {
  return std::ranges::any_of(checked.skipped, [](const Skipped& each) {
    return contains(each.why, "--max-steps") || contains(each.why, "too much to list");
  });
}

bool is_steered(const Checked& checked) {
  return checked.kernels.size() == 1 && !checked.kernels[0].summary.steering.empty();
}

struct OpenName {
  std::string name;
  std::size_t position;  // in the text
  bool is_dimension;     // or else a scalar parameter, which may mean anything
};

// The last come first, since inner dimensions need a whole tile and a batch does not.
std::vector<OpenName> open_names(const Checked& open, std::string_view text) {
  std::vector<OpenName> names;
  for (const auto& [dialect, kernel, chosen] : open.kernels) {
    for (const std::string& name : kernel.unset) {
      if (!Pattern(R"(^\w+$)").found_in(name) || std::ranges::count(names, name, &OpenName::name) > 0)
        continue;
      // The back ends give a dimension 64 bits, and a scalar parameter the type that its author did.
      const bool is_tir = dialect == ascend::Dialect::tir;
      const auto is_declared = [&](std::string_view in_tir, std::string_view in_cpp) {
        return Pattern(fmt::format(fmt::runtime(is_tir ? in_tir : in_cpp), name)).found_in(text);
      };
      const bool is_dimension = is_declared(R"(\b{}(, \w+)* = T\.int)", R"(\bint64_t {}\b)");
      if (is_dimension ||
          (open.kernels.size() == 1 && is_declared(R"(\b{}: T\.u?int)", R"(int(\d+_t)? {}\b)")))
        names.push_back({name, text.find(fmt::format(" {},", name)), is_dimension});
    }
  }
  std::ranges::stable_sort(names, std::greater{}, &OpenName::position);
  return names;
}

struct Try {
  NamedIntegers values;
  Checked checked;
  Steering steering;  // which remembers the contents
  bool is_idle = false;
  std::size_t unused = 0;  // tensors that the kernel used with open values, and now does not

  std::vector<Finding> faults() const {
    std::vector<Finding> all = checked.findings;
    all.insert(all.end(), checked.doubted.begin(), checked.doubted.end());
    return all;
  }
  auto badness() const {
    return std::tuple(is_idle, std::ranges::count_if(faults(), is_about_addresses), unused,
                      is_cut_short(checked));
  }
};

class Search {
 public:
  Search(const Checked& open, std::vector<OpenName> names, const CheckOptions& options,
         const Steering::Check& check)
      : open_(open), names_(std::move(names)), options_(options), check_(check) {}

  Checked run() {
    const CheckOptions brief = with_share(options_, kShareOfATry);
    Try best = attempt(all_at(kLarge), {}, brief, kContentsForAProbe);
    if (!names_.empty() && best.unused > 0 && !is_cut_short(best.checked)) {
      Try larger = attempt(all_at(kForLargeTiles), {}, brief, kContentsForAProbe);
      if (larger.unused < best.unused && best.faults().empty()) best = std::move(larger);
    }
    const bool is_doubtful = !best.faults().empty() && !has_only_dimensions();
    if (open_.kernels.size() == 1 && !names_.empty() && (is_cut_short(best.checked) || is_doubtful)) {
      Try smaller = raised_from_small(brief);
      if (smaller.badness() < best.badness()) best = std::move(smaller);
    }
    if (is_undecided(best.checked) && is_steered(open_))
      best = attempt(best.values, best.steering, brief, Steering::kMaxTries);
    if (is_cut_short(best.checked))
      best = attempt(best.values, best.steering, options_, best.faults().empty() ? 1 : kContentsForAProbe);
    if (best.is_idle && best.checked.findings.empty()) return open_;
    if (!has_only_dimensions() || best.values != all_at(kLarge)) weigh_faults(best);
    return std::move(best.checked);
  }

 private:
  bool has_only_dimensions() const { return std::ranges::all_of(names_, &OpenName::is_dimension); }

  NamedIntegers all_at(std::int64_t value) const {
    NamedIntegers values;
    for (const OpenName& each : names_) values[each.name] = value;
    return values;
  }

  Try raised_from_small(const CheckOptions& brief) {
    Try best = attempt(all_at(kSmall), {}, brief, Steering::kMaxTries);
    for (const OpenName& each : names_) {
      NamedIntegers values = best.values;
      values[each.name] = kLarge;
      if (values == all_at(kLarge)) break;
      Try raised = attempt(values, best.steering, brief, kContentsForAProbe);
      if (raised.badness() <= best.badness()) best = std::move(raised);
    }
    return best;
  }

  Try attempt(const NamedIntegers& values, Steering steering, CheckOptions options,
              std::size_t max_contents) {
    std::vector<std::string> chosen;
    std::int64_t rows = values.empty() ? kLarge : 0;
    for (const auto& [name, value] : values) {
      options.values[name] = value;
      rows = std::max(rows, value);
      chosen.push_back(fmt::format("{}={}", name, value));
    }
    const Steering::Check noted = [&](const CheckOptions& given) {
      Checked checked = check_(given);
      checked.note(chosen);
      return checked;
    };
    // With its contents open, it need only show which tensors steer.
    CheckOptions first = options;
    if (is_steered(open_)) {
      first.max_paths = kPathsForAProbe;
      first.max_steps = std::max<std::uint64_t>(options_.max_steps / kShareOfATry / 4, 1);
    }
    Try made{values, {}, std::move(steering)};
    made.checked = made.steering.choose(noted(first), options, noted, rows, max_contents);
    if (is_steered(open_) && made.checked.kernels[0].chosen.size() == chosen.size())
      made.checked = noted(options);
    note_what_is_unused(made);
    tries_.push_back(made);
    return made;
  }

  // Values that make the kernel skip its work prove nothing.
  void note_what_is_unused(Try& made) const {
    if (open_.kernels.size() != 1 || made.checked.kernels.size() != 1) return;
    const std::vector<TensorUse>& before = open_.kernels[0].summary.tensors;
    const std::vector<TensorUse>& now = made.checked.kernels[0].summary.tensors;
    for (const TensorUse& tensor : before) {
      const auto same = std::ranges::find(now, tensor.name, &TensorUse::name);
      if (tensor.is_used && (same == now.end() || !same->is_used)) ++made.unused;
    }
    made.is_idle = !is_cut_short(made.checked) && std::ranges::any_of(before, &TensorUse::is_written) &&
                   std::ranges::none_of(now, &TensorUse::is_written);
  }

  // Callers keep to relations among the values that we do not know. So a fault counts only if no choice
  // avoids it, and one that another choice had is still shown.
  void weigh_faults(Try& best) const {
    const auto counts = [&](const Try& each) { return !each.is_idle && each.unused <= best.unused; };
    const auto is_always_there = [&](const Finding& finding) {
      return std::ranges::any_of(
                 tries_, [&](const Try& each) { return counts(each) && each.values != best.values; }) &&
             std::ranges::all_of(tries_,
                                 [&](const Try& each) { return !counts(each) || each.checked.has(finding); });
    };
    best.checked.doubt(
        [&](const Finding& finding) {
          return (!has_only_dimensions() || may_come_from_shapes(finding)) && !is_always_there(finding);
        },
        "it may come from the values that were chosen; give `--set NAME=N`");
    for (const Try& each : tries_) {
      for (const Finding& finding : each.checked.findings) {
        std::vector<SetAside>& aside = best.checked.set_aside;
        if (!best.checked.has(finding) &&
            std::ranges::count(aside, finding.location, &SetAside::location) == 0)
          aside.push_back({each.checked.kernels[0].chosen, finding.message, finding.location});
      }
    }
  }

  const Checked& open_;
  std::vector<OpenName> names_;
  const CheckOptions& options_;
  const Steering::Check& check_;
  std::vector<Try> tries_;
};

}  // namespace

Checked check_with_chosen_values(std::string_view text, const CheckOptions& options,
                                 const Steering::Check& check) {
  // An open dimension keeps a check going for as long as it is allowed, and then settles nothing.
  Checked open = check(with_share(options, kShareLeftOpen));
  const bool needs_values = is_undecided(open) && open.skipped.size() > 1 && !open_names(open, text).empty();
  if (is_cut_short(open) && !needs_values) open = check(options);
  std::vector<OpenName> names = open_names(open, text);
  if (!is_undecided(open) || (names.empty() && !is_steered(open))) return open;
  return Search(open, std::move(names), options, check).run();
}

}  // namespace kw::check
