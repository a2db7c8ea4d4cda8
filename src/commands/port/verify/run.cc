#include "commands/port/verify/run.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/command_line.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/port/verify/builder.h"
#include "commands/port/verify/compile.h"
#include "commands/port/verify/output_match.h"
#include "commands/port/verify/replays.h"
#include "commands/port/verify/twin.h"
#include "runtime/rocm.h"
#include "runtime/toolkits.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;
using Verdict = ProgramResult::Outcome;

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

std::string output_of(const std::optional<fs::path>& tool, Words argv) {
  if (!tool) return {};
  argv.insert(argv.begin(), *tool);
  const Outcome outcome = run_program({.argv = std::move(argv), .timeout = std::chrono::seconds(30)});
  return outcome.succeeded() ? outcome.out : std::string();
}

// "gfx942", once for each GPU.
Words amd_gpus() {
  std::optional<fs::path> tool = find_program("rocm_agent_enumerator");
  if (!tool)
    tool = find_program(environment("ROCM_PATH").value_or("/opt/rocm") + "/bin/rocm_agent_enumerator");
  const std::string listing = output_of(tool, {});
  Words gpus;
  for (const std::string_view name : split_words(listing)) {
    if (name.starts_with("gfx") && name != "gfx000") gpus.emplace_back(name);
  }
  return gpus;
}

struct NvidiaGpu {
  std::string name;
  std::string arch;
};

std::optional<NvidiaGpu> nvidia_gpu() {
  const std::string listing =
      output_of(find_program("nvidia-smi"), {"--query-gpu=name,compute_cap", "--format=csv,noheader"});
  const std::size_t end = listing.find('\n');
  const std::vector<std::string_view> fields = split(std::string_view(listing).substr(0, end), ',');
  if (fields.size() != 2 || !parse_number(trim(fields[1]))) return std::nullopt;
  return NvidiaGpu{std::string(trim(fields[0])), "sm_" + replace_all(trim(fields[1]), ".", "")};
}

Toolchain hip_toolchain(const Job& job, const fs::path& objects) {
  Toolchain toolchain{.platform = Platform::amd, .tree = job.root, .objects = objects};
  toolchain.compile = [&job](const Unit& unit) {
    Words argv = hip_command(job, unit);
    argv.push_back(fmt::format("{}/{}", job.root, unit.path));
    return argv;
  };
  toolchain.link = {job.results.compiler, "--hip-link", "--offload-arch=" + job.options.target,
                    "-pthread",           "-x",         "none"};
  toolchain.link.insert(toolchain.link.begin() + 1, job.options.hip_flags.begin(),
                        job.options.hip_flags.end());
  toolchain.environment = {{"HIPCXX", job.results.compiler}, {"HIPCC_COMPILE_FLAGS_APPEND", "-I" + job.root}};
  return toolchain;
}

// Builds the original, or with `twin_flags` the port.
Toolchain nvcc_toolchain(const Job& job, Words nvcc, const fs::path& objects,
                         const std::optional<Words>& twin_flags) {
  append(nvcc, job.options.nvcc_flags);
  Toolchain toolchain{.platform = Platform::nvidia,
                      .tree = twin_flags ? job.root : job.tree.root(),
                      .objects = objects,
                      .link = nvcc};
  if (twin_flags) toolchain.environment = {{"NVCC_PREPEND_FLAGS", join(*twin_flags, " ")}};
  toolchain.compile = [nvcc, twin_flags, root = toolchain.tree](const Unit& unit) {
    constexpr auto kFlags = std::to_array<std::string_view>({"-I", "-isystem", "-isystem", "-include"});
    Words argv{nvcc.front(), "-O2", "-w", "--expt-relaxed-constexpr", "--extended-lambda"};
    if (unit.language != Language::c)
      argv.push_back(contains(unit.flags.standard, "++2") ? "-std=c++20" : "-std=c++17");
    if (unit.flags.relocatable) argv.emplace_back("-rdc=true");
    argv.insert(argv.end(), nvcc.begin() + 1, nvcc.end());
    if (twin_flags && unit.language == Language::gpu) append(argv, *twin_flags);
    const bool is_cuda =
        twin_flags ? unit.language == Language::gpu : language_of(unit.path) == Language::header;
    if (is_cuda) append(argv, {"-x", "cu"});
    for (const SearchPath& path : unit.search) {
      const bool is_ported = twin_flags && path.ported != path.origin;
      append(argv, {std::string(kFlags[static_cast<std::size_t>(path.kind)]),
                    is_ported ? fmt::format("{}/{}", root, path.ported) : path.origin});
    }
    append(argv, unit.flags.macros);
    append(argv, {"-I", root, fmt::format("{}/{}", root, unit.path)});
    return argv;
  };
  return toolchain;
}

