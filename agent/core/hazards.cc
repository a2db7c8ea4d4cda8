#include "core/hazards.h"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kw::agent::hazards {
namespace {

// PyTorch pins a few bytes to read a scalar, and waits for them at once.
constexpr std::size_t kSmallestBuffer = 256;

std::atomic<int> streams = 0;
std::atomic<bool> has_non_blocking_stream = false;
std::atomic<bool> has_host_memory = false;
std::atomic<bool> has_host_buffer = false;
std::atomic<bool> has_peer_memory = false;

// The driver calls its threads "cuda-EvtHandlr" and "cuda" with a number, and ours start likewise.
bool belongs_to_a_tool(const std::string& thread) {
  std::FILE* file = std::fopen(("/proc/self/task/" + thread + "/comm").c_str(), "re");
  if (file == nullptr) return false;
  std::string name(5, '\0');
  name.resize(std::fread(name.data(), 1, name.size(), file));
  std::fclose(file);
  return name == "cuda-" || name == "cuda0";
}

bool program_has_other_threads() {
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return true;
  const std::string own = std::to_string(syscall(SYS_gettid));
  bool found = false;
  while (const dirent* task = found ? nullptr : readdir(tasks)) {
    found = task->d_name[0] != '.' && own != task->d_name && !belongs_to_a_tool(task->d_name);
  }
  closedir(tasks);
  return found;
}

// The bytes of each argument. Nothing if the driver is too old to give their sizes.
std::optional<std::vector<std::string_view>> arguments_of(const LaunchCall& launch) {
  std::vector<std::string_view> arguments;
  if (launch.arguments == nullptr) {
    const char* buffer = nullptr;
    std::size_t size = 0;
    for (void** entry = launch.extra; entry != nullptr && entry[0] != nullptr; entry += 2) {
      const auto kind = reinterpret_cast<std::uintptr_t>(entry[0]);
      if (kind == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const char*>(entry[1]);
      if (kind == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<const std::size_t*>(entry[1]);
    }
    if (buffer != nullptr) arguments.emplace_back(buffer, size);
    return arguments;
  }
  if (!driver().cuFuncGetParamInfo.exists()) return std::nullopt;
  CUfunction function = launch.loaded_function();
  std::size_t offset = 0;
  std::size_t size = 0;
  while (driver().cuFuncGetParamInfo.attempt(function, arguments.size(), &offset, &size)) {
    arguments.emplace_back(static_cast<const char*>(launch.arguments[arguments.size()]), size);
  }
  return arguments;
}

bool is_host_memory(CUdeviceptr address) {
  unsigned type = 0;
  unsigned managed = 0;
  return address > UINT32_MAX &&
         driver().cuPointerGetAttribute.attempt(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) &&
         (type == CU_MEMORYTYPE_HOST ||
          (driver().cuPointerGetAttribute.attempt(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address) &&
           managed != 0));
}

}  // namespace

void note_stream(bool blocking) {
  ++streams;
  if (!blocking) has_non_blocking_stream = true;
}

void note_host_memory(std::size_t bytes) {
  has_host_memory = true;
  if (bytes >= kSmallestBuffer) has_host_buffer = true;
}

void note_peer_memory() { has_peer_memory = true; }

void assume_all() { has_non_blocking_stream = has_host_memory = has_host_buffer = has_peer_memory = true; }

// The legacy stream excludes every blocking stream, and is excluded by them.
bool may_have_company(const LaunchCall& launch) {
  if (launch.node != nullptr) return streams > 1 || has_peer_memory;  // one is needed to capture it
  if (has_non_blocking_stream || has_peer_memory) return true;
  CUstream stream = launch.config.hStream;
  if (stream == CU_STREAM_LEGACY || (stream == nullptr && !launch.per_thread_stream)) return false;
  if (stream == nullptr || stream == CU_STREAM_PER_THREAD) return streams > 0 || program_has_other_threads();
  return streams > 1;
}

bool reaches_host_memory(const LaunchCall& launch) {
  if (!has_host_memory) return false;
  const auto arguments = arguments_of(launch);
  if (!arguments) return true;
  for (std::string_view bytes : *arguments) {
    for (CUdeviceptr word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      if (is_host_memory(word)) return true;
    }
  }
  return false;
}

bool memory_is_private() { return !has_peer_memory && !(has_host_buffer && program_has_other_threads()); }

bool memory_is_quick_to_save() {
  constexpr std::size_t kMostBytes = std::size_t{16} << 30;
  std::size_t free = 0;
  std::size_t total = 0;
  return driver().cuMemGetInfo.attempt(&free, &total) && free > total / 2 && total - free < kMostBytes;
}

}  // namespace kw::agent::hazards
