#include "referee.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "base/statistics.h"
#include "captures/perturbation.h"

namespace kw::replayer {
namespace {

using captures::Agreement;
using captures::Comparison;
using captures::Result;

constexpr double kNoiseMargin =
    4;  // an edit may differ from the original by this many times its own variation
constexpr double kMostNoise = 0.02;
constexpr std::size_t kFewestSamples = 5;
constexpr std::size_t kMostSamples = 60;
constexpr std::chrono::duration<double> kSamplingTime{0.12};
constexpr int kProfiledLaunches = 4;

captures::Time summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const double middle = std::max(percentile_of_sorted(samples, 0.5), 1.0);
  return {middle, (percentile_of_sorted(samples, 0.9) - percentile_of_sorted(samples, 0.1)) / 2 / middle};
}

}  // namespace

Referee::Referee(const captures::Job& job, const Gpu& gpu, Stopwatch* stopwatch, Stage& stage)
    : job_(job),
      gpu_(gpu),
      stopwatch_(stopwatch),
      stage_(stage),
      memory_(stage.memory()),
      found_(memory_.after.size()) {
  for (const captures::Buffer& buffer : stage.buffers())
    tolerances_.push_back(job.tolerance >= 0 ? job.tolerance : buffer.type->tolerance);
}

void Referee::run(Player& player, const Plane& start, const Plane& end) const {
  stage_.set_memory(player, start);
  stage_.launch(player);
  stage_.read_memory(player, end);
}

Comparison Referee::compare(const Plane& start, const Plane& end) const {
  return captures::compare({stage_.buffers(), memory_, start, end, tolerances_, &start == &memory_.before,
                            job_.sampled_blocks != 0},
                           found_);
}

Comparison Referee::check(const Plane& start, const Plane& end) const {
  Comparison comparison = compare(start, end);
  if (comparison.agreement == Agreement::different) return comparison;
  if (const auto stray = stage_.find_stray_write())
    return {.agreement = Agreement::different, .first = *stray};
  return comparison;
}

std::optional<Result> Referee::judge_original() {
  if (!gpu_.is_amd()) original_ = stage_.load(stage_.cubin(), stage_.launch().symbol, stage_.launch().shape);
  if (!original_) return std::nullopt;
  run(*original_, memory_.before, found_);
  Result result{.comparison = check(memory_.before, memory_.after)};
  if (result.comparison.agreement != Agreement::same) {
    const Plane first = Plane::copy_of(found_.bytes());
    for (int again = 0; again < 3; ++again) {
      run(*original_, memory_.before, found_);
      const Comparison with_itself = compare(memory_.before, first);
      result.varies |= with_itself.agreement != Agreement::same;
      for (std::size_t i = 0; i < tolerances_.size() && job_.tolerance < 0; ++i) {
        if (with_itself.errors[i] <= kMostNoise)
          tolerances_[i] = std::max(tolerances_[i], kNoiseMargin * with_itself.errors[i]);
      }
    }
    result.comparison = check(memory_.before, memory_.after);
  }
  if (stopwatch_ != nullptr && !job_.has_trials) result.times = time({&*original_}).front();
  return result;
}

// The round is dropped unless the original takes the new inputs well: it stays in bounds, makes no new
// infinities or NaNs, and gives one answer twice.
void Referee::add_perturbed_round(std::uint8_t round) {
  if (!original_) return;
  Round made{Plane::copy_of(memory_.before.bytes()), Plane(found_.size())};
  std::random_device random;
  const std::uint64_t seed = std::uint64_t{random()} << 32 | random();
  if (!perturb(made.start, stage_.buffers(), memory_, captures::kPerturbations[round - 1], seed)) return;
  run(*original_, made.start, made.end);
  const std::uint64_t non_finite = count_non_finite(stage_.buffers(), memory_, made.end);
  if (non_finite != 0 && non_finite > count_non_finite(stage_.buffers(), memory_, memory_.after)) return;
  run(*original_, made.start, found_);
  if (check(made.start, made.end).agreement != Agreement::different) rounds_.push_back(std::move(made));
}

Player Referee::load(const captures::Trial& trial) const {
  std::optional<Player> player =
      stage_.load(trial.image.empty() ? stage_.cubin() : read_file(trial.image), trial.symbol, trial.shape);
  if (!player) fail("its code is not for this {}", gpu_.name());
  return std::move(*player);
}

Result Referee::judge(const captures::Trial& trial) {
  Player player = load(trial);
  run(player, memory_.before, found_);
  Result result{.comparison = check(memory_.before, memory_.after)};
  const auto passes = [&](captures::Inputs inputs, const Plane& start, const Plane& end) {
    const Comparison comparison = check(start, end);
    if (std::tie(comparison.agreement, comparison.largest_error) >
        std::tie(result.comparison.agreement, result.comparison.largest_error))
      std::tie(result.comparison, result.inputs) = std::pair(comparison, inputs);
    return comparison.agreement != Agreement::different;
  };
  if (result.comparison.agreement == Agreement::different) return result;
  for (const Round& round : rounds_) {
    run(player, round.start, found_);
    if (!passes(captures::Inputs::perturbed, round.start, round.end)) return result;
    ++result.perturbed_rounds;
  }
  if (stopwatch_ == nullptr) return result;
  const std::vector<captures::Times> times = original_ ? time({&*original_, &player}) : time({&player});
  stage_.read_memory(player, found_);
  if (!passes(captures::Inputs::timed, memory_.before, memory_.after)) return result;
  result.times = times.back();
  if (original_) result.original_times = times.front();
  return result;
}

// The players take turns, so that a drifting clock slows all alike. The last of them launches last.
std::vector<captures::Times> Referee::time(const std::vector<Player*>& players) {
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
  Player player = load(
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
