// Origins in Python, with PyTorch's operators. core/origins.h says what each function is for.
#pragma once

#include <cstdint>

namespace kw::agent::python {

void record_origin(std::uint32_t correlation, std::uint64_t what);
void sample_this_thread();
// For the rest of this recording.
void stop_sampling();

}  // namespace kw::agent::python
