// Host code seldom checks everything, so it accepts guesses that no caller makes. The kernel then shows what
// is wrong with one: it runs far past a tensor, or finds nothing to do. Such a guess is mended step by step.
// A fault that remains counts only if it is no accident of the sizes that we happened to choose.
#include "commands/check/operator.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "commands/check/guess.h"
#include "commands/check/host_code.h"
#include "commands/check/limits.h"

namespace kw::check {
namespace {

namespace host = ascend::host;
using Asked = host::Question::Kind;

constexpr std::size_t kMaxGuesses = 16;
constexpr std::size_t kMaxOtherKeys = 4;
constexpr std::size_t kMaxKeysNamed = 4;
constexpr std::size_t kMaxShares = 4;  // of the budget, where a folder has several operators
constexpr std::size_t kBriefTries = 6;

class OperatorCheck {
 public:
  OperatorCheck(HostCode& code, std::size_t index, Subject subject)
      : code_(code), index_(index), subject_(std::move(subject)) {}

  Checked run() {
    GuessCheck guess = best_guess();
    if (!guess.fits_exactly()) test_nearby(guess);
    const host::Answer answer = ask(Asked::family, guess.candidate());
    Checked all = guess.finish(answer.family);
    if (!answer.missing.empty())
      all.left_out.push_back(fmt::format("the launches for which the host code calls `{}`", answer.missing));
    if (subject_.has_shapes) return all;
    if (!is_undecided(all)) check_other_keys(guess, all);
    std::ranges::move(set_aside_, std::back_inserter(all.set_aside));
    std::vector<std::int64_t> keys;
    std::ranges::set_difference(subject_.tiling_keys, subject_.reached_keys, std::back_inserter(keys));
    if (keys.size() > kMaxKeysNamed)
      all.left_out.push_back(fmt::format("{} of {} tiling keys", keys.size(), subject_.tiling_keys.size()));
    else if (!keys.empty())
      all.left_out.push_back(
          fmt::format("tiling key{} {}", keys.size() > 1 ? "s" : "", fmt::join(keys, ", ")));
    return all;
  }

 private:
  host::Answer ask(Asked kind, const host::Candidate& candidate, std::vector<host::Need> needs = {}) {
    check_interrupt();
    return code_.ask({kind, index_, candidate, std::move(needs)});
  }

