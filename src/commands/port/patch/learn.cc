#include "commands/port/patch/learn.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/nvcc/journal.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

// make reads this ahead of each makefile, and expands GPATH once it has read them all.
constexpr std::string_view kMakeWitness =
    "GPATH += $(file >>$(KERNWRIGHT_REHEARSAL)/make,$(MAKELEVEL)\t$(CURDIR)\t$(MAKEFILE_LIST))\n";

// It stands in for a host compiler, or for the program behind gcc's driver, and then runs that.
void write_witness(const fs::path& path, std::string_view real) {
  write_file(path,
             fmt::format("#!/bin/sh\nprintf '%s\\0' \"$PWD\" \"$@\" >\"$(mktemp \"${}/XXXXXXXX.host\")\"\n"
                         "exec {} \"$@\"\n",
                         kRehearsalVariable, real),
             fs::perms::owner_all);
}

Program rehearsal_of(const Checkout& checkout, const Options& options, const fs::path& records) {
  const fs::path witnesses = checkout.scratch() / "witnesses";
  write_file(witnesses / "witness.mk", kMakeWitness);
  for (const char* name : {"cc1", "cc1plus"})
    write_witness(witnesses / name,
                  fmt::format(R"sh("$(env -u COMPILER_PATH "$COLLECT_GCC" -print-prog-name={})")sh", name));
  for (const char* name : {"clang", "clang++"}) {
    if (const auto real = find_program(name)) write_witness(witnesses / name, shell_quote(real->native()));
  }
  Program program = checkout.shell(options.build);
  program.argv.insert(program.argv.begin(),
                      {this_program(), "build", "--no-config", "--target", options.target, "--report",
                       checkout.scratch() / "report", "--"});
  // A compiler cache would hide units, and must never keep a hollow object.
  program.environment.insert(program.environment.end(),
                             {{kRehearsalVariable, records},
                              {"MAKEFILES", witnesses / "witness.mk"},
                              {"COMPILER_PATH", witnesses},
                              {"PATH", witnesses.native() + ':' + environment("PATH").value_or("")},
                              {"CCACHE_DISABLE", "1"},
                              {"SCCACHE_C_CUSTOM_CACHE_BUSTER", records},
                              {"PIP_NO_CACHE_DIR", "1"}});
  return program;
}

void read_host_units(const fs::path& records, std::vector<Source>& units) {
  for (const fs::path& record : fs::directory_iterator(records)) {
    if (record.extension() != ".host") continue;
    const std::string text = read_file(record);
    const std::vector<std::string_view> parts = split(text, '\0');
    const fs::path folder = parts.front();
    Words others;
    const BuildFlags flags = read_compiler_flags(Words(parts.begin() + 1, parts.end()), folder, &others);
    for (const std::string& word : others) {
      const std::string file = spelled(folder / word);
      if (std::error_code ignored;
          language_of(word) > Language::header && fs::is_regular_file(file, ignored) && !is_probe(file)) {
        units.push_back({.file = file, .language = Language::cpp, .flags = flags});
        break;
      }
    }
  }
}

void read_makefiles(const Checkout& checkout, const fs::path& log, BuildFiles& files) {
  const std::string text = fs::exists(log) ? read_file(log) : "";
  for (const std::string_view line : split_lines(text)) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 3) continue;
    for (bool is_first = fields[0] == "0"; const std::string_view name : split_words(fields[2])) {
      const std::optional<std::string> path = checkout.relative(fs::path(fields[1]) / name);
      if (!path) continue;
      files.makefiles.insert(*path);
      if (std::exchange(is_first, false)) files.first_makefiles.insert(*path);
    }
  }
}

// CMake lists the files that it read, so that the build can tell when to run it again.
void read_cmake_files(const Checkout& checkout, const fs::path& folder, BuildFiles& files) {
  const std::string cache = read_file(folder / "CMakeCache.txt");
  const auto home = Pattern("(?m)^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$").search(cache);
  const auto project = home ? checkout.relative(fs::path(home->at(1)) / "CMakeLists.txt") : std::nullopt;
  if (!project) return;
  files.cmake_projects.insert(*project);
  std::string listed;
  for (const char* name : {"CMakeFiles/Makefile.cmake", "build.ninja"}) {
    if (fs::exists(folder / name)) listed += replace_all(read_file(folder / name), "$ ", " ");
  }
  for (const fs::path& file : fs::recursive_directory_iterator(checkout.root())) {
    if (file.filename() != "CMakeLists.txt" && file.extension() != ".cmake") continue;
    if (contains(listed, file.native()) || contains(listed, file.lexically_relative(folder).native()))
      files.cmake_files.insert(file.lexically_relative(checkout.root()));
  }
}

// The nearest above each unit, if the command is one of Python's.
void find_setup_scripts(const Checkout& checkout, const Options& options, LearnedBuild& build) {
  if (!Pattern(R"(setup\.py|\b(pip[\d.]*|uv)\b|-m +build\b)").found_in(options.build)) return;
  for (const Source& unit : build.rehearsed.units) {
    if (unit.language != Language::gpu) continue;
    for (fs::path folder = fs::path(unit.file).parent_path(); checkout.relative(folder);
         folder = folder.parent_path()) {
      if (!fs::exists(folder / "setup.py")) continue;
      build.files.setup_scripts.insert((folder / "setup.py").lexically_relative(checkout.root()));
      break;
    }
  }
}

}  // namespace

LearnedBuild learn_build(const Checkout& checkout, const Options& options, Report& report) {
  if (Pattern(R"((^|[\s;&|(])(--)?(install|develop)($|[\s;&|)]))").found_in(options.build)) {
    throw Error(
        "--build would install programs that have no GPU code in them",
        "give a command that only builds, such as `make` or `pip wheel --no-deps --no-build-isolation .`");
  }
  const fs::path records = checkout.scratch() / "records";
  fs::create_directories(records);
  const Outcome outcome = run_program(rehearsal_of(checkout, options, records));
  LearnedBuild build{read_rehearsal(records)};
  const Finding failure = checkout.failure("port.build-failed", "the build", outcome);
  if (std::ranges::count(build.rehearsed.units, Language::gpu, &Source::language) == 0) {
    const std::string said =
        outcome.succeeded() || failure.evidence.empty() ? "" : ":\n" + failure.evidence.front().excerpt;
    throw Error(fmt::format("the build compiled no CUDA unit, and {}{}", outcome.describe(), said),
                "it runs at the top of a fresh copy of the source, so it must configure and build there");
  }
  if (!outcome.succeeded()) {
    report.findings.push_back(failure);
    report.findings.back().message += ", so the port lacks any unit that it did not reach";
  }

  read_host_units(records, build.rehearsed.units);
  read_makefiles(checkout, records / "make", build.files);
  for (const fs::path& file : fs::recursive_directory_iterator(checkout.root())) {
    if (file.filename() == "CMakeCache.txt") read_cmake_files(checkout, file.parent_path(), build.files);
  }
  find_setup_scripts(checkout, options, build);
  return build;
}

}  // namespace kw::port
