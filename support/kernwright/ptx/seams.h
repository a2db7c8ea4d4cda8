// The seams at which kernwright's compiler pass takes hold of matrix code.
//
// The functions of kwptx::seam are ordinary ones, and any compiler inlines them. The pass keeps their calls
// whole until loops are unrolled and arrays are in registers, replaces those that it can do better, and
// inlines the rest. It knows them by name and by the order of their parameters, so change neither. `product`
// is in mma.h, and two shuffles are in lanes.h.
#pragma once

#include "registers.h"

namespace kwptx::seam {

// Lane 4g + t gets word t of the 16 bytes at `row`, in shared or global memory. All four pass the same row.
KERNWRIGHT_PTX uint32_t row_word(const void* row) {
  using Word = uint32_t __attribute__((may_alias));
  return static_cast<const Word*>(row)[kwr::lane_id() % 4];
}

// Stores one word, or two, of rows g and g + 8 of an accumulator. No two of the warp's words have the same
// address.
KERNWRIGHT_PTX void store_rows(void* upper, void* lower, uint32_t upper_first, uint32_t lower_first,
                               uint32_t upper_second, uint32_t lower_second, bool has_second) {
  using Word = uint32_t __attribute__((may_alias));
  static_cast<Word*>(upper)[0] = upper_first;
  if (has_second) static_cast<Word*>(upper)[1] = upper_second;
  static_cast<Word*>(lower)[0] = lower_first;
  if (has_second) static_cast<Word*>(lower)[1] = lower_second;
}

// What cp.async stores before this call need not arrive until it.
KERNWRIGHT_PTX void wait_for_copies() {}

#if defined(__HIP_DEVICE_COMPILE__)

// The second half of a cp.async. `Chunk` is a vector of one, two or four words.
template <class Chunk>
KERNWRIGHT_PTX void store_copy(uint32_t shared_address, Chunk bytes) {
  *kwr::shared_pointer<Chunk>(shared_address) = bytes;
}

#endif

}  // namespace kwptx::seam
