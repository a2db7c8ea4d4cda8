#include "base/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace kw {

namespace fs = std::filesystem;

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<fs::path> find_program(std::string_view name) {
  const auto can_run = [](const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
  };
  if (contains(name, "/")) return can_run(name) ? std::optional<fs::path>(name) : std::nullopt;
  const std::string search_path = environment("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string_view folder : split(search_path, ':')) {
    fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (can_run(candidate)) return candidate;
  }
  return std::nullopt;
}

fs::path this_program() { return fs::read_symlink("/proc/self/exe"); }

fs::path private_library_folder() { return this_program().parent_path().parent_path() / "lib/kernwright"; }

fs::path dependency_folder() {
  if (const auto chosen = environment("KERNWRIGHT_DEPS")) return *chosen;
  return fs::path(environment("HOME").value_or("/")) / ".cache/kernwright";
}

unsigned core_count() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<unsigned>(std::max(1, CPU_COUNT(&allowed)));
}

std::string_view version() { return KERNWRIGHT_VERSION; }

}  // namespace kw
