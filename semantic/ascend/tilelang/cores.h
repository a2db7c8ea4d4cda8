// bisheng compiles a file once for Cube and once for the Vector cores, and the pto back end tells the two
// apart with `#if defined(__DAV_C220_CUBE__)`. Such a file is parsed twice too. The trees are then joined:
// what they share stays as it is, and the rest goes under a branch on the kind of core.
#pragma once

#include "ascend/front/parsed.h"

namespace kw::semantic {

ascend::ParsedProcedure for_both_cores(ascend::ParsedProcedure cube, ascend::ParsedProcedure vector);

}  // namespace kw::semantic
