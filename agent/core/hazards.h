// What in the program would make measuring unsafe. Measuring does two things that a program could notice:
//
//   It runs a kernel alone, and holds the host until it ends. A kernel that waits for another stream's
//   kernel, or for a flag that the host sets, would wait in vain.
//   A replay also puts memory back between passes. That would undo what another thread, process or GPU
//   wrote meanwhile, such as a data loader's next batch.
//
// The driver calls that make either possible are noted here.
#pragma once

#include <cstddef>

#include "core/launch.h"

namespace kw::agent::hazards {

void note_stream(bool blocking);
// Pinned or managed memory.
void note_host_memory(std::size_t bytes);
// Memory that another process or GPU can reach.
void note_peer_memory();

// For a program whose earlier calls were not seen.
void assume_all();

// Whether the rules of streams let other work run at the same time as this launch.
bool may_have_company(const LaunchCall& launch);
// Whether an argument points to memory through which the host could signal.
bool reaches_host_memory(const LaunchCall& launch);

// Whether nobody else could be writing memory that a replay would put back.
bool memory_is_private();
// Whether a copy of the GPU's memory fits on the GPU. One on the host takes seconds.
bool memory_is_quick_to_save();

}  // namespace kw::agent::hazards
