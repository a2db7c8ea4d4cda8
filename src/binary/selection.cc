#include "binary/selection.h"

#include <algorithm>
#include <tuple>

#include "base/demangle.h"
#include "base/error.h"
#include "base/text.h"

namespace kw::binary {
namespace {

bool arch_matches(std::string_view wanted, std::string_view arch) {
  if (wanted.starts_with("ascend")) return arch.starts_with(wanted);
  const auto wanted_sm = parse_sm_version(wanted);
  const auto sm = parse_sm_version(arch);
  if (!wanted_sm || !sm) return arch == wanted.substr(0, wanted.find(':'));
  const bool names_a_kind = wanted.front() > '9';
  return wanted_sm->number == sm->number && (wanted_sm->suffix == 0 || wanted_sm->suffix == sm->suffix) &&
         (!names_a_kind || wanted.front() == arch.front());
}

auto sort_key(std::string_view arch) {
  const std::size_t digits = std::min(arch.find_first_of("0123456789"), arch.size());
  const std::string_view prefix = arch.substr(0, digits);
  const auto sm = parse_sm_version(arch);
  return std::tuple(prefix == "compute_" || prefix == "lto_", prefix,
                    sm ? static_cast<std::size_t>(sm->number) : arch.size(), arch);
}

}  // namespace

Selection::Selection(std::string kernel, const std::vector<std::string>& archs) : kernel_(std::move(kernel)) {
  try {
    pattern_.emplace(kernel_);
  } catch (const Error&) {
    pattern_.reset();  // a pasted "gemm<4>(float*" still serves as plain text
  }
  for (const std::string& list : archs) {
    for (const std::string_view arch : split(list, ',')) {
      if (!trim(arch).empty()) archs_.push_back(to_lower(trim(arch)));
    }
  }
}

bool Selection::takes_arch(std::string_view arch) const {
  return archs_.empty() || arch.empty() ||
         std::ranges::any_of(archs_, [&](const std::string& wanted) { return arch_matches(wanted, arch); });
}

bool Selection::takes_name(std::string_view name) const {
  return contains(name, kernel_) || (pattern_ && pattern_->found_in(name));
}

bool Selection::takes_kernel(const Kernel& kernel) const {
  if (takes_name(kernel.name)) return true;
  const std::string readable = demangle(kernel.name);
  // The bare name is what the tables show, and what "^name$" is meant for.
  return takes_name(readable) || takes_name(function_name(readable));
}

void Selection::keep_kernels(Inventory& inventory) const {
  if (kernel_.empty()) return;
  std::erase_if(inventory.kernels, [&](const Kernel& kernel) { return !takes_kernel(kernel); });
  if (inventory.kernels.empty() && !pattern_) static_cast<void>(Pattern(kernel_));
}

void Selection::keep_archs(Inventory& inventory) const {
  if (archs_.empty()) return;
  std::vector<Image> kept;
  std::vector<std::uint32_t> new_index;
  for (Image& image : inventory.images) {
    new_index.push_back(static_cast<std::uint32_t>(kept.size()));
    if (takes_arch(image.arch)) kept.push_back(std::move(image));
  }
  inventory.images = std::move(kept);
  const auto keep = [&](auto& items) {
    std::erase_if(items, [&](const auto& item) { return !takes_arch(item.arch); });
    for (auto& item : items) {
      if (item.image) item.image = new_index[*item.image];
    }
  };
  keep(inventory.kernels);
  keep(inventory.globals);
}

bool arch_precedes(std::string_view a, std::string_view b) { return sort_key(a) < sort_key(b); }

}  // namespace kw::binary
