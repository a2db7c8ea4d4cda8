#include "tir/values/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace kw::tir::values {
namespace {

using Unsigned = std::uint64_t;

struct MathFunction {
  std::string_view name;
  double (*apply)(double, double, double);
  bool is_inexact = true;
};

template <double (*function)(double)>
double unary(double x, double, double) {
  return function(x);
}

template <double (*function)(double, double)>
double binary(double x, double y, double) {
  return function(x, y);
}

// clang-format off
constexpr auto kMathFunctions = std::to_array<MathFunction>({
    {"exp", unary<::exp>}, {"exp2", unary<::exp2>}, {"exp10", unary<::exp10>}, {"log", unary<::log>},
    {"log2", unary<::log2>}, {"log10", unary<::log10>}, {"log1p", unary<::log1p>}, {"sqrt", unary<::sqrt>},
    {"sin", unary<::sin>}, {"cos", unary<::cos>}, {"tan", unary<::tan>}, {"asin", unary<::asin>},
    {"acos", unary<::acos>}, {"atan", unary<::atan>}, {"sinh", unary<::sinh>}, {"cosh", unary<::cosh>},
    {"tanh", unary<::tanh>}, {"erf", unary<::erf>}, {"pow", binary<::pow>}, {"atan2", binary<::atan2>},
    {"rsqrt", [](double x, double, double) { return 1 / std::sqrt(x); }},
    {"sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"fma", [](double x, double y, double z) { return x * y + z; }},
    {"fabs", unary<::fabs>, false}, {"abs", unary<::fabs>, false}, {"floor", unary<::floor>, false},
    {"ceil", unary<::ceil>, false}, {"trunc", unary<::trunc>, false}, {"round", unary<::nearbyint>, false},
    {"nearbyint", unary<::nearbyint>, false}, {"fmod", binary<::fmod>, false},
    {"copysign", binary<::copysign>, false},
});
// clang-format on

template <typename Function>
void each(Column a, Column b, std::span<Bits> out, Function function) {
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<Bits>(function(a[i], b[i]));
}

Bits quotient(Bits a, Bits b) { return b == 0 ? 0 : b == -1 ? static_cast<Bits>(-Unsigned(a)) : a / b; }
Bits remainder(Bits a, Bits b) { return b == 0 || b == -1 ? 0 : a % b; }
bool rounds_up(Bits a, Bits b) { return remainder(a, b) != 0 && (a < 0) != (b < 0); }

bool compute_unsigned(Op op, Column a, Column b, std::span<Bits> out) {
  const auto run = [&](auto function) { return each(a, b, out, function), true; };
  switch (op) {
    case Op::divide:
    case Op::floor_divide:
      return run([](Unsigned x, Unsigned y) { return y == 0 ? 0 : x / y; });
    case Op::remainder:
    case Op::floor_remainder:
      return run([](Unsigned x, Unsigned y) { return y == 0 ? 0 : x % y; });
    case Op::min:
      return run([](Unsigned x, Unsigned y) { return std::min(x, y); });
    case Op::max:
      return run([](Unsigned x, Unsigned y) { return std::max(x, y); });
    case Op::shift_right:
      return run([](Unsigned x, Unsigned y) { return x >> (y & 63); });
    case Op::less:
      return run(std::less<Unsigned>());
    case Op::less_equal:
      return run(std::less_equal<Unsigned>());
    default:
      return false;
  }
}

void compute_integers(Op op, Column a, Column b, std::span<Bits> out) {
  const auto run = [&](auto function) { each(a, b, out, function); };
  // Most of a lowered kernel's work is in its indices, and those divide by powers of two.
  if (b.step == 0 && b[0] > 0 && std::has_single_bit(Unsigned(b[0]))) {
    const int shift = std::countr_zero(Unsigned(b[0]));
    if (op == Op::floor_divide) return run([shift](Bits x, Bits) { return x >> shift; });
    if (op == Op::floor_remainder) return run([](Bits x, Bits y) { return x & (y - 1); });
  }
  switch (op) {
    case Op::add:
      return run(std::plus<Unsigned>());
    case Op::subtract:
      return run(std::minus<Unsigned>());
    case Op::multiply:
      return run(std::multiplies<Unsigned>());
    case Op::divide:
      return run(quotient);
    case Op::remainder:
      return run(remainder);
    case Op::floor_divide:
      return run([](Bits x, Bits y) { return quotient(x, y) - (rounds_up(x, y) ? 1 : 0); });
    case Op::floor_remainder:
      return run([](Bits x, Bits y) { return remainder(x, y) + (rounds_up(x, y) ? y : 0); });
    case Op::min:
      return run([](Bits x, Bits y) { return std::min(x, y); });
    case Op::max:
      return run([](Bits x, Bits y) { return std::max(x, y); });
    case Op::shift_left:
      return run([](Bits x, Bits y) { return x << (y & 63); });
    case Op::shift_right:
      return run([](Bits x, Bits y) { return x >> (y & 63); });
    case Op::bit_and:
      return run(std::bit_and());
    case Op::bit_or:
      return run(std::bit_or());
    case Op::bit_xor:
      return run(std::bit_xor());
    case Op::less:
      return run(std::less());
    case Op::less_equal:
      return run(std::less_equal());
    case Op::equal:
      return run(std::equal_to());
    default:
      return run(std::not_equal_to());
  }
}

void compute_reals(Op op, Column a, Column b, std::span<Bits> out) {
  const auto run = [&](auto function) {
    each(a, b, out, [&](Bits x, Bits y) { return bits_of(function(real_of(x), real_of(y))); });
  };
  const auto test = [&](auto function) {
    each(a, b, out, [&](Bits x, Bits y) { return function(real_of(x), real_of(y)); });
  };
  switch (op) {
    case Op::add:
      return run(std::plus());
    case Op::subtract:
      return run(std::minus());
    case Op::multiply:
      return run(std::multiplies());
    case Op::divide:
      return run(std::divides());
    case Op::remainder:
      return run([](double x, double y) { return std::fmod(x, y); });
    case Op::floor_divide:
      return run([](double x, double y) { return std::floor(x / y); });
    case Op::floor_remainder:
      return run([](double x, double y) { return x - y * std::floor(x / y); });
    case Op::min:
      return run([](double x, double y) { return x < y || std::isnan(y) ? x : y; });
    case Op::max:
      return run([](double x, double y) { return x > y || std::isnan(y) ? x : y; });
    case Op::less:
      return test(std::less());
    case Op::less_equal:
      return test(std::less_equal());
    case Op::equal:
      return test(std::equal_to());
    default:
      return test(std::not_equal_to());
  }
}

void fit_all(std::span<Bits> values, Type type) {
  if (type == kInt32) {
    for (Bits& value : values) value = static_cast<std::int32_t>(value);
  } else if (type == kFloat32) {
    for (Bits& value : values) value = bits_of(static_cast<float>(real_of(value)));
  } else if (type.bits != 64) {
    for (Bits& value : values) value = fit(value, type);
  }
}

}  // namespace

void compute(const Node& node, Type operand, Column a, Column b, Column c, std::span<Bits> out) {
  const auto fill = [&](auto function) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = function(i);
  };
  switch (node.op) {
    case Op::select:
      return fill([&](std::size_t i) { return a[i] != 0 ? b[i] : c[i]; });
    case Op::cast:
      return fill([&](std::size_t i) { return convert(a[i], operand, node.type); });
    case Op::reinterpret:
      return fill([&](std::size_t i) { return decode(encode(a[i], operand), node.type); });
    case Op::math:
      return fill([&](std::size_t i) {
        const auto number = [&](Column of) { return as_number(of[i], operand); };
        return from_number(apply_math(node.value, number(a), number(b), number(c)), node.type);
      });
    default:
      break;
  }
  if (operand.is_real()) {
    compute_reals(node.op, a, b, out);
  } else if (operand != unsigned_type(64) || !compute_unsigned(node.op, a, b, out)) {
    compute_integers(node.op, a, b, out);
  }
  fit_all(out, node.type);
}

