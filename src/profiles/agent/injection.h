// Loads a library into a running process, and calls one of its functions.
//
// That takes a thread of the process, which ptrace lends us. Only one that is asleep in a system call such as
// poll is taken: it holds none of the C library's locks, and it goes back to the same sleep afterwards. The
// CUDA driver always has such threads, so the program's own are seldom touched, and none is stopped for long.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kw {

// The function takes a pointer to a copy of `argument`, and returns null or a text, which is returned here.
// Throws an Error that names the cause if the system does not allow it, or if it would not be safe.
std::string call_in_process(int pid, const std::filesystem::path& library, const char* function,
                            std::string_view argument);

// Whether the process has a shared library whose file name starts so.
bool has_loaded(int pid, std::string_view prefix);

// A line of /proc/PID/status, or "".
std::string process_status(int pid, std::string_view key);

}  // namespace kw
