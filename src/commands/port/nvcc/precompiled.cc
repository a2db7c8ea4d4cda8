#include "commands/port/nvcc/precompiled.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/port/tree/state.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

constexpr auto kPasses = std::to_array<std::string_view>({"device", "host"});
constexpr std::size_t kMostKept = 16;  // Each takes 25 MB.

// Without what differs from unit to unit, and means nothing to the headers of HIP or of the system.
Words shared_part(std::span<const std::string> command) {
  static const Pattern takes_path("^-(I|isystem|include|ivfsoverlay)$");
  static const Pattern is_own(R"(^-(cuid=|[DU](?!_|HIP_|OCML_|NDEBUG\b|USE_PROF_API\b)))");
  Words words;
  for (std::size_t i = 0; i < command.size(); ++i) {
    if (takes_path.found_in(command[i])) {
      ++i;
    } else if (!is_own.found_in(command[i])) {
      words.push_back(command[i]);
    }
  }
  return words;
}

void remove_all_but_the_last_used(const fs::path& cache) {
  std::multimap<fs::file_time_type, fs::path> by_use;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache, ignored))
    by_use.emplace(entry.last_write_time(ignored), entry.path());
  for (; by_use.size() > kMostKept; by_use.erase(by_use.begin()))
    fs::remove_all(by_use.begin()->second, ignored);
}

}  // namespace

PrecompiledRuntime::PrecompiledRuntime(const Toolkit& toolkit, std::span<const std::string> command)
    : command_(shared_part(command)) {
  command_.insert(command_.end(), {"-isystem", toolkit.include(), toolkit.precompiled_header()});
  std::string key = shell_command(command_);
  // clang checks the files that it read, but would not see that a newer gcc has come beside the old one.
  std::error_code ignored;
  for (const fs::path& path : {toolkit.clang(), fs::path("/usr/include/c++")})
    key += fmt::format(" {}", fs::last_write_time(path, ignored).time_since_epoch().count());
  folder_ = fs::absolute(dependency_folder() / "precompiled" / fingerprint(key));
}

std::vector<std::string> PrecompiledRuntime::flags() const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  // The other units of a parallel build wait for the one that makes it.
  const Descriptor lock(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock.is_open() || ::flock(lock.get(), LOCK_EX) != 0) return {};
  fs::last_write_time(folder_, fs::file_time_type::clock::now(), ignored);
  // A unit makes one at most, so that a lone unit pays little for what it will not use again.
  const auto is_made = [&](std::string_view pass) { return fs::exists(folder_ / pass); };
  if (auto missing = kPasses | std::views::drop_while(is_made); !missing.empty()) make(missing.front());

  Words flags;
  for (const std::string_view pass : kPasses | std::views::filter(is_made)) {
    flags.push_back(fmt::format("-Xarch_{}", pass));
    flags.push_back(fmt::format("-Wp,-include-pch,{}", (folder_ / pass).native()));
  }
  if (!flags.empty()) flags.insert(flags.end(), {"-Xclang", "-fmodules-validate-system-headers"});
  return flags;
}

void PrecompiledRuntime::make(std::string_view pass) const {
  remove_all_but_the_last_used(folder_.parent_path());
  Words argv = command_;
  argv.insert(argv.end(), {fmt::format("--cuda-{}-only", pass), "-S", "-Xclang", "-emit-pch",
                           "-fpch-instantiate-templates", "-o", folder_ / pass});
  // If it fails, the unit is compiled without it, and that says why.
  static_cast<void>(run_program({.argv = std::move(argv)}));
}

bool PrecompiledRuntime::is_blamed_by(std::string_view errors) const {
  return contains(errors, folder_.filename().native()) ||
         Pattern("precompiled (header|file)|(PCH|AST) file|PLEASE submit a bug report").found_in(errors);
}

void PrecompiledRuntime::discard() const {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

}  // namespace kw::port
