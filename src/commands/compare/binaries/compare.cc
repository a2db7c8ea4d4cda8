#include "commands/compare/binaries/compare.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"
#include "binary/containers/archive.h"
#include "binary/containers/signature.h"
#include "binary/listing.h"
#include "binary/scan.h"
#include "binary/selection.h"
#include "commands/compare/binaries/report.h"

namespace kw::binary {
namespace {

constexpr std::size_t kMostFindings = 200;

// Our reports name their command first. A tool that sorts keys puts it first as well.
bool is_saved_report(std::string_view raw) {
  static const Pattern opening(R"re(^\s*\{[\s\S]*?"command"\s*:\s*"(inspect|port)")re");
  const std::string_view start = raw.substr(0, kSniffBytes);
  return looks_like_text(start) && opening.found_in(decode_text(start));
}

bool is_device_code(Bytes bytes) {
  const Format format = identify(bytes);
  return format == Format::unknown ? is_ptx(bytes) : format != Format::compressed_file || is_tarball(bytes);
}

bool holds_images(const fs::path& folder) {
  std::atomic<bool> found = false;
  const auto note_and_decline = [&](const Image& /*image*/) {
    found = true;
    return false;
  };
  scan_files({folder}, {.wanted = note_and_decline});
  return found;
}

Inventory read_saved(const fs::path& path, std::string_view text, Report& report) {
  try {
    const Json saved = Json::parse(text);
    if (saved["schema"].integer() != kSchemaVersion) fail("its \"schema\" is not {}", kSchemaVersion);
    Inventory inventory = read_inventory(saved);
    if (std::ranges::count(inventory.images, true, &Image::damaged) > 0) {
      report.findings.push_back(make_finding(
          "inspect.corrupt", "the report was made from a damaged binary, so it lacks some kernels",
          {.file = path}));
    }
    return inventory;
  } catch (const Error& error) {
    throw error.in(path.string());
  }
}

Inventory take(Scan scan, Report& report) {
  std::ranges::move(scan.findings, std::back_inserter(report.findings));
  std::ranges::move(scan.skipped, std::back_inserter(report.skipped));
  report.incomplete |= scan.incomplete;
  return std::move(scan.inventory);
}

Inventory read_build(const fs::path& path, Report& report) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    const MappedFile file(path);
    if (is_saved_report(file.text())) return read_saved(path, file.text(), report);
    if (!fs::is_regular_file(path, ignored)) return take(scan_bytes(file.bytes(), path), report);
  }
  return take(scan_files({path}), report);
}

std::vector<Difference> differences_in(const Pairing& pairing) {
  std::vector<Difference> differences;
  for (const KernelPair& pair : pairing.pairs) {
    Difference difference{pair, changes_in(pair)};
    difference.params_differ =
        pair.before->params && pair.after->params && !same_layout(*pair.before->params, *pair.after->params);
    if (difference.is_any() || pairing.across) differences.push_back(std::move(difference));
  }
  // New spills matter most, then lost occupancy, then any other loss.
  const auto gravity = [](const Difference& difference) {
    std::array<double, 3> losses{};
    for (const Change& change : difference.changes) {
      const std::string_view gate = change.measure->gate;
      double& loss = losses.at(gate == "spills" ? 0 : (gate == "occupancy" ? 1 : 2));
      loss = std::max(loss, change.loss() / std::max(change.before, 1.0));
    }
    return losses;
  };
  std::ranges::stable_sort(differences, std::greater{}, gravity);
  return differences;
}

// A frame with no marked spills has no figure to compare. If it grew and now has marks, those are new.
std::optional<Change> first_marked_spills(const KernelPair& pair) {
  const auto& [before, after] = pair;
  const auto bytes = spill_bytes(*after);
  if (before->vendor != Vendor::nvidia || after->vendor != Vendor::nvidia || spill_bytes(*before) || !bytes ||
      !before->stack_bytes || after->stack_bytes <= before->stack_bytes) {
    return std::nullopt;
  }
  return Change{&*std::ranges::find(all_measures(), "spill_bytes", &Measure::key), 0,
                static_cast<double>(*bytes)};
}

class Verdicts {
 public:
  Verdicts(const Gate& gate, const BuildComparison& comparison, Report& report)
      : gate_(gate), comparison_(comparison), report_(report) {}

  void apply() {
    check_changes();
    check_each_kernel();
    for (const Kernel* kernel : comparison_.pairing.removed) {
      if (gate_.watches("missing")) object(*kernel, "it is gone");
    }
    if (objections_ > kMostFindings) {
      report_.findings.push_back(make_finding(
          "inspect.regression", fmt::format("and {}", count_of(objections_ - kMostFindings, "more kernel"))));
    }
    for (const auto& [word, kernels] : unjudged_) {
      report_.skipped.push_back({fmt::format("--fail-on {} for {}", word, count_of(kernels, "kernel")),
                                 "the builds do not give comparable figures"});
    }
    for (const std::string_view word : gate_.named()) {
      const bool has_pairs = !comparison_.pairing.pairs.empty();
      if (with_figures_.contains(word) || (!has_pairs && gate_.needs_a_baseline())) continue;
      report_.findings.push_back(make_finding(
          "inspect.nothing-judged",
          fmt::format("--fail-on {} judged no kernel, since none has a figure that can be compared", word)));
    }
  }

