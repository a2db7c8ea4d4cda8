#include "ascend/compiled/compiled.h"

#include <fmt/core.h>

#include <set>

#include "ascend/compiled/prelude.h"
#include "base/files.h"
#include "base/semantic.h"
#include "base/text.h"
#include "base/unicode.h"
#include "kernwright/primitives.h"

namespace kw::ascend {
namespace {

using bytecode::Module;
using bytecode::Routine;
using bytecode::Step;

// What a kernel can call, as far as the arguments are constants.
struct Reach {
  std::set<std::int64_t> tiling_keys;
  std::map<std::int64_t, std::int64_t> task_types;  // by tiling key
  std::set<std::int64_t> pipes;
  bool has_flags = false;
};

Reach reach_of(const Module& module, std::uint32_t kernel) {
  Reach reach;
  std::set<std::int64_t> seen{kernel};
  for (std::vector<std::int64_t> waiting{kernel}; !waiting.empty();) {
    const Routine& routine = module.routines[waiting.back()];
    waiting.pop_back();
    for (const Step& step : routine.steps) {
      if (step.code != bytecode::Code::call || step.a >= 0) continue;
      const std::int64_t callee =
          module.constants[~step.a] - bytecode::address_in(bytecode::kRoutineRegion, 0);
      if (callee < 0 || callee >= std::ssize(module.routines)) continue;
      if (seen.insert(callee).second) waiting.push_back(callee);
      const std::string& name = module.routines[callee].name;
      const auto argument = [&](int i) {
        const bytecode::Operand operand = i < step.c ? routine.operands[step.b + i] : 0;
        return operand < 0 ? std::optional(module.constants[~operand]) : std::nullopt;
      };
      reach.has_flags |= name == "kw_flag";
      if (!argument(0)) continue;
      if (name == "kw_tiling_key_is") reach.tiling_keys.insert(*argument(0));
      if (name == "kw_issue") reach.pipes.insert(*argument(0));
      if (name == "kw_task_type" && argument(1)) reach.task_types[*argument(0)] = *argument(1);
    }
  }
  return reach;
}

std::optional<std::int64_t> stated_task_type(const bytecode::Kernel& kernel, const Reach& reach,
                                             std::optional<std::int64_t> key) {
  for (const std::int64_t each : {key.value_or(kw_::kEveryKey), kw_::kEveryKey})
    if (const auto found = reach.task_types.find(each); found != reach.task_types.end()) return found->second;
  if (kernel.cores == "vector" || kernel.cores.starts_with("mix 0")) return kw_::kVectorOnly;
  if (kernel.cores == "cube" || kernel.cores == "mix 1 0") return kw_::kCubeOnly;
  if (!kernel.cores.empty()) return kernel.cores == "mix 1 1" ? kw_::kOneVector : kw_::kTwoVectors;
  const auto implied = reach.task_types.find(kw_::kUnlessStated);
  return implied != reach.task_types.end() ? std::optional(implied->second) : std::nullopt;
}

// A tensor goes by its parameter's name.
void join_tensors(Module& module, const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    if (!flag.starts_with(kSameTensorFlag)) continue;
    const std::vector<std::string_view> names = split(flag, '=');
    for (bytecode::Kernel& kernel : module.kernels)
      for (bytecode::Member& parameter : kernel.parameters)
        if (parameter.name == names.back()) parameter.name = names.at(1);
  }
}

class Compilation {
 public:
  Compilation(std::string_view text, const std::string& file, const CheckOptions& options)
      : text_(text), file_(file), options_(options), prelude_(prelude_for(file, options.compiler_flags)) {
    program_.is_for_950 = options.target != nullptr && options.target->family == "A5";
    program_.files.push_back({file, std::string(text)});
    if (contains(options.kernel, "<"))
      text_ += fmt::format("\n[[gnu::used]] static auto* const kw_instance = &{};\n", options.kernel);
  }

  TranslationUnit run() {
    compile(kernels_->vector, false);
    const Module& module = kernels_->vector.module;
    if (module.kernels.empty()) {
      throw Error(
          fmt::format("{}:1:1: there is no kernel in this file", file_),
          "if it is a template that nothing instantiates, name an instance: `--kernel 'NAME<half, 2>'`");
    }
    const std::string_view wanted = std::string_view(options_.kernel).substr(0, options_.kernel.find('<'));
    for (const bytecode::Kernel& kernel : module.kernels)
      if (wanted.empty() || kernel.name.substr(0, kernel.name.find('<')) == wanted) add_entries(kernel);
    if (program_.functions.empty()) fail("{}:1:1: there is no kernel named {}", file_, wanted);
    program_.compiled = kernels_;
    return std::move(program_);
  }

