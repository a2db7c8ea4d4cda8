// A tiling is a long row of checks, and the one that refuses a guess says what it wanted:
//
//   if (query.GetDimNum() != 4) return GRAPH_FAILED;     compared 2 with 4: give a shape of two axes four
//   if (key.GetDim(3) != headDim) return GRAPH_FAILED;   compared 128 with 512: make a 128 512, or the
//   reverse
//
// So the numbers that were compared last suggest the next guesses, as in a fuzzer that traces comparisons.
// The guess that has got furthest is varied first. A change that breaks an earlier check is mended in the
// same way, while it stays. Where no comparison helps, plain changes are tried one by one.
#include "ascend/search.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace kw::semantic {
namespace {

using Kind = Unknown::Kind;

constexpr int kAttemptsForARepair = 40;
// The later stages are long, so the early stages of a guess that is not far behind come first.
constexpr int kProgressForAStage = 8;
constexpr int kRepairDepth = 5;
constexpr std::size_t kComparisonsForARepair = 3;
constexpr std::int64_t kMaxRank = 5;
constexpr std::int64_t kMaxListed = 64;
constexpr std::int64_t kMaxSize = 1 << 16;
constexpr double kMaxElements = 1 << 28;
constexpr std::array<std::int64_t, 11> kUsualSizes{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};

std::vector<Sizes> shapes_of_rank(std::int64_t rank) {
  constexpr std::int64_t kHeads = 4;
  if (rank == 1) return {{kSearchRows}, {kSearchColumns}, {1}};
  if (rank == 2) return {{kSearchRows, kSearchColumns}};
  if (rank < 1 || rank > kMaxRank) return {};
  Sizes sizes(rank - 3, 2);
  sizes.insert(sizes.end(), {kSearchRows, kHeads, kSearchColumns});
  return {sizes};
}

// Ways to change one guess.
class Changes {
 public:
  Changes(std::span<const Unknown> unknowns, const Guess& guess) : unknowns_(unknowns), guess_(guess) {}

  // Where an operand is one of the numbers, or a rank.
  void meet(const Comparison& comparison) {
    const auto [a, b, relation] = comparison;
    if (std::max(a, b) > INT32_MAX || std::min(a, b) < -kMaxSize) return;
    if (relation == Relation::division) {
      if (a <= 0 || b <= 0 || a % b == 0) return;
      replace(a, (a / b + 1) * b);
      for (const std::int64_t number : numbers())
        if (number > 0 && a % number == 0) replace(number, number * (b / std::gcd(a, b)));
      replace(b, 1);
      return;
    }
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      const std::int64_t beyond = to < from ? to - 1 : to + 1;
      for (const std::int64_t wanted : {to, relation == Relation::order ? beyond : to}) {
        change_rank(from, wanted);
        // 0 passes most checks, and leaves the kernel nothing to do.
        if (wanted > 0) replace(from, wanted);
      }
    }
  }

