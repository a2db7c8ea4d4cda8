// Flat, global, scratch and buffer instructions. They differ only in how they make an address.
#include <atomic>

#include "checks/findings.h"
#include "instructions/memory_operations.h"
#include "isa/decoder.h"

namespace kw::emulator {
namespace {

using FindAddresses = void (*)(const Wavefront&, const Instruction&, Addresses&);

// Adds a 32-bit offset for each lane to one 64-bit base.
void add_offsets(u64 base, const u32* offsets, Addresses& addresses) {
  const auto low = static_cast<u32>(base);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 sum = offsets[lane] + low;
    addresses.high[lane] = high_word(base) + (sum < low ? 1 : 0);
    addresses.low[lane] = sum;
  }
}

void flat_addresses(const Wavefront& wave, const Instruction& instruction, Addresses& addresses) {
  const u32* given = wave.vector(instruction.sources[0]);
  add_offsets(wave.pair(instruction.sources[1]) + static_cast<u64>(i64{instruction.immediate}), given,
              addresses);
  if (instruction.sources[0].words == 2) {
    for (u32 lane = 0; lane < kLanes; ++lane) addresses.high[lane] += given[kLanes + lane];
  }
  addresses.lanes = wave.exec();
}

void private_addresses(const Wavefront& wave, const u32* offsets, u32 base, Addresses& addresses) {
  broadcast(addresses.low.word(), base);
  for (u32 lane = 0; offsets != nullptr && lane < kLanes; ++lane) addresses.low[lane] += offsets[lane];
  broadcast(addresses.high.word(), kPrivateAperture);
  addresses.lanes = wave.exec();
}

void scratch_addresses(const Wavefront& wave, const Instruction& instruction, Addresses& addresses) {
  const Operand& offsets = instruction.sources[0];
  private_addresses(wave, offsets.is_vector() ? wave.vector(offsets) : nullptr,
                    wave.word(instruction.sources[1]) + static_cast<u32>(instruction.immediate), addresses);
}

// A buffer's descriptor has its address, stride and size. An access past the size is not made, and a load
// of it gives zero: kernels rely on that at the edges of their tiles.
struct Buffer {
  Buffer(const Wavefront& wave, const Instruction& instruction)
      : descriptor(wave.pair(instruction.sources[1])),
        records(wave.scalars[instruction.sources[1].index() + 2]),
        adds_lane(bit(wave.scalars[instruction.sources[1].index() + 3], 23)),
        scalar_offset(wave.word(instruction.sources[3])),
        indices(bit(instruction.encoding, 13) ? wave.vector(instruction.sources[0]) : nullptr),
        offsets(bit(instruction.encoding, 12)
                    ? wave.vector(instruction.sources[0]) + (indices != nullptr ? kLanes : 0)
                    : nullptr) {}

  u64 base() const { return descriptor << 16 >> 16; }
  u32 stride() const { return field(descriptor, 48, 14); }
  bool is_swizzled() const { return bit(descriptor, 63); }

