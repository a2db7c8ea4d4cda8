// Nothing states how the shapes of an operator's inputs relate. So each input is first given a plain form,
// such as [rows, columns] or [columns], and the forms are varied until the tiling accepts an easy size. Those
// forms then get the awkward sizes. A tiling that accepts none is left to search.cc, and only its rows are
// varied.
//
// Many tilings check no rank, and just read the axis that they expect. So at first, to read an axis that is
// not there counts as a refusal.
#include "ascend/candidates.h"

#include <algorithm>
#include <array>

#include "ascend/isolation.h"
#include "ascend/neighbours.h"

namespace kw::semantic {
namespace {

using Kind = Unknown::Kind;
using Asked = host::Question::Kind;

constexpr std::size_t kMaxPlainGuesses = 400;
constexpr std::size_t kMaxPlainCandidates = 4;
constexpr std::size_t kMaxAnswers = 12;
constexpr int kAttemptsForASearch = 20'000;
constexpr int kAttemptsForAChange = 60;
constexpr std::int64_t kSomeCount = 8;

struct Size {
  std::int64_t rows;
  std::int64_t columns;
};

// An easy one; one element; fewer rows than cores; a ragged tail both ways; rows too long for UB.
constexpr std::array<Size, 5> kSizes{{{96, 256}, {1, 1}, {3, 256}, {101, 259}, {3, 32768}}};
constexpr std::array<std::int64_t, 2> kAwkwardRows{1, 101};

enum class Form : std::uint8_t { matrix, flat, three_axes, four_axes, five_axes, row, column, one };

Sizes shape_of(Form form, Size size) {
  const auto [rows, columns] = size;
  const std::array<Sizes, 8> shapes{{{rows, columns},
                                     {rows * columns},
                                     {1, rows, columns},
                                     {1, rows, 1, columns},
                                     {1, rows, 1, 1, columns},
                                     {columns},
                                     {rows},
                                     {1}}};
  return shapes.at(static_cast<std::size_t>(form));
}

// The first inputs have the full form, and the others a smaller one.
std::vector<std::vector<Form>> plain_forms(std::size_t count) {
  std::vector<std::vector<Form>> all;
  for (const Form full : {Form::matrix, Form::flat, Form::three_axes, Form::four_axes, Form::five_axes})
    all.emplace_back(count, full);
  for (const Form full : {Form::matrix, Form::three_axes, Form::four_axes}) {
    for (std::size_t first = 1; first < count; ++first) {
      for (std::size_t second = count; second >= first; --second) {
        for (const auto& [a, b] : {std::pair(Form::row, Form::column), std::pair(Form::column, Form::row),
                                   std::pair(Form::row, Form::one)}) {
          std::vector<Form>& forms = all.emplace_back(count, b);
          std::fill_n(forms.begin(), second, a);
          std::fill_n(forms.begin(), first, full);
        }
      }
    }
  }
  return all;
}

// What has become of the size that counted tokens.
std::int64_t rows_in(const Guess& changed, const host::Candidate& original) {
  for (std::size_t i = 0; i < changed.size(); ++i) {
    const Sizes& shape = original.numbers[i];
    const auto axis = std::ranges::find(shape, original.rows);
    if (axis != shape.end() && changed[i].size() == shape.size() &&
        changed[i][axis - shape.begin()] == Neighbours::kFewRows)
      return Neighbours::kFewRows;
  }
  return original.rows;
}

auto key_of(const host::Trial& trial) {
  return std::tuple(trial.kernel, trial.template_arguments,
                    trial.template_arguments.empty() ? trial.tiling_key : 0);
}

}  // namespace

bool Candidates::accepts(const Guess& guess) const { return !watched_call(caller_, guess).launches.empty(); }

Sought Candidates::seek(std::span<const Unknown> unknowns, const Guess& start, int max_attempts) const {
  const auto attempt = [&](const Guess& guess) {
    Watched watched = watched_call(caller_, guess);
    return Attempt{!watched.launches.empty(), std::move(watched.course)};
  };
  return search(unknowns, start, attempt, max_attempts);
}

// A count whose default is 0 may leave the kernel nothing to do.
Guess Candidates::with_counts(Guess guess) const {
  for (std::size_t i = caller_.tensors(); i < caller_.first_type(); ++i) {
    const Unknown& unknown = caller_.unknowns()[i];
    if (unknown.kind != Kind::integer || unknown.is_given || guess[i] != Sizes{0}) continue;
    guess[i] = {kSomeCount};
    if (!accepts(guess)) guess[i] = {0};
  }
  return guess;
}

std::vector<host::Candidate> Candidates::plain() const {
  // A PyTorch function often checks too little for its accepting a ragged row to mean anything.
  if (definition_.call != nullptr) return {};
  const Sizes given = request_.shapes.empty() ? Sizes{} : request_.shapes[0].numbers;
  const Size size =
      given.empty() ? kSizes[0] : Size{given.size() > 1 ? given[given.size() - 2] : 1, given.back()};
  std::vector<host::Candidate> found;
  std::vector<Guess> tried;
  std::int64_t blocks = 0;  // of the first that is found
  for (const std::vector<Form>& forms : plain_forms(definition_.inputs.size())) {
    if ((found.size() >= kMaxPlainCandidates && blocks > 1) || tried.size() == kMaxPlainGuesses) break;
    Guess guess = caller_.start();
    for (std::size_t i = 0; i < caller_.tensors(); ++i) {
      const Unknown& unknown = caller_.unknowns()[i];
      if (unknown.is_given || unknown.kind != Kind::shape || guess[i].empty()) continue;
      const Form form = forms[i < forms.size() ? i : 0];
      guess[i] = form == Form::matrix && !given.empty() ? given : shape_of(form, size);
    }
    if (std::ranges::count(tried, guess) > 0) continue;
    tried.push_back(guess);
    const std::vector<host::Trial> launches = watched_call(caller_, guess).launches;
    if (launches.empty()) continue;
    // A weight that is as large as the input can make all of that one row, for one core.
    const bool leads = blocks == 0 || (blocks == 1 && launches[0].blocks > 1);
    if (leads) blocks = launches[0].blocks;
    found.insert(leads ? found.begin() : found.end(), {std::move(guess), size.rows, true});
    if (found.size() > kMaxPlainCandidates) found.pop_back();
  }
  if (found.empty()) return found;
  if (Guess counted = with_counts(found[0].numbers); counted != found[0].numbers)
    found.push_back({std::move(counted), size.rows, true});
  return found;
}

std::vector<host::Candidate> Candidates::first() const {
  Sought sought;
  for (const bool is_strict : {true, false}) {
    the_host().is_strict = is_strict;
    if (std::vector<host::Candidate> found = plain(); !found.empty()) return found;
    sought = seek(caller_.unknowns(), caller_.start(), kAttemptsForASearch);
    if (sought.is_accepted) break;
    // Only if a missing axis is what stopped it can it get further without that rule.
    watched_call(caller_, sought.guess);
    if (!the_host().is_amiss) break;
  }
  // A search may meet one check with a size far larger than it takes.
  Neighbours smaller(caller_.unknowns(), sought.guess, kSearchRows);
  if (sought.is_accepted) smaller.shrink();
  for (const Guess& guess : smaller.take())
    if (accepts(guess)) return {{guess, kSearchRows}};
  return {{sought.guess, kSearchRows}};
}

// The change stays, and whatever else the host code then insists on is changed with it.
std::optional<Guess> Candidates::accepted_form_of(const Guess& changed, const Guess& original) const {
  std::vector<Unknown> unknowns = caller_.unknowns();
  for (std::size_t i = 0; i < unknowns.size(); ++i)
    unknowns[i].is_given |= changed[i] != original[i] || i >= caller_.first_type();
  Sought sought = seek(unknowns, changed, kAttemptsForAChange);
  return sought.is_accepted ? std::optional(std::move(sought.guess)) : std::nullopt;
}

std::vector<Guess> Candidates::changes_for(const host::Question& question) const {
  const Guess& guess = question.candidate.numbers;
  Neighbours neighbours(caller_.unknowns(), guess, question.candidate.rows);
  if (question.kind == Asked::smaller) {
    neighbours.shrink();
    neighbours.cut_rows();
    return neighbours.take();
  }
  if (question.kind == Asked::mended) {
    for (const host::Need& need : question.needs)
      for (std::size_t i = 0; i < caller_.tensors(); ++i)
        if (caller_.parameter(i).name == need.tensor) neighbours.enlarge(i, need.factor);
    neighbours.shrink();
    neighbours.make_usual();
  }
  if (question.kind != Asked::other_keys) {
    neighbours.halve_and_double();
    return neighbours.take();
  }
  neighbours.spread();
  std::vector<Guess> all = with_other_options(caller_.unknowns(), guess);
  std::erase_if(all, [&](const Guess& other) {
    const auto types = static_cast<std::ptrdiff_t>(caller_.first_type());
    return !std::equal(other.begin() + types, other.end(), guess.begin() + types);
  });
  std::ranges::move(neighbours.take(), std::back_inserter(all));
  return all;
}

std::vector<host::Candidate> Candidates::answer(const host::Question& question) const {
  const Guess& original = question.candidate.numbers;
  std::vector<host::Trial> seen = watched_call(caller_, original).launches;
  the_host().is_strict = !the_host().is_amiss;
  const bool wants_keys = question.kind == Asked::other_keys;
  if (wants_keys)
    for (const Guess& sized : in_each_size(question.candidate))
      std::ranges::move(watched_call(caller_, sized).launches, std::back_inserter(seen));

  std::vector<host::Candidate> found;
  for (const Guess& changed : changes_for(question)) {
    if (found.size() == kMaxAnswers) break;
    const std::optional<Guess> guess = wants_keys ? changed : accepted_form_of(changed, original);
    const std::vector<host::Trial> launches =
        guess ? watched_call(caller_, *guess).launches : std::vector<host::Trial>();
    if (!guess || launches.empty()) continue;
    const auto is_the_same = [&](const host::Trial& other) {
      return wants_keys ? key_of(other) == key_of(launches[0]) : other == launches[0];
    };
    if (std::ranges::any_of(seen, is_the_same)) continue;
    seen.push_back(launches[0]);
    found.push_back({*guess, rows_in(*guess, question.candidate)});
  }
  return found;
}

std::vector<Guess> Candidates::in_each_size(const host::Candidate& candidate) const {
  std::vector<Guess> all{candidate.numbers};
  if (!request_.shapes.empty()) return all;
  const auto add = [&](const auto& resized) {
    Guess guess = candidate.numbers;
    for (std::size_t i = 0; i < caller_.tensors(); ++i) {
      if (caller_.unknowns()[i].is_given) continue;
      for (std::int64_t& size : guess[i]) size = resized(size);
      if (caller_.unknowns()[i].kind == Kind::shape && std::ranges::count(guess[i], 0) > 0) return;
    }
    if (std::ranges::count(all, guess) == 0) all.push_back(std::move(guess));
  };
  if (candidate.is_plain) {
    const Size easy = kSizes[0];
    for (const Size awkward : std::span(kSizes).subspan(1)) {
      add([&](std::int64_t size) {
        return size == easy.rows                  ? awkward.rows
               : size == easy.columns             ? awkward.columns
               : size == easy.rows * easy.columns ? awkward.rows * awkward.columns
                                                  : size;
      });
    }
    return all;
  }
  // Where that size is also the length of a row, it counts no tokens.
  for (const Sizes& shape : std::span(candidate.numbers).first(caller_.tensors()))
    if (definition_.call != nullptr && shape.size() > 1 && shape.back() == candidate.rows) return all;
  for (const std::int64_t rows : kAwkwardRows)
    add([&](std::int64_t size) {
      return std::abs(size - candidate.rows) <= 1 ? size + rows - candidate.rows : size;
    });
  return all;
}

}  // namespace kw::semantic
