#include "commands/check/guess.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "base/text.h"

namespace kw::check {
namespace {

namespace host = ascend::host;

constexpr std::size_t kMaxShapesShown = 4;
constexpr std::int64_t kFractalFormat = 29;
constexpr std::uint32_t kFirstPaths = 4;
constexpr std::int64_t kMaxGrownBytes = std::int64_t{1} << 31;
// With no shape given, one launch gets at most the first part of the budget, and at least the second.
constexpr std::uint64_t kLargestShare = 10;
constexpr std::uint64_t kSmallestShare = 200;
// The search for its contents gets about this part.
constexpr std::uint64_t kShareForContents = 5;
constexpr std::size_t kFewestTries = 6;

// The first axis that is no batch of one or two.
std::int64_t rows_of(const host::Trial& trial) {
  for (const host::Argument& argument : trial.arguments)
    for (const std::int64_t size : argument.shape)
      if (size > 2) return size;
  return 1;
}

bool is_in_doubt(const host::Argument& tensor) {
  return tensor.is_guessed && tensor.growth != host::Growth::is_refused;
}

bool has_guessed_shapes(const host::Trial& trial) {
  return std::ranges::any_of(trial.arguments, [](const host::Argument& each) {
    return each.is_guessed && each.form != host::Form::absent;
  });
}

const host::Argument* in_another_format(const host::Trial& trial, const host::Trial& first) {
  for (std::size_t i = 0; i < std::min(trial.arguments.size(), first.arguments.size()); ++i)
    if (trial.arguments[i].format_code != first.arguments[i].format_code &&
        (trial.arguments[i].format_code == kFractalFormat || trial.is_amiss != first.is_amiss))
      return &trial.arguments[i];
  return nullptr;
}

// It ran to its end and did nothing, which is not the same as stopping where it could not be followed.
bool does_nothing(const Checked& checked) {
  return !checked.kernels[0].summary.is_examined && checked.findings.empty() && checked.skipped.size() == 1 &&
         checked.skipped[0].what == "the whole kernel";
}

bool is_clean(const Checked& checked) { return checked.findings.empty() && checked.skipped.empty(); }

bool is_only_too_large(const Checked& checked) {
  return is_undecided(checked) && !checked.kernels[0].chosen.empty() &&
         std::ranges::all_of(checked.skipped, [](const Skipped& each) {
           return each.what.starts_with("the kernel from block");
         });
}

bool rests_on_data(const Finding& finding) {
  return std::ranges::any_of(finding.evidence,
                             [](const Evidence& each) { return each.text.starts_with("with data that"); });
}

const ascend::TensorUse* use_of(const ascend::KernelSummary& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.tensors, name, &ascend::TensorUse::name);
  return found == kernel.tensors.end() ? nullptr : &*found;
}

// A tensor that is changed in place counts once. Where the host code never looks at a tensor's type, the one
// that the kernel reads it as is the right one.
host::Trial as_the_kernel_sees(host::Trial trial, const PreparedLaunch& launch,
                               const ascend::KernelSummary& kernel) {
  for (std::size_t i = 0; i < trial.arguments.size(); ++i) {
    host::Argument& tensor = trial.arguments[i];
    const ascend::TensorUse* use = use_of(kernel, launch.parameters[i]);
    if (std::ranges::count(std::span(launch.parameters).first(i), launch.parameters[i]) > 0)
      tensor.form = host::Form::absent;
    if (!tensor.has_any_type || use == nullptr || use->elements_reached == 0) continue;
    const std::int64_t size = use->bytes_reached / use->elements_reached;
    const std::int64_t count =
        std::reduce(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1}, std::multiplies());
    if (size < 2 || size * count == tensor.bytes || tensor.bytes % count != 0) continue;
    tensor.bytes = size * count;
    tensor.type = fmt::format("b{}", 8 * size);
  }
  return trial;
}

void doubt_all(Checked& checked, const std::string& why) {
  checked.doubt([](const Finding&) { return true; }, why);
}

std::string was_guessed(std::string_view tensors) {
  return fmt::format("the shape of `{}` was guessed; give `--shape`", tensors);
}

}  // namespace

