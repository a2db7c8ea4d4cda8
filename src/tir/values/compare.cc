#include "tir/values/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace kw::tir::values {
namespace {

constexpr double kLastPlaces = 4;    // by which a result may be off, whatever the kernel
constexpr double kSumPlaces = 64;    // of float32, beside the tensor's typical size, if the kernel has sums
constexpr double kNoiseMargin = 8;   // times what another order moves
constexpr double kOpenShare = 0.25;  // of the typical size: a tensor that moves more has no one right value
constexpr std::int64_t kElementsPerFlip =
    500;                                   // a real sum that is rounded to an integer may fall either way
constexpr std::int64_t kLoweredWork = 40;  // times the source's, at most

Cell element_of(const Memory& tensor, std::int64_t element) {
  return tensor.load(element * tensor.type.bits, tensor.type, 0);
}
double number_at(const Memory& tensor, std::int64_t element) {
  return as_number(element_of(tensor, element).value, tensor.type);
}

// Those that either run has written.
std::vector<std::int64_t> written(const Memory& one, const Memory& other) {
  auto pages = one.written_pages();
  for (const auto& page : other.written_pages()) pages.push_back(page);
  std::ranges::sort(pages);
  pages.erase(std::unique(pages.begin(), pages.end()), pages.end());
  std::vector<std::int64_t> elements;
  for (const auto& [begin, end] : pages) {
    for (std::int64_t i = begin; i < end; ++i) {
      if (element_of(one, i).origin != 0 || element_of(other, i).origin != 0) elements.push_back(i);
    }
  }
  return elements;
}

double distance(const Memory& one, const Memory& other, std::int64_t element) {
  if (element_of(one, element).value == element_of(other, element).value) return 0;
  const double a = number_at(one, element), b = number_at(other, element);
  if (std::isnan(a) && std::isnan(b)) return 0;
  if (!std::isfinite(a) || !std::isfinite(b)) return HUGE_VAL;
  return one.type.is_real() ? std::abs(a - b) : std::max(1.0, std::abs(a - b));
}

// The root mean square.
double typical_size(const Memory& tensor, const std::vector<std::int64_t>& elements) {
  double sum = 0;
  double count = 0;
  for (const std::int64_t i : elements) {
    // Huge values are masks, such as -1e30, and say nothing of the rest.
    if (const double x = number_at(tensor, i); std::abs(x) < 1e12) sum += x * x, ++count;
  }
  return count > 0 ? std::sqrt(sum / count) : 0;
}

std::string element_name(const Memory& tensor, std::int64_t element) {
  std::vector<std::string> indices;
  std::int64_t rest = element;
  for (const std::int64_t stride : tensor.strides) {
    indices.push_back(std::to_string(stride > 0 ? rest / stride : 0));
    if (stride > 0) rest %= stride;
  }
  if (!std::ranges::is_sorted(tensor.strides, std::greater()))
    return fmt::format("element {} of {}", element, tensor.name);
  return fmt::format("{}[{}]", tensor.name, join(indices, ", "));
}

std::string shown(const Memory& tensor, std::int64_t element) {
  const Bits value = element_of(tensor, element).value;
  if (tensor.type.is_real())
    return std::isnan(real_of(value)) ? "NaN" : fmt::format("{:.7g}", real_of(value));
  return tensor.type.kind == Type::Kind::natural ? std::to_string(static_cast<std::uint64_t>(value))
                                                 : std::to_string(value);
}

}  // namespace

std::string describe(const Difference& found) {
  if (found.is_unwritten)
    return fmt::format("{} is left unwritten, and should be {}", found.element, found.expected);
  return found.is_extra
             ? fmt::format("{} becomes {}, and should be left alone", found.element, found.found)
             : fmt::format("{} is {}, and should be {}", found.element, found.found, found.expected);
}

Reference::Reference(const FlatProgram& source, const Trial& trial)
    : source_(source), trial_(trial), run_(values::run(source, trial)) {
  trial_.is_reference = false;
  trial_.sample = run_.sample;
  trial_.most_work = std::min(trial.most_work * 5, trial.most_work / 2 + run_.work * kLoweredWork);
}

const Execution& Reference::rerun(std::optional<Execution>& cache, bool Trial::* choice) {
  if (!cache) {
    Trial changed = trial_;
    changed.*choice = true;
    cache = values::run(source_, changed);
  }
  return *cache;
}

// On Ascend, passes give a workspace more stages, and so another layout.
bool Reference::is_scratch(std::size_t tensor) const {
  return source_.stage.is_for_ascend && run_.tensors[tensor].name.starts_with("workspace");
}

bool Reference::is_defined(std::size_t tensor, std::int64_t element) {
  if (!run_.unset_read) return true;
  const Execution& other = rerun(other_junk_, &Trial::other_junk);
  return !other.fault && distance(run_.tensors[tensor], other.tensors[tensor], element) == 0;
}

double Reference::share_not_finite() const {
  double all = 0;
  double lost = 0;
  for (const Memory& tensor : run_.tensors) {
    for (const std::int64_t i : written(tensor, tensor))
      ++all, lost += std::isfinite(number_at(tensor, i)) ? 0 : 1;
  }
  return all > 0 ? lost / all : 1;
}

