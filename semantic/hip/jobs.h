// What `port` asks about a unit that it has turned into HIP.
//
//   analyse.cc   runs clang on the unit's device code, and then each step below
//   flatten.cc   marks what matters in the IR, and inlines every kernel into one function
//   ranges.cc    finds the shifts, casts and variables whose values C++ may leave undefined
//   threads.cc   evaluates a kernel for each thread of a block
//   survey.cc    runs the next two for each shape that the block may have, and notes what hinders a repair
//   barriers.cc  finds barriers and warp calls that one wavefront reaches in different branches, with
//   forks.cc spins.cc     finds loops that wait for another thread of the same wavefront, among those of
//   polls.cc values.cc    turns what ranges.cc found into edits of the source waits.cc     does the same for
//   barriers.cc and spins.cc, or says why it cannot launches.cc  reads the size of each launch uses.cc in a
//   unit that does not compile, finds the functions that nothing calls
#pragma once

#include <span>
#include <string>

namespace kw::semantic {

// `hip FOLDER LANES COMPILER ARGUMENT…`. Files of the project go by paths relative to FOLDER.
void analyse_hip(std::span<const std::string> arguments);

}  // namespace kw::semantic