GuessCheck::GuessCheck(Subject& subject, host::Candidate candidate, host::Trial easy, std::size_t max_tries)
    : subject_(&subject),
      candidate_(std::move(candidate)),
      trial_(std::move(easy)),
      easy_(check_trial(trial_, 2, max_tries)) {
  const ascend::KernelSummary& kernel = easy_.kernels[0].summary;
  if (is_clean(easy_) && (has_guessed_shapes(trial_) || !trial_.assumed.empty()) &&
      std::ranges::none_of(kernel.tensors, &ascend::TensorUse::is_written)) {
    easy_.skipped.push_back({"the kernel's work",
                             "it writes nothing with the values that were chosen; give `--shape` and `--set`",
                             {kernel.file, kernel.line}});
    easy_.kernels[0].summary.complete = is_confirmed_ = false;
    is_idle_ = true;
  }
  is_idle_ |= does_nothing(easy_);
}

bool GuessCheck::is_too_large() const {
  const ascend::KernelSummary& kernel = easy_.kernels[0].summary;
  return !subject_->has_shapes && kernel.blocks_checked != kernel.blocks;
}

bool GuessCheck::is_misfit() const {
  if (!is_undecided(easy_)) return false;
  const auto is_of_a_size = [](const Finding& each) {
    return each.rule == "check.misaligned" || each.rule == "check.capacity";
  };
  const bool divides_by_zero = std::ranges::any_of(
      easy_.skipped, [](const Skipped& each) { return each.what.starts_with("the arithmetic"); });
  return is_idle_ || is_too_large() || divides_by_zero || (!easy_.doubted.empty() && !easy_.needs.empty()) ||
         std::ranges::any_of(easy_.doubted, is_of_a_size);
}

bool GuessCheck::is_better_than(const GuessCheck& other) const {
  const auto used = [](const GuessCheck& guess) {
    return std::ranges::count(guess.easy_.kernels[0].summary.tensors, true, &ascend::TensorUse::is_used);
  };
  const auto badness = [](const GuessCheck& guess) {
    const Checked& easy = guess.easy_;
    return std::tuple(guess.is_idle_, guess.is_misfit(), easy.needs.size(), easy.doubted.size(),
                      easy.skipped.size());
  };
  // A guess that makes the kernel do less is no better for having fewer faults.
  const bool covers_less = candidate_.is_plain && fitted_.size() < other.fitted_.size();
  return !covers_less && used(*this) >= used(other) && badness(*this) < badness(other);
}

bool GuessCheck::fits_exactly() const {
  const auto guessed = std::ranges::count_if(trial_.arguments, [](const host::Argument& each) {
    return is_in_doubt(each) && each.form != host::Form::absent;
  });
  return candidate_.is_plain && trial_.assumed.empty() && std::ssize(fitted_) == guessed;
}

void GuessCheck::reject(std::string why) {
  objection_ = std::move(why);
  doubt_all(easy_, objection_);
}

Checked GuessCheck::finish(const host::Family& family) {
  Checked all;
  all.add(easy_);
  subject_->reached_keys.insert(trial_.tiling_key);
  const bool is_futile = easy_.findings.empty() ? !easy_.doubted.empty() || is_idle_ : !is_snug_;
  for (std::size_t i = 1; i < family.size(); ++i) {
    const host::Trial& trial = family[i];
    // They would be as wrong, and other types would be as undecided.
    if (is_futile || (is_undecided(easy_) && trial.is_easy && !family[i - 1].is_easy)) {
      const ascend::KernelSummary& kernel = easy_.kernels[0].summary;
      all.skipped.push_back(
          {"the other sizes and types", "the first launch is not clean", {kernel.file, kernel.line}});
      break;
    }
    // A tensor in another format has other axes, which were not guessed for it.
    if (const host::Argument* tensor = in_another_format(trial, trial_);
        tensor != nullptr && is_in_doubt(*tensor)) {
      const std::string text = fmt::format("`{}` in its other formats", tensor->name);
      if (std::ranges::count(all.left_out, text) == 0) all.left_out.push_back(text);
      continue;
    }
    check_interrupt();
    Checked checked = check_trial(trial, family.size(), Steering::kMaxTries);
    // A size that we chose, and that is merely too large to follow, is named among what was not examined.
    if (!trial.is_easy && is_only_too_large(checked)) {
      const std::string text = fmt::format("{}, which passes `--max-steps`", checked.kernels[0].chosen.at(0));
      if (std::ranges::count(all.left_out, text) == 0) all.left_out.push_back(text);
      continue;
    }
    // An awkward size may leave it no work.
    if (!trial.is_easy && does_nothing(checked)) continue;
    subject_->reached_keys.insert(trial.tiling_key);
    all.add(std::move(checked));
  }
  return all;
}

