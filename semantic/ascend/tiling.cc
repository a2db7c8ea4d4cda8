// Runs an operator's own host code, and answers `check`'s questions about it. The kernel is the last judge of
// a guess at the shapes, and only `check` can run that.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ascend/candidates.h"
#include "ascend/compiled/messages.h"
#include "ascend/isolation.h"
#include "ascend/jobs.h"
#include "ascend/load.h"

namespace kw::semantic {
namespace {

using Asked = host::Question::Kind;

constexpr std::uint32_t kCubeCores = 24;
constexpr std::uint32_t kCubeCoresOf950 = 32;
constexpr unsigned kSecondsToLoad = 300;

std::vector<host::Trial> without_shapes(std::vector<host::Trial> all) {
  for (host::Trial& trial : all)
    std::erase_if(trial.arguments, [](const host::Argument& each) { return !each.name.empty(); });
  return all;
}

class Trials {
 public:
  Trials(const kw_::Definition& definition, const host::Request& request, std::span<const std::string> words)
      : definition_(definition),
        caller_(definition, request, words),
        candidates_(caller_, definition, request) {}

  host::Operator describe() const {
    host::Operator result{.name = definition_.name, .file = definition_.file};
    for (const auto* parameters : {&definition_.inputs, &definition_.outputs})
      for (const kw_::Parameter& parameter : *parameters) result.tensors.push_back(parameter.name);
    for (const gert::Attribute& attribute : definition_.attributes)
      result.attributes.push_back(attribute.name);
    result.candidates = in_a_child([&] { return survive_crashes(), candidates_.first(); }, result.refusal);
    std::erase_if(result.candidates, [&](const host::Candidate& candidate) {
      // The first type's reason is the one to give.
      const std::vector<Guess> typed = caller_.in_each_type(candidate.numbers);
      return launches_of(typed[0], &result.refusal).empty() &&
             std::ranges::all_of(typed, [&](const Guess& guess) { return launches_of(guess).empty(); });
    });
    return result;
  }

  host::Answer answer(const host::Question& question) const {
    if (question.kind == Asked::family || question.kind == Asked::easy_launches) {
      take_missing_function();
      host::Family family = family_of(question.candidate, question.kind == Asked::family);
      return {.family = std::move(family), .missing = take_missing_function()};
    }
    std::string failure;
    return {.candidates =
                in_a_child([&] { return survive_crashes(), candidates_.answer(question); }, failure)};
  }

 private:
  std::vector<host::Trial> launches_of(const Guess& guess, std::string* refusal = nullptr) const {
    std::string failure;
    return in_a_child([&] { return caller_.call(guess); }, refusal != nullptr ? *refusal : failure);
  }

  std::map<std::string, host::Growth> growth_of(const Guess& guess,
                                                const std::vector<host::Trial>& trials) const {
    std::map<std::string, host::Growth> all;
    for (std::size_t i = 0; i < caller_.tensors(); ++i) {
      // A PyTorch function may insist on a shape, and say nothing of the type.
      host::Growth growth = definition_.call == nullptr ? host::Growth::is_refused : host::Growth::matters;
      if (caller_.unknowns()[i].is_given || caller_.unknowns()[i].kind != Unknown::Kind::shape) continue;
      for (std::size_t axis = 0; axis < guess[i].size() && growth != host::Growth::is_ignored; ++axis) {
        Guess larger = guess;
        larger[i][axis] *= 2;
        const std::vector<host::Trial> made = launches_of(larger);
        if (made.empty()) continue;
        growth =
            without_shapes(made) == without_shapes(trials) ? host::Growth::is_ignored : host::Growth::matters;
      }
      all.emplace(caller_.parameter(i).name, growth);
    }
    return all;
  }

