#include "commands/capture/capture.h"

#include <algorithm>
#include <set>

#include "base/command_line.h"
#include "base/demangle.h"
#include "base/destination.h"
#include "base/error.h"
#include "base/text.h"
#include "captures/decode.h"
#include "captures/judgement.h"
#include "captures/kwcap.h"
#include "captures/session.h"
#include "commands/capture/report.h"
#include "profiles/agent/protocol.h"
#include "profiles/agent/run.h"

namespace kw::capture {
namespace {

namespace spool = captures::spool;

constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;

fs::path first_free_name() {
  fs::path name = "launches.kwcap";
  for (int number = 2; fs::exists(name); ++number) name = fmt::format("launches-{}.kwcap", number);
  return name;
}

Outcome run_under_agent(const Options& options, const fs::path& folder) {
  Program program{.argv = options.command,
                  .out = Stream::forward,
                  .err = Stream::forward,
                  .inherit_stdin = true,
                  .pass_signals = true};
  for (const char* name : agent_protocol::kSettings) program.environment.emplace_back(name, std::nullopt);
  program.environment.insert(
      program.environment.end(),
      {{"CUDA_INJECTION64_PATH", agent_library()},
       {spool::kFolder, folder},
       {spool::kWhole, options.is_whole ? "1" : ""},
       {agent_protocol::kKernel, options.kernel ? kernel_expression(*options.kernel) : ""},
       {agent_protocol::kSkip, std::to_string(options.skip)},
       {agent_protocol::kCount, std::to_string(options.count)}});
  return run_program(program);
}

std::set<fs::path> files_in(const fs::path& folder, std::string_view ending) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ending) files.insert(entry.path());
  }
  return files;
}

PackedLaunch add_spooled(captures::CaptureWriter& writer, const fs::path& path) {
  const MappedFile file(path);
  ByteReader in(file.bytes());
  const auto launch = captures::decoded<captures::SavedLaunch>(in.take(in.read<std::uint64_t>()));
  const std::string_view cubin = as_text(in.take(in.read<std::uint64_t>()));
  const std::uint64_t bytes = launch.saved_bytes();
  const std::uint64_t mask = launch.is_traced ? bytes / 8 : 0;
  const auto plane = [&](std::uint64_t size) { return captures::Plane::copy_of(in.take(size)); };
  fs::remove(path);
  return {launch, writer.add(launch, cubin, {plane(bytes), plane(bytes), plane(mask), plane(mask)})};
}

class Capturer {
 public:
  explicit Capturer(const Options& options)
      : options_(options),
        named_(options.output.value_or(first_free_name())),
        destination_(named_, {"-o", "a capture", captures::is_capture}, options.command) {}

  Report run() {
    program_of(options_.command);
    if (destination_.is_stream()) fail("-o {} is not a file that can be kept private", named_.string());
    captured_.program = run_under_agent(options_, spool_.path());
    if (!captured_.program.succeeded())
      report_.findings.push_back(
          make_finding("capture.program-failed", "the program " + captured_.program.describe()));
    std::vector<PackedLaunch> saved = pack();
    read_refusals(saved);
    if (!saved.empty()) keep_what_replays(std::move(saved));
    for (const spool::Refusal& refusal : captured_.refusals)
      report_.findings.push_back(
          make_finding("capture.refused", refusal.reason, {.kernel = function_name(refusal.symbol)}));
    report_.incomplete = captured_.file.empty();
    if (report_.incomplete && captured_.refusals.empty() && report_.skipped.empty())
      report_.skipped.push_back({"everything", why_nothing_was_seen()});
    report_.payload = payload_of(std::move(captured_));
    return std::move(report_);
  }

 private:
  fs::path draft() const { return spool_.path() / "all.kwcap"; }

  std::vector<PackedLaunch> pack() const {
    std::vector<PackedLaunch> saved;
    AtomicFile file(draft());
    captures::CaptureWriter writer([&](std::string_view bytes) { file.write(bytes); });
    for (const fs::path& path : files_in(spool_.path(), ".launch"))
      saved.push_back(add_spooled(writer, path));
    writer.finish();
    file.commit();
    return saved;
  }

