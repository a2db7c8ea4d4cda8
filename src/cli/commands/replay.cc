#include "commands/replay/replay.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "commands/explain/explanation.h"
#include "commands/profile/profile.h"

namespace kw::cli {
namespace {

// The kernels' verdicts alone: the timeline around them is the replayer's, and says nothing of the program.
class KernelVerdicts final : public Payload {
 public:
  explicit KernelVerdicts(Run run) : explanation_(std::move(run), {}, {}) {}

  void write_json(JsonWriter& json) const override { explanation_.write_json(json); }
  void lay_out(Layout& page) const override {
    for (std::size_t i = 0; i < std::min(explanation_.kernels.size(), explanation_.options.top); ++i)
      explain::lay_out_kernel(explanation_, explanation_.kernels[i], page);
  }
  std::string summary() const override { return {}; }

 private:
  explain::Explanation explanation_;
};

Report verdicts_for(const std::vector<std::string>& command) {
  const TempDir folder;
  std::shared_ptr<const Payload> verdicts;
  const Report profiled = profile({.command = command,
                                   .output = folder.path() / "run.kwrun",
                                   .count = 500,
                                   .lines = true,
                                   .always_replay = true},
                                  [&](Run run, const auto& /*load*/, const auto& /*pattern*/) {
                                    verdicts = std::make_shared<KernelVerdicts>(std::move(run));
                                    return Report{.payload = verdicts};
                                  });
  Report report{.payload = verdicts, .skipped = profiled.skipped};
  for (const Finding& finding : profiled.findings) {
    if (finding.severity != Severity::note)
      report.skipped.push_back({"a part of the verdict", finding.message});
  }
  return report;
}

std::vector<captures::TypeChoice> types_in(const Arguments& arguments) {
  std::vector<captures::TypeChoice> choices;
  for (const std::string& list : arguments.texts("type")) {
    for (const std::string_view choice : split(list, ',')) {
      const std::vector<std::string_view> sides = split(choice, '=');
      if (sides.size() != 2 || captures::find_type(to_lower(trim(sides[1]))) == nullptr) {
        std::vector<std::string_view> names;
        for (const captures::ElementType& type : captures::element_types()) names.push_back(type.name);
        throw Error(fmt::format("--type {} is not BUFFER=TYPE, as in 2=f16", choice),
                    "the types are " + join(names, ", "));
      }
      choices.push_back({std::string(trim(sides[0])), to_lower(trim(sides[1]))});
    }
  }
  return choices;
}

std::vector<std::string> kept_in(const Arguments& arguments) {
  std::vector<std::string> keys;
  for (const std::string& list : arguments.texts("keep")) {
    for (const std::string_view key : split(list, ',')) keys.emplace_back(trim(key));
  }
  return keys;
}

Report run(const Arguments& arguments) {
  replay::Options options{
      .capture = arguments.operands().front(),
      .kernel = arguments.text("kernel"),
      .source = arguments.text("source"),
      .entry = arguments.text("entry"),
      .target = arguments.text("target"),
      .sweeps = arguments.texts("sweep"),
      .shape = {arguments.text("grid"), arguments.text("block"), arguments.text("shared"),
                arguments.texts("define")},
      .types = types_in(arguments),
      .kept = kept_in(arguments),
      .tolerance = arguments.number("tolerance", 0, 1),
      .perturbs = !arguments.has("no-perturb"),
      .sampled_blocks = static_cast<std::uint64_t>(arguments.integer("sample", 1).value_or(0)),
      .timeout_seconds = static_cast<std::uint32_t>(arguments.integer("timeout", 1).value_or(0))};
  for (const std::string& folder : arguments.texts("include"))
    options.compiler_flags.push_back("-I" + folder);
  for (const std::string& macro : arguments.texts("define")) options.compiler_flags.push_back("-D" + macro);
  std::ranges::move(arguments.texts("nvcc-flag"), std::back_inserter(options.compiler_flags));

  if (options.target && !options.source)
    throw Error("--target needs --source",
                "a capture holds NVIDIA's machine code, so the kernel is ported from its source");
  if (!options.source && (options.entry || arguments.has("nvcc-flag")))
    fail("--entry and --nvcc-flag need --source");
  if (options.sampled_blocks != 0 && !options.target)
    fail("--sample is for the emulator, so it needs --target");
  if (options.target && arguments.has("explain"))
    fail("--explain reads NVIDIA's counters, so it cannot go with --target");
  if (arguments.has("explain") || (!options.has_trials() && !arguments.has("no-explain")))
    options.profiler = verdicts_for;
  return replay::run(options);
}

std::vector<Flag> flags() {
  return {
      {.name = "source",
       .value = "FILE",
       .help = "Run the kernel of this CUDA source, PTX or cubin in place of the captured one",
       .command_line_only = true},
      {.name = "target",
       .value = "GPU",
       .help = "Port the source, and run it on this AMD GPU, real or emulated",
       .command_line_only = true},
      {.name = "kernel", .letter = 'k', .value = "REGEX", .help = "Replay only kernels whose name matches"},
      {.name = "entry", .value = "NAME", .help = "The kernel of the source, if it has another name"},
      {.name = "grid",
       .value = "X,Y,Z",
       .help = "Launch this grid; each part is an expression, such as 4096/TILE"},
      {.name = "block",
       .value = "X,Y,Z",
       .help = "Launch these blocks; without --grid, the grid is scaled to match"},
      {.name = "shared", .value = "BYTES", .help = "Give each block this much dynamic shared memory"},
      {.name = "sweep",
       .value = "NAME=A,B",
       .help = "Try each value of a macro, or of `block`",
       .repeatable = true,
       .command_line_only = true},
      {.name = "include",
       .letter = 'I',
       .value = "DIR",
       .help = "Search for headers here",
       .repeatable = true},
      {.name = "define",
       .letter = 'D',
       .value = "NAME[=VALUE]",
       .help = "Define a macro",
       .repeatable = true,
       .command_line_only = true},
      {.name = "nvcc-flag",
       .value = "FLAG",
       .help = "Pass a flag to nvcc",
       .repeatable = true,
       .command_line_only = true},
      {.name = "type",
       .value = "BUFFER=TYPE",
       .help = "Compare a buffer as this type, as in 2=f16",
       .repeatable = true,
       .command_line_only = true},
      {.name = "tolerance",
       .value = "FRACTION",
       .help = "Let floats differ by this much, in place of each type's own tolerance",
       .command_line_only = true},
      {.name = "keep",
       .value = "INPUT",
       .help = "Do not perturb this buffer or argument, since the program guarantees its values",
       .repeatable = true,
       .command_line_only = true},
      {.name = "no-perturb", .help = "Compare on the captured inputs alone", .command_line_only = true},
      {.name = "sample",
       .value = "N",
       .help = "Emulate only N blocks, spread over the grid",
       .command_line_only = true},
      {.name = "explain", .help = "Give a verdict on the edited kernel too"},
      {.name = "no-explain", .help = "Give no verdict on the captured kernel"},
      {.name = "timeout",
       .value = "SECONDS",
       .help = "Give up on a kernel after this long; the default is 20, or 600 when emulated"},
  };
}

}  // namespace

Command replay_command() {
  return {
      .name = "replay",
      .question = "Does my edit or port give the same results, and how fast is it?",
      .description =
          "Runs the launches of a capture again, compares their results with the program's, times them with "
          "warm and "
          "cold caches, and gives a verdict. With --source it builds an edited kernel with the original's "
          "flags, and "
          "checks it on poisoned outputs and perturbed inputs before it times the two. With --target it "
          "ports the "
          "kernel to AMD, and needs no GPU.",
      .operands = {.name = "FILE", .at_least = 1, .at_most = 1},
      .flags = flags(),
      .examples =
          {{"kernwright replay softmax.kwcap", "Its results, its time and its bottleneck"},
           {"kernwright replay softmax.kwcap --source softmax.cu", "Is the edit right, and faster?"},
           {"kernwright replay softmax.kwcap --source softmax.cu --sweep UNROLL=1,2,4 --sweep block=128,256",
            "The best of six variants"},
           {"kernwright replay softmax.kwcap --source softmax.cu --target gfx942",
            "Does the port write what NVIDIA's hardware wrote?"}},
      .exports_csv = true,
      .run = run,
  };
}

}  // namespace kw::cli
