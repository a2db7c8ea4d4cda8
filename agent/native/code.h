// The machine code in this process that has source lines, which is what was built with -g.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace kw::agent::native {

bool has_lines();

// Through the kernel, which answers a bad address with 0 bytes.
std::size_t read_own_memory(std::uintptr_t from, void* to, std::size_t bytes);

// Gives a stack its number in the run file, or 0 if none of it has lines. Innermost first, each address lies
// within an instruction.
std::uint64_t number_of_stack(std::span<const std::uintptr_t> addresses);

// The same for a thread that cannot be unwound, since it must not be stopped. `stack` is a copy from its
// stack pointer upwards, in which the words that point behind a call are taken for return addresses.
std::uint64_t number_of_sample(std::uintptr_t instruction, std::string_view stack);

}  // namespace kw::agent::native
