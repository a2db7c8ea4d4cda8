#include "commands/port/nvcc/clang_flags.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/port/tree/state.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

void add(Words& flags, std::string_view more) {
  for (const std::string_view word : split_words(more)) flags.emplace_back(word);
}

void check_value(const NvccLine::Item& item) {
  constexpr auto kValues = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"relocatable-device-code ftz prec-div prec-sqrt fmad", "true|false"},
      {"x", "c|c\\+\\+|cu"},
      {"std", "(c|gnu)\\+\\+(03|11|14|17|20|23)"},
      {"machine", "64"},
      {"cudart", "none|shared|static|hybrid"},
      {"default-stream", "legacy|null|per-thread"},
      {"optimize", "[0-9]|s|g|fast"},
      {"gpu-architecture", "(sm|compute|lto)_\\d+[af]?|all|all-major|native"},
      {"generate-code", "\"?arch=(sm|compute|lto)_\\d+.*|\"?code=.*arch=.*"},
  });
  for (const auto& [names, values] : kValues) {
    if (std::ranges::count(split_words(names), item.option->name) > 0 &&
        !Pattern(fmt::format("^({})$", values)).found_in(item.value))
      fail("{} cannot be '{}'", item.spelling, item.value);
  }
}

void add_device_flags(const NvccLine& line, Words& flags) {
  const auto is = [&](std::string_view name, std::string_view value, bool is_fast_maths) {
    return line.has(name) ? line.last(name) == value : is_fast_maths && line.has("use_fast_math");
  };
  const bool is_debug = line.has("device-debug");
  add(flags, is_debug && !line.has("dopt") ? "-Xarch_device -Og" : "-Xarch_device -O3");
  add(flags, is_debug ? "-Xarch_device -g" : "-Xarch_device -gline-tables-only");
  // Unlike clang's -ffast-math, nvcc's keeps infinities, NaNs and the order of sums.
  if (line.has("use_fast_math")) add(flags, "-fgpu-approx-transcendentals");
  if (is("ftz", "true", true)) add(flags, "-fgpu-flush-denormals-to-zero");
  if (is("prec-div", "false", true) && is("prec-sqrt", "false", true))
    add(flags, "-fno-hip-fp32-correctly-rounded-divide-sqrt");
  if (is("fmad", "false", false)) add(flags, "-Xarch_device -ffp-contract=off");
  const Words assembler = line.all("ptxas-options");
  if (line.has("resource-usage") ||
      std::ranges::count(assembler, "-v") + std::ranges::count(assembler, "--verbose") > 0)
    add(flags, "-Rpass-analysis=kernel-resource-usage");
}

Words flags_for_host(const NvccLine& line, std::span<const std::string> host_flags) {
  // gcc's own tuning has no equal. Warnings are now clang's, which the project's -Werror never met.
  static const Pattern dropped(
      "^-(Werror|pedantic-errors|Wl,|[lL]|m64$|shared$|rdynamic$|f(no-)?(ipa-|ira-|tree-|ssa-|loop-|sched|"
      "sel-|"
      "selective-|split-(ivs|loops|paths|wide)|gcse|cse-|d[cs]e$|peephole|reorder-|shrink-wrap|if-conversion|"
      "isolate-|move-loop|(guess-)?branch-prob|(partial|early|indirect)-inlining|crossjumping|thread-jumps|"
      "toplevel-reorder|code-hoisting|opt-info|dump-|var-tracking|graphite|lto|fat-lto|gnu-unique|lifetime-"
      "dse|"
      "aggressive-loop|predictive-commoning|peel-loops|openacc))");
  Words flags{"-O" + line.last("optimize").value_or("0")};
  if (line.has("debug")) add(flags, "-g");
  if (line.has("profile")) add(flags, "-pg");
  if (line.has("no-exceptions")) add(flags, "-fno-exceptions");
  std::ranges::copy_if(host_flags, std::back_inserter(flags),
                       [](const std::string& flag) { return !dropped.found_in(flag); });
  return flags;
}

void add_warning_flags(const NvccLine& line, Words& flags) {
  // HIP marks each status [[nodiscard]]. The last five are errors in clang and not in nvcc.
  add(flags,
      "-Wno-unknown-warning-option -Wno-unused-command-line-argument -Wno-unused-value -Wno-pass-failed "
      "-Wno-unknown-pragmas -Wno-vla-cxx-extension -Wno-c++11-narrowing -Wno-register -Wno-invalid-constexpr "
      "-Wno-reserved-user-defined-literal -Wno-missing-template-arg-list-after-template-kw");
  if (line.has("disable-warnings")) add(flags, "-w");
  if (line.has("Wreorder")) add(flags, "-Wreorder");
  if (line.has("Wno-deprecated-declarations")) add(flags, "-Wno-deprecated-declarations");
  for (const std::string& kind : line.all("Werror")) {
    if (kind == "all-warnings") add(flags, "-Werror");
    if (kind == "reorder" || kind == "deprecated-declarations") flags.push_back("-Werror=" + kind);
  }
}

}  // namespace

