#include "profiles/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/decompress.h"
#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/unicode.h"
#include "model/run.h"
#include "profiles/formats/json_cursor.h"
#include "profiles/formats/logged.h"
#include "profiles/formats/notebook.h"
#include "profiles/formats/sqlite.h"
#include "profiles/kwrun/kwrun.h"
#include "profiles/large_text.h"
#include "profiles/nsight/rank_prefixes.h"
#include "profiles/readers.h"
#include "profiles/several.h"
#include "profiles/views.h"

namespace kw {
namespace {

using namespace profiles;

constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";
constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kLfsPointer = "version https://git-lfs";
constexpr std::size_t kChunkBytes = std::size_t{64} << 10U;
// For formats that are read whole. A PyTorch trace streams, and is limited by its events.
constexpr std::size_t kLargestWholeInput = std::size_t{2} << 30U;

std::string_view without_mark(std::string_view text) {
  return text.starts_with(kUtf8Mark) ? text.substr(kUtf8Mark.size()) : text;
}

// A bracket alone is not enough: Nsight Compute's text opens with "[1234] program@host".
bool opens_as_json(std::string_view text) {
  text = trim(without_mark(text.substr(0, kChunkBytes)));
  if (text.starts_with('[')) return trim(text.substr(1)).starts_with('{');
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

ChunkSource chunks_of(std::string_view text, const Release& release = {}) {
  return [text, release](std::span<char> buffer) mutable {
    const std::size_t size = text.copy(buffer.data(), buffer.size());
    if (release) release(text.substr(0, size));
    text.remove_prefix(size);
    return size;
  };
}

[[noreturn]] void fail_unrecognised(std::string_view text) {
  if (trim(text).empty()) throw Error("it is empty");
  if (text.starts_with(kLfsPointer)) {
    throw Error("it is a Git LFS pointer, not the profile itself", "fetch the file with `git lfs pull`");
  }
  if (contains(text, "ERR_NVGPUCTRPERM")) {
    throw Error("the profiler was denied the GPU's counters (ERR_NVGPUCTRPERM), so its output has no metrics",
                "`kernwright profile -- PROGRAM` still traces, and prints the cure");
  }
  if (contains(text, "==ERROR== LaunchFailed")) {
    throw Error(
        "the kernel failed while Nsight Compute profiled it (LaunchFailed), so it has no metrics",
        "look for a bad access with compute-sanitizer, or for a display's watchdog if the kernel is long");
  }
  if (contains(text, "GPU activities:") || contains(text, "NVPROF is profiling"))
    throw Error("it is the output of nvprof, which is not read",
                "record with `kernwright profile -- PROGRAM`");
  if (contains(text, "Self CPU %")) {
    throw Error("it is a table of torch.profiler's averages, which holds no launches",
                "give the trace that export_chrome_trace() writes");
  }
  if (contains(text, "==PROF==") || contains(text, "No kernels were profiled")) {
    throw Error("it holds Nsight Compute's messages but no metrics",
                "if the run saved a report with -o, give that .ncu-rep file");
  }
  throw Error(
      "it is not a profile in any format that kernwright reads",
      "give a .kwrun, or the output of Nsight Compute, Nsight Systems, rocprof, msprof, or the profiler "
      "of PyTorch or JAX");
}

bool is_cut(const RunNotice& notice) { return notice.kind == RunNotice::Kind::truncated; }

std::optional<Run> read_plain_text(std::string_view text);

Run read_notebook(JsonCursor& json) {
  std::optional<Run> run = read_plain_text(as_it_was_printed(decode_text(printed_in_notebook(json))));
  if (!run) {
    throw Error("no cell of this notebook has printed a profile",
                "run the profiler in a cell, and save the notebook with its output");
  }
  return std::move(*run);
}

// All but a notebook and rocprofv3's are Chrome traces. Ascend's is a bare array, with words of its own in
// the first events.
Run read_trace(JsonCursor& json) {
  json.peek_next_document();
  const std::string_view opening = json.ahead().substr(0, kChunkBytes);
  const auto has = [&](std::string_view word) { return contains(opening, word); };
  if (opens_as_notebook(opening)) return read_notebook(json);
  if (has("\"rocprofiler-sdk-tool\"")) return read_rocprof_json(json);
  if (opening.starts_with('[') &&
      (has("\"ts\": \"") || has("\"ts\":\"") || has("Ascend Hardware") || has("\"Task Type\"")))
    return read_ascend_trace(json);
  if (has("\"BeginNs\"") && has("\"DurationNs\""))
    throw Error("the JSON of the first rocprof is not read", "give the results.csv that it wrote beside it");
  return read_kineto(json);
}

Run read_database(SqliteFile file) {
  if (file.has_table("StringIds")) return read_nsys(std::move(file));
  if (!file.suffixes_of("rocpd_kernel_dispatch").empty()) return read_rocpd(std::move(file));
  if (file.has_table("STRING_IDS") && file.has_table("TASK")) return read_ascend_database(std::move(file));
  if (!file.damaged_tables().empty())
    throw Error("this SQLite file is truncated or damaged", "copy or export it again");
  throw Error("this SQLite file has no table of kernels from Nsight Systems (StringIds), rocprofv3 or msprof",
              "of Ascend's databases, give ascend_pytorch_profiler.db or msprof_*.db");
}

// `cat` of several traces, gzipped or not, gives one after the other.
Run read_traces(const ChunkSource& source) {
  JsonCursor json(source);
  constexpr std::size_t kMostEvents = 16'000'000;
  constexpr std::size_t kMostTraces = 4096;
  std::vector<Capture> traces;
  std::size_t events = 0;
  traces.push_back({"trace 1", read_trace(json)});
  while (std::ranges::none_of(traces.back().run.notices, is_cut) && json.peek_next_document() != 0) {
    const Run& last = traces.back().run;
    events += last.launches.size() + last.copies.size() + last.api_calls.size() + last.ranges.size();
    if (events > kMostEvents || traces.size() == kMostTraces)
      throw Error("the traces in it pass the limit of 16 million events or 4,096 traces",
                  "give fewer of them");
    try {
      Run next = read_trace(json);
      expect_same_kind(traces, next);
      traces.push_back({fmt::format("trace {}", traces.size() + 1), std::move(next)});
    } catch (const Error& error) {
      traces.back().run.notices.push_back(
          {RunNotice::Kind::truncated, "what follows the trace", error.what()});
    }
  }
  return combine(std::move(traces));
}

Run read_ranks(const std::vector<RankOutput>& outputs, std::string_view whole) {
  Run merged;
  std::size_t read = 0;
  for (const auto& [rank, text] : outputs) {
    // A prefix may be a host's name, which is never shown.
    const std::string who = rank ? fmt::format("rank {}", *rank) : "one process";
    try {
      std::optional<Run> run = read_ncu_csv(text);
      if (!run) run = read_ncu_text(text);
      if (!run) {
        merged.notices.push_back({RunNotice::Kind::skipped, "the output of " + who, "it has no metrics"});
        continue;
      }
      for (RunProcess& process : run->processes) process.rank = rank;
      for (RunNotice& notice : run->notices)
        notice.why = fmt::format("in the lines of {}, {}", who, notice.why);
      merge_runs(merged, *run);
      ++read;
    } catch (const Error& error) {
      throw error.in("the lines of " + who);
    }
  }
  if (read == 0) fail_unrecognised(whole);
  if (read > 1) {
    merged.notices.push_back({RunNotice::Kind::note,
                              fmt::format("the lines of {} processes were taken as one run", read),
                              "kernels of one name and shape are averaged"});
  }
  return merged;
}

std::optional<Run> read_plain_text(std::string_view text) {
  if (const auto outputs = split_by_rank(text); !outputs.empty()) return read_ranks(outputs, text);
  for (const auto reader : {read_ncu_csv, read_rocprof_csv, read_rocprof_stats, read_ascend_tasks,
                            read_ncu_text, read_nsys_stats}) {
    if (auto run = reader(text)) return run;
  }
  return read_ascend_operator({}, text);
}

bool is_text_profile(std::string_view window) {
  try {
    return read_plain_text(as_it_was_printed(decode_text(window))).has_value();
  } catch (const Error&) {
    return true;  // a reader knew it, and will say what is wrong
  }
}

void refuse_large_log(std::string_view head, const ChunkSource& whole) {
  const std::string opening = decode_text(head.substr(0, kChunkBytes));
  if (!opens_as_json(opening) && !has_profile_within(whole, is_text_profile))
    fail_unrecognised(opening + "…");
}

Run read_text(std::string_view bytes, const Release& release) {
  if (!bytes.empty() && !looks_like_text(bytes)) fail_unrecognised("binary");
  if (auto run = bytes.size() > kLargeTextBytes ? stream_nsys_trace(bytes, release) : std::nullopt)
    return std::move(*run);
  if (bytes.size() > kLargestWholeInput) throw Error("a text profile may be 2 GiB at most");
  if (bytes.size() > kLargeTextBytes) refuse_large_log(bytes, chunks_of(bytes, release));
  const std::string text = as_it_was_printed(decode_text(bytes));
  if (opens_as_json(text)) return read_traces(chunks_of(text));
  if (auto run = read_plain_text(text)) return std::move(*run);
  fail_unrecognised(text);
}

Run read_uncompressed(std::string_view bytes, const Release& release) {
  expect_one_file(bytes);
  if (is_kwrun(bytes)) return read_recording({bytes}).run;
  if (bytes.starts_with(kNcuReportMagic)) return read_ncu_report(bytes);
  if (bytes.starts_with(kSqliteMagic)) return read_database(SqliteFile::from_bytes(bytes));
  if (bytes.starts_with(kNsysReportMagic))
    throw Error("Nsight Systems exports a report only from a plain file",
                "save it as REPORT.nsys-rep, and give that");
  if (is_xplane(bytes)) return read_xplane(bytes, release);
  if (opens_as_json(bytes)) return read_traces(chunks_of(without_mark(bytes), release));
  return read_text(bytes, release);
}

ChunkSource decompressed(Codec codec, std::string_view bytes) {
  const std::shared_ptr<Decompressor> stream = Decompressor::open(codec, as_bytes(bytes));
  return [stream](std::span<char> buffer) {
    check_interrupt();
    return stream->read({reinterpret_cast<std::uint8_t*>(buffer.data()), buffer.size()});
  };
}

// A few kilobytes may expand to gigabytes. So the data streams past before any of it is kept, which refuses
// what is too large or no profile. Returns its size.
std::size_t vet_compressed(Codec codec, std::string_view bytes, std::string_view head) {
  const bool is_binary = is_kwrun(head) || head.starts_with(kNcuReportMagic) ||
                         head.starts_with(kSqliteMagic) || is_xplane(head);
  if (!is_binary && !looks_like_text(head)) read_uncompressed(head, {});  // which says what it is
  const ChunkSource source = decompressed(codec, bytes);
  std::string chunk(kChunkBytes, '\0');
  std::size_t size = 0;
  while (const std::size_t count = source(chunk)) {
    size += count;
    if (size > kLargestWholeInput) throw Error("it is larger than 2 GiB when decompressed");
  }
  if (!is_binary && size > kLargeTextBytes) refuse_large_log(head, decompressed(codec, bytes));
  return size;
}

Run read_compressed(Codec codec, std::string_view bytes) {
  const auto stream = Decompressor::open(codec, as_bytes(bytes));
  const auto inflate = [&](std::span<char> buffer) {
    return stream->read({reinterpret_cast<std::uint8_t*>(buffer.data()), buffer.size()});
  };
  std::string plain;
  const auto inflate_more = [&] {
    const std::size_t before = plain.size();
    plain.resize(before + kChunkBytes);
    plain.resize(before + inflate(std::span(plain).subspan(before)));
    return plain.size() == before + kChunkBytes;
  };

  bool has_more = inflate_more();
  Run run;
  if (opens_as_json(plain)) {
    const ChunkSource head = chunks_of(without_mark(plain));
    run = read_traces([&](std::span<char> buffer) {
      const std::size_t size = head(buffer);
      return size > 0 || !has_more ? size : inflate(buffer);
    });
  } else {
    if (has_more) plain.reserve(vet_compressed(codec, bytes, plain) + kChunkBytes);
    while (has_more) has_more = inflate_more();
    if (plain.empty() && stream->was_cut_short()) throw Error("the compressed data is truncated");
    run = read_uncompressed(plain, {});
  }
  if (stream->was_cut_short() && std::ranges::none_of(run.notices, is_cut)) {
    run.notices.push_back(
        {RunNotice::Kind::truncated, "the rest of the file", "the compressed data is cut short"});
  }
  return run;
}

Run read_any(std::string_view bytes, const Release& release = {}) {
  if (bytes.starts_with(kZstdMagic)) return read_compressed(Codec::zstd, bytes);
  if (bytes.starts_with(kGzipMagic)) return read_compressed(Codec::zlib, bytes);
  return read_uncompressed(bytes, release);
}

// A profile without device work must not pass for a clean one.
Run with_device_work(Run run) {
  if (!run.launches.empty() || !run.counters.empty() || !run.copies.empty() || !run.graphs.empty())
    return run;
  std::string message = "the profile holds no kernels and no copies";
  for (const RunNotice& notice : run.notices) {
    message += fmt::format("; {}: {}", is_cut(notice) ? "it is truncated" : notice.what, notice.why);
  }
  throw Error(message, run.notices.empty() ? "check that the program reached the device and that device "
                                             "activity was recorded"
                                           : "");
}

// A page fault also maps its neighbours, released ones too, so the release reaches back past them.
void release_behind(const MappedFile& file, std::string_view done) {
  constexpr std::size_t kReach = std::size_t{2} << 20U;
  const auto start = static_cast<std::size_t>(done.data() - file.text().data());
  const std::size_t back = std::min(start, kReach);
  file.release(file.bytes().subspan(start - back, back + done.size()));
}

Run read_one_file(const fs::path& path, const MappedFile& file) {
  const bool is_named_as_a_report = path.extension() == ".nsys-rep" || path.extension() == ".qdrep";
  const bool is_report = file.text().starts_with(kNsysReportMagic) ||
                         (is_named_as_a_report && !file.text().empty() &&
                          !file.text().starts_with(kSqliteMagic) && !file.text().starts_with(kLfsPointer));
  if (is_report && fs::is_regular_file(path)) return read_nsys_report(path);
  expect_one_file(file.text());
  if (is_kwrun(file.text()) && fs::is_regular_file(path)) return read_recording_file(path).run;
  // SQLite reads only the pages that it needs, which keeps a large export out of memory.
  if (file.text().starts_with(kSqliteMagic) && fs::is_regular_file(path))
    return read_database(SqliteFile::open(path));
  return read_any(file.text(), [&](std::string_view done) { release_behind(file, done); });
}

Run read_view(const fs::path& path, const MappedFile& file) {
  Run run = read_one_file(path, file);
  complete_from_files_beside(path, run);
  return with_device_work(std::move(run));
}

// Profilers put their files a few folders down, under a host's name, a date or a rank.
class FolderReader {
 public:
  Run read(const fs::path& folder, AreRanks are_ranks) && {
    root_ = folder;
    search(folder, 0);
    if (captures_.empty()) {
      throw Error(unread_.empty() ? "this folder holds no profile"
                                  : fmt::format("this folder holds no profile that can be read; {}: {}",
                                                unread_.front().what, unread_.front().why));
    }
    Run whole = combine(std::move(captures_), are_ranks);
    whole.notices.insert(whole.notices.end(), unread_.begin(), unread_.end());
    return whole;
  }

 private:
  static constexpr int kDeepest = 4;

  void search(const fs::path& folder, int depth) {
    std::vector<fs::path> files;
    std::vector<fs::path> folders;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      const bool is_hidden = entry.path().filename().string().starts_with('.');
      if (entry.is_regular_file()) files.push_back(entry.path());
      if (entry.is_directory() && !entry.is_symlink() && !is_hidden) folders.push_back(entry.path());
    }
    if (unreadable) unread_.push_back({RunNotice::Kind::skipped, folder.string(), unreadable.message()});
    std::ranges::sort(files);
    std::ranges::sort(folders);
    // The folders beside Ascend's output hold the raw data that it was made from.
    for (const std::string_view name : {"ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output"}) {
      const std::size_t found = captures_.size();
      if (depth < kDeepest && fs::is_directory(folder / name, unreadable)) search(folder / name, depth + 1);
      if (captures_.size() > found) return;
    }
    if (read_files(folder, files) || depth == kDeepest) return;
    for (const fs::path& each : folders) search(each, depth + 1);
  }

  // Whether any of them was a profile.
  bool read_files(const fs::path& folder, const std::vector<fs::path>& files) {
    const std::size_t found = captures_.size();
    const auto text_of = [&](std::string_view prefix) {
      const auto file = std::ranges::find_if(
          files, [&](const fs::path& each) { return each.filename().string().starts_with(prefix); });
      return file == files.end() ? std::string() : decode_text(read_file(*file));
    };
    if (auto run = read_ascend_operator(text_of("OpBasicInfo"), text_of("PipeUtilization"))) {
      expect_same_kind(captures_, *run);
      captures_.push_back({folder.string(), std::move(*run)});
      return true;
    }
    for (const fs::path& file : without_parts(fullest_views(files))) {
      check_interrupt();
      try {
        Run run = read_view(file, MappedFile(file));
        expect_same_kind(captures_, run);
        captures_.push_back({file.string(), std::move(run)});
      } catch (const Error& error) {
        unread_.push_back({RunNotice::Kind::skipped, file.lexically_relative(root_).string(), error.what()});
      }
    }
    return captures_.size() > found;
  }

  fs::path root_;
  std::vector<Capture> captures_;
  std::vector<RunNotice> unread_;
};

}  // namespace

Run read_capture(const fs::path& path, AreRanks are_ranks) {
  if (!fs::is_directory(path)) return read_capture(path, MappedFile(path));
  try {
    return with_device_work(FolderReader().read(path, are_ranks));
  } catch (const Error& error) {
    throw error.in(path.string());
  }
}

Run read_capture(const fs::path& path, const MappedFile& file) {
  try {
    return read_view(path, file);
  } catch (const Error& error) {
    throw error.in(path == "-" ? "standard input" : path.string());
  }
}

Run read_capture_bytes(std::string_view bytes) { return with_device_work(read_any(bytes)); }

}  // namespace kw
