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
  // `stopwatch` is null if nothing is to be timed.
  Referee(const captures::Job& job, const Gpu& gpu, Stopwatch* stopwatch, Stage& stage);

  // Learns how much the original varies by itself. Nothing if it cannot run on this GPU.
  std::optional<captures::Result> judge_original();
  // Rounds count from 1.
  void add_perturbed_round(std::uint8_t round);
  captures::Result judge(const captures::Trial& trial);
  void launch_for_profiler(const captures::Trial* trial);

 private:
  struct Round {
    Plane start;
    Plane end;
  };

  Player load(const captures::Trial& trial) const;
  void run(Player& player, const Plane& start, const Plane& end) const;
  captures::Comparison compare(const Plane& start, const Plane& end) const;
  captures::Comparison check(const Plane& start, const Plane& end) const;
  std::vector<captures::Times> time(const std::vector<Player*>& players);

  const captures::Job& job_;
  const Gpu& gpu_;
  Stopwatch* stopwatch_;
  Stage& stage_;
  const captures::Memory& memory_;
  std::optional<Player> original_;
  std::vector<double> tolerances_;
  std::vector<Round> rounds_;
  Plane found_;
};

}  // namespace kw::replayer
