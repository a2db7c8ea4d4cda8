#include "performance/verdict/assessment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/demangle.h"
#include "base/text.h"
#include "model/run.h"
#include "model/target.h"
#include "performance/timeline/timeline.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {
namespace {

// A few launches say little about the pace of the host.
Maybe mean_launch_gap(const KernelProfile& kernel, const timeline::Timeline& timeline) {
  constexpr std::uint64_t kFewestLaunches = 32;
  timeline::LaunchGaps all;
  for (const ShapeId shape : kernel.shapes) {
    all.launches += timeline.gaps_by_shape.at(shape).launches;
    all.total_ns += timeline.gaps_by_shape.at(shape).total_ns;
  }
  if (all.launches < kFewestLaunches) return std::nullopt;
  return static_cast<double>(all.total_ns) / static_cast<double>(all.launches);
}

std::string extent_text(const Extent3& extent) {
  if (extent[2] != 1) return fmt::format("({},{},{})", extent[0], extent[1], extent[2]);
  return extent[1] != 1 ? fmt::format("({},{})", extent[0], extent[1]) : std::to_string(extent[0]);
}

std::string name_and_shape(const KernelProfile& kernel) { return kernel.name + launch_text(kernel.shape); }
std::string whole_name(const KernelProfile& kernel) { return kernel.name; }
std::string name_without_parameters(const KernelProfile& kernel) { return function_name(kernel.name); }
std::string name_without_arguments(const KernelProfile& kernel) { return template_name(kernel.name); }

}  // namespace

std::string Assessment::short_name() const {
  std::string name = function_name(kernel.name);
  for (const char* noise : {"at::native::", "(anonymous namespace)::", "<unnamed>::", "unnamed>::", "(int)",
                            "(unsigned int)", "(bool)"}) {
    // A cast stands before a template argument; "lambda(int)" is part of a name.
    for (const std::string before : {"<", ", "}) name = replace_all(name, before + noise, before);
    if (name.starts_with(noise)) name.erase(0, std::string_view(noise).size());
  }
  // CUB and Thrust name an inner namespace after their version and every architecture of the build.
  static const Pattern versioned(R"(\b(CUB|THRUST)_\d+_\w*::)");
  while (const auto match = versioned.search(name)) name = replace_all(name, match->front(), "");
  // PyTorch's last argument says nothing, and would push the operation out of a shortened name.
  for (const char* pointers : {", std::array<char*, ", ", at::detail::Array<char*, "}) {
    const std::size_t start = name.rfind(pointers);
    if (start != std::string::npos) name.erase(start, name.find('>', start) - start + 1);
  }
  return name.empty() ? kernel.name : name;
}

std::string Assessment::label() const {
  const std::string launch = launch_text(kernel.shape);
  std::string text = has_namesake && !launch.empty() ? short_name() + " " + launch : short_name();
  return kernel.device.source.empty() ? text : fmt::format("{} in {}", text, kernel.device.source);
}

std::vector<Assessment> assess(const Run& run, const timeline::Timeline& timeline, Maybe launch_floor_ns) {
  std::vector<Assessment> assessments;
  for (KernelProfile& kernel : profile_kernels(run)) {
    Assessment& assessment = assessments.emplace_back();
    assessment.facts = gather_facts(kernel);
    assessment.launch = {launch_floor_ns, mean_launch_gap(kernel, timeline)};
    assessment.verdict = judge(kernel, assessment.facts, assessment.launch);
    assessment.kernel = std::move(kernel);
  }
  std::map<std::pair<std::string_view, std::string_view>, int> shapes_by_name;
  for (const Assessment& each : assessments) ++shapes_by_name[{each.kernel.name, each.kernel.device.source}];
  for (Assessment& each : assessments)
    each.has_namesake = shapes_by_name[{each.kernel.name, each.kernel.device.source}] > 1;
  return assessments;
}

std::string launch_text(const KernelShape& shape) {
  if (volume(shape.grid) == 0) return {};
  if (volume(shape.block) == 0) return extent_text(shape.grid);
  return fmt::format("{}x{}", extent_text(shape.grid), extent_text(shape.block));
}

std::string device_text(const RunDevice& device) {
  std::vector<std::string> details;
  if (!device.arch.empty()) details.push_back(device.arch);
  if (device.sm_count)
    details.push_back(count_of(*device.sm_count, device.vendor == Vendor::amd ? "CU" : "SM"));
  std::string name = device.name;
  if (name.empty())
    name = device.vendor == Vendor::nvidia ? "NVIDIA GPU"
           : device.vendor == Vendor::amd  ? "AMD GPU"
                                           : "Ascend NPU";
  return details.empty() ? name : fmt::format("{} ({})", name, join(details, ", "));
}

std::vector<const Assessment*> match_kernels(const std::vector<Assessment>& kernels,
                                             const std::vector<Assessment>& others) {
  if (kernels.size() == 1 && others.size() == 1) return {others.data()};
  std::vector<const Assessment*> matches(kernels.size());
  std::vector<bool> taken(others.size());
  for (const auto key_of : {name_and_shape, whole_name, name_without_parameters, name_without_arguments}) {
    std::map<std::string, std::pair<std::vector<std::size_t>, std::vector<std::size_t>>> groups;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (matches[i] == nullptr) groups[key_of(kernels[i].kernel)].first.push_back(i);
    }
    for (std::size_t i = 0; i < others.size(); ++i) {
      if (!taken[i]) groups[key_of(others[i].kernel)].second.push_back(i);
    }
    for (auto& [key, group] : groups) {
      auto& [seekers, free] = group;
      // One library template covers unrelated kernels, so that last key must leave no choice.
      if (key_of == name_without_arguments && (free.size() > 1 || seekers.size() > 1)) continue;
      // Tuning changes which launch shape costs most, but not the order in which a program reaches them.
      if (seekers.size() == free.size()) {
        std::ranges::sort(seekers, {}, [&](std::size_t i) { return kernels[i].kernel.shapes.front(); });
        std::ranges::sort(free, {}, [&](std::size_t i) { return others[i].kernel.shapes.front(); });
      }
      for (std::size_t i = 0; i < std::min(seekers.size(), free.size()); ++i) {
        matches[seekers[i]] = &others[free[i]];
        taken[free[i]] = true;
      }
    }
  }
  return matches;
}

}  // namespace kw::verdict
