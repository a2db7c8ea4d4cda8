// The little of bisheng's syntax that no macro can turn into C++.
#pragma once

#include <string>
#include <string_view>

namespace kw::semantic {

// Every line keeps its number. A launch becomes `kernel(arguments), KW_LAUNCH(blocks, …)`.
std::string as_plain_cpp(std::string_view text);

}  // namespace kw::semantic
