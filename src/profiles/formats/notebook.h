// A Jupyter notebook, in which people keep what a profiler printed.
#pragma once

#include <string>
#include <string_view>

namespace kw::profiles {

class JsonCursor;

bool opens_as_notebook(std::string_view opening);

// What its cells printed, in order. Their source, Markdown and images are passed over.
std::string printed_in_notebook(JsonCursor& json);

}  // namespace kw::profiles