  std::set<std::string> of_any_type(const Guess& guess, const std::vector<host::Trial>& trials) const {
    std::set<std::string> names;
    for (std::size_t i = 0; definition_.call != nullptr && i < caller_.tensors(); ++i) {
      const std::vector<host::Trial> made = launches_of(caller_.with_wider_type(guess, i));
      if (made.empty() || without_shapes(made) != without_shapes(trials)) continue;
      // The host code may have converted it, or passed a part of it.
      const auto passed =
          std::ranges::find(made[0].arguments, caller_.parameter(i).name, &host::Argument::name);
      if (passed != made[0].arguments.end() &&
          8 * passed->bytes ==
              std::reduce(guess[i].begin(), guess[i].end(),
                          std::int64_t{ge::bits_of(static_cast<ge::DataType>(passed->type_code))},
                          std::multiplies()))
        names.insert(passed->name);
    }
    return names;
  }

  host::Family family_of(const host::Candidate& candidate, bool is_whole) const {
    std::vector<std::vector<Guess>> typed;
    for (const Guess& guess : candidates_.in_each_size(candidate))
      typed.push_back(caller_.in_each_type(guess));
    host::Family family;
    std::map<std::string, host::Growth> growth;
    std::set<std::string> untyped;
    for (std::size_t type = 0; type < typed[0].size(); ++type) {
      for (std::size_t size = 0; size < typed.size(); ++size) {
        std::vector<host::Trial> trials = launches_of(typed[size][type]);
        if (trials.empty() && size == 0) break;
        if (family.empty()) {
          growth = growth_of(typed[size][type], trials);
          untyped = of_any_type(typed[size][type], trials);
        }
        for (host::Trial& trial : trials) {
          for (host::Argument& argument : trial.arguments) {
            argument.growth = growth[argument.name];
            argument.has_any_type = untyped.contains(argument.name);
          }
          trial.is_easy = size == 0;
          if (std::ranges::count(family, trial) == 0) family.push_back(std::move(trial));
        }
        if (!is_whole) return family;
      }
    }
    return family;
  }

  const kw_::Definition& definition_;
  Caller caller_;
  Candidates candidates_;
};

// An operator for another chip has a tiling that refuses everything, or none.
void refuse_other_chips(const kw_::Definition& definition) {
  const auto lists = [&](std::string_view chip) { return std::ranges::count(definition.chips, chip) > 0; };
  const bool is_for_950 = lists("ascend950") || lists("ascend910_95");
  if (is_for_950 && !the_host().platform.is_950 && !lists("ascend910b") && !lists("ascend910_93"))
    fail("{} is defined for {}, and not for A2 or A3; give `--target 950`", definition.name,
         fmt::join(definition.chips, ", "));
}

}  // namespace

void run_ascend_tiling(std::span<const std::string> arguments) {
  if (arguments.size() != 2) fail("give a pipe for questions, and one for answers");
  const Descriptor questions(open(arguments[0].c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor answers(open(arguments[1].c_str(), O_WRONLY | O_CLOEXEC));
  if (!questions.is_open() || !answers.is_open()) fail_errno("cannot open the pipes to kernwright");
  std::string bytes(MappedFile("-").text());
  host::Request request;
  ascend::bytecode::Transfer<true>{bytes}(request);
  the_host().platform = {request.is_for_950, request.is_for_950 ? kCubeCoresOf950 : kCubeCores,
                         request.memories};
  alarm(kSecondsToLoad);
  const std::vector<std::string> words = load_host_code(request, []() -> void* { return &the_host(); });
  alarm(0);

  std::deque<Trials> all;
  std::vector<host::Operator> operators;
  for (const kw_::Definition& definition : the_host().definitions) {
    refuse_other_chips(definition);
    if ((definition.tiling != nullptr || definition.call != nullptr) && !definition.inputs.empty())
      operators.push_back(all.emplace_back(definition, request, words).describe());
  }
  ascend::send(answers, operators);
  while (const auto question = ascend::receive<host::Question>(questions))
    ascend::send(answers, all.at(question->op).answer(*question));
  _exit(0);  // before any destructor of the operator's
}

}  // namespace kw::semantic
