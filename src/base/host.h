// Where things are on the machine that we run on.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kw {

// Unset and empty are the same.
std::optional<std::string> environment(const char* name);

// As the shell would: a name with a slash is a path, and any other is looked for on PATH.
std::optional<std::filesystem::path> find_program(std::string_view name);

std::filesystem::path this_program();

// lib/kernwright beside the program's bin folder, in a build tree and in an installed one.
std::filesystem::path private_library_folder();

// Where `./dev` puts the tools that it sets up: KERNWRIGHT_DEPS, or ~/.cache/kernwright.
std::filesystem::path dependency_folder();

// The cores that this process may use.
unsigned core_count();

std::string_view version();

}  // namespace kw
