#include "capture/spool.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>

#include "core/settings.h"

namespace kw::agent::capture {
namespace {

namespace spool = captures::spool;

std::string new_name(const char* ending) {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) + "-" +
         std::to_string(getpid()) + ending;
}

// The file appears whole or not at all.
void publish(const std::string& name, std::initializer_list<std::string_view> parts) {
  const std::string path = spool_folder() + "/" + name;
  const std::string draft = spool_folder() + "/" + new_name(".draft");
  std::FILE* file = std::fopen(draft.c_str(), "we");
  bool is_whole = file != nullptr;
  for (const std::string_view part : parts)
    is_whole = is_whole && (part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
  if (file != nullptr && std::fclose(file) != 0) is_whole = false;
  if (is_whole && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const std::string cause = std::strerror(errno);
  std::remove(draft.c_str());
  throw Failure("its memory could not be written under TMPDIR: " + cause);
}

std::string_view text_of(const std::vector<std::uint8_t>& plane) {
  return {reinterpret_cast<const char*>(plane.data()), plane.size()};
}

bool is_news(const std::string& record) {
  static std::mutex mutex;
  static auto* const told = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return told->insert(record).second;
}

void publish_if_possible(const std::string& name, std::string_view content) noexcept {
  try {
    publish(name, {content});
  } catch (const std::exception& error) {
    debug(error.what());
  }
}

}  // namespace

const std::string& spool_folder() {
  static const auto* const folder = new std::string(environment(spool::kFolder));
  return *folder;
}

void note(const char* event) noexcept {
  if (is_news(event)) publish_if_possible(event, "");
}

void save(const captures::SavedLaunch& launch, std::string_view cubin, const Planes& planes) {
  publish(new_name(".launch"), {captures::encoded(captures::encoded(launch)),
                                captures::encoded(std::uint64_t{cubin.size()}), cubin, text_of(planes.before),
                                text_of(planes.after), text_of(planes.read), text_of(planes.written)});
}

void refuse(const std::string& symbol, const std::string& reason) noexcept {
  const std::string record = captures::encoded(spool::Refusal{symbol, reason});
  if (is_news(record)) publish_if_possible(new_name(".refused"), record);
}

}  // namespace kw::agent::capture
