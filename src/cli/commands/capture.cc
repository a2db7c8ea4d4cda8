#include "commands/capture/capture.h"

#include "cli/commands.h"

namespace kw::cli {
namespace {

Report run(const Arguments& arguments) {
  return capture::run({.command = arguments.operands(),
                       .output = arguments.text("output"),
                       .kernel = arguments.text("kernel"),
                       .skip = *arguments.integer("skip"),
                       .count = *arguments.integer("count", 1),
                       .is_whole = arguments.has("whole")});
}

}  // namespace

Command capture_command() {
  return {
      .name = "capture",
      .question = "Take this kernel out of my program, with its data",
      .description =
          "Runs an unmodified CUDA program on an NVIDIA GPU, and saves launches for `replay`: the code, the "
          "shape, the "
          "arguments, and the memory that each touches, before and after. Each is replayed once, and one "
          "that does not "
          "come back right is refused with the reason. The file holds your data, so only you can read it.",
      .operands = {.name = "COMMAND…", .at_least = 1, .at_most = kAnyNumber, .is_program = true},
      .flags =
          {{.name = "kernel",
            .letter = 'k',
            .value = "REGEX",
            .help = "Save only kernels whose name matches"},
           {.name = "output",
            .letter = 'o',
            .value = "FILE",
            .help = "Save them here, not in the first free launches.kwcap, launches-2.kwcap, …",
            .command_line_only = true},
           {.name = "skip",
            .value = "N",
            .help = "Let this many launches of each kernel pass first",
            .fallback = "0"},
           {.name = "count", .value = "N", .help = "Save this many launches of each kernel", .fallback = "1"},
           {.name = "whole",
            .help = "Trace no accesses, and save each allocation that the arguments lead to",
            .command_line_only = true}},
      .examples = {{"kernwright capture -k softmax -o softmax.kwcap -- python train.py",
                    "The first launch of a kernel"},
                   {"kernwright capture -k attention --skip 100 --count 3 -- ./app",
                    "Three launches, after the warm-up"}},
      .exports_csv = true,
      .run = run,
  };
}

}  // namespace kw::cli
