#include "commands/setup/host_system.h"

#include <gnu/libc-version.h>

#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "runtime/shared_library.h"

namespace kw::setup {

std::string glibc_version() { return ::gnu_get_libc_version(); }

// By the table in "ABI Policy and Guidelines" of libstdc++'s manual: 6.0.30 is GCC 12, and 6.0.33 is GCC 14.
std::string libstdcxx_version() {
  const auto library = runtime::SharedLibrary::try_open({"libstdc++.so.6"});
  if (!library) return "0";
  const std::string file = std::filesystem::canonical(library->path());
  const std::int64_t last = parse_integer(split(file, '.').back()).value_or(0);
  if (last == 31 || last == 32) return fmt::format("13.{}", last - 30);
  return last < 29 ? "0" : fmt::format("{}.1", last - (last < 31 ? 18 : 19));
}

std::optional<std::string> gcc_triple() {
  const std::string_view processor = kDebianArchitecture == "arm64" ? "aarch64-" : "x86_64-";
  std::vector<std::string> triples;
  std::error_code absent;
  for (const auto& folder : std::filesystem::directory_iterator("/usr/lib/gcc", absent)) {
    const std::string name = folder.path().filename();
    if (name.starts_with(processor) && contains(name, "linux")) triples.push_back(name);
  }
  return triples.size() == 1 ? std::optional(triples.front()) : std::nullopt;
}

}  // namespace kw::setup
