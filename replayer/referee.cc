#include "referee.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <set>

#include "base/statistics.h"
#include "captures/perturbation.h"

namespace kw::replayer {
namespace {

using captures::Agreement;
using captures::Comparison;
using captures::Expectation;
using captures::Perturbation;
using captures::Result;

// An edit may differ from the original by this many times its own variation.
constexpr double kNoiseMargin = 4;
constexpr int kRepeats = 3;    // of the original, to learn that variation
constexpr int kPatience = 20;  // times what the original took on the captured inputs
constexpr double kMostNoise = 0.02;
// Such as the rows of a sharp softmax whose winner changes with the rounding.
constexpr double kOutliers = 0.1;
constexpr std::size_t kFewestSamples = 5;
constexpr std::size_t kMostSamples = 60;
constexpr std::chrono::duration<double> kSamplingTime{0.12};
constexpr double kTickNanoseconds = 32;  // of the GPU's timer, so equal samples do not mean no noise
constexpr int kProfiledLaunches = 4;

// The result keeps the worst comparison so far.
bool passes(Result& result, const Comparison& comparison, captures::Inputs inputs, Perturbation kind) {
  if (std::tie(comparison.agreement, comparison.largest_error) >
      std::tie(result.comparison.agreement, result.comparison.largest_error))
    std::tie(result.comparison, result.inputs, result.perturbation) = std::tuple(comparison, inputs, kind);
  return comparison.agreement != Agreement::different;
}

captures::Time summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const double middle = std::max(percentile_of_sorted(samples, 0.5), 1.0);
  const double spread = (percentile_of_sorted(samples, 0.9) - percentile_of_sorted(samples, 0.1)) / 2;
  return {middle, std::max(spread, kTickNanoseconds) / middle};
}

}  // namespace

Referee::Referee(const captures::Job& job, const Gpu& gpu, Stopwatch* stopwatch, Stage& stage)
    : job_(job),
      gpu_(gpu),
      stopwatch_(stopwatch),
      stage_(stage),
      memory_(stage.memory()),
      arguments_(stage.launch().arguments),
      found_(memory_.after.size()) {
  for (const captures::Buffer& buffer : stage.buffers())
    tolerances_.push_back(job.tolerance >= 0 ? job.tolerance : buffer.type->tolerance);
  if (!job.has_trials || !job.perturbs || gpu.is_amd() || job.purpose == captures::Purpose::profile) return;
  // Each of these is copied many times. Pinning would fault their pages in on one core.
  perturbed_ = Plane::copy_of(memory_.before.bytes());
  expected_ = Plane::copy_of(memory_.before.bytes());
  found_.assign(memory_.before.bytes());
  for (const Plane* plane : {&found_, &perturbed_, &expected_}) pins_.push_back(gpu.pin(plane->bytes()));
}

void Referee::run(const Player& player, const Plane& start, const Arguments& arguments) const {
  stage_.set_memory(player, start);
  stage_.launch(player, arguments);
  stage_.read_memory(player, found_);
}

Expectation Referee::expectation(const Plane& start, const Plane& end) const {
  return {stage_.buffers(),        memory_, start, end, tolerances_, &start == &memory_.before,
          job_.sampled_blocks != 0};
}

Comparison Referee::check(const Expectation& expected) const {
  Comparison comparison = compare(expected, found_);
  if (comparison.agreement == Agreement::different) return comparison;
  if (const auto stray = stage_.find_stray_write())
    return {.agreement = Agreement::different, .first = *stray};
  return comparison;
}

