// A run of several ranks is one file of its own and one beside it for each rank.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "profiles/kwrun/chunks.h"
#include "profiles/kwrun/kwrun.h"

namespace kw {
namespace {

struct RankFile {
  std::string run;  // "main" for main.rank3.kwrun
  std::int64_t rank;
  fs::path path;
};

std::string run_name(const fs::path& path) {
  return path.extension() == ".kwrun" ? path.stem() : path.filename();
}

std::vector<RankFile> rank_files_in_folder_of(const fs::path& path) {
  constexpr std::string_view kRank = ".rank";
  std::vector<RankFile> files;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(fs::absolute(path).parent_path(), unreadable)) {
    const std::string stem = entry.path().stem().string();
    const std::size_t at = stem.rfind(kRank);
    if (entry.path().extension() != ".kwrun" || at == std::string::npos) continue;
    if (const auto rank = parse_integer(stem.substr(at + kRank.size())); rank && entry.is_regular_file())
      files.push_back({stem.substr(0, at), *rank, path.parent_path() / entry.path().filename()});
  }
  std::ranges::sort(files, {}, [](const RankFile& file) { return std::tie(file.rank, file.run); });
  return files;
}

// A rank's file opens with its process record, which repeats the session's id. If `profile` was killed while
// it moved main-2.kwrun to main.kwrun, some of them still have the old name.
std::vector<fs::path> parts_of(const fs::path& path) {
  constexpr std::size_t kOpeningBytes = 256;
  const std::string name = run_name(path);
  std::vector<RankFile> candidates = rank_files_in_folder_of(path);
  std::erase_if(candidates, [&](const RankFile& file) {
    return file.run != name &&
           !(file.run.starts_with(name + "-") && parse_integer(file.run.substr(name.size())));
  });
  const std::string session = candidates.empty() ? "" : kwrun::session_of(MappedFile(path).text());
  std::vector<fs::path> parts;
  std::set<std::int64_t> ranks;
  for (const RankFile& candidate : candidates) {
    const MappedFile file(candidate.path);
    if (!session.empty() && is_kwrun(file.text()) &&
        contains(file.text().substr(0, kOpeningBytes), session) && ranks.insert(candidate.rank).second) {
      parts.push_back(candidate.path);
    }
  }
  return parts;
}

}  // namespace

Recording read_recording_file(const fs::path& path) {
  std::deque<MappedFile> files;
  std::vector<std::string_view> contents{files.emplace_back(path).text()};
  const std::vector<fs::path> parts = parts_of(path);
  for (const fs::path& part : parts) contents.push_back(files.emplace_back(part).text());

  Recording recording = read_recording(contents);
  if (parts.size() < recording.rank_files) {
    recording.run.notices.push_back(
        {RunNotice::Kind::skipped,
         fmt::format("{} of {}", recording.rank_files - parts.size(), count_of(recording.rank_files, "rank")),
         fmt::format("their files, {}.rankN.kwrun, are not beside this one", path.stem().string())});
  }
  return recording;
}

std::vector<LoadSample> read_load_samples(const fs::path& path) {
  const bool is_sampled = fs::is_regular_file(path) && kwrun::samples_load(MappedFile(path).text());
  return is_sampled ? read_recording_file(path).load : std::vector<LoadSample>();
}

std::vector<fs::path> without_parts(std::vector<fs::path> files) {
  std::set<fs::path> parts;
  for (const fs::path& file : files) {
    if (!fs::is_regular_file(file)) continue;
    for (const fs::path& part : parts_of(file)) parts.insert(fs::canonical(part));
  }
  std::erase_if(files, [&](const fs::path& file) {
    return fs::is_regular_file(file) && parts.contains(fs::canonical(file));
  });
  return files;
}

std::vector<fs::path> rank_files_beside(const fs::path& path) {
  std::vector<fs::path> files;
  for (RankFile& file : rank_files_in_folder_of(path)) {
    if (file.run == run_name(path)) files.push_back(std::move(file.path));
  }
  return files;
}

}  // namespace kw
