// Holds one form of a kernel to the values of another.
//
// A kernel's source does not fix every bit of its results: sums may be taken in any order, atomics and
// blocks may run in any order, and memory that nothing wrote may hold anything. Those freedoms are
// measured, and not guessed. The source is run again with each choice made the other way, and whatever
// moves then may move as much in a later stage. The extra runs are made only when they are needed.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tir/values/run.h"

namespace kw::tir::values {

struct Difference {
  std::string tensor;
  std::string element;  // the first: "C[0, 32]"
  std::string expected;
  std::string found;
  std::int64_t wrong = 0;
  std::int64_t compared = 0;
  bool is_unwritten = false;  // the later form leaves that element alone
  bool is_extra = false;      // the source does
  Line origin = 0;            // in the source
  Line found_origin = 0;
};

// "C[0, 32] is 1, and should be 2".
std::string describe(const Difference& found);

struct Comparison {
  std::optional<Fault> fault;
  std::optional<Difference> difference;
  std::optional<UnsetRead> unset_read;
  std::int64_t compared = 0;   // elements
  double largest_error = 0;    // over its tensor's typical size
  std::set<std::string> open;  // tensors whose values depend on the order, and were left out
  std::string padding_routine;
  std::vector<std::string> opaque;

  bool is_inconclusive() const { return fault && fault->is_inconclusive(); }
  bool is_wrong() const { return !is_inconclusive() && (fault || difference); }
};

// Outputs that the source computes from memory that nothing wrote.
struct Undefined {
  std::string tensor;
  std::string element;
  std::int64_t count = 0;
  Line origin = 0;
};

class Reference {
 public:
  // `source` must outlive it.
  Reference(const FlatProgram& source, const Trial& trial);

  const Execution& run() const { return run_; }
  const Trial& trial() const { return trial_; }
  // Of the elements that it writes, the share that is NaN or infinite, and so shows nothing.
  double share_not_finite() const;
  std::optional<Undefined> undefined();
  Comparison compare(const FlatProgram& later);
  // What a device has left in the tensors. Unless all the kernel's arithmetic is on integers, an element may
  // be further off than after a pass, by `slack` of its own size and of its tensor's.
  Comparison compare(const std::vector<Memory>& results, double slack);
  bool has_reals() const;

 private:
  const Execution& rerun(std::optional<Execution>& cache, bool Trial::* choice);
  bool is_scratch(std::size_t tensor) const;
  bool is_defined(std::size_t tensor, std::int64_t element);
  void compare_tensor(std::size_t tensor, const Memory& found, std::optional<double> slack,
                      Comparison& result);

  const FlatProgram& source_;
  Trial trial_;
  Execution run_;
  std::optional<Execution> other_junk_, other_order_;
};

}  // namespace kw::tir::values
