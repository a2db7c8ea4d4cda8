// Which line of the program is behind each launch, copy and sync, and where the host is between them. That is
// a line of Python where the process has an interpreter, and else one of C++.
#pragma once

#include <cstdint>

#include "core/settings.h"
#include "native/stacks.h"
#include "python/frames.h"
#include "python/stacks.h"

namespace kw::agent {

inline bool wants_origins() { return settings().api_calls && (python::is_running() || native::has_lines()); }

// Records the stack of the driver call that this thread is making. From then on, the thread is also sampled.
// `what` tells apart the calls of one line, such as the kernels of a backward pass.
inline void record_origin(std::uint32_t correlation, std::uint64_t what) {
  python::is_running() ? python::record_origin(correlation, what) : native::record_origin(correlation, what);
}

// For a program that leaves its launches to threads without Python.
inline void sample_this_thread() { python::sample_this_thread(); }

inline void stop_sampling_host() {
  python::stop_sampling();
  native::stop_sampling();
}

}  // namespace kw::agent