Checked GuessCheck::check_trial(const host::Trial& trial, std::size_t launches, std::size_t max_tries) {
  PreparedLaunch launch = subject_->files.launch_of(subject_->op, trial);
  subject_->tiling_keys.insert(launch.tiling_keys.begin(), launch.tiling_keys.end());
  const std::uint64_t whole = subject_->max_steps;
  const std::uint64_t left = whole - std::min(subject_->steps, whole);
  launch.engine.max_steps =
      1 + (subject_->has_shapes ? whole / launches
                                : std::clamp(left, whole / kSmallestShare, whole / kLargestShare));

  const Steering::Check check = [&](const ascend::CheckOptions& engine) {
    return check_once(trial, launch, engine);
  };
  // Open contents can make paths without end, so they get the whole budget only if none will be chosen.
  ascend::CheckOptions brief = launch.engine;
  brief.max_paths = std::min(brief.max_paths, kFirstPaths);
  Checked checked = check(brief);
  const ascend::KernelSummary& open = checked.kernels[0].summary;
  // Lengths and indices must agree with the shapes, and open ones need not.
  if (!open.steering.empty()) checked.doubt(rests_on_data, "it needs contents that no caller may give");
  if (open.paths == kFirstPaths && !open.complete && (open.faulty || open.steering.empty()))
    checked = check(launch.engine);
  const std::uint64_t steps_for_a_try =
      std::max(checked.kernels[0].summary.steps / kFirstPaths, std::uint64_t{1});
  if (!subject_->has_shapes)
    max_tries = std::clamp<std::uint64_t>(whole / kShareForContents / steps_for_a_try,
                                          std::min(max_tries, kFewestTries), max_tries);
  checked = subject_->steering.choose(std::move(checked), launch.engine, check, rows_of(trial), max_tries);
  trial.is_easy ? judge_easy(trial, launch, checked) : judge_awkward(checked);
  // The host code fills UB up to what CANN's library is said to leave.
  if (std::ranges::any_of(trial.assumed,
                          [](const std::string& each) { return each.ends_with("of our own"); }))
    checked.doubt([](const Finding& each) { return each.rule == "check.capacity"; },
                  "the host code sized it by an answer that CANN would give, and that we made up");
  if (trial.is_amiss && has_guessed_shapes(trial))
    doubt_all(checked, "the host code reads an axis that the guessed shapes lack; give `--shape`");
  if (!objection_.empty()) doubt_all(checked, objection_);
  return checked;
}

void GuessCheck::judge_easy(const host::Trial& given, const PreparedLaunch& launch, Checked& checked) {
  const ascend::KernelSummary& kernel = checked.kernels[0].summary;
  const host::Trial trial = as_the_kernel_sees(given, launch, kernel);
  is_confirmed_ = is_clean(checked);
  is_snug_ = true;
  objection_.clear();
  for (std::size_t i = 0; i < trial.arguments.size(); ++i) {
    const host::Argument& tensor = trial.arguments[i];
    if (!tensor.is_guessed || tensor.form == host::Form::absent) continue;
    const ascend::TensorUse* use = use_of(kernel, launch.parameters[i]);
    if (use != nullptr && is_in_doubt(tensor) && use->bytes_reached == tensor.bytes)
      fitted_.insert(use->name);
    is_snug_ &=
        use == nullptr || !use->is_used || use->is_read_by_scalar || use->bytes_reached >= tensor.bytes;
    // Host code seldom checks that a size is one that the kernel was written for, or the axes of NZ.
    const bool is_unfit = kernel.rules.contains("check.misaligned") ||
                          kernel.rules.contains("check.capacity") ||
                          (is_in_doubt(tensor) && tensor.format_code == kFractalFormat && kernel.faulty &&
                           std::ranges::any_of(checked.findings, may_come_from_shapes));
    if (is_unfit && objection_.empty()) objection_ = was_guessed(tensor.name);
  }
  // Which core touches which bytes of GM follows from how the tensors are laid out.
  if (!is_snug_ && objection_.empty() && std::ranges::any_of(checked.findings, is_between_cores))
    objection_ = "the shapes were guessed, and the kernel uses only a part of them; give `--shape`";
}

