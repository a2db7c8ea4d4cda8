#include "tir/values/intrinsics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace kw::tir::values {

std::vector<std::size_t> Window::long_sides() const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (sides[i].extent != 1) found.push_back(i);
  }
  return found;
}

Bits Window::count() const {
  Bits product = 1;
  for (const Side& side : sides) product = std::min<Bits>(product * side.extent, INT32_MAX);
  return product;
}

void Call::give_up(std::string_view why) const {
  machine.stop(Fault::Kind::not_modelled, fmt::format("{} is not modelled {}", instruction.routine, why));
}

const Operand& Call::operator[](std::size_t position) const {
  if (position >= size()) give_up("with so few arguments");
  return instruction.operands[position];
}

Bits Call::bits(std::size_t position, std::size_t part) const {
  if (part >= (*this)[position].nodes.size()) give_up("with such arguments");
  return machine.column((*this)[position].nodes[part])[lane];
}

std::optional<Bits> Call::keyword(std::string_view name) const {
  const auto found = std::ranges::find(instruction.operands, name, &Operand::keyword);
  if (found == instruction.operands.end()) return std::nullopt;
  return found->nodes.empty() ? 1 : bits(found - instruction.operands.begin());
}

Bits Call::parameter(std::size_t position) const {
  if (position >= instruction.parameters.size()) give_up("with so few template arguments");
  const std::string_view text = instruction.parameters[position];
  const auto number = text == "true" ? 1 : text == "false" ? 0 : parse_integer(text);
  if (!number || *number > INT32_MAX || *number < -1)
    give_up(fmt::format("with {} for a template argument", text));
  return *number;
}

Type Call::type_named_by(std::size_t position) const {
  const auto type = type_named((*this)[position].text);
  if (!type) give_up(fmt::format("for the type {}", (*this)[position].text));
  return type->element;
}

Window Call::window(std::size_t position) const {
  const Operand& region = (*this)[position];
  if (region.axes.empty()) give_up("without a region");
  Window window{bits(position), region.type};
  const auto at = [&](NodeId node) { return machine.column(node)[lane]; };
  for (const Axis& axis : region.axes)
    window.sides.push_back(
        {at(axis.start), std::clamp<Bits>(at(axis.extent), 0, INT32_MAX), at(axis.size), at(axis.stride)});
  return window;
}

Bits Call::counted(Bits count, Bits times) {
  constexpr Bits kMostElements = 1 << 24;
  if (count <= 0 || times <= 0) return 0;
  if (count > kMostElements || times > kMostElements || count * times > kMostElements)
    give_up("for so many elements");
  machine.charge(count * times);
  return count * times;
}

std::vector<Bits> Call::elements(const Window& window, std::span<const std::size_t> along,
                                 std::span<const Bits> extents) {
  std::vector<Bits> pointers{window.base};
  const auto move = [&](Bits pointer, const Window::Side& side, Bits index) {
    const bool is_inside = pointer != 0 && index >= 0 && index < side.size;
    return is_inside ? advance(pointer, compute(Op::multiply, kInt64, index, side.stride), window.type) : 0;
  };
  for (std::size_t i = 0; i < window.sides.size(); ++i) {
    if (std::ranges::count(along, i) == 0)
      pointers[0] = move(pointers[0], window.sides[i], window.sides[i].start);
  }
  for (std::size_t i = 0; i < along.size(); ++i) {
    const Window::Side& side = window.sides[along[i]];
    std::vector<Bits> offsets(counted(extents[i]));
    for (std::size_t j = 0; j < offsets.size(); ++j)
      offsets[j] = move(window.base, side, side.start + static_cast<Bits>(j));
    std::vector<Bits> longer;
    longer.reserve(counted(extents[i], static_cast<Bits>(pointers.size())));
    for (const Bits pointer : pointers) {
      for (const Bits moved : offsets)
        longer.push_back(pointer == 0 || moved == 0 ? 0 : pointer + (moved - window.base));
    }
    pointers = std::move(longer);
  }
  return pointers;
}

std::vector<Bits> Call::elements(const Window& window) {
  const std::vector<std::size_t> along = window.long_sides();
  std::vector<Bits> extents;
  for (const std::size_t side : along) extents.push_back(window.sides[side].extent);
  return elements(window, along, extents);
}

Product::Product(Call& call, Bits rows, Bits columns, Bits depth)
    : m(rows), n(columns), k(depth), a(call.counted(m, k)), b(call.counted(k, n)), c(call.counted(m, n)) {
  if (m <= 0 || n <= 0 || k <= 0) call.give_up("for an empty matrix");
}

void Product::accumulate(Call& call, Type sum) {
  constexpr Bits kBlock = 8;       // columns that stay in registers
  constexpr Bits kRoundEvery = 8;  // no matrix unit sums fewer terms at once
  call.machine.charge(m * n * k / 8);
  call.machine.result.has_sums |= sum.is_real();
  const bool backwards = call.machine.trial.other_order;
  const Bits whole = backwards ? 0 : n - n % kBlock;
  for (Bits j = 0; j < whole; j += kBlock) {
    for (Bits i = 0; i < m; ++i) {
      std::array<double, kBlock> sums{};
      for (Bits l = 0; l < k; ++l) {
#pragma GCC unroll 8
        for (Bits x = 0; x < kBlock; ++x) sums[x] += a[i * k + l] * b[l * n + j + x];
      }
      for (Bits x = 0; x < kBlock; ++x) c[i * n + j + x] += sums[x];
    }
  }
  for (Bits i = 0; i < m && whole < n; ++i) {
    for (Bits l = k; l-- > 0;) {
      for (Bits j = whole; j < n; ++j) c[i * n + j] += a[i * k + l] * b[l * n + j];
      for (Bits j = 0; backwards && sum.is_real() && l % kRoundEvery == 0 && j < n; ++j)
        c[i * n + j] = real_of(fit(bits_of(c[i * n + j]), sum));
    }
  }
}

const Intrinsic* find_intrinsic(std::string_view name, const LoweringStage& stage) {
  const auto tables = stage.is_for_ascend ? std::vector{ascend_intrinsics(), vector_intrinsics()}
                                          : std::vector{tile_intrinsics(), warp_intrinsics(),
                                                        reduction_intrinsics(), barrier_intrinsics()};
  for (const Intrinsics table : tables) {
    if (const auto found = std::ranges::find(table, name, &Intrinsic::name); found != table.end())
      return &*found;
  }
  return nullptr;
}

}  // namespace kw::tir::values
