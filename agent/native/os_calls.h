// The system call that a thread of this process is blocked in. The kernel shows it in /proc, so the thread is
// not disturbed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace kw::agent::native {

struct OsCall {
  std::string frame_name;  // "[read]"
  std::uintptr_t stack_pointer = 0;
};

// Nothing while it runs.
std::optional<OsCall> blocking_call(pid_t thread);

}  // namespace kw::agent::native
