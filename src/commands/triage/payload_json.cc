#include <fmt/core.h>

#include "base/json_writer.h"
#include "commands/triage/payload.h"

namespace kw::triage {
namespace {

void write_frame(JsonWriter& json, const Frame& frame) {
  json.field_or_null("function", frame.function);
  json.field_or_null("file", frame.file);
  json.field("line", frame.line != 0 ? std::optional(frame.line) : std::nullopt);
  json.field_or_null("library", frame.library);
}

void write_stack(JsonWriter& json, std::string_view name, const Stack& stack) {
  json.objects(name, stack, [&](const Frame& frame) { write_frame(json, frame); });
}

void write_failure(JsonWriter& json, const Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  json.key("failure").object([&] {
    json.field("kind", to_string(failure.kind));
    json.field_or_null("signal", failure.signal);
    json.field("exit_status", failure.exit_status);
    json.field_or_null("fault_address",
                       failure.fault_address ? fmt::format("{:#x}", *failure.fault_address) : "");
    json.field_or_null("type", failure.type);
    json.field_or_null("message", failure.message);
    json.field_or_null("pass", diagnosis.culprit.pass);
    const Step* step = diagnosis.guilty_step();
    json.field("pass_occurrence", step != nullptr ? std::optional(step->occurrence) : std::nullopt);
    json.field_or_null("frames_from", !failure.native.empty()   ? failure.native_source
                                      : !failure.python.empty() ? "python"
                                                                : "");
    write_stack(json, "frames", failure.native.empty() ? failure.python : failure.native);
    write_stack(json, "python_frames", failure.python);
    json.objects("other_threads", failure.other_threads,
                 [&](const Stack& stack) { write_stack(json, "frames", stack); });
  });
}

void write_place(JsonWriter& json, std::string_view name, const Location& place) {
  if (place.file.empty()) return json.key(name).null();
  json.key(name).object([&] {
    json.field("file", place.file);
    json.field("line", place.line != 0 ? std::optional(place.line) : std::nullopt);
  });
}

void write_coverage(JsonWriter& json, const Diagnosis& diagnosis, const Lowering& lowering) {
  const auto found = diagnosis.compared.find(lowering.id);
  if (found == diagnosis.compared.end()) return json.key("values").null();
  const Coverage& coverage = found->second;
  json.key("values").object([&] {
    json.field("from", coverage.from);
    json.field("to", coverage.to);
    json.field("whole", coverage.is_whole);
    json.field("elements", coverage.elements);
    json.field("blocks_run", coverage.blocks_run);
    json.field("blocks", coverage.blocks);
    json.field("input_sets", coverage.input_sets);
  });
}

void write_device_run(JsonWriter& json, const Diagnosis& diagnosis, const Lowering& lowering) {
  const auto found = diagnosis.on_device.find(lowering.id);
  if (found == diagnosis.on_device.end()) return json.key("on_device").null();
  json.key("on_device").object([&] {
    json.field("device", found->second.device);
    json.field("elements", found->second.elements);
    json.field("largest_error", found->second.largest_error);
  });
}

void write_cause(JsonWriter& json, const Diagnosis& diagnosis) {
  if (!diagnosis.cause) return json.key("cause").null();
  const Finding& cause = *diagnosis.cause;
  const Step* step = diagnosis.guilty_step();
  json.key("cause").object([&] {
    json.field("class", class_of(cause));
    json.field("analysis", cause.message);
    json.field_or_null("kernel", cause.location.kernel);
    json.field_or_null("file", cause.location.file);
    json.field("line", cause.location.line != 0 ? std::optional(cause.location.line) : std::nullopt);
    json.field_or_null("property", diagnosis.broken_property);
    json.field_or_null("proposed_fix", cause.fix);
    json.field_or_null("ir_before", step != nullptr ? step->before.text : "");
    json.field_or_null("ir_after", step != nullptr ? step->after.text : "");
    json.field_or_null("ir_diff", diagnosis.ir_diff);
    json.field_or_null("reproducer", diagnosis.reproducer);
    json.field_or_null("shrunk", diagnosis.shrunk);
    write_place(json, "kernel_place", diagnosis.kernel_place);
    write_place(json, "compiler_place", diagnosis.compiler_place);
  });
}

void write_environment(JsonWriter& json, const Diagnosis& diagnosis) {
  const PassTrace& trace = diagnosis.capture.trace;
  json.key("environment").object([&] {
    json.key("variables").object([&] {
      for (const auto& [name, value] : diagnosis.variables) json.field(name, value);
    });
    if (!trace.tilelang) return json.key("tilelang").null();
    const Installation& tilelang = *trace.tilelang;
    const auto python = trace.processes.find(tilelang.pid);
    json.key("tilelang").object([&] {
      json.field("flavour", tilelang.is_fork ? "tilelang-ascend" : "tilelang");
      json.field_or_null("version", tilelang.version);
      json.field("package", tilelang.package);
      json.field("libraries", tilelang.libraries);
      json.field_or_null("script", tilelang.script);
      json.field_or_null("python", python != trace.processes.end() ? python->second.executable : "");
    });
  });
}

void write_kernels(JsonWriter& json, const Diagnosis& diagnosis) {
  json.objects("kernels", diagnosis.capture.trace.lowerings, [&](const Lowering& lowering) {
    json.field("name", lowering.kernel);
    json.field_or_null("target", lowering.target);
    json.field_or_null("source", lowering.source);
    write_coverage(json, diagnosis, lowering);
    write_device_run(json, diagnosis, lowering);
    json.objects("passes", lowering.steps, [&](const Step& step) {
      json.field("name", step.name);
      json.field_or_null("before", step.before.text);
      json.field_or_null("after", step.after.text);
    });
  });
}

void write_fix(JsonWriter& json, const FixResult& fix) {
  json.key("fix").object([&] {
    json.field("outcome", fix.outcome == FixOutcome::kept          ? "kept"
                          : fix.outcome == FixOutcome::rolled_back ? "rolled-back"
                                                                   : "not-applied");
    json.field("reason", fix.reason);
    json.field("files", fix.files);
    json.field_or_null("diff", fix.diff);
    json.objects("steps", fix.steps, [&](const FixStep& step) {
      json.field("name", step.name);
      json.field("ok", step.ok);
      json.field("detail", step.detail);
    });
    json.field("rebuilt_libraries", fix.rebuilt_libraries);
    json.field_or_null("ir_diff", fix.ir_diff);
    json.field_or_null("source_diff", fix.source_diff);
    if (!fix.rerun) return json.key("rerun").null();
    json.key("rerun").object([&] {
      write_failure(json, *fix.rerun);
      write_cause(json, *fix.rerun);
    });
  });
}

}  // namespace

void TriagePayload::write_json(JsonWriter& json) const {
  json.field("argv", command);
  json.field_or_null("bundle", bundle ? bundle->string() : "");
  if (diagnosis) {
    write_failure(json, *diagnosis);
    write_cause(json, *diagnosis);
    write_environment(json, *diagnosis);
    write_kernels(json, *diagnosis);
    json.objects("experiments", diagnosis->experiments, [&](const Experiment& experiment) {
      json.field("kind", experiment.kind);
      json.field("change", experiment.change);
      json.field("outcome", experiment.outcome);
      json.field("detail", experiment.detail);
    });
  } else {
    json.key("failure").null();
  }
  json.objects("next_steps", next_steps, [&](const NextStep& step) {
    json.field("why", step.why);
    json.field("argv", step.argv);
  });
  if (!fix) return json.key("fix").null();
  write_fix(json, *fix);
}

}  // namespace kw::triage
