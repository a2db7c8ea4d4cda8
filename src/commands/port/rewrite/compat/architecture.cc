// Says what the chosen __CUDA_ARCH__ does to a file, and keeps quiet about the code that it skips.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/port/rewrite/compat/dictionary.h"
#include "commands/port/rewrite/compat/hardware.h"
#include "commands/port/rewrite/compat/passes.h"

namespace kw::port {
namespace {

constexpr std::string_view kPastedNames = "// `port` lists the names here.\n";

constexpr std::string_view kArchSetting = "KERNWRIGHT_PORTED_ARCH";

std::vector<Chain> chains_of(const FileRewrite& file, std::optional<int> arch) {
  const bool hides = !file.options.gate && file.project.cuda().has_own_hip_branches(file.path);
  return chains_under(file.tokens, {.arch = arch,
                                    .hides_hip_macros = hides,
                                    .release = cuda_version(file.project),
                                    .is_hip = file.options.gate});
}

void report_detour(FileRewrite& file, const Detour& detour, int arch) {
  if (detour.has_older_path) {
    file.note("port.older-path", detour.directive,
              fmt::format("this branch needs {}, so the port takes the path for __CUDA_ARCH__ {}",
                          detour.use.feature, arch),
              "choose another with --cuda-arch");
  } else {
    file.error(
        "port.no-older-path", detour.directive,
        fmt::format("this branch needs {}, which AMD lacks, and for __CUDA_ARCH__ {} nothing takes its place",
                    detour.use.feature, arch),
        fmt::format("add an #else branch: {}", detour.use.instead));
  }
}

// What HIP lacks is no error in a feature that is off, such as `#ifdef USE_CUDNN`: should it be on
// after all, the compiler says so.
void soften_optional_features(FileRewrite& file) {
  const auto is_a_gap = [](const Remark& remark) {
    return remark.level == Remark::Level::Error && remark.rule.starts_with("port.no-hip-");
  };
  if (std::ranges::none_of(file.remarks, is_a_gap)) return;
  const auto may_be_defined = [&](std::string_view name) {
    const bool is_windows = contains(name, "WIN32") || contains(name, "WIN64") || name == "_MSC_VER";
    return !is_windows && (name.starts_with('_') || contains(name, "VERSION") ||
                           name.starts_with("KERNWRIGHT_") || file.project.defines(name, Definition::Macro));
  };
  const auto skipped = [&](std::optional<int> arch) {
    return skipped_code(chains_under(file.tokens, {.arch = arch, .may_be_defined = may_be_defined}));
  };
  const auto off_the_device = skipped(ported_arch(file.project, file.options));
  const auto off_the_host = skipped(std::nullopt);
  for (Remark& remark : file.remarks) {
    const source::Index at = file.tokens.token_at(remark.offset);
    if (!is_a_gap(remark) || !covers(off_the_device, at) || !covers(off_the_host, at)) continue;
    remark.level = Remark::Level::Warning;
    remark.message += ", in a branch that is off unless a macro turns it on";
  }
}

}  // namespace

int ported_arch(const Project& project, const RewriteOptions& options) {
  if (options.cuda_arch) return *options.cuda_arch;
  for (const Macro& earlier_choice : project.macros(kArchSetting)) {
    if (const auto arch = parse_integer(earlier_choice.body)) return static_cast<int>(*arch);
  }
  return project.cuda().best_arch();
}

int cuda_version(const Project& project) {
  for (const Macro& choice : project.macros(kVersionSetting)) {
    if (const auto version = parse_integer(choice.body)) return static_cast<int>(*version);
  }
  return kDefaultCudaVersion;
}

std::string configure_support_header(std::string_view text, const Project& project,
                                     const RewriteOptions& options) {
  if (contains(text, kPastedNames)) return replace_all(text, kPastedNames, pasted_names());
  const auto set = [](std::string_view header, std::string_view macro, int usual, int chosen) {
    return replace_all(header, fmt::format("#define {} {}", macro, usual),
                       fmt::format("#define {} {}", macro, chosen));
  };
  return set(set(text, kArchSetting, kNewestArch, ported_arch(project, options)), kVersionSetting,
             kDefaultCudaVersion, cuda_version(project));
}

void examine_arch_paths(FileRewrite& file) {
  const std::vector<HardwareUse> uses = find_hardware_uses(file.tokens);
  for (const HardwareUse& use : uses) {
    const std::string_view name = file.tokens.text(use.at);
    if (!file.tokens.is(use.at, source::Kind::Identifier) || file.project.defines(name)) continue;
    file.error("port.nvidia-hardware", use.at,
               fmt::format("`{}` needs {}, which AMD lacks", name, use.feature), std::string(use.instead));
  }
  if (!file.tokens.mentions("CUDA_ARCH")) return;

  const int arch = ported_arch(file.project, file.options);
  const std::vector<Chain> chains = chains_of(file, arch);
  const std::vector<Detour> detours = find_detours(file.tokens, chains, uses);
  for (const Detour& detour : detours) report_detour(file, detour, arch);
  for (const Chain& chain : chains) {
    const bool is_reported = std::ranges::any_of(detours, [&](const Detour& detour) {
      return !detour.has_older_path && detour.directive >= chain.whole.begin &&
             detour.directive < chain.whole.end;
    });
    // `#ifndef __CUDA_ARCH__` keeps a body for the host, on purpose.
    const bool names_a_version =
        contains(file.tokens.text(source::Range{chain.whole.begin, chain.branches[0].code.begin}), "0");
    if (chain.tests_watched && names_a_version && !is_reported && empties_function(file.tokens, chain)) {
      file.warning("port.empty-path", chain.whole.begin,
                   fmt::format("for __CUDA_ARCH__ {} this block does nothing", arch),
                   "add an #else branch, or choose another path with --cuda-arch");
    }
  }
}

void drop_dead_remarks(FileRewrite& file) {
  if (file.remarks.empty()) return;
  soften_optional_features(file);
  const auto off_the_device = skipped_code(chains_of(file, ported_arch(file.project, file.options)));
  if (off_the_device.empty()) return;
  const auto off_the_host = skipped_code(chains_of(file, std::nullopt));
  std::erase_if(file.remarks, [&](const Remark& remark) {
    const source::Index at = file.tokens.token_at(remark.offset);
    const bool is_about_device_code = contains(remark.rule, "ptx") || remark.rule == "port.nvidia-hardware";
    return covers(off_the_device, at) && (is_about_device_code || covers(off_the_host, at));
  });
}

}  // namespace kw::port
