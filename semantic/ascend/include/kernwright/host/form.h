#pragma once

#include <cstdint>

namespace kw_ {

// What host code passes for one of a kernel's parameters. A list has one tensor.
enum class Form : std::uint8_t { tensor, list, absent, record, integer, real };

}  // namespace kw_