std::optional<Undefined> Reference::undefined() {
  if (!run_.unset_read || rerun(other_junk_, &Trial::other_junk).fault) return std::nullopt;
  for (std::size_t i = 0; i < run_.tensors.size(); ++i) {
    const Memory& tensor = run_.tensors[i];
    std::vector<std::int64_t> elements =
        is_scratch(i) ? std::vector<std::int64_t>{} : written(tensor, other_junk_->tensors[i]);
    std::erase_if(elements, [&](std::int64_t element) { return is_defined(i, element); });
    if (!elements.empty())
      return Undefined{tensor.name, element_name(tensor, elements[0]), std::ssize(elements),
                       element_of(tensor, elements[0]).origin};
  }
  return std::nullopt;
}

void Reference::compare_tensor(std::size_t tensor, const Memory& found, std::optional<double> slack,
                               Comparison& result) {
  const Memory& expected = run_.tensors[tensor];
  std::vector<std::int64_t> elements = written(expected, found);
  // An element whose value is undefined must still be written, if the source writes it whatever the junk.
  const auto is_dropped = [&](std::int64_t i) {
    return !slack && element_of(found, i).origin == 0 && !other_junk_->fault &&
           element_of(other_junk_->tensors[tensor], i).origin != 0;
  };
  std::erase_if(elements, [&](std::int64_t i) { return !is_defined(tensor, i) && !is_dropped(i); });
  if (slack) std::erase_if(elements, [&](std::int64_t i) { return !std::isfinite(number_at(expected, i)); });
  const auto compared = std::ssize(elements);
  const bool is_real = expected.type.is_real();
  const double size = typical_size(expected, elements);
  const double epsilon = is_real ? expected.type.epsilon() : 0;
  const double floor =
      is_real ? size * std::max(epsilon, run_.has_sums ? kSumPlaces * kFloat32.epsilon() : 0) : 0;
  const auto is_within = [&](double noise) {
    return [&, noise](std::int64_t i) {
      const double off = distance(expected, found, i);
      const double places = std::min(kLastPlaces * epsilon, std::max(epsilon, 0.01));
      const double own = std::abs(number_at(expected, i));
      // A real number that is rounded to an integer may fall either way.
      const double extra = slack > 0 ? std::max(*slack * (size + own), is_real ? 0.0 : 1.0) : 0;
      return off == 0 || (std::isfinite(off) && off <= floor + noise + places * own + extra);
    };
  };
  std::vector<std::int64_t> wrong = elements;
  std::erase_if(wrong, is_within(0));
  if (!wrong.empty()) {
    const Execution& other = rerun(other_order_, &Trial::other_order);
    double noise = other.fault ? HUGE_VAL : 0;
    for (const std::int64_t i : other.fault ? elements : written(expected, other.tensors[tensor])) {
      if (!other.fault && is_defined(tensor, i))
        noise = std::max(noise, distance(expected, other.tensors[tensor], i));
    }
    if (noise > (is_real ? kOpenShare * size : 0)) {
      result.open.insert(expected.name);
      return;
    }
    std::erase_if(wrong, is_within(kNoiseMargin * noise));
  }
  result.compared += compared;
  if (slack && size > 0) {
    for (const std::int64_t i : elements)
      result.largest_error = std::max(result.largest_error, distance(expected, found, i) / size);
  }
  const bool are_flips =
      !is_real && run_.has_sums && std::ssize(wrong) * kElementsPerFlip <= compared &&
      std::ranges::all_of(wrong, [&](std::int64_t i) { return distance(expected, found, i) <= 1; });
  if (wrong.empty() || are_flips || result.difference) return;
  const std::int64_t first = wrong.front();
  const Line origin = element_of(expected, first).origin, found_origin = element_of(found, first).origin;
  result.difference = {expected.name,
                       element_name(expected, first),
                       is_defined(tensor, first) ? shown(expected, first) : "written",
                       shown(found, first),
                       std::ssize(wrong),
                       compared,
                       found_origin == 0,
                       origin == 0,
                       origin,
                       found_origin};
}

Comparison Reference::compare(const FlatProgram& later) {
  Execution found = values::run(later, trial_, run_.tensors.size());
  Comparison result{.fault = found.fault,
                    .unset_read = found.unset_read,
                    .padding_routine = found.padding_routine,
                    .opaque = found.opaque};
  if (result.fault) return result;
  for (std::size_t i = 0; i < run_.tensors.size(); ++i) {
    if (is_scratch(i)) continue;
    if (i >= found.tensors.size() || found.tensors[i].bits != run_.tensors[i].bits ||
        found.tensors[i].type != run_.tensors[i].type) {
      result.fault = Fault{Fault::Kind::not_modelled, "its parameters are not those of the source"};
      return result;
    }
    compare_tensor(i, found.tensors[i], std::nullopt, result);
  }
  return result;
}

bool Reference::has_reals() const {
  return run_.has_sums || std::ranges::any_of(run_.tensors, &Type::is_real, &Memory::type) ||
         std::ranges::any_of(source_.instructions, [](const Instruction& instruction) {
           return std::ranges::any_of(instruction.nodes, &Type::is_real, &Node::type);
         });
}

Comparison Reference::compare(const std::vector<Memory>& results, double slack) {
  Comparison result;
  for (std::size_t i = 0; i < run_.tensors.size(); ++i)
    compare_tensor(i, results.at(i), has_reals() ? slack : 0, result);
  return result;
}

}  // namespace kw::tir::values
