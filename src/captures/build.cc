#include "captures/build.h"

#include <algorithm>
#include <atomic>

#include "base/demangle.h"
#include "base/error.h"
#include "base/host.h"
#include "base/json.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/shell_words.h"
#include "base/text.h"
#include "base/unicode.h"
#include "binary/elf.h"
#include "binary/nvidia/line_table.h"
#include "binary/scan.h"
#include "captures/without_pytorch.h"
#include "runtime/toolkits.h"

namespace kw::captures {
namespace {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

bool is_binary(const fs::path& source) {
  static const Pattern endings(R"((?i)\.(cubin|fatbin|ptx|hsaco|co|o|so|a)$)");
  return endings.found_in(source.native());
}

// From CUDA 12.8 on, ptxas leaves its own command line in a note.
Words flags_in_cubin(const SavedLaunch& launch, const std::string& cubin) {
  const binary::Elf elf{ByteReader(as_bytes(cubin))};
  const binary::Section* section = elf.find(".note.nv.tkinfo");
  const std::string_view note = section != nullptr ? as_text(elf.content(*section).data()) : "";
  Words flags{binary::is_debug_build(elf) ? "-G" : "-lineinfo"};
  if (const auto cap = Pattern(R"(-maxrregcount[ =]+(\d+))").search(note))
    flags.push_back(fmt::format("-maxrregcount={}", (*cap)[1]));
  if (Pattern("-fmad[ =]+false").found_in(note)) flags.emplace_back("-fmad=false");
  if (launch.flushes_denormals) flags.emplace_back(launch.uses_fast_math ? "--use_fast_math" : "-ftz=true");
  return flags;
}

// The file comes with a checkout, so only flags that can run nothing are taken from it.
Words harmless_flags(const Words& words, const fs::path& folder) {
  static const Pattern path(R"(^(-I|-isystem|-include)=?(.*)$)");
  static const Pattern plain(
      R"(^(-[DU][\w=.+-]+|--?(std|maxrregcount|fmad|ftz|prec-div|prec-sqrt)=[\w+]+|--?(use_fast_math|expt-[\w-]+|extended-lambda))$)");
  Words flags;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (plain.found_in(words[i])) flags.push_back(words[i]);
    const auto match = path.search(words[i]);
    if (!match || ((*match)[2].empty() && ++i == words.size())) continue;
    const fs::path named = folder / ((*match)[2].empty() ? words[i] : (*match)[2]);
    if (std::error_code ignored;
        fs::exists(named, ignored) && named.native().find_first_of("`$\"\\") == std::string::npos)
      append(flags, {std::string((*match)[1]), named});
  }
  return flags;
}

std::optional<Words> flags_in_database(const fs::path& database, const fs::path& source) {
  for (const Json& entry : Json::parse(read_file(database)).items()) {
    const fs::path folder = entry["directory"].text().value_or("");
    if (std::error_code ignored; !fs::equivalent(folder / entry["file"].text().value_or(""), source, ignored))
      continue;
    Words words = split_command(entry["command"].text().value_or(""));
    for (const Json& word : entry["arguments"].items()) words.push_back(word.text().value_or(""));
    // CMake keeps a target's include folders in a file of their own.
    const auto file = std::ranges::find(words, "--options-file");
    if (words.end() - file > 1 && fs::is_regular_file(folder / file[1]))
      append(words, split_command(read_file(folder / file[1])));
    return harmless_flags(words, folder);
  }
  return std::nullopt;
}

Words flags_of_project(const fs::path& source) {
  for (fs::path folder = fs::absolute(source).parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    for (const fs::path& database :
         {folder / "compile_commands.json", folder / "build/compile_commands.json"}) {
      try {
        if (const auto flags =
                fs::is_regular_file(database) ? flags_in_database(database, source) : std::nullopt)
          return *flags;
      } catch (const Error& error) {
        throw error.in(database.string());
      }
    }
  }
  return {};
}

// What torch.utils.cpp_extension adds.
Words flags_of_pytorch(const SavedLaunch& launch, bool is_for_nvidia) {
  Words flags{"-DTORCH_EXTENSION_NAME=extension", "-DTORCH_API_INCLUDE_EXTENSION_H",
              "--expt-relaxed-constexpr"};
  if (is_for_nvidia) {
    append(flags, {"-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__",
                   "-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"});
  }
  Words folders;
  for (const std::string& folder : launch.include_folders) append(folders, {"-isystem", folder});
  append(flags, harmless_flags(folders, "/"));
  return flags;
}

Build compile(const Recipe& recipe, const fs::path& source, const Words& first_flags,
              const fs::path& folder) {
  const std::optional<fs::path> nvcc = runtime::find_cuda_program("nvcc");
  if (!recipe.target && !nvcc) throw Error("--source needs nvcc", "put it on PATH, or set CUDA_HOME");
  Words argv = recipe.target ? Words{this_program(), "nvcc"} : Words{*nvcc};
  const fs::path output = folder / "built";
  append(argv, first_flags);
  append(argv, recipe.flags);
  append(argv, {"-cubin", "-o", output});
  if (source.extension() != ".ptx") append(argv, {"-x", "cu"});
  argv.push_back(source.native().starts_with('-') ? "." / source : source);
  const Outcome outcome = run_program({.argv = std::move(argv),
                                       .environment = {{"KERNWRIGHT_TARGET", recipe.target}},
                                       .merge_err_into_out = true,
                                       .own_group = true});
  if (!outcome.succeeded())
    return {.failure = outcome.out.empty() ? "it " + outcome.describe() : outcome.out};
  return {.kernels = kernels_of(output, "", folder)};
}

// The two vendors' headers name some types differently.
std::string neutral(const std::string& name) {
  return replace_all(replace_all(name, "__hip_", "__nv_"), "(anonymous namespace)::", "");
}

Words missing_from(const Build& built, Words symbols) {
  for (const BuiltKernel& found : built.kernels)
    std::erase_if(symbols, [&](const std::string& symbol) {
      return bare_name(found.kernel.name) == bare_name(symbol);
    });
  return symbols;
}

// Host code that makes the compiler instantiate the templates among `symbols`.
std::string uses_of(const Words& symbols) {
  std::string uses;
  for (const std::string& symbol : symbols) {
    if (function_name(symbol).ends_with('>'))
      uses += fmt::format("  use((const void*){});\n", neutral(function_name(symbol)));
  }
  return uses.empty() ? "" : "\nvoid kernwright_instances(void (*use)(const void*)) {\n" + uses + "}\n";
}

std::optional<Build> build_without_pytorch(const Recipe& recipe, Words flags, const Words& symbols,
                                           const fs::path& folder) {
  const std::optional<std::string> kernels = without_pytorch(decode_text(read_file(recipe.source)));
  if (!kernels || symbols.empty()) return std::nullopt;
  const fs::path source = fs::absolute(recipe.source);
  const fs::path copy = folder / "kernels.cu";
  write_file(copy, fmt::format("#include <cstdint>\n#line 1 \"{}\"\n{}{}", source.string(), *kernels,
                               uses_of(symbols)));
  append(flags, {"--expt-relaxed-constexpr", "-I", source.parent_path()});
  Build built = compile(recipe, copy, flags, folder);
  return missing_from(built, symbols).empty() ? std::optional(std::move(built)) : std::nullopt;
}

void check_parameters(const Kernel& kernel, const SavedLaunch& launch) {
  if (!kernel.params) return;
  const std::string name = template_name(kernel.name);
  if (kernel.params->size() != launch.arguments.size()) {
    fail("{} takes {}, and the captured launch has {}", name, count_of(kernel.params->size(), "parameter"),
         count_of(launch.arguments.size(), "argument"));
  }
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    if ((*kernel.params)[i].size != launch.arguments[i].size()) {
      fail("parameter {} of {} has {} bytes, and the captured argument has {}", i + 1, name,
           (*kernel.params)[i].size, launch.arguments[i].size());
    }
  }
}

}  // namespace

