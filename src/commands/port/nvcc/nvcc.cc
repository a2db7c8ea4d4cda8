#include "commands/port/nvcc/nvcc.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/json_writer.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/nvcc/clang_flags.h"
#include "commands/port/nvcc/compile.h"
#include "commands/port/nvcc/link.h"
#include "commands/port/nvcc/pytorch.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

// A compiler that has nothing to complain of says nothing.
class NvccPayload final : public Payload {
 public:
  NvccPayload(std::string target, std::vector<CompiledUnit> units)
      : target_(std::move(target)), units_(std::move(units)) {}

  void write_json(JsonWriter& json) const override {
    json.field("target", target_);
    write_units(json, units_);
  }
  void lay_out(Layout& /*page*/) const override {}
  std::string summary() const override { return {}; }

 private:
  std::string target_;
  std::vector<CompiledUnit> units_;
};

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "to standard output"); }

// Build systems know nvcc by the first line, and read its release from the fourth.
bool answer_question(const NvccLine& line, const Toolkit& toolkit) {
  if (line.has("version")) {
    print(
        fmt::format("nvcc: NVIDIA (R) Cuda compiler driver\n"
                    "This is not that compiler: kernwright {0} stands in for it,\n"
                    "and builds for {1} with ROCm {2}.\n"
                    "Cuda compilation tools, release {3}, V{3}.0\n"
                    "Build cuda_{3}.r{3}/kernwright\n",
                    version(), toolkit.options.target, toolkit.rocm.version, kCudaRelease));
    return true;
  }
  if (line.has("help")) {  // Scripts search it for the architectures.
    print(
        "kernwright stands in for nvcc: see `kernwright nvcc --help`.\n"
        "--gpu-architecture takes "
        "'compute_70','compute_75','compute_80','compute_86','compute_89','compute_90',\n"
        "'sm_70','sm_75','sm_80','sm_86','sm_89','sm_90' and others.\n");
    return true;
  }
  if (!line.has("list-gpu-arch") && !line.has("list-gpu-code")) return false;
  for (const int number : {70, 75, 80, 86, 89, 90})
    print(fmt::format("{}_{}\n", line.has("list-gpu-arch") ? "compute" : "sm", number));
  return true;
}

// None for what goes to the linker.
Language language_of_input(const NvccLine& line, const std::string& file) {
  if (Pattern(R"(\.(o|obj|a|lib|so[.\d]*)$)").found_in(file)) return Language::none;
  if (const auto named = line.last("x"))
    return named == "cu" ? Language::gpu : named == "c" ? Language::c : Language::cpp;
  if (language_of(file) > Language::header && !file.ends_with(".hip")) return language_of(file);
  throw Error(fmt::format("nvcc does not know what to do with {}", file), "name its language with -x");
}

std::optional<Product> product_of(const NvccLine& line) {
  if (line.has("generate-dependencies") || line.has("generate-nonsystem-dependencies"))
    return Product::dependencies;
  if (line.has("preprocess")) return Product::preprocessed;
  if (line.has("cubin") || line.has("fatbin")) return Product::code_object;
  if (line.has("compile") || line.has("device-c") || line.has("device-w")) return Product::object;
  return std::nullopt;
}

class Driver {
 public:
  explicit Driver(Session& session) : session_(session), line_(session.line) {}

  int run() {
    describe_toolkit();
    Words inputs;
    for (const NvccLine::Item& item : line_.items()) {
      if (item.is_input()) inputs.push_back(item.value);
    }
    if (inputs.empty() && !line_.has("library") && !line_.has("linker-options"))
      fail("nvcc was given no input file");
    // Meson has nvcc run a program that is linked already, and quotes its name.
    if (line_.has("run") && inputs.size() == 1 && inputs.front().starts_with('"'))
      return run_linked(replace_all(inputs.front(), "\"", ""));
    for (const std::string& input : inputs) {
      if (!session_.is_dry() && !fs::exists(input)) fail("{}: there is no such file", input);
      for (const char* option : {"output-file", "dependency-output"})
        refuse_to_overwrite(input, line_.last(option).value_or(""));
    }
    const std::optional<Product> product = line_.has("device-link") ? std::nullopt : product_of(line_);
    return product ? compile_each(inputs, *product) : link();
  }

 private:
  void describe_toolkit() const {
    const Toolkit& toolkit = session_.toolkit;
    session_.trace("_HERE_=" + (toolkit.root / "bin").native());
    session_.trace("TOP=" + toolkit.root.native());
    session_.trace("PATH=" + environment("PATH").value_or(""));
    session_.trace(fmt::format("INCLUDES=\"-I{}\"", toolkit.include().native()));
    session_.trace(fmt::format("LIBRARIES=\"-L{}\"", toolkit.libraries().native()));
    session_.trace(fmt::format("PORT=-arch compute_{} for {}", newest_arch(line_).value_or(900) / 10,
                               toolkit.options.target));
  }

  [[nodiscard]] std::string output_or(const fs::path& name) const {
    return line_.last("output-file").value_or(line_.last("output-directory").value_or("") / name);
  }

