#include "commands/port/verify/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/port/verify/compile.h"

namespace kw::port {
namespace {

// A CUDA build that was left in the tree would run in the port's place, and pass for it.
bool is_cuda_binary(const fs::path& path) {
  try {
    const MappedFile file(path);
    return file.text().starts_with("\177ELF") && contains(file.text(), ".nv_fatbin");
  } catch (const Error&) {
    return false;  // It cannot be copied either.
  }
}

void copy_tree(const fs::path& from, const fs::path& to, const fs::path& scratch) {
  fs::create_directories(to);
  for (const fs::directory_entry& child :
       fs::directory_iterator(from, fs::directory_options::skip_permission_denied)) {
    const fs::path copy = to / child.path().filename();
    std::error_code ignored;  // A program that misses the file will say so.
    if (child.is_symlink()) {
      fs::copy_symlink(child.path(), copy, ignored);
    } else if (child.is_regular_file() && !is_cuda_binary(child.path())) {
      fs::copy_file(child.path(), copy, ignored);
    } else if (child.is_directory() && copy.filename() != ".git" && child.path() != scratch) {
      copy_tree(child.path(), copy, scratch);
    }
  }
}

}  // namespace

Builder::Builder(const Job& job, Toolchain toolchain, const fs::path& scratch)
    : job_(job),
      toolchain_(std::move(toolchain)),
      copy_(toolchain_.objects / "tree"),
      failures_(job.units.size()) {
  fs::create_directories(copy_);
  if (!job.tree.is_single_file()) {
    copy_tree(toolchain_.tree, copy_, fs::canonical(scratch));
    return;
  }
  for (const Entry& entry : job.tree.entries()) {
    const fs::path file = fs::path(toolchain_.tree) / entry.path;
    if (fs::is_regular_file(file)) write_file(copy_ / entry.path, read_file(file));
  }
}

std::optional<std::string> Builder::execute(std::vector<std::string> argv) const {
  const Outcome outcome =
      run_program({.argv = std::move(argv),
                   .environment = {{"TMPDIR", toolchain_.objects}},
                   .merge_err_into_out = true,
                   .own_group = true,
                   .timeout = std::chrono::duration<double>(job_.options.timeout_seconds)});
  if (outcome.succeeded()) return std::nullopt;
  return outcome.out.empty() ? "the compiler " + outcome.describe() : outcome.out;
}

fs::path Builder::executable(std::size_t program) const {
  return (copy_ / job_.units[program].path).replace_extension();
}

// The other units go into an archive, from which the linker takes only what this program uses.
std::optional<std::string> Builder::link(std::size_t program) const {
  const Unit& main = job_.units[program];
  const std::string archive = toolchain_.objects / fmt::format("{}.a", program);
  std::vector<std::string> archiver{"ar", "rcs", archive};
  std::vector<const Unit*> parts{&main};
  std::string unbuilt;
  for (std::size_t i = 0; i < job_.units.size(); ++i) {
    if (!links(main, job_.units[i])) continue;
    if (failures_[i]) {
      unbuilt += *failures_[i];
    } else {
      archiver.push_back(object_of(toolchain_.objects, i));
      parts.push_back(&job_.units[i]);
    }
  }

  std::vector<std::string> argv = toolchain_.link;
  argv.push_back(object_of(toolchain_.objects, program));
  if (parts.size() > 1) {
    if (std::optional<std::string> failure = execute(archiver)) return failure;
    argv.push_back(archive);
  }
  if (toolchain_.platform == Platform::amd &&
      std::ranges::any_of(parts, [](const Unit* unit) { return unit->flags.relocatable; })) {
    argv.emplace_back("-fgpu-rdc");
    argv.insert(argv.end(), kBackEndFlags.begin(), kBackEndFlags.end());
  }
  for (const std::string& library : link_libraries(parts, toolchain_.platform))
    argv.push_back("-l" + library);
  if (fs::is_directory(executable(program))) return "a folder has the program's name";
  argv.insert(argv.end(), {"-o", executable(program)});
  const std::optional<std::string> failure = execute(std::move(argv));
  return failure ? std::optional(unbuilt + *failure) : std::nullopt;
}

void Builder::build(std::span<const std::size_t> programs, const std::string& activity) {
  for (const std::size_t program : programs) {
    if (!fs::is_directory(fs::symlink_status(executable(program)))) fs::remove(executable(program));
  }
  std::vector<std::size_t> needed;
  for (std::size_t i = 0; i < job_.units.size(); ++i) {
    const auto needs = [&](std::size_t program) {
      return program == i || links(job_.units[program], job_.units[i]);
    };
    if (std::ranges::any_of(programs, needs) && !fs::exists(object_of(toolchain_.objects, i)))
      needed.push_back(i);
  }
  Progress progress(activity, needed.size() + programs.size());
  parallel_for(
      needed.size(),
      [&](std::size_t n) {
        std::vector<std::string> argv = toolchain_.compile(job_.units[needed[n]]);
        argv.insert(argv.end(), {"-c", "-o", object_of(toolchain_.objects, needed[n])});
        failures_[needed[n]] = execute(std::move(argv));
        progress.advance(job_.units[needed[n]].path);
      },
      job_.options.jobs);
  parallel_for(
      programs.size(),
      [&](std::size_t n) {
        if (!failures_[programs[n]]) failures_[programs[n]] = link(programs[n]);
        progress.advance(job_.units[programs[n]].path);
      },
      job_.options.jobs);
  for (const std::size_t program : programs) search_path_ += executable(program).parent_path().string() + ':';
}

std::optional<std::string> Builder::first_failure() const {
  for (std::size_t i = 0; i < failures_.size(); ++i) {
    if (failures_[i] && job_.units[i].is_program) return failures_[i];
  }
  return std::nullopt;
}

runtime::Emulation Builder::run(Program program) const {
  program.own_group = true;
  program.timeout = std::chrono::duration<double>(job_.options.timeout_seconds);
  const std::string& target = toolchain_.emulated_target;
  runtime::Emulation result =
      target.empty() ? runtime::Emulation{run_program(program)} : runtime::emulate(program, target);
  result.outcome.out = replace_all(result.outcome.out, copy_.native(), ".");
  return result;
}

// By a relative name, since many programs print argv[0].
runtime::Emulation Builder::run(std::size_t program) const {
  const fs::path path = executable(program);
  return run({.argv = {"env", "./" + path.filename().string()}, .folder = path.parent_path()});
}

// Through env, so that the command is looked for in the copy and on the new PATH.
runtime::Emulation Builder::run(const std::vector<std::string>& command) const {
  Program program{.argv = {"env", "--"}, .folder = copy_, .environment = toolchain_.environment};
  program.argv.insert(program.argv.end(), command.begin(), command.end());
  program.environment.emplace_back("PATH", search_path_ + environment("PATH").value_or("/usr/bin:/bin"));
  return run(std::move(program));
}

}  // namespace kw::port
