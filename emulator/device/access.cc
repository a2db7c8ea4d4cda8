#include "device/access.h"

#include <fmt/core.h>

#include <algorithm>

#include "checks/garbage.h"
#include "checks/spin_probe.h"
#include "device/transfer.h"

namespace kw::emulator {
namespace {

bool is_runtimes_own(const Wavefront& wave) { return wave.block->dispatch().is_runtimes_own; }

std::string access_text(const char* verb, u32 bytes, const std::string& where) {
  return fmt::format("a thread {} {} byte{} {}", verb, bytes, bytes == 1 ? "" : "s", where);
}

// rocBLAS's kernels send lanes to this address on purpose, to read zeros or to write nothing.
bool is_lds_sink(u64 address) { return address - join_words(0xF00000, kSharedAperture) < 0x40000; }

// Like the hardware, the kernel goes on after a near miss, and is ended by a wild one.
void report_stray(const Wavefront& wave, u32 lane, u64 address, u32 bytes, const char* verb) {
  if (is_lds_sink(address)) return;
  const auto [where, is_near] = describe_stray(wave, address, bytes);
  if (!is_near) throw Fault{Rule::out_of_bounds, access_text(verb, bytes, where), lane};
  if (!is_reported(Rule::out_of_bounds, site_of(wave)))
    report({Rule::out_of_bounds, access_text(verb, bytes, where), witness(wave, lane)});
}

template <typename Describe>
void add_garbage(Loaded& loaded, u32 lane, u32 first_byte, u32 end_byte, Describe&& origin,
                 u8 pattern = kGarbageByte) {
  if (!std::exchange(loaded.has_garbage, true)) loaded.garbage = {};
  for (u32 byte = first_byte; byte < end_byte; ++byte)
    loaded.garbage.word(byte / 4)[lane] |= u32{pattern} << 8 * (byte % 4);
  if (loaded.origin == nullptr) loaded.origin = origin();
}

OriginPointer make_origin(const Wavefront& wave, u32 lane, Rule rule, std::string message) {
  // The runtime's kernels only copy. What nothing wrote stays so at the other end.
  return is_runtimes_own(wave)
             ? nullptr
             : std::make_shared<Origin>(Origin{rule, std::move(message), witness(wave, lane)});
}

void find_unset(const Wavefront& wave, const Group& group, Loaded& loaded) {
  for_each_lane(group.lanes, [&](u32 lane) {
    const bool gets_nan = group.space == Space::global && loaded.has_garbage && group.lanes >> lane == 1;
    const u8 whole = gets_nan ? kNanByte : kGarbageByte;
    for (u32 byte = 0; byte < group.bytes; ++byte) {
      const u64 position = group.shadow_base + group.position(lane, byte);
      if (group.shadow->is_set(position)) continue;
      const u8 bits = group.shadow->garbage_bits(position);
      add_garbage(
          loaded, lane, byte, byte + 1,
          [&] {
            if (OriginPointer earlier = group.shadow->origin_at(position);
                earlier != nullptr || is_runtimes_own(wave))
              return earlier;
            return make_origin(
                wave, lane, Rule::unset_read,
                fmt::format("a thread reads {}, which nothing wrote", describe_byte(group, lane, byte)));
          },
          bits != 0 ? bits : whole);
    }
  });
}

// The lanes whose address was made from garbage.
u64 garbled_lanes(const Wavefront& wave, OriginPointer& origin) {
  if (!wave.has_twin) return 0;
  const auto& sources = wave.instruction->sources;
  return wave.twin->difference(wave, sources[0], origin) | wave.twin->difference(wave, sources[1], origin);
}

void check_written_address(const Wavefront& wave, u64 lanes) {
  OriginPointer origin;
  if ((garbled_lanes(wave, origin) & lanes) != 0 && origin != nullptr)
    report_use(*origin, Use::makes_address, site_of(wave));
}

void watch(const Wavefront& wave, const Group& group) {
  // Scratch memory is the wavefront's own, and is compared as its registers are.
  if (group.space == Space::scratch) return;
  for_each_lane(group.lanes, [&](u32 lane) {
    wave.probe->watch(wave, lane, group.data + group.offsets[lane], group.bytes,
                      group.base + group.offsets[lane],
                      group.allocation != nullptr ? *group.allocation : nullptr);
  });
}

// Another block may have changed a watched word before it was read, and may change it back.
void confirm_watch(Wavefront& wave, const Group& group, const u32* read) {
  if (!wave.is_probed || group.space != Space::global || group.bytes < 4) return;
  const u32 lane = first_lane(group.lanes);
  wave.probe->confirm(group.data + group.offsets[lane], read[lane]);
}

void note_read(Wavefront& wave, const Group& group) {
  if (group.space == Space::global)
    wave.block->touches().read(*group.allocation, group.base + group.first, group.base + group.end);
}

void note_write(Wavefront& wave, const Group& group) {
  if (group.space == Space::global) wave.block->touches().write(*group.allocation);
}

// Calls `visit` for each group, and `stray` for each lane that is in none.
template <typename Visit, typename Stray>
void for_each_group(Wavefront& wave, const Addresses& addresses, u32 bytes, Visit&& visit, Stray&& stray) {
  Group group;
  for (u64 lanes = addresses.lanes; lanes != 0;) {
    if (find_group(wave, addresses, lanes, bytes, group)) [[likely]] {
      if (wave.is_probed) [[unlikely]]
        watch(wave, group);
      visit(group);
      lanes &= ~group.lanes;
    } else {
      stray(first_lane(lanes));
      lanes &= lanes - 1;
    }
  }
}

void synchronise(Wavefront& wave) {
  wave.has_polled = true;
  wave.block->races.acquire(wave);
}

u64 differing_in_access(const Group& group, const u32* a, const u32* b) {
  const u32 used_bits = field(kAllLanes, 0, std::min(8 * group.bytes, 32U));
  return lanes_where([&](u32 lane) { return ((a[lane] ^ b[lane]) & used_bits) != 0; });
}

void check_read_of_lds(const Wavefront& wave, const Group& group, Loaded& loaded) {
  if (!wave.block->races.may_read_early(wave, group)) return;
  wave.block->races.find_early_reads(
      wave, group, [&](u32 lane, u32 word, const std::function<Origin()>& origin) {
        add_garbage(loaded, lane, 4 * word, std::min(4 * word + 4, group.bytes),
                    [&] { return std::make_shared<Origin>(origin()); });
      });
}

// Before the write. An atomic has no `values`.
void check_write_to_lds(const Wavefront& wave, const Group& group, const u32* values) {
  if (!wave.block->races.may_write_early(wave, group, values == nullptr)) return;
  std::array<u64, kMostWords> changed;
  changed.fill(kAllLanes);
  if (values != nullptr) {
    Lanes<kMostWords> old;
    gather(group, old.word(), true);
    const u64 maybe_unset = is_set(group) ? 0 : group.lanes;
    for (u32 word = 0; word < (group.bytes + 3) / 4; ++word) {
      changed[word] = differing_in_access(group, old.word(word), values + word * kLanes);
      for_each_lane(maybe_unset & ~changed[word], [&](u32 lane) {
        changed[word] |= group.shadow->is_set(group.position(lane, 4 * word)) ? 0 : u64{1} << lane;
      });
    }
  }
  wave.block->races.check_write(wave, group, changed, values == nullptr);
}

// Whether the addresses rise from the first active lane to the last, as they mostly do in inactive lanes too.
bool is_rising(const Addresses& addresses, u64 lanes, u32 bytes) {
  const u64 before_last = (std::bit_floor(lanes) - 1) & ~((lanes - 1) & ~lanes);
  const u32* low = addresses.low.word();
  // A load that is a lane out of step would wait for the stores that made these, so registers are rotated.
  const __m256i rotation = _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 0);
  Lanes<> falls;
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    const __m256i own = load_eight(low + lane);
    const __m256i next = _mm256_permutevar8x32_epi32(
        _mm256_blend_epi32(own, load_eight(low + (lane + 8) % kLanes), 1), rotation);
    store_eight(falls.word() + lane,
                _mm256_sub_epi32(_mm256_sub_epi32(next, own), _mm256_set1_epi32(static_cast<int>(bytes))));
  }
  return (gather_mask(falls.word()) & before_last) == 0;
}

