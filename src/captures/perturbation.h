// Other inputs for the same launch. An edit that knows the answer, or leans on the captured values (all are
// positive, the bias is zero, each fits half precision), agrees on the capture and not on these.
//
// Nothing may be changed that could send the kernel astray, so floats keep their exponents, and integers are
// only exchanged among themselves, where a launch has no floats and they are not sorted.
#pragma once

#include <cstdint>
#include <vector>

#include "captures/buffers.h"

namespace kw::captures {

enum class Perturbation : std::uint8_t { digits, digits_and_signs };

inline constexpr Perturbation kPerturbations[] = {Perturbation::digits, Perturbation::digits_and_signs};

// Changes the inputs in `plane`. False if there are none that can be changed in this way.
bool perturb(const Plane& plane, const std::vector<Buffer>& buffers, const Memory& memory, Perturbation kind,
             std::uint64_t seed);

}  // namespace kw::captures
