// Every pass of a port, in the order in which they run.
//
// Tokens say how a thing is spelled, so they serve for names, includes, #if and PTX, in every branch of every
// file. What the code means is left to the compiler, which reads the result as HIP; see semantic/hip.
#include "commands/port/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/port/hazards/lane_assumptions.h"
#include "commands/port/hazards/leftovers.h"
#include "commands/port/hazards/repairs.h"
#include "commands/port/hazards/resources.h"
#include "commands/port/rewrite/compat/dialect.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/rewrite/compat/two_sided.h"
#include "commands/port/rewrite/include_lines.h"
#include "commands/port/rewrite/ptx/pass.h"
#include "commands/port/rewrite/strings.h"
#include "commands/port/speed/bounds.h"
#include "model/target.h"

namespace kw::port {
namespace {

// nvcc includes its runtime unasked, and a HIP compiler does not.
void ask_for_runtime(FileRewrite& file, std::span<const FunctionOutline> functions, bool launches) {
  const Language language = language_of(file.path);
  const bool has_device_code = launches || std::ranges::any_of(functions, &FunctionOutline::runs_on_device);
  if (language == Language::gpu || (language == Language::cpp && has_device_code))
    file.need_header("hip/hip_runtime.h");
}

void rewrite_sources(Job& job) {
  const std::deque<Entry>& entries = job.tree.entries();
  job.files.resize(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i)
    job.files[i].is_examined = lies_under(entries[i].path, job.tree.scope());
  for (const Unit& unit : job.units) {
    for (const std::size_t entry : unit.reached) job.files[entry].is_examined = true;
  }
  Progress progress(job.options.is_gate() ? "checking" : "porting", entries.size());
  parallel_for(
      entries.size(),
      [&](std::size_t i) {
        const Entry& entry = entries[i];
        if (entry.kind == Entry::Kind::source && job.files[i].is_examined)
          job.files[i] = rewrite_file(entry.path, job.tree.shown(entry), *job.tree.take_tokens(i),
                                      job.tree.project(), job.rewrite_options);
        progress.advance(entry.path);
      },
      job.options.jobs);
}

// Built as HIP, a file that g++ compiled would take the branches that its headers keep for nvcc. One that
// launches or defines a kernel outside those was nvcc's all along, and Thrust builds as nothing else.
bool must_stay_on_host(const Job& job, const Unit& unit) {
  const auto asks_for_nvcc = [&](std::size_t entry) {
    const std::string_view text = job.tree.entries()[entry].text;
    return contains(text, "__CUDACC__") || contains(text, "__NVCC__");
  };
  const auto needs_hip = [&](std::size_t entry) {
    const auto is_template_library = [](const Include& include) {
      return include.name.starts_with("thrust/") || include.name.starts_with("cub/");
    };
    const bool has_kernels = !job.files[entry].launches.empty() || !job.files[entry].kernels.empty();
    return (has_kernels && (entry == unit.entry || !asks_for_nvcc(entry))) ||
           std::ranges::any_of(job.tree.entries()[entry].includes, is_template_library);
  };
  return std::ranges::any_of(unit.reached, asks_for_nvcc) && std::ranges::none_of(unit.reached, needs_hip);
}

// A .cpp file that has nothing to do with the GPU stays plain C++, which compiles in half the time.
void find_gpu_units(Job& job) {
  std::vector<std::optional<bool>> known(job.files.size());
  const auto uses_gpu = [&](std::size_t entry) {
    const auto names_library = [](const Include& include) {
      return include.name.starts_with("hip") || include.name.starts_with("roc") ||
             include.name.starts_with("rccl") || include.name.starts_with("thrust/") ||
             include.name.starts_with(kSupportFolder);
    };
    if (!known[entry]) {
      const Entry& source = job.tree.entries()[entry];
      known[entry] = job.files[entry].text || std::ranges::any_of(source.includes, names_library) ||
                     !job.files[entry].kernels.empty();
    }
    return *known[entry];
  };
  for (Unit& unit : job.units) {
    if (unit.language == Language::cpp && std::ranges::any_of(unit.reached, uses_gpu) &&
        !must_stay_on_host(job, unit))
      unit.language = Language::gpu;
  }
}

}  // namespace

RewriteOptions rewrite_options_for(const Options& options) {
  const Target* target = find_target(options.target);
  if (target == nullptr || target->vendor != Vendor::amd || !options.target.starts_with("gfx")) {
    std::string hint = "name its architecture, such as gfx90a, gfx942, gfx950 or gfx1100";
    for (const Target& known : all_targets()) {
      const bool is_meant = known.vendor == Vendor::amd && options.target.size() > 3 &&
                            contains(to_lower(known.products), to_lower(options.target));
      if (is_meant) hint = fmt::format("the {} is a {}", options.target, known.name);
    }
    throw Error(fmt::format("--target {} is not an AMD architecture that kernwright knows", options.target),
                hint);
  }
  return {.target = options.target,
          .wavefront_lanes = static_cast<int>(target->sm->lanes),
          .lds_bytes = target->sm->max_shared_bytes_per_block,
          .cuda_arch = options.cuda_arch,
          .gate = options.is_gate()};
}

KernelsAndLaunches run_token_passes(FileRewrite& file) {
  const bool is_check = file.options.gate;
  if (is_check && report_merge_conflicts(file)) return {};
  if (is_python(file.path)) {
    if (!is_check) port_python_strings(file);
    return {};
  }
  report_broken_syntax(file);

  // Spellings.
  rewrite_includes(file);
  rewrite_identifiers(file);
  follow_cub_aliases_of_headers(file);
  separate_sides(file);
  examine_arch_paths(file);
  lower_inline_ptx(file);

  const std::vector<FunctionOutline> functions = find_functions(file.tokens);
  KernelsAndLaunches found = examine_launches(file, functions);

  if (is_check) {
    find_lane_assumptions(file, functions);
    report_leftovers(file);
  } else {
    // Where nvcc's C++ and clang's differ.
    prefer_own_atomics(file, functions);
    name_dependent_templates(file, functions);
    port_cpp_strings(file);
    ask_for_runtime(file, functions, !found.launches.empty());
    add_include_lines(file);
  }
  report_blockers(file);
  drop_dead_remarks(file);
  return found;
}

void port_units(Job& job) {
  // A build has named each unit's language, and shows one unit at a time, which may not hold every launch.
  const bool is_whole_tree = !job.options.source.empty();

  rewrite_sources(job);  // The passes above, on each file.
  if (is_whole_tree) find_gpu_units(job);
  check_launches_across_files(job);
  if (!job.options.analyse) return;  // A scan reads each file once, and the passes below read them again.

  if (is_whole_tree) add_launch_bounds(job);
  examine_hazards(job);  // The passes of semantic/hip, on each unit, and their repairs.
}

std::unique_ptr<Job> port_in_memory(const Options& options, Report& report) {
  // NOLINTNEXTLINE(modernize-make-unique): a Tree cannot be moved, so it is built in place.
  std::unique_ptr<Job> job(new Job{options, rewrite_options_for(options), report, Tree(options, report)});
  if (options.cuda_version) job->tree.define(fmt::format("{}={}", kVersionSetting, *options.cuda_version));
  job->units = find_units(job->tree, options, report);
  port_units(*job);
  return job;
}

}  // namespace kw::port
