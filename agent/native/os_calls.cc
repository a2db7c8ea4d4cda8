#include "native/os_calls.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace kw::agent::native {
namespace {

using Numbered = std::pair<long, std::string_view>;

// clang-format off
#define KW_CALL(name) Numbered{SYS_##name, #name}
constexpr std::array kCalls = {
    KW_CALL(read), KW_CALL(write), KW_CALL(readv), KW_CALL(writev), KW_CALL(pread64),
    KW_CALL(pwrite64), KW_CALL(preadv), KW_CALL(pwritev), KW_CALL(openat), KW_CALL(close),
    KW_CALL(fsync), KW_CALL(fdatasync), KW_CALL(ftruncate), KW_CALL(newfstatat), KW_CALL(statx),
    KW_CALL(getdents64), KW_CALL(renameat), KW_CALL(unlinkat), KW_CALL(mkdirat), KW_CALL(flock),
    KW_CALL(fcntl), KW_CALL(ioctl), KW_CALL(mmap), KW_CALL(munmap), KW_CALL(madvise),
    KW_CALL(futex), KW_CALL(nanosleep), KW_CALL(clock_nanosleep), KW_CALL(ppoll), KW_CALL(pselect6),
    KW_CALL(epoll_pwait), KW_CALL(wait4), KW_CALL(waitid), KW_CALL(clone), KW_CALL(connect),
    KW_CALL(accept), KW_CALL(accept4), KW_CALL(recvfrom), KW_CALL(recvmsg), KW_CALL(sendto),
    KW_CALL(sendmsg), KW_CALL(sendfile), KW_CALL(io_getevents),
#ifdef __x86_64__
    KW_CALL(poll), KW_CALL(select), KW_CALL(epoll_wait), KW_CALL(stat), KW_CALL(rename), KW_CALL(vfork),
#endif
};
// clang-format on

}  // namespace

// The line holds the call's number, six arguments, the stack pointer and the program counter.
std::optional<OsCall> blocking_call(pid_t thread) {
  const std::string path = "/proc/self/task/" + std::to_string(thread) + "/syscall";
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::array<char, 256> line{};
  const ssize_t length = read(file, line.data(), line.size() - 1);
  close(file);
  if (length <= 0 || line[0] < '0' || line[0] > '9') return std::nullopt;

  char* rest = line.data();
  const long number = std::strtol(rest, &rest, 10);
  std::uintptr_t stack_pointer = 0;
  for (int field = 0; field < 7; ++field) stack_pointer = std::strtoull(rest, &rest, 16);
  const auto* known = std::ranges::find(kCalls, number, &Numbered::first);
  const std::string name =
      known != kCalls.end() ? std::string(known->second) : "system call " + std::to_string(number);
  return OsCall{"[" + name + "]", stack_pointer};
}

}  // namespace kw::agent::native
