// The size of a launch, once its names have been replaced by numbers: arithmetic, casts, sizeof, min and max.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kw::port {

// Of a built-in, vector or 16-bit float type, given by the last word of its name: "float4", "int".
std::optional<std::int64_t> size_of_type(std::string_view name);

// Whether the word may stand in a cast to an integer type.
bool is_integer_type(std::string_view word);

// Nothing for what is not understood, overflows or divides by zero.
std::optional<std::int64_t> calculate(std::span<const std::string> words);

}  // namespace kw::port
