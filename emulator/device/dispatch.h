// One launch of a kernel.
#pragma once

#include <atomic>
#include <optional>

#include "checks/findings.h"
#include "device/code_object.h"
#include "device/repeats.h"

namespace kw::emulator {

using Dimensions = std::array<u32, 3>;

// What a program puts in a queue to launch a kernel, as the HSA standard lays it out.
struct DispatchPacket {
  u16 header;
  u16 dimensions;
  std::array<u16, 3> block;
  u16 reserved0;
  Dimensions grid;  // in threads
  u32 scratch_bytes;
  u32 lds_bytes;
  u64 kernel;
  u64 arguments;
  u64 reserved1;
  u64 completion_signal;
};
static_assert(sizeof(DispatchPacket) == 64);

// Where a kernel is told that its launch came from.
struct QueuePosition {
  u64 queue = 0;
  u64 packet = 0;
  u64 index = 0;
};

struct Dispatch {
  // Throws a Fault if the hardware could not start it.
  Dispatch(std::shared_ptr<const CodeObject> code, const DispatchPacket& packet,
           const QueuePosition& position);

  const std::shared_ptr<const CodeObject> code;
  const CodeSymbol* const kernel;
  const DispatchPacket packet;
  const KernelDescriptor descriptor;
  bool is_runtimes_own = false;  // HIP does some copies and fills with kernels

  u32 entry = 0;
  std::vector<u32> user_scalars;
  Dimensions blocks{};
  u64 block_count = 1;    // that are to run
  u64 grid_blocks = 1;    // more than that, if they are a sample
  u64 most_resident = 0;  // blocks that the real chip holds at once

  Touches touches;
  bool is_repeat = false;  // so it was not run

  std::atomic<std::optional<Rule>> fault;
  // All workers write these, so they have a cache line of their own.
  alignas(64) std::atomic<u64> blocks_begun = 0;
  std::atomic<u64> blocks_ended = 0;
  std::atomic<u64> instructions = 0;
  std::atomic<u64> matrix_instructions = 0;
  std::atomic<u64> lds_instructions = 0;
  std::atomic<bool> has_polled = false;
  mutable std::atomic<bool> is_asked_where = false;  // a worker then says where its block stands

  template <typename Visit>
  void for_each_vector_register(Visit&& visit) const {
    const u32 plain = descriptor.plain_registers();
    for (u32 index = 0; index < descriptor.registers(); ++index)
      visit(index < plain ? index : kFirstAccumulator + (index - plain) % kFirstAccumulator);
  }
};

}  // namespace kw::emulator
