// What this system has of its own, in Debian's terms.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kw::setup {

#if defined(__aarch64__)
inline constexpr std::string_view kDebianArchitecture = "arm64";
inline constexpr std::string_view kLibraryFolder = "usr/lib/aarch64-linux-gnu";
inline constexpr std::string_view kLoader = "ld-linux-aarch64.so.1";
#else
inline constexpr std::string_view kDebianArchitecture = "amd64";
inline constexpr std::string_view kLibraryFolder = "usr/lib/x86_64-linux-gnu";
inline constexpr std::string_view kLoader = "ld-linux-x86-64.so.2";
#endif

// "2.28".
std::string glibc_version();

// The release of GCC that the system's libstdc++ comes from, such as "13.2", or "0".
std::string libstdcxx_version();

// The name of the system's GCC, such as "aarch64-openEuler-linux", if it has just one for this processor.
std::optional<std::string> gcc_triple();

}  // namespace kw::setup
