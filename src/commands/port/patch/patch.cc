#include "commands/port/patch/patch.h"

#include <algorithm>
#include <array>

#include "base/diff.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/port/nvcc/live_findings.h"
#include "commands/port/patch/amd_folder.h"
#include "commands/port/patch/build_hooks.h"
#include "commands/port/patch/delivery.h"
#include "commands/port/patch/learn.h"
#include "commands/port/patch/proof.h"
#include "commands/port/pipeline.h"
#include "commands/port/port_report.h"
#include "commands/port/rewrite/compat/passes.h"

namespace kw::port {
namespace {

void check_source(const fs::path& source) {
  if (!fs::is_directory(source)) {
    throw Error(fmt::format("{} is no folder", source.string()),
                "--build needs the top of the project, where its command runs");
  }
  const fs::path ours = source / kSupportFolder;
  if (fs::exists(ours) && !fs::is_empty(ours) && !fs::exists(source / kScriptFile))
    fail("{} is in the way of the port's own files", ours.string());
}

// The units of a build lie anywhere, as those of `kernwright nvcc` do.
Options for_passes(const Options& given, const Toolkit& toolkit) {
  Options options{.out = toolkit.root, .target = given.target, .cuda_arch = given.cuda_arch};
  options.analyse = given.analyse;
  options.hip_flags = {"-Wno-everything"};
  options.timeout_seconds = given.timeout_seconds;
  options.jobs = given.jobs;
  return options;
}

class Patcher {
 public:
  Patcher(const Options& options, Report& report)
      : options_(options),
        report_(report),
        toolkit_(open_toolkit(options.target)),
        checkout_(options),
        inner_(for_passes(options, toolkit_)),
        job_{inner_, rewrite_options_for(inner_), report, Tree(inner_, report)},
        names_(job_.rewrite_options) {}

  Results run() {
    undo_earlier_patch();
    build_ = learn_build(checkout_, options_, report_);
    port_gpu_units();
    read_host_units();
    weave_sources();
    hook_build_files();
    add_amd_folder(texts_, job_, names_, fixed_paths_);
    Results results = gather();
    deliver(options_, texts_, results, report_);
    if (options_.verify > Stage::scan) prove_patch(options_, texts_, *results.patch, results, report_);
    return results;
  }

 private:
  // A patch is made from the CUDA side alone, so porting again brings the other side up to date.
  void undo_earlier_patch() {
    if (!fs::exists(checkout_.root() / kScriptFile)) return;
    fs::remove_all(checkout_.root() / kSupportFolder);
    std::vector<std::string> woven;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(checkout_.root())) {
      if (file.is_symlink() || !file.is_regular_file()) continue;
      const std::string path = file.path().lexically_relative(checkout_.root());
      if (path.starts_with(".git/") || !contains(MappedFile(file).text(), kPortedMacro)) continue;
      woven.push_back(path);
    }
    for (const std::string& path : woven) {
      std::string cuda = unweave(read_file(checkout_.root() / path));
      write_file(checkout_.root() / path, cuda);
      if (language_of(path) != Language::none)
        texts_[path] = std::move(cuda);  // A manual may quote the macro.
    }
  }

  // Its path, if the file is one of SRC that the build has not rewritten.
  [[nodiscard]] std::optional<std::string> own_path(const fs::path& file) const {
    std::optional<std::string> path = checkout_.relative(file);
    if (!path || !fs::is_regular_file(checkout_.source() / *path) || !fs::is_regular_file(file))
      return std::nullopt;
    return read_file(file) == unweave(read_file(checkout_.source() / *path)) ? path : std::nullopt;
  }

  // A build may compile a file of its own making, and delete it.
  bool add_unit(Job& job, const Source& unit) {
    if (!fs::exists(unit.file)) return false;
    static_cast<void>(UnitFiles(job, toolkit_, unit));
    names_.add_macros(unit.flags.macros);
    return true;
  }

  void port_gpu_units() {
    if (options_.cuda_version)
      job_.tree.define(fmt::format("{}={}", kVersionSetting, *options_.cuda_version));
    std::optional<int> newest = 0;
    for (const Source& unit : build_.rehearsed.units) {
      if (unit.language != Language::gpu) continue;
      if (!add_unit(job_, unit))
        report_.skipped.push_back({unit.file, "the build deleted it, so it is not ported"});
      newest = newest && unit.newest_arch ? std::max(newest, unit.newest_arch) : std::nullopt;
    }
    choose_arch(job_, newest);
    port_units(job_);
    for (std::size_t i = 0; const Entry& entry : job_.tree.entries())
      names_.add_device_code(entry.text, job_.ported_text(i++));
  }

  void read_host_units() {
    Report unheard;
    Job host{inner_, job_.rewrite_options, unheard, Tree(inner_, unheard)};
    for (const Source& unit : build_.rehearsed.units) {
      if (unit.language != Language::gpu) add_unit(host, unit);
    }
    for (const Entry& entry : host.tree.entries()) names_.add_host_code(entry.text);
    for (const std::string& text : build_.rehearsed.probes) names_.add_probe(text);
  }

