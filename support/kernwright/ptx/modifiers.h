// The modifiers of PTX, under their own names. `.rz.ftz` is written `kwptx::rz | kwptx::ftz`.
#pragma once

#include <stdint.h>

namespace kwptx {

using Mods = uint64_t;

enum : Mods {
  none = 0,

  // Rounding: to nearest even, towards zero, down, up, and to nearest with ties away from zero.
  rn = 1ULL << 0,
  rz = 1ULL << 1,
  rm = 1ULL << 2,
  rp = 1ULL << 3,
  rna = 1ULL << 4,
  to_whole_number = 1ULL << 5,
  rni = rn | to_whole_number,
  rzi = rz | to_whole_number,
  rmi = rm | to_whole_number,
  rpi = rp | to_whole_number,

  ftz = 1ULL << 6,        // Subnormal operands and results become zero.
  sat = 1ULL << 7,        // Clamp to the integer type's range, or a float to [0, 1].
  satfinite = 1ULL << 8,  // Clamp to the largest finite value.
  relu = 1ULL << 9,       // Negative results become zero.
  approx = 1ULL << 10,
  full = 1ULL << 11,  // An approximate division that holds over the full range.
  NaN = 1ULL << 12,   // min and max pass a NaN on.
  xorsign = 1ULL << 13,

  // A comparison is the set of outcomes for which it holds.
  lt = 1ULL << 14,
  eq = 1ULL << 15,
  gt = 1ULL << 16,
  unordered = 1ULL << 17,
  le = lt | eq,
  ge = gt | eq,
  ne = lt | gt,
  lo = lt,
  ls = le,
  hi = gt,
  hs = ge,
  num = lt | eq | gt,
  ltu = lt | unordered,
  equ = eq | unordered,
  gtu = gt | unordered,
  leu = le | unordered,
  geu = ge | unordered,
  neu = ne | unordered,

  and_ = 1ULL << 18,
  or_ = 1ULL << 19,
  xor_ = 1ULL << 20,

  // State spaces. Without one, an address is generic.
  global = 1ULL << 21,
  shared = 1ULL << 22,

  // The cache operators that change what an access does on an AMD GPU.
  cg = 1ULL << 23,  // Do not read from the first-level cache.
  cs = 1ULL << 24,  // Streaming: unlikely to be used again.
  lu = cs,
  volatile_ = 1ULL << 25,
  cv = volatile_,
  wt = volatile_,

  // Memory order and scope.
  relaxed = 1ULL << 26,
  acquire = 1ULL << 27,
  release = 1ULL << 28,
  acq_rel = acquire | release,
  sc = 1ULL << 29,
  cta = 1ULL << 30,
  gpu = 1ULL << 31,
  gl = gpu,
  cluster = gpu,  // The next wider scope that AMD has.
  sys = 1ULL << 32,

  // How many registers an operand has.
  v2 = 1ULL << 33,
  v4 = 1ULL << 34,
  v8 = 1ULL << 35,
  x1 = none,
  x2 = v2,
  x4 = v4,

  trans = 1ULL << 36,
  shiftamt = 1ULL << 37,
  clamp = 1ULL << 38,
  wrap = none,

  then_add = 1ULL << 39,       // A video instruction's second operation.
  with_arrivals = 1ULL << 40,  // Some threads may pass this barrier with bar.arrive.

  // The layouts of mma.m8n8k4, where they differ from .row.col.
  a_col = 1ULL << 42,
  b_row = 1ULL << 43,
};

// Whether M holds any of `Wanted`.
template <Mods M, Mods Wanted>
constexpr bool has = (M & Wanted) != 0;

template <Mods M>
constexpr int vector_size = has<M, v8> ? 8 : (has<M, v4> ? 4 : (has<M, v2> ? 2 : 1));

}  // namespace kwptx
