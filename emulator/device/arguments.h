// Which bytes of a launch's arguments mean something. HIP leaves the rest as it found them on its heap.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "device/memory.h"

namespace kw::emulator {

// By the name of the kernel's descriptor, less ".kd". The hidden arguments are among them.
using DeclaredArguments = std::map<std::string, std::vector<Range>, std::less<>>;

// Empty if the code object's metadata cannot be read, which the hardware does not need either.
DeclaredArguments declared_arguments(std::span<const u8> file);

}  // namespace kw::emulator
