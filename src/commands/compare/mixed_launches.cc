// One kernel and launch shape may do unlike amounts of work: a short job and a long one, or a
// sequence that grows. That spread is the same in both runs, so it is no noise, and must not hide a
// change. Launches are compared with their like: by their length, or else by their place in the run.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "base/statistics.h"
#include "base/text.h"
#include "commands/compare/comparison.h"

namespace kw::compare {
namespace {

// Launches are of two jobs if nothing lies between their durations, and they are this far apart.
constexpr double kGapBetweenJobs = 1.5;
constexpr double kLeastGapNs = 1000;
// A few launches apart from the rest are strays, such as a cold start or preemptions, unless they have a good
// share of the time and are far longer than those would be.
constexpr std::size_t kFewestLaunchesOfAJob = 3;
constexpr double kLeastShareOfAJob = 0.1;
constexpr double kLeastLengthOfARareJob = 10;  // in medians
// What is assumed of a job that ran once.
constexpr double kSpreadOfALoneLaunch = 0.1;
// Two runs have the same mix if it moves their mean by less than this.
constexpr double kSameMix = 0.005;
constexpr std::size_t kFewestLaunchesInOrder = 6;

double square(double value) { return value * value; }
double sum_of(Samples samples) { return std::accumulate(samples.begin(), samples.end(), 0.0); }

struct Mix {
  std::vector<Moments> jobs;  // the shortest first
  Moments without_the_mix;    // of all launches, with only the spread within jobs
};

Mix find_jobs(Samples durations) {
  std::vector<double> sorted(durations.begin(), durations.end());
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const double total = sum_of(sorted);
  const double usual = percentile_of_sorted(sorted, 0.5);
  const auto is_gap = [](double a, double b) { return b >= a * kGapBetweenJobs && b - a >= kLeastGapNs; };
  Mix mix;
  double variance_of_total = 0;
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto last = std::adjacent_find(first, sorted.end(), is_gap);
    if (last != sorted.end()) ++last;
    const Samples group(std::exchange(first, last), last);
    const Moments job = moments_of(group);
    const bool are_few =
        job.count < kFewestLaunchesOfAJob || static_cast<double>(job.count) < kLeastShareOfAJob * count;
    const bool are_strays =
        are_few && (sum_of(group) < kLeastShareOfAJob * total || job.mean < kLeastLengthOfARareJob * usual);
    const double spread = are_strays       ? job.mean
                          : job.count == 1 ? job.mean * kSpreadOfALoneLaunch
                                           : job.standard_deviation;
    variance_of_total += static_cast<double>(job.count) * square(spread);
    if (!are_strays) mix.jobs.push_back(job);
  }
  mix.without_the_mix = {sorted.size(), total / count, std::sqrt(variance_of_total / count)};
  return mix;
}

// Whether the old jobs, in the new numbers, would have had the old mean.
bool keeps_its_mix(const std::vector<Job>& jobs) {
  const auto mean_in_numbers = [&](Moments Job::* side) {
    double total = 0;
    double count = 0;
    for (const Job& job : jobs) {
      total += job.old_ns.mean * static_cast<double>((job.*side).count);
      count += static_cast<double>((job.*side).count);
    }
    return total / count;
  };
  return std::abs(mean_in_numbers(&Job::new_ns) / mean_in_numbers(&Job::old_ns) - 1) < kSameMix;
}

void judge_by_job(Samples old_ns, Samples new_ns, Pair& pair) {
  const Mix before = find_jobs(old_ns);
  const Mix after = find_jobs(new_ns);
  if (before.jobs.size() < 2 || before.jobs.size() != after.jobs.size()) return;
  for (std::size_t i = 0; i < before.jobs.size(); ++i)
    pair.jobs.push_back({before.jobs[i], after.jobs[i], judge_times(before.jobs[i], after.jobs[i])});

  const auto some_job_is = [&](Outcome outcome) {
    return std::ranges::any_of(pair.jobs, [&](const Job& job) { return job.judgement.outcome == outcome; });
  };
  Judgement& judgement = pair.judgement;
  if (keeps_its_mix(pair.jobs)) {
    judgement = judge_times(before.without_the_mix, after.without_the_mix);
    judgement.basis += fmt::format(", in {} of unlike length", count_of(pair.jobs.size(), "job"));
  } else if (judgement.outcome == Outcome::faster && some_job_is(Outcome::slower) &&
             !some_job_is(Outcome::faster)) {
    judgement.outcome = Outcome::inconclusive;
    judgement.basis = "the mean fell only because more of the launches are short ones";
  }
}

// A program that is run twice gives its n-th launch the same work both times. The noise is then how far the
// ratio moves as each such pair is left out (the jackknife), so that one cold start cannot carry it.
void judge_in_order(Samples old_ns, Samples new_ns, Pair& pair) {
  if (old_ns.size() != new_ns.size() || old_ns.size() < kFewestLaunchesInOrder) return;
  const Moments before = moments_of(old_ns);
  const Moments after = moments_of(new_ns);
  const double old_total = sum_of(old_ns);
  const double new_total = sum_of(new_ns);
  std::vector<double> ratios(old_ns.size());
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    if (old_ns[i] >= old_total) return;
    ratios[i] = (new_total - new_ns[i]) / (old_total - old_ns[i]);
  }
  const double noise = standard_deviation(ratios) * static_cast<double>(ratios.size() - 1) * before.mean;
  if (noise >= after.standard_deviation / 2) return;  // the order says little about the work
  pair.judgement = judge_times({before.count, before.mean, 0}, {after.count, after.mean, noise});
  pair.judgement.basis += ", each compared with the launch at its place in the other run";
}

}  // namespace

void judge_like_with_like(Samples old_ns, Samples new_ns, Pair& pair) {
  if (!pair.judgement.interval || old_ns.empty() || new_ns.empty()) return;
  judge_by_job(old_ns, new_ns, pair);
  if (pair.judgement.is_hidden_by_spread) judge_in_order(old_ns, new_ns, pair);
}

}  // namespace kw::compare
