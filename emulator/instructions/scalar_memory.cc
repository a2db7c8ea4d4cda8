// The scalar unit's loads, and its clocks.
#include "device/access.h"
#include "device/block.h"
#include "device/signals.h"
#include "isa/decoder.h"

namespace kw::emulator {
namespace {

u64 offset_of(const Wavefront& wave, const Instruction& instruction) {
  return wave.word(instruction.sources[1]) + static_cast<u64>(i64{instruction.immediate});
}

void load_from_address(Wavefront& wave, const Instruction& instruction) {
  load_scalars(wave, (wave.pair(instruction.sources[0]) + offset_of(wave, instruction)) & ~u64{3},
               instruction.results[0]);
  wave.pending.issue(Counter::scalar, instruction.results[0], &instruction);
}

// Words past the buffer's end read as zero.
void load_from_buffer(Wavefront& wave, const Instruction& instruction) {
  const u64 descriptor = wave.pair(instruction.sources[0]);
  const u64 size =
      u64{wave.scalars[instruction.sources[0].index() + 2]} * std::max(field(descriptor, 48, 14), 1U);
  const u64 offset = offset_of(wave, instruction) & ~u64{3};
  Operand inside = instruction.results[0];
  inside.words = static_cast<u8>(std::min<u64>(inside.words, (size - std::min(size, offset)) / 4));
  if (inside.words != 0) load_scalars(wave, (descriptor << 16 >> 16) + offset, inside);
  std::fill_n(&wave.scalars[inside.index() + inside.words], instruction.results[0].words - inside.words, 0);
  wave.pending.issue(Counter::scalar, instruction.results[0], &instruction);
}

// Both clocks follow the host's, so a kernel that waits for a while waits that long.
template <bool IsWallClock>
void read_clock(Wavefront& wave, const Instruction& instruction) {
  wave.block->touches().leave_the_gpu();
  const u64 megahertz = IsWallClock ? kWallClockHz / 1'000'000 : wave.block->code().chip().clock_mhz;
  wave.set_pair(instruction.results[0].index(), now_nanoseconds() / 10 * megahertz / 100);
  wave.pending.issue(Counter::scalar, instruction.results[0], &instruction);
}

}  // namespace

bool bind_scalar_memory(const Encoding& encoding, Instruction& instruction) {
  const std::string_view name = encoding.name;
  if (name.starts_with("s_dcache_inv") || name.starts_with("s_dcache_wb")) {
    instruction.execute = [](Wavefront&, const Instruction&) {};
    instruction.unit = Unit::scalar;
    return true;
  }
  if (name == "s_memtime" || name == "s_memrealtime") {
    instruction.execute = name == "s_memtime" ? read_clock<false> : read_clock<true>;
    instruction.unit = Unit::clock;
    instruction.results[0] = scalar_register(encoding.get(6, 7), 2);
    return true;
  }
  const bool has_buffer = name.starts_with("s_buffer_load");
  if (!has_buffer && !name.starts_with("s_load")) return false;
  instruction.execute = has_buffer ? load_from_buffer : load_from_address;
  instruction.unit = Unit::memory;
  instruction.synchronises = encoding.has(16);
  instruction.results[0] = scalar_register(encoding.get(6, 7), 1U << encoding.get(18, 3));
  instruction.sources[0] = scalar_register(2 * encoding.get(0, 6), has_buffer ? 4 : 2);
  if (encoding.has(17)) instruction.immediate = sign_extend(encoding.get(32, 21), 21);
  if (encoding.has(14) || !encoding.has(17))
    instruction.sources[1] = scalar_register(encoding.get(encoding.has(14) ? 57 : 32, 7), 1);
  return true;
}

}  // namespace kw::emulator
