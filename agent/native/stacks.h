// Origins in C++. The run file gets addresses, and `profile` looks up their lines once the program has ended.
// core/origins.h says what each function is for.
#pragma once

#include <cstdint>

#include "native/code.h"

namespace kw::agent::native {

void record_origin(std::uint32_t correlation, std::uint64_t what);
// For the rest of this recording.
void stop_sampling();

}  // namespace kw::agent::native
