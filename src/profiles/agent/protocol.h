// How `kernwright` talks to its agent. Settings travel in the environment, so that every child of
// the profiled program inherits them; results come back through the run file alone.
#pragma once

#include <fcntl.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace kw::agent_protocol {

inline constexpr const char* kRunFile = "KERNWRIGHT_AGENT_RUN";                 // absolute path
inline constexpr const char* kSession = "KERNWRIGHT_AGENT_SESSION";             // ties rank files to it
inline constexpr const char* kOwnRank = "KERNWRIGHT_AGENT_RANK";                // the rank of `kernwright`
inline constexpr const char* kMetrics = "KERNWRIGHT_AGENT_METRICS";             // of the set, by commas
inline constexpr const char* kNamedMetrics = "KERNWRIGHT_AGENT_NAMED_METRICS";  // of --metrics
inline constexpr const char* kKernel = "KERNWRIGHT_AGENT_KERNEL";               // POSIX extended expression
inline constexpr const char* kSkip = "KERNWRIGHT_AGENT_SKIP";
inline constexpr const char* kCount = "KERNWRIGHT_AGENT_COUNT";
inline constexpr const char* kNoApi = "KERNWRIGHT_AGENT_NO_API";
inline constexpr const char* kLines = "KERNWRIGHT_AGENT_LINES";
inline constexpr const char* kAlwaysReplay = "KERNWRIGHT_AGENT_ALWAYS_REPLAY";
inline constexpr const char* kBetweenHooks = "KERNWRIGHT_AGENT_BETWEEN_HOOKS";
inline constexpr const char* kBlockMap = "KERNWRIGHT_AGENT_BLOCK_MAP";  // `threads`, not `profile`

inline constexpr const char* kLoadInterval = "KERNWRIGHT_AGENT_LOAD_INTERVAL";  // in microseconds

inline constexpr std::array kSettings = {kRunFile,      kSession,  kOwnRank,      kMetrics,     kNamedMetrics,
                                         kKernel,       kSkip,     kCount,        kNoApi,       kLines,
                                         kBetweenHooks, kBlockMap, kAlwaysReplay, kLoadInterval};

// These are for users.
inline constexpr const char* kCupti = "KERNWRIGHT_CUPTI";          // a libcupti.so to use
inline constexpr const char* kSanitizer = "KERNWRIGHT_SANITIZER";  // a libsanitizer-public.so
inline constexpr const char* kDebug = "KERNWRIGHT_AGENT_DEBUG";    // log each step to stderr

// The agent answers questions about a chip's metrics, so that only it needs CUPTI's headers.
// It calls `row` once for each result, and returns null or an error message.
//   "cupti", "sanitizer"  the path of that library, found as it would be for a program
//   "gpu"      the chip of the first GPU
//   "chips"    one row a chip
//   "metrics"  name, kind, description
//   "plan"     of the comma-separated `metrics`: ("passes", N), then ("unknown", NAME) for each
using QueryRow = void (*)(void* context, const char* first, const char* second, const char* third);
using Query = const char* (*)(const char* question, const char* chip, const char* metrics, QueryRow row,
                              void* context);
inline constexpr const char* kQuerySymbol = "kernwright_agent_query";

// In a program that is already running, the agent is started by this function. It takes the settings as
// NAME=VALUE, each ended by a zero byte and the last by two, and returns null or the reason for a refusal.
inline constexpr const char* kAttachSymbol = "kernwright_agent_attach";

// Each side then locks one byte of the run file. The agent records for as long as `kernwright` holds its
// byte, so it stops by itself however `kernwright` ends. It gives up its own once all is written.
enum class Side : std::uint8_t { kernwright, agent };

inline bool set_lock(int run_file, Side side, short type) {
  struct flock byte{.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(side), .l_len = 1};
  return ::fcntl(run_file, F_OFD_SETLK, &byte) == 0;
}

inline bool is_held(int run_file, Side side) {
  struct flock byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(side), .l_len = 1};
  return ::fcntl(run_file, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

inline std::optional<int> whole_number(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < 0) return std::nullopt;
  return value;
}

inline std::optional<int> number_in_environment(const char* name) {
  const char* found = std::getenv(name);
  return whole_number(found != nullptr ? found : "");
}

// The innermost launcher wins: torchrun may run under mpirun, and either under Slurm.
inline std::optional<int> rank_in_environment() {
  if (number_in_environment("WORLD_SIZE")) {
    if (const auto rank = number_in_environment("RANK")) return rank;
  }
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"}) {
    if (const auto rank = number_in_environment(name)) return rank;
  }
  // Slurm sets SLURM_PROCID in batch scripts and interactive shells too.
  if (number_in_environment("SLURM_STEP_NUM_TASKS") > 1) {
    return number_in_environment("SLURM_PROCID");
  }
  return std::nullopt;
}

// "run.kwrun" becomes "run.rank3.kwrun".
inline std::string rank_file(std::string_view run_file, int rank) {
  constexpr std::string_view kExtension = ".kwrun";
  if (run_file.ends_with(kExtension)) run_file.remove_suffix(kExtension.size());
  return std::string(run_file) + ".rank" + std::to_string(rank) + std::string(kExtension);
}

}  // namespace kw::agent_protocol
