// Finds reads of garbage whose value matters. Garbage is memory that nothing wrote, LDS past its end, or LDS
// that another wavefront may or may not have written yet.
//
// Sound code reads it all the time, and throws the value away: a tile's padding, the lanes past the end of
// an array, the unused half of a word. So a wavefront that reads garbage gets a twin, which holds other
// garbage and runs the same instructions. Where the two come to differ in a branch, an address, or a value
// that reaches the host, the garbage mattered. No instruction needs a rule for how garbage passes through it.
//
// A branch that only computes, as in `flag ? b : a + b`, may be thrown away like any value. So the two may
// part until one of them touches memory or leaves a loop first, and what they computed meanwhile is garbage
// in its turn.
#pragma once

#include <array>
#include <vector>

#include "checks/findings.h"
#include "device/wavefront.h"

namespace kw::emulator {

// How the twin's garbage differs from the wavefront's. In a float of any width this is a huge number.
constexpr u8 kGarbageByte = 0x7B;
// And this is a NaN, which is left even by `0 * c[i]`. A maximum drops it, so only one lane of several gets
// it.
constexpr u8 kNanByte = 0xFF;

enum class Use : u8 { reaches_host, is_stored, decides_branch, makes_address };

// `where` is the instruction that uses it, if there is one.
void report_use(const Origin& origin, Use use, const Site& where = {});

class Twin {
 public:
  // The wavefront's twin, which starts as a copy of it.
  static Twin& of(Wavefront& wave);

  Wavefront& copy() { return copy_; }

  // Runs an instruction that the wavefront has just run. `pc` is what that found.
  void follow(Wavefront& wave, const Instruction& instruction, u32 pc);
  // Notes that both have written these registers. Ends the twin if they no longer differ in any.
  void settle(Wavefront& wave, const Operand& result, const OriginPointer& origin);

  // The lanes in which the operand differs, and why. The origin may be null, for a plain copy by the runtime.
  u64 difference(const Wavefront& wave, const Operand& operand, OriginPointer& origin) const;

 private:
  static constexpr u16 kSame = 0;

  u16 mark_of(const OriginPointer& origin);
  void mark(const Wavefront& wave, const Operand& result, u16 cause);
  void end_if_same(Wavefront& wave) const;
  void run_copy(const Wavefront& wave, const Instruction& instruction, u32 pc);
  bool catch_up(const Wavefront& wave);
  void give_up(Wavefront& wave);

  Wavefront copy_;
  std::array<u16, kRegisters> marks_{};  // for each register that differs, an index into origins_, from 1
  u32 differing_ = 0;
  u16 parted_by_ = kSame;  // why their EXEC differs, while it does
  Site parted_at_;
  std::vector<OriginPointer> origins_;
};

}  // namespace kw::emulator
