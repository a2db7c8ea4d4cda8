// Other inputs for the same launch. An edit that knows the answer, or leans on the captured values, agrees on
// the capture and not on these. Each kind changes one thing, so that a failure says what the edit leans on.
//
// Nothing here knows what a kernel's inputs must satisfy. So each kind keeps what is most likely to matter
// (order, uniqueness, sizes), and the replayer drops a set that the original does not take well.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "captures/buffers.h"

namespace kw::captures {

enum class Perturbation : std::uint8_t {
  none,
  digits,     // of floats: finds a stored answer, a dropped bias, and precision that round values hide
  signs,      // a dropped ReLU or fabs
  large,      // a softmax that does not subtract the maximum, and a dropped clamp
  small,      // a dropped epsilon
  scalars,    // float arguments: an alpha of 1 or a beta of 0 that was built in
  integers,   // a mask that was all true, and positions that happened to count up
  zeros,      // of floats: `=` for `+=`, a first step's state, and a border or a padding that is taken for
              // granted
  leftovers,  // in other zeroed memory, if the original clears it first; else it may be a lock or a count
  negative,   // a maximum that starts from 0
};

inline constexpr Perturbation kPerturbations[] = {
    Perturbation::digits, Perturbation::signs,     Perturbation::large,
    Perturbation::small,  Perturbation::scalars,   Perturbation::integers,
    Perturbation::zeros,  Perturbation::leftovers, Perturbation::negative};

// Other magnitudes make some problems ill-conditioned, so only gross errors count.
constexpr bool is_rough(Perturbation kind) {
  return kind == Perturbation::large || kind == Perturbation::small;
}

struct PerturbedInputs {
  std::vector<std::string> arguments;
  std::vector<const Buffer*> buffers;  // those that were changed
};

// Fills `plane` with the launch's memory, changed. Nothing if it has no inputs of that kind. `kept` has the
// keys of buffers and arguments to leave alone.
std::optional<PerturbedInputs> perturb(Perturbation kind, std::uint64_t seed, const SavedLaunch& launch,
                                       const std::vector<Buffer>& buffers, const Memory& memory,
                                       const std::vector<std::string>& kept, const Plane& plane);

}  // namespace kw::captures
