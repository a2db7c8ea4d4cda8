#include "device/dispatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/emulator_protocol.h"

namespace kw::emulator {
namespace {

constexpr u32 kMostScratchBytes = 256 << 10;
// A kernel whose arguments are preloaded starts with code for firmware that cannot do that.
constexpr u32 kPreloadFallbackBytes = 256;

KernelDescriptor descriptor_of(const CodeSymbol* kernel, u64 address) {
  if (kernel == nullptr)
    throw Fault{Rule::trap, fmt::format("a launch names {:#x}, where no kernel is loaded", address)};
  return read_as<KernelDescriptor>(std::bit_cast<const void*>(address));
}

// The scalar registers that the descriptor asks for, in the order of its bits.
std::vector<u32> user_scalars_of(const Dispatch& dispatch, const QueuePosition& position) {
  std::vector<u32> scalars;
  const auto add = [&](u32 property, std::initializer_list<u32> words) {
    if (bit(dispatch.descriptor.properties, property)) scalars.insert(scalars.end(), words);
  };
  const auto add_pair = [&](u32 property, u64 value) {
    add(property, {static_cast<u32>(value), high_word(value)});
  };
  constexpr u32 kSwizzled = 1U << 31;
  constexpr u32 kAddsLane = 1U << 23;
  add(0, {0, kSwizzled, ~0U, kAddsLane});  // gfx90a reaches scratch memory through this buffer descriptor.
  add_pair(1, position.packet);
  add_pair(2, position.queue);
  add_pair(3, dispatch.packet.arguments);
  add_pair(4, position.index);
  add_pair(5, 0);
  add(6, {dispatch.packet.scratch_bytes});

  const u32 count = field(dispatch.descriptor.preload, 0, 7);
  const u64 first = dispatch.packet.arguments + 4 * u64{field(dispatch.descriptor.preload, 7, 9)};
  const AllocationPointer arguments = memory().find(first);
  for (u64 address = first; address < first + 4 * u64{count}; address += 4)
    scalars.push_back(
        arguments && arguments->holds(address + 3) ? read_as<u32>(std::bit_cast<const void*>(address)) : 0);
  scalars.resize(field(dispatch.descriptor.resources2, 1, 5));
  return scalars;
}

u64 resident_blocks(const Dispatch& dispatch, u32 threads) {
  const Chip& chip = dispatch.code->chip();
  const u32 wavefronts =
      kSimdsPerUnit * std::min(kWavefrontsPerSimd, kRegistersPerLane / dispatch.descriptor.registers());
  const u32 by_registers = wavefronts / ((threads + kLanes - 1) / kLanes);
  const u32 by_lds = chip.lds_bytes / std::max(dispatch.packet.lds_bytes, 1U);
  return u64{chip.compute_units} * std::min(by_registers, by_lds);
}

}  // namespace

Dispatch::Dispatch(std::shared_ptr<const CodeObject> loaded, const DispatchPacket& launch,
                   const QueuePosition& position)
    : code(std::move(loaded)),
      kernel(code != nullptr ? code->kernel_at(launch.kernel) : nullptr),
      packet(launch),
      descriptor(descriptor_of(kernel, packet.kernel)),
      touches({packet.arguments, descriptor.argument_bytes}, {position.packet, sizeof(packet)}) {
  is_runtimes_own = kernel->name.starts_with("__amd_rocclr_");
  entry = static_cast<u32>(packet.kernel - code->base() + static_cast<u64>(descriptor.entry_offset));
  if (field(descriptor.preload, 0, 7) != 0) entry += kPreloadFallbackBytes;
  user_scalars = user_scalars_of(*this, position);

  const u64 threads = u64{packet.block[0]} * packet.block[1] * packet.block[2];
  if (threads != 0 && threads <= kMostThreadsPerBlock && packet.scratch_bytes <= kMostScratchBytes)
    most_resident = resident_blocks(*this, static_cast<u32>(threads));
  if (most_resident == 0) {
    throw Fault{Rule::trap,
                fmt::format("a block does not fit a compute unit, with {} threads of {} registers and {} "
                            "bytes of scratch memory each, and {} bytes of LDS",
                            threads, descriptor.registers(), packet.scratch_bytes, packet.lds_bytes)};
  }
  for (u32 axis = 0; axis < 3; ++axis) {
    blocks[axis] = static_cast<u32>((u64{packet.grid[axis]} + packet.block[axis] - 1) / packet.block[axis]);
    grid_blocks *= blocks[axis];
  }
  static const char* const sample = std::getenv(emulator_protocol::kSampleVariable);
  const u64 wanted = sample != nullptr && !is_runtimes_own ? std::strtoull(sample, nullptr, 10) : 0;
  block_count = wanted != 0 ? std::min(wanted, grid_blocks) : grid_blocks;
}

}  // namespace kw::emulator
