// Judges kernels on one stage. A trial passes three tests, and is timed between the second and the third:
//
//   captured inputs    its results are those that the program got, with every output poisoned beforehand
//   perturbed inputs   its results are those that the original gets here
//   timed launches     the last one's results are right too, so it did the work that was timed
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "stage.h"
#include "stopwatch.h"

namespace kw::replayer {

class Referee {
 public:
  // Told whose turn it is on which inputs, so that a fault is laid at the right door.
  using Announce = std::function<void(bool is_original, captures::Perturbation)>;

  // `stopwatch` is null if nothing is to be timed.
  Referee(const captures::Job& job, const Gpu& gpu, Stopwatch* stopwatch, Stage& stage);

  // Learns how much the original varies by itself. Nothing if it cannot run on this GPU.
  std::optional<captures::Result> judge_original();
  captures::Result judge(const captures::Trial& trial, const std::vector<captures::Perturbation>& unsafe,
                         const Announce& announce);
  void launch_for_profiler(const captures::Trial* trial);

 private:
  using Arguments = std::vector<std::string>;

  Player load(const captures::Trial& trial) const;
  void run(const Player& player, const Plane& start, const Arguments& arguments) const;
  captures::Expectation expectation(const Plane& start, const Plane& end) const;
  captures::Comparison check(const captures::Expectation& expected) const;
  bool original_takes(captures::Perturbation kind, const Arguments& arguments) const;
  bool is_noise(const captures::Expectation& expected, const Arguments& arguments,
                const captures::Comparison& of_trial) const;
  void try_perturbed(const Player& player, const std::vector<captures::Perturbation>& unsafe,
                     const Announce& announce, captures::Result& result) const;
  std::vector<captures::Times> time(const std::vector<const Player*>& players);

  const captures::Job& job_;
  const Gpu& gpu_;
  Stopwatch* stopwatch_;
  Stage& stage_;
  const captures::Memory& memory_;
  const Arguments& arguments_;
  std::optional<Player> original_;
  unsigned seconds_for_original_ = 1;  // on perturbed inputs, which may send it into an endless loop
  std::vector<double> tolerances_;
  Plane found_;
  Plane perturbed_;  // one set of inputs at a time, and what the original makes of it
  Plane expected_;
  std::vector<std::shared_ptr<void>> pins_;
};

}  // namespace kw::replayer
