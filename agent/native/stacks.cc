// Unwinding takes longer than a launch, so each stack is unwound once. Afterwards it is known by the places
// in which its return addresses lie: if they all still hold the same ones, it is the same stack.
//
// No signal is used to sample a thread, since that would cut its system calls short. While it runs, the
// kernel's timer events copy the top of its stack. While it is blocked, its stack stands still and can be
// read.
#include "native/stacks.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/nvidia.h"
#include "core/own_threads.h"
#include "core/recorder.h"
#include "cupti/tracer.h"
#include "native/os_calls.h"

namespace kw::agent::native {
namespace {

constexpr std::chrono::nanoseconds kSamplingPeriod{
    1'900'000};  // no round number, which a loop might keep too
constexpr std::size_t kStackBytes = 4096;
constexpr std::size_t kMostSampledThreads = 4;

struct UnwoundStack {
  std::vector<std::pair<const std::uintptr_t*, std::uintptr_t>> slots;  // innermost first
  std::vector<std::uintptr_t> calls;
  bool is_recognisable = true;
  std::uint64_t number = 0;

  bool is_current() const {
    return std::ranges::all_of(slots, [](const auto& slot) { return *slot.first == slot.second; });
  }
};

// Of the frames that lie above `floor`.
UnwoundStack unwind(const void* floor) {
  constexpr std::size_t kDeepest = 64;
  UnwoundStack stack;
  stack.slots.reserve(kDeepest);
  stack.calls.reserve(kDeepest);
  std::pair both(&stack, floor);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        const auto [stack, floor] = *static_cast<decltype(both)*>(data);
        const std::uintptr_t address = _Unwind_GetIP(frame);
        // On x86-64 a call leaves its return address just under the caller's frame.
        const auto* slot =
            reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(frame)) - 1;  // NOLINT(*-int-to-ptr)
        if (address == 0 || slot < floor) return _URC_NO_REASON;
        stack->is_recognisable = stack->is_recognisable && *slot == address;
        stack->slots.emplace_back(slot, address);
        stack->calls.push_back(address - 1);
        return stack->calls.size() < kDeepest ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &both);
  return stack;
}