Bits compute(Op op, Type type, Bits a, Bits b) {
  Bits result = 0;
  const bool compares = op >= Op::less && op <= Op::not_equal;
  compute({op, compares ? kBool : type}, type, {&a}, {&b}, {&b}, {&result, 1});
  return result;
}

bool is_undefined(const Node& node, Type operand, Column a, Column b, Column result, std::size_t lanes) {
  const auto any = [&](Column of, auto test) {
    return std::any_of(of.data, of.data + (of.step != 0 ? lanes : 1), test);
  };
  const bool divides = node.op >= Op::divide && node.op <= Op::floor_remainder;
  if (node.type.is_real())
    return (divides || node.op == Op::math) && any(result, [](Bits x) { return !std::isfinite(real_of(x)); });
  if (divides) return any(b, [](Bits x) { return x == 0; });
  if (node.op == Op::shift_left || node.op == Op::shift_right)
    return any(b, [&](Bits x) { return x < 0 || x >= node.type.bits; });
  if (node.op != Op::cast || !operand.is_real() || node.type == kBool) return false;
  const bool is_signed = node.type.kind == Type::Kind::integer;
  const double past = std::ldexp(1, node.type.bits - (is_signed ? 1 : 0));
  return any(a, [&](Bits x) { return !(real_of(x) < past && real_of(x) > (is_signed ? -past : 0) - 1); });
}

std::optional<Bits> math_function(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  // CUDA's names for float end in f, and those for half begin with h.
  for (const std::string_view stem : {name, name.ends_with('f') ? name.substr(0, name.size() - 1) : name,
                                      name.starts_with('h') ? name.substr(1) : name}) {
    const auto* found = std::ranges::find(kMathFunctions, stem, &MathFunction::name);
    if (found != kMathFunctions.end()) return found - kMathFunctions.begin();
  }
  return std::nullopt;
}

bool is_inexact(Bits function) { return kMathFunctions.at(function).is_inexact; }

double apply_math(Bits function, double x, double y, double z) {
  return kMathFunctions.at(function).apply(x, y, z);
}

}  // namespace kw::tir::values
