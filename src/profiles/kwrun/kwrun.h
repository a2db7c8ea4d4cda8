// Reads what our own agent recorded. docs/kwrun.md specifies the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/load.h"
#include "model/run.h"

namespace kw {

// Where and when one block ran. Times count from the start of the launch's first block.
struct BlockPlacement {
  std::uint32_t sm = 0;
  std::uint64_t start_ns = 0;
  std::uint64_t duration_ns = 0;
};

struct BlockMap {
  std::string kernel;
  std::uint16_t device = 0;  // into Run::devices
  Extent3 grid{};
  Extent3 block{};
  std::vector<BlockPlacement> blocks;  // x fastest; a very large grid has only its first ones
};

// Something that the agent could not do, in words for the user.
struct AgentNotice {
  std::string code;  // one of kwrun::notice
  std::string what;
  std::string why;
  std::string cure;
};

using AddressesByModule = std::map<std::string, std::set<std::uint64_t>>;

// A Run, and what only our own files know beside it.
struct Recording {
  Run run;
  std::vector<std::string> command;
  std::size_t rank_files = 0;  // that lay beside it when the run ended
  std::vector<BlockMap> block_maps;
  std::vector<LoadSample> load;
  AddressesByModule unknown_addresses;     // of the host's code, for which the file has no lines
  std::vector<AgentNotice> agent_notices;  // Run::notices has these too, for `explain`
  std::vector<std::string> unended;        // "process 12 (app)", for each whose records just stop
  std::uint64_t damaged_bytes = 0;

  std::uint64_t measured_kernels = 0;
  std::uint64_t passes = 0;     // the most that a kernel took
  std::uint64_t paused_ns = 0;  // spent measuring them, and cut from the timeline
};

bool is_kwrun(std::string_view bytes);

// A torn or damaged chunk is passed over, with a notice. Anything else wrong is an Error.
Recording read_recording(const std::vector<std::string_view>& files);

// Also reads the files that the same run's ranks wrote beside it.
Recording read_recording_file(const std::filesystem::path& path);

// Nothing, at little cost, unless it is a plain file whose run was sampled.
std::vector<LoadSample> read_load_samples(const std::filesystem::path& path);

// Leaves out the rank files that come in with another of `files`, so that none is read twice.
std::vector<std::filesystem::path> without_parts(std::vector<std::filesystem::path> files);

// The files named like `path` with ".rankN" before the extension, in order of rank.
std::vector<std::filesystem::path> rank_files_beside(const std::filesystem::path& path);

}  // namespace kw
