// The shapes of an operator's inputs, and the forward line behind a backward one. PyTorch tells both to an
// observer of its RecordFunction, as it does to its own profiler. That slows every operator, so the observer
// is switched on only in spells, while calls turn up that have not been seen.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kw::agent::python::observer {

// The outermost on the calling thread.
struct RunningOperator {
  std::string_view name;    // "aten::linear" or "AddmmBackward0"
  std::string_view shapes;  // "(64x512, 512x512)"; a backward one has those of its forward operator
  std::uint64_t forward_stack = 0;
  bool lacks_forward = false;  // it is a backward one, whose forward operator ran outside a spell
};

// Keeps it on for at least so many more driver calls. False if the process has no PyTorch that allows it, or
// if it has been on for its share of the run. `own_stack` gives the number of the calling thread's stack.
bool extend_spell(std::uint64_t calls, std::uint64_t (*own_stack)());
void count_call();
void stop();

std::optional<RunningOperator> running_operator();

}  // namespace kw::agent::python::observer
