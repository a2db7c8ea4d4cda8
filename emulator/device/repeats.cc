#include "device/repeats.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "device/dispatch.h"

namespace kw::emulator {
namespace {

constexpr std::size_t kMostRemembered = 1024;
constexpr std::size_t kMostTouches = 256;
constexpr u32 kMostArgumentBytes = 1 << 16;
// Hashing this much takes about as long as an instruction.
constexpr u64 kHashedBytesPerInstruction = 256;
constexpr u32 kWantsDispatchIdBit = 4;

// What a launch left behind.
struct Outcome {
  // What is known of the allocations that it both reads and writes.
  enum class Feedback : u8 { settled, untried, changing };

  struct Used {
    Touches::Touch touch;
    u64 last_writer;
  };

  std::vector<Used> used;
  Feedback feedback = Feedback::settled;
  u64 instructions = 0;
  u64 matrix_instructions = 0;
  u64 lds_instructions = 0;

  bool is_untouched() const {
    return std::ranges::all_of(used, [](const Used& each) {
      const AllocationPointer allocation = each.touch.allocation.lock();
      return allocation != nullptr && memory().find(allocation->base) == allocation &&
             allocation->last_writer == each.last_writer;
    });
  }
};

bool feeds_back(const Outcome::Used& used) { return used.touch.is_read && used.touch.is_written; }

// Of the values and shadows that feed back. Empty if that would cost more than the launch.
std::vector<std::size_t> hash_feedback(const Outcome& outcome) {
  std::vector<std::size_t> hashes;
  const auto add = [&](const u8* data, u64 size) {
    hashes.push_back(std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size}));
  };
  u64 bytes = 0;
  for (const Outcome::Used& used : outcome.used) {
    if (!feeds_back(used)) continue;
    const AllocationPointer allocation = used.touch.allocation.lock();
    if (allocation == nullptr) return {};
    bytes += allocation->size;
    if (bytes > outcome.instructions * kHashedBytesPerInstruction) return {};
    hashes.push_back(allocation->base);
    add(allocation->data(), allocation->size);
    if (allocation->shadow) add(allocation->shadow->states(), Shadow::size_for(allocation->size));
  }
  return hashes;
}

// Everything that a launch is given, or nothing if that cannot be told.
std::string identity_of(const Dispatch& dispatch) {
  const Range given{dispatch.packet.arguments, dispatch.descriptor.argument_bytes};
  const AllocationPointer arguments = memory().find(given.base);
  if (bit(dispatch.descriptor.properties, kWantsDispatchIdBit) || given.size > kMostArgumentBytes ||
      (given.size != 0 && (arguments == nullptr || !arguments->holds(given.base + given.size - 1))))
    return {};
  DispatchPacket shape = dispatch.packet;
  shape.header = 0;
  shape.arguments = shape.reserved1 = shape.completion_signal = 0;
  std::string identity(reinterpret_cast<const char*>(&shape), sizeof(shape));
  const std::string_view bytes(std::bit_cast<const char*>(given.base), given.size);
  const std::span<const Range> declared = dispatch.code->arguments_of(*dispatch.kernel);
  if (declared.empty()) identity += bytes;
  for (const Range& argument : declared)
    identity += bytes.substr(std::min(argument.base, given.size), argument.size);
  return identity;
}

std::optional<Outcome> outcome_of(const Dispatch& dispatch) {
  if (dispatch.fault.load() || !dispatch.touches.is_self_contained()) return std::nullopt;
  Outcome outcome{.instructions = dispatch.instructions,
                  .matrix_instructions = dispatch.matrix_instructions,
                  .lds_instructions = dispatch.lds_instructions};
  for (const Touches::Touch& touch : dispatch.touches.all()) {
    const AllocationPointer allocation = touch.allocation.lock();
    if (allocation == nullptr) return std::nullopt;
    const u64 last_writer = allocation->last_writer;
    if (last_writer > dispatch.touches.stamp()) return std::nullopt;
    outcome.used.push_back({touch, last_writer});
  }
  if (std::ranges::any_of(outcome.used, feeds_back)) outcome.feedback = Outcome::Feedback::untried;
  return outcome;
}

class History {
 public:
  std::optional<Outcome> find(const std::string& identity) {
    const std::lock_guard lock(mutex_);
    const auto found = outcomes_.find(identity);
    return found != outcomes_.end() ? std::optional(found->second) : std::nullopt;
  }
  void keep(std::string identity, Outcome outcome) {
    const std::lock_guard lock(mutex_);
    if (outcomes_.size() == kMostRemembered) outcomes_.clear();
    outcomes_.insert_or_assign(std::move(identity), std::move(outcome));
  }

  std::atomic<u32> running = 0;

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Outcome> outcomes_;
};

}  // namespace

void Touches::add(const AllocationPointer& allocation, bool is_write) {
  std::atomic<u64>& last = is_write ? allocation->last_writer : allocation->last_reader;
  const u64 before = last.exchange(stamp_);
  if (is_write && (before > stamp_ || allocation->is_hosts())) leave_the_gpu();
  if (!is_self_contained()) return;

  const std::lock_guard lock(mutex_);
  if (touches_.size() == kMostTouches) return leave_the_gpu();
  auto touch =
      std::ranges::find(touches_, allocation, [](const Touch& each) { return each.allocation.lock(); });
  if (touch == touches_.end()) touch = touches_.insert(touch, {allocation});
  (is_write ? touch->is_written : touch->is_read) = true;
}

void run_unless_repeated(Dispatch& dispatch, const std::function<void()>& run) {
  using Feedback = Outcome::Feedback;
  static auto* history = new History;  // Kernels may still be running when the process ends.

  std::string identity = identity_of(dispatch);
  const std::optional<Outcome> earlier = history->find(identity);
  const bool has_same_start = earlier && earlier->is_untouched();
  if (has_same_start && earlier->feedback == Feedback::settled) {
    dispatch.is_repeat = true;
    dispatch.instructions = earlier->instructions;
    dispatch.matrix_instructions = earlier->matrix_instructions;
    dispatch.lds_instructions = earlier->lds_instructions;
    return;
  }

  const bool is_trial = has_same_start && earlier->feedback == Feedback::untried;
  const std::vector<std::size_t> before = is_trial ? hash_feedback(*earlier) : std::vector<std::size_t>();
  const bool began_alone = history->running++ == 0;
  run();
  --history->running;

  std::optional<Outcome> outcome = began_alone && !identity.empty() ? outcome_of(dispatch) : std::nullopt;
  if (!outcome) return;
  if (outcome->feedback == Feedback::untried && has_same_start)
    outcome->feedback =
        !before.empty() && before == hash_feedback(*outcome) ? Feedback::settled : Feedback::changing;
  history->keep(std::move(identity), std::move(*outcome));
}

}  // namespace kw::emulator
