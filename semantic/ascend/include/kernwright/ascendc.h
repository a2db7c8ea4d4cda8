// Ascend C as `check` sees it. Every hand-written kernel is compiled with this header in place of CANN's.
//
// A routine here moves and computes nothing. It says which pipe it runs on and which bytes it touches,
// through the primitives of primitives.h. The shapes of the calls are those of Huawei's public API reference.
#pragma once

#include "kernwright/copy.h"
#include "kernwright/cube.h"
#include "kernwright/instructions.h"
#include "kernwright/lists.h"
#include "kernwright/math.h"
#include "kernwright/matmul.h"
#include "kernwright/norms.h"
#include "kernwright/queues.h"
#include "kernwright/reduce.h"
#include "kernwright/scalar.h"
#include "kernwright/sort.h"
#include "kernwright/tiling.h"
#include "kernwright/unmodelled.h"
