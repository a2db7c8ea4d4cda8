// What --kernel and --arch choose.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.h"
#include "model/kernel.h"

namespace kw::binary {

class Selection {
 public:
  // An empty `kernel`, or no `archs`, chooses all. Each of `archs` may be a list with commas.
  Selection(std::string kernel, const std::vector<std::string>& archs);

  bool narrows_kernels() const { return !kernel_.empty(); }
  bool narrows_archs() const { return !archs_.empty(); }

  // "sm_90" takes sm_90a too, and "90" takes compute_90 as well. An image that has yet to name its
  // architecture is taken.
  bool takes_arch(std::string_view arch) const;
  // By its mangled or its demangled name, with `kernel` as plain text or as a regular expression.
  bool takes_kernel(const Kernel& kernel) const;

  // Drops the other kernels. Throws if none is left and `kernel` is a faulty expression.
  void keep_kernels(Inventory& inventory) const;
  // Drops the other images with all that they hold, and renumbers the rest.
  void keep_archs(Inventory& inventory) const;

 private:
  bool takes_name(std::string_view name) const;

  std::string kernel_;
  std::optional<Pattern> pattern_;
  std::vector<std::string> archs_;
};

// For sorting: machine code before PTX, and sm_90 before sm_100.
bool arch_precedes(std::string_view a, std::string_view b);

}  // namespace kw::binary
