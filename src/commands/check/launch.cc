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

KernelFiles::KernelFiles(fs::path folder, const HostFiles& host, Checkout& checkout,
                         ascend::CheckOptions options)
    : folder_(std::move(folder)), options_(std::move(options)), sources_(sources_under(folder_)) {
  std::ranges::stable_sort(sources_, {}, [&](const fs::path& file) {
    return std::pair(checkout.is_for_another_chip(file), std::distance(file.begin(), file.end()));
  });
  includes_ = checkout.includes_of(sources_);
  std::ranges::move(includes_.flags(), std::back_inserter(options_.compiler_flags));
  options_.compilations = std::make_shared<std::map<std::string, std::string>>();
  for (const std::vector<fs::path>* files : {&sources_, &includes_.headers})
    for (const fs::path& file : *files) all_code_ += read_file(file);
  for (const std::vector<fs::path>* files : {&host.includes.headers, &host.sources})
    for (const fs::path& file : *files) records_.read(file);
  records_.read_host_of(folder_);
}

// AddCustom is in add_custom.cpp. A macro may paste a type onto the name of a kernel that the host launches,
// so its file is the one that holds the longest start of that name.
fs::path KernelFiles::file_of(const host::Operator& op, const host::Trial& trial) const {
  for (std::string name = trial.kernel; !name.empty();
       name.resize(name.find('_') == std::string::npos ? 0 : name.rfind('_'))) {
    for (const fs::path& file : sources_)
      if (const std::string text = read_file(file);
          contains(text, "__global__") && contains(text, " " + name))
        return file;
  }
  for (const fs::path& file : sources_)
    if (squeezed(file.stem()) == squeezed(op.file.empty() ? op.name : op.file)) return file;
  if (sources_.size() == 1) return sources_[0];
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
  engine.compiler_flags.push_back(std::string(ascend::kPreludeFlag) + records_.prelude(op.name, all_code_));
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
    // An output that has the name of an input is that input, changed in place.
    const host::Argument& argument = trial.arguments[launch.parameters.size()];
    const auto first = std::ranges::find(trial.arguments, argument.name, &host::Argument::name);
    if (trial.kernel.empty() && !argument.name.empty() && &*first != &argument &&
        first->form == argument.form) {
      launch.parameters.push_back(
          launch.parameters[static_cast<std::size_t>(first - trial.arguments.begin())]);
      engine.compiler_flags.push_back(
          fmt::format("{}{}={}", ascend::kSameTensorFlag, launch.parameters.back(), parameter.name));
      continue;
    }
    pass(argument, parameter.name, engine);
    launch.parameters.push_back(parameter.name);
  }
  return launch;
}

}  // namespace kw::check