std::string first_lines(std::string_view text) {
  constexpr std::size_t kLines = 8;
  std::vector<std::string_view> lines = split_lines(text);
  lines.resize(std::min(lines.size(), kLines));
  return join(lines, "\n");
}

std::string last_lines(const Outcome& outcome) {
  constexpr std::size_t kLines = 8;
  const std::string text = outcome.out + outcome.err;
  const std::vector<std::string_view> lines = split_lines(text);
  return join(std::span(lines).last(std::min(lines.size(), kLines)), "\n");
}

// One program, or the user's test command: what is run, and how it fared.
class Trial {
 public:
  Trial(Job& job, std::optional<std::size_t> program, const Toolchain& toolchain)
      : job_(job),
        program_(program),
        is_emulated_(!toolchain.emulated_target.empty()),
        result_{.gpu = toolchain.gpu, .is_twin = toolchain.platform == Platform::nvidia} {
    result_.name = program ? job.units[*program].path : shown_command(job.options.test_command);
    location_.file = job.shown_in_port(program ? result_.name : "");
  }

  ProgramResult judge(const Builder& port, const Builder* original) {
    const std::string_view subject = result_.is_twin ? "the twin" : "the port";
    if (const auto failure = original != nullptr && program_ ? original->failure(*program_) : std::nullopt) {
      return unproved("nvcc cannot build the original", first_lines(*failure));
    }
    const std::optional<Outcome> before =
        original != nullptr ? std::optional(run(*original).outcome) : std::nullopt;
    if (before && !before->succeeded())
      return unproved("the original " + before->describe(), last_lines(*before));
    if (const auto failure = program_ ? port.failure(*program_) : std::nullopt) return not_built(*failure);

    const runtime::Emulation ran = run(port);
    const Outcome& after = ran.outcome;
    if (!ran.findings.empty()) return faulty(ran.findings);
    if (is_emulated_ && after.timed_out) return too_slow();
    if (const auto failure = after.succeeded() || program_ ? std::nullopt : port.first_failure())
      return not_built(*failure);
    if (!after.succeeded())
      return failed("port.run-failed", fmt::format("{} {}", subject, after.describe()),
                    {{.excerpt = last_lines(after)}});
    if (is_emulated_ && ran.kernels.empty())
      return unproved("the port launched no kernel", last_lines(after));
    result_.outcome = Verdict::passed;
    result_.detail = fmt::format("{} exited with status 0{}", subject,
                                 is_emulated_ ? ", and the emulator found no fault" : "");
    return before ? compare(*before, after, *original) : result_;
  }

 private:
  [[nodiscard]] runtime::Emulation run(const Builder& builder) const {
    return program_ ? builder.run(*program_) : builder.run(job_.options.test_command);
  }

  ProgramResult not_built(const std::string& failure) {
    if (result_.is_twin) return unproved("nvcc cannot build the twin", first_lines(failure));
    return failed("port.run-failed", "the port does not build into a program",
                  {{.excerpt = first_lines(failure)}});
  }

