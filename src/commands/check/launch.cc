#include "commands/check/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "ascend/compiled/compiled.h"
#include "base/text.h"
#include "commands/check/check.h"

namespace kw::check {
namespace {

namespace host = ascend::host;

template <typename Number>
Number number_in(const std::string& image) {
  Number number{};
  std::memcpy(&number, image.data(), std::min(image.size(), sizeof number));
  return number;
}

std::string squeezed(const std::string& name) { return replace_all(to_lower(name), "_", ""); }

// Where the kernel's parameter is a type, the tiling gives the code of a tensor's type.
std::vector<std::string> template_arguments_of(const host::Trial& trial, std::string_view text) {
  text = text.substr(0, text.find("__global__"));
  text.remove_prefix(std::min(text.find('<', text.rfind("template")), text.size()));
  std::vector<std::string> words;
  for (const std::int64_t value : trial.template_arguments) {
    text.remove_prefix(std::min<std::size_t>(1, text.size()));
    const std::string_view parameter = trim(text.substr(0, text.find(',')));
    text.remove_prefix(std::min(text.find(','), text.size()));
    const auto tensor = std::ranges::find(trial.arguments, value, &host::Argument::type_code);
    const bool is_a_type = parameter.starts_with("typename ") || parameter.starts_with("class ");
    words.push_back(is_a_type && tensor != trial.arguments.end() ? tensor->type : fmt::to_string(value));
  }
  return words;
}

// What the user has set stays.
void pass(const host::Argument& argument, const std::string& name, ascend::CheckOptions& engine) {
  switch (argument.form) {
    case host::Form::absent:
      engine.absent.insert(name);
      return;
    case host::Form::record:
      engine.records[name] = argument.image;
      return;
    case host::Form::integer:
      engine.values.emplace(name, number_in<std::int64_t>(argument.image));
      return;
    case host::Form::real:
      engine.reals.emplace(name, number_in<double>(argument.image));
      return;
    case host::Form::list:
      engine.lists[name] = argument.shape;
      break;
    case host::Form::tensor:
      if (!argument.image.empty()) engine.images[name] = argument.image;
  }
  engine.bytes[name] = argument.bytes;
  if (const auto given = engine.contents.find(argument.name); given != engine.contents.end())
    engine.contents.emplace(name, given->second);
}

}  // namespace

std::vector<fs::path> sources_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_regular_file() && (entry.path().extension() == ".cpp" || entry.path().extension() == ".cc"))
      files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

KernelFiles::KernelFiles(fs::path folder, ascend::CheckOptions options)
    : folder_(std::move(folder)), options_(std::move(options)) {
  options_.compilations = std::make_shared<std::map<std::string, std::string>>();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_))
    if (entry.is_regular_file()) all_code_ += read_file(entry.path());
}

// AddCustom is in add_custom.cpp. A macro may paste a type onto the name of a kernel that the host launches,
// so its file is the one that holds the longest start of that name.
fs::path KernelFiles::file_of(const host::Operator& op, const host::Trial& trial) const {
  const std::vector<fs::path> files = sources_under(folder_);
  for (std::string name = trial.kernel; !name.empty();
       name.resize(name.find('_') == std::string::npos ? 0 : name.rfind('_'))) {
    for (const fs::path& file : files)
      if (const std::string text = read_file(file);
          contains(text, "__global__") && contains(text, " " + name))
        return file;
  }
  for (const fs::path& file : files)
    if (squeezed(file.stem()) == squeezed(op.file.empty() ? op.name : op.file)) return file;
  if (files.size() == 1) return files[0];
  fail("{}: there is no file named after the operator {}", folder_.string(), op.name);
}

// The macros that CANN's build defines. Those that the code does not use would only make clang run again.
void KernelFiles::add_type_macros(const host::Argument& tensor, std::vector<std::string>& flags) const {
  std::string name = tensor.name;
  for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (contains(all_code_, "DTYPE_" + name)) {
    flags.push_back(fmt::format("-DDTYPE_{}={}", name, tensor.type));
    flags.push_back(fmt::format("-DORIG_DTYPE_{}={}", name, tensor.type_code));
  }
  if (contains(all_code_, "FORMAT_" + name))
    flags.push_back(fmt::format("-DFORMAT_{}={}", name, tensor.format_code));
}

PreparedLaunch KernelFiles::launch_of(const host::Operator& op, const host::Trial& trial) const {
  PreparedLaunch launch{.file = file_of(op, trial), .engine = options_};
  launch.text = read_source(launch.file);
  ascend::CheckOptions& engine = launch.engine;
  if (!engine.blocks) engine.blocks = trial.blocks;
  engine.kernel = trial.kernel;
  if (trial.kernel.empty()) {
    for (const host::Argument& argument : trial.arguments)
      if (!argument.name.empty()) add_type_macros(argument, engine.compiler_flags);
    if (trial.template_arguments.empty())
      engine.values["tiling_key"] = trial.tiling_key;
    else
      engine.kernel = fmt::format("{}<{}>", replace_all(fs::path(launch.file).stem().string(), "_apt", ""),
                                  join(template_arguments_of(trial, launch.text), ", "));
  }

  const auto compile = [&] { return ascend::compile_kernels(launch.text, launch.file, engine).compiled; };
  auto compiled = compile();
  const auto own = std::ranges::find(compiled->entries, squeezed(op.name),
                                     [](const auto& entry) { return squeezed(entry.kernel); });
  if (own != compiled->entries.end() && compiled->entries.front().kernel != compiled->entries.back().kernel) {
    engine.kernel = own->kernel;
    compiled = compile();
  }
  launch.tiling_keys = compiled->tiling_keys;
  const auto& kernels = compiled->vector.module.kernels;
  const auto kernel =
      std::ranges::find(kernels, compiled->entries[0].kernel, &ascend::bytecode::Kernel::name);
  if (compiled->entries.back().kernel != kernel->name)
    fail("{}: it has several kernels, and {} does not say which it launches", launch.file, op.name);
  if (kernel->parameters.size() != trial.arguments.size())
    fail("{}: `{}` takes {}, and {} passes {}", launch.file, kernel->name,
         count_of(kernel->parameters.size(), "argument"), op.name, trial.arguments.size());
  for (const ascend::bytecode::Member& parameter : kernel->parameters) {
    pass(trial.arguments[launch.parameters.size()], parameter.name, engine);
    launch.parameters.push_back(parameter.name);
  }
  return launch;
}

}  // namespace kw::check