  // Where an operand is a multiple or a part of one of the numbers, or is one off.
  void scale(const Comparison& comparison) {
    const auto [a, b, relation] = comparison;
    if (relation == Relation::division || std::min(a, b) <= 0 || std::max(a, b) > INT32_MAX) return;
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      for (const std::int64_t number : numbers()) {
        if (number <= 0 || number > INT32_MAX || number == from) continue;
        if (std::abs(number - from) == 1) replace(number, number + to - from);
        if ((from % number == 0 || number % from == 0) && number * to % from == 0)
          replace(number, number * to / from);
      }
    }
  }

  void toggle() {
    for (std::size_t i = 0; i < guess_.size(); ++i) {
      if (!unknowns_[i].is_optional) continue;
      if (!guess_[i].empty())
        set(i, {});
      else
        set(i, unknowns_[i].kind == Kind::shape ? shapes_of_rank(unknowns_[i].holds_indices ? 1 : 2)[0]
                                                : Sizes{1});
    }
  }

  // With `only_alike`, a choice takes only what another has.
  void choose(bool only_alike) {
    for (std::size_t i = 0; i < guess_.size(); ++i) {
      for (std::int64_t choice = 0; choice < unknowns_[i].choices; ++choice) {
        Guess together = guess_;
        bool is_anothers = false;
        for (std::size_t other = 0; other < guess_.size(); ++other) {
          if (unknowns_[other].choices != unknowns_[i].choices) continue;
          is_anothers |= guess_[other] == Sizes{choice};
          if (guess_[other] == guess_[i]) together[other] = {choice};
        }
        if (is_anothers || !only_alike) set(i, {choice});
        if (!only_alike) add(std::move(together));
      }
    }
  }

  void vary() {
    for (std::size_t i = 0; i < guess_.size(); ++i) {
      if (unknowns_[i].kind != Kind::shape || guess_[i].empty()) continue;
      for (std::size_t other = 0; other < guess_.size(); ++other)
        if (unknowns_[other].kind == Kind::shape && !guess_[other].empty()) set(i, guess_[other]);
      for (std::int64_t rank = 1; rank <= kMaxRank; ++rank)
        for (Sizes& shape : shapes_of_rank(rank)) set(i, std::move(shape));
    }
    for (const std::int64_t number : numbers()) {
      for (const std::int64_t size : kUsualSizes) replace(number, size);
      replace(number, 0);
    }
  }

  std::vector<Guess> take() { return std::exchange(made_, {}); }

 private:
  std::set<std::int64_t> numbers() const {
    std::set<std::int64_t> all;
    for (std::size_t i = 0; i < guess_.size(); ++i)
      if (unknowns_[i].kind != Kind::choice) all.insert(guess_[i].begin(), guess_[i].end());
    return all;
  }

  bool is_possible(const Unknown& unknown, const Sizes& sizes) const {
    double elements = 1;
    for (const std::int64_t size : sizes) {
      if (unknown.kind == Kind::shape && (size < 1 || size > kMaxSize)) return false;
      elements *= static_cast<double>(size);
    }
    return unknown.kind != Kind::shape || elements <= kMaxElements;
  }

  void add(Guess changed) {
    for (std::size_t i = 0; i < changed.size(); ++i)
      if (changed[i] != guess_[i] && (unknowns_[i].is_given || !is_possible(unknowns_[i], changed[i])))
        return;
    if (changed != guess_) made_.push_back(std::move(changed));
  }

  void set(std::size_t unknown, Sizes sizes) {
    Guess changed = guess_;
    changed[unknown] = std::move(sizes);
    add(std::move(changed));
  }

  // One at a time from the last, since a later tensor is checked against an earlier one; then all at once.
  void replace(std::int64_t from, std::int64_t to) {
    Guess together = guess_;
    for (std::size_t i = guess_.size(); i-- > 0;) {
      for (std::size_t axis = 0; axis < guess_[i].size() && unknowns_[i].kind != Kind::choice; ++axis) {
        if (guess_[i][axis] != from || unknowns_[i].is_given) continue;
        Sizes sizes = guess_[i];
        together[i][axis] = sizes[axis] = to;
        set(i, std::move(sizes));
      }
    }
    add(std::move(together));
  }

  void change_rank(std::int64_t from, std::int64_t to) {
    if (to < 1 || to > kMaxListed) return;
    Guess together = guess_;
    for (std::size_t i = 0; i < guess_.size(); ++i) {
      if (std::ssize(guess_[i]) != from) continue;
      if (unknowns_[i].kind == Kind::list) set(i, Sizes(to, 1));
      if (unknowns_[i].kind != Kind::shape) continue;
      for (const Sizes& shape : shapes_of_rank(to)) set(i, shape);
      if (to <= kMaxRank && !unknowns_[i].is_given) together[i] = shapes_of_rank(to)[0];
    }
    add(std::move(together));
  }

  std::span<const Unknown> unknowns_;
  const Guess& guess_;
  std::vector<Guess> made_;
};

class Search {
 public:
  Search(std::span<const Unknown> unknowns, const std::function<Attempt(const Guess&)>& attempt,
         int max_attempts)
      : unknowns_(unknowns), attempt_(attempt), max_attempts_(max_attempts) {}

  Sought run(const Guess& start) {
    try_once(start);
    while (!waiting_.empty() && !is_over()) {
      auto furthest = waiting_.extract(waiting_.begin());
      Lead& lead = furthest.mapped();
      if (!vary(lead)) continue;
      furthest.key() = kProgressForAStage * static_cast<int>(lead.stage) - lead.course.progress;
      waiting_.insert(std::move(furthest));
    }
    return best_;
  }

 private:
  struct Lead {
    Guess guess;
    Course course;
    std::size_t stage = 0;  // which kind of change comes next
  };

