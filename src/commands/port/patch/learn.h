// What a project's own build compiles, links and reads, from a rehearsal of it.
#pragma once

#include <set>
#include <string>

#include "commands/port/nvcc/rehearsal.h"
#include "commands/port/patch/checkout.h"

namespace kw::port {

// Build files are relative to the root. Some may be ones that the build wrote itself.
struct BuildFiles {
  std::set<std::string> first_makefiles;  // With which a make began that no other had started.
  std::set<std::string> makefiles;
  std::set<std::string> cmake_projects;  // Their CMakeLists.txt.
  std::set<std::string> cmake_files;
  std::set<std::string> setup_scripts;
};

struct LearnedBuild {
  Rehearsed rehearsed;  // With the units of the host's compilers too.
  BuildFiles files;
};

// Throws if no GPU unit was reached. A build that fails later is a finding.
LearnedBuild learn_build(const Checkout& checkout, const Options& options, Report& report);

}  // namespace kw::port
