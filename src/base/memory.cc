#include "base/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <memory>

#include "base/parallel.h"

namespace kw {
namespace {

constexpr std::size_t kHugePageBytes = 2 << 20;

}  // namespace

void prefer_huge_pages(void* start, std::size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) == nullptr) return;
  ::madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

void fault_in(void* start, std::size_t bytes) {
  constexpr std::size_t kSmallestPageBytes = 4096;
  prefer_huge_pages(start, bytes);
  parallel_for(bytes / kHugePageBytes, [&](std::size_t i) {
    volatile char* huge_page = static_cast<char*>(start) + i * kHugePageBytes;
    for (std::size_t at = 0; at < kHugePageBytes; at += kSmallestPageBytes) huge_page[at] = 0;
  });
}

void grow_heap_in_large_steps() {
#ifdef __GLIBC__
  ::mallopt(M_TOP_PAD, 64 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);  // the call above stops glibc from raising this by itself
#endif
}

}  // namespace kw
