#include "tir/values/run.h"

#include <algorithm>
#include <array>

#include "tir/values/machine.h"

namespace kw::tir::values {
namespace {

// By Inputs. Free dimensions leave a partial tile, then are odd, and last suit a kernel that allows neither.
constexpr std::array<std::array<Bits, 4>, 3> kDimensions{
    {{136, 200, 72, 104}, {67, 45, 83, 29}, {256, 256, 256, 256}}};
constexpr std::array<Bits, 3> kIntegers{37, 5, 64};
constexpr std::array<double, 3> kReals{0.75, -1.5, 0.25};
constexpr double kLargestTensor = 0x1p46;

}  // namespace

std::vector<std::pair<int, Bits>> lay_out(const Parameter& tensor, Memory& memory) {
  std::vector<std::pair<int, Bits>> symbols;
  memory.strides.resize(memory.shape.size());
  double span = 1;
  for (std::size_t i = memory.shape.size(); i-- > 0;) {
    const Dimension given = tensor.strides.size() == memory.shape.size() ? tensor.strides[i] : Dimension{-1};
    const bool is_fixed = given.symbol < 0 && given.constant >= 0;
    memory.strides[i] = is_fixed ? given.constant : static_cast<Bits>(std::clamp(span, 0.0, kLargestTensor));
    if (given.symbol >= 0) symbols.emplace_back(given.symbol, memory.strides[i]);
    span += static_cast<double>(memory.shape[i] - 1) * static_cast<double>(memory.strides[i]);
  }
  memory.bits = static_cast<Bits>(std::clamp(span * tensor.type.bits, 0.0, kLargestTensor));
  return symbols;
}

Execution run(const FlatProgram& program, const Trial& trial, std::size_t seeded) {
  const auto choice =
      static_cast<std::size_t>(trial.inputs == Inputs::with_nan ? Inputs::small : trial.inputs);
  const std::uint8_t junk = trial.other_junk ? 0x5a : 0xff;  // a large number, or NaN and -1
  Execution result;
  Machine machine(program, trial, result);
  std::map<int, Bits> symbols;
  for (const Parameter& parameter : program.parameters) {
    if (parameter.is_tensor || parameter.type == kPointer) continue;
    const double number =
        parameter.type.is_real() ? kReals.at(choice) : static_cast<double>(kIntegers.at(choice));
    symbols[static_cast<int>(parameter.slot)] = from_number(number, parameter.type);
    result.scalars.emplace_back(parameter.name, number);
    result.is_steered |= !parameter.type.is_real();
  }
  for (const Parameter& parameter : program.parameters) {
    const std::size_t number = result.tensors.size();
    Memory& memory = result.tensors.emplace_back(parameter.name, Space::global, junk);
    if (!parameter.is_tensor) continue;
    memory.type = parameter.type;
    if (number < seeded) memory.seed(number + 1, parameter.type, trial.inputs);
    for (const Dimension& size : parameter.shape) {
      if (size.symbol >= 0 && size.constant == 0 && !symbols.contains(size.symbol)) {
        const Bits value = symbols[size.symbol] = kDimensions.at(choice).at(result.scalars.size() % 4);
        result.scalars.emplace_back(size.name, value);
        result.is_steered = true;
      }
      memory.shape.push_back(size.symbol >= 0 && size.constant == 0 ? symbols[size.symbol] : size.constant);
    }
    for (const auto& [slot, stride] : lay_out(parameter, memory)) symbols.try_emplace(slot, stride);
    machine.set_slot(parameter.slot, pointer_to(number));
  }
  for (const auto& [slot, value] : symbols) machine.set_slot(slot, value);
  for (const Allocation& allocation : program.allocations)
    result.tensors.emplace_back(allocation.name, allocation.space, junk);
  try {
    machine.run_host();
  } catch (const Stop& stop) {
    result.fault = stop.fault;
  }
  while (result.tensors.size() > program.parameters.size()) result.tensors.pop_back();
  return result;
}

}  // namespace kw::tir::values
