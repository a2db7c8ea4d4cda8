// Hints for work that fills hundreds of megabytes on many threads, where the time goes to page faults and to
// the lock that they share. None changes any result.
#pragma once

#include <cstddef>

namespace kw {

// For a large block that has not been written to yet.
void prefer_huge_pages(void* start, std::size_t bytes);

// The same, and has all cores fault the pages in. The block must hold no objects yet.
void fault_in(void* start, std::size_t bytes);

// From now on, the heap grows in large steps. By default each thread's heap grows a page at a time, and every
// step stalls the other threads' faults.
void grow_heap_in_large_steps();

}  // namespace kw
