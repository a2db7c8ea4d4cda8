#include "captures/session.h"

#include <algorithm>
#include <csignal>
#include <future>

#include "base/error.h"
#include "base/host.h"
#include "base/process.h"
#include "base/text.h"
#include "captures/decode.h"
#include "runtime/emulation.h"
#include "runtime/emulator_protocol.h"
#include "runtime/rocm.h"

namespace kw::captures {
namespace {

constexpr int kMostTriesForAddresses = 2;  // each process is laid out anew
constexpr std::uint32_t kSecondsOnAGpu = 20;
constexpr std::uint32_t kSecondsOnTheEmulator = 600;

fs::path replayer() { return private_library_folder() / "kernwright-replayer"; }

bool has_amd_gpu(const runtime::Rocm& rocm, const std::string& target) {
  const std::optional<fs::path> lister = find_program((rocm.root / "bin/rocm_agent_enumerator").native());
  return fs::exists("/dev/kfd") && lister && contains(run_program({.argv = {*lister}}).out, target);
}

std::vector<Note> read_notes(const fs::path& file) {
  std::vector<Note> notes;
  const std::string bytes = fs::exists(file) ? read_file(file) : "";
  for (ByteReader in(as_bytes(bytes)); !in.at_end();) decode(in, notes.emplace_back());
  return notes;
}

class Supervisor {
 public:
  Supervisor(Job job, const std::optional<std::string>& target)
      : job_(std::move(job)), target_(target.value_or("")) {
    program_ = {.argv = {replayer(), folder_.path()}, .merge_err_into_out = true, .max_captured_bytes = 4096};
    if (target) use_rocm();
    if (job_.timeout_seconds == 0)
      job_.timeout_seconds = job_.is_emulated ? kSecondsOnTheEmulator : kSecondsOnAGpu;
    session_.is_emulated = job_.is_emulated;
  }

  void publish(const std::vector<Trial>& trials) const {
    write_file(folder_.path() / kTrialsFile, encoded(trials));
  }

  Session run() {
    if (!job_.is_emulated) finish();
    // The emulator's findings belong to a process, so each launch gets its own.
    for (const Assignment& assignment : std::exchange(job_.assignments, {})) {
      job_.assignments = {assignment};
      finish();
    }
    return std::move(session_);
  }

 private:
  void use_rocm() {
    const runtime::Rocm rocm = runtime::require_rocm();
    job_.is_amd = true;
    job_.is_emulated = !has_amd_gpu(rocm, target_);
    if (const auto obstacle = job_.is_emulated ? runtime::emulation_obstacle(target_) : std::nullopt)
      fail("there is no {} here, and {}", target_, *obstacle);
    if (!job_.is_emulated) job_.sampled_blocks = 0;
    const std::vector<std::string> folders(rocm.library_folders.begin(), rocm.library_folders.end());
    for (const std::string& folder : folders) job_.hip_libraries.push_back(folder + "/libamdhip64.so");
    if (rocm.loader.empty()) {
      program_.environment.emplace_back("LD_LIBRARY_PATH", join(folders, ":"));
    } else {
      program_.argv.insert(program_.argv.begin(), {rocm.loader, "--library-path", join(folders, ":")});
    }
    program_.environment.emplace_back(emulator_protocol::kSampleVariable,
                                      std::to_string(job_.sampled_blocks));
  }

  void finish() {
    while (!job_.assignments.empty()) {
      write_file(folder_.path() / kJobFile, encoded(job_));
      fs::remove(folder_.path() / kNotesFile);
      runtime::Emulation ran =
          job_.is_emulated ? runtime::emulate(program_, target_) : runtime::Emulation{run_program(program_)};
      std::ranges::move(ran.findings,
                        std::back_inserter(session_.launches[job_.assignments.front().launch].faults));
      std::optional<Note> step;
      std::string failure = cause_of(ran.outcome);
      for (Note& note : read_notes(folder_.path() / kNotesFile)) {
        if (note.kind == Note::Kind::begins) step = note;
        if (note.kind == Note::Kind::fails) failure = note.text;
        take(std::move(note));
      }
      if (ran.outcome.succeeded()) return job_.assignments.clear();
      if (!step && failure == kAddressesTaken && !job_.may_move) {
        job_.may_move = ++tries_for_addresses_ == kMostTriesForAddresses;
        continue;
      }
      if (!step) throw Error(failure, job_.is_amd ? "" : "`--source FILE --target gfx942` needs no GPU");
      step_over(*step, std::move(failure));
    }
  }

  std::string cause_of(const Outcome& outcome) const {
    if (outcome.signal == SIGALRM)
      return fmt::format("the kernel did not end within {} s", job_.timeout_seconds);
    const std::vector<std::string_view> lines = split_lines(trim(outcome.out));
    return fmt::format("the replayer {}{}{}", outcome.describe(), lines.empty() ? "" : ": ",
                       lines.empty() ? "" : lines.back());
  }

  void take(Note note) {
    if (note.kind == Note::Kind::opened) {
      session_.gpu = std::move(note.text);
      session_.times_by_events = note.times_by_events;
    } else if (note.kind == Note::Kind::staged) {
      session_.launches[note.launch].buffers = std::move(note.buffers);
      session_.launches[note.launch].changes_nothing = note.changes_nothing;
    } else if (note.kind == Note::Kind::ends) {
      session_.launches[note.launch].results[note.trial] = std::move(note.result);
    }
  }

  void step_over(const Note& step, std::string failure) {
    auto& left = job_.assignments;
    left.erase(left.begin(), std::ranges::find(left, step.launch, &Assignment::launch));
    auto& results = session_.launches[step.launch].results;
    if (step.trial != kOriginal) {
      results[step.trial] = {.failure = std::move(failure), .perturbation = step.perturbation};
    } else if (step.perturbation != Perturbation::none) {
      left.front().unsafe.push_back(step.perturbation);
    } else {
      results[kOriginal] = {.failure = std::move(failure)};
      left.erase(left.begin());
      return;
    }
    for (const auto& [trial, result] : results) left.front().finished.push_back(trial);
  }

  Job job_;
  std::string target_;
  TempDir folder_;
  Program program_;
  Session session_;
  int tries_for_addresses_ = 0;
};

}  // namespace

Session run_session(Job job, const std::optional<std::string>& amd_target,
                    const std::function<std::vector<Trial>()>& make_trials) {
  job.has_trials = make_trials != nullptr;
  Supervisor supervisor(std::move(job), amd_target);
  if (!make_trials) return supervisor.run();
  std::future<Session> session = std::async(std::launch::async, [&] { return supervisor.run(); });
  try {
    supervisor.publish(make_trials());
  } catch (...) {
    supervisor.publish({});
    throw;
  }
  return session.get();
}

std::vector<std::string> replayer_command(const Job& job, const std::vector<Trial>& trials,
                                          const fs::path& folder) {
  write_file(folder / kJobFile, encoded(job));
  write_file(folder / kTrialsFile, encoded(trials));
  return {replayer(), folder};
}

}  // namespace kw::captures
