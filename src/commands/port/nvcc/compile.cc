#include "commands/port/nvcc/compile.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/hazards/resources.h"
#include "commands/port/nvcc/clang_flags.h"
#include "commands/port/nvcc/depfile.h"
#include "commands/port/nvcc/live_findings.h"
#include "commands/port/nvcc/overlay.h"
#include "commands/port/nvcc/precompiled.h"
#include "commands/port/nvcc/rehearsal.h"
#include "commands/port/speed/bounds.h"
#include "commands/port/verify/compiler_errors.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

// What the compiler read, and the project's headers that only the device's pass may have read.
Words prerequisites(const std::string& file, const Overlay& overlay, const Words& read, bool with_system) {
  Words files{file};
  std::set<std::string> seen{spelled(file)};
  for (const std::string& header : read) {
    const bool is_wanted = with_system || overlay.files().entries().contains(spelled(header));
    if (is_wanted && seen.insert(spelled(header)).second) files.push_back(header);
  }
  for (const auto& entry : overlay.files().entries()) {
    if (seen.insert(entry.first).second) files.push_back(entry.first);
  }
  return files;
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

class UnitCompiler {
 public:
  UnitCompiler(Session& session, const CompileStep& what)
      : session_(session),
        line_(session.line),
        what_(what),
        folder_(session.scratch.path() / fmt::format("unit{}", session.units.size())),
        source_{.file = what.file, .language = what.language, .newest_arch = newest_arch(line_)} {
    source_.flags = flags_of_nvcc(line_, fs::current_path(), &host_flags_);
    source_.flags.append(read_compiler_flags(flags_of_wrapper(line_), fs::current_path()));
    source_.analyse = what.product >= Product::code_object && !session.is_dry() && !is_probe(what.file);
    is_rehearsed_ = source_.analyse && is_rehearsal();
    source_.analyse &= !is_rehearsed_;
    fs::create_directories(folder_);
  }

  int run() {
    Outcome outcome = port_and_compile();
    if (session_.is_dry()) return 0;
    if (needs_hip_for_thrust()) {
      source_.language = Language::gpu;
      outcome = port_and_compile();
    }
    if (may_need_older_standard(outcome)) {
      source_.last_flags = {"-std=c++14", "-Wno-c++17-extensions"};
      if (Outcome older = port_and_compile(); older.succeeded()) outcome = std::move(older);
    }
    if (is_probe(what_.file)) rehearse_probe(what_.file);
    if (is_rehearsed_) {
      rehearse_compile(session_.toolkit, source_, what_.output);
      write_dependencies();
      return 0;
    }
    write_all(STDERR_FILENO, outcome.err, "to standard error");
    const bool is_final = what_.product >= Product::code_object;
    if (is_final || !outcome.succeeded()) session_.units.push_back(judge(outcome));
    if (!outcome.succeeded() || (is_final && !session_.units.back().compiled)) {
      if (std::error_code ignored; fs::is_regular_file(what_.output, ignored)) fs::remove(what_.output);
      return outcome.succeeded() ? 1 : outcome.shell_status();
    }
    if (what_.product == Product::preprocessed && what_.output.empty())
      write_all(STDOUT_FILENO, MappedFile(product()).text(), "to standard output");
    write_dependencies();
    return 0;
  }

 private:
  [[nodiscard]] bool lists_headers() const { return what_.product == Product::dependencies || is_rehearsed_; }

  // Whether it is linked at once into a program, with nothing but the system's libraries.
  [[nodiscard]] bool is_whole_program() {
    constexpr std::array kOtherwise{"compile", "device-c", "device-w",     "device-link",
                                    "lib",     "shared",   "library-path", "linker-options"};
    const Job& job = overlay_->job();
    return job.tree.entries()[job.units.front().entry].defines_main &&
           std::ranges::count_if(line_.items(), &NvccLine::Item::is_input) == 1 &&
           std::ranges::none_of(kOtherwise, [&](const char* option) { return line_.has(option); });
  }

  [[nodiscard]] fs::path product() const {
    return what_.output.empty() || lists_headers() ? folder_ / "product" : fs::path(what_.output);
  }

  [[nodiscard]] fs::path folder_of_ports() const {
    if (!line_.has("keep") && !line_.has("save-temps")) return folder_ / "ported";
    return fs::path(line_.last("keep-dir").value_or(".")) /
           (fs::path(what_.file).filename().native() + ".ported");
  }

  // A header that a macro names is known only once the compiler has read it.
  Outcome port_and_compile() {
    Words& more = source_.more_headers;
    Outcome outcome;
    for (Words missed{""}; !missed.empty(); append(more, missed)) {
      overlay_.emplace(session_.toolkit, source_);
      // A loader may launch the kernels of a code object in any way.
      if (what_.product == Product::object) add_launch_bounds_in_unit(overlay_->job(), is_whole_program());
      for (const auto& entry : overlay_->files().entries()) {
        refuse_to_overwrite(entry.first, what_.output);
        refuse_to_overwrite(entry.first, path_of_dependencies().value_or(""));
      }
      outcome = compile();
      missed = overlay_->files().missed(read_);
      std::erase_if(missed, [&](const std::string& file) { return std::ranges::count(more, file) > 0; });
    }
    return outcome;
  }

  // In plain C++, rocThrust would put a device_vector into the host's memory.
  [[nodiscard]] bool needs_hip_for_thrust() const {
    const auto chooses_system = [](const std::string& macro) {
      return contains(macro, "THRUST_DEVICE_SYSTEM");
    };
    const auto is_thrusts = [](const std::string& file) { return file.ends_with("/thrust/detail/config.h"); };
    return source_.language == Language::cpp && std::ranges::any_of(read_, is_thrusts) &&
           std::ranges::none_of(source_.flags.macros, chooses_system);
  }

  // HIP's libraries need C++17. That takes away throw(), and brings a std::byte to clash with a project's.
  [[nodiscard]] bool may_need_older_standard(const Outcome& outcome) const {
    return !outcome.succeeded() && Pattern(R"(\+\+(98|03|0x|11|14)$)").found_in(source_.flags.standard) &&
           Pattern(R"(ambiguous|C\+\+17|noexcept|exception specification)").found_in(outcome.err);
  }

  Outcome compile() {
    command_ = {session_.toolkit.clang()};
    append(command_, clang_flags(line_, host_flags_, source_, session_.toolkit));
    append(command_, overlay_->write(session_.is_dry() ? folder_ : folder_of_ports()));
    append(command_, source_.last_flags);
    const PrecompiledRuntime runtime(session_.toolkit, command_);
    command_.push_back(what_.file);

    const bool makes_gpu_code = source_.language == Language::gpu && what_.product >= Product::code_object &&
                                !is_rehearsed_ && !session_.is_dry();
    const Words precompiled = makes_gpu_code ? runtime.flags() : Words();
    Outcome outcome = start_compiler(precompiled);
    if (precompiled.empty() || outcome.succeeded() || !runtime.is_blamed_by(outcome.err)) return outcome;
    runtime.discard();
    return start_compiler({});
  }

  Outcome start_compiler(const Words& more_flags) {
    const fs::path rule = folder_ / "read.d";
    Words argv = command_;
    append(argv, more_flags);
    append(argv, {"-MD", "-MT", "unit", "-MF", rule,
                  lists_headers() || what_.product == Product::preprocessed ? "-E" : "-c"});
    const bool is_gpu = source_.language == Language::gpu;
    if (lists_headers() && is_gpu) argv.emplace_back("--cuda-host-only");
    if (what_.product == Product::code_object && !is_rehearsed_)
      append(argv, {"--cuda-device-only", "--no-gpu-bundle-output"});
    if (::isatty(STDERR_FILENO) == 1) argv.emplace_back("-fcolor-diagnostics");
    append(argv, {"-o", product()});
    session_.trace(shell_command(argv));
    if (session_.is_dry()) return {};
    // clang would take the folder that it works in from PWD, whose links the overlay does not know.
    Outcome outcome = run_program({.argv = std::move(argv),
                                   .environment = {{"PWD", fs::current_path()}, {"TMPDIR", folder_}},
                                   .out = Stream::inherit});
    read_ = fs::exists(rule) ? read_depfile(read_file(rule)) : Words{};
    std::erase_if(read_, [&](const std::string& file) {
      return file.ends_with("/kernwright/overlay.json") || file == session_.toolkit.precompiled_header();
    });
    return outcome;
  }

  CompiledUnit judge(const Outcome& outcome) {
    Job& job = overlay_->job();
    const std::vector<Skipped> skipped = overlay_->report().skipped;
    const std::vector<Finding>& general = overlay_->report().findings;
    CompiledUnit unit{.file = what_.file, .target = job.options.target, .is_probe = is_probe(what_.file)};
    if (source_.language == Language::gpu) unit.cuda_arch = overlay_->arch();
    if (outcome.succeeded() && !source_.flags.relocatable && fs::is_regular_file(product())) {
      read_kernels(job, 0, product());
      unit.kernels = job.results.units.front().kernels;
    }
    unit.findings = general;
    for (const Rewritten& file : job.files) {
      unit.edits += file.edits;
      unit.findings.insert(unit.findings.end(), file.findings.begin(), file.findings.end());
    }
    if (outcome.succeeded() && !skipped.empty()) unit.unexamined = skipped.front().why;
    keep_live_findings(unit.findings, command_, outcome.succeeded(), folder_);
    const auto is_error = [](const Finding& finding) { return finding.severity == Severity::error; };
    unit.compiled = outcome.succeeded() && std::ranges::none_of(unit.findings, is_error);
    if (!outcome.succeeded() && std::ranges::none_of(unit.findings, is_error))
      unit.findings.push_back(cause_of(outcome));
    return unit;
  }

  [[nodiscard]] Finding cause_of(const Outcome& outcome) const {
    std::string said = outcome.err;
    for (std::size_t at = said.find('\033'); at != std::string::npos; at = said.find('\033', at))
      said.erase(at, std::max(said.find('m', at) + 1, at + 1) - at);
    const std::vector<CompilerError> errors = read_compiler_errors(said, "", session_.toolkit.options.target);
    if (errors.empty())
      return make_finding("port.compile-error", "the compiler " + outcome.describe(), {.file = what_.file});
    const CompilerError& first = errors.front();
    return make_finding(first.rule, first.cause,
                        {.file = first.file.empty() ? what_.file : first.file,
                         .line = static_cast<std::uint32_t>(first.line),
                         .column = static_cast<std::uint32_t>(first.column)},
                        first.fix);
  }

  // Empty or "-" for standard output, and none if they are not asked for.
  [[nodiscard]] std::optional<std::string> path_of_dependencies() const {
    const std::optional<std::string> named = line_.last("dependency-output");
    if (what_.product == Product::dependencies) return named.value_or(what_.output);
    if (!line_.has("generate-dependencies-with-compile") &&
        !line_.has("generate-nonsystem-dependencies-with-compile"))
      return std::nullopt;
    return named.value_or(fs::path(what_.target).replace_extension("d"));
  }

  void write_dependencies() const {
    const std::optional<std::string> path = path_of_dependencies();
    if (!path) return;
    const bool with_system =
        line_.has("generate-dependencies") || line_.has("generate-dependencies-with-compile");
    const std::string text = depfile(
        line_.last("dependency-target-name").value_or(quoted_for_make(what_.target)),
        prerequisites(what_.file, *overlay_, read_, with_system), line_.has("generate-dependency-targets"));
    if (path->empty() || *path == "-") return write_all(STDOUT_FILENO, text, "to standard output");
    write_file(*path, text);
  }

  Session& session_;
  const NvccLine& line_;
  const CompileStep& what_;
  fs::path folder_;
  Source source_;
  bool is_rehearsed_ = false;
  Words host_flags_;
  std::optional<Overlay> overlay_;
  Words command_;  // Without what it is to produce.
  Words read_;
};

// CMake builds these to learn the compiler's version and the GPU's. They hold no device code.
int compile_cmakes_test(const Session& session, const CompileStep& what) {
  const std::vector<std::string_view> release = split(kCudaRelease, '.');
  return session.execute({host_compiler(session.line), "-x", "c++",
                          "-std=" + session.line.last("std").value_or("c++17"), "-I",
                          session.toolkit.probe_headers(), "-D__CUDACC__", "-D__NVCC__",
                          fmt::format("-D__CUDACC_VER_MAJOR__={}", release[0]),
                          fmt::format("-D__CUDACC_VER_MINOR__={}", release[1]), "-D__CUDACC_VER_BUILD__=0",
                          "-fPIC", "-c", what.file, "-o", what.output});
}

}  // namespace

int compile_source(Session& session, const CompileStep& compilation) {
  if (compilation.product == Product::object &&
      fs::path(compilation.file).filename().native().starts_with("CMakeCUDACompiler"))
    return compile_cmakes_test(session, compilation);
  return UnitCompiler(session, compilation).run();
}

}  // namespace kw::port
