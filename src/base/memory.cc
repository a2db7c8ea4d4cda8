#include "base/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <memory>

namespace kw {

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = 2 << 20;
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) == nullptr) return;
  ::madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

void grow_heap_in_large_steps() {
#ifdef __GLIBC__
  ::mallopt(M_TOP_PAD, 64 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);  // the call above stops glibc from raising this by itself
#endif
}

}  // namespace kw
