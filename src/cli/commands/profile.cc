#include "commands/profile/profile.h"

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "base/command_line.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "commands/explain/explain.h"
#include "commands/profile/catalog.h"
#include "profiles/agent/attach.h"

namespace kw::cli {
namespace {

void refuse_beside(const Arguments& arguments, std::string_view flag,
                   std::initializer_list<std::string_view> others, std::string_view why) {
  for (const std::string_view other : others) {
    if (arguments.has(flag) && arguments.has(other)) fail("--{} does not go with --{}: {}", other, flag, why);
  }
}

void expect_consistent(const Arguments& arguments) {
  if (arguments.operands().empty() && !arguments.has("attach"))
    throw Error("there is no program to profile", "kernwright profile -- COMMAND");
  if (!arguments.operands().empty() && arguments.has("attach"))
    fail("give either --attach or a program to run");
  if (arguments.has("pm-sampling") && !arguments.operands().empty() &&
      parse_integer(arguments.operands().front()))
    fail("the interval goes with an equals sign: --pm-sampling={}", arguments.operands().front());
  if (arguments.has("duration") && !arguments.has("attach")) fail("--duration goes with --attach");
  refuse_beside(arguments, "attach", {"always-replay", "lines"},
                "nothing is run twice in a program that runs on");
  refuse_beside(arguments, "attach", {"between-hooks"}, "--duration says how long to record");
  refuse_beside(arguments, "attach", {"sudo"}, "a running program keeps the rights that it has");
  refuse_beside(arguments, "pm-sampling", {"metrics", "lines", "always-replay"},
                "both need the GPU's counters");
  if (arguments.text("set") != "none")
    refuse_beside(arguments, "pm-sampling", {"set"}, "both need the GPU's counters");
}

ProfileOptions options_from(const Arguments& arguments) {
  ProfileOptions options{.command = arguments.operands(),
                         .output = arguments.text("output").value_or(""),
                         .trace = arguments.text("trace"),
                         .set = *arguments.text("set"),
                         .kernel = arguments.text("kernel"),
                         .skip = *arguments.integer("skip"),
                         .count = *arguments.integer("count", 1),
                         .api_calls = !arguments.has("no-api"),
                         .lines = arguments.has("lines"),
                         .always_replay = arguments.has("always-replay"),
                         .between_hooks = arguments.has("between-hooks"),
                         .sudo = arguments.has("sudo")};
  options.load_interval_us = arguments.integer("pm-sampling", 5, 1'000'000);
  options.duration_seconds = *arguments.number("duration", 0.1, 86'400);
  if (const auto pid = arguments.integer("attach", 1)) {
    options.attach = static_cast<int>(*pid);
    options.command = command_to_attach_to(*options.attach);
  }
  if ((!options.api_calls || options.attach || options.load_interval_us) && !arguments.has("set"))
    options.set = "none";
  for (const std::string& list : arguments.texts("metrics")) {
    for (const std::string_view name : split(list, ',')) {
      if (!trim(name).empty()) options.metrics.emplace_back(trim(name));
    }
  }
  return options;
}

Report run(const Arguments& arguments) {
  if (arguments.has("list-sets")) return list_metric_sets(arguments.text("chip"));
  if (arguments.has("list-metrics")) return list_metrics(arguments.text("chip"));
  if (arguments.has("chip")) fail("--chip goes with --list-sets or --list-metrics");
  expect_consistent(arguments);

  const ProfileOptions options = options_from(arguments);
  explain::Options explaining{.top = static_cast<std::size_t>(*arguments.integer("top", 1)),
                              .details = arguments.has("details"),
                              .program = shown_command(options.command)};
  return profile(options,
                 [&](Run run, std::vector<LoadSample> load, std::optional<std::string> only_kernels) {
                   explaining.kernel = std::move(only_kernels);
                   return explain::explain_run(std::move(run), explaining, std::move(load));
                 });
}

}  // namespace

Command profile_command() {
  return {
      .name = "profile",
      .question = "Where does my program spend its GPU time, and why?",
      .description =
          "Runs an unmodified CUDA program, records its timeline, reads hardware counters once for each "
          "kernel "
          "and launch shape, and ends with the report of `explain`. The run is saved for `explain` and "
          "`compare`.",
      .operands = {.name = "COMMAND…", .at_most = kAnyNumber, .is_program = true},
      .flags =
          {
              {.name = "output",
               .letter = 'o',
               .value = "FILE",
               .help = "Save the run here, not in the first free run.kwrun, run-2.kwrun, …",
               .command_line_only = true},
              {.name = "set",
               .value = "SET",
               .help = "Which counters to read",
               .choices = {"none", "basic", "roofline", "detailed", "full"},
               .fallback = "basic"},
              {.name = "metrics",
               .value = "A,B",
               .help = "Read and show these metrics as well",
               .repeatable = true},
              {.name = "kernel",
               .letter = 'k',
               .value = "REGEX",
               .help = "Measure and show only kernels whose name matches"},
              {.name = "skip",
               .value = "N",
               .help = "Let this many launches of each kernel and shape pass first",
               .fallback = "0"},
              {.name = "count",
               .value = "N",
               .help = "Measure at most this many kernels in a process",
               .fallback = "500"},
              {.name = "lines", .help = "Find the source lines that stall (build with -lineinfo)"},
              {.name = "no-api",
               .help = "Record device work alone, at the least cost; counters then need --set"},
              {.name = "always-replay",
               .help =
                   "Replay each kernel's first launch, even where that could change the program's results",
               .command_line_only = true},
              {.name = "between-hooks",
               .help = "Record only between start_tracing and stop_tracing, or cudaProfilerStart and Stop"},
              {.name = "pm-sampling",
               .value = "US",
               .help = "Sample the load of the GPU and its links every US microseconds, in place of counters",
               .implied = "200"},
              {.name = "attach",
               .value = "PID",
               .help = "Record a running program of yours, and leave it running",
               .command_line_only = true},
              {.name = "duration",
               .value = "SECONDS",
               .help = "How long --attach records",
               .fallback = "10",
               .command_line_only = true},
              {.name = "top", .value = "N", .help = "Give this many kernels a full verdict", .fallback = "3"},
              {.name = "details", .help = "Show lesser causes and every number"},
              {.name = "trace",
               .value = "FILE",
               .help = "Also write the timeline for Perfetto",
               .command_line_only = true},
              {.name = "sudo",
               .help = "Get the right to read counters through sudo",
               .command_line_only = true},
              {.name = "list-sets", .help = "List the sets of counters", .command_line_only = true},
              {.name = "list-metrics", .help = "List every metric of the GPU", .command_line_only = true},
              {.name = "chip",
               .value = "CHIP",
               .help = "List for this chip, such as GH100, with no GPU at hand",
               .command_line_only = true},
          },
      .examples = {{"kernwright profile -- python train.py", "The timeline, and a verdict for each kernel"},
                   {"kernwright profile --kernel softmax --lines -- ./app",
                    "The lines where one kernel stalls"},
                   {"kernwright profile --attach 4242 --duration 5",
                    "Five seconds of a program that is running"},
                   {"kernwright profile --set none --trace out.json -- torchrun --nproc-per-node 8 train.py",
                    "Every rank's timeline, for Perfetto"}},
      .exports_csv = true,
      .run = run,
  };
}

}  // namespace kw::cli