void check_collisions(const Wavefront& wave, const Group& group, const u32* values) {
  Lanes<kMostWords> now;
  gather(group, now.word(), true);
  const u64 lost = group.lanes & differing_in_access(group, now.word(), values);
  if (lost != 0) LdsRaces::collide(wave, group, first_lane(lost));
}

bool is_all_garbage(u8 difference) { return difference == kGarbageByte || difference == kNanByte; }

void store_garbage(const Wavefront& wave, const Group& group, const Stored& stored) {
  for_each_lane(group.lanes, [&](u32 lane) {
    const auto difference = [&](u32 byte) -> u8 {
      return byte_of(stored.values, lane, byte) ^ byte_of(stored.twins_values, lane, byte);
    };
    u32 differing = 0;
    bool is_only_copied = true;
    for (u32 byte = 0; byte < group.bytes; ++byte) {
      differing |= difference(byte) != 0 ? 1U << byte : 0;
      is_only_copied &= difference(byte) == 0 || is_all_garbage(difference(byte));
    }
    if (differing == 0) return;
    // Garbage that is only copied, in one piece with good bytes, is a structure's padding.
    const bool is_padding = is_only_copied && differing != (1U << group.bytes) - 1 &&
                            !is_runtimes_own(wave) &&
                            (stored.origin == nullptr || stored.origin->rule == Rule::unset_read);
    const OriginPointer origin = is_padding ? nullptr : stored.origin;
    if (origin != nullptr && group.space == Space::global &&
        (group.shadow == nullptr || origin->rule != Rule::unset_read))
      report_use(*origin, group.shadow == nullptr ? Use::reaches_host : Use::is_stored,
                 is_runtimes_own(wave) ? Site{} : site_of(wave));
    if (group.shadow != nullptr)
      for_each_lane(differing, [&](u32 byte) {
        group.shadow->unset(group.shadow_base + group.position(lane, byte), origin,
                            is_all_garbage(difference(byte)) ? 0 : difference(byte));
      });
  });
}

