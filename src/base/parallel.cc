#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "base/host.h"
#include "base/interrupt.h"

namespace kw {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work, unsigned threads) {
  std::atomic<std::size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr first_failure;
  const auto take_work = [&] {
    try {
      for (std::size_t index = next++; index < count && !failed; index = next++) {
        check_interrupt();
        work(index);
      }
    } catch (...) {
      if (!failed.exchange(true)) first_failure = std::current_exception();
    }
  };

  const std::size_t wanted = std::min<std::size_t>(count, threads != 0 ? threads : core_count());
  std::vector<std::thread> workers;
  workers.reserve(wanted);
  while (workers.size() + 1 < wanted) {
    try {
      workers.emplace_back(take_work);
    } catch (const std::system_error&) {
      break;  // under a limit on threads or memory, fewer do the same work
    }
  }
  take_work();
  for (std::thread& worker : workers) worker.join();
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace kw
