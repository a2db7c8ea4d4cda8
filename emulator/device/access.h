// Every load, store and atomic of a kernel comes through here, as a flat address for each lane. This is
// where bounds are checked, and where the other checks learn what was touched.
#pragma once

#include "device/wavefront.h"

namespace kw::emulator {

constexpr u32 kMostWords = 4;

struct Addresses {
  Lanes<> low;
  Lanes<> high;
  u64 lanes = 0;
  bool is_in_lds = false;  // and `high` is not filled in

  u32 high_at(u32 lane) const { return is_in_lds ? kSharedAperture : high[lane]; }
  u64 at(u32 lane) const { return join_words(low[lane], high_at(lane)); }
};

struct Loaded {
  Lanes<kMostWords> values;  // Less than a word is extended with zeros.
  // Where bytes are garbage, `garbage` has the bits in which the twin's values differ.
  bool has_garbage = false;
  Lanes<kMostWords> garbage;
  OriginPointer origin;
  bool is_from_lds = false;
};

struct Stored {
  const u32* values = nullptr;
  const u32* twins_values = nullptr;  // null unless they differ
  OriginPointer origin;
};

// What an atomic makes of the old value, given its two operands.
using Update = u64 (*)(u64 old, u64 data, u64 other);

void load(Wavefront& wave, const Addresses& addresses, u32 bytes, Loaded& loaded);
void store(Wavefront& wave, const Addresses& addresses, u32 bytes, const Stored& stored);
void update(Wavefront& wave, const Addresses& addresses, u32 bytes, Update change, const Stored& data,
            const u32* other, Loaded& old);

// A scalar load of up to 16 words, into its result.
void load_scalars(Wavefront& wave, u64 address, const Operand& result);

// The data of a store.
Stored stored_from(const Wavefront& wave, const Operand& data);

// How a value of less than a word goes into its register. At three bytes it would be slow to pass.
struct alignas(4) Extension {
  u8 signed_bits = 0;  // extend the sign of this many, to 32 bits, or to 16 in a half
  bool is_half = false;
  bool is_high = false;
};

// Writes what was loaded to the active lanes of `result`.
void deliver(Wavefront& wave, const Operand& result, Loaded& loaded, Extension extension = {});

// `load` and `deliver` in one, with no copy where it can. Returns whether any lane read LDS.
bool load_register(Wavefront& wave, const Addresses& addresses, u32 bytes, const Operand& result,
                   Extension extension = {});

}  // namespace kw::emulator
