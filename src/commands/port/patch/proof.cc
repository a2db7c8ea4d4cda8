#include "commands/port/patch/proof.h"

#include <fmt/core.h>

#include "base/command_line.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/port/patch/checkout.h"
#include "runtime/rocm.h"

namespace kw::port {
namespace {

ProgramResult run(const Checkout& checkout, const Options& options, const std::vector<std::string>& argv,
                  Report& report) {
  const bool is_emulated = !fs::exists("/dev/kfd");
  const std::string command = argv.size() == 1 ? argv.front() : shown_command(argv);
  Program program = checkout.shell(shell_command(argv));
  if (is_emulated)
    program.argv.insert(program.argv.begin(),
                        {this_program(), "emulate", "--no-config", "--target", options.target, "--"});
  program.timeout = std::chrono::duration<double>(options.timeout_seconds);
  const Outcome outcome = run_program(program);
  if (!outcome.succeeded()) report.findings.push_back(checkout.failure("port.run-failed", command, outcome));
  return {.name = command,
          .outcome = outcome.succeeded() ? ProgramResult::Outcome::passed : ProgramResult::Outcome::failed,
          .detail = "it " + outcome.describe(),
          .gpu = is_emulated ? "emulated " + options.target : "this machine's AMD GPU"};
}

}  // namespace

void prove_patch(const Options& options, const Texts& texts, const Patch& patch, Results& results,
                 Report& report) {
  const Checkout checkout(options);
  for (const auto& [path, text] : texts) write_file(checkout.root() / path, text);
  const runtime::Rocm rocm = runtime::require_rocm();
  results.compiler = rocm.hip_compiler;
  Program build = checkout.shell(fmt::format("{} sh -c {}", patch.amd_prefix, shell_quote(options.build)));
  build.environment.emplace_back("ROCM_PATH", rocm.root);
  const Outcome outcome = run_program(build);
  for (UnitResult& unit : results.units) unit.compiled = outcome.succeeded();
  if (!outcome.succeeded())
    return report.findings.push_back(checkout.failure("port.build-failed", "the build for AMD", outcome));
  if (options.verify < Stage::run) return;

  if (!options.test_command.empty())
    return results.programs.push_back(run(checkout, options, options.test_command, report));
  for (const Patch::Target& target : patch.targets) {
    if (target.is_program && fs::exists(checkout.root() / target.path))
      results.programs.push_back(run(checkout, options, {"./" + target.path}, report));
  }
  if (results.programs.empty())
    report.skipped.push_back({"running", "the build made no program; give a command after --"});
}

}  // namespace kw::port
