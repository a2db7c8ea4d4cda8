// Gives each kernel the __launch_bounds__ that its launches prove.
//
// With none, AMD's compiler must leave room for 1,024 threads, which is 128 registers for each. A block of
// 256 could have 512, so a kernel that ran in registers on NVIDIA spills for no reason. A bound that is too
// low makes a launch fail, so one is added only if every use of the kernel's name is in sight and is
// understood.
#pragma once

#include "commands/port/job.h"

namespace kw::port {

// After the sources have been rewritten, and before they are written.
void add_launch_bounds(Job& job);

// The same for the one unit that `kernwright nvcc` sees. Other units may launch those of its kernels that
// they can name, unless it is the whole program.
void add_launch_bounds_in_unit(Job& job, bool is_whole_program);

}  // namespace kw::port
