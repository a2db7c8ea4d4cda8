// Schedules the lanes of a wavefront in software, inside kwr::lanes_apart().
//
// With its callees inlined, the function is cut into pieces at each stop: a warp call, a barrier, or the end
// of a turn of a loop that polls memory. A piece runs to the next stop, notes it, and joins the other lanes:
//
//   for (;;) {
//     step = next_step(place, members);       // All lanes are here together.
//     if (step == leave) return;
//     if (step == stay) continue;
//     switch (place) { ... }                  // One call of each shuffle serves all the stops that make it.
//     switch (piece) { ... }
//   }
//
// Unlike the rest of this plugin, it is needed for the right result. Without it such a unit does not compile.
#pragma once

#include <llvm/IR/Module.h>

namespace kw::optimizer {

// It must run before anything is inlined. Returns whether the module changed.
bool take_lanes_apart(llvm::Module& module);

}  // namespace kw::optimizer
