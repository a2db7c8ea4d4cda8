#include "commands/port/build/build_files.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <map>
#include <set>
#include <vector>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "commands/port/tree/state.h"

namespace kw::port {
namespace {

// The HIP compiler stands in as the C++ compiler, which unlike CMake's HIP language needs no
// ROCm package files.
constexpr std::string_view kPreamble = R"cmake(# Builds this port. Written by kernwright.
#
#   cmake -S OUT/kernwright -B build && cmake --build build
#
# HIPCXX names the compiler, and -DPORT_TARGETS="gfx90a;gfx942" the GPUs.
cmake_minimum_required(VERSION 3.21)

if(NOT CMAKE_CXX_COMPILER AND DEFINED ENV{HIPCXX})
  set(CMAKE_CXX_COMPILER $ENV{HIPCXX})
elseif(NOT CMAKE_CXX_COMPILER)
  find_program(CMAKE_CXX_COMPILER NAMES hipcc REQUIRED
               PATHS /opt/rocm/bin $ENV{KERNWRIGHT_DEPS}/rocm/bin $ENV{HOME}/.cache/kernwright/rocm/bin)
endif()
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE -O3 CACHE STRING "")
project(port LANGUAGES CXX)
set(aliases "${CMAKE_CURRENT_BINARY_DIR}/port.aliases")

set(PORT_TARGETS @TARGET@ CACHE STRING "The GPUs to build for")
list(TRANSFORM PORT_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload_flags)
add_compile_options(${offload_flags} -Wno-unused-command-line-argument@FLAGS@)
option(PORT_RELOCATABLE "Let device code call into other units" OFF)
if(PORT_RELOCATABLE)
  add_compile_options(-fgpu-rdc)
  add_link_options(-fgpu-rdc @BACK_END@)
endif()
get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

get_filename_component(tools "${CMAKE_CXX_COMPILER}" DIRECTORY)
find_library(HIP_RUNTIME amdhip64 HINTS "${tools}/.." PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)
if(NOT HIP_RUNTIME)
  message(STATUS "There is no HIP runtime here, so programs are compiled but not linked")
endif()

function(port_unit file)
  set_source_files_properties("${file}" PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${ARGN}")
endfunction()

function(port_library name)
  add_library(${name} STATIC ${ARGN})
endfunction()

function(port_program name file)
  if(NOT HIP_RUNTIME)
    add_library(${name} OBJECT "${file}")
    return()
  endif()
  add_executable(${name} "${file}")
  get_filename_component(rocm_libraries "${HIP_RUNTIME}" DIRECTORY)
  target_link_directories(${name} PRIVATE "${rocm_libraries}")
  target_link_options(${name} PRIVATE -xnone)  # A compiler wrapper may take every input for HIP source.
  target_link_libraries(${name} PRIVATE --hip-link ${offload_flags} ${ARGN})
endfunction()

)cmake";

// No name or flag holds a zero byte, so these cannot be mistaken for one.
constexpr std::string_view kRootMark("\0R", 2);
constexpr std::string_view kAliasMark("\0A", 2);

std::string cmake_word(std::string_view text) {
  std::string word;
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '$') word += '\\';
    word += c;
  }
  word = replace_all(replace_all(word, kRootMark, "${root}"), kAliasMark, "${aliases}");
  const bool is_plain =
      !word.empty() && word == text && word.find_first_of(" \t\r\n()#';[]") == std::string::npos;
  return is_plain ? word : '"' + word + '"';
}

bool is_safe_path(std::string_view path) {
  return path.find_first_of(";$[]\\\"'#:%|<>*?=`&\t\r\n") == std::string_view::npos;
}

// CMake splits a list at `;`, minds `[` while it does so, and evaluates `$<...>`. No escape survives all of
// that, and Make has troubles of its own. So a path with such a character is reached through a link with a
// plain name, and a flag through a response file.
class Aliases {
 public:
  std::string path(const std::string& name) {
    if (is_safe_path(name)) return name;
    std::string alias = alias_of(name);
    definitions_.insert(
        fmt::format("file(CREATE_LINK {} {} SYMBOLIC)\n", cmake_word(name), cmake_word(alias)));
    return alias;
  }

  std::string source(const Unit& unit) { return path(fmt::format("{}/{}", kRootMark, unit.path)); }

  std::string flag(const std::string& text) {
    if (text.find_first_of(";$[]\\#\r\n") == std::string::npos) return text;
    const std::string alias = alias_of(text);
    const std::string quoted = '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
    definitions_.insert(fmt::format("file(WRITE {} {})\n", cmake_word(alias), cmake_word(quoted)));
    return '@' + alias;
  }

