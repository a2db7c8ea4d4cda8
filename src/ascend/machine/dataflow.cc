#include "ascend/machine/dataflow.h"

namespace kw::ascend {
namespace {

std::uint64_t hash_of(const Range& range, std::int64_t origin) {
  std::uint64_t hash = 0;
  for (const std::int64_t part : {range.begin - origin, range.length, range.stride, range.runs})
    hash = mix(hash, static_cast<std::uint64_t>(part));
  return hash;
}

class Provenance {
 public:
  Provenance(Analysis& analysis, std::uint64_t core_identity)
      : analysis_(analysis), core_identity_(core_identity) {}

  void follow(CoreTrace& trace) {
    for (Instruction& instruction : trace.instructions) {
      if (analysis_.is_overspent()) return;
      if (instruction.kind == Instruction::Kind::wait_flag) ++flags_passed_;
      for (const Access& access : trace.accesses_of(instruction))
        if (access.use == Use::read) instruction.fingerprint = mix(instruction.fingerprint, read(access));
      for (const Access& access : trace.accesses_of(instruction))
        if (access.use != Use::read) write(access, instruction.fingerprint);
    }
  }

 private:
  struct Piece {
    Range range;
    std::uint64_t hash;
  };

  std::uint64_t read(const Access& access) {
    const Buffer& buffer = analysis_.buffer(access.buffer);
    // What the kernel itself writes to GM may have changed at any flag.
    if (buffer.memory == Memory::gm)
      return mix(mix(access.buffer, hash_of(access.range, 0)), buffer.is_written ? flags_passed_ : 0);
    std::uint64_t work = 0;
    std::uint64_t sum = 0;
    for (const Piece& piece : pieces_[buffer.space]) {
      // Addresses are relative, so that it does not matter which slot held the data.
      if (first_overlap(piece.range, access.range, work))
        sum += mix(piece.hash, hash_of(piece.range, access.range.begin));
    }
    analysis_.spend(work / kComparisonsForAStep);
    // Memory that this core has not written came from another, or was never set.
    return sum != 0 ? sum : mix(core_identity_, flags_passed_);
  }

  void write(const Access& access, std::uint64_t hash) {
    const Buffer& buffer = analysis_.buffer(access.buffer);
    if (buffer.memory == Memory::gm) return;
    const Range& range = access.range;
    std::vector<Piece>& pieces = pieces_[buffer.space];
    analysis_.spend(pieces.size() / kComparisonsForAStep);
    std::erase_if(pieces, [&](const Piece& piece) {
      if (!access.is_exact && piece.range == range) hash = mix(hash, piece.hash);
      return piece.range == range || (access.is_exact && range.runs == 1 &&
                                      range.begin <= piece.range.begin && piece.range.end() <= range.end());
    });
    pieces.push_back({range, hash});
  }

  Analysis& analysis_;
  std::uint64_t core_identity_;
  std::uint64_t flags_passed_ = 0;
  std::unordered_map<std::uint32_t, std::vector<Piece>> pieces_;  // by space
};

}  // namespace

void follow_data(Analysis& analysis, BlockTrace& block) {
  for (Core core = 0; core < kCores; ++core)
    Provenance(analysis, mix(static_cast<std::uint64_t>(block.block), core)).follow(block.cores[core]);
}

}  // namespace kw::ascend