  void weave_sources() {
    const Aliases aliases = names_.device_aliases();
    const Compilation device{.arch = job_.rewrite_options.cuda_arch,
                             .release = cuda_version(job_.tree.project())};
    for (std::size_t i = 0; i < job_.files.size(); ++i) {
      const Entry& entry = job_.tree.entries()[i];
      if (entry.kind != Entry::Kind::source) continue;
      std::string woven = weave(entry.text, job_.ported_text(i), aliases, device);
      if (const std::optional<std::string> path = own_path(entry.origin)) {
        texts_[*path] = std::move(woven);
      } else if (woven != entry.text) {
        const Hunk first = diff_lines(lines_with_endings(entry.text), lines_with_endings(woven)).front();
        job_.files[i].add(make_finding(
            "port.foreign-source",
            fmt::format("this file needs edits for AMD, but {}", checkout_.relative(entry.origin)
                                                                     ? "the build makes it"
                                                                     : "it lies outside the source"),
            {.file = entry.origin, .line = static_cast<std::uint32_t>(first.old_begin + 1)}));
      }
    }
  }

  void hook_build_files() {
    const auto edit = [&](const std::set<std::string>& paths, const auto& change) {
      for (const std::string& name : paths) {
        const std::optional<std::string> path = own_path(checkout_.root() / name);
        if (!path) continue;
        std::string& text = texts_.try_emplace(*path, read_file(checkout_.root() / *path)).first->second;
        text = change(text, *path);
      }
    };
    const auto hook = [&](const std::set<std::string>& paths, BuildSystem system) {
      edit(paths, [&](const std::string& text, const std::string& path) {
        patch_.build_files.push_back(path);
        return with_hook(text, system, path);
      });
    };
    const auto move_paths = [&](const std::set<std::string>& paths, BuildSystem system) {
      edit(paths, [&](const std::string& text, const std::string& /*path*/) {
        return with_movable_paths(text, system, fixed_paths_);
      });
    };
    hook(build_.files.first_makefiles, BuildSystem::make);
    hook(build_.files.cmake_projects, BuildSystem::cmake);
    hook(build_.files.setup_scripts, BuildSystem::setuptools);
    move_paths(build_.files.makefiles, BuildSystem::make);
    move_paths(build_.files.cmake_files, BuildSystem::cmake);
    // Any other build gets the toolkit from the script.
    patch_.amd_prefix =
        fmt::format("AMD_GPU={}{}", options_.target,
                    patch_.build_files.empty() ? fmt::format(" python3 {}", kScriptFile) : "");
  }

  [[nodiscard]] std::string name_of(const std::string& file) const {
    return checkout_.relative(file).value_or(file);
  }

  Results gather() {
    Results results = std::move(job_.results);
    results.cuda_arch = job_.rewrite_options.cuda_arch.value_or(0);
    results.cuda_version = cuda_version(job_.tree.project());
    results.arch_reason =
        options_.cuda_arch ? "as --cuda-arch says" : "the nearest to what the build asks for that suits AMD";
    const bool all_compile =
        results.analysis.is_done && results.analysis.analysed_units == results.analysis.units;
    for (std::size_t i = 0; Rewritten& file : job_.files) {
      const Entry& entry = job_.tree.entries()[i++];
      if (all_compile) std::erase_if(file.findings, is_enforced_by_compiler);
      results.files.push_back({.file = name_of(entry.origin), .edits = file.edits});
      results.source_bytes += entry.text.size();
      results.suppressed += file.suppressed;
      for (LaunchSite& launch : file.launches)
        results.launches.push_back({file.location(launch.position), std::move(launch)});
      std::ranges::stable_sort(file.findings, {},
                               [](const Finding& finding) { return finding.location.line; });
      std::ranges::move(file.findings, std::back_inserter(report_.findings));
    }
    report_broken_units();
    for (UnitResult& unit : results.units) unit.file = name_of('/' + unit.file);
    for (Patch::Target& target : build_.rehearsed.targets) {
      target.path = name_of(target.path);
      for (std::string& unit : target.units) unit = name_of(unit);
    }
    patch_.targets = build_.rehearsed.targets;
    results.patch = patch_;
    name_the_source(results);
    return results;
  }

  // A plain port only guesses a unit's flags. Here they are the build's, so it will fail in the same way.
  void report_broken_units() {
    constexpr std::string_view kBroken = "because it does not compile: ";
    if (count_findings(report_, Severity::error) > 0) return;
    for (const Skipped& unit : report_.skipped) {
      const std::size_t at = unit.why.find(kBroken);
      if (at != std::string::npos)
        report_.findings.push_back(
            make_finding("port.compile-error", unit.why.substr(at + kBroken.size()), {.file = unit.what}));
    }
  }

  // The user has never seen the copy.
  void name_the_source(Results& results) const {
    const auto mend = [&](std::string& text) { text = checkout_.shown(text); };
    for (Finding& finding : report_.findings) {
      mend(finding.location.file);
      mend(finding.message);
      for (Evidence& evidence : finding.evidence) mend(evidence.location.file);
    }
    for (Skipped& skipped : report_.skipped)
      std::ranges::for_each(std::array{&skipped.what, &skipped.why, &skipped.location.file},
                            [&](std::string* text) { mend(*text); });
    for (LaunchResult& launch : results.launches) mend(launch.location.file);
    for (auto& function : results.analysis.unanalysed) mend(function.first.file);
  }

  const Options& options_;
  Report& report_;
  Toolkit toolkit_;
  Checkout checkout_;
  Options inner_;
  Job job_;
  LearnedBuild build_;
  CudaNames names_;
  std::set<std::string> fixed_paths_;
  Texts texts_;  // Of the patched tree. Some may be as they are in SRC.
  Patch patch_;
};

}  // namespace

Report port_as_patch(const Options& options) {
  check_source(options.source);
  Report report;
  Results results = Patcher(options, report).run();
  report.payload = make_payload(options, std::move(results), report);
  return report;
}

}  // namespace kw::port