  ProgramResult compare(const Outcome& before, const Outcome& after, const Builder& original) {
    constexpr std::size_t kMostReruns = 4;
    std::vector<std::string> reruns;
    OutputMatch match = match_output(before.out, reruns, after.out);
    while (match.difference && reruns.size() < kMostReruns) {
      reruns.push_back(run(original).outcome.out);
      match = match_output(before.out, reruns, after.out);
    }
    if (match.difference) {
      return failed(
          "port.run-differs",
          fmt::format("the twin's output differs from the original's at line {}", match.difference->line),
          {{.text = "the original printed:", .excerpt = match.difference->original},
           {.text = "the twin printed:", .excerpt = match.difference->twin}});
    }
    result_.lines_compared = match.lines;
    result_.numbers_ignored = match.ignored_words;
    result_.detail = match.lines == 0 ? "both exited with status 0, and printed nothing"
                                      : fmt::format("{} of output agree", count_of(match.lines, "line"));
    if (match.ignored_words > 0)
      result_.detail +=
          fmt::format(", but for {} that vary",
                      count_of(match.ignored_words, "timing or other number", "timings or other numbers"));
    return result_;
  }

  ProgramResult failed(std::string_view rule, std::string why, std::vector<Evidence> evidence) {
    Finding& finding = job_.report.findings.emplace_back(
        make_finding(rule, fmt::format("{} on {}", why, result_.gpu), location_));
    finding.evidence = std::move(evidence);
    return ended(Verdict::failed, std::move(why));
  }

  ProgramResult faulty(const std::vector<Finding>& findings) {
    job_.report.findings.insert(job_.report.findings.end(), findings.begin(), findings.end());
    if (findings.front().rule == "emulate.unsupported")
      return ended(Verdict::unproved, findings.front().message);
    return ended(Verdict::failed, "the emulator found " + count_of(findings.size(), "fault"));
  }

  ProgramResult too_slow() {
    const ProgramResult result = failed("port.run-failed", "the port timed out", {});
    job_.report.findings.back().fix =
        "Emulation is far slower than the hardware. Raise --timeout, or give a smaller problem after --.";
    return result;
  }

  ProgramResult ended(Verdict outcome, std::string detail) {
    result_.outcome = outcome;
    result_.detail = std::move(detail);
    return result_;
  }

  ProgramResult unproved(std::string why, std::string excerpt) {
    Finding& finding = job_.report.findings.emplace_back(
        make_finding("port.run-unproved", "nothing was proved: " + why, location_));
    finding.evidence = {{.excerpt = std::move(excerpt)}};
    return ended(Verdict::unproved, std::move(why));
  }

  Job& job_;
  std::optional<std::size_t> program_;
  bool is_emulated_;
  ProgramResult result_;
  Location location_;
};

void credit_units(Job& job, const Builder& port, std::size_t program) {
  const Unit& main = job.units[program];
  for (std::size_t i = 0; i < job.units.size(); ++i) {
    const bool is_part = std::ranges::count(main.reached, job.units[i].entry) > 0 ||
                         (links(main, job.units[i]) && job.units[i].library == folder_of(main.path));
    if (!is_part || port.failure(i) || !job.results.units[i].ran_on.empty()) continue;
    job.results.units[i].ran_on = port.toolchain().gpu;
    job.results.units[i].ran_as_twin = port.toolchain().platform == Platform::nvidia;
  }
}

void run_trials(Job& job, const std::vector<std::size_t>& programs, const Builder& port,
                const Builder* original) {
  if (const Words& command = job.options.test_command; !command.empty()) {
    const ProgramResult& result =
        job.results.programs.emplace_back(Trial(job, std::nullopt, port.toolchain()).judge(port, original));
    // What a script or a Makefile runs is out of sight, so only a program that is named gets the credit.
    for (const std::size_t program : programs) {
      if (result.outcome == Verdict::passed &&
          fs::path(job.units[program].path).stem() == fs::path(command.front()).filename())
        credit_units(job, port, program);
    }
    return;
  }
  Progress progress("running", programs.size());
  for (const std::size_t program : programs) {
    if (job.results.programs.emplace_back(Trial(job, program, port.toolchain()).judge(port, original))
            .outcome == Verdict::passed)
      credit_units(job, port, program);
    progress.advance(job.units[program].path);
  }
}

