#include "captures/sweep.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"

namespace kw::captures {
namespace {

constexpr std::size_t kMostVariants = 256;
constexpr std::size_t kLongestExpression = 200;
constexpr std::int64_t kLargestValue = INT32_MAX;
constexpr std::string_view kBlock = "block";

class Evaluator {
 public:
  Evaluator(std::string_view text, const Names& names) : rest_(text), names_(names) {}

  std::int64_t whole() {
    if (rest_.size() > kLongestExpression) fail("it is too long");
    const std::int64_t value = sum();
    if (!trim(rest_).empty()) fail("'{}' was not expected", trim(rest_));
    return value;
  }

 private:
  bool take(char sign) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::int64_t sum() {
    for (std::int64_t value = product();;) {
      const int sign = take('+') ? 1 : take('-') ? -1 : 0;
      if (sign == 0) return value;
      if (__builtin_add_overflow(value, sign * product(), &value)) fail("it is too large");
    }
  }

  std::int64_t product() {
    for (std::int64_t value = operand();;) {
      if (take('*')) {
        if (__builtin_mul_overflow(value, operand(), &value)) fail("it is too large");
      } else if (take('/')) {
        const std::int64_t divisor = operand();
        if (divisor <= 0) fail("it divides by {}", divisor);
        value = value / divisor + (value % divisor > 0 ? 1 : 0);
      } else if (value == INT64_MIN) {
        fail("it is too large");
      } else {
        return value;
      }
    }
  }

  std::int64_t operand() {
    if (take('(')) {
      const std::int64_t value = sum();
      if (!take(')')) fail("a bracket is not closed");
      return value;
    }
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '.'; });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (const auto number = parse_integer(word)) return *number;
    if (const auto named = names_.find(word); named != names_.end()) return named->second;
    if (word.empty()) fail("a number is missing");
    fail("{} is neither a number nor a macro of --sweep or -D", word);
  }

  std::string_view rest_;
  const Names& names_;
};

std::uint32_t count_in(std::string_view flag, std::string_view expression, const Names& names,
                       std::int64_t least) {
  try {
    const std::int64_t value = evaluate(expression, names);
    if (value < least || value > kLargestValue) fail("it comes to {}", value);
    return static_cast<std::uint32_t>(value);
  } catch (const Error& error) {
    throw error.in(fmt::format("--{} {}", flag, expression));
  }
}

Extent extent_in(std::string_view flag, const std::string& text, const Names& names) {
  static const Pattern as_printed(R"(^\s*[1-9]\d*(\s*x\s*\d+){1,2}\s*$)");
  const std::vector<std::string_view> parts = split(text, as_printed.found_in(text) ? 'x' : ',');
  Extent extent{1, 1, 1};
  if (parts.size() > extent.size()) fail("--{} {} has more than three dimensions", flag, text);
  for (std::size_t axis = 0; axis < parts.size(); ++axis)
    extent[axis] = count_in(flag, parts[axis], names, 1);
  return extent;
}

void name_axes(Names& names, const std::string& prefix, const Extent& extent) {
  for (std::size_t axis = 0; axis < extent.size(); ++axis) names[prefix + "." + "xyz"[axis]] = extent[axis];
}

}  // namespace

std::int64_t evaluate(std::string_view expression, const Names& names) {
  return Evaluator(expression, names).whole();
}

std::string Variant::label() const {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(name + "=" + value);
  return join(parts, " ");
}

std::vector<std::string> Variant::macro_flags() const {
  std::vector<std::string> flags;
  for (const auto& [name, value] : values) {
    if (name != kBlock) flags.push_back("-D" + name + "=" + value);
  }
  return flags;
}

std::vector<Variant> variants_of(const std::vector<std::string>& sweeps) {
  static const Pattern form(R"(^\s*([A-Za-z_]\w*)\s*=(.*\S.*)$)");
  std::vector<Variant> variants(1);
  for (const std::string& sweep : sweeps) {
    const auto match = form.search(sweep);
    if (!match)
      throw Error(fmt::format("--sweep {} has no name or no values", sweep), "write it as TILE=16,32,64");
    const std::string name((*match)[1]);
    if (std::ranges::count(variants.front().values | std::views::keys, name) != 0)
      fail("--sweep names {} twice", name);
    std::vector<Variant> wider;
    for (const Variant& variant : variants) {
      for (const std::string_view value : split((*match)[2], ',')) {
        if (!trim(value).empty()) wider.emplace_back(variant).values.emplace_back(name, trim(value));
      }
      if (wider.size() > kMostVariants) fail("--sweep makes more than {} variants", kMostVariants);
    }
    if (wider.empty()) fail("--sweep {} has no values", sweep);
    variants = std::move(wider);
  }
  return variants;
}

Shape shape_for(const ShapeRequest& request, const Variant& variant, const Shape& captured) {
  Names names;
  name_axes(names, "grid", captured.grid);
  name_axes(names, "block", captured.block);
  const auto define = [&](std::string_view name, std::string_view value) {
    if (const auto number = parse_integer(trim(value))) names[std::string(name)] = *number;
  };
  for (const std::string_view definition : request.definitions)
    define(definition.substr(0, definition.find('=')), definition.substr(definition.find('=') + 1));
  std::optional<std::string> block = request.block;
  for (const auto& [name, value] : variant.values) {
    define(name, value);
    if (name == kBlock && !block) block = value;
  }

  Shape shape = captured;
  if (block) shape.block = extent_in("block", *block, names);
  for (std::size_t axis = 0; axis < shape.grid.size(); ++axis) {
    const std::uint64_t threads = std::uint64_t{captured.grid[axis]} * captured.block[axis];
    shape.grid[axis] =
        std::min<std::uint64_t>((threads + shape.block[axis] - 1) / shape.block[axis], kLargestValue);
  }
  if (request.grid) shape.grid = extent_in("grid", *request.grid, names);
  if (request.shared_bytes) shape.shared_bytes = count_in("shared", *request.shared_bytes, names, 0);
  return shape;
}

}  // namespace kw::captures
