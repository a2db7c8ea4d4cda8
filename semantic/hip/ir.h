// What is learnt from the IR, in terms that the code that edits the source can read without LLVM's headers.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "hip/facts.h"

namespace llvm {
class Function;
class Instruction;
class Module;
}  // namespace llvm

namespace kw::semantic::hip {

// An operation that C++ leaves undefined for some values, and that NVIDIA's GPUs define.
struct Probe {
  enum class Kind : std::uint8_t { shift, signed_cast, unsigned_cast, unset, to_bfloat16, from_bfloat16 };

  Kind kind = Kind::shift;
  std::string symbol;  // Of the function that it was written in.
  Place place;
  unsigned bits = 0;           // Of the result.
  std::string variable;        // That may be unset.
  bool is_in_library = false;  // `place` is then the call that leads there.
  bool may_be_undefined = false;
};

// Calls that flatten() plants, and that survive inlining. The first argument of the first two is a probe's
// index.
inline constexpr std::string_view kProbeCall = "kernwright.probe";      // (index, operand)
inline constexpr std::string_view kUnsetCall = "kernwright.unset";      // (index)
inline constexpr std::string_view kWarpCall = "kernwright.warp";        // (operation, mask)
inline constexpr std::string_view kBarrierCall = "kernwright.barrier";  // (waits, threads)

// Attributes that flatten() gives to functions, and to calls, that it cannot inline.
inline constexpr const char* kHasBarrier = "kernwright.barrier";
inline constexpr const char* kHasWarpCall = "kernwright.warp";
inline constexpr const char* kHarmless = "kernwright.harmless";  // It leads to nothing that waits.

// With `is_whole`, no other unit calls into this one. Adds the unit's exports and imports to `facts`.
std::vector<Probe> flatten(llvm::Module& module, bool is_whole, Facts& facts);
void judge_probes(llvm::Module& module, std::vector<Probe>& probes);
// The same flat functions without their traps, after which branches seem never to meet again.
void drop_traps(llvm::Module& module);

std::int64_t static_shared_bytes(const llvm::Function& kernel);

// Threads of one wavefront that wait for each other, which lock step does not allow.
struct Wait {
  enum class Kind : std::uint8_t { barrier, warp_call, spin, lock };

  Kind kind = Kind::barrier;
  bool within_warp = false;
  Place place;
  Place other;
  // Where a lock is taken and released, or a branch and the meetings that belong with it: in each function
  // that holds them all, innermost first.
  std::vector<std::vector<Place>> sections;
  std::vector<std::string> callees;  // It waits only if these do, which lie in other units.
  bool is_unlikely = false;          // Code of this shape seldom waits so.
  bool is_apart = false;             // Both sides lie in kwr::lanes_apart().
};

struct Waits {
  std::vector<Wait> found;
  std::set<Place> meetings;  // Each barrier and warp call, and each call that leads to one.
  std::set<Place>
      collectives;         // Likewise, what needs lock step: an mma, AMD's libraries, code that is not seen.
  std::string collective;  // The name by which the project calls the first of them.
  std::string obstacle;    // Why the kernel cannot run with one warp to a wavefront.
  unsigned most_threads = 0;  // By its launch bounds; 0 if it has none.
};

// No `shapes` means that the block's shape is unknown.
Waits find_waits(llvm::Function& function, const std::set<Shape>& shapes, unsigned lanes);

// The functions that have a body, by their symbols.
std::map<std::string, llvm::Function*> defined_functions(llvm::Module& module);

// Where the instruction was written, then each call that it was inlined through.
std::vector<Place> stack_of(const llvm::Instruction& instruction);
// Whether one of those calls is of this function of the support headers, or of HIP's.
bool lies_in(const llvm::Instruction& instruction, std::string_view function);
// The first of those that lies in the project.
Place place_in_project(const llvm::Instruction& instruction);
// The function that is called there.
std::string name_called_by_project(const llvm::Instruction& instruction);
// Whether it calls a function of the project that another unit defines.
bool calls_other_unit(const llvm::Instruction& instruction);
// Empty for anything but a direct call.
std::string_view callee_of(const llvm::Instruction& instruction);

}  // namespace kw::semantic::hip
