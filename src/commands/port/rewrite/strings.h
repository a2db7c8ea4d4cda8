// CUDA that stands in a string, to be compiled at run time by NVRTC, CuPy, PyCUDA or PyTorch's load_inline.
#pragma once

#include <string_view>

#include "commands/port/rewrite/file_rewrite.h"

namespace kw::port {

[[nodiscard]] bool is_python(std::string_view path);
[[nodiscard]] bool mentions_device_code(std::string_view text);

void port_cpp_strings(FileRewrite& file);
// The only pass that a Python file gets.
void port_python_strings(FileRewrite& file);

}  // namespace kw::port