std::string bare_name(const std::string& symbol) {
  const std::string name = template_name(symbol);
  return name.substr(name.rfind(':') + 1);
}

Recipe recipe_for(const fs::path& source, const std::optional<std::string>& target, const SavedLaunch& launch,
                  const std::string& cubin, const Words& users_flags) {
  Recipe recipe{source, target};
  if (source.extension() == ".py") {
    throw Error("--source takes CUDA C++ or device code, and cannot run Python",
                "give the .cubin or .ptx that Triton left in its cache");
  }
  if (is_binary(source) && source.extension() != ".ptx") return recipe;
  Words& flags = recipe.flags;
  const std::vector<Image> images = binary::scan_bytes(as_bytes(cubin), "the captured code").inventory.images;
  if (!images.empty() &&
      !Pattern(R"((^| )--?(arch|gpu-architecture|gencode)\b)").found_in(join(users_flags, " ")))
    flags.push_back("-arch=" + images.front().arch);
  append(flags, flags_in_cubin(launch, cubin));
  if (Pattern(R"(#\s*include\s*["<](torch|ATen|c10)/)").found_in(MappedFile(source).text()))
    recipe.pytorch_flags = flags_of_pytorch(launch, !target);
  for (std::string& flag : flags_of_project(source)) {
    if (!flag.starts_with("--use_fast_math") || !launch.uses_fast_math) flags.push_back(std::move(flag));
  }
  append(flags, users_flags);
  return recipe;
}