// A stray address can cause any other fault.
void GuessCheck::judge_awkward(Checked& checked) const {
  if (std::ranges::none_of(checked.findings, may_come_from_shapes)) return;
  if (!is_confirmed_)
    doubt_all(checked, "the shapes were guessed, and the easy size is not clean either");
  else if (!is_snug_)
    doubt_all(checked, "the shapes were guessed, and the kernel uses only a part of them; give `--shape`");
  else if (subject_->limits)
    doubt_all(checked, fmt::format("that is with {}, which {} may rule out; give `--shape`",
                                   checked.kernels[0].chosen.at(0), *subject_->limits));
}

Checked GuessCheck::check_once(const host::Trial& given, const PreparedLaunch& launch,
                               ascend::CheckOptions engine) {
  const auto run = [&] {
    if (!subject_->has_shapes && subject_->steps > subject_->max_steps)
      engine.max_steps = std::min(engine.max_steps, 1 + subject_->max_steps / kSmallestShare);
    ascend::CheckResult result = ascend::check_kernels(launch.text, launch.file, engine);
    subject_->steps += result.kernels.at(0).steps;
    return result;
  };
  ascend::CheckResult result = run();
  const host::Trial trial = as_the_kernel_sees(given, launch, result.kernels[0]);
  for (std::size_t i = 0; i < trial.arguments.size(); ++i)
    if (trial.arguments[i].bytes != given.arguments[i].bytes)
      engine.bytes[launch.parameters[i]] = trial.arguments[i].bytes;
  std::vector<std::string> chosen;
  std::vector<std::string> misfits;
  std::vector<host::Need> needs;
  bool has_grown = engine.bytes != launch.engine.bytes;
  for (std::size_t i = 0; i < trial.arguments.size(); ++i) {
    const host::Argument& tensor = trial.arguments[i];
    if (tensor.name.empty() || tensor.form == host::Form::absent) continue;
    const ascend::TensorUse* use = use_of(result.kernels[0], launch.parameters[i]);
    const bool is_passed = use != nullptr && use->bytes_reached > tensor.bytes && is_in_doubt(tensor) &&
                           !fitted_.contains(use->name);
    // A little too much is what a real overrun looks like.
    const bool is_too_small = is_passed && use->bytes_reached < kMaxGrownBytes &&
                              (use->is_read_by_scalar || 4 * use->bytes_reached >= 5 * tensor.bytes);
    const bool grows = is_too_small && tensor.growth == host::Growth::is_ignored;
    if (grows) {
      engine.bytes[use->name] = use->bytes_reached;
      chosen.push_back(fmt::format("{}={} bytes", tensor.name, use->bytes_reached));
    } else if (tensor.is_guessed || chosen.size() < kMaxShapesShown) {
      chosen.push_back(fmt::format("{}={}[{}]", tensor.name, tensor.type, fmt::join(tensor.shape, "x")));
    }
    has_grown |= grows;
    if (!is_passed || (grows && use->is_read_by_scalar)) continue;
    misfits.push_back(tensor.name);
    if (is_too_small)
      needs.push_back({tensor.name, (use->bytes_reached - 1) / std::max<std::int64_t>(tensor.bytes, 1) + 1});
  }
  Checked checked(has_grown ? run() : std::move(result));
  chosen.insert(chosen.end(), trial.assumed.begin(), trial.assumed.end());
  checked.note(chosen);
  if (!misfits.empty()) doubt_all(checked, was_guessed(join(misfits, "`, `")));
  if (!checked.doubted.empty()) checked.needs = std::move(needs);
  return checked;
}

}  // namespace kw::check
