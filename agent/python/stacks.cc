// A loop has few distinct stacks. Each is put into words once, and is known afterwards by a hash of its
// frames' positions, which leaves a launch with a walk of the frames and one look-up.
#include "python/stacks.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <ranges>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/nvidia.h"
#include "core/own_threads.h"
#include "core/recorder.h"
#include "cupti/tracer.h"
#include "native/os_calls.h"
#include "python/frames.h"
#include "python/observer.h"
#include "python/operators.h"

namespace kw::agent::python {
namespace {

constexpr std::size_t kMostKnownStacks = 1 << 16;
constexpr std::size_t kMostSampledThreads = 8;
// Between samples. It varies, so that it cannot keep step with the program.
constexpr int kLeastMicroseconds = 1000;
constexpr int kMostMicroseconds = 3000;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

std::uint64_t own_stack();

// Gives stacks their numbers in the run file. For one thread's use.
class StackReader {
 public:
  explicit StackReader(Whose whose) : whose_(whose) {}

  bool read(Address thread_state) { return read_positions(thread_state, whose_, positions_); }
  bool empty() const { return positions_.empty(); }

  std::uint64_t number() {
    if (known_.size() >= kMostKnownStacks) known_.clear();
    std::uint64_t hash = 0;
    std::uint64_t frame = 0;
    for (const Position& position : std::views::reverse(positions_)) {
      hash = mixed(mixed(hash, position.code), position.instruction);
      const auto [entry, is_new] = known_.try_emplace(hash, frame);
      if (const auto where = is_new ? source_line(position, whose_) : std::nullopt)
        entry->second = recorder().writer().frame(frame, where->file, where->function, where->line);
      frame = entry->second;
    }
    return frame;
  }

  // A line that loops over layers makes one call for many of them, so a place is also told by the calls
  // before.
  std::uint64_t number_with_operator(std::uint64_t what) {
    constexpr int kMostTries = 3;
    constexpr std::uint64_t kShortestSpell = 512;
    std::uint64_t hash = mixed(1, what);
    for (const Position& position : positions_)
      hash = mixed(mixed(hash, position.code), position.instruction);
    if (places_.size() >= kMostKnownStacks) places_.clear();
    Place& place = places_[mixed(mixed(hash, last_calls_[0]), last_calls_[1])];
    last_calls_ = {what, last_calls_[0]};
    observer::count_call();
    if (place.tries == kMostTries) return place.stack;

    // A place that was missed comes again a step later, and steps may be long.
    const auto running = observer::running_operator();
    const bool is_watched = observer::extend_spell(kShortestSpell << (2 * place.tries), own_stack);
    place.stack = running ? number_of(*running) : number_by_native_stack(hash);
    const bool is_whole = running ? !running->lacks_forward : place.stack == number();
    place.tries = is_whole || !is_watched ? kMostTries : place.tries + 1;
    return place.stack;
  }

 private:
  struct Place {
    std::uint64_t stack = 0;
    int tries = 0;
  };

  std::uint64_t number_of(const observer::RunningOperator& running) {
    const std::uint64_t caller = running.forward_stack != 0 ? running.forward_stack : number();
    Recorder::Writer writer = recorder().writer();
    const std::uint64_t frame = writer.frame(caller, "", running.name, 0);
    return running.shapes.empty() ? frame : writer.frame(frame, "", running.shapes, 0);
  }

  std::uint64_t number_by_native_stack(std::uint64_t hash) {
    if (const auto known = known_.find(hash); known != known_.end()) return known->second;
    const std::uint64_t caller = number();
    const std::string name = current_operator();
    return known_[hash] = name.empty() ? caller : recorder().writer().frame(caller, "", name, 0);
  }

  Whose whose_;
  std::vector<Position> positions_;
  std::unordered_map<std::uint64_t, std::uint64_t> known_;
  std::unordered_map<std::uint64_t, Place> places_;
  std::array<std::uint64_t, 2> last_calls_{};
};

struct Sampler {
  struct Thread {
    Address state = 0;
    std::uint64_t last_stack = 0;
  };