template <typename T>
T update_one(const Group& group, u32 lane, Update change, u64 data, u64 other) {
  T& word = *reinterpret_cast<T*>(group.data + group.position(lane));
  if (group.space == Space::lds) return std::exchange(word, static_cast<T>(change(word, data, other)));
  const std::atomic_ref shared(word);
  T old = shared.load();
  while (!shared.compare_exchange_weak(old, static_cast<T>(change(old, data, other)))) {
  }
  return old;
}

void update_group(const Group& group, Update change, const u32* data, const u32* other, u32* old) {
  for_each_lane(group.lanes, [&](u32 lane) {
    if (group.space == Space::scratch || (group.base + group.offsets[lane]) % group.bytes != 0) {
      throw Fault{Rule::out_of_bounds,
                  fmt::format("an atomic on {} bytes is {} {}", group.bytes,
                              group.space == Space::scratch ? "not possible at" : "not aligned, at",
                              describe_byte(group, lane, 0)),
                  lane};
    }
    if (group.bytes == 4) {
      old[lane] = update_one<u32>(group, lane, change, data[lane], other[lane]);
    } else {
      const u64 value = update_one<u64>(group, lane, change, join_words(data[lane], data[kLanes + lane]),
                                        join_words(other[lane], other[kLanes + lane]));
      old[lane] = static_cast<u32>(value);
      old[kLanes + lane] = high_word(value);
    }
  });
}

// The bytes that an atomic leaves are garbage where they would have been others, given the twin's values.
void follow_update(const Wavefront& wave, const Group& group, Update change, const Stored& data,
                   const u32* other, const Loaded& old) {
  const auto value = [&](const u32* words, u32 lane) {
    return join_words(words[lane], group.bytes == 8 ? words[kLanes + lane] : 0);
  };
  Lanes<2> results;
  Lanes<2> twins_results;
  for_each_lane(group.lanes, [&](u32 lane) {
    const u64 before = value(old.values.word(), lane);
    const u64 result = change(before, value(data.values, lane), value(other, lane));
    const u64 twins = change(before ^ (old.has_garbage ? value(old.garbage.word(), lane) : 0),
                             value(data.twins_values != nullptr ? data.twins_values : data.values, lane),
                             value(other, lane));
    const bool differs = (result ^ twins) << (64 - 8 * group.bytes) != 0;
    results[lane] = results.word(1)[lane] = 0;
    twins_results[lane] = twins_results.word(1)[lane] = differs ? ~0U : 0;
  });
  set(group);
  store_garbage(wave, group,
                {results.word(), twins_results.word(), old.origin != nullptr ? old.origin : data.origin});
}

void extend(u32* values, Extension extension) {
  const u32 unused = extension.signed_bits != 0 ? 32 - extension.signed_bits : 0;
  // These chips protect their registers with ECC, so a load into one half clears the other.
  const u32 kept = extension.is_half ? 0xFFFF : ~0U;
  const u32 shift = extension.is_high ? 16 : 0;
  for (u32 lane = 0; lane < kLanes; ++lane)
    values[lane] = (static_cast<u32>(static_cast<i32>(values[lane] << unused) >> unused) & kept) << shift;
}

