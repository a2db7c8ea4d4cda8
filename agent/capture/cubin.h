// What capture must know of a cubin that the driver has loaded, and so has found sound.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kw::agent {

std::vector<std::string> kernels_in(std::string_view cubin);

struct KernelCode {
  std::vector<std::string> variables;  // of the whole cubin
  bool uses_textures = false;          // or surfaces
  bool uses_bulk_copies = false;       // the tensor memory accelerator, whose accesses no probe sees
  bool flushes_denormals = false;
  bool divides_precisely = false;
};

KernelCode read_kernel(std::string_view cubin, std::string_view name);

}  // namespace kw::agent
