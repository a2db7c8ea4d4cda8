// A read of a volatile or atomic flag in LDS is the same instruction as any other read. It shows by what
// follows: its value decides a branch, in a short loop that writes nothing and reads the same address again.
// Or nothing uses its value, as when LLVM turns an atomicMax of 0 into a read: a plain one would be gone.
#pragma once

#include <functional>
#include <optional>

#include "isa/instruction.h"

namespace kw::emulator {

using Decoder = std::function<std::optional<Instruction>(u32 offset)>;

bool is_poll(const Instruction& instruction, const Decoder& decode_at);

}  // namespace kw::emulator
