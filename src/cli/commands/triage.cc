#include "commands/triage/triage.h"

#include "cli/commands.h"
#include "render/render.h"

namespace kw::cli {
namespace {

void add_to_bundle(const fs::path& file, const Report& report, void (*render)(const Report&, Output&)) {
  Output out;
  render(report, out);
  write_file(file, out.take());
}

Report run_triage(const Arguments& arguments) {
  const triage::Options options{.command = arguments.operands(),
                                .bundle = arguments.text("bundle"),
                                .core = arguments.text("core"),
                                .from = arguments.text("from"),
                                .baseline = arguments.text("baseline"),
                                .edited_source = arguments.text("aot"),
                                .source = arguments.text("source"),
                                .debugger = arguments.text("debugger"),
                                .timeout_seconds = *arguments.number("timeout", 0.01, 1e7),
                                .lower_only = arguments.has("lower-only"),
                                .assume_npu = arguments.has("assume-npu"),
                                .isolate = !arguments.has("no-isolate"),
                                .use_device = !arguments.has("no-device"),
                                .shrink = arguments.has("shrink"),
                                .patch = arguments.text("fix"),
                                .build = arguments.text("build"),
                                .reruns = arguments.integer("reruns", 1),
                                .assume_yes = arguments.has("yes"),
                                .recover = arguments.has("recover")};
  auto [report, bundle] = triage::run(options);
  report.command = arguments.command().name;
  if (bundle) {
    add_to_bundle(*bundle / "report.json", report, render::json);
    add_to_bundle(*bundle / "report.md", report, render::markdown);
  }
  return std::move(report);
}

}  // namespace

Command triage_command() {
  return {
      .name = "triage",
      .question = "Which compiler pass broke, and does this patch cure it?",
      .description =
          "Runs a command and reports how it crashed, hung or failed. For TileLang and TileLang-Ascend it "
          "also records the IR around every pass, interprets it to find wrong values, names the pass at "
          "fault, and replays it alone. With --fix it "
          "applies a patch, rebuilds and reruns, and undoes the patch unless that cures the failure.",
      .operands = {.name = "COMMAND…", .at_most = kAnyNumber, .is_program = true},
      .flags =
          {{.name = "bundle",
            .letter = 'o',
            .value = "DIR",
            .help =
                "Keep the IR, stacks and report here (else a temporary folder, kept if something is wrong)",
            .command_line_only = true},
           {.name = "timeout",
            .value = "SECONDS",
            .help = "Call it a hang after this long",
            .fallback = "600"},
           {.name = "lower-only", .help = "Stop before the device compiler; needs no NPU or GPU"},
           {.name = "assume-npu", .help = "Lower as TileLang-Ascend does on a machine that has an NPU"},
           {.name = "baseline",
            .value = "DIR",
            .help = "Name the first pass that departs from this good run's bundle"},
           {.name = "no-isolate", .help = "Do not replay the pass or try the pass switches"},
           {.name = "no-device", .help = "Do not run the compiled kernels on this machine's NVIDIA GPU"},
           {.name = "shrink", .help = "Write a small script that fails in the same pass, in the same way"},
           {.name = "from",
            .value = "DIR",
            .help = "Examine the kernels in this bundle instead of running a command",
            .command_line_only = true},
           {.name = "aot",
            .value = "FILE",
            .help = "Also run with this edited copy of a generated source",
            .command_line_only = true},
           {.name = "core",
            .value = "FILE",
            .help = "Read a core dump instead of running the command",
            .command_line_only = true},
           {.name = "debugger",
            .value = "PROGRAM",
            .help = "The debugger: gdb, cuda-gdb, a path, or none",
            .command_line_only = true},
           {.name = "fix",
            .value = "FILE",
            .help = "Try this patch, and undo it unless it cures the failure",
            .command_line_only = true},
           {.name = "source",
            .value = "DIR",
            .help = "The source tree; a patch can change nothing outside it",
            .command_line_only = true},
           {.name = "build",
            .value = "CMD",
            .help =
                "The shell command that rebuilds, run in the source tree (else make -j in its build folder)",
            .command_line_only = true},
           {.name = "reruns",
            .value = "N",
            .help = "How often the patched command must pass (else 5, or more if it fails only at times)",
            .command_line_only = true},
           {.name = "yes",
            .letter = 'y',
            .help = "Apply the patch, or run the build command of a journal from elsewhere, without asking",
            .command_line_only = true},
           {.name = "recover", .help = "Finish a fix that was interrupted", .command_line_only = true}},
      .examples = {{"kernwright triage -- python kernel.py", "Find the pass that fails"},
                   {"kernwright triage --lower-only -- python kernel.py", "The same, with no device"},
                   {"kernwright triage --fix null-check.patch --source ~/tilelang -- python kernel.py",
                    "Keep a patch only if it cures the failure"}},
      .run = run_triage};
}

}  // namespace kw::cli
