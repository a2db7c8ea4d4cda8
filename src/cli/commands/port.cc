#include "commands/port/port.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "model/target.h"

namespace kw::cli {
namespace {

// 800 for "sm_80", "8.0", "80" and "800".
int cuda_arch(const std::string& name) {
  if (const auto number = parse_integer(name);
      number && *number >= 300 && *number < 3000 && *number % 10 == 0)
    return static_cast<int>(*number);
  const std::optional<SmVersion> version = parse_sm_version(name);
  if (!version || version->number < 30)
    throw Error(fmt::format("--cuda-arch {} names no CUDA architecture", name), "write it as sm_80 or 800");
  return version->number * 10;
}

// 12080 for "12.8".
int cuda_version(const std::string& name) {
  const std::vector<std::string_view> parts = split(name, '.');
  const auto major = parse_integer(parts.front());
  const auto minor = parts.size() > 1 ? parse_integer(parts[1]) : 0;
  if (!major || !minor || *major < 9 || *major > 99 || *minor < 0 || *minor > 99)
    throw Error(fmt::format("--cuda-version {} names no release of CUDA", name), "write it as 11.8 or 12.8");
  return static_cast<int>(*major * 1000 + *minor * 10);
}

void check_combination(const port::Options& options, const Arguments& arguments) {
  if (options.is_gate() && !arguments.has("verify")) {
    throw Error("port needs -o OUT", "--diff previews a port, and --verify without -o checks a HIP tree");
  }
  if (arguments.has("build") && trim(options.build).empty()) fail("--build needs a command, such as make");
  for (const char* flag :
       {"compile-commands", "include", "isystem", "define", "only", "hip-flag", "nvcc-flag"}) {
    if (arguments.has("build") && arguments.has(flag))
      fail("with --build the build gives the units and their flags; leave out --{}", flag);
  }
  if (arguments.has("build") && options.update && options.diff)
    fail("with --build, --diff always compares with the source; leave out --update");
  if (options.source.empty()) fail("port needs the name of a file or folder");
  if (options.out && options.out->empty()) fail("-o needs the name of a folder");
  if (options.update && !options.out) fail("--update needs -o OUT, the port to bring up to date");
  if (options.update && options.force)
    fail("--update keeps hand edits and --force discards them; choose one");
  if (options.update && options.diff && options.verify > port::Stage::scan)
    fail("a preview of --update cannot be compiled; leave out --diff or --verify");
  if (!options.test_command.empty() && options.verify != port::Stage::run) {
    throw Error(fmt::format("port did not expect '{}'", options.test_command.front()),
                "it takes one file or folder; a command after -- needs --verify=run");
  }
}

Report run(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  port::Options options;
  options.source = operands.front();
  options.test_command.assign(operands.begin() + 1, operands.end());
  options.out = arguments.text("output");
  if (arguments.has("target")) options.target = *arguments.text("target");
  if (const auto name = arguments.text("cuda-arch")) options.cuda_arch = cuda_arch(*name);
  if (const auto name = arguments.text("cuda-version")) options.cuda_version = cuda_version(*name);
  options.analyse = arguments.text("verify") != "scan";
  if (arguments.text("verify") == "compile") options.verify = port::Stage::compile;
  if (arguments.text("verify") == "run") options.verify = port::Stage::run;
  options.diff = arguments.has("diff");
  options.update = arguments.has("update");
  options.force = arguments.has("force");
  options.side_by_side = arguments.text("format") == "html";
  options.build = arguments.text("build").value_or("");
  options.compile_commands = arguments.text("compile-commands");
  options.include_folders = arguments.texts("include");
  options.system_folders = arguments.texts("isystem");
  options.definitions = arguments.texts("define");
  options.hip_flags = arguments.texts("hip-flag");
  options.nvcc_flags = arguments.texts("nvcc-flag");
  options.only = arguments.texts("only");
  options.exclude = arguments.texts("exclude");
  options.timeout_seconds = *arguments.number("timeout", 0.001, 1e6);
  options.jobs = static_cast<unsigned>(arguments.integer("jobs", 1, 1024).value_or(0));
  check_combination(options, arguments);
  return port::port(options);
}

std::vector<Flag> flags() {
  return {
      {.name = "output",
       .letter = 'o',
       .value = "DIR",
       .help = "Write the HIP port here, under the same file names",
       .command_line_only = true},
      {.name = "target", .value = "GPU", .help = "The AMD GPU to port for", .fallback = "gfx942"},
      {.name = "verify",
       .value = "STAGE",
       .help = "Also compile (the default of --verify) or run; scan asks no compiler, and misses hazards",
       .choices = {"scan", "compile", "run"},
       .implied = "compile",
       .command_line_only = true},
      {.name = "build",
       .value = "CMD",
       .help = "Learn from this build command, and keep one tree that builds for both NVIDIA and AMD",
       .command_line_only = true},
      {.name = "diff", .help = "Show what would change, and write nothing"},
      {.name = "update",
       .help = "Port again, and merge with the edits made in OUT by hand",
       .command_line_only = true},
      {.name = "force", .help = "Overwrite the edits made in OUT", .command_line_only = true},
      {.name = "cuda-arch",
       .value = "ARCH",
       .help = "Take the source's path for this __CUDA_ARCH__, such as sm_80"},
      {.name = "cuda-version",
       .value = "X.Y",
       .help = "Take the source's path for this release of CUDA; the default is 12.8"},
      {.name = "compile-commands",
       .letter = 'p',
       .value = "FILE",
       .help = "Take units and flags from this compile_commands.json"},
      {.name = "include",
       .letter = 'I',
       .value = "DIR",
       .help = "Search for headers here, and port those that are used",
       .repeatable = true},
      {.name = "isystem",
       .value = "DIR",
       .help = "Search for headers here, and use them as they are",
       .repeatable = true},
      {.name = "define",
       .letter = 'D',
       .value = "NAME[=VALUE]",
       .help = "Define a macro",
       .repeatable = true},
      {.name = "hip-flag",
       .value = "FLAG",
       .help = "Pass a flag to the HIP compiler",
       .repeatable = true,
       .command_line_only = true},
      {.name = "nvcc-flag",
       .value = "FLAG",
       .help = "Pass a flag to nvcc, for a twin and its original",
       .repeatable = true,
       .command_line_only = true},
      {.name = "only", .value = "GLOB", .help = "Compile and run only these units", .repeatable = true},
      {.name = "exclude", .value = "GLOB", .help = "Leave these files and folders out", .repeatable = true},
      {.name = "jobs",
       .letter = 'j',
       .value = "N",
       .help = "Work on N files at a time; the default is one for each core"},
      {.name = "timeout",
       .value = "SECONDS",
       .help = "Give up on a compiler or a program after this long",
       .fallback = "600"},
  };
}

}  // namespace

Command port_command() {
  return {
      .name = "port",
      .question = "Make this CUDA run on AMD, and tell me what is left",
      .description =
          "Turns a CUDA file or tree into HIP, inline PTX and 32-lane warps included, and checks the result. "
          "SRC is never changed. With --verify and no -o, it checks a HIP tree as it stands and writes "
          "nothing. "
          "HIPCXX names the compiler.",
      .operands = {.name = "SRC [-- CMD…]", .at_least = 1, .at_most = kAnyNumber},
      .flags = flags(),
      .examples = {{"kernwright port src -o hip --verify", "Port, compile for MI300X and list the kernels"},
                   {"kernwright port src -o hip --verify=run",
                    "Also run every program, or its twin on an NVIDIA GPU"},
                   {"kernwright port src --diff", "Preview the changes"},
                   {"kernwright port . --build make --diff | git apply",
                    "Add AMD to a project that goes on building with nvcc"},
                   {"kernwright port hip --verify --strict", "In CI: is the edited port finished?"},
                   {"kernwright port src -o hip --update",
                    "Follow the CUDA source, and keep the hand edits"}},
      .run = run,
  };
}

}  // namespace kw::cli
