// Signals, and the functions that are called when one changes.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <list>
#include <mutex>

#include "checks/findings.h"
#include "device/scheduler.h"
#include "hsa/api.h"

namespace kw::emulator {
namespace {

class Handlers {
 public:
  struct Handler {
    Signal* signal;
    Condition condition;
    i64 bound;
    bool (*call)(i64 value, void* data);  // returns whether to be called again
    void* data;
  };

  Handlers() {
    start_thread([this] {
      for (;;) call_next();
    });
  }

  void add(const Handler& handler) {
    const std::lock_guard lock(mutex_);
    handlers_.push_back(handler);
    wake_waiters();
  }

  // HIP frees what its handlers use as the process ends, so those that are due must have returned by then.
  void finish_due() {
    wait_until(
        [&] {
          const std::lock_guard lock(mutex_);
          return !is_calling_ && std::ranges::none_of(handlers_, [](const Handler& each) {
            return holds(each.condition, each.signal->value, each.bound);
          });
        },
        std::chrono::seconds(2));
  }

 private:
  void call_next() {
    std::optional<Handler> ready;
    i64 value = 0;
    wait_until([&] {
      const std::lock_guard lock(mutex_);
      const auto found = std::ranges::find_if(handlers_, [&](const Handler& each) {
        return holds(each.condition, value = each.signal->value, each.bound);
      });
      if (found == handlers_.end()) return false;
      ready = *found;
      is_calling_ = true;
      handlers_.erase(found);
      return true;
    });
    if (ready && ready->call(value, ready->data)) add(*ready);
    is_calling_ = false;
    wake_waiters();
  }

  std::mutex mutex_;
  std::list<Handler> handlers_;
  std::atomic<bool> is_calling_ = false;
};

// The GPU's threads stay in the parent, so a child would wait for them for ever.
void refuse_forked_child() {
  static const pid_t owner = ::getpid();
  if (::getpid() == owner) return;
  report({Rule::unsupported,
          "a process that was forked after HIP had started uses the GPU, or calls `exit`, at which HIP waits "
          "for it; ROCm does not support that either"});
  end_process();
}

Status times_of(const Signal* signal, void* times) {
  return answer(times, std::array{signal->start_time, signal->end_time});
}

}  // namespace

extern "C" {

Status hsa_signal_create(i64 value, u32, const Agent*, Signal** signal) {
  *signal = Signal::create(value);
  return *signal != nullptr ? Status::success : Status::out_of_resources;
}

Status hsa_amd_signal_create(i64 value, u32 count, const Agent* consumers, u64, Signal** signal) {
  return hsa_signal_create(value, count, consumers, signal);
}

Status hsa_signal_destroy(Signal* signal) {
  if (signal == nullptr) return Status::invalid_argument;
  signal->destroy();
  return Status::success;
}

i64 hsa_signal_load_relaxed(const Signal* signal) { return signal->value; }
i64 hsa_signal_load_scacquire(const Signal* signal) { return signal->value; }

void hsa_signal_silent_store_relaxed(Signal* signal, i64 value) { signal->value = value; }

void hsa_signal_store_screlease(Signal* signal, i64 value) {
  refuse_forked_child();
  signal->value = value;
  wake_waiters();
}

void hsa_signal_store_relaxed(Signal* signal, i64 value) { hsa_signal_store_screlease(signal, value); }

void hsa_signal_add_relaxed(Signal* signal, i64 value) {
  signal->value += value;
  wake_waiters();
}

void hsa_signal_subtract_relaxed(Signal* signal, i64 value) { hsa_signal_add_relaxed(signal, -value); }

// It sleeps even when asked to spin: the host's cores are the GPU.
i64 hsa_signal_wait_scacquire(const Signal* signal, Condition condition, i64 bound, u64 nanoseconds, u32) {
  refuse_forked_child();
  i64 value = 0;
  wait_until([&] { return holds(condition, value = signal->value, bound); },
             std::chrono::nanoseconds(std::min(nanoseconds, u64{1} << 60)));
  return value;
}

Status hsa_amd_signal_value_pointer(Signal* signal, void* pointer) { return answer(pointer, &signal->value); }

Status hsa_amd_signal_async_handler(Signal* signal, Condition condition, i64 bound, bool (*call)(i64, void*),
                                    void* data) {
  static auto* handlers = new Handlers;
  [[maybe_unused]] static const int is_registered = std::atexit([] { handlers->finish_due(); });
  handlers->add({signal, condition, bound, call, data});
  return Status::success;
}

// Every signal is given its times.
Status hsa_amd_profiling_set_profiler_enabled() { return Status::success; }
Status hsa_amd_profiling_async_copy_enable() { return Status::success; }
Status hsa_amd_profiling_get_dispatch_time(Agent, const Signal* signal, void* times) {
  return times_of(signal, times);
}
Status hsa_amd_profiling_get_async_copy_time(const Signal* signal, void* times) {
  return times_of(signal, times);
}

}  // extern "C"

}  // namespace kw::emulator