  // Null if the host code refuses it after all, or the kernel has no code for it.
  std::optional<GuessCheck> try_out(const host::Candidate& candidate) {
    const host::Family launches = ask(Asked::easy_launches, candidate).family;
    if (launches.empty()) return std::nullopt;
    try {
      return GuessCheck(subject_, candidate, launches[0], kBriefTries);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool has_spent(std::uint64_t quarters) const { return subject_.steps > subject_.max_steps / 4 * quarters; }

  // The host code may accept types or options for which no kernel is built.
  GuessCheck first_guess() {
    const host::Candidate& first = subject_.op.candidates[0];
    const host::Family launches = ask(Asked::easy_launches, first).family;
    if (launches.empty())
      fail("{}: its host code refuses a shape that it has just accepted", subject_.op.name);
    try {
      return {subject_, first, launches[0], Steering::kMaxTries};
    } catch (const Error& error) {
      if (!contains(error.what(), "has no code for the tiling key")) throw;
      for (const host::Candidate& candidate : ask(Asked::other_keys, first).candidates)
        if (std::optional<GuessCheck> other = try_out(candidate)) return std::move(*other);
      throw;
    }
  }

  GuessCheck best_guess() {
    GuessCheck best = first_guess();
    const host::Candidate first = best.candidate();
    std::vector<host::Candidate> tried{first};
    const auto improves = [&](const host::Candidate& candidate) {
      if (!best.is_misfit() || tried.size() == kMaxGuesses || has_spent(2) ||
          std::ranges::count(tried, candidate) > 0)
        return false;
      tried.push_back(candidate);
      std::optional<GuessCheck> other = try_out(candidate);
      if (!other || !other->is_better_than(best)) return false;
      if (!other->is_misfit()) set_aside(best);
      best = std::move(*other);
      return true;
    };
    if (best.is_too_large())
      for (const host::Candidate& candidate : ask(Asked::smaller, first).candidates) improves(candidate);
    for (const host::Candidate& candidate : subject_.op.candidates) improves(candidate);
    for (bool has_improved = true; has_improved && best.is_misfit();)
      has_improved =
          std::ranges::any_of(ask(Asked::mended, best.candidate(), best.easy().needs).candidates, improves);
    if (best.candidate() == first || best.easy().doubted.empty()) return best;
    return {subject_, best.candidate(), best.trial(), Steering::kMaxTries};
  }

  // That a guessed tensor is too small is no news. Any other fault may be one that a caller can meet.
  void set_aside(const GuessCheck& guess) {
    const Checked& easy = guess.easy();
    const std::vector<Finding>& faults = easy.findings.empty() ? easy.doubted : easy.findings;
    if (!faults.empty() && easy.needs.empty())
      set_aside_.push_back({easy.kernels[0].chosen, faults[0].message, faults[0].location});
  }

  void test_nearby(GuessCheck& guess) {
    std::vector<Finding> suspects = guess.easy().findings;
    std::erase_if(suspects, std::not_fn(may_come_from_shapes));
    if (suspects.empty() || std::ranges::none_of(guess.trial().arguments, &host::Argument::is_guessed))
      return;
    if (!guess.is_snug() && subject_.limits)
      return guess.reject(
          fmt::format("the shapes were guessed, and {} may rule them out; give `--shape`", *subject_.limits));
    for (const host::Candidate& candidate : ask(Asked::nearby, guess.candidate()).candidates) {
      const std::optional<GuessCheck> other = try_out(candidate);
      if (!other || other->is_idle() || other->trial().tiling_key != guess.trial().tiling_key) continue;
      if (std::ranges::any_of(suspects, [&](const Finding& each) { return other->easy().has(each); }))
        continue;
      return guess.reject(fmt::format("the shapes were guessed, and it is not there with {}; give `--shape`",
                                      join(other->easy().kernels[0].chosen, ", ")));
    }
  }

  // Each is one more guess, with no easy size to vouch for it.
  void check_other_keys(const GuessCheck& guess, Checked& all) {
    std::size_t count = 0;
    for (const host::Candidate& candidate : ask(Asked::other_keys, guess.candidate()).candidates) {
      if (count++ == kMaxOtherKeys || has_spent(3)) break;
      const std::optional<GuessCheck> other = try_out(candidate);
      if (!other) continue;
      const Checked& easy = other->easy();
      const bool is_news =
          std::ranges::any_of(easy.findings, [&](const Finding& each) { return !all.has(each); });
      if (is_undecided(easy) || (is_news && std::ranges::any_of(easy.findings, may_come_from_shapes))) {
        set_aside(*other);
        continue;
      }
      subject_.reached_keys.insert(other->trial().tiling_key);
      all.add(easy);
    }
  }

  HostCode& code_;
  std::size_t index_;
  Subject subject_;
  std::vector<SetAside> set_aside_;
};

void refuse_unknown_names(const std::vector<host::Operator>& operators, const Options& options) {
  std::vector<std::string> tensors;
  for (const host::Operator& op : operators)
    tensors.insert(tensors.end(), op.tensors.begin(), op.tensors.end());
  for (const auto& [name, sizes] : options.shapes) {
    if (std::ranges::find(tensors, name) == tensors.end())
      throw Error(fmt::format("--shape: {} has no tensor named {}", operators[0].name, name),
                  "it has " + join(tensors, ", "));
  }
  for (const auto& [name, word] : options.words) {
    const auto has_it = [&](const host::Operator& op) { return std::ranges::count(op.attributes, name) > 0; };
    if (std::ranges::none_of(operators, has_it))
      fail("--set: {} has no attribute named {}", operators[0].name, name);
  }
}

}  // namespace

Checked check_operator(const std::string& folder, const Options& options) {
  for (const char* part : {"op_host", "op_kernel"})
    if (!fs::is_directory(fs::path(folder) / part))
      throw Error(fmt::format("{} is a folder, and has no {} in it", folder, part),
                  "name a kernel's file, or an operator's folder");
  if (!options.runs_host)
    throw Error(fmt::format("{}: checking an operator's folder runs its host code on this machine", folder),
                "allow that with --run-host, or name the kernel's file and give its tiling with --set");
  Options with_folders = options;
  std::vector<std::string>& flags = with_folders.engine.compiler_flags;
  for (const char* part : {"op_host", "op_kernel"})
    flags.push_back("-I" + (fs::path(folder) / part).string());
  const bool is_for_950 = options.engine.target != nullptr && options.engine.target->family == "A5";
  Checkout checkout(folder, flags, is_for_950);
  const HostFiles host_files = find_host_files(folder, options.host_sources, checkout);
  HostCode code(folder, host_files, with_folders);
  const std::vector<host::Operator>& operators = code.operators();
  refuse_unknown_names(operators, options);
  const KernelFiles files(fs::path(folder) / "op_kernel", host_files, checkout, with_folders.engine);

  Checked all;
  std::optional<Error> first_error;
  for (std::size_t i = 0; i < operators.size(); ++i) {
    const host::Operator& op = operators[i];
    try {
      if (op.candidates.empty())
        throw Error(fmt::format("{}: {}: its host code refused every shape that was tried: {}", folder,
                                op.name, op.refusal),
                    fmt::format("give `--shape NAME=AxB` for {}, and `--set NAME=VALUE` for attributes",
                                join(op.tensors, ", ")));
      Subject subject{files, op, find_stated_limits(folder),
                      options.engine.max_steps / std::min(operators.size(), kMaxShares),
                      !options.shapes.empty()};
      all.add(OperatorCheck(code, i, std::move(subject)).run());
    } catch (const Error& error) {
      if (!first_error) first_error = error;
      all.skipped.push_back({fmt::format("the operator {}", op.name), error.what(), {folder}});
      ++all.unlaunched;
    }
  }
  if (all.kernels.empty() && first_error) throw Error(*first_error);
  std::set<fs::path> borrowed(host_files.helpers.begin(), host_files.helpers.end());
  borrowed.insert(host_files.sources.begin() + std::ssize(options.host_sources), host_files.sources.end());
  for (const Includes* includes : {&host_files.includes, &files.includes()})
    for (const auto& [spelling, file] : includes->found) borrowed.insert(file);
  for (const fs::path& file : borrowed)
    if (!is_inside(file, folder)) all.borrowed.push_back(fs::proximate(file));
  return all;
}

}  // namespace kw::check
