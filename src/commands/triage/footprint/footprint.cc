// An offset is a sum, and its parts seldom share a loop. In `by * 2097152 + bx * 128 + f(tx, i)` the three
// parts are followed one at a time, and every sum of their values is touched. So a grid of 128 by 128 blocks
// costs 256 turns more than one block does, and not 16,384 times as many.
#include "commands/triage/footprint/footprint.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/interrupt.h"
#include "base/unicode.h"

namespace kw::triage {
namespace {

using ascend::limited;
using ascend::Scalar;
using tir::Access;
using tir::Loops;
using tir::Term;

constexpr std::int64_t kStepsForATurn = 4;
constexpr std::int64_t kStepsForARange = 16;
constexpr std::string_view kTooLarge = "the kernel is too large to follow; try smaller shapes";

void append(Ranges& ranges, std::int64_t begin, std::int64_t end, std::int64_t& steps_left) {
  if (!ranges.empty() && begin >= ranges.back().begin && begin <= ranges.back().end) {
    ranges.back().end = std::max(ranges.back().end, end);
  } else {
    ranges.push_back({begin, end});
    steps_left -= kStepsForARange;
  }
}

Ranges merged(Ranges ranges) {
  std::ranges::sort(ranges, {}, &ascend::ElementRange::begin);
  Ranges result;
  std::int64_t steps = 0;
  for (const auto& [begin, end] : ranges) append(result, begin, end, steps);
  return result;
}

// Every sum of an element of one and an element of the other.
Ranges sums(const Ranges& these, const Ranges& those, std::int64_t& steps_left) {
  Ranges result;
  steps_left -= std::ssize(these) * std::ssize(those);
  for (const auto& shift : those) {
    for (auto range = these.begin(); range != these.end() && steps_left > 0; ++range)
      append(result, limited(range->begin + shift.begin), limited(range->end + shift.end - 1), steps_left);
  }
  return merged(std::move(result));
}

bool can_be_computed(const tir::Indices& indices, Term term) {
  if (!term.scalar) return false;
  std::set<std::uint32_t> seen;
  for (std::vector waiting{term.scalar->sum}; !waiting.empty();) {
    const std::uint32_t sum = waiting.back();
    waiting.pop_back();
    for (const auto& part : indices.algebra().parts(sum)) {
      if (!seen.insert(part.atom).second || indices.depth_of(part.atom)) continue;
      const auto& atom = indices.algebra().atom(part.atom);
      if (atom.op == tir::Op::none) return false;  // too deep or too long for the algebra to keep
      waiting.insert(waiting.end(), {atom.left.sum, atom.right.sum});
    }
  }
  return true;
}

// The loops that can change what an access touches, in groups that have no say in each other. The first is
// for what varies with no loop. Nothing if the access depends on what is not known.
std::optional<std::vector<Loops>> independent_groups(const tir::Indices& indices, const Access& access) {
  std::vector<Loops> groups{0};
  bool is_known = true;
  const auto join = [&](Loops loops) {
    if (loops == 0) return;
    for (const Loops group : groups) loops |= (group & loops) != 0 ? group : 0;
    std::erase_if(groups, [&](Loops group) { return (group & loops) != 0; });
    groups.push_back(loops);
  };
  const auto need = [&](Term term) {
    return is_known &= can_be_computed(indices, term), indices.loops_of(term);
  };
  need(access.offset);
  if (!is_known) return std::nullopt;
  for (const auto& part : indices.algebra().parts(access.offset.scalar->sum))
    join(indices.loops_of(part.atom));
  join(need(access.length));
  join(need(access.in_bounds));
  for (const Term guard : access.guards) join(need(guard));
  for (std::size_t depth = access.loops.size(); depth-- > 0;) {
    const tir::Loop& loop = *access.loops[depth];
    const Loops own = Loops{1} << depth;
    if (std::ranges::any_of(groups, [&](Loops group) { return (group & own) != 0; }) ||
        tir::value_of(loop.leave) != 0)
      join(own | need(loop.begin) | need(loop.end) | need(loop.step) | need(loop.leave));
  }
  return is_known ? std::optional(groups) : std::nullopt;
}

// Runs one group of loops, and gathers the values that they add to an access's offset.
class Nest {
 public:
  Nest(const tir::Indices& indices, const Access& access, Loops group)
      : indices_(indices), levels_(1 + std::popcount(group)), group_(group) {
    const auto is_ours = [&](Loops loops) { return group == 0 ? loops == 0 : (loops & group) != 0; };
    offset_.constant = group == 0 ? access.offset.scalar->constant : 0;
    for (const auto& part : indices.algebra().parts(access.offset.scalar->sum)) {
      if (is_ours(indices.loops_of(part.atom))) offset_.parts.emplace_back(slot_of(part.atom), part.factor);
    }
    length_ = is_ours(indices.loops_of(access.length)) ? sum_of(*access.length.scalar) : Sum{1};
    std::vector<Term> guards = access.guards;
    guards.push_back(access.in_bounds);
    for (const Term guard : guards) {
      if (const Loops loops = indices.loops_of(guard); is_ours(loops))
        level_of(loops).guards.push_back(sum_of(*guard.scalar));
    }
    for (std::size_t depth = 0; depth < access.loops.size(); ++depth) {
      if (((group >> depth) & 1) == 0) continue;
      const tir::Loop& loop = *access.loops[depth];
      Level& level = level_of(Loops{1} << depth);
      level.begin = sum_of(*loop.begin.scalar);
      level.end = sum_of(*loop.end.scalar);
      level.leave = sum_of(*loop.leave.scalar);
      level.step = loop.step.scalar->constant;
    }
  }

