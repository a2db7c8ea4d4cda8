#include "commands/port/nvcc/fixed_paths.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/pattern.h"
#include "base/text.h"

namespace kw::port {
namespace {

constexpr std::size_t kMostEntries = 20'000;
constexpr std::uintmax_t kLargestBuildFile = std::uintmax_t{8} << 20;

class Finder {
 public:
  void search(std::string_view line, const Location& place) {
    const std::string_view path = fixed_path_in(line);
    if (!path.empty() && std::ranges::count(found, path, &FixedPath::path) == 0)
      found.push_back({std::string(path), place});
  }

  void search_file(const fs::path& file) {
    std::error_code ignored;
    if (fs::file_size(file, ignored) > kLargestBuildFile || ::access(file.c_str(), R_OK) != 0) return;
    const std::string text = read_file(file);
    for (std::uint32_t number = 0; const std::string_view line : split_lines(text))
      search(line, {.file = file.lexically_normal(), .line = ++number});
  }

  // The nearest files first, so that a huge tree costs only its deep ones.
  void search_folders(std::deque<fs::path> folders) {
    for (std::size_t entries = 0; !folders.empty() && entries < kMostEntries; folders.pop_front()) {
      std::error_code ignored;
      for (const fs::directory_entry& entry : fs::directory_iterator(folders.front(), ignored)) {
        const std::string name = entry.path().filename();
        ++entries;
        if (entry.is_regular_file(ignored) && is_build_file_.found_in(name)) search_file(entry.path());
        if (entry.is_directory(ignored) && !entry.is_symlink() && !name.starts_with('.') &&
            name != "site-packages" && name != "CMakeFiles")
          folders.push_back(entry.path());
      }
    }
  }

  std::vector<FixedPath> found;

 private:
  Pattern is_build_file_{
      R"((?i)^((gnu)?makefile.*|make\..*|cmakelists\.txt|cmakecache\.txt|cmakepresets\.json|meson\.build|setup\.py|)"
      R"(configure|.*\.(mk|mak|inc|cmake|sh))$)"};
};

void write_setting(const char* file, const std::string& text) {
  const Descriptor setting(::open(file, O_WRONLY | O_CLOEXEC));
  if (!setting.is_open()) fail_errno(fmt::format("cannot write {}", file));
  write_all(setting.get(), text, file);
}

void mount(const fs::path& source, const fs::path& place, unsigned long flags, const char* type = nullptr) {
  if (::mount(source.c_str(), place.c_str(), type, flags, nullptr) != 0)
    fail_errno(fmt::format("cannot mount on {}", place.native()));
}

// Without root, a user namespace gives the right to mount. We stay the same user within it.
void enter_own_namespace() {
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  if (::unshare(CLONE_NEWNS) != 0) {
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) fail_errno("cannot make a mount namespace");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
    write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  }
  mount("none", "/", MS_REC | MS_SLAVE);
}

// A mount needs a folder to go on. So `parent` is replaced by a likeness that has the new folders too, and
// whose other entries are the real ones. It is read-only, since what a build added to it would be lost.
void add_mount_points(const fs::path& parent, const std::vector<fs::path>& names, const fs::path& likeness) {
  mount("none", likeness, 0, "tmpfs");
  fs::permissions(likeness, fs::status(parent).permissions());
  for (const fs::path& name : names) fs::create_directory(likeness / name);
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    const fs::path place = likeness / entry.path().filename();
    if (fs::exists(place)) continue;  // A link that leads nowhere.
    if (entry.is_symlink()) {
      fs::copy_symlink(entry.path(), place);
      continue;
    }
    if (entry.is_directory()) {
      fs::create_directory(place);
    } else {
      write_file(place, "");
    }
    mount(entry.path(), place, MS_BIND | MS_REC);
  }
  mount("none", likeness, MS_REMOUNT | MS_RDONLY);
  mount(likeness, parent, MS_MOVE);
}

}  // namespace

std::string_view fixed_path_in(std::string_view line) {
  static const Pattern path{R"((?:-[IL]|(?<![\w.})]))(/(?:usr/local|opt)/cuda(?:-[\d.]*\d)?)(?![\w-]))"};
  static const Pattern is_default{R"(^\s*(CUDA_HOME|CUDA_PATH|CUDA_ROOT|CUDA_DIR|CUDA_INSTALL_PATH)\s*\?=)"};
  if (!contains(line, "/cuda") || trim(line).starts_with('#') || is_default.found_in(line)) return {};
  const auto match = path.search(line);
  return match ? match->at(1) : "";
}

std::vector<FixedPath> find_fixed_paths(std::span<const std::string> command) {
  Finder finder;
  std::deque<fs::path> folders{"."};
  for (const std::string& word : command) {
    finder.search(word, {});
    if (std::error_code ignored; fs::is_directory(word, ignored) && word != ".") folders.emplace_back(word);
  }
  finder.search_folders(std::move(folders));
  return std::move(finder.found);
}

void mount_toolkit_at(std::span<const FixedPath> paths, const fs::path& toolkit) {
  enter_own_namespace();
  std::map<fs::path, std::vector<fs::path>> absent;
  for (const FixedPath& fixed : paths) {
    const fs::path path = fixed.path;
    if (!fs::exists(path)) absent[path.parent_path()].push_back(path.filename());
  }
  // Real folders are mounted within it for a while, so it is no scratch folder that is emptied afterwards.
  const fs::path workbench = toolkit.parent_path() / "mount";
  fs::create_directories(workbench);
  for (const auto& [parent, names] : absent) add_mount_points(parent, names, workbench);
  for (const FixedPath& fixed : paths) mount(toolkit, fixed.path, MS_BIND);
}

}  // namespace kw::port
