#include "base/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>

namespace kw {

// The heap is grown ahead by a block that is never touched, and then keeps that room.
void prefer_huge_pages() {
#ifdef __GLIBC__
  constexpr int kRoom = 1000 << 20;
  constexpr std::uintptr_t kHugePage = 2 << 20;
  // Under a limit, the room would be missed by threads and mapped files.
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  }
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kRoom);
  char* volatile room = static_cast<char*>(std::malloc(kRoom));
  if (room == nullptr) return;
  ::madvise(room + (kHugePage - reinterpret_cast<std::uintptr_t>(room) % kHugePage), kRoom - kHugePage,
            MADV_HUGEPAGE);
  std::free(room);
#endif
}

}  // namespace kw
