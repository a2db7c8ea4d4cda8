#include "commands/triage/stages.h"

#include <algorithm>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/triage/host_steps.h"

namespace kw::triage {
namespace {

// For dimensions given at launch: one that leaves a partial tile, and one for a kernel that forbids that.
constexpr std::int64_t kSymbolValues[] = {136, 256};
constexpr std::uint64_t kMostCheckSteps = 10'000'000;

Touched touched_by(const ascend::TensorUse& tensor, const Ranges& ranges) {
  if (!tensor.exact || !tensor.elements) return {.doubt = "`check` could not tell it exactly"};
  // What lies past the end is check.out-of-bounds, and is reported as that.
  return {without(ranges, {{INT64_MIN, 0}, {*tensor.elements, INT64_MAX}})};
}

}  // namespace

Stages::Stages(const fs::path& folder, const Lowering& lowering)
    : folder_(folder),
      lowering_(lowering),
      source_(read_recorded(folder, lowering.source)),
      dialect_(ascend::detect_dialect(source_)) {
  stages_.push_back({{lowering.id}, lowering.steps.front().before.text});
  const std::vector<bool> on_host = host_steps(folder, lowering);
  for (std::size_t i = 0; i < lowering.steps.size(); ++i) {
    const Step& step = lowering.steps[i];
    if (!on_host[i] && step.changed_the_ir() && !step.after.text.empty())
      stages_.push_back({{lowering.id, i, step.name}, step.after.text});
  }
  if (is_for_ascend()) stages_.push_back({{lowering.id, {}, kCodeGeneration}, lowering.source});
  find_signature();
  // `check` compiles the generated source, and can read the last IR without a compiler.
  if (is_for_ascend() && dialect_ != ascend::Dialect::c_api && !verdict(size() - 1).trouble.empty()) {
    source_trouble_ = verdicts_.extract(size() - 1).mapped().trouble;
    stages_.pop_back();
  }
}

void Stages::find_signature() {
  const std::string input = text(reference());
  for (const std::int64_t value : kSymbolValues) {
    try {
      const auto functions = tir::parse_functions(input);
      const tir::Signature signature = tir::signature_of(functions, value);
      if (!is_for_ascend()) tir::find_accesses(functions, signature);
      signature_ = signature;
      return;
    } catch (const Error& error) {
      signature_trouble_ = error.what();
    }
  }
}

std::optional<std::size_t> Stages::first_stage_after(std::string_view pass) const {
  const auto step = std::ranges::find(lowering_.steps, pass, &Step::name);
  if (step == lowering_.steps.end()) return std::nullopt;
  const auto position = static_cast<std::size_t>(step - lowering_.steps.begin());
  return std::ranges::count_if(
      stages_, [&](const Stage& stage) { return stage.maker.step && *stage.maker.step <= position; });
}

bool Stages::is_before(std::size_t stage, std::string_view pass) const {
  return stage < first_stage_after(pass).value_or(0);
}

std::vector<std::size_t> Stages::results() const {
  const std::size_t last = stages_.size() - 1;
  const auto is_split = [](const Stage& stage) {
    return stage.maker.pass == "tl.LowerHopperIntrin" || stage.maker.pass == "tl.SplitHostDevice";
  };
  const auto split = std::ranges::find_if(stages_, is_split);
  if (is_for_ascend() || split == stages_.end()) return {last};
  const std::size_t whole = split - stages_.begin() - 1;
  const bool runs_on_host = !contains(text(whole), "T.launch_thread");
  if (runs_on_host || (signature_ && signature_->host_steers)) return {whole};
  return {last, whole};
}

// The printer numbers a tensor called R or I, since it has uses of its own for those names.
std::string Stages::name_in_source(const std::string& tensor) const {
  const std::string plain(tir::without_number(tensor));
  return !contains(source_, " " + tensor) && contains(source_, " " + plain) ? plain : tensor;
}

ascend::CheckResult Stages::check(std::size_t stage, ascend::CheckOptions options) const {
  static const Pattern launch(R"(T\.launch_thread\("blockIdx\.x", (\d+)\))");
  options.max_steps = kMostCheckSteps;
  options.compilations = compilations_;
  const bool is_source = stages_[stage].file == lowering_.source;
  if (is_source && dialect_ != ascend::Dialect::c_api) {
    for (const auto& [name, size] :
         ascend::tensor_sizes_in_tir(text(stage - 1), stages_[stage - 1].file, options.values))
      options.sizes[name_in_source(name)] = size;
  } else if (is_source && signature_ && signature_->symbols.size() == options.values.size()) {
    for (const auto& [name, tensor] : signature_->tensors) {
      if (!tensor.shape.empty()) options.sizes[name_in_source(name)] = tensor.elements;
    }
    const std::string input = text(reference());
    if (const auto blocks = launch.search(input)) options.blocks = parse_integer((*blocks)[1]);
  }
  return ascend::check_kernels(text(stage), folder_ / stages_[stage].file, options);
}

Footprint Stages::footprint_by_check(std::size_t stage) const {
  ascend::CheckOptions options{.footprints = true, .footprints_only = true};
  if (signature_) {
    for (const std::string& symbol : signature_->symbols) options.values[symbol] = signature_->symbol_value;
  }
  const ascend::CheckResult result = check(stage, options);
  if (result.kernels.size() != 1) fail("it holds {}", count_of(result.kernels.size(), "kernel"));
  Footprint footprint;
  for (const ascend::TensorUse& tensor : result.kernels.front().tensors)
    footprint[name_in_source(tensor.name)] = {touched_by(tensor, tensor.read),
                                              touched_by(tensor, tensor.written)};
  return footprint;
}

const Extent& Stages::extent(std::size_t stage) {
  const auto [place, is_new] = extents_.try_emplace(stage);
  Extent& extent = place->second;
  if (!is_new) return extent;
  try {
    // For the 950, only the generated source is `check`'s to read.
    if (is_for_ascend() && (dialect_ != ascend::Dialect::c_api || stage + 1 == size())) {
      extent.footprint = footprint_by_check(stage);
    } else if (signature_) {
      extent.footprint = footprint_of(text(stage), *signature_);
    } else {
      extent.trouble = signature_trouble_;
    }
  } catch (const Error& error) {
    extent.trouble = error.what();
  }
  return extent;
}

// Symbols get no value here: the kernel may be right only for the sizes that its caller keeps to.
const Verdict& Stages::verdict(std::size_t stage) {
  const auto [place, is_new] = verdicts_.try_emplace(stage);
  Verdict& verdict = place->second;
  if (!is_new || !is_for_ascend()) return verdict;
  const bool orders_scalars_itself = lowering_.is_on("tl.ascend_auto_sync_vs");
  ascend::CheckOptions options{.compiler_sync = !orders_scalars_itself};
  options.pending_is_known = true;
  options.pending.core_sync = (lowering_.is_on(kAutoSync) && is_before(stage, "tl.AscendSyncInsert")) ||
                              (orders_scalars_itself && is_before(stage, "tl.AscendSyncInsertVS"));
  options.pending.cross_core_sync =
      lowering_.is_on(kCombine) && lowering_.is_on(kCrossCoreSync) && is_before(stage, "tl.CombineCV");
  try {
    ascend::CheckResult result = check(stage, options);
    verdict = {.faults = std::move(result.findings), .skipped = std::move(result.skipped)};
  } catch (const Error& error) {
    verdict.trouble = error.what();
  }
  return verdict;
}

}  // namespace kw::triage
