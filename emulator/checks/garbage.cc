#include "checks/garbage.h"

#include <algorithm>

#include "device/block.h"

namespace kw::emulator {
namespace {

constexpr u32 kLongestSideAlone = 256;  // in instructions

u64 differing_in(const Wavefront& a, const Wavefront& b, u32 number) {
  if (number < kScalarRegisters) return a.scalars[number] != b.scalars[number] ? kAllLanes : 0;
  return differing_lanes(a.vectors.word(number - kScalarRegisters),
                         b.vectors.word(number - kScalarRegisters));
}

bool only_computes(const Instruction& instruction) {
  return instruction.unit != Unit::memory && instruction.unit != Unit::control &&
         instruction.unit != Unit::clock;
}

}  // namespace

void report_use(const Origin& origin, Use use, const Site& where) {
  if (is_reported(origin.rule, origin.witness.site)) return;
  constexpr const char* kUses[] = {"a value made from it reaches the host",
                                   "a value made from it is stored in global memory", "it decides a branch",
                                   "it decides where a value is written"};
  const std::string effect = kUses[static_cast<u32>(use)];
  Finding finding = origin;
  if (origin.rule != Rule::race) {
    finding.message += ", and " + effect;
    if (where.code != nullptr) finding.notes.push_back({effect, where});
  }
  report(finding);
}

Twin& Twin::of(Wavefront& wave) {
  if (wave.has_twin) return *wave.twin;
  if (wave.twin == nullptr) wave.twin = std::make_unique<Twin>();
  Twin& twin = *wave.twin;
  twin.copy_.scalars = wave.scalars;
  twin.copy_.mode = wave.mode;
  twin.copy_.block = wave.block;
  twin.copy_.index = wave.index;
  twin.copy_.calls.clear();
  wave.block->dispatch().for_each_vector_register(
      [&](u32 index) { copy_lanes(twin.copy_.vectors.word(index), wave.vectors.word(index)); });
  twin.marks_ = {};
  twin.differing_ = 0;
  twin.parted_by_ = kSame;
  twin.origins_.clear();
  wave.has_twin = true;
  wave.update_watch();
  return twin;
}

u16 Twin::mark_of(const OriginPointer& origin) {
  const auto found = std::ranges::find_if(origins_, [&](const OriginPointer& known) {
    return known == origin || (known != nullptr && origin != nullptr && known->is_like(*origin));
  });
  if (found != origins_.end()) return static_cast<u16>(found - origins_.begin() + 1);
  if (origins_.size() < UINT16_MAX) origins_.push_back(origin);
  return static_cast<u16>(origins_.size());
}

void Twin::mark(const Wavefront& wave, const Operand& result, u16 cause) {
  for_each_register(std::array{result}, [&](u32 number) {
    // A register that differs for no new cause has kept some of its old lanes or bits.
    const u16 now = differing_in(wave, copy_, number) == 0 ? kSame : cause != kSame ? cause : marks_[number];
    differing_ += (now != kSame ? 1 : 0) - (marks_[number] != kSame ? 1 : 0);
    marks_[number] = now;
  });
}

void Twin::end_if_same(Wavefront& wave) const {
  if (differing_ != 0) return;
  wave.has_twin = false;
  wave.update_watch();
}

void Twin::settle(Wavefront& wave, const Operand& result, const OriginPointer& origin) {
  mark(wave, result, origin != nullptr || wave.block->dispatch().is_runtimes_own ? mark_of(origin) : kSame);
  end_if_same(wave);
}

u64 Twin::difference(const Wavefront& wave, const Operand& operand, OriginPointer& origin) const {
  u64 all = 0;
  for_each_register(std::array{operand}, [&](u32 number) {
    if (marks_[number] == kSame) return;
    const u64 lanes = differing_in(wave, copy_, number) & (operand.is_vector() ? wave.exec() : kAllLanes);
    if (lanes != 0 && origin == nullptr) origin = origins_[marks_[number] - 1];
    all |= lanes;
  });
  return all;
}

void Twin::run_copy(const Wavefront& wave, const Instruction& instruction, u32 pc) {
  u16 cause = parted_by_;
  for_each_register(instruction.sources, [&](u32 number) { cause = std::max(cause, marks_[number]); });
  copy_.pc = pc;
  instruction.execute(copy_, instruction);
  for (const Operand& result : instruction.results) mark(wave, result, cause);
  if (copy_.exec() != wave.exec() || copy_.mode != wave.mode ||
      (instruction.unit == Unit::branch && copy_.pc != wave.pc)) {
    if (parted_by_ == kSame) parted_at_ = site_of(wave);
    parted_by_ = cause;
  } else {
    parted_by_ = kSame;
  }
}

// The wavefront has no lane on one side of a branch, and has jumped over it. The twin has, and goes through
// alone.
bool Twin::catch_up(const Wavefront& wave) {
  const u16 cause = parted_by_;
  for (u32 steps = 0; copy_.pc < wave.pc && steps < kLongestSideAlone;) {
    const Run& run = wave.block->code().run_at(copy_.pc);
    for (const Instruction& instruction : run.instructions) {
      if (instruction.offset == wave.pc) break;
      if (!only_computes(instruction) || instruction.unit == Unit::branch) return false;
      copy_.pc = instruction.next();
      instruction.execute(copy_, instruction);
      for (const Operand& result : instruction.results) mark(wave, result, cause);
      ++steps;
    }
  }
  return copy_.pc == wave.pc;
}

void Twin::give_up(Wavefront& wave) {
  if (parted_by_ != kSame && origins_[parted_by_ - 1] != nullptr)
    report_use(*origins_[parted_by_ - 1], Use::decides_branch, parted_at_);
  differing_ = 0;
  end_if_same(wave);
}

void Twin::follow(Wavefront& wave, const Instruction& instruction, u32 pc) {
  if (copy_.exec() != wave.exec() && !only_computes(instruction)) return give_up(wave);
  if (instruction.unit == Unit::memory || instruction.unit == Unit::control) return;
  if (instruction.unit == Unit::clock) {
    copy_.set_pair(instruction.results[0].index(), wave.pair(instruction.results[0]));
    mark(wave, instruction.results[0], kSame);
    return end_if_same(wave);
  }
  run_copy(wave, instruction, pc);
  if (copy_.mode != wave.mode) return give_up(wave);
  if (instruction.unit == Unit::branch && copy_.pc != wave.pc) {
    // A twin with no lane on a side follows the wavefront through it, and changes nothing there.
    const bool skips_a_side = instruction.name == "s_cbranch_execz" && instruction.immediate > 0;
    if (!skips_a_side || (wave.exec() == 0 && !catch_up(wave))) return give_up(wave);
  }
  end_if_same(wave);
}

}  // namespace kw::emulator
