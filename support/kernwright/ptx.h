// PTX instructions as C++ functions.
//
//   mad.hi.sat.s32 d, a, b, c;   becomes   d = kwptx::mad_hi<int32_t, kwptx::sat>(a, b, c);
//
// Types and modifiers are template arguments, sources are arguments, and the destination is the
// result. Each function gives what the instruction gives on an NVIDIA GPU, at the edges too.
// The scalar instructions need no GPU and build with any C++17 compiler.
#pragma once

// Matrix code likes to define these, and they are template parameters here.
#pragma push_macro("M")
#pragma push_macro("N")
#pragma push_macro("W")
#undef M
#undef N
#undef W

#include "ptx/bits.h"
#include "ptx/carry.h"
#include "ptx/compare.h"
#include "ptx/convert.h"
#include "ptx/floating.h"
#include "ptx/integer.h"
#include "ptx/video.h"

#if KERNWRIGHT_PTX_GPU
#include "ptx/atomic.h"
#include "ptx/matrix.h"
#include "ptx/mbarrier.h"
#include "ptx/memory.h"
#include "ptx/mma.h"
#include "ptx/sparse.h"
#include "ptx/special.h"
#include "ptx/sync.h"
#include "ptx/warp.h"
#endif

#pragma pop_macro("M")
#pragma pop_macro("N")
#pragma pop_macro("W")