 private:
  void compile(Code& code, bool for_cube) {
    std::vector<std::string> words{"ascend", file_ == "-" ? "<stdin>.cpp" : file_, prelude_};
    for (std::string& macro : macros_of_bisheng(program_.is_for_950, for_cube))
      words.push_back(std::move(macro));
    if (const auto key = options_.values.find("tiling_key");
        key != options_.values.end() && contains(text_, "TILING_KEY_VAR"))
      words.push_back(fmt::format("-DTILING_KEY_VAR={}", key->second));
    for (const std::string& flag : options_.compiler_flags)
      if (!flag.starts_with(kPreludeFlag) && !flag.starts_with(kSameTensorFlag)) words.push_back(flag);
    std::string own;
    std::string& answer = options_.compilations ? (*options_.compilations)[join(words, "\n") + text_] : own;
    try {
      if (answer.empty()) answer = ask_semantic(words, text_);
    } catch (const Error& error) {
      // The kernel defines its tiling records itself.
      const bool is_a_clash = contains(error.what(), "target of using declaration") ||
                              contains(error.what(), "type alias redefinition");
      if (is_a_clash && prelude_ != kPlainPrelude) {
        prelude_ = kPlainPrelude;
        compile(code, for_cube);
        bytecode::Transfer<false>{answer}(code.module);
        return;
      }
      throw Error(error.what(), error.hint().empty() ? hint_for(error.what()) : error.hint());
    }
    bytecode::Transfer<true>{answer}(code.module);
    join_tensors(code.module, options_.compiler_flags);
    for (const std::string& path : code.module.files)
      code.files.push_back(code.files.empty() ? 0 : index_of(path));
    code.reads_tiling = std::ranges::count(code.module.routines, "kw_read_tiling", &Routine::name) > 0;
  }

  std::uint32_t index_of(const std::string& path) {
    std::vector<SourceFile>& files = program_.files;
    const auto index =
        static_cast<std::uint32_t>(std::ranges::find(files, path, &SourceFile::name) - files.begin());
    if (index == files.size())
      files.push_back({path, fs::is_regular_file(path) ? decode_text(read_file(path)) : ""});
    return index;
  }

  const bytecode::Kernel* for_cube(const std::string& name) {
    if (kernels_->cube.files.empty()) compile(kernels_->cube, true);
    const std::vector<bytecode::Kernel>& all = kernels_->cube.module.kernels;
    const auto found = std::ranges::find(all, name, &bytecode::Kernel::name);
    return found == all.end() ? nullptr : &*found;
  }

  // Where the kernel does not say, CANN's build goes by the instructions that it has.
  std::int64_t inferred_task_type(const bytecode::Kernel& kernel, const Reach& of_vector) {
    const bytecode::Kernel* cube = kernels_->vector.module.mentions_cube ? for_cube(kernel.name) : nullptr;
    const Reach of_cube = cube != nullptr ? reach_of(kernels_->cube.module, cube->routine) : Reach{};
    const bool multiplies = of_cube.pipes.contains(kw_::kM);
    if (!multiplies && !of_cube.has_flags) return kw_::kVectorOnly;
    return multiplies && !of_vector.has_flags && !of_vector.pipes.contains(kw_::kV) ? kw_::kCubeOnly
                                                                                    : kw_::kTwoVectors;
  }

  void add_entries(const bytecode::Kernel& kernel) {
    const Module& module = kernels_->vector.module;
    const Reach reach = reach_of(module, kernel.routine);
    kernels_->tiling_keys.insert(reach.tiling_keys.begin(), reach.tiling_keys.end());
    std::vector<std::optional<std::int64_t>> keys(reach.tiling_keys.begin(), reach.tiling_keys.end());
    if (const auto given = options_.values.find("tiling_key"); given != options_.values.end()) {
      if (!keys.empty() && !reach.tiling_keys.contains(given->second))
        fail("{}:1:1: `{}` has no code for the tiling key {}", file_, kernel.name, given->second);
      keys = {given->second};
    }
    if (keys.empty()) keys.emplace_back();
    const bytecode::Spot& spot = module.spots[module.routines[kernel.routine].spot];
    for (const std::optional<std::int64_t> key : keys) {
      std::optional<std::int64_t> type = stated_task_type(kernel, reach, key);
      if (!type) type = inferred_task_type(kernel, reach);
      const Procedure function{.name = reach.tiling_keys.size() > 1
                                           ? fmt::format("{}, tiling key {}", kernel.name, *key)
                                           : kernel.name,
                               .place = {spot.line, spot.column, kernels_->vector.files[spot.file]},
                               .is_kernel = true,
                               .has_cube = type != kw_::kVectorOnly && for_cube(kernel.name) != nullptr,
                               .vector_cores = static_cast<std::uint8_t>(type == kw_::kCubeOnly     ? 0
                                                                         : type == kw_::kTwoVectors ? 2
                                                                                                    : 1)};
      for (const bytecode::HostLaunch& launch :
           kernel.launches.empty() ? std::vector<bytecode::HostLaunch>(1) : kernel.launches) {
        program_.functions.push_back(function);
        kernels_->entries.push_back({kernel.name, key, launch});
      }
    }
  }

  std::string text_;
  const std::string& file_;
  const CheckOptions& options_;
  std::string prelude_;
  TranslationUnit program_;
  std::shared_ptr<CompiledKernels> kernels_ = std::make_shared<CompiledKernels>();
};

}  // namespace

bool is_handwritten(std::string_view text) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
  };
  const std::optional<Dialect> dialect = detect_dialect(text);
  return (!dialect || dialect == Dialect::ascendc) &&
         !has_any({"tl_templates/", "tl::ascend", "@T.prim_func"}) &&
         has_any({"kernel_operator.h", "AscendC", "__aicore__", "GM_ADDR", "__gm__"});
}

TranslationUnit compile_kernels(std::string_view text, const std::string& file, const CheckOptions& options) {
  if (text.size() > kMaxSourceBytes) fail("{}:1:1: the file is larger than the limit of 16 MiB", file);
  return Compilation(text, file, options).run();
}

}  // namespace kw::ascend
