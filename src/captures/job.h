// What kernwright-replayer is told, and what it tells.
//
// Kernels run in that process, since one that faults or hangs takes its process with it. The two sides share
// a folder. The replayer reads `job`, readies the first launch while the compiler is still at work, and then
// waits for `trials`. It appends a Note to `notes` before each step and after it, so if it dies, the last
// note says what killed it. It is then started again for the rest.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "captures/comparison.h"
#include "captures/perturbation.h"

namespace kw::captures {

inline constexpr const char* kJobFile = "job";
inline constexpr const char* kTrialsFile = "trials";
inline constexpr const char* kNotesFile = "notes";

inline constexpr const char* kAddressesTaken = "the captured addresses are taken";

inline constexpr std::int32_t kOriginal = -1;  // in place of a trial's index

enum class Purpose : std::uint8_t {
  check,    // do the results come back?
  measure,  // that, and how fast
  profile,  // only launch, for the agent to read counters
};

struct Assignment {
  std::uint32_t launch = 0;
  std::vector<std::int32_t> finished;  // trials
  std::vector<Perturbation> unsafe;    // the original failed on these
  KW_FIELDS(launch, finished, unsafe)
};

struct Job {
  std::string capture;
  std::vector<Assignment> assignments;
  Purpose purpose = Purpose::measure;
  bool has_trials = false;
  bool perturbs = true;
  bool may_move = false;  // memory whose addresses are taken
  bool is_amd = false;
  bool is_emulated = false;
  std::uint64_t sampled_blocks = 0;  // 0 for all
  std::vector<std::string> hip_libraries;
  std::vector<TypeChoice> types;
  std::vector<std::string> kept;  // the keys of inputs that are not to be perturbed
  double tolerance = -1;          // negative for each type's own
  std::uint32_t timeout_seconds = 0;
  KW_FIELDS(capture, assignments, purpose, has_trials, perturbs, may_move, is_amd, is_emulated,
            sampled_blocks, hip_libraries, types, kept, tolerance, timeout_seconds)
};

// Other code, or another shape, for one launch.
struct Trial {
  std::uint32_t launch = 0;
  std::string label;  // "TILE=32"
  std::string image;  // a file; empty for the captured code
  std::string symbol;
  Shape shape;
  KW_FIELDS(launch, label, image, symbol, shape)
};

struct Time {
  double median_ns = 0;  // 0 if it was not measured
  double spread = 0;     // half of the range that holds 80% of the samples, as a fraction of the median
  KW_FIELDS(median_ns, spread)
};

struct Times {
  Time warm;
  Time cold;
  KW_FIELDS(warm, cold)
};

enum class Inputs : std::uint8_t { captured, perturbed, timed };

struct Result {
  std::string failure;  // why it did not run to its end
  Comparison comparison;
  Inputs inputs = Inputs::captured;                // those that the comparison is of
  Perturbation perturbation = Perturbation::none;  // of those inputs
  std::uint32_t perturbed_rounds = 0;
  std::vector<std::string> unvaried;  // the names of inputs that had their captured values in every round
  bool varies = false;                // two runs of the original disagree with each other
  Times times;
  Times original_times;  // taken in turns with a trial's
  KW_FIELDS(failure, comparison, inputs, perturbation, perturbed_rounds, unvaried, varies, times,
            original_times)
};

struct BufferSummary {
  std::string key;
  std::string name;
  std::string type;
  bool is_guessed = false;
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
  KW_FIELDS(key, name, type, is_guessed, read_bytes, written_bytes)
};

struct Note {
  enum class Kind : std::uint8_t { opened, staged, begins, ends, fails };

  Kind kind = Kind::begins;
  std::uint32_t launch = 0;
  std::int32_t trial = kOriginal;
  Perturbation perturbation = Perturbation::none;
  std::string text;  // the GPU's name when it is opened, and the cause of a failure
  bool times_by_events = false;
  bool changes_nothing = false;  // even with poisoned outputs, so its results prove nothing
  std::vector<BufferSummary> buffers;
  Result result;
  KW_FIELDS(kind, launch, trial, perturbation, text, times_by_events, changes_nothing, buffers, result)
};

}  // namespace kw::captures
