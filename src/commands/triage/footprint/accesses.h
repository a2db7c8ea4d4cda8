// Every place where a GPU kernel's TIR touches one of its tensors, with the loops and conditions
// around it. Any use of a tensor that is not understood becomes an access at an unknown index.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "commands/triage/footprint/indices.h"
#include "tir/script.h"

namespace kw::tir {

// "A_1" gives "A".
std::string_view without_number(std::string_view name);

struct Tensor {
  std::string type;
  std::vector<std::int64_t> shape;  // empty if it has a dimension that is not known
  std::int64_t elements = 0;        // with the gaps that its strides leave
};

// What the kernel declares before any pass has run. Later forms of it are read by these names.
struct Signature {
  std::map<std::string, Tensor, std::less<>> tensors;
  std::set<std::string, std::less<>> symbols;  // dimensions that are given at launch
  std::int64_t symbol_value = 0;               // which all of them are taken to have
  bool host_steers = false;                    // a launch is inside a loop or a condition

  // The tensor that a buffer or pointer is named after: the printer numbers a name that is taken.
  std::optional<std::string> tensor_called(std::string_view name) const;
};

struct Loop {
  Term begin = kUnknown;
  Term end = kUnknown;
  Term step = kUnknown;
  Term leave = kUnknown;  // at the end of a turn: whether a `break` was reached
};

struct Access {
  std::string tensor;
  bool writes = false;
  Term offset = kUnknown;  // in elements
  Term length = kUnknown;
  // Conditions on reaching it, and on lying inside the tensor's shape.
  std::vector<Term> guards;
  Term in_bounds = kUnknown;
  std::vector<std::shared_ptr<const Loop>> loops;  // outermost first
  std::string_view line;
};

struct Accesses {
  Indices indices;
  std::vector<Access> list;
};

// Both throw an Error if the text is no kernel that can be followed.
Signature signature_of(const std::vector<Statement>& functions, std::int64_t symbol_value);
Accesses find_accesses(const std::vector<Statement>& functions, const Signature& signature);

}  // namespace kw::tir