  std::mutex mutex;
  std::map<pid_t, Thread> threads;
  const Recorder* started = nullptr;
  std::atomic<const Recorder*> stopped = nullptr;
};

Sampler& sampler() {
  static auto* const instance = new Sampler;
  return *instance;
}

void sample(pid_t id, Sampler::Thread& thread, StackReader& reader) {
  const std::uint64_t time = timestamp();
  const std::uint64_t stack = reader.read(thread.state) ? reader.number() : 0;
  const bool stands_still = std::exchange(thread.last_stack, stack) == stack;
  if (stack == 0) return;
  const std::optional<native::OsCall> call = stands_still ? native::blocking_call(id) : std::nullopt;
  Recorder::Writer writer = recorder().writer();
  const std::uint64_t innermost = call ? writer.frame(stack, "", call->frame_name, 0) : stack;
  writer.add(writer.event(RecordType::sample, time).number(id).number(innermost));
}

void sample_until_stopped(const Recorder* recording) {
  std::vector<Position> probe;
  if (std::array<Address, 16> readable{};
      !read_positions(reinterpret_cast<Address>(readable.data()), Whose::anothers, probe)) {
    throw Failure(std::string("process_vm_readv: ") + std::strerror(errno));
  }
  StackReader reader(Whose::anothers);
  std::minstd_rand random;
  std::uniform_int_distribution pause(kLeastMicroseconds, kMostMicroseconds);
  for (;;) {
    std::this_thread::sleep_for(std::chrono::microseconds(pause(random)));
    const std::lock_guard lock(sampler().mutex);
    if (sampler().stopped == recording) return;
    if (!tracer::recording()) continue;
    for (auto& [id, thread] : sampler().threads) sample(id, thread, reader);
  }
}

// Freed with its thread, but never with the main one: the driver is still called while the process exits.
struct CallingThread {
  const Recorder* recording = &recorder();
  StackReader reader{Whose::own};
  Address sampled_state = 0;

  void have_sampled(Address state) {
    sampled_state = state;
    const std::lock_guard lock(sampler().mutex);
    if (sampler().threads.size() < kMostSampledThreads)
      sampler().threads[static_cast<pid_t>(syscall(SYS_gettid))] = {state};
    if (std::exchange(sampler().started, recording) == recording) return;
    const OwnThreads own;
    std::thread([recording = recording] {
      guarded(kwrun::notice::kNoHostSamples, [&] { sample_until_stopped(recording); });
    }).detach();
  }
};

CallingThread& calling_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* thread) {
      delete static_cast<CallingThread*>(thread);
      if (!recorder().in_own_process()) return;
      const std::lock_guard lock(sampler().mutex);
      sampler().threads.erase(static_cast<pid_t>(syscall(SYS_gettid)));
    });
    return made;
  }();
  if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new CallingThread);
  CallingThread& thread = *static_cast<CallingThread*>(pthread_getspecific(key));
  if (thread.recording != &recorder()) thread = {};
  return thread;
}

std::uint64_t own_stack() {
  StackReader& reader = calling_thread().reader;
  reader.read(own_thread_state());
  return reader.number();
}

}  // namespace

void record_origin(std::uint32_t correlation, std::uint64_t what) {
  if (sampler().stopped == &recorder()) return;
  CallingThread& thread = calling_thread();
  const Address state = own_thread_state();
  thread.reader.read(state);
  if (state != thread.sampled_state && !thread.reader.empty()) thread.have_sampled(state);
  if (const std::uint64_t stack = thread.reader.number_with_operator(what); stack != 0)
    recorder().writer().add(Record(RecordType::origin).number(correlation).number(stack));
}

void sample_this_thread() {
  if (const Address state = own_thread_state(); state != 0) calling_thread().have_sampled(state);
}

void stop_sampling() {
  sampler().stopped = &recorder();
  observer::stop();
  const std::lock_guard lock(sampler().mutex);
  sampler().threads.clear();
}

}  // namespace kw::agent::python
