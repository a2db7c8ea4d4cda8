#pragma once

#include <cstddef>
#include <functional>

namespace kw {

// Calls work(0) … work(count - 1), in that order of starting, on up to `threads` threads (0: one
// for each core). The first exception stops further calls and is rethrown here.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work, unsigned threads = 0);

}  // namespace kw
