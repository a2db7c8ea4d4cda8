// The nodes that touch no memory, for many threads at once.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tir/values/program.h"

namespace kw::tir::values {

// A node's value in each thread. If they all agree, it is held once.
struct Column {
  const Bits* data = nullptr;
  std::size_t step = 0;

  Bits operator[](std::size_t lane) const { return data[lane * step]; }
};

// `operand` is the type of `a`. A division by zero gives zero, since its guard may be false.
void compute(const Node& node, Type operand, Column a, Column b, Column c, std::span<Bits> out);
Bits compute(Op op, Type type, Bits a, Bits b);
// Whether a device is free to give another `result`: as for a division by zero, a shift by too many bits, a
// number that an integer cannot hold, or a function outside its domain.
bool is_undefined(const Node& node, Type operand, Column a, Column b, Column result, std::size_t lanes);

// The `value` of a `math` node, by TIR's name for the function or by CUDA's.
std::optional<Bits> math_function(std::string_view name);
// Whether two right implementations can round it differently.
bool is_inexact(Bits function);
double apply_math(Bits function, double x, double y = 0, double z = 0);

}  // namespace kw::tir::values