  bool is_over() const { return best_.is_accepted || attempts_ >= max_attempts_; }

  // Null if it has been tried before. A guess that takes a new course becomes a lead.
  std::optional<Course> try_once(const Guess& guess) {
    if (is_over() || !tried_.insert(guess).second) return std::nullopt;
    ++attempts_;
    const Attempt attempt = attempt_(guess);
    const int progress = attempt.course.progress;
    if (attempt.is_accepted || progress > most_progress_) best_ = {guess, attempt.is_accepted};
    most_progress_ = std::max(most_progress_, progress);
    if (courses_.insert(attempt.course.signature).second)
      waiting_.emplace(-progress, Lead{guess, attempt.course});
    return attempt.course;
  }

  static bool undoes(const Guess& next, const Guess& changed, const Guess& original) {
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (changed[i] == original[i]) continue;
      if (next[i].size() != changed[i].size()) return true;
      for (std::size_t axis = 0; axis < next[i].size() && changed[i].size() == original[i].size(); ++axis)
        if (changed[i][axis] != original[i][axis] && next[i][axis] != changed[i][axis]) return true;
    }
    return false;
  }

  // `changed` fails sooner than `lead` did. Each step gets it past one more of the checks that it broke.
  bool repair(const Lead& lead, Guess changed, Course course) {
    const int limit = attempts_ + kAttemptsForARepair;
    for (int depth = 0; depth < kRepairDepth; ++depth) {
      Changes changes(unknowns_, changed);
      for (std::size_t i = 0; i < std::min(course.latest.size(), kComparisonsForARepair); ++i)
        changes.meet(course.latest[i]);
      changes.choose(true);
      bool has_advanced = false;
      for (Guess& next : changes.take()) {
        if (attempts_ >= limit) return false;
        std::optional<Course> its = undoes(next, changed, lead.guess) ? std::nullopt : try_once(next);
        if (!its || its->progress <= course.progress) continue;
        if (its->progress > lead.course.progress) return true;
        changed = std::move(next);
        course = std::move(*its);
        has_advanced = true;
        break;
      }
      if (!has_advanced) break;
    }
    return false;
  }

  // Goes through one stage, or until a change gets further. False when there is no stage left.
  bool vary(Lead& lead) {
    const std::vector<Comparison>& latest = lead.course.latest;
    const std::size_t near = std::min(latest.size(), kComparisonsForARepair);
    Changes changes(unknowns_, lead.guess);
    switch (lead.stage) {
      case 0:
        for (const Comparison& comparison : std::span(latest).first(near)) changes.meet(comparison);
        break;
      case 1:
        changes.toggle();
        for (const Comparison& comparison : std::span(latest).first(near)) changes.scale(comparison);
        break;
      case 2:
        changes.choose(false);
        break;
      case 3:
        for (const Comparison& comparison : std::span(latest).subspan(near)) changes.meet(comparison);
        changes.vary();
        break;
      default:
        return false;
    }
    std::vector<std::pair<Guess, Course>> broken;
    for (Guess& guess : changes.take()) {
      std::optional<Course> course = try_once(guess);
      if (course && course->progress > lead.course.progress) return true;
      if (course && course->signature != lead.course.signature && lead.stage < 2)
        broken.emplace_back(std::move(guess), std::move(*course));
    }
    ++lead.stage;
    for (auto& [guess, course] : broken)
      if (repair(lead, std::move(guess), std::move(course))) break;
    return true;
  }

  std::span<const Unknown> unknowns_;
  const std::function<Attempt(const Guess&)>& attempt_;
  int max_attempts_;
  std::multimap<int, Lead> waiting_;  // the furthest first
  std::set<Guess> tried_;
  std::set<std::uint64_t> courses_;
  Sought best_;
  int most_progress_ = -1;
  int attempts_ = 0;
};

}  // namespace

Sought search(std::span<const Unknown> unknowns, const Guess& start,
              const std::function<Attempt(const Guess&)>& attempt, int max_attempts) {
  return Search(unknowns, attempt, max_attempts).run(start);
}

std::vector<Guess> with_other_options(std::span<const Unknown> unknowns, const Guess& guess) {
  Changes changes(unknowns, guess);
  changes.toggle();
  changes.choose(false);
  return changes.take();
}

}  // namespace kw::semantic
