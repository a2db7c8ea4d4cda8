// Looks for the waits of one flat function, in each shape that its block may have.
#include <llvm/IR/InstIterator.h>

#include "../../optimizer/meetings.h"
#include "base/text.h"
#include "hip/threads.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

// 0 if it has none.
unsigned launch_bound_of(const Function& function) {
  const StringRef range = function.getFnAttribute("amdgpu-flat-work-group-size").getValueAsString();
  unsigned most = 0;
  return range.split(',').second.getAsInteger(10, most) || most >= kMostThreads ? 0 : most;
}

// Fills in what the repairs need to know of the kernel as a whole. Returns false if kwr::lanes_apart() holds
// something that needs lock step.
bool survey(const Function& function, Waits& waits) {
  bool is_sound = true;
  for (const Instruction& instruction : instructions(function)) {
    const auto* const call = dyn_cast<CallBase>(&instruction);
    const std::string_view callee = callee_of(instruction);
    if (call == nullptr || call->isInlineAsm() || call->hasFnAttr(kHarmless)) continue;
    const bool is_amds = callee.starts_with("llvm.amdgcn.") || callee.starts_with("__ockl_");
    const bool is_unseen = !is_amds && !callee.starts_with("llvm.") && !callee.starts_with("__") &&
                           !callee.starts_with("kernwright.");
    const bool is_meeting =
        is_barrier(instruction) || is_warp_call(instruction) || is_unseen ||
        (callee.starts_with("llvm.amdgcn.") && call->isConvergent() && !contains(callee, "mbcnt"));
    if (is_unseen) waits.obstacle = "it makes a call whose code this unit does not show";
    if (contains(callee, "grid_")) waits.obstacle = "it needs a cooperative launch";
    if (!is_meeting && !is_amds) continue;
    const auto is_in = [&](const optimizer::Meeting& known) { return lies_in(instruction, known.name); };
    const bool is_collective =
        ((is_meeting && !is_warp_call(instruction) && callee != "llvm.amdgcn.wave.barrier") ||
         callee.starts_with("__ockl_wf")) &&
        none_of(optimizer::kMeetings, is_in);
    if (is_collective && waits.collective.empty()) waits.collective = name_called_by_project(instruction);
    is_sound &= !is_collective || !is_apart(instruction);
    for (const Place& place : stack_of(instruction)) {
      if (is_meeting) waits.meetings.insert(place);
      if (is_collective) waits.collectives.insert(place);
      if (place.file.starts_with('/') &&
          (contains(place.file, "/rocprim/") || contains(place.file, "/hipcub/")))
        waits.obstacle = "it calls hipCUB or rocPRIM, which count on full wavefronts";
    }
  }
  return is_sound;
}

bool reads_index(const Function& function, unsigned axis) {
  return any_of(instructions(function), [&](const Instruction& instruction) {
    const auto* const read = callee_of(instruction) == "__ockl_get_local_id"
                                 ? dyn_cast<ConstantInt>(instruction.getOperand(0))
                                 : nullptr;
    return read != nullptr && read->equalsInt(axis);
  });
}

// For a launch that does not show its shape: rows of whole warps and, less likely, several rows to a warp.
std::vector<Block> assumed_blocks(const Function& function, unsigned most, unsigned lanes) {
  constexpr unsigned kNarrow = 4;
  const Block row{.shape = {most, 1, 1}, .is_assumed = true, .lanes = lanes};
  std::vector<Block> blocks{row};
  for (const unsigned axis : {1U, 2U}) {
    if (!reads_index(function, axis)) continue;
    Block wide{.shape = {kWarp, 1, 1}, .is_assumed = true, .lanes = lanes};
    wide.shape.at(axis) = most / kWarp;
    if (most > kWarp) blocks.push_back(wide);
    blocks.push_back({.shape = {kNarrow, 1, 1}, .lanes = lanes, .is_unlikely = true});
    blocks.back().shape.at(axis) = kWarp / kNarrow;
  }
  if (function.getCallingConv() != CallingConv::AMDGPU_KERNEL)
    blocks.push_back({.shape = {kWarp, 1, 1}, .lanes = lanes, .is_unlikely = true, .arguments_differ = true});
  return blocks;
}

}  // namespace

Waits find_waits(Function& function, const std::set<Shape>& shapes, unsigned lanes) {
  Waits waits;
  const Flow flow(function);
  Sites sites = barrier_sites(flow);
  append_range(sites, spin_sites(flow));
  if (sites.empty()) return waits;

  std::vector<Block> blocks;
  for (const Shape& shape : shapes) blocks.push_back({shape, false, lanes});
  waits.most_threads = launch_bound_of(function);
  if (blocks.empty())
    blocks = assumed_blocks(function, waits.most_threads != 0 ? waits.most_threads : kMostThreads, lanes);
  for (const Block& block : blocks) {
    const Threads threads(flow, block, sites);
    const std::size_t known = waits.found.size();
    find_split_barriers(flow, threads, waits.found);
    find_spins(flow, threads, waits.found);
    for (Wait& wait : drop_begin(waits.found, known)) wait.is_unlikely |= block.is_unlikely;
  }
  if (waits.found.empty()) return waits;
  const bool can_be_apart = survey(function, waits);
  if (can_be_apart) std::erase_if(waits.found, [](const Wait& wait) { return wait.is_apart; });
  return waits;
}

}  // namespace kw::semantic::hip
