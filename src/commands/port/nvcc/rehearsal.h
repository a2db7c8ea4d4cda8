// A rehearsal is a build that only says what it would compile and link, which takes seconds.
//
// Each compile and each link leaves a record in the folder that KERNWRIGHT_REHEARSAL names. A unit's object
// is hollow: it has one symbol, by which a link later tells which units went into a program. So the build
// runs to its end even if some unit cannot be ported yet. A build system's tests of the compiler stay real.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/port/nvcc/link_inputs.h"
#include "commands/port/nvcc/unit_files.h"

namespace kw::port {

// Its folder lies in a scratch folder, outside which nothing hollow may be written.
inline constexpr const char* kRehearsalVariable = "KERNWRIGHT_REHEARSAL";

bool is_rehearsal();

void rehearse_compile(const Toolkit& toolkit, const Source& source, const std::string& object);

// A test of the compiler may use names that the project does not.
void rehearse_probe(const std::string& file);

// Whether the link has hollow objects. If so, it changes both arguments so that the linker lets them pass.
bool rehearse_link(LinkInputs& inputs, std::vector<std::string>& words);

// Paths are absolute.
struct Rehearsed {
  std::vector<Source> units;
  std::vector<Patch::Target> targets;
  std::vector<std::string> probes;  // Their texts.
};

Rehearsed read_rehearsal(const std::filesystem::path& folder);

}  // namespace kw::port
