#pragma once

#include <string>
#include <string_view>

namespace kw {

// A name that is not mangled, or cannot be read, comes back as it is. This is LLVM's demangler:
// libstdc++'s gives up past about 1,024 characters, which real kernel names exceed.
std::string demangle(std::string_view name);

// "void ns::gemm<float, 8>(float*, int)" gives "ns::gemm<float, 8>". Takes mangled names too.
std::string function_name(std::string_view name);

// The same gives "ns::gemm".
std::string template_name(std::string_view name);

}  // namespace kw
