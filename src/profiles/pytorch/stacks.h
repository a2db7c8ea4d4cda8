// A PyTorch trace gives each operator and, with `with_stack=True`, each Python function as a span of time.
// Their nesting is the call stack, which this turns into what our own agent records: a stack for each API
// call, and samples in between.
//
// Autograd numbers its nodes as the forward pass makes them. Each operator records the next number as it
// begins, and each backward function its own, which leads back to the line that the user wrote.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.h"

namespace kw::profiles {

struct TracedOperator : HostSpan {
  NameId shapes = 0;
  std::optional<std::uint32_t> node;
  bool is_backward = false;
};

class TraceStacks {
 public:
  // Stacks are an extra, so a trace with too many is read without them.
  bool has_room() const;
  // Only the outermost operator is wanted, and a trace mostly lists it just before those inside it.
  bool is_inside_last_operator(const HostSpan& span) const;
  void add_operator(const TracedOperator& traced) { operators_.push_back(traced); }
  // Named like "train.py(12): step". The line is where the function begins.
  void add_function(const HostSpan& span);

  void attach_to(Run& run) &&;

 private:
  std::vector<TracedOperator> operators_;
  std::vector<HostSpan> functions_;
};

// "(64x512, 512x512)" from "[[64, 512], [512, 512], []]", or nothing if no input has dimensions.
std::string shapes_text(std::string_view input_dims);

}  // namespace kw::profiles