 private:
  void object(const Kernel& kernel, const std::string& what) {
    if (++objections_ > kMostFindings) return;
    report_.findings.push_back(make_finding("inspect.regression", fmt::format("on {}, {}", kernel.arch, what),
                                            {.file = comparison_.after.name, .kernel = kernel.name}));
  }

  void check_changes() {
    for (const Difference& difference : comparison_.differences) {
      std::vector<std::string> objections;
      for (const Change& change : difference.changes) {
        if (gate_.objects_to(change)) objections.push_back(change.text());
      }
      if (const auto spills = first_marked_spills(difference.pair); spills && gate_.objects_to(*spills))
        objections.push_back(fmt::format("spill bytes ? → {} in a larger stack frame",
                                         value_text(*spills->measure, spills->after)));
      if (!objections.empty()) object(*difference.pair.after, join(objections, ", "));
    }
    for (const KernelPair& pair : comparison_.pairing.pairs) {
      for (const std::string_view word : gate_.blind_spots(pair)) ++unjudged_[word];
      for (const Measure& measure : all_measures()) {
        if (!measure.is_portable && pair.before->vendor != pair.after->vendor) continue;
        if (gate_.named().contains(measure.gate) && !with_figures_.contains(measure.gate) &&
            (measure.value_of(*pair.after) || (measure.gate == "spills" && may_spill(*pair.after))))
          with_figures_.insert(measure.gate);
      }
    }
  }

  void check_each_kernel() {
    const std::set<const Kernel*> added(comparison_.pairing.added.begin(), comparison_.pairing.added.end());
    for (const Kernel& kernel : comparison_.after.inventory.kernels) {
      const Check check = gate_.check(kernel, added.contains(&kernel));
      if (!check.objections.empty()) object(kernel, join(check.objections, "; "));
      for (const std::string_view word : check.unknown) ++unjudged_[word];
      with_figures_.insert(check.judged.begin(), check.judged.end());
    }
  }

  const Gate& gate_;
  const BuildComparison& comparison_;
  Report& report_;
  std::size_t objections_ = 0;
  std::map<std::string_view, std::uint64_t> unjudged_;
  std::set<std::string_view> with_figures_;
};

}  // namespace

bool is_comparable(const fs::path& path) {
  std::error_code error;
  try {
    if (fs::is_directory(path, error)) return holds_images(path);
    if (!fs::is_regular_file(path, error)) return false;
    const MappedFile file(path);
    return is_device_code(file.bytes()) || is_saved_report(file.text());
  } catch (const Error&) {
    return false;  // whoever reads it next will say why
  }
}

Report compare_binaries(const std::vector<fs::path>& paths, const CompareOptions& options) {
  const Gate gate(options.fail_on);
  if (paths.size() > 2 || (paths.size() == 1 && gate.needs_a_baseline())) {
    throw Error("binaries are compared two at a time: give OLD and NEW",
                "one alone can be held to limits, such as --fail-on max-registers=128");
  }
  const Selection selection(options.kernel, {});
  const auto comparison = std::make_shared<BuildComparison>();
  Report report{.payload = comparison};
  comparison->top = options.top;
  comparison->is_alone = paths.size() == 1;
  comparison->before = {paths.front(), read_build(paths.front(), report)};
  comparison->after =
      comparison->is_alone ? comparison->before : Build{paths[1], read_build(paths[1], report)};
  for (Build* build : {&comparison->before, &comparison->after}) {
    if (build->inventory.kernels.empty() && report.findings.empty()) fail("{} holds no kernels", build->name);
    selection.keep_kernels(build->inventory);
  }
  comparison->pairing = pair_kernels(comparison->before.inventory, comparison->after.inventory);
  comparison->differences = differences_in(comparison->pairing);
  Verdicts(gate, *comparison, report).apply();

  if (comparison->pairing.pairs.empty()) {
    Finding finding =
        make_finding("inspect.nothing-in-common", selection.narrows_kernels()
                                                      ? "--kernel selects no kernel that both builds have"
                                                      : "no kernel is in both builds");
    if (gate.is_set() && gate.needs_a_baseline()) finding.severity = Severity::error;
    report.findings.push_back(std::move(finding));
  }
  comparison->gate_failed = gate.is_set() && count_findings(report, Severity::error) > 0;
  return report;
}

}  // namespace kw::binary
