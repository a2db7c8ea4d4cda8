// Checks the launches of one guess at an operator's shapes.
//
// A kernel that goes past a tensor whose shape we guessed may only show that the guess is wrong. So that
// counts as a fault only if the guess fitted exactly at the easy size. Otherwise the tensor is made as large
// as the kernel needs, provided that the host code makes the same launch whatever its size.
#pragma once

#include "commands/check/launch.h"
#include "commands/check/steering.h"

namespace kw::check {

// What the guesses at one operator share.
struct Subject {
  const KernelFiles& files;
  const ascend::host::Operator& op;
  std::optional<std::string> limits;  // where its pages state some
  std::uint64_t max_steps = 0;        // for all its checks together
  bool has_shapes = false;            // the user gave some
  std::uint64_t steps = 0;
  Steering steering;
  std::set<std::int64_t> tiling_keys;  // all that the kernel has code for
  std::set<std::int64_t> reached_keys;
};

class GuessCheck {
 public:
  // Checks `easy`, the first launch of the guess, with up to `max_tries` contents.
  GuessCheck(Subject& subject, ascend::host::Candidate candidate, ascend::host::Trial easy,
             std::size_t max_tries);

  const ascend::host::Candidate& candidate() const { return candidate_; }
  const ascend::host::Trial& trial() const { return trial_; }
  const Checked& easy() const { return easy_; }

  // It left the kernel nothing to do.
  bool is_idle() const { return is_idle_; }
  // The budget was spent on it.
  bool is_too_large() const;
  // The kernel speaks against it, in a way that another guess may mend.
  bool is_misfit() const;
  bool is_better_than(const GuessCheck& other) const;
  // Whether the kernel used each guessed tensor to its very end, and nothing else was guessed.
  bool fits_exactly() const;
  // Whether the kernel used the whole of each guessed tensor, apart from those that steer it.
  bool is_snug() const { return is_snug_; }
  void reject(std::string why);

  // With the other sizes and types.
  Checked finish(const ascend::host::Family& family);

 private:
  Checked check_trial(const ascend::host::Trial& trial, std::size_t launches, std::size_t max_tries);
  Checked check_once(const ascend::host::Trial& trial, const PreparedLaunch& launch,
                     ascend::CheckOptions engine);
  void judge_easy(const ascend::host::Trial& trial, const PreparedLaunch& launch, Checked& checked);
  void judge_awkward(Checked& checked) const;

  Subject* subject_;
  ascend::host::Candidate candidate_;
  ascend::host::Trial trial_;
  std::set<std::string> fitted_;
  bool is_confirmed_ = false;  // the easy size of this type is clean
  bool is_snug_ = false;       // and has no guessed tensor that the kernel uses only a part of
  std::string objection_;      // why the easy size of this type speaks against the guess
  bool is_idle_ = false;
  Checked easy_;
};

}  // namespace kw::check