  [[nodiscard]] std::string definitions() const {
    return definitions_.empty() ? ""
                                : "file(MAKE_DIRECTORY \"${aliases}\")\n" + join(definitions_, "") + '\n';
  }

 private:
  static std::string alias_of(std::string_view text) {
    return fmt::format("{}/{}", kAliasMark, fingerprint(text));
  }

  std::set<std::string> definitions_;
};

std::string call(std::string_view function, const std::vector<std::string>& arguments) {
  constexpr std::size_t kColumns = 100;
  std::string text = fmt::format("{}(", function);
  std::size_t line_start = 0;
  for (const std::string& argument : arguments) {
    const std::string word = cmake_word(argument);
    if (!text.ends_with('(') && text.size() - line_start + word.size() > kColumns) {
      line_start = text.size();
      text += "\n ";
    }
    text += (text.ends_with('(') ? "" : " ") + word;
  }
  return text + ")\n";
}

// A name that CMake accepts and that no other target has.
std::string target_name(std::string name, std::set<std::string>& taken) {
  for (char& c : name) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  std::string unique = name;
  for (int n = 2; !taken.insert(unique).second; ++n) unique = fmt::format("{}_{}", name, n);
  return unique;
}

}  // namespace

std::string cmake_project(std::span<const Unit> units, const Options& options) {
  Aliases aliases;
  std::string flags;
  for (const std::string& flag : options.build_file_flags()) flags += ' ' + cmake_word(aliases.flag(flag));
  std::string text;

  std::map<std::string_view, std::vector<const Unit*>> libraries;
  for (const Unit& unit : units) {
    if (unit.is_fragment || unit.is_variant) continue;
    std::vector<std::string> arguments = hip_arguments(unit, std::string(kRootMark));
    if (!is_safe_path(unit.path))  // A link's quoted includes would be looked for beside the link.
      arguments.insert(arguments.begin(), {"-iquote", fmt::format("{}/{}", kRootMark, folder_of(unit.path))});
    for (std::string& argument : arguments)
      argument = argument.starts_with('-') ? aliases.flag(argument) : aliases.path(argument);
    arguments.insert(arguments.begin(), aliases.source(unit));
    text += call("port_unit", arguments);
    if (!unit.is_program) libraries[unit.library].push_back(&unit);
  }

  text += '\n';
  std::set<std::string> taken{"all",  "clean",      "help",          "install",    "package",
                              "test", "edit_cache", "rebuild_cache", "CMakeFiles", "Makefile"};
  std::map<std::string_view, std::string> library_names;
  for (const auto& [folder, members] : libraries) {
    std::vector<std::string> arguments{
        library_names[folder] =
            target_name(fmt::format("{}_objects", folder.empty() ? "port" : folder), taken)};
    for (const Unit* member : members) arguments.push_back(aliases.source(*member));
    text += call("port_library", arguments);
    std::vector<std::string> links{arguments.front(), "INTERFACE"};
    for (const std::string& library : link_libraries(members, Platform::amd)) links.push_back("-l" + library);
    if (links.size() > 2) text += call("target_link_libraries", links);
  }
  for (const Unit& program : units) {
    if (!program.is_program) continue;
    std::vector<std::string> arguments{target_name(fs::path(program.path).replace_extension(), taken),
                                       aliases.source(program)};
    for (std::string_view folder = program.path; !folder.empty();) {
      folder = folder_of(folder);
      if (libraries.contains(folder)) arguments.push_back(library_names[folder]);
    }
    for (const std::string& library : link_libraries(std::array{&program}, Platform::amd))
      arguments.push_back("-l" + library);
    if (program.flags.relocatable) {
      arguments.emplace_back("-fgpu-rdc");
      arguments.insert(arguments.end(), kBackEndFlags.begin(), kBackEndFlags.end());
    }
    text += call("port_program", arguments);
  }
  const std::string preamble = replace_all(kPreamble, "@BACK_END@", join(kBackEndFlags, " "));
  return replace_all(replace_all(preamble, "@TARGET@", cmake_word(options.target)), "@FLAGS@", flags) +
         aliases.definitions() + text;
}

std::string units_database(std::span<const Unit> units) {
  Output out;
  JsonWriter json(out, 1);
  json.array([&] {
    for (const Unit& unit : units) {
      std::vector<std::string> arguments = hip_arguments(unit, ".");
      arguments.insert(arguments.begin(), "hipcc");
      arguments.insert(arguments.end(), {"-c", unit.path});
      json.object([&] {
        json.field("directory", "..");
        json.field("file", unit.path);
        json.field("arguments", arguments);
      });
    }
  });
  out << '\n';
  return out.take();
}

}  // namespace kw::port