  // As far as the loops have constant bounds.
  double likely_steps() const {
    double turns = 1;
    for (const Level& level : levels_) {
      if (level.step > 0 && level.begin.parts.empty() && level.end.parts.empty() &&
          level.leave.parts.empty() && level.leave.constant == 0)
        turns *= (static_cast<double>(level.end.constant) - static_cast<double>(level.begin.constant)) /
                 static_cast<double>(level.step);
    }
    return turns * static_cast<double>(kStepsForATurn + std::ssize(levels_.back().operations));
  }

  void run(std::size_t level, std::int64_t& steps_left) {
    const Level& here = levels_[level];
    for (const Operation& operation : here.operations)
      values_[operation.slot] = fold(operation.op, value(operation.left), value(operation.right)).value_or(0);
    steps_left -= kStepsForATurn + std::ssize(here.operations);
    if (std::ranges::any_of(here.guards, [&](const Sum& guard) { return value(guard) == 0; })) return;
    if (level + 1 == levels_.size()) {
      const std::int64_t begin = limited(value(offset_)), length = limited(value(length_));
      if (length <= 0) return;
      append(ranges, begin, begin + length, steps_left);
      last_begin = std::max(last_begin, begin);
      return;
    }
    const Level& loop = levels_[level + 1];
    for (std::int64_t i = limited(value(loop.begin)); i < limited(value(loop.end)) && steps_left > 0;
         i += limited(loop.step)) {
      values_[loop.counter] = i;
      run(level + 1, steps_left);
      if (value(loop.leave) != 0) break;
    }
  }

  Ranges ranges;
  std::int64_t last_begin = -ascend::kHuge;

 private:
  struct Sum {
    std::int64_t constant = 0;
    std::vector<std::pair<std::size_t, std::int64_t>> parts;  // a slot, and its factor
  };

  struct Operation {
    std::size_t slot;
    tir::Op op;
    Sum left, right;
  };

  // One loop, with what must be computed again in each of its turns. Level 0 is outside every loop.
  struct Level {
    Sum begin, end, leave;
    std::int64_t step = 0;
    std::size_t counter = 0;  // slot 0 takes one that nothing reads
    std::vector<Operation> operations;
    std::vector<Sum> guards;
  };

  Level& level_of(Loops loops) {
    return levels_.at(loops == 0 ? 0 : std::popcount(group_ & (std::bit_floor(loops) * 2 - 1)));
  }

  Sum sum_of(Scalar scalar) {
    Sum sum{scalar.constant};
    for (const auto& part : indices_.algebra().parts(scalar.sum))
      sum.parts.emplace_back(slot_of(part.atom), part.factor);
    return sum;
  }

  std::size_t slot_of(std::uint32_t atom) {
    const auto [known, is_new] = slots_.try_emplace(atom, values_.size());
    const std::size_t slot = known->second;
    if (!is_new) return slot;
    values_.push_back(0);
    Level& level = level_of(indices_.loops_of(atom));
    if (indices_.depth_of(atom)) return level.counter = slot;
    const auto& made = indices_.algebra().atom(atom);
    Operation operation{slot, made.op, sum_of(made.left), sum_of(made.right)};
    level.operations.push_back(std::move(operation));  // after those that it reads
    return slot;
  }

