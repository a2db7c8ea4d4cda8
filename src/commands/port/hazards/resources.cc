#include "commands/port/hazards/resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "base/demangle.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/scan.h"

namespace kw::port {
namespace {

// The instances of each kernel template, by its unqualified name.
using Instances = std::map<std::string, std::vector<const Kernel*>, std::less<>>;

Instances by_source_name(std::span<const Kernel> kernels) {
  Instances instances;
  for (const Kernel& kernel : kernels) {
    const std::string name = template_name(kernel.name);
    instances[name.substr(name.rfind(':') + 1)].push_back(&kernel);
  }
  return instances;
}

std::uint32_t spilled_registers(const Kernel* kernel) {
  return kernel->amd ? kernel->amd->spilled_vector_registers.value_or(0) : 0;
}

Finding spill_finding(const Job& job, const std::vector<const Kernel*>& instances, bool has_bounds,
                      Location location) {
  const Kernel& worst = **std::ranges::max_element(instances, {}, spilled_registers);
  Finding finding = make_finding(
      "port.spill",
      fmt::format("{} spills {} on {}{}", function_name(worst.name),
                  count_of(spilled_registers(&worst), "register"), job.options.target,
                  has_bounds ? " under its __launch_bounds__" : ""),
      std::move(location),
      has_bounds
          ? "Loosen the bounds. In HIP their second number counts wavefronts per SIMD, not blocks per SM."
          : "State the real block size with __launch_bounds__: without it HIP leaves room for 1,024 "
            "threads.");
  for (const Kernel* kernel : instances) {
    if (spilled_registers(kernel) == 0) continue;
    finding.evidence.push_back(
        {.text = fmt::format("{}: {} registers in use and {} spilled, for blocks of up to {} threads",
                             function_name(kernel->name), kernel->registers.value_or(0),
                             spilled_registers(kernel), kernel->max_threads.value_or(0))});
  }
  return finding;
}

void report_spills(Job& job, const Unit& unit, const Instances& instances) {
  for (const auto& [name, kernels] : instances) {
    if (std::ranges::none_of(kernels, spilled_registers)) continue;
    Rewritten* file = &job.files[unit.entry];
    KernelDefinition definition;  // A macro or a library may define it; the unit then takes the blame.
    for (const std::size_t entry : unit.reached) {
      const auto found = std::ranges::find(job.files[entry].kernels, name, &KernelDefinition::name);
      if (found == job.files[entry].kernels.end()) continue;
      file = &job.files[entry];
      definition = *found;
      break;
    }
    Finding finding =
        spill_finding(job, kernels, definition.has_launch_bounds, file->location(definition.position));
    if (std::ranges::count(file->findings, finding.message, &Finding::message) == 0)
      file->add(std::move(finding));
  }
}

// `least_static_bytes` is what the kernel declares, or the least of a template's instances.
void check_lds(const Job& job, Rewritten& file, LaunchSite& launch, std::int64_t least_static_bytes) {
  if (launch.exceeds_lds ||
      least_static_bytes + launch.dynamic_shared_bytes.value_or(0) <= job.rewrite_options.lds_bytes)
    return;
  launch.exceeds_lds = true;
  LaunchSite smallest = launch;
  smallest.static_shared_bytes = least_static_bytes;
  file.add(make_finding("port.lds-overflow", describe_lds_overflow(smallest, job.rewrite_options),
                        file.location(launch.position), std::string(kLdsOverflowFix)));
}

// Which instance is launched is not known, so only what holds for all of them is reported.
void check_launch(const Job& job, Rewritten& file, LaunchSite& launch,
                  const std::vector<const Kernel*>& instances) {
  const auto [least, most] = std::ranges::minmax(instances, {}, &Kernel::shared_bytes);
  if (least->shared_bytes == most->shared_bytes) launch.static_shared_bytes = least->shared_bytes;
  check_lds(job, file, launch, least->shared_bytes.value_or(0));
}

}  // namespace

void check_launches_across_files(Job& job) {
  StringMap<std::optional<std::int64_t>> static_bytes;
  for (const Rewritten& file : job.files) {
    for (const KernelDefinition& kernel : file.kernels) {
      const auto known = static_bytes.try_emplace(kernel.name, kernel.static_shared_bytes).first;
      if (known->second != kernel.static_shared_bytes) known->second.reset();  // Namesakes that differ.
    }
  }
  for (Rewritten& file : job.files) {
    for (LaunchSite& launch : file.launches) {
      const auto found = static_bytes.find(launch.kernel);
      if (launch.static_shared_bytes || found == static_bytes.end() || !found->second) continue;
      launch.static_shared_bytes = found->second;
      check_lds(job, file, launch, *found->second);
    }
  }
}

void read_kernels(Job& job, std::size_t index, const std::filesystem::path& object) {
  const Unit& unit = job.units[index];
  if (unit.language != Language::gpu) return;
  const std::string shown = job.shown_in_port(unit.path);
  if (job.results.units[index].is_relocatable) {
    job.report.skipped.push_back(
        {shown,
         "its device code calls into another unit, so it is relocatable and has no registers to list until "
         "it is linked; build with -fgpu-rdc, or -DPORT_RELOCATABLE=ON for CMake"});
    return;
  }
  binary::Scan scan;
  try {
    const auto model = [&](const binary::ImageContents& contents, Bytes bytes) {
      if (job.options.source.empty()) return;  // `nvcc` reports no speed, and the folder is the user's.
      if (contents.kernels.empty() || contents.image.kind != ImageKind::code_object) return;
      const std::filesystem::path code_object = object.native() + ".hsaco";
      write_file(code_object, as_text(bytes));
      model_speed(job, code_object, contents.kernels, shown);
    };
    scan = binary::scan_files({object}, {.visit = model});
  } catch (const Error& error) {
    job.report.skipped.push_back({shown, fmt::format("its kernels are not listed: {}", error.what())});
  }
  if (std::ranges::any_of(scan.inventory.images, &Image::damaged))
    job.report.skipped.push_back({shown, "its code object could not be read"});

  const Instances instances = by_source_name(scan.inventory.kernels);
  report_spills(job, unit, instances);
  for (const std::size_t entry : unit.reached) {
    for (LaunchSite& launch : job.files[entry].launches) {
      if (const auto found = instances.find(launch.kernel); found != instances.end())
        check_launch(job, job.files[entry], launch, found->second);
    }
  }

  Inventory& all = job.results.inventory;
  const auto first_image = static_cast<std::uint32_t>(all.images.size());
  job.results.units[index].kernels = scan.inventory.kernels.size();
  for (Image& image : scan.inventory.images) {
    image.file = shown;
    image.unit = static_cast<std::uint32_t>(index);
    all.images.push_back(std::move(image));
  }
  for (Kernel& kernel : scan.inventory.kernels) {
    if (kernel.image) *kernel.image += first_image;
    all.kernels.push_back(std::move(kernel));
  }
  for (Global& global : scan.inventory.globals) {
    if (global.image) *global.image += first_image;
    all.globals.push_back(std::move(global));
  }
}

}  // namespace kw::port
