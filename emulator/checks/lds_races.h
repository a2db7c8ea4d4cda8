// Finds two wavefronts of a block that touch the same byte of LDS, one of them writing, with nothing to order
// them.
//
// The block keeps a clock, and each word remembers its last write and its last reads. A barrier orders every
// wavefront after all that has happened. Reading a flag, or the result of an atomic, does the same for the
// one that reads. That is more order than the flag really gives, so it can hide a race, but never invents
// one.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "checks/findings.h"
#include "isa/instruction.h"

namespace kw::emulator {

// Where the lanes of one instruction go, within one memory.
struct Footprint {
  Lanes<> offsets;  // An inactive lane repeats an active one.
  u64 lanes = 0;
  u32 bytes = 0;  // for each lane
  u32 first = 0;
  u32 end = 0;
  bool is_aligned = false;  // to words, or for less than a word to its own size
};

// A rough outline of some accesses, which is quick to test against another.
struct Extent {
  u64 columns = 0;  // bit N % 64 for each word N, which tells apart the wavefronts of a transposing access
  u32 first = ~0U;
  u32 wavefronts = 0;
  u32 end = 0;

  void add(const Extent& other);
  bool meets(const Extent& other) const;
};

// The reads, or the writes, of a block. Most accesses meet a barrier before another wavefront comes near
// them, so they wait in a log, and are entered word by word only when one does.
class AccessHistory {
 public:
  struct Access {
    u32 time = 0;
    u16 wavefronts = 0;  // a bit for each; only reads have several
    u8 bytes = 0;
    bool is_atomic = false;
    u32 offset = 0;  // of the instruction
  };

  // When a wavefront's log is full, its oldest access is either entered or forgotten.
  explicit AccessHistory(bool forgets_oldest) : forgets_oldest_(forgets_oldest) {}

  void resize(u32 words) { words_.resize(std::max<std::size_t>(words_.size(), words)); }
  void forget();

  void add(const Footprint& footprint, const Extent& extent, const Access& access);
  // Whether another wavefront has come near. If so, `at` is up to date for the extent's words.
  bool is_near(const Extent& extent) { return all_.meets(extent) && enter_near(extent); }
  Access& at(u32 word) { return words_[word]; }

 private:
  struct Logged {
    Extent extent;
    Access access;
  };

  // One wavefront's, as a ring.
  struct Log {
    Extent extent;
    std::size_t count = 0;
    std::vector<Logged> entries;
    std::vector<Footprint> footprints;
  };

  bool enter_near(const Extent& extent);
  void enter(Log& log, std::size_t index);

  bool forgets_oldest_;
  std::vector<Access> words_;
  Extent entered_;
  Extent all_;
  std::array<Log, 16> logs_;
};

class LdsRaces {
 public:
  void reset(u32 lds_bytes, u32 wavefronts);

  void barrier();
  void acquire(const Wavefront& wave);

  // Tuned kernels read ahead of what they use, so a read of another's write is only garbage, until it
  // matters. `on_race` gets each lane and word of the access that is.
  using OnRace = std::function<void(u32 lane, u32 word, const std::function<Origin()>& origin)>;
  bool may_read_early(const Wavefront& wave, const Footprint& footprint);
  void find_early_reads(const Wavefront& wave, const Footprint& footprint, const OnRace& on_race);

  // Returns whether the write comes near another's access, and needs `check_write`.
  bool may_write_early(const Wavefront& wave, const Footprint& footprint, bool is_atomic);
  // `changed` has, for each word of the access, the lanes that change it. Writing what is there harms no one.
  void check_write(const Wavefront& wave, const Footprint& footprint, const std::array<u64, 4>& changed,
                   bool is_atomic);

  // Two lanes of one instruction wrote different values to one place.
  static void collide(const Wavefront& wave, const Footprint& footprint, u32 loser);

 private:
  using Access = AccessHistory::Access;

  Access access_by(const Wavefront& wave, bool is_atomic) const;

  bool has_several_ = false;
  bool has_plain_writes_ = false;
  u32 now_ = 1;
  std::array<u32, 16> ordered_until_{};
  AccessHistory writes_{false};
  AccessHistory reads_{true};  // Entering every read of a long loop would cost more than running it.
};

}  // namespace kw::emulator