  int compile_each(Words sources, Product product) {
    std::erase_if(sources,
                  [&](const std::string& file) { return language_of_input(line_, file) == Language::none; });
    if (sources.size() > 1 && line_.has("output-file"))
      fail("-o names one file, but {} would be made", sources.size());
    for (const std::string& file : sources) {
      const char* ending = product != Product::code_object ? "o" : line_.has("cubin") ? "cubin" : "fatbin";
      const fs::path name = fs::path(file).filename().replace_extension(ending);
      CompileStep compilation{file, language_of_input(line_, file), product, output_or(name),
                              output_or(name)};
      if (product <= Product::preprocessed) {
        compilation.output = line_.last("output-file").value_or("");
        compilation.target = line_.last("output-directory").value_or("") / name;
      }
      if (const int status = compile_source(session_, compilation); status != 0) return status;
    }
    return 0;
  }

  // Compiles each source, and gives what is to be linked in its order.
  std::optional<Words> link_inputs(bool with_flags) {
    Words words;
    for (const NvccLine::Item& item : line_.items()) {
      const Language language = item.is_input() ? language_of_input(line_, item.value) : Language::none;
      if (language != Language::none) {
        const fs::path name = fs::path(item.value).filename().replace_extension("o");
        const fs::path object = session_.scratch.path() / std::to_string(words.size()) / name;
        fs::create_directories(object.parent_path());
        if (compile_source(session_, {item.value, language, Product::object, object, output_or(name)}) != 0)
          return std::nullopt;
        words.push_back(object);
      } else if (item.is_input() || (with_flags && item.is_unknown())) {
        words.push_back(item.value);
      } else if (with_flags && (item.is("library") || item.is("library-path"))) {
        words.push_back(fmt::format("-{}{}", item.option->short_name, replace_all(item.value, "\"", "")));
      } else if (with_flags && (item.is("linker-options") || item.is("compiler-options"))) {
        for (std::string& word : split_command(item.value)) {
          if (item.is("linker-options")) words.emplace_back("-Xlinker");
          words.push_back(std::move(word));
        }
      }
    }
    return words;
  }

  int link() {
    const std::optional<Words> inputs = link_inputs(!line_.has("lib"));
    if (!inputs) return 1;
    if (line_.has("device-link")) return link_device_code(session_, *inputs, output_or("a_dlink.o"));
    if (line_.has("lib")) {
      Words argv{line_.last("archiver-binary").value_or("ar"), "qcs"};
      std::ranges::move(line_.all("archive-options"), std::back_inserter(argv));
      argv.push_back(output_or("a.a"));
      if (!session_.is_dry() && fs::is_regular_file(argv.back())) fs::remove(argv.back());
      argv.insert(argv.end(), inputs->begin(), inputs->end());
      return session_.execute(argv);
    }
    const int status = link_program(session_, *inputs, output_or("a.out"));
    return status == 0 && line_.has("run") ? run_linked(output_or("a.out")) : status;
  }

  [[nodiscard]] int run_linked(const fs::path& program) const {
    Words argv = line_.all("run-args");
    argv.insert(argv.begin(), fs::absolute(program));
    if (!fs::exists("/dev/kfd"))
      argv.insert(argv.begin(),
                  {this_program(), "emulate", "--target", session_.toolkit.options.target, "--"});
    return session_.execute(argv);
  }

  Session& session_;
  const NvccLine& line_;
};

Words with_flags_of_environment(const Words& arguments) {
  Words words = split_command(environment("NVCC_PREPEND_FLAGS").value_or(""));
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::ranges::move(split_command(environment("NVCC_APPEND_FLAGS").value_or("")), std::back_inserter(words));
  return words;
}

// Within a build, what does not stop the compile waits for the build's report.
void add_findings(const CompiledUnit& unit, Report& report) {
  const bool is_reported_later = add_to_journal(unit);
  if (!is_reported_later && !unit.unexamined.empty())
    report.skipped.push_back({"hazards of " + unit.file, unit.unexamined});
  for (Finding finding : unit.findings) {
    if (finding.severity == Severity::note || (finding.severity == Severity::warning && is_reported_later))
      continue;
    shorten(finding.location.file);
    finding.shown_by_payload = finding.rule == "port.compile-error";  // The compiler has just said it.
    report.findings.push_back(std::move(finding));
  }
}

}  // namespace

Report stand_in_for_nvcc(const std::vector<std::string>& arguments) {
  const Toolkit toolkit = open_toolkit();
  Report report{.payload =
                    std::make_shared<NvccPayload>(toolkit.options.target, std::vector<CompiledUnit>())};
  Words words = arguments;
  if (!words.empty() && words.front().starts_with(kRoleFlag)) {
    const std::string role = arguments.front().substr(kRoleFlag.size());
    const auto rest = std::span(arguments).subspan(1);
    const std::optional<Words> as_nvcc = role == "hipcc" ? nvcc_words_for(rest) : std::nullopt;
    if (!as_nvcc) {
      words.front() = toolkit.rocm.hip_compiler;
      report.child_status = role == "hipcc" ? stand_in_for(words) : stand_in_for_linker(toolkit, role, rest);
      return report;
    }
    words = *as_nvcc;
  }

  const NvccLine line(with_flags_of_environment(words));
  check_options(line);
  if (answer_question(line, toolkit)) return report;
  Session session{toolkit, line};
  report.child_status = Driver(session).run();
  for (const CompiledUnit& unit : session.units) add_findings(unit, report);
  report.payload = std::make_shared<NvccPayload>(toolkit.options.target, std::move(session.units));
  return report;
}

}  // namespace kw::port
