// The layout of a .kwrun file, shared by its writers (the agent, `profile`) and its reader.
// docs/kwrun.md is the specification.
//
// A file is a header followed by chunks, each appended with a single write. A chunk names the
// process that wrote it and carries a checksum, so processes can share a file and a chunk torn by
// a crash costs only itself. This header depends on nothing, because the agent links nothing.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace kw::kwrun {

inline constexpr std::string_view kFileMagic = "KWRUN\x1a\r\n";
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::size_t kFileHeaderBytes = 12;  // magic, version

inline constexpr std::string_view kChunkMagic = "\xc5KWC";
inline constexpr std::size_t kChunkHeaderBytes = 16;  // magic, checksum, writer, length
inline constexpr std::size_t kMaxChunkBytes = std::size_t{64} << 20;

// Numbers are never reused. A reader passes over types and trailing fields that it does not know.
enum class RecordType : std::uint8_t {
  session = 1,
  exit = 2,
  process = 3,
  process_end = 4,
  name = 5,
  device = 6,
  shape = 7,
  kernel = 8,
  copy = 9,
  api_call = 10,
  mark = 11,
  replay = 12,
  counters = 13,
  stalls = 14,
  blocks = 15,
  notice = 16,
  dropped = 17,
  frame = 18,
  origin = 19,
  sample = 20,
  debug_build = 21,
  line_table = 22,
  stalled_places = 23,
  native_frame = 24,
  native_lines = 25,
  load = 26,
};

enum class CopyCode : std::uint8_t {
  other = 0,
  host_to_device = 1,
  device_to_host = 2,
  device_to_device = 3,
  peer = 4,
  memset = 5,
  migration = 6,
};

enum class MarkCode : std::uint8_t { begin = 0, end = 1 };

// What the agent could not do. The reader has the explanation and the cure for each.
namespace notice {
inline constexpr std::string_view kNoCupti = "no-cupti";
inline constexpr std::string_view kCuptiTaken = "cupti-taken";
inline constexpr std::string_view kCountersDenied = "counters-denied";
inline constexpr std::string_view kCountersFailed = "counters-failed";
inline constexpr std::string_view kCountersBusy = "counters-busy";
inline constexpr std::string_view kUnknownMetrics = "unknown-metrics";
inline constexpr std::string_view kNotReplayed = "not-replayed";
inline constexpr std::string_view kCountReached = "count-reached";
inline constexpr std::string_view kTooFewLaunches = "too-few-launches";
inline constexpr std::string_view kMayWait = "may-wait";
inline constexpr std::string_view kUnlikeLaunches = "unlike-launches";
inline constexpr std::string_view kOutOfTime = "out-of-time";
inline constexpr std::string_view kUnknownPython = "unknown-python";
inline constexpr std::string_view kNoHostSamples = "no-host-samples";
inline constexpr std::string_view kNoMigrations = "no-migrations";
inline constexpr std::string_view kNotRepeated = "not-repeated";
inline constexpr std::string_view kNoSamples = "no-samples";
inline constexpr std::string_view kNeverIdle = "never-idle";
inline constexpr std::string_view kGraphNotMeasured = "graph-not-measured";
inline constexpr std::string_view kNotRestored = "not-restored";
inline constexpr std::string_view kSamplingFailed = "sampling-failed";
inline constexpr std::string_view kBlocksFailed = "blocks-failed";
inline constexpr std::string_view kBlocksInGraph = "blocks-in-graph";
inline constexpr std::string_view kNoLoad = "no-load";
inline constexpr std::string_view kUnfinished = "unfinished";
inline constexpr std::string_view kAgentFailed = "agent-failed";
}  // namespace notice

// Kernels that wait for another GPU. The agent never replays them, since they would wait again
// with no partner, and the reader takes their partners' pauses out of their time.
inline bool is_communication_kernel(std::string_view name) {
  static constexpr std::array<std::string_view, 14> kWords = {
      "nccl",        "nvshmem",  "mscclpp",         "deepep",          "allreduce",
      "allgather",   "alltoall", "reducescatter",   "multimem",        "crossdevice",
      "userbuffers", "sendrecv", "symmetricmemory", "multigpubarrier",
  };
  std::string letters;
  for (const char c : name) {
    if (c != '_') letters += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return std::ranges::any_of(kWords,
                             [&](std::string_view word) { return letters.find(word) != std::string::npos; });
}

// CRC-32 as in zlib.
inline std::uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      std::uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const char c : bytes) crc = kTable[(crc ^ static_cast<std::uint8_t>(c)) & 0xff] ^ (crc >> 8);
  return ~crc;
}

inline void append_fixed(std::string& out, std::uint64_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

inline void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// One record, built field by field.
class Record {
 public:
  explicit Record(RecordType type) : type_(type) {}

  Record& number(std::uint64_t value) {
    append_varint(fields_, value);
    return *this;
  }
  Record& difference(std::int64_t value) {
    return number((static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63));
  }
  Record& real(double value) {
    append_fixed(fields_, std::bit_cast<std::uint64_t>(value), 8);
    return *this;
  }
  Record& text(std::string_view value) {
    number(value.size());
    fields_ += value;
    return *this;
  }

  void append_to(std::string& payload) const {
    append_varint(payload, static_cast<std::uint64_t>(type_));
    append_varint(payload, fields_.size());
    payload += fields_;
  }

 private:
  RecordType type_;
  std::string fields_;
};

inline std::string file_header() {
  std::string header(kFileMagic);
  append_fixed(header, kVersion, 4);
  return header;
}

inline std::string chunk(std::uint32_t writer, std::string_view payload) {
  std::string checked;
  append_fixed(checked, writer, 4);
  append_fixed(checked, payload.size(), 4);
  checked += payload;
  std::string bytes(kChunkMagic);
  append_fixed(bytes, checksum(checked), 4);
  return bytes + checked;
}

}  // namespace kw::kwrun
