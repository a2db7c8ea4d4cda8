#include "runtime/emulation.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "base/command_line.h"
#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "runtime/emulator_journal.h"
#include "runtime/emulator_protocol.h"
#include "runtime/rocm.h"

namespace kw::runtime {
namespace {

fs::path emulator_library() { return private_library_folder() / "libkernwright-emulator.so"; }

bool has_vector_instructions() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

std::string prepended(const std::string& first, const Program& program, const char* variable) {
  std::optional<std::string> rest = environment(variable);
  for (const auto& [name, value] : program.environment) rest = name == variable ? value : rest;
  return rest ? first + ":" + *rest : first;
}

// A HIP program that was built elsewhere does not know where our ROCm is, nor that it needs a newer glibc.
// Only that program is pointed there: the others that it starts may need the system's.
void supply_rocm(Program& program, const Rocm& rocm) {
  const fs::path file = program_of(program.argv);
  const Outcome listing =
      run_program({.argv = {rocm.llvm_tools / "llvm-objdump", "--private-headers", file}});
  const bool uses_rocm = contains(listing.out, " libamdhip64.so") || contains(listing.out, " libhip") ||
                         contains(listing.out, " libroc");
  if (!uses_rocm || contains(listing.out, rocm.library_folders.front().string())) return;
  std::vector<std::string> folders(rocm.library_folders.begin(), rocm.library_folders.end());
  const std::string path = prepended(join(folders, ":"), program, "LD_LIBRARY_PATH");
  if (rocm.loader.empty()) {
    program.environment.emplace_back("LD_LIBRARY_PATH", path);
  } else {
    const std::string name = std::exchange(program.argv.front(), file);
    program.argv.insert(program.argv.begin(), {rocm.loader, "--library-path", path, "--argv0", name});
  }
}

}  // namespace

std::optional<std::string> emulation_obstacle(std::string_view target) {
  if (std::ranges::count(kEmulatedTargets, target) == 0)
    return fmt::format("{} cannot be emulated, only {}", target, join(kEmulatedTargets, ", "));
  if (!has_vector_instructions()) return "the emulator needs an x86-64 processor with AVX2";
  if (!fs::exists(emulator_library())) return fmt::format("{} is missing", emulator_library().string());
  return std::nullopt;
}

Emulation emulate(Program program, const std::string& target) {
  if (const auto obstacle = emulation_obstacle(target)) throw Error(*obstacle);
  const std::optional<Rocm> rocm = find_rocm();
  if (rocm && rocm->is_from_setup && program.folder.empty()) supply_rocm(program, *rocm);

  // LD_PRELOAD has no way to quote the spaces or colons that our own folder may have.
  const TempDir folder;
  const bool is_plain = emulator_library().string().find_first_of(" :") == std::string::npos;
  const fs::path preloaded = is_plain ? emulator_library() : folder.path() / "emulator.so";
  if (!is_plain) fs::create_symlink(emulator_library(), preloaded);
  std::string preload = prepended(preloaded, program, "LD_PRELOAD");
  program.environment.insert(program.environment.end(),
                             {{"LD_PRELOAD", std::move(preload)},
                              {emulator_protocol::kTargetVariable, target},
                              {emulator_protocol::kFolderVariable, folder.path()},
                              // hipMallocAsync then makes allocations that have bounds of their own.
                              {"DEBUG_HIP_MEM_POOL_VMHEAP", "0"},
                              {"HIP_VISIBLE_DEVICES", std::nullopt},
                              {"CUDA_VISIBLE_DEVICES", std::nullopt}});

  EmulatorJournal journal(folder.path(), rocm ? rocm->root : fs::path());
  std::jthread watcher([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex);
         !never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); });)
      journal.read_new_lines(true);
  });
  Outcome outcome = run_program(program);
  watcher = {};
  journal.read_new_lines(false);
  return {std::move(outcome), journal.product(), journal.kernels(), journal.findings()};
}

}  // namespace kw::runtime
