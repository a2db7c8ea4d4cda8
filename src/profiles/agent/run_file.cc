#include "profiles/agent/run_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/command_line.h"
#include "base/destination.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "profiles/agent/protocol.h"
#include "profiles/kwrun/format.h"
#include "profiles/kwrun/kwrun.h"

namespace kw {
namespace {

// Under mpirun or srun, each rank starts its own `kernwright` with the same flags.
fs::path for_own_rank(const fs::path& path) {
  const std::optional<int> rank = agent_protocol::rank_in_environment();
  return rank ? fs::path(agent_protocol::rank_file(path.string(), *rank)) : path;
}

// What the names of a run's files have in common.
std::string base_of(const fs::path& path) {
  return path.extension() == ".kwrun" ? fs::path(path).replace_extension() : path;
}

fs::path replaceable(const fs::path& path, const std::vector<std::string>& command) {
  const Destination destination(path, {"--output", "a run file", is_kwrun}, command);
  if (destination.is_stream()) fail("--output must name a regular file, and {} is not one", path.string());
  return destination.file();
}

// Creating the file keeps a second `kernwright` from choosing the same name.
bool reserve(const fs::path& path) {
  if (!rank_files_beside(path).empty()) return false;
  fs::create_directories(fs::absolute(path).parent_path());
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.is_open() && errno != EEXIST) fail_errno("cannot write " + path.string());
  return file.is_open();
}

}  // namespace

RunFile::RunFile(const fs::path& asked, const std::vector<std::string>& command)
    : path_(asked.empty() ? for_own_rank("run.kwrun") : replaceable(for_own_rank(asked), command)) {
  if (reserve(path_)) return;
  std::string base = "run";
  if (!asked.empty()) {
    const std::vector<fs::path> ranks = rank_files_beside(path_);
    for (const fs::path& rank : ranks) replaceable(rank, command);
    if (ranks.empty() && fs::is_empty(path_)) return;
    earlier_ = path_;
    base = base_of(path_ == for_own_rank(asked) ? asked : path_);
  }
  int number = 2;
  do {
    path_ = for_own_rank(fmt::format("{}-{}.kwrun", base, number++));
  } while (!reserve(path_));
}

std::vector<fs::path> RunFile::files() const {
  std::vector<fs::path> files = rank_files_beside(path_);
  files.insert(files.begin(), path_);
  return files;
}

void RunFile::begin(const std::string& session, const AgentRequest& request) const {
  const std::vector<std::string> words = shown_arguments(request.command);
  kwrun::Record record(kwrun::RecordType::session);
  record.text(session).number(words.size());
  for (const std::string& word : words) record.text(word);
  record.number(std::ranges::any_of(request.settings,
                                    [](const auto& setting) {
                                      return std::string_view(setting.first) == agent_protocol::kLoadInterval;
                                    })
                    ? 1
                    : 0);
  std::string payload;
  record.append_to(payload);
  write_file(path_, kwrun::file_header() + kwrun::chunk(0, payload));
}

void RunFile::end(const Outcome& outcome) const {
  std::string payload;
  kwrun::Record(kwrun::RecordType::exit)
      .difference(outcome.exit_status.value_or(-1))
      .number(static_cast<std::uint64_t>(outcome.signal.value_or(0)))
      .number(rank_files_beside(path_).size())
      .append_to(payload);
  append(payload);
}

void RunFile::append(const std::string& records) const {
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file.is_open()) fail_errno("cannot reopen " + path_.string());
  write_all(file.get(), kwrun::chunk(0, records), path_.string());
}

void RunFile::replace_earlier() {
  if (!earlier_) return;
  const DeferInterrupts must_finish;
  std::vector<fs::path> stale = rank_files_beside(*earlier_);
  const std::vector<fs::path> recorded = files();
  for (const fs::path& file : recorded) {
    if (fs::exists(*earlier_)) {
      std::error_code belongs_to_root;
      fs::permissions(file, fs::status(*earlier_).permissions(), belongs_to_root);
    }
    sync_to_disk(file);
  }
  for (const fs::path& file : recorded) {
    const fs::path name = file == path_
                              ? *earlier_
                              : fs::path(base_of(*earlier_) + file.string().substr(base_of(path_).size()));
    if (::rename(file.c_str(), name.c_str()) != 0)
      fail_errno(fmt::format("cannot move {} to {}", file.string(), name.string()));
    std::erase(stale, name);
  }
  for (const fs::path& file : stale) fs::remove(file);
  path_ = *std::exchange(earlier_, std::nullopt);
}

}  // namespace kw
