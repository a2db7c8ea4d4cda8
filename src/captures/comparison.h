// Did two runs leave the same memory?
//
// Integers must be equal. A float may be off by a fraction of itself, or of its neighbours' typical magnitude
// if that is larger, since a sum that cancels to nearly zero keeps the rounding error of its terms. Whatever
// the original did not write must not have changed by a bit.
//
// Rounding errors average out, and mistakes do not. So where the errors of f16 or bf16 lean one way by more
// than one rounding, the tolerance shrinks to that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "captures/buffers.h"

namespace kw::captures {

// From best to worst.
enum class Agreement : std::uint8_t { same, close, different };

enum class Flaw : std::uint8_t { none, wrong_value, unwritten, changed_input, stray_write };

struct Difference {
  Flaw flaw = Flaw::none;
  std::string buffer;  // its name
  std::string key;
  std::string type;
  bool is_type_guessed = false;
  bool is_updated = false;  // the kernel both reads and writes the buffer
  std::uint64_t element = 0;
  std::string expected;
  std::string found;
  std::uint64_t count = 0;  // of elements that differ in this buffer
  KW_FIELDS(flaw, buffer, key, type, is_type_guessed, is_updated, element, expected, found, count)
};

struct Comparison {
  Agreement agreement = Agreement::same;
  double largest_error = 0;             // relative, among the floats
  std::uint64_t bytes_not_reached = 0;  // of the outputs, by a sample of the blocks
  Difference first;
  std::vector<double> errors;  // the largest of each buffer
  KW_FIELDS(agreement, largest_error, bytes_not_reached, first)
};

struct Expectation {
  const std::vector<Buffer>& buffers;
  const Memory& memory;  // of the capture, for what was read and written
  const Plane& start;
  const Plane& end;
  std::vector<double> tolerances;   // for each buffer
  bool has_captured_inputs = true;  // with others, a kernel may write other parts of its outputs
  bool is_sample = false;           // only some blocks ran, so an output may be as it was
  // If set, only gross errors in floats count, and this share of an output may have them if it stays finite.
  std::optional<double> outliers;
};

Comparison compare(const Expectation& expected, const Plane& found);

// Whether a run from `start` to `end` made floats infinite or NaN that are finite in the capture's results.
bool overflows(const std::vector<Buffer>& buffers, const Memory& memory, const Plane& start,
               const Plane& end);

}  // namespace kw::captures
