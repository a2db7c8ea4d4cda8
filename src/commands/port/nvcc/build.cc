// The build finds the toolkit through the variables that build systems read, and each compile adds to a
// journal.
#include <algorithm>
#include <set>

#include "base/command_line.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/port/nvcc/fixed_paths.h"
#include "commands/port/nvcc/journal.h"
#include "commands/port/nvcc/nvcc.h"
#include "commands/port/nvcc/overlay.h"
#include "model/layout.h"

namespace kw::port {
namespace {

struct Built {
  std::string target;
  fs::path toolkit;
  std::vector<std::string> mounted_at;
  Outcome outcome;
  std::vector<CompiledUnit> units;
  std::size_t errors = 0;
};

class BuildPayload final : public Payload {
 public:
  explicit BuildPayload(Built built) : built_(std::move(built)) {}

  void write_json(JsonWriter& json) const override {
    json.field("target", built_.target);
    json.field("toolkit", built_.toolkit.native());
    json.field("mounted_at", built_.mounted_at);
    json.field("exit_status", built_.outcome.shell_status());
    write_units(json, built_.units);
  }

  void lay_out(Layout& page) const override {
    if (!built_.mounted_at.empty())
      page.paragraph(fmt::format("The build names {}, and saw kernwright's toolkit there.",
                                 join(built_.mounted_at, " and ")),
                     Tone::muted);
    if (page.medium() == Medium::terminal || built_.units.empty()) return;
    block::Table table{.columns = {{"unit", block::Fit::name}, {"compiled"}, {"edits", block::Fit::number}}};
    for (const CompiledUnit& unit : built_.units)
      table.rows.push_back(
          {unit.file, unit.compiled ? "yes" : "no", {std::to_string(unit.edits), unit.edits}});
    page.add(std::move(table));
  }

  std::string summary() const override {
    const std::size_t all = built_.units.size();
    const auto compiled =
        static_cast<std::size_t>(std::ranges::count(built_.units, true, &CompiledUnit::compiled));
    if (!built_.outcome.succeeded() || built_.errors > 0) {
      return fmt::format("The build {}; {} of {} compiled for {}.",
                         built_.outcome.succeeded() ? "has errors" : built_.outcome.describe(), compiled,
                         count_of(all, "unit"), built_.target);
    }
    if (all == 0)
      return fmt::format("The command succeeded, and compiled no CUDA unit for {}.", built_.target);
    return fmt::format("Built {} for {}. `kernwright emulate` runs the programs with no GPU.",
                       count_of(all, "unit"), built_.target);
  }

 private:
  Built built_;
};

decltype(Program::environment) environment_for(const Toolkit& toolkit, const fs::path& journal) {
  decltype(Program::environment) variables{{"CUDACXX", toolkit.nvcc()},
                                           {"ROCM_HOME", toolkit.root / "pytorch"},
                                           {"PYTORCH_ROCM_ARCH", toolkit.options.target},
                                           {"FORCE_CUDA", environment("FORCE_CUDA").value_or("1")},
                                           {"KERNWRIGHT_TARGET", toolkit.options.target},
                                           {kJournalVariable, journal}};
  for (const char* name : {"CUDA_HOME", "CUDAHOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_INSTALL_PATH",
                           "CUDAToolkit_ROOT"})
    variables.emplace_back(name, toolkit.root);
  const auto prepend = [&](const char* name, const fs::path& folder) {
    const std::optional<std::string> rest = environment(name);
    variables.emplace_back(name, folder.native() + (rest ? ':' + *rest : ""));
  };
  prepend("PATH", toolkit.root / "bin");
  prepend("COMPILER_PATH", toolkit.linkers());
  prepend("PYTHONPATH", toolkit.root / "pytorch/site");
  prepend("CMAKE_PREFIX_PATH", toolkit.root);
  prepend("C_INCLUDE_PATH", toolkit.include());
  prepend("CPLUS_INCLUDE_PATH", toolkit.include());
  return variables;
}

void mount_at_fixed_paths(const BuildOptions& options, Built& built, Report& report) {
  const std::vector<FixedPath> paths = find_fixed_paths(options.command);
  if (paths.empty()) return;
  try {
    mount_toolkit_at(paths, built.toolkit);
    for (const FixedPath& fixed : paths) built.mounted_at.push_back(fixed.path);
  } catch (const Error& error) {
    report.skipped.push_back(
        {"standing in for " + paths.front().path,
         fmt::format("{}. If the build uses that path, give it {}", error.what(), built.toolkit.native()),
         paths.front().named_at});
  }
}

// A finding in a header comes with each unit that includes it.
void gather(const fs::path& journal, Built& built, Report& report) {
  std::set<std::string> seen;
  for (CompiledUnit& unit : read_journal(journal)) {
    if (unit.is_probe) continue;
    shorten(unit.file);
    if (unit.target != built.target && seen.insert(unit.target).second) {
      report.findings.push_back(
          make_finding("port.other-target",
                       fmt::format("this unit was compiled for {}, not for {}", unit.target, built.target),
                       {.file = unit.file},
                       fmt::format("Configure a new build folder, or give --target {}.", unit.target)));
    }
    for (Finding& finding : unit.findings) {
      shorten(finding.location.file);
      for (Evidence& evidence : finding.evidence) shorten(evidence.location.file);
      if (seen.insert(to_string(finding.location) + finding.message).second)
        report.findings.push_back(finding);
    }
    if (!unit.unexamined.empty()) report.skipped.push_back({"hazards of " + unit.file, unit.unexamined});
    built.units.push_back(std::move(unit));
  }
  built.errors = count_findings(report, Severity::error);
}

}  // namespace

Report run_build(const BuildOptions& options) {
  const Toolkit toolkit = open_toolkit(options.target, options.cuda_arch);
  Report report;
  Built built{.target = toolkit.options.target, .toolkit = toolkit.root};
  mount_at_fixed_paths(options, built, report);

  const TempDir journal;
  Program program{.argv = options.command,
                  .environment = environment_for(toolkit, journal.path()),
                  .out = Stream::inherit,
                  .err = Stream::inherit,
                  .inherit_stdin = true,
                  .pass_signals = true};
  if (program.argv.front() == "nvcc") program.argv.front() = toolkit.nvcc();
  static_cast<void>(program_of(program.argv));
  built.outcome = run_program(program);
  report.child_status = built.outcome.shell_status();
  gather(journal.path(), built, report);
  report.payload = std::make_shared<BuildPayload>(std::move(built));
  return report;
}

}  // namespace kw::port
