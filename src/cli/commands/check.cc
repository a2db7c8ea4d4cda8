#include "commands/check/check.h"

#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"

namespace kw::cli {
namespace {

constexpr std::int64_t kLargest = std::int64_t{1} << 56;

struct Setting {
  std::string name;
  std::vector<std::int64_t> numbers;
};

Setting parse_setting(std::string_view flag, std::string_view text, char separator,
                      std::string_view example) {
  const std::size_t equals = text.find('=');
  const auto refuse = [&] {
    throw Error(fmt::format("--{}: '{}' is not understood", flag, text),
                fmt::format("write it as {}", example));
  };
  if (equals == 0 || equals == std::string_view::npos) refuse();
  Setting setting{std::string(trim(text.substr(0, equals)))};
  const std::string_view value = trim(text.substr(equals + 1));
  for (const std::string_view part :
       value.starts_with("0x") && separator == 'x' ? std::vector{value} : split(value, separator)) {
    const auto number = parse_integer(trim(part));
    if (!number || *number > kLargest || *number < -kLargest) refuse();
    setting.numbers.push_back(*number);
  }
  return setting;
}

std::int64_t elements_of(std::string_view flag, std::string_view text,
                         const std::vector<std::int64_t>& factors) {
  std::int64_t elements = 1;
  for (const std::int64_t factor : factors) {
    if (factor < 0 || (factor > 0 && elements > kLargest / factor))
      fail("--{}: '{}' is not a possible size", flag, text);
    elements *= factor;
  }
  return elements;
}

void add_size(std::string_view text, ascend::CheckOptions& engine) {
  Setting size = parse_setting("size", text, 'x', "NAME=ELEMENTS, such as A=131072 or A=2048x64");
  if (size.name.ends_with("_handle")) size.name.resize(size.name.rfind('_'));
  engine.sizes[size.name] = elements_of("size", text, size.numbers);
}

void add_setting(std::string_view text, check::Options& options) {
  ascend::CheckOptions& engine = options.engine;
  const std::size_t equals = text.find('=');
  const std::string_view value =
      equals == 0 || equals == std::string_view::npos ? "" : trim(text.substr(equals + 1));
  if (!value.empty() && std::isalpha(static_cast<unsigned char>(value[0])) != 0) {
    options.words.emplace_back(trim(text.substr(0, equals)), value);
    return;
  }
  if (const auto real = parse_number(value);
      real && value.find_first_of(".eE") != std::string_view::npos && !parse_integer(value)) {
    engine.reals[std::string(trim(text.substr(0, equals)))] = *real;
    return;
  }
  const Setting setting =
      parse_setting("set", text, ',', "NAME=VALUE, or TENSOR=V0,V1,… for the first elements of a tensor");
  if (setting.numbers.size() == 1) engine.values[setting.name] = setting.numbers[0];
  engine.contents[setting.name] = setting.numbers;
}

const Target* ascend_target(const std::string& name) {
  const Target* target = find_target(name);
  if (target == nullptr || !target->ascend)
    throw Error(fmt::format("--target: '{}' is not an Ascend chip", name), "give a2, a3 or 950");
  return target;
}

Report run(const Arguments& arguments) {
  check::Options options{.files = arguments.operands(), .tir = arguments.text("tir")};
  ascend::CheckOptions& engine = options.engine;
  for (const std::string& text : arguments.texts("size")) add_size(text, engine);
  for (const std::string& text : arguments.texts("set")) add_setting(text, options);
  for (const std::string& folder : arguments.texts("include")) engine.compiler_flags.push_back("-I" + folder);
  for (const std::string& macro : arguments.texts("define")) engine.compiler_flags.push_back("-D" + macro);
  engine.kernel = arguments.text("kernel").value_or("");
  options.chooses_values = !arguments.has("max-paths");
  options.runs_host = arguments.has("run-host");
  options.host_sources = arguments.texts("host-source");
  for (const std::string& text : arguments.texts("shape")) {
    Setting shape =
        parse_setting("shape", text, contains(text, ",") ? ',' : 'x', "NAME=AxB, such as x=8x2048");
    elements_of("shape", text, shape.numbers);
    options.shapes.emplace_back(std::move(shape.name), std::move(shape.numbers));
  }
  options.database = arguments.text("compile-commands");
  if (const auto name = arguments.text("target")) engine.target = ascend_target(*name);
  engine.blocks = arguments.integer("blocks", 1);
  engine.compiler_sync = !arguments.has("no-compiler-sync");
  if (const auto steps = arguments.integer("max-steps", 1, kLargest))
    engine.max_steps = static_cast<std::uint64_t>(*steps);
  if (const auto paths = arguments.integer("max-paths", 1))
    engine.max_paths = static_cast<std::uint32_t>(*paths);
  return check::run(options);
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .question = "Can this Ascend kernel hang, race or overrun?",
      .description =
          "Reads hand-written Ascend C, or the C++ or TIR that TileLang makes, runs the control flow of "
          "every core of "
          "every block, and works out what the events, barriers and flags order. It needs no NPU and no "
          "CANN. "
          "What it cannot decide is listed as skipped, and the kernel is then \"not proved\".",
      .operands = {.name = "FILE…", .at_least = 1, .at_most = kAnyNumber},
      .flags =
          {
              {.name = "size",
               .value = "NAME=ELEMENTS",
               .help = "The size of a tensor in GM",
               .repeatable = true},
              {.name = "tir",
               .value = "FILE",
               .help = "Take the sizes of tensors from the kernel's printed TIR"},
              {.name = "set",
               .value = "NAME=VALUE",
               .help = "A symbolic dimension, a scalar parameter, or PARAMETER.FIELD of a tiling record; or "
                       "TENSOR=V0,V1,… for data that steers the kernel",
               .repeatable = true},
              {.name = "include",
               .letter = 'I',
               .value = "DIR",
               .help = "Look for headers here",
               .repeatable = true},
              {.name = "define",
               .letter = 'D',
               .value = "NAME[=VALUE]",
               .help = "Define a macro",
               .repeatable = true},
              {.name = "compile-commands",
               .letter = 'p',
               .value = "FILE",
               .help = "Take each file's -I and -D from a compile_commands.json"},
              {.name = "run-host",
               .help = "Run the host tiling of an operator's folder",
               .command_line_only = true},
              {.name = "shape",
               .value = "NAME=AxB",
               .help = "The shape of an operator's tensor (default: awkward ones are tried)",
               .repeatable = true},
              {.name = "host-source",
               .value = "FILE",
               .help = "A further file that the tiling needs",
               .repeatable = true,
               .command_line_only = true},
              {.name = "kernel",
               .value = "NAME",
               .help = "Check only this kernel; NAME<half, 2> instantiates a template"},
              {.name = "target",
               .value = "CHIP",
               .help = "a2, a3 or 950 (default: 950 if the code is for it, and otherwise a2)"},
              {.name = "blocks",
               .value = "N",
               .help = "The number of blocks, if the file does not launch the kernel"},
              {.name = "no-compiler-sync", .help = "The kernel is built without bisheng's --cce-auto-sync"},
              {.name = "max-steps",
               .value = "N",
               .help = "The budget of work for each file",
               .fallback = "200000000"},
              {.name = "max-paths",
               .value = "N",
               .help = "The budget of paths for each block, where data steers it",
               .fallback = "64"},
          },
      .examples = {{"kernwright check ops/add_custom --run-host",
                    "An operator, with its own tiling, on awkward shapes"},
                   {"kernwright check add.cpp --blocks 8 --size x=4096 --set tiling.length=4096",
                    "Hand-written Ascend C"},
                   {"kernwright check kernel.cpp --tir kernel.tir", "Generated C++, with sizes from its TIR"},
                   {"kernwright check kernel.cpp --size A=2048x64 --set seq_len=512 --strict",
                    "A gate that fails unless the kernel is proved"},
                   {"kernwright check kernel.cpp --blocks 32", "Mainline TileLang's output for the 950"}},
      .run = run,
  };
}

}  // namespace kw::cli
