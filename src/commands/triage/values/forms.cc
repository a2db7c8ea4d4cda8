#include "commands/triage/values/forms.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "commands/triage/host_steps.h"

namespace kw::triage {

std::string_view LoadedForm::line(std::uint32_t number) const {
  const auto lines = split_lines(text);
  return number >= 1 && number <= lines.size() ? trim(lines[number - 1]) : "";
}

Forms::Forms(fs::path folder, const Lowering& lowering, values::LoweringStage first)
    : folder_(std::move(folder)), lowering_(lowering) {
  const auto& steps = lowering.steps;
  first.guards_pending = !lowering.is_on("tl.disable_safe_memory_legalize");
  Form form{{lowering.id}, steps.front().before.text, {}, std::move(first)};
  forms_.push_back(form);
  auto barrier_passes = std::ranges::count(steps, "tl.ThreadSync", &Step::name);
  const std::vector<bool> on_host = host_steps(folder_, lowering);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.after.text.empty() || on_host[i]) continue;
    bool* const settled = step.name == "tl.LowerTileOp"                ? &form.stage.tiles_pending
                          : step.name == "tl.LegalizeSafeMemoryAccess" ? &form.stage.guards_pending
                          : step.name == "tl.InferAllocScope"          ? &form.stage.scopes_pending
                          : step.name == "tl.ThreadSync" && --barrier_passes == 0
                              ? &form.stage.barriers_pending
                              : nullptr;
    if (settled != nullptr) *settled = false;
    // Where the compiler is to add no barriers, the kernel has all of them once it has its threads.
    if (!form.stage.tiles_pending && lowering.is_on(kNoBarriers)) form.stage.barriers_pending = false;
    if (step.name.ends_with(".MakePackedAPI") && form.host_file.empty()) form.host_file = form.file;
    if (!step.changed_the_ir() && settled == nullptr) continue;
    form.maker = {lowering.id, i, step.name};
    form.file = step.after.text;
    forms_.push_back(form);
  }
  // What no pass has given by now never comes: a patch may have dropped that pass from the pipeline.
  if (values::LoweringStage& stage = form.stage;
      !lowering.source.empty() && !stage.is_for_ascend && (stage.guards_pending || stage.barriers_pending)) {
    form.maker = {lowering.id, {}, stage.barriers_pending ? "tl.ThreadSync" : "tl.LegalizeSafeMemoryAccess"};
    stage.guards_pending = stage.barriers_pending = false;
    forms_.push_back(form);
  }
  if (!lowering.source.empty() && !form.stage.is_for_ascend &&
      contains(read_recorded(folder_, form.file), R"(T.tvm_storage_sync("warp"))") &&
      !contains(read_recorded(folder_, lowering.source), "__syncwarp")) {
    form.maker = {lowering.id, {}, kCodeGeneration};
    form.stage.drops_warp_barriers = true;
    forms_.push_back(form);
  }
  loaded_.resize(forms_.size());
}

const LoadedForm& Forms::load(std::size_t form) {
  std::unique_ptr<LoadedForm>& loaded = loaded_.at(form);
  if (loaded) return *loaded;
  loaded = std::make_unique<LoadedForm>();
  try {
    loaded->text = read_recorded(folder_, forms_[form].file);
    if (!forms_[form].host_file.empty()) loaded->host_text = read_recorded(folder_, forms_[form].host_file);
    loaded->program = values::compile(loaded->text, forms_[form].stage, loaded->host_text);
  } catch (const Error& error) {
    loaded->trouble = error.what();
  }
  return *loaded;
}

void Forms::trust_engines() {
  for (Form& form : forms_) form.stage.engines_race = false;
  for (const auto& loaded : loaded_) {
    if (loaded && loaded->program) loaded->program->stage.engines_race = false;
  }
}

std::optional<std::size_t> Forms::after(std::string_view pass) const {
  const auto step = std::ranges::find(lowering_.steps, pass, &Step::name);
  if (step == lowering_.steps.end()) return std::nullopt;
  const auto position = static_cast<std::size_t>(step - lowering_.steps.begin());
  return std::ranges::count_if(
      forms_, [&](const Form& form) { return form.maker.step && *form.maker.step <= position; });
}

std::string Forms::name(std::size_t form) const {
  const Culprit& maker = forms_.at(form).maker;
  if (maker.step) return lowering_.steps.at(*maker.step).label();
  if (maker.pass == kCodeGeneration) return maker.pass;
  return form == 0 ? "the source" : maker.pass + " (which never ran)";
}

}  // namespace kw::triage