void check_options(const NvccLine& line) {
  const bool forwards = line.has("forward-unknown-to-host-compiler") ||
                        line.has("forward-unknown-to-host-linker") || line.has("forward-unknown-opts");
  for (const NvccLine::Item& item : line.items()) {
    if (item.is_unknown() && !forwards)
      throw Error(fmt::format("nvcc has no option {}", item.value),
                  "a host compiler's flags follow -Xcompiler");
    if (item.option == nullptr) continue;
    if (!item.option->obstacle.empty())
      fail("{} cannot be honoured for AMD: {}", item.spelling, item.option->obstacle);
    check_value(item);
  }
}

std::optional<int> newest_arch(const NvccLine& line) {
  // Code is compiled for the virtual architecture, whichever real ones it is then assembled for.
  const Pattern number(R"((?:^|arch=)(?:sm|compute|lto)_(\d{2,3}))");
  std::optional<int> newest;
  for (const NvccLine::Item& item : line.items()) {
    if (!item.is("gpu-architecture") && !item.is("generate-code")) continue;
    const auto found = number.search(item.value);
    if (!found) return std::nullopt;  // "all" and "native"
    newest = std::max(newest.value_or(0), static_cast<int>(parse_integer(found->at(1)).value_or(0)) * 10);
  }
  return newest;
}

std::string host_compiler(const NvccLine& line) {
  const fs::path named = line.last("compiler-bindir").value_or(environment("NVCC_CCBIN").value_or("g++"));
  return fs::is_directory(named) ? named / "g++" : named;
}

std::vector<std::string> flags_of_wrapper(const NvccLine& line) {
  const fs::path compiler = line.last("compiler-bindir").value_or("");
  if (!compiler.filename().native().starts_with("mpi")) return {};
  const Outcome shown = run_program({.argv = {compiler, "-show"}});
  if (!shown.succeeded()) fail("-ccbin {0}: `{0} -show` {1}", compiler.native(), shown.describe());
  Words flags = split_command(shown.out);
  std::erase_if(flags,
                [](const std::string& flag) { return !flag.starts_with("-I") && !flag.starts_with("-D"); });
  return flags;
}

std::vector<std::string> clang_flags(const NvccLine& line, std::span<const std::string> host_flags,
                                     const Source& source, const Toolkit& toolkit) {
  // nvcc keeps these from device code. -Xarch_host takes no flag that steers clang's driver.
  static const Pattern hosts_alone(
      "^-(O|g|m|pg$|-coverage|f(no-)?(fast-math|finite-math|unsafe-math|associative-math|reciprocal-math|"
      "fp-contract|signed-zeros|profile|test-coverage|sanitize|stack-|cf-protection))");
  const bool is_gpu = source.language == Language::gpu;
  Words flags{"--rocm-path=" + toolkit.rocm.root.native(), "-idirafter", toolkit.rocm.include_folder};
  for (std::string& flag : flags_for_host(line, host_flags)) {
    if (is_gpu && hosts_alone.found_in(flag)) flags.emplace_back("-Xarch_host");
    flags.push_back(std::move(flag));
  }
  add_warning_flags(line, flags);
  for (const std::string_view limit : {"ftemplate-depth", "ftemplate-backtrace-limit"}) {
    if (const auto value = line.last(limit)) flags.push_back(fmt::format("-{}={}", limit, *value));
  }
  const auto asks_per_thread = [](const std::string& macro) {
    return macro.starts_with("-DCUDA_API_PER_THREAD_DEFAULT_STREAM");
  };
  if (line.last("default-stream") == "per-thread" ||
      std::ranges::any_of(source.flags.macros, asks_per_thread))
    add(flags, is_gpu ? "-fgpu-default-stream=per-thread" : "-DHIP_API_PER_THREAD_DEFAULT_STREAM");
  if (!is_gpu) return flags;

  flags.insert(flags.end(), {"--offload-arch=" + toolkit.options.target, "--no-offload-new-driver"});
  add_device_flags(line, flags);
  // As setup's hipcc does. The link is there only if this clang can load the pass.
  const char* chosen = std::getenv("KERNWRIGHT_OPTIMIZER");  // Set and empty, it asks for none.
  const fs::path optimizer = chosen != nullptr ? chosen : toolkit.rocm.root / "libexec/optimizer.so";
  if (fs::exists(optimizer))
    flags.insert(flags.end(), {"-Xarch_device", "-fpass-plugin=" + optimizer.native()});
  // clang would name the unit by all of its flags, and the scratch folder in them differs on each run.
  Words identity = line.source_flags();
  identity.insert(identity.end(), host_flags.begin(), host_flags.end());
  identity.insert(identity.end(), source.flags.macros.begin(), source.flags.macros.end());
  identity.push_back(spelled(source.file));
  flags.push_back("-cuid=" + fingerprint(join(identity, "\n")));
  return flags;
}

}  // namespace kw::port
