#include "triage/stages.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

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
      dialect_(ascend::detect_dialect(read_recorded(folder, lowering.source))) {
  stages_.push_back({{lowering.id}, lowering.steps.front().before.text});
  bool on_host = false;
  for (std::size_t i = 0; i < lowering.steps.size(); ++i) {
    const Step& step = lowering.steps[i];
    // A filter leaves the host's half of the module or the device's, and later passes work on that.
    if (step.name.ends_with(".Filter") && !step.after.text.empty())
      on_host = !contains(read_recorded(folder, step.after.text), "T.launch_thread");
    if (!on_host && step.changed_the_ir() && !step.after.text.empty())
      stages_.push_back({{lowering.id, i, step.name}, step.after.text});
  }
  if (is_for_ascend()) stages_.push_back({{lowering.id, {}, "code generation"}, lowering.source});
  find_signature();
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

Reading Stages::check(std::size_t stage) const {
  const bool orders_scalars_itself = lowering_.is_on("tl.ascend_auto_sync_vs");
  ascend::CheckOptions options{
      .compiler_sync = !orders_scalars_itself, .footprints = true, .max_steps = kMostCheckSteps};
  options.pending.core_sync = (lowering_.is_on(kAutoSync) && is_before(stage, "tl.AscendSyncInsert")) ||
                              (orders_scalars_itself && is_before(stage, "tl.AscendSyncInsertVS"));
  options.pending.cross_core_sync =
      lowering_.is_on(kCombine) && lowering_.is_on(kCrossCoreSync) && is_before(stage, "tl.CombineCV");
  if (signature_) {
    for (const std::string& symbol : signature_->symbols) options.values[symbol] = signature_->symbol_value;
  }
  if (stages_[stage].file == lowering_.source) {
    const bool has_own_tir = dialect_ != ascend::Dialect::c_api;
    if (has_own_tir)
      options.sizes = ascend::tensor_sizes_in_tir(text(stage - 1), stages_[stage - 1].file, options.values);
  }
  ascend::CheckResult result = ascend::check_kernels(text(stage), folder_ / stages_[stage].file, options);
  Reading reading{.faults = std::move(result.findings), .skipped = std::move(result.skipped)};
  if (result.kernels.size() != 1) return reading;
  for (const ascend::TensorUse& tensor : result.kernels.front().tensors)
    reading.footprint[tensor.name] = {touched_by(tensor, tensor.read), touched_by(tensor, tensor.written)};
  return reading;
}

const Reading& Stages::read(std::size_t stage) {
  const auto [place, is_new] = readings_.try_emplace(stage);
  Reading& reading = place->second;
  if (!is_new) return reading;
  try {
    if (is_for_ascend()) {
      reading = check(stage);
    } else if (signature_) {
      reading.footprint = footprint_of(text(stage), *signature_);
    } else {
      reading.trouble = signature_trouble_;
    }
  } catch (const Error& error) {
    reading.trouble = error.what();
  }
  return reading;
}

}  // namespace kw::triage