  // The agent cannot know that a later launch will do, so only a kernel's last refusal counts, and not even
  // that if a launch of it was saved.
  void read_refusals(const std::vector<PackedLaunch>& saved) {
    for (const fs::path& path : files_in(spool_.path(), ".refused")) {
      auto refusal = captures::decoded<spool::Refusal>(MappedFile(path).bytes());
      std::erase_if(captured_.refusals,
                    [&](const spool::Refusal& old) { return old.symbol == refusal.symbol; });
      if (refusal.symbol.empty()) {
        report_.skipped.push_back({"everything", refusal.reason});
      } else if (std::ranges::none_of(
                     saved, [&](const PackedLaunch& one) { return one.launch.symbol == refusal.symbol; })) {
        captured_.refusals.push_back(std::move(refusal));
      }
    }
  }

  captures::Session replay_all(std::size_t count) {
    captures::Job job{.capture = draft(), .purpose = captures::Purpose::check};
    for (std::uint32_t i = 0; i < count; ++i) job.assignments.push_back({i});
    try {
      return captures::run_session(std::move(job), std::nullopt);
    } catch (const Error& error) {
      report_.skipped.push_back({"replaying the launches", error.what()});
      return {};
    }
  }

  // Whether to keep it.
  bool judge(PackedLaunch& saved, const captures::LaunchNotes& notes) {
    const auto found = notes.results.find(captures::kOriginal);
    if (found == notes.results.end()) return true;
    const captures::Result& result = found->second;
    saved.outcome = to_string(agreement_of(result));
    if (agreement_of(result) != captures::Agreement::different) return true;
    if (result.varies) {
      report_.findings.push_back(make_finding(
          "capture.varies",
          fmt::format("it writes other values to {} in each run", result.comparison.first.buffer),
          {.kernel = function_name(saved.launch.symbol)}));
    } else {
      captured_.refusals.push_back(
          {saved.launch.symbol,
           fmt::format("it depends on something that is not saved, such as a pointer to a function "
                       "or the device's heap: in a replay, {}",
                       what_is_wrong(result))});
    }
    return result.varies;
  }

  void keep_what_replays(std::vector<PackedLaunch> saved) {
    captures::Session session = replay_all(saved.size());
    const captures::CaptureFile all(draft());
    AtomicFile file(destination_.file(), kPrivate);
    captures::CaptureWriter writer([&](std::string_view bytes) { file.write(bytes); });
    for (std::uint32_t i = 0; i < saved.size(); ++i) {
      if (!judge(saved[i], session.launches[i])) continue;
      file.write(as_text(all->stored(i)));
      captured_.launches.push_back(std::move(saved[i]));
    }
    if (captured_.launches.empty()) return;
    writer.finish();
    file.commit(true);
    captured_.file = named_;
    captured_.file_bytes = fs::file_size(destination_.file());
  }

  std::string why_nothing_was_seen() const {
    if (!fs::exists(spool_.path() / spool::kStarted)) {
      return "the program never started CUDA; check that it finds a GPU (`kernwright doctor`), and that no "
             "wrapper "
             "clears CUDA_INJECTION64_PATH";
    }
    if (fs::exists(spool_.path() / spool::kLaunchedAGraph)) {
      return fmt::format(
          "outside its CUDA graphs the program launched no kernel{}; run it once with them turned off",
          options_.kernel ? " that matches '" + *options_.kernel + "'" : "");
    }
    if (!options_.kernel) return "the program launched no kernel";
    return fmt::format(
        "the program launched no kernel that matches '{}'; `kernwright profile` lists its kernels",
        *options_.kernel);
  }

  const Options& options_;
  fs::path named_;
  Destination destination_;
  TempDir spool_;
  Captured captured_;
  Report report_;
};

}  // namespace

Report run(const Options& options) { return Capturer(options).run(); }

}  // namespace kw::capture
