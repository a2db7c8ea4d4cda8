// One saved launch, as docs/kwcap.md describes it. The order of the members is part of the file format.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "captures/records.h"

namespace kw::captures {

inline constexpr std::uint64_t kPageBytes = 4096;
// Stands for memory that was not saved. It is a small number in every floating type, and is seldom written.
inline constexpr std::uint8_t kFiller = 0xA5;

using Extent = std::array<std::uint32_t, 3>;

struct Range {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  KW_FIELDS(address, size)

  std::uint64_t end() const { return address + size; }
  bool holds(std::uint64_t byte) const { return byte - address < size; }
  bool operator==(const Range&) const = default;
};

// Rounded outwards to multiples of `unit`, sorted and joined.
inline std::vector<Range> rounded_out(std::vector<Range> ranges, std::uint64_t unit) {
  std::ranges::sort(ranges, {}, &Range::address);
  std::vector<Range> joined;
  for (const Range& range : ranges) {
    const std::uint64_t first = range.address / unit * unit;
    if (joined.empty() || first > joined.back().end()) joined.push_back({first, 0});
    joined.back().size =
        std::max(joined.back().size, (range.end() + unit - 1) / unit * unit - joined.back().address);
  }
  return joined;
}

enum class Place : std::uint8_t { device, pinned, managed };

struct Allocation {
  Range range;
  Place place = Place::device;
  KW_FIELDS(range, place)
};

// A __device__ or __constant__ variable.
struct Variable {
  std::string symbol;
  Range range;
  KW_FIELDS(symbol, range)
};

struct Shape {
  Extent grid{};
  Extent block{};
  std::uint32_t shared_bytes = 0;  // dynamic
  KW_FIELDS(grid, block, shared_bytes)

  bool operator==(const Shape&) const = default;
};

struct SavedLaunch {
  std::string symbol;
  std::string gpu;            // "NVIDIA H100 80GB HBM3"
  std::uint32_t arch = 0;     // 90
  std::uint64_t ordinal = 0;  // among the launches of this kernel in its process
  Shape shape;
  Extent cluster{};  // zeros for none
  bool is_cooperative = false;
  std::int32_t carveout = -1;          // the preferred share of L1 that is shared memory, in percent
  std::vector<std::string> arguments;  // the bytes of each
  std::vector<Range> pages;            // what was saved: whole pages, in rising order
  std::vector<Allocation> allocations;
  std::vector<Variable> variables;
  bool is_traced = false;       // each access was seen, so `read` and `written` are exact
  bool uses_fast_math = false;  // its arithmetic flushes denormals, and it has no precise division
  bool flushes_denormals = false;
  std::vector<std::string> include_folders;  // PyTorch's and Python's, if the program had them
  KW_FIELDS(symbol, gpu, arch, ordinal, shape, cluster, is_cooperative, carveout, arguments, pages,
            allocations, variables, is_traced, uses_fast_math, flushes_denormals, include_folders)

  std::uint64_t saved_bytes() const {
    std::uint64_t total = 0;
    for (const Range& run : pages) total += run.size;
    return total;
  }
};

// How `capture` talks to the agent, beside the settings of profiles/agent/protocol.h. For each launch the
// agent leaves one file in a folder. NAME.launch holds the encoded SavedLaunch as a string, the cubin as a
// string, and then the four planes of docs/kwcap.md, uncompressed. NAME.refused holds a Refusal. Names sort
// by time.
namespace spool {

inline constexpr const char* kFolder = "KERNWRIGHT_AGENT_CAPTURE";
inline constexpr const char* kWhole = "KERNWRIGHT_AGENT_WHOLE";
inline constexpr const char* kStarted = "started";  // a file that shows that CUDA was started
inline constexpr const char* kLaunchedAGraph = "graph";
inline constexpr std::size_t kMostKernels = 100;  // in a process

struct Refusal {
  std::string symbol;  // empty if nothing at all can be captured
  std::string reason;
  KW_FIELDS(symbol, reason)
};

}  // namespace spool

}  // namespace kw::captures
