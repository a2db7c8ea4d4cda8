// Patched into the user's kernel by the Sanitizer API. `table` is null in launches that are not being saved.
#include "sanitizer/access_probe.h"

using kw::agent::AccessTable;

namespace {

using Word = unsigned long long;

constexpr int kCarryOn = 0;  // SANITIZER_PATCH_SUCCESS
constexpr unsigned kRead = 1;
constexpr unsigned kWrite = 2;
constexpr unsigned kPrefetch = 8;
constexpr int kMostTries = 48;
constexpr Word kNoSlot = ~Word{0};

template <typename T>
__device__ __forceinline__ T fresh(const T* where) {
  return *static_cast<const volatile T*>(where);
}

// Neighbouring pages get neighbouring slots, so that the host can fetch them in a few copies.
__device__ __forceinline__ Word slot_of(AccessTable& table, Word page) {
  const Word step = (table.slots * 40503 >> 16) | 1;  // the golden section
  for (int tries = 0; tries < kMostTries; ++tries) {
    const Word slot = (page + tries * step) & (table.slots - 1);
    Word owner = fresh(table.pages + slot);
    if (owner == 0) owner = atomicCAS(table.pages + slot, 0, page);
    if (owner == 0 || owner == page) return slot;
    if (fresh(&table.is_full) != 0) return kNoSlot;
  }
  table.is_full = 1;
  return kNoSlot;
}

__device__ __forceinline__ void keep_old_bytes(unsigned* mask, unsigned bits, Word line,
                                               unsigned char* kept) {
#pragma unroll 1
  for (unsigned first = 0; first < 32; first += 4) {
    const unsigned wanted = bits & 0xFU << first;
    if (wanted == 0) continue;
    const unsigned old = fresh(reinterpret_cast<const unsigned*>(line + first));
    __threadfence();
    const unsigned ours = (wanted & ~atomicOr(mask, wanted)) >> first;
    for (unsigned byte = 0; byte < 4; ++byte) {
      if (ours >> byte & 1) kept[first + byte] = old >> 8 * byte;
    }
  }
}

// An access is aligned to its size, so it lies in one line of 32 bytes, which has one word of each mask.
__device__ __forceinline__ void note(void* data, const void* pointer, unsigned size, unsigned flags) {
  const Word address = reinterpret_cast<Word>(pointer);
  if (data == nullptr || address < AccessTable::kPageBytes || size == 0 || (flags & kPrefetch) != 0) return;
  AccessTable& table = *static_cast<AccessTable*>(data);
  const Word slot = slot_of(table, address / AccessTable::kPageBytes);
  if (slot == kNoSlot) return;
  const Word word = slot * AccessTable::kMaskWords + address % AccessTable::kPageBytes / 32;
  const unsigned bits = (size >= 32 ? ~0U : (1U << size) - 1) << address % 32;
  if ((flags & kRead) != 0 && (fresh(table.read + word) & bits) != bits) atomicOr(table.read + word, bits);
  if ((flags & kWrite) != 0 && (fresh(table.written + word) & bits) != bits)
    keep_old_bytes(table.written + word, bits, address & ~Word{31}, table.overwritten + word * 32);
}

}  // namespace

extern "C" __device__ __noinline__ int kernwright_access(void* table, Word, void* pointer, unsigned size,
                                                         unsigned flags, const void*) {
  note(table, pointer, size, flags);
  return kCarryOn;
}

extern "C" __device__ __noinline__ int kernwright_async_copy(void* table, Word, void* source, unsigned,
                                                             unsigned size) {
  note(table, source, size, kRead);
  return kCarryOn;
}
