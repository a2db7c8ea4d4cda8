// An extension's kernels seldom need PyTorch, yet its headers take a minute to compile. So the source is
// first tried without them, and without the host code that names them:
//
//   #include <torch/extension.h>                     goes
//   __global__ void scale(float* x) { ... }          stays, on its line
//   void launch(torch::Tensor x) { ... }             goes
//
// This works on spelling, and may take out too much or too little. The compiler then fails, and the whole
// source is built instead.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kw::captures {

// Nothing if the source asks PyTorch's macros which code to compile.
std::optional<std::string> without_pytorch(std::string_view text);

}  // namespace kw::captures