  std::int64_t value(const Sum& sum) const {
    auto total = static_cast<std::uint64_t>(sum.constant);
    for (const auto& [slot, factor] : sum.parts)
      total += static_cast<std::uint64_t>(values_[slot]) * static_cast<std::uint64_t>(factor);
    return static_cast<std::int64_t>(total);
  }

  const tir::Indices& indices_;
  std::vector<Level> levels_;
  Loops group_;
  Sum offset_, length_;
  std::map<std::uint32_t, std::size_t> slots_;
  std::vector<std::int64_t> values_{0};
};

struct Reach {
  Ranges ranges;
  std::int64_t last_begin = 0;
};

// Nothing if it takes too many steps.
std::optional<Reach> reach_of(const tir::Indices& indices, const Access& access,
                              const std::vector<Loops>& groups, std::int64_t& steps_left) {
  Reach reach{{{0, 1}}};
  std::vector<Ranges> parts;
  for (const Loops group : groups) {
    Nest nest(indices, access, group);
    if (nest.likely_steps() > static_cast<double>(steps_left)) return std::nullopt;
    nest.run(0, steps_left);
    if (steps_left <= 0) return std::nullopt;
    if (nest.ranges.empty()) return Reach{};
    parts.push_back(merged(std::move(nest.ranges)));
    reach.last_begin = limited(reach.last_begin + nest.last_begin);
  }
  // The finest first, so that ranges run together before they multiply.
  std::ranges::sort(parts, {},
                    [](const Ranges& part) { return part.size() == 1 ? 0 : part[1].begin - part[0].begin; });
  for (const Ranges& part : parts) reach.ranges = sums(reach.ranges, part, steps_left);
  return steps_left > 0 ? std::optional(std::move(reach)) : std::nullopt;
}

Touched follow(const tir::Accesses& accesses, const std::string& name, const tir::Tensor& tensor, bool writes,
               std::int64_t steps_left) {
  Touched touched;
  if (tensor.shape.empty()) return {.doubt = "its shape is not known"};
  for (const Access& access : accesses.list) {
    const auto is_false = [&](Term guard) { return tir::value_of(guard) == 0; };
    if (access.tensor != name || access.writes != writes || std::ranges::any_of(access.guards, is_false))
      continue;
    check_interrupt();
    if (access.loops.size() > tir::kDeepestLoop) return {.doubt = std::string(kTooLarge)};
    const auto groups = independent_groups(accesses.indices, access);
    const auto reach = groups ? reach_of(accesses.indices, access, *groups, steps_left) : std::nullopt;
    if (!reach) {
      touched.doubt =
          groups ? std::string(kTooLarge)
                 : "it depends on data, or on a call that is not modelled: " + elide(access.line, 80);
      continue;
    }
    const Ranges outside = without(reach->ranges, {{0, tensor.elements}});
    // Some versions count an asynchronous copy in bytes, so the end of a read is not held against it.
    if (!touched.stray && !outside.empty() &&
        (writes || outside.front().begin < 0 || reach->last_begin >= tensor.elements))
      touched.stray = outside.front().begin;
    const Ranges inside = without(reach->ranges, outside);
    touched.certain.insert(touched.certain.end(), inside.begin(), inside.end());
  }
  touched.certain = merged(std::move(touched.certain));
  return touched;
}

}  // namespace

Ranges without(const Ranges& these, const Ranges& those) {
  Ranges left;
  auto other = those.begin();
  for (auto [begin, end] : these) {
    while (other != those.end() && other->end <= begin) ++other;
    for (auto cut = other; cut != those.end() && cut->begin < end; ++cut) {
      if (begin < cut->begin) left.push_back({begin, cut->begin});
      begin = cut->end;
    }
    if (begin < end) left.push_back({begin, end});
  }
  return left;
}

std::int64_t count_elements(const Ranges& ranges) {
  std::int64_t count = 0;
  for (const auto& [begin, end] : ranges) count += end - begin;
  return count;
}

Footprint footprint_of(std::string_view text, const tir::Signature& signature, std::int64_t most_steps) {
  const tir::Accesses accesses = tir::find_accesses(tir::parse_functions(text), signature);
  Footprint footprint;
  for (const auto& [name, tensor] : signature.tensors) {
    footprint[name] = {follow(accesses, name, tensor, false, most_steps),
                       follow(accesses, name, tensor, true, most_steps)};
  }
  return footprint;
}

}  // namespace kw::triage
