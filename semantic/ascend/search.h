// Looks for shapes and attributes that an operator's host code accepts.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ascend/probes.h"

namespace kw::semantic {

using Sizes = std::vector<std::int64_t>;

// The sizes that a search starts from. No tiling is likely to insist on that number of rows, so whatever
// still has it in the end counts tokens.
constexpr std::int64_t kSearchRows = 48;
constexpr std::int64_t kSearchColumns = 128;

struct Unknown {
  enum class Kind : std::uint8_t {
    shape,    // no sizes if the tensor is absent
    integer,  // one number
    list,
    choice,  // one number, from 0 up to `choices`
  };

  Kind kind = Kind::integer;
  std::int64_t choices = 0;
  bool is_optional = false;
  bool holds_indices =
      false;              // a tensor of integers beside others of reals, which is likely to have one axis
  bool is_given = false;  // by the user, so that it stays
};

// The numbers of each unknown.
using Guess = std::vector<Sizes>;

struct Attempt {
  bool is_accepted = false;
  Course course;
};

struct Sought {
  Guess guess;  // if none was accepted, the one that got furthest
  bool is_accepted = false;
};

Sought search(std::span<const Unknown> unknowns, const Guess& start,
              const std::function<Attempt(const Guess&)>& attempt, int max_attempts);

// With one optional input or one choice changed.
std::vector<Guess> with_other_options(std::span<const Unknown> unknowns, const Guess& guess);

}  // namespace kw::semantic
