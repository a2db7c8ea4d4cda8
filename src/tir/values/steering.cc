// Seeded integers are made up, and may be indices or lengths that the kernel's caller would never give. A
// fault that they can have caused proves nothing. But a kernel that only moves or adds its integers takes the
// same way whatever they are, and so its faults are real.
#include <algorithm>
#include <vector>

#include "tir/values/program.h"

namespace kw::tir::values {
namespace {

using Kind = Instruction::Kind;

// Marks the slots that `instruction` fills from a loaded integer.
bool is_steered(const Instruction& instruction, std::vector<bool>& loaded_slots) {
  std::vector<bool> loaded;
  const auto is_loaded = [&](NodeId node) { return node != kNoNode && loaded[node]; };
  for (const Node& node : instruction.nodes) {
    const bool reads = node.op == Op::load || node.op == Op::atomic;
    if ((reads || node.op == Op::select) && is_loaded(node.a)) return true;
    if ((reads && is_loaded(node.c)) || (node.op == Op::shuffle && is_loaded(node.b))) return true;
    const bool is_slot = node.op == Op::slot || node.op == Op::outer_slot;
    loaded.push_back(reads     ? !node.type.is_real()
                     : is_slot ? static_cast<bool>(loaded_slots.at(node.value))
                               : is_loaded(node.a) || is_loaded(node.b) || is_loaded(node.c));
  }
  for (const Instruction::Effect& effect : instruction.effects) {
    if (instruction.kind == Kind::bind) {
      if (is_loaded(effect.value)) loaded_slots.at(effect.place) = true;
    } else if (is_loaded(instruction.kind == Kind::store ? effect.place : effect.value) ||
               is_loaded(effect.guard)) {
      return true;
    }
  }
  return is_loaded(instruction.condition) ||
         std::ranges::any_of(instruction.operands, [&](const Operand& operand) {
           return is_loaded(operand.extent) || std::ranges::any_of(operand.nodes, is_loaded) ||
                  std::ranges::any_of(operand.axes, [&](const Axis& axis) {
                    return is_loaded(axis.start) || is_loaded(axis.extent);
                  });
         });
}

}  // namespace

// A loop's step is bound to its counter after the body, so that takes a second pass.
bool integers_steer(const FlatProgram& program) {
  std::vector<bool> loaded_slots(program.slots);
  const auto steers = [&](const Instruction& instruction) { return is_steered(instruction, loaded_slots); };
  for (int pass = 0; pass < 2; ++pass) {
    if (std::ranges::any_of(program.instructions, steers)) return true;
  }
  return false;
}

}  // namespace kw::tir::values