Build build(const Recipe& recipe, const Words& macros, const Words& symbols, const fs::path& folder) {
  fs::create_directories(folder);
  if (recipe.flags.empty())
    return {.kernels = kernels_of(recipe.source, recipe.target.value_or("sm_"), folder)};
  if (auto quick = recipe.pytorch_flags.empty() ? std::nullopt
                                                : build_without_pytorch(recipe, macros, symbols, folder))
    return std::move(*quick);
  Words flags = macros;
  append(flags, recipe.pytorch_flags);
  Build built = compile(recipe, recipe.source, flags, folder);
  const Words missing = missing_from(built, symbols);
  if (!built.failure.empty() || uses_of(missing).empty()) return built;
  write_file(folder / "instances.cu",
             fmt::format("#include \"{}\"{}", fs::absolute(recipe.source).string(), uses_of(missing)));
  Build instantiated = compile(recipe, folder / "instances.cu", flags, folder);
  return instantiated.failure.empty() ? instantiated : built;
}

std::vector<BuiltKernel> kernels_of(const fs::path& binary, std::string_view arch, const fs::path& folder) {
  static std::atomic<unsigned> images = 0;
  std::vector<BuiltKernel> kernels;
  binary::scan_files({binary}, {.visit = [&](const binary::ImageContents& contents, Bytes bytes) {
                       if (!contents.image.arch.starts_with(arch) || contents.image.relocatable) return;
                       const fs::path image = folder / fmt::format("image{}", images++);
                       write_file(image, as_text(bytes));
                       for (const Kernel& kernel : contents.kernels) kernels.push_back({kernel, image});
                     }});
  return kernels;
}

const BuiltKernel* find_kernel(const std::vector<BuiltKernel>& kernels, const SavedLaunch& launch,
                               const std::optional<std::string>& entry) {
  using Spelling = std::string (*)(const std::string&);
  static constexpr Spelling kFromStrictToLoose[] = {
      [](const std::string& name) { return name; },
      [](const std::string& name) { return neutral(demangle(name)); },
      [](const std::string& name) { return neutral(function_name(name)); },
      bare_name,
  };
  for (const Spelling spelled : kFromStrictToLoose) {
    const std::string wanted = spelled(entry.value_or(launch.symbol));
    std::vector<const BuiltKernel*> found;
    for (const BuiltKernel& built : kernels) {
      const bool is_repeated = !found.empty() && found.back()->kernel.name == built.kernel.name;
      if (spelled(built.kernel.name) == wanted && !is_repeated) found.push_back(&built);
    }
    if (found.size() > 1) {
      throw Error(fmt::format("{} and {} could both stand for {}", demangle(found[0]->kernel.name),
                              demangle(found[1]->kernel.name), function_name(launch.symbol)),
                  "name one with --entry");
    }
    if (found.empty()) continue;
    check_parameters(found.front()->kernel, launch);
    return found.front();
  }
  return nullptr;
}

}  // namespace kw::captures
