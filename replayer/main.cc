// kernwright-replayer FOLDER: does the job that lies there. src/captures/job.h has the protocol.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "captures/decode.h"
#include "referee.h"

namespace kw::replayer {
namespace {

using captures::Note;
using captures::Purpose;
using captures::Trial;

class Replayer {
 public:
  explicit Replayer(fs::path folder)
      : folder_(std::move(folder)),
        notes_(
            ::open((folder_ / captures::kNotesFile).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)),
        job_(captures::decoded<captures::Job>(MappedFile(folder_ / captures::kJobFile).bytes())) {}

  void run() {
    const captures::CaptureFile capture(job_.capture);
    std::vector<const captures::SavedLaunch*> launches;
    for (const captures::Assignment& assignment : job_.assignments)
      launches.push_back(&capture->launches().at(assignment.launch));
    const Gpu gpu(job_);
    const Moves moves = reserve_addresses(gpu, launches);
    if (!moves.empty() && !job_.may_move) throw Error(captures::kAddressesTaken);
    std::optional<Stopwatch> stopwatch;
    if (job_.purpose == Purpose::measure && !job_.is_emulated) stopwatch.emplace(gpu);
    const auto describe_gpu = [&] {
      note({.kind = Note::Kind::opened,
            .text = gpu.name(),
            .times_by_events = stopwatch && stopwatch->uses_events()});
    };
    describe_gpu();
    for (const captures::Assignment& assignment : job_.assignments) {
      if (trials_ && std::ranges::count(*trials_, assignment.launch, &Trial::launch) == 0) continue;
      note({.launch = assignment.launch});
      Stage stage(gpu, moves, *capture, assignment.launch, job_.types);
      Referee referee(job_, gpu, stopwatch ? &*stopwatch : nullptr, stage);
      describe(stage, assignment.launch);
      job_.purpose == Purpose::profile ? profile(referee, assignment) : judge(referee, assignment);
      describe_gpu();  // the stopwatch may have turned to events
    }
  }

  void note(const Note& note) const {
    write_all(notes_.get(), captures::encoded(note), "the replayer's notes");
  }

 private:
  void describe(const Stage& stage, std::uint32_t launch) const {
    Note staged{.kind = Note::Kind::staged, .launch = launch, .changes_nothing = stage.changes_nothing()};
    for (const captures::Buffer& buffer : stage.buffers()) {
      if (buffer.read_bytes + buffer.written_bytes == 0) continue;
      staged.buffers.push_back({buffer.key, buffer.name, std::string(buffer.type->name), buffer.is_guessed,
                                buffer.read_bytes, buffer.written_bytes});
    }
    note(staged);
  }

  const std::vector<Trial>& trials() {
    const fs::path file = folder_ / captures::kTrialsFile;
    while (!fs::exists(file)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (!trials_) trials_ = captures::decoded<std::vector<Trial>>(MappedFile(file).bytes());
    return *trials_;
  }

  void judge(Referee& referee, const captures::Assignment& assignment) {
    const std::uint32_t launch = assignment.launch;
    if (const auto result = referee.judge_original())
      note({.kind = Note::Kind::ends, .launch = launch, .result = *result});
    if (!job_.has_trials) return;
    for (std::int32_t i = 0; i < std::ssize(trials()); ++i) {
      if (trials()[i].launch != launch || std::ranges::count(assignment.finished, i) != 0) continue;
      const auto announce = [&](bool is_original, captures::Perturbation kind) {
        note({.launch = launch, .trial = is_original ? captures::kOriginal : i, .perturbation = kind});
      };
      note({.kind = Note::Kind::ends,
            .launch = launch,
            .trial = i,
            .result = referee.judge(trials()[i], assignment.unsafe, announce)});
    }
  }

  void profile(Referee& referee, const captures::Assignment& assignment) {
    if (!job_.has_trials) return referee.launch_for_profiler(nullptr);
    for (const Trial& trial : trials()) {
      if (trial.launch == assignment.launch) referee.launch_for_profiler(&trial);
    }
  }

  fs::path folder_;
  Descriptor notes_;
  captures::Job job_;
  std::optional<std::vector<Trial>> trials_;
};

}  // namespace
}  // namespace kw::replayer

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  kw::replayer::Replayer replayer(argv[1]);
  try {
    replayer.run();
    return 0;
  } catch (const std::exception& error) {
    replayer.note({.kind = kw::captures::Note::Kind::fails, .text = error.what()});
    ::_exit(1);  // a runtime whose kernel has faulted may not shut down
  }
}