void load_to(Wavefront& wave, const Addresses& addresses, u32 bytes, u32* values, Loaded& loaded) {
  const bool synchronises = wave.instruction->synchronises;
  // A load from a garbage address only gives more garbage.
  const u64 garbled = garbled_lanes(wave, loaded.origin) & addresses.lanes;
  for_each_lane(garbled, [&](u32 lane) { add_garbage(loaded, lane, 0, bytes, [] { return nullptr; }); });

  u64 done = 0;
  const auto read = [&](const Group& group) {
    note_read(wave, group);
    gather(group, values, std::exchange(done, done | group.lanes) == 0);
    std::atomic_signal_fence(std::memory_order_acquire);
    if (synchronises) confirm_watch(wave, group, values);
    if (!is_set(group)) [[unlikely]]
      find_unset(wave, group, loaded);
    loaded.is_from_lds |= group.space == Space::lds;
    if (group.space == Space::lds && !synchronises) check_read_of_lds(wave, group, loaded);
    if (synchronises && group.space != Space::scratch) synchronise(wave);
  };
  for_each_group(wave, addresses, bytes, read, [&](u32 lane) {
    const u64 address = addresses.at(lane);
    if (high_word(address) != kSharedAperture || is_lds_sink(address))
      return report_stray(wave, lane, address, bytes, "reads");
    // The hardware gives zeros here, and tuned kernels read ahead of what they use.
    add_garbage(loaded, lane, 0, bytes, [&] {
      return make_origin(wave, lane, Rule::out_of_bounds,
                         access_text("reads", bytes, describe_stray(wave, address, bytes).text));
    });
  });
  if (const u64 empty = wave.exec() & ~done; empty != 0) {
    for (u32 word = 0; word < (bytes + 3) / 4; ++word) fill_lanes(values + word * kLanes, 0, empty);
  }
}

}  // namespace

void load(Wavefront& wave, const Addresses& addresses, u32 bytes, Loaded& loaded) {
  load_to(wave, addresses, bytes, loaded.values.word(), loaded);
}

bool load_register(Wavefront& wave, const Addresses& addresses, u32 bytes, const Operand& result,
                   Extension extension) {
  Loaded loaded;
  if (wave.exec() != kAllLanes || wave.has_twin || extension.signed_bits != 0 || extension.is_high) {
    load(wave, addresses, bytes, loaded);
  } else {
    load_to(wave, addresses, bytes, wave.vector(result), loaded);
    if (!loaded.has_garbage) [[likely]]
      return loaded.is_from_lds;
    std::copy_n(wave.vector(result), result.words * kLanes, loaded.values.word());
  }
  deliver(wave, result, loaded, extension);
  return loaded.is_from_lds;
}

void store(Wavefront& wave, const Addresses& addresses, u32 bytes, const Stored& stored) {
  check_written_address(wave, addresses.lanes);
  const auto write = [&](const Group& group) {
    note_write(wave, group);
    const bool may_race = group.space == Space::lds && !wave.instruction->synchronises;
    if (may_race) check_write_to_lds(wave, group, stored.values);
    // The shadow goes first, so that a block that sees the value also sees that it is set.
    set(group);
    if (stored.twins_values != nullptr) [[unlikely]]
      store_garbage(wave, group, stored);
    std::atomic_signal_fence(std::memory_order_release);
    scatter(group, stored.values);
    if (may_race && !group.is_contiguous && !is_rising(addresses, group.lanes, bytes))
      check_collisions(wave, group, stored.values);
  };
  for_each_group(wave, addresses, bytes, write,
                 [&](u32 lane) { report_stray(wave, lane, addresses.at(lane), bytes, "writes"); });
}

void update(Wavefront& wave, const Addresses& addresses, u32 bytes, Update change, const Stored& data,
            const u32* other, Loaded& old) {
  check_written_address(wave, addresses.lanes);
  broadcast(old.values.word(0), 0);
  broadcast(old.values.word(1), 0);
  const auto apply = [&](const Group& group) {
    note_read(wave, group);
    note_write(wave, group);
    if (!is_set(group)) [[unlikely]]
      find_unset(wave, group, old);
    old.is_from_lds |= group.space == Space::lds;
    if (wave.instruction->synchronises) {
      synchronise(wave);
    } else if (group.space == Space::lds) {
      check_write_to_lds(wave, group, nullptr);
    }
    update_group(group, change, data.values, other, old.values.word());
    confirm_watch(wave, group, old.values.word());
    if (old.has_garbage || data.twins_values != nullptr) [[unlikely]]
      follow_update(wave, group, change, data, other, old);
  };
  for_each_group(wave, addresses, bytes, apply,
                 [&](u32 lane) { report_stray(wave, lane, addresses.at(lane), bytes, "updates"); });
}

