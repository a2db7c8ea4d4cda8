#include "core/recorder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/nvidia.h"
#include "core/settings.h"
#include "profiles/agent/protocol.h"

namespace kw::agent {
namespace {

constexpr std::size_t kFullChunkBytes = 256 << 10;
// A table that reaches this size starts again, so ever-changing names cannot grow our memory.
constexpr std::size_t kMaxTableEntries = 1 << 14;
constexpr std::size_t kMaxNotices = 256;

std::atomic<Recorder*> newest_recorder = nullptr;

// Under --sudo we may be root. A rank's file should belong to whoever owns the run's own.
void give_to_user(int file) {
  struct stat own{};
  if (geteuid() != 0 || stat(environment(agent_protocol::kRunFile).c_str(), &own) != 0) return;
  if (fchown(file, own.st_uid, own.st_gid) != 0) debug("a rank's file stays root's");
}

// The file is opened for each chunk: programs close descriptors that they do not know.
bool append_to_file(const std::string& path, std::string bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return false;
  struct stat status{};
  if (fstat(file, &status) == 0 && status.st_size == 0) {
    bytes.insert(0, kwrun::file_header());
    give_to_user(file);
  }
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) break;
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  const int error = errno;
  close(file);
  errno = error;
  return rest.empty();
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Process ids repeat, across containers and after exec, so they cannot tell writers apart.
std::uint32_t new_writer_id() {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return kwrun::checksum(host_name() + std::to_string(getpid()) + std::to_string(now)) | 1;
}

std::uint64_t attribute(int device, CUdevice_attribute which) {
  int value = 0;
  driver().cuDeviceGetAttribute.attempt(&value, which, device);
  return static_cast<std::uint64_t>(value);
}

}  // namespace

std::uint64_t Recorder::Writer::name(std::string_view text) {
  auto& names = recorder_.names_;
  if (const auto known = names.find(text); known != names.end()) return known->second;
  if (names.size() == kMaxTableEntries) names.clear();
  const std::uint64_t id = recorder_.next_name_++;
  names.emplace(text, id);
  Record(RecordType::name).number(id).text(text).append_to(recorder_.payload_);
  return id;
}

std::uint64_t Recorder::Writer::shape(const Shape& shape) {
  auto& shapes = recorder_.shapes_;
  if (const auto known = shapes.find(shape); known != shapes.end()) return known->second;
  if (shapes.size() == kMaxTableEntries) shapes.clear();
  const std::uint64_t id = recorder_.next_shape_++;
  shapes.emplace(shape, id);
  recorder_.devices_in_use_.insert(static_cast<int>(shape.device));

  Record record(RecordType::shape);
  record.number(id).number(shape.name).number(shape.device);
  for (const std::uint32_t extent : shape.grid) record.number(extent);
  for (const std::uint32_t extent : shape.block) record.number(extent);
  record.number(shape.registers).number(shape.static_shared_bytes);
  record.number(shape.dynamic_shared_bytes).number(shape.local_bytes);
  record.append_to(recorder_.payload_);
  return id;
}

std::uint64_t Recorder::Writer::numbered(RecordType type, const std::array<std::uint64_t, 4>& fields,
                                         std::size_t count) {
  auto& frames = recorder_.frames_;
  if (frames.size() == kMaxTableEntries) frames.clear();
  const auto [entry, is_new] = frames.try_emplace(fields, recorder_.next_frame_);
  if (is_new) {
    Record record(type);
    record.number(recorder_.next_frame_++);
    for (std::size_t i = 0; i < count; ++i) record.number(fields.at(i));
    record.append_to(recorder_.payload_);
  }
  return entry->second;
}

std::uint64_t Recorder::Writer::frame(std::uint64_t caller, std::string_view file, std::string_view function,
                                      std::uint32_t line) {
  return numbered(RecordType::frame, {caller, name(file), name(function), line}, 4);
}

std::uint64_t Recorder::Writer::native_frame(std::uint64_t caller, std::string_view module,
                                             std::uint64_t offset) {
  constexpr std::uint64_t kUnlikeAnyLine = UINT64_MAX;
  return numbered(RecordType::native_frame, {caller, name(module), offset, kUnlikeAnyLine}, 3);
}

Record Recorder::Writer::event(RecordType type, std::uint64_t time) {
  Record record(type);
  record.difference(static_cast<std::int64_t>(time - recorder_.last_time_));
  recorder_.last_time_ = time;
  return record;
}

void Recorder::Writer::add(const Record& record) {
  record.append_to(recorder_.payload_);
  if (recorder_.payload_.size() >= kFullChunkBytes) recorder_.write_chunk();
}

Recorder::Recorder() : path_(settings().run_file), pid_(getpid()), writer_id_(new_writer_id()) {
  Record record(RecordType::process);
  record.number(pid_).difference(settings().rank.value_or(-1)).text(settings().session);
  record.text(program_invocation_short_name).append_to(payload_);
  write_chunk();
}

void Recorder::notice(std::string_view code, const std::string& detail) noexcept {
  try {
    const std::string line = std::string(code) + ": " + detail;
    debug(line);
    const std::lock_guard lock(mutex_);
    if (notices_.size() == kMaxNotices || !notices_.insert(line).second) return;
    Record(RecordType::notice).text(code).text(detail).append_to(payload_);
    write_chunk();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Out of memory, with no way left to say so.
  }
}

void Recorder::describe_device(int ordinal) {
  if (const std::lock_guard lock(mutex_); !devices_.insert(ordinal).second) return;
  std::array<char, 256> name{};
  driver().cuDeviceGetName.attempt(name.data(), name.size() - 1, ordinal);
  Record record(RecordType::device);
  record.number(ordinal).text(name.data());
  for (const CUdevice_attribute which : {
           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
           CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
           CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
           CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
           CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
           CU_DEVICE_ATTRIBUTE_INTEGRATED,
       }) {
    record.number(attribute(ordinal, which));
  }
  CUuuid uuid{};
  const bool known = driver().cuDeviceGetUuid.attempt(&uuid, ordinal);
  writer().add(record.text({uuid.bytes, known ? sizeof uuid.bytes : 0}));
}

void Recorder::flush() {
  // A context may be older than the agent.
  std::unique_lock lock(mutex_);
  const std::set<int> in_use = std::exchange(devices_in_use_, {});
  lock.unlock();
  for (const int ordinal : in_use) describe_device(ordinal);
  lock.lock();
  write_chunk();
}

void Recorder::finish() {
  flush();
  const std::lock_guard lock(mutex_);
  Record(RecordType::process_end).append_to(payload_);
  write_chunk();
  is_closed_ = true;
}

bool Recorder::in_own_process() const { return getpid() == pid_; }

void Recorder::write_chunk() {
  // After a failed write we stay silent, so the reader sees a run that was cut short, not one
  // with a hole in it.
  if (!payload_.empty() && !is_closed_ && !append_to_file(path_, kwrun::chunk(writer_id_, payload_))) {
    is_closed_ = true;
    std::fprintf(stderr, "kernwright: cannot write %s: %s; recording has stopped\n", path_.c_str(),
                 std::strerror(errno));
  }
  payload_.clear();
  last_time_ = 0;
}

void begin_new_recording() { newest_recorder = new Recorder; }

Recorder& recorder() {
  if (Recorder* newest = newest_recorder) return *newest;
  static auto* const instance = new Recorder;
  return *instance;
}

}  // namespace kw::agent