std::optional<Result> Referee::judge_original() {
  if (!gpu_.is_amd()) original_ = stage_.load(stage_.cubin(), stage_.launch().symbol, stage_.launch().shape);
  if (!original_) return std::nullopt;
  const auto start = std::chrono::steady_clock::now();
  run(*original_, memory_.before, arguments_);
  seconds_for_original_ =
      1 + kPatience * (std::chrono::steady_clock::now() - start) / std::chrono::seconds(1);
  Result result{.comparison = check(expectation(memory_.before, memory_.after))};
  if (result.comparison.agreement != Agreement::same) {
    const Plane first = Plane::copy_of(found_.bytes());
    for (int again = 0; again < kRepeats; ++again) {
      run(*original_, memory_.before, arguments_);
      const Comparison with_itself = compare(expectation(memory_.before, first), found_);
      result.varies |= with_itself.agreement != Agreement::same;
      for (std::size_t i = 0; i < tolerances_.size() && job_.tolerance < 0; ++i) {
        if (with_itself.errors[i] <= kMostNoise)
          tolerances_[i] = std::max(tolerances_[i], kNoiseMargin * with_itself.errors[i]);
      }
    }
    result.comparison = check(expectation(memory_.before, memory_.after));
  }
  if (stopwatch_ != nullptr && !job_.has_trials) result.times = time({&*original_}).front();
  return result;
}

// Leaves its results in `expected_`. It must stay in bounds and finite, and leftovers must not matter to it.
bool Referee::original_takes(Perturbation kind, const Arguments& arguments) const {
  stage_.set_memory(*original_, perturbed_);
  stage_.launch(*original_, arguments);
  gpu_.wait(seconds_for_original_);
  stage_.read_memory(*original_, expected_);
  if (stage_.find_stray_write() || overflows(stage_.buffers(), memory_, perturbed_, expected_)) return false;
  if (kind == Perturbation::leftovers &&
      compare(expectation(perturbed_, memory_.after), expected_).agreement == Agreement::different)
    return false;
  // Else the trial would find the right values in shared memory, and would need no barrier to read them.
  stage_.set_memory(*original_, memory_.before);
  stage_.launch(*original_);
  gpu_.wait();
  return true;
}

// Whether the original disagrees with itself on the perturbed inputs about as much as the trial does.
bool Referee::is_noise(const Expectation& expected, const Arguments& arguments,
                       const Comparison& of_trial) const {
  for (int again = 0; again < kRepeats; ++again) {
    run(*original_, perturbed_, arguments);
    const Comparison own = compare(expected, found_);
    const bool is_by_rounding =
        of_trial.first.flaw == captures::Flaw::wrong_value && of_trial.largest_error > 0;
    if (own.agreement == Agreement::different ||
        (is_by_rounding && kNoiseMargin * own.largest_error >= of_trial.largest_error))
      return true;
  }
  return false;
}

void Referee::try_perturbed(const Player& player, const std::vector<Perturbation>& unsafe,
                            const Announce& announce, Result& result) const {
  std::set<const captures::Buffer*> varied;
  std::random_device random;
  for (const Perturbation kind : captures::kPerturbations) {
    const auto inputs = perturb(kind, std::uint64_t{random()} << 32 | random(), stage_.launch(),
                                stage_.buffers(), memory_, job_.kept, perturbed_);
    if (!inputs) continue;
    announce(true, kind);
    if (std::ranges::count(unsafe, kind) != 0 || !original_takes(kind, inputs->arguments)) {
      if (kind == Perturbation::scalars) result.unvaried.emplace_back("the float arguments");
      continue;
    }
    announce(false, kind);
    run(player, perturbed_, inputs->arguments);
    Expectation expected = expectation(perturbed_, expected_);
    // A trial that has rounded just as the original does so far has no excuse.
    if (is_rough(kind)) expected.outliers = result.comparison.agreement == Agreement::same ? 0 : kOutliers;
    const Comparison comparison = check(expected);
    if (comparison.agreement == Agreement::different) {
      announce(true, kind);
      if (is_noise(expected, inputs->arguments, comparison)) continue;
    }
    if (!passes(result, comparison, captures::Inputs::perturbed, kind)) return;
    if (stage_.changes_nothing() && std::ranges::equal(perturbed_.bytes(), expected_.bytes())) continue;
    ++result.perturbed_rounds;
    varied.insert(inputs->buffers.begin(), inputs->buffers.end());
  }
  for (const captures::Buffer& buffer : stage_.buffers()) {
    // Without a trace everything counts as read, even the neighbours that no argument points to.
    const bool is_input = memory_.is_traced()
                              ? buffer.read_bytes != 0
                              : buffer.written_bytes == 0 && buffer.name.starts_with("argument");
    if (is_input && !varied.contains(&buffer)) result.unvaried.push_back(buffer.name);
  }
}