// Each of these two returns why it could not run, or nothing.
std::optional<std::string> run_ports(Job& job, const std::vector<std::size_t>& programs,
                                     const fs::path& scratch) {
  if (job.results.compiler.empty()) return "there is no HIP compiler";
  const std::string target = job.options.target.substr(0, job.options.target.find(':'));
  Toolchain toolchain = hip_toolchain(job, scratch);
  const bool has_gpu = std::ranges::count(amd_gpus(), target) > 0;
  if (!has_gpu) {
    auto obstacle = runtime::emulation_obstacle(target);
    if (!obstacle && !runtime::find_rocm())
      obstacle = "the emulator needs ROCm 7, which `kernwright setup` gets";
    if (obstacle) return fmt::format("there is no {} here, and {}", target, *obstacle);
    toolchain.emulated_target = target;
  }
  // ROCm lists another's model of a GPU as it does a real one.
  const bool is_model = environment("HSA_MODEL_LIB") || environment("HSA_MODEL_TOPOLOGY");
  toolchain.gpu = has_gpu && !is_model ? target : "emulated " + target;
  Builder port(job, std::move(toolchain), scratch);
  port.build(programs, "linking");
  run_trials(job, programs, port, nullptr);
  return std::nullopt;
}

std::optional<std::string> run_twins(Job& job, const std::vector<std::size_t>& programs,
                                     const fs::path& scratch, const NvidiaGpu& gpu) {
  const std::optional<fs::path> found = runtime::find_cuda_program("nvcc");
  if (!found) return "a twin needs nvcc, on PATH or under CUDA_HOME";
  Words nvcc{*found};
  if (std::ranges::none_of(job.options.nvcc_flags,
                           [](const std::string& flag) { return contains(flag, "arch"); }))
    nvcc.push_back("-arch=" + gpu.arch);
  Toolchain toolchain = nvcc_toolchain(job, nvcc, scratch / "twin", prepare_twin(scratch / "headers"));
  toolchain.gpu = gpu.name;
  Builder twin(job, std::move(toolchain), scratch);
  twin.build(programs, "building twins");
  std::optional<Builder> original;
  if (!job.options.is_gate()) {
    original.emplace(job, nvcc_toolchain(job, nvcc, scratch / "original", std::nullopt), scratch);
    original->build(programs, "building originals");
  }
  run_trials(job, programs, twin, original ? &*original : nullptr);
  return std::nullopt;
}

}  // namespace

void run_programs(Job& job, const fs::path& scratch) {
  const auto skip = [&](std::string why) { job.report.skipped.push_back({"running", std::move(why)}); };
  std::vector<std::size_t> programs;
  for (std::size_t i = 0; i < job.units.size(); ++i) {
    if (job.units[i].is_program && job.units[i].is_selected) programs.push_back(i);
  }
  if (const std::vector<fs::path> captures = find_captures(job); !captures.empty()) {
    replay_captures(job, captures, scratch);
    if (programs.empty() || !job.options.test_command.empty()) return;
  }
  if (programs.empty() && job.options.test_command.empty())
    return skip("no unit has a main(); give a test command or a folder of captures after --");

  if (auto why = run_ports(job, programs, scratch)) skip(std::move(*why));
  const std::optional<NvidiaGpu> nvidia = nvidia_gpu();
  if (auto why = nvidia ? run_twins(job, programs, scratch, *nvidia) : std::nullopt)
    job.report.skipped.push_back({"running twins", std::move(*why)});
}

}  // namespace kw::port