// The kernel's samples of one thread while it runs. There are none where it does not allow them.
class TimerEvents {
 public:
  explicit TimerEvents(pid_t thread) {
    perf_event_attr wanted{
        .type = PERF_TYPE_SOFTWARE, .size = sizeof wanted, .config = PERF_COUNT_SW_CPU_CLOCK};
    wanted.sample_period = kSamplingPeriod.count();
    wanted.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER;
    wanted.sample_stack_user = kStackBytes;
    wanted.exclude_kernel = wanted.exclude_hv = wanted.use_clockid = 1;
    wanted.clockid = CLOCK_MONOTONIC;
    const auto event =
        static_cast<int>(syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (event < 0) {
      recorder().notice(kwrun::notice::kNoHostSamples, "perf_event_open");
      return;
    }
    void* mapped = mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    close(event);  // the mapping keeps it alive
    if (mapped != MAP_FAILED) page_ = static_cast<perf_event_mmap_page*>(mapped);
  }
  TimerEvents(const TimerEvents&) = delete;
  TimerEvents& operator=(const TimerEvents&) = delete;
  ~TimerEvents() {
    if (page_ != nullptr) munmap(page_, mapped_bytes());
  }

  // Each with its age in nanoseconds, its instruction and its stack.
  template <class Visit>
  void drain(Visit visit) {
    struct Sample {
      perf_event_header header;
      std::uint64_t instruction, time, stack_bytes;
      std::array<char, kStackBytes> stack;
      std::uint64_t filled_bytes;
    } sample{};
    if (page_ == nullptr) return;
    const std::uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
    for (std::uint64_t at = page_->data_tail; at < head; at += sample.header.size) {
      copy_out(at, &sample, sizeof sample);
      if (sample.header.type != PERF_RECORD_SAMPLE || sample.header.size != sizeof sample) continue;
      const auto now =
          static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
      visit(now - sample.time, sample.instruction,
            std::string_view(sample.stack.data(), std::min(kStackBytes, sample.filled_bytes)));
    }
    std::atomic_ref(page_->data_tail).store(head, std::memory_order_release);
  }

 private:
  static constexpr std::size_t kRingBytes = 64 << 10;
  static std::size_t mapped_bytes() { return kRingBytes + static_cast<std::size_t>(getpagesize()); }

  void copy_out(std::uint64_t at, void* to, std::size_t bytes) const {
    const char* ring = reinterpret_cast<const char*>(page_) + getpagesize();
    const std::size_t first = std::min(bytes, kRingBytes - at % kRingBytes);
    std::memcpy(to, ring + at % kRingBytes, first);
    std::memcpy(static_cast<char*>(to) + first, ring, bytes - first);
  }

  perf_event_mmap_page* page_ = nullptr;
};

struct NativeOrigins {
  std::mutex mutex;
  const Recorder* recording = nullptr;  // that the rest belongs to
  bool is_stopped = false;
  std::map<std::pair<const void*, std::uint64_t>, std::vector<UnwoundStack>>
      stacks;  // by their depth and call
  std::map<pid_t, TimerEvents> threads;
};

NativeOrigins& origins() {
  static auto* const instance = new NativeOrigins;
  return *instance;
}

void write_sample(pid_t thread, std::uint64_t time, std::uint64_t stack) {
  if (stack == 0 || !tracer::recording()) return;
  Recorder::Writer writer = recorder().writer();
  writer.add(writer.event(RecordType::sample, time).number(thread).number(stack));
}

void sample(pid_t thread, TimerEvents& events) {
  events.drain([&](std::uint64_t age, std::uintptr_t instruction, std::string_view stack) {
    const std::uint64_t time = timestamp() - age;
    write_sample(thread, time, number_of_sample(instruction, stack));
  });
  const std::uint64_t time = timestamp();
  const std::optional<OsCall> call = blocking_call(thread);
  if (!call) return;
  std::string stack(kStackBytes, '\0');
  stack.resize(read_own_memory(call->stack_pointer, stack.data(), stack.size()));
  if (const std::uint64_t caller = number_of_sample(0, stack); caller != 0) {
    const std::uint64_t frame = recorder().writer().frame(caller, "", call->frame_name, 0);
    write_sample(thread, time, frame);
  }
}

void sample_until_stopped(const Recorder* recording) {
  for (;;) {
    std::this_thread::sleep_for(kSamplingPeriod);
    const std::lock_guard lock(origins().mutex);
    if (origins().is_stopped || origins().recording != recording) return;
    for (auto& [thread, events] : origins().threads) sample(thread, events);
  }
}

void follow_new_recording() {
  origins().recording = &recorder();
  origins().is_stopped = false;
  origins().stacks.clear();
  const OwnThreads own;
  std::thread([recording = &recorder()] {
    guarded(kwrun::notice::kNoHostSamples, [&] { sample_until_stopped(recording); });
  }).detach();
}

}  // namespace

[[gnu::noinline]] void record_origin(std::uint32_t correlation, std::uint64_t what) {
  constexpr std::size_t kMostPlaces = 1 << 12;
  constexpr std::size_t kMostAtOnePlace = 32;
  thread_local const auto thread = static_cast<pid_t>(syscall(SYS_gettid));
  const void* floor = __builtin_frame_address(0);
  std::unique_lock lock(origins().mutex);
  if (origins().recording != &recorder()) follow_new_recording();
  if (origins().is_stopped) return;
  if (origins().threads.size() < kMostSampledThreads) origins().threads.try_emplace(thread, thread);

  if (origins().stacks.size() == kMostPlaces) origins().stacks.clear();
  const std::vector<UnwoundStack>& known = origins().stacks[{floor, what}];
  const auto found = std::ranges::find_if(known, &UnwoundStack::is_current);
  std::uint64_t number = found != known.end() ? found->number : 0;
  if (found == known.end()) {
    lock.unlock();  // unwinding takes the loader's lock
    UnwoundStack stack = unwind(floor);
    number = stack.number = number_of_stack(stack.calls);
    lock.lock();
    std::vector<UnwoundStack>& here = origins().stacks[{floor, what}];
    if (stack.is_recognisable && here.size() < kMostAtOnePlace) here.push_back(std::move(stack));
  }
  if (number != 0) recorder().writer().add(Record(RecordType::origin).number(correlation).number(number));
}

void stop_sampling() {
  const std::lock_guard lock(origins().mutex);
  origins().recording = &recorder();
  origins().is_stopped = true;
  origins().threads.clear();
}

}  // namespace kw::agent::native