  u64 descriptor;
  u32 records;
  bool adds_lane;
  u32 scalar_offset;
  const u32* indices;
  const u32* offsets;
};

// `first` and `bytes` are the part of each lane's access that is wanted.
void buffer_part(const Wavefront& wave, const Instruction& instruction, u32 first, u32 bytes,
                 Addresses& addresses) {
  const Buffer buffer(wave, instruction);
  const u32 fixed = static_cast<u32>(instruction.immediate) + first;
  if (buffer.is_swizzled() && buffer.adds_lane && buffer.indices == nullptr) {
    // This is gfx90a's scratch memory, where scalar offsets count the bytes of all lanes.
    return private_addresses(wave, buffer.offsets,
                             static_cast<u32>((buffer.base() + buffer.scalar_offset) / kLanes) + fixed,
                             addresses);
  }
  if (buffer.is_swizzled() || buffer.adds_lane)
    throw Fault{Rule::unsupported, "the emulator has no swizzled buffers, other than scratch memory"};

  Lanes<> offsets{};
  if (buffer.offsets != nullptr) copy_lanes(offsets.word(), buffer.offsets);
  if (buffer.stride() != 0 && buffer.indices != nullptr) {
    addresses.lanes = lanes_where([&](u32 lane) { return buffer.indices[lane] < buffer.records; });
    for (u32 lane = 0; lane < kLanes; ++lane) offsets[lane] += buffer.indices[lane] * buffer.stride();
  } else {
    const i64 last = i64{buffer.records} - buffer.scalar_offset - fixed - bytes;
    addresses.lanes = last < 0 ? 0 : lanes_where([&, last = static_cast<u32>(last)](u32 lane) {
      return offsets[lane] <= last;
    });
  }
  addresses.lanes &= wave.exec();
  add_offsets(buffer.base() + buffer.scalar_offset + fixed, offsets.word(), addresses);
}

void buffer_addresses(const Wavefront& wave, const Instruction& instruction, Addresses& addresses) {
  buffer_part(wave, instruction, 0, static_cast<u32>(instruction.access_bytes), addresses);
}

// Each word of a buffer access is checked by itself, so some lanes may have only their first words inside.
bool is_cut(const Wavefront& wave, const Instruction& instruction, const Addresses& whole) {
  if (whole.lanes == wave.exec() || instruction.access_bytes <= 4) return false;
  Addresses first_word;
  buffer_part(wave, instruction, 0, 4, first_word);
  return first_word.lanes != whole.lanes;
}

void load_word_by_word(Wavefront& wave, const Instruction& instruction) {
  const u32 words = instruction.results[0].words;
  std::array<Loaded, kMostWords> loaded;
  Addresses addresses;
  for (u32 word = 0; word < words; ++word) {
    buffer_part(wave, instruction, 4 * word, 4, addresses);
    load(wave, addresses, 4, loaded[word]);
  }
  for (u32 word = 0; word < words; ++word)
    deliver(wave, vector_register(instruction.results[0].index() + word, 1), loaded[word]);
}

void store_word_by_word(Wavefront& wave, const Instruction& instruction) {
  Addresses addresses;
  for (u32 word = 0; word < instruction.sources[2].words; ++word) {
    buffer_part(wave, instruction, 4 * word, 4, addresses);
    store(wave, addresses, 4, stored_from(wave, vector_register(instruction.sources[2].index() + word, 1)));
  }
}

// A flat instruction counts as one to LDS too, whichever it reaches.
void count(Wavefront& wave, const Instruction& instruction, bool is_from_lds) {
  const Operand& result = instruction.results[0];
  wave.pending.issue(Counter::vector_memory, is_from_lds ? Operand{} : result, &instruction);
  if (instruction.name[0] == 'f')
    wave.pending.issue(Counter::lds, is_from_lds ? result : Operand{}, &instruction);
}

template <FindAddresses Find>
void run_load(Wavefront& wave, const Instruction& instruction) {
  const auto& width = instruction.as<Width>();
  Addresses addresses;
  Find(wave, instruction, addresses);
  if (Find == buffer_addresses && is_cut(wave, instruction, addresses)) {
    load_word_by_word(wave, instruction);
    return count(wave, instruction, false);
  }
  count(wave, instruction,
        load_register(wave, addresses, width.bytes, instruction.results[0], width.extension));
}

// The lanes' values go to LDS one after the other, from the address in M0.
template <FindAddresses Find>
void run_load_to_lds(Wavefront& wave, const Instruction& instruction) {
  const auto& width = instruction.as<Width>();
  Addresses addresses;
  Find(wave, instruction, addresses);
  Loaded loaded;
  load(wave, addresses, width.bytes, loaded);
  const u32 bytes = std::max<u32>(width.bytes, 4);
  for (u32 i = 0; loaded.has_garbage && i < bytes / 4 * kLanes; ++i) loaded.garbage[i] ^= loaded.values[i];
  const u32 start = field(wave.scalars[kM0], 0, 18) + static_cast<u32>(instruction.immediate);
  for (u32 lane = 0; lane < kLanes; ++lane) addresses.low[lane] = start + lane * std::bit_ceil(bytes);
  addresses.is_in_lds = true;
  addresses.lanes = wave.exec();
  store(wave, addresses, bytes,
        {loaded.values.word(), loaded.has_garbage ? loaded.garbage.word() : nullptr, loaded.origin});
  count(wave, instruction, false);
}

template <FindAddresses Find>
void run_store(Wavefront& wave, const Instruction& instruction) {
  Addresses addresses;
  Find(wave, instruction, addresses);
  if (Find == buffer_addresses && is_cut(wave, instruction, addresses)) {
    store_word_by_word(wave, instruction);
  } else {
    store_register(wave, addresses, instruction.as<Width>(), instruction.sources[2]);
  }
  count(wave, instruction, false);
}

template <FindAddresses Find>
void run_update(Wavefront& wave, const Instruction& instruction) {
  Addresses addresses;
  Find(wave, instruction, addresses);
  count(wave, instruction, run_atomic(wave, instruction, addresses));
}

// There are no caches to write back or to invalidate, but the host's cores need a fence of their own.
void fence(Wavefront& wave, const Instruction& instruction) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  count(wave, instruction, false);
}

