// The agent records a C++ program's stacks as addresses. Their lines are looked up while the program's files
// are still as they were, and saved with the run.
#pragma once

#include <string>

#include "profiles/kwrun/kwrun.h"

namespace kw {

// Records for the run file. Empty without binutils' addr2line, which comes with any compiler.
std::string look_up_host_lines(const AddressesByModule& addresses);

}  // namespace kw