void load_scalars(Wavefront& wave, u64 address, const Operand& result) {
  u32* to = &wave.scalars[result.index()];
  const u32 bytes = 4 * result.words;
  const AllocationPointer& allocation = wave.block->allocations.find(address);
  if (wave.instruction->synchronises) synchronise(wave);
  const u64 offset = allocation != nullptr ? address - allocation->base : 0;
  const u32 inside =
      allocation != nullptr ? static_cast<u32>(std::min<u64>(bytes, allocation->size - offset)) : 0;
  Shadow* shadow = allocation != nullptr && allocation->shadow ? &*allocation->shadow : nullptr;
  const u32 lane = first_lane(wave.exec());
  if (inside == 0) report_stray(wave, lane, address, bytes, "reads");
  if (inside != 0) wave.block->touches().read(allocation, address, address + std::min(inside, 4U));
  for (u32 byte = 0; wave.is_probed && byte < inside; byte += 4)
    wave.probe->watch(wave, lane, allocation->data() + offset + byte, std::min(inside - byte, 4U),
                      address + byte, allocation);

  OriginPointer origin;
  const bool is_garbled = garbled_lanes(wave, origin) != 0;
  if (inside != bytes) std::memset(to, 0, bytes);
  if (inside != 0) std::memcpy(to, allocation->data() + offset, inside);
  if (!wave.has_twin && inside == bytes &&
      (shadow == nullptr || shadow->is_known_set(offset, offset + bytes))) [[likely]]
    return;

  // Compilers widen scalar loads, so the bytes past an allocation's end are only garbage.
  Twin& twin = Twin::of(wave);
  auto* twins = reinterpret_cast<u8*>(&twin.copy().scalars[result.index()]);
  std::memcpy(twins, to, bytes);
  for (u32 byte = 0; byte < bytes && inside != 0; ++byte) {
    if (!is_garbled && byte < inside && (shadow == nullptr || shadow->is_set(offset + byte))) continue;
    const u8 bits = !is_garbled && byte < inside ? shadow->garbage_bits(offset + byte) : 0;
    twins[byte] ^= bits != 0 ? bits : kGarbageByte;
    if (origin == nullptr && byte < inside && shadow != nullptr) origin = shadow->origin_at(offset + byte);
    if (origin != nullptr) continue;
    origin = byte >= inside
                 ? make_origin(wave, lane, Rule::out_of_bounds,
                               access_text("reads", bytes, describe_stray(wave, address, bytes).text))
                 : make_origin(wave, lane, Rule::unset_read,
                               fmt::format("a thread reads byte {} of {}, which nothing wrote", offset + byte,
                                           describe(*allocation)));
  }
  twin.settle(wave, result, origin);
}

Stored stored_from(const Wavefront& wave, const Operand& data) {
  Stored stored{.values = wave.vector(data)};
  if (wave.has_twin && wave.twin->difference(wave, data, stored.origin) != 0)
    stored.twins_values = wave.twin->copy().vector(data);
  return stored;
}

void deliver(Wavefront& wave, const Operand& result, Loaded& loaded, Extension extension) {
  const u64 lanes = wave.exec();
  const auto write = [&](Wavefront& to, u32* values) {
    if (extension.signed_bits != 0 || extension.is_high) extend(values, extension);
    for (u32 word = 0; word < result.words; ++word)
      copy_lanes(to.vector(result) + word * kLanes, values + word * kLanes, lanes);
  };
  if (!loaded.has_garbage && !wave.has_twin) [[likely]]
    return write(wave, loaded.values.word());

  Twin& twin = Twin::of(wave);
  for (u32 i = 0; i < result.words * kLanes; ++i)
    loaded.garbage[i] = loaded.values[i] ^ (loaded.has_garbage ? loaded.garbage[i] : 0);
  write(wave, loaded.values.word());
  write(twin.copy(), loaded.garbage.word());
  twin.settle(wave, result, loaded.origin);
}

}  // namespace kw::emulator