Player Referee::load(const captures::Trial& trial) const {
  std::optional<Player> player =
      stage_.load(trial.image.empty() ? stage_.cubin() : read_file(trial.image), trial.symbol, trial.shape);
  if (!player) fail("its code is not for this {}", gpu_.name());
  return std::move(*player);
}

Result Referee::judge(const captures::Trial& trial, const std::vector<Perturbation>& unsafe,
                      const Announce& announce) {
  announce(false, Perturbation::none);
  const Player player = load(trial);
  run(player, memory_.before, arguments_);
  const Expectation captured = expectation(memory_.before, memory_.after);
  Result result{.comparison = check(captured)};
  if (result.comparison.agreement != Agreement::different && original_ && job_.perturbs)
    try_perturbed(player, unsafe, announce, result);
  if (result.comparison.agreement == Agreement::different || stopwatch_ == nullptr) return result;
  announce(false, Perturbation::none);
  const std::vector<captures::Times> times = original_ ? time({&*original_, &player}) : time({&player});
  stage_.read_memory(player, found_);
  if (!passes(result, check(captured), captures::Inputs::timed, Perturbation::none)) return result;
  result.times = times.back();
  if (original_) result.original_times = times.front();
  return result;
}

// The players take turns, so that a drifting clock slows all alike. The last of them launches last.
std::vector<captures::Times> Referee::time(const std::vector<const Player*>& players) {
  const Range flush{gpu_.allocate(2 * gpu_.cache_bytes()), 2 * gpu_.cache_bytes()};
  stage_.set_memory(*players.back(), memory_.before);
  std::vector<captures::Times> times(players.size());
  for (const bool is_cold : {true, false}) {
    std::vector<std::size_t> owners;
    const std::vector<double> samples = stopwatch_->time([&](const Stopwatch::Timed& timed) {
      owners.clear();
      const auto deadline = std::chrono::steady_clock::now() + kSamplingTime;
      for (std::size_t turn = 0; turn <= kMostSamples; ++turn) {
        for (std::size_t i = 0; i < players.size(); ++i) {
          // A warm launch follows one of its own, which leaves its code and its data in the caches.
          for (int launch = is_cold || players.size() == 1 ? 1 : 0; launch < 2; ++launch) {
            stage_.rewind(*players[i]);
            if (is_cold) gpu_.fill(flush, 0);
            timed([&] { stage_.launch(*players[i]); });
            owners.push_back(turn != 0 && launch == 1 ? i : players.size());
          }
        }
        if (turn % kFewestSamples != 0) continue;
        gpu_.wait();
        if (turn != 0 && std::chrono::steady_clock::now() > deadline) break;
      }
    });
    for (std::size_t i = 0; i < players.size(); ++i) {
      std::vector<double> own;
      for (std::size_t sample = 0; sample < samples.size(); ++sample) {
        if (owners[sample] == i) own.push_back(samples[sample]);
      }
      (is_cold ? times[i].cold : times[i].warm) = summarise(std::move(own));
    }
  }
  gpu_.free(flush.address);
  return times;
}

void Referee::launch_for_profiler(const captures::Trial* trial) {
  const Player player = load(
      trial != nullptr ? *trial
                       : captures::Trial{.symbol = stage_.launch().symbol, .shape = stage_.launch().shape});
  stage_.set_memory(player, memory_.before);
  for (int launch = 0; launch < kProfiledLaunches; ++launch) {
    stage_.rewind(player);
    stage_.launch(player);
  }
  gpu_.wait();
}

}  // namespace kw::replayer
