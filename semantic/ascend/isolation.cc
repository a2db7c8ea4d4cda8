#include "ascend/isolation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace kw::semantic {
namespace {

constexpr unsigned kSecondsForATiling = 10;

sigjmp_buf after_a_crash;

std::string contents_of(const Descriptor& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

}  // namespace

std::string bytes_from_a_child(const std::function<std::string()>& work, std::string& failure) {
  const Descriptor answer(memfd_create("answer", 0));
  const Descriptor errors(memfd_create("errors", 0));
  const Descriptor output(memfd_create("output", 0));
  const pid_t child = answer.is_open() && errors.is_open() && output.is_open() ? fork() : -1;
  if (child < 0) fail_errno("cannot run the tiling");
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(output.get(), STDOUT_FILENO);
    dup2(errors.get(), STDERR_FILENO);
    alarm(kSecondsForATiling);
    try {
      write_all(answer.get(), work(), "the answer");
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  // The first error is the cause, and the rest its callers'. Among other output, the cause comes last.
  const std::string complaint(trim(contents_of(errors)));
  const std::string said(trim(contents_of(output)));
  failure = !complaint.empty()    ? complaint.substr(0, complaint.find('\n'))
            : WIFSIGNALED(status) ? "it was killed by " + signal_name(WTERMSIG(status))
            : !said.empty()       ? said.substr(said.rfind('\n') + 1)
                                  : "it gave no reason";
  return contents_of(answer);
}

void survive_crashes() {
  struct sigaction action{};
  action.sa_handler = [](int) { siglongjmp(after_a_crash, 1); };  // NOLINT(cert-err52-cpp)
  action.sa_flags = SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
    sigaction(signal, &action, nullptr);
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDOUT_FILENO);
  dup2(nowhere.get(), STDERR_FILENO);
}

Watched watched_call(const Caller& caller, const Guess& guess) {
  alarm(kSecondsForATiling);
  start_watching(&the_host().has_complained);
  if (sigsetjmp(after_a_crash, 0) != 0) return {{}, stop_watching()};  // NOLINT(cert-err52-cpp)
  try {
    std::vector<host::Trial> launches = caller.call(guess);
    if (the_host().is_strict && the_host().is_amiss) launches.clear();
    return {std::move(launches), stop_watching()};
  } catch (...) {
    return {{}, stop_watching()};
  }
}

}  // namespace kw::semantic
