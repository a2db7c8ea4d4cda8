// The instructions that reach LDS, a block's shared memory.
#include <string>

#include "device/block.h"
#include "instructions/memory_operations.h"
#include "isa/decoder.h"

namespace kw::emulator {
namespace {

void find_addresses(const Wavefront& wave, const Instruction& instruction, u32 offset, Addresses& addresses) {
  const Operand& base = instruction.sources[0];
  if (base.is_vector()) {
    const u32* from = wave.vector(base);
    for (u32 lane = 0; lane < kLanes; ++lane) addresses.low[lane] = from[lane] + offset;
  } else {
    for (u32 lane = 0; lane < kLanes; ++lane)
      addresses.low[lane] = (wave.word(base) & 0xFFFF) + offset + 4 * lane;
  }
  addresses.is_in_lds = true;
  addresses.lanes = wave.exec();
}

// read2 and write2 have two offsets of 8 bits, which count elements, or with st64 rows of 64 of them.
u32 paired_offset(const Instruction& instruction, u32 which) {
  return field(instruction.encoding, 8 * which, 8) * static_cast<u32>(instruction.immediate);
}

void count(Wavefront& wave, const Instruction& instruction) {
  wave.pending.issue(Counter::lds, instruction.results[0], &instruction);
}

void read(Wavefront& wave, const Instruction& instruction) {
  const auto& width = instruction.as<Width>();
  Addresses addresses;
  find_addresses(wave, instruction, static_cast<u32>(instruction.immediate), addresses);
  const bool is_inside = load_register(wave, addresses, width.bytes, instruction.results[0], width.extension);
  // rocBLAS clears registers by reading outside LDS, long before it uses them, and does not wait.
  wave.pending.issue(Counter::lds, is_inside ? instruction.results[0] : Operand{}, &instruction);
}

void read_two(Wavefront& wave, const Instruction& instruction) {
  const u32 bytes = instruction.as<Width>().bytes;
  const u32 first = instruction.results[0].index();
  // The half that overwrites the address goes last.
  const bool swaps = instruction.sources[0].index() - first < bytes / 4;
  Addresses addresses;
  for (const u32 which : {swaps ? 1U : 0U, swaps ? 0U : 1U}) {
    find_addresses(wave, instruction, paired_offset(instruction, which), addresses);
    load_register(wave, addresses, bytes,
                  {.value = first + which * bytes / 4,
                   .kind = Operand::Kind::vector,
                   .words = static_cast<u8>(bytes / 4)});
  }
  count(wave, instruction);
}

// gfx950 reads a 4 x 16 matrix of 16-bit values with each 16 lanes, and gives each lane a column.
void read_transposed(Wavefront& wave, const Instruction& instruction) {
  Loaded loaded;
  Addresses addresses;
  find_addresses(wave, instruction, static_cast<u32>(instruction.immediate), addresses);
  load(wave, addresses, instruction.as<Width>().bytes, loaded);
  const auto transpose = [](Lanes<kMostWords>& values) {
    const Lanes<kMostWords> rows = values;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const auto element = [&](u32 row) {
        return field(rows.word(lane % 4 / 2)[lane / 16 * 16 + 4 * row + lane % 16 / 4], 16 * (lane % 2), 16);
      };
      for (u32 word = 0; word < 2; ++word)
        values.word(word)[lane] = element(2 * word) | element(2 * word + 1) << 16;
    }
  };
  transpose(loaded.values);
  if (loaded.has_garbage) transpose(loaded.garbage);
  deliver(wave, instruction.results[0], loaded);
  count(wave, instruction);
}

void write(Wavefront& wave, const Instruction& instruction) {
  const bool has_two = instruction.sources[3].is_register();
  Addresses addresses;
  for (u32 which = 0; which < (has_two ? 2 : 1); ++which) {
    find_addresses(wave, instruction,
                   has_two ? paired_offset(instruction, which) : static_cast<u32>(instruction.immediate),
                   addresses);
    store_register(wave, addresses, instruction.as<Width>(), instruction.sources[2 + which]);
  }
  count(wave, instruction);
}

void atomic(Wavefront& wave, const Instruction& instruction) {
  Addresses addresses;
  find_addresses(wave, instruction, static_cast<u32>(instruction.immediate), addresses);
  run_atomic(wave, instruction, addresses);
  count(wave, instruction);
}

template <bool Arrives>
void sync_grid(Wavefront& wave, const Instruction& instruction) {
  const u32 others = wave.vector(instruction.sources[0])[first_lane(wave.exec())];
  if (wave.exec() != 0) Arrives ? arrive_at_grid_barrier(wave, others) : prepare_grid_barrier(others);
}

bool bind_grid_sync(const Encoding& encoding, Instruction& instruction) {
  if (encoding.name != "ds_gws_init" && encoding.name != "ds_gws_barrier") return false;
  instruction.execute = encoding.name == "ds_gws_init" ? sync_grid<false> : sync_grid<true>;
  instruction.sources[0] = vector_register(encoding.get(32, 8), 1, encoding.has(25));
  instruction.unit = Unit::control;
  instruction.ends_run = true;
  return true;
}

// Takes `part` out of the name, and says whether it was there.
bool take(std::string& name, std::string_view part) {
  const std::size_t at = name.find(part);
  if (at != std::string::npos) name.erase(at, part.size());
  return at != std::string::npos;
}

}  // namespace

bool bind_lds(const Encoding& encoding, Instruction& instruction) {
  if (encoding.has(16)) return bind_grid_sync(encoding, instruction);
  const auto registers = [&](u32 first, u32 bytes) {
    return vector_register(encoding.get(first, 8), (bytes + 3) / 4, encoding.has(25));
  };
  std::string name(encoding.name.substr(std::size("ds")));
  instruction.unit = Unit::memory;
  instruction.uses_lds = true;
  instruction.immediate = static_cast<i32>(encoding.get(0, 16));
  instruction.sources[0] =
      take(name, "_addtid") ? scalar_register(kM0, 1) : vector_register(encoding.get(32, 8), 1);

  const bool returns = take(name, "_rtn");
  if (const Atomic* found = atomic_named(name)) {
    instruction.execute = atomic;
    instruction.operation = found;
    instruction.synchronises = returns;
    instruction.sources[2] = registers(40, found->bytes);
    if (found->has_two_operands) instruction.sources[3] = registers(48, found->bytes);
    if (returns) instruction.results[0] = registers(56, found->bytes);
    return true;
  }

  const bool has_two = name.starts_with("read2") || name.starts_with("write2");
  const bool has_rows = take(name, "st64");
  const bool transposes = take(name, "_tr_b16");
  const Width* width = width_named(std::string_view(name).substr(name.find('_') + 1));
  if (width == nullptr || (!name.starts_with("read") && !name.starts_with("write"))) return false;
  instruction.operation = width;
  if (has_two) instruction.immediate = width->bytes * (has_rows ? 64 : 1);
  if (name.starts_with("read")) {
    instruction.execute = has_two ? read_two : transposes ? read_transposed : read;
    instruction.results[0] = registers(56, width->bytes * (has_two ? 2 : 1));
  } else {
    instruction.execute = write;
    instruction.sources[2] = registers(40, width->bytes);
    if (has_two) instruction.sources[3] = registers(48, width->bytes);
  }
  return true;
}

}  // namespace kw::emulator