// The fields that every format has, at other places.
struct Fields {
  u32 data = 0;
  u32 result = 0;
  bool is_coherent = false;   // GLC or SC0, which makes an atomic return the old value
  bool is_of_system = false;  // SC1
  bool goes_to_lds = false;
};

template <FindAddresses Find>
bool bind_operation(const Encoding& encoding, const Fields& fields, Instruction& instruction) {
  std::string_view name = encoding.name.substr(encoding.name.find('_') + 1);
  const auto take = [&](std::string_view prefix) {
    const bool has = name.starts_with(prefix);
    if (has) name.remove_prefix(prefix.size());
    return has;
  };
  const auto registers = [&](u32 first, u32 bytes) {
    return vector_register(first, (bytes + 3) / 4, encoding.has(55));
  };
  instruction.synchronises = fields.is_coherent || fields.is_of_system;
  if (const Atomic* atomic = take("atomic_") ? atomic_named(name) : nullptr) {
    instruction.execute = run_update<Find>;
    instruction.operation = atomic;
    instruction.access_bytes = atomic->bytes;
    instruction.synchronises = fields.is_coherent;
    instruction.sources[2] = registers(fields.data, atomic->bytes * (atomic->has_two_operands ? 2 : 1));
    if (fields.is_coherent) instruction.results[0] = registers(fields.result, atomic->bytes);
    return true;
  }
  const bool is_load = take("load_");
  const bool goes_to_lds = (is_load && take("lds_")) || fields.goes_to_lds;
  const Width* width = is_load || take("store_") ? width_named(name) : nullptr;
  if (width == nullptr || (goes_to_lds && (!is_load || width->extension.signed_bits != 0))) return false;
  instruction.operation = width;
  instruction.access_bytes = width->bytes;
  instruction.execute = goes_to_lds ? run_load_to_lds<Find> : is_load ? run_load<Find> : run_store<Find>;
  if (goes_to_lds) {
    instruction.sources[2] = scalar_register(kM0, 1);
  } else {
    (is_load ? instruction.results[0] : instruction.sources[2]) =
        registers(is_load ? fields.result : fields.data, width->bytes);
  }
  return true;
}

bool bind_buffer(const Encoding& encoding, Instruction& instruction) {
  if (encoding.name.starts_with("buffer_wb") || encoding.name.starts_with("buffer_inv")) {
    instruction.execute = fence;
    return true;
  }
  instruction.immediate = static_cast<i32>(encoding.get(0, 12));
  if (const u32 words = encoding.get(12, 1) + encoding.get(13, 1); words != 0)
    instruction.sources[0] = vector_register(encoding.get(32, 8), words);
  instruction.sources[1] = scalar_register(4 * encoding.get(48, 5), 4);
  instruction.sources[3] = encoding.source(encoding.get(56, 8), Type::b32);
  const Fields fields{encoding.get(40, 8), encoding.get(40, 8), encoding.has(14), encoding.has(15),
                      encoding.has(16)};
  return bind_operation<buffer_addresses>(encoding, fields, instruction);
}

}  // namespace

bool bind_vector_memory(const Encoding& encoding, Instruction& instruction) {
  constexpr u32 kNoScalarBase = 0x7F;
  instruction.unit = Unit::memory;
  if (encoding.format == Format::mubuf) return bind_buffer(encoding, instruction);

  const bool is_cdna2 = encoding.generation == Generation::cdna2;
  const bool has_base = encoding.format != Format::flat && encoding.get(48, 7) != kNoScalarBase;
  const Fields fields{encoding.get(40, 8), encoding.get(56, 8), encoding.has(16), encoding.has(25),
                      is_cdna2 && encoding.has(13)};
  instruction.immediate = encoding.format == Format::flat ? static_cast<i32>(encoding.get(0, 12))
                                                          : sign_extend(encoding.get(0, 13), 13);
  if (encoding.format == Format::scratch) {
    if (is_cdna2 ? !has_base : encoding.has(13))
      instruction.sources[0] = vector_register(encoding.get(32, 8), 1);
    if (has_base) instruction.sources[1] = scalar_register(encoding.get(48, 7), 1);
    return bind_operation<scratch_addresses>(encoding, fields, instruction);
  }
  instruction.sources[0] = vector_register(encoding.get(32, 8), has_base ? 1 : 2);
  if (has_base) instruction.sources[1] = scalar_register(encoding.get(48, 7), 2);
  return bind_operation<flat_addresses>(encoding, fields, instruction);
}

}  // namespace kw::emulator
