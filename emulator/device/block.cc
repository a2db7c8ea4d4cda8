#include "device/block.h"

#include <algorithm>

#include "checks/garbage.h"
#include "checks/spin_probe.h"

namespace kw::emulator {
namespace {

using State = Wavefront::State;

// In instructions. Long turns keep the host's caches warm, and they end so that a loop cannot starve the
// rest.
constexpr u64 kWavefrontTurn = 1 << 12;
constexpr u64 kBlockTurn = 1 << 18;

struct GridBarrier {
  std::mutex mutex;
  u32 awaited = 0;
  std::atomic<u64> round = 0;
};
GridBarrier grid_barrier;

// With indexing on, M0 moves some of a vector instruction's registers.
Instruction indexed(const Wavefront& wave, Instruction instruction) {
  const u32 control = wave.scalars[kM0];
  const auto move = [&](Operand& operand, u32 enabling_bit) {
    if (!operand.is_vector() || !bit(control, enabling_bit)) return;
    operand.value = (operand.index() + field(control, 0, 8)) % kFirstAccumulator +
                    operand.index() / kFirstAccumulator * kFirstAccumulator;
  };
  for (u32 i = 0; i < 3; ++i) move(instruction.sources[i], 12 + i);
  move(instruction.results[0], 15);
  return instruction;
}

void execute_and_follow(Wavefront& wave, const Instruction& instruction) {
  const u32 pc = wave.pc;
  instruction.execute(wave, instruction);
  if (wave.has_twin) wave.twin->follow(wave, instruction, pc);
}

[[gnu::noinline]] void execute_watched(Wavefront& wave, const Instruction& instruction) {
  if (wave.is_probed) wave.probe->follow(wave, instruction);
  if (bit(wave.mode, kIndexesRegistersBit) && instruction.unit == Unit::vector)
    return execute_and_follow(wave, indexed(wave, instruction));
  execute_and_follow(wave, instruction);
}

bool may_wake(const Wavefront& wave) {
  if (wave.state == State::spinning) return !wave.probe->is_stuck();
  return wave.state == State::yielding ||
         (wave.state == State::at_grid_barrier && wave.grid_barrier_round != grid_barrier.round);
}

}  // namespace

Wavefront::Wavefront() : probe(std::make_unique<SpinProbe>()) {}
Wavefront::~Wavefront() = default;

void prepare_grid_barrier(u32 others) {
  const std::lock_guard lock(grid_barrier.mutex);
  grid_barrier.awaited = others;
}

void arrive_at_grid_barrier(Wavefront& wave, u32 others) {
  const std::lock_guard lock(grid_barrier.mutex);
  wave.state = State::at_grid_barrier;
  wave.grid_barrier_round = grid_barrier.round;
  if (grid_barrier.awaited-- != 0) return;
  grid_barrier.awaited = others;
  ++grid_barrier.round;
}

Dimensions Block::thread(u32 index) const {
  return {index % size_[0], index / size_[0] % size_[1], index / size_[0] / size_[1]};
}

void Block::start(Batch batch) {
  dispatch_ = std::move(batch.dispatch);
  first_ = batch.first;
  end_ = batch.first + batch.count;
  become(first_);
}

Block::Batch Block::split() {
  const u64 count = std::exchange(end_, number_ + 1) - (number_ + 1);
  return {count != 0 ? dispatch_ : nullptr, end_, count};
}

void Block::become(u64 number) {
  number_ = number;
  if (const u64 last = dispatch_->block_count - 1; last + 1 < dispatch_->grid_blocks && number != 0)
    number = dispatch_->grid_blocks - 1 - (last - number) * ((dispatch_->grid_blocks - 1) / last);
  const DispatchPacket& packet = dispatch_->packet;
  const Dimensions last_size = size_;
  for (u32 axis = 0; axis < 3; number /= dispatch_->blocks[axis++]) {
    position_[axis] = static_cast<u32>(number % dispatch_->blocks[axis]);
    size_[axis] = std::min<u32>(packet.block[axis], packet.grid[axis] - position_[axis] * packet.block[axis]);
  }
  const u32 threads = size_[0] * size_[1] * size_[2];
  count_ = (threads + kLanes - 1) / kLanes;
  if (size_ != last_size) {
    thread_ids_.assign(count_ * kLanes, 0);
    for (u32 index = 0; index < threads; ++index)
      thread_ids_[index] = thread(index)[0] | thread(index)[1] << 10 | thread(index)[2] << 20;
  }

  lds.assign(packet.lds_bytes, 0);
  lds_shadow.reset(packet.lds_bytes);
  races.reset(packet.lds_bytes, count_);
  while (wavefronts_.size() < count_) wavefronts_.push_back(std::make_unique<Wavefront>());
  for (u32 index = 0; index < count_; ++index) {
    Wavefront& wave = *wavefronts_[index];
    wave.index = index;
    wave.live_lanes = kAllLanes >> (kLanes - std::min(threads - index * kLanes, kLanes));
    start_wavefront(wave);
  }
}

void Block::start_wavefront(Wavefront& wave) {
  const KernelDescriptor& descriptor = dispatch_->descriptor;
  wave.block = this;
  wave.state = State::running;
  wave.pc = dispatch_->entry;
  wave.instruction = nullptr;
  wave.mode = field(descriptor.resources1, 12, 8) | field(descriptor.resources1, 21, 1) << kClampsNanBit |
              field(descriptor.resources1, 23, 1) << kIeeeBit |
              field(descriptor.resources1, 26, 1) << kSaturatesHalvesBit;
  wave.is_watched = wave.has_twin = wave.is_probed = wave.has_polled = wave.has_matrix_scales = false;
  wave.calls.clear();
  wave.pending.clear();
  wave.probe->reset();

  wave.scalars = {};
  u32* next = std::ranges::copy(dispatch_->user_scalars, wave.scalars.data()).out;
  for (u32 axis = 0; axis < 3; ++axis) {
    if (bit(descriptor.resources2, 7 + axis)) *next++ = position_[axis];
  }
  if (bit(descriptor.resources2, 10)) *next = (wave.index == 0 ? 1U << 31 : 0) | count_;
  wave.set_pair(kExec, wave.live_lanes);

  // The hardware leaves the last wavefront's values. Zeros make every run the same.
  dispatch_->for_each_vector_register([&](u32 index) { broadcast(wave.vectors.word(index), 0); });
  const u32 id_bits = field(kAllLanes, 0, 10 * std::min(field(descriptor.resources2, 11, 2) + 1, 3U));
  for (u32 lane = 0; lane < kLanes; ++lane)
    wave.vectors[lane] = thread_ids_[wave.index * kLanes + lane] & id_bits;

  wave.scratch.bytes_per_lane = (dispatch_->packet.scratch_bytes + 3) / 4 * 4;
  wave.scratch.data.assign(std::size_t{wave.scratch.bytes_per_lane} * kLanes, 0);
  wave.scratch.shadow.reset(wave.scratch.data.size());
}

void Block::take_turn(Wavefront& wave) {
  const CodeObject& code = this->code();
  for (const u64 end = instructions_ + kWavefrontTurn; wave.state == State::running && instructions_ < end;) {
    const u32 start = wave.pc;
    const Run& run = code.run_at(start);
    wave.pc = run.end;
    for (const Instruction& instruction : run.instructions) {
      wave.instruction = &instruction;
      if (wave.pending.may_conflict(instruction)) [[unlikely]]
        wave.pending.check(wave, instruction);
      if (wave.is_watched) [[unlikely]] {
        execute_watched(wave, instruction);
      } else {
        instruction.execute(wave, instruction);
      }
    }
    instructions_ += run.instructions.size();
    matrix_instructions_ += run.matrix_instructions;
    lds_instructions_ += run.lds_instructions;
    wave.probe->after_run(wave, start, static_cast<u32>(run.instructions.size()));
  }
}

// A wavefront that has ended is not waited for.
void Block::open_barrier() {
  if (!std::ranges::all_of(wavefronts(), [](const auto& wave) {
        return wave->state == State::at_barrier || wave->state == State::ended;
      }))
    return;
  races.barrier();
  for (const auto& wave : wavefronts()) {
    if (wave->state == State::at_barrier) wave->state = State::running;
  }
}

bool Block::is_stuck() const {
  if (dispatch_->fault.load()) return false;
  bool can_move = false;
  bool all_have_proof = true;
  for (const auto& wave : wavefronts()) {
    if (wave->state == State::ended) continue;
    can_move |= wave->state == State::running || may_wake(*wave);
    all_have_proof = all_have_proof && wave->probe->is_stuck();
  }
  return !can_move || all_have_proof;
}

Block::Status Block::run() {
  const auto is_done = [&] {
    return dispatch_->fault.load() ||
           std::ranges::all_of(wavefronts(), [](const auto& wave) { return wave->state == State::ended; });
  };
  allocations.forget_removed();
  has_polled = false;
  while (!is_done() && instructions_ < (has_polled ? kWavefrontTurn : kBlockTurn) && !is_stuck()) {
    for (const auto& wave : wavefronts()) {
      if (may_wake(*wave)) {
        if (wave->state == State::spinning) wave->probe->reset();
        wave->state = State::running;
      }
      try {
        take_turn(*wave);
      } catch (const Fault& fault) {
        report({fault.rule, fault.message, witness(*wave, fault.lane)});
        dispatch_->fault = fault.rule;
        break;
      }
    }
    open_barrier();
    if (number_ + 1 < end_ && !dispatch_->fault.load() && is_done()) become(number_ + 1);
  }
  if (has_polled && !is_done() && !dispatch_->has_polled) dispatch_->has_polled = true;
  const bool has_moved = instructions_ != 0;
  if (has_moved) {
    dispatch_->instructions += std::exchange(instructions_, 0);
    dispatch_->matrix_instructions += std::exchange(matrix_instructions_, 0);
    dispatch_->lds_instructions += std::exchange(lds_instructions_, 0);
  }
  return is_done()    ? Status::ended
         : !has_moved ? Status::stuck
         : has_polled ? Status::polling
                      : Status::working;
}

}  // namespace kw::emulator
