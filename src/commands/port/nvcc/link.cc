#include "commands/port/nvcc/link.h"

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/text.h"
#include "binary/containers/archive.h"
#include "binary/elf.h"
#include "commands/port/build/units.h"
#include "commands/port/nvcc/clang_flags.h"
#include "commands/port/nvcc/link_inputs.h"
#include "commands/port/nvcc/rehearsal.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

LinkInputs inputs_of(std::span<const std::string> words, const Toolkit& toolkit) {
  return read_link_inputs(words, toolkit.options.target, toolkit.rocm.library_folders.front());
}

// clang links device code only on its way to a program or an archive. The archive's one new member is it.
int link_relocatable(const Session& session, const LinkInputs& inputs, const std::string& output) {
  const Toolkit& toolkit = session.toolkit;
  if (inputs.unlinked.empty())
    return session.execute({toolkit.clang(), "-c", "-x", "c", "/dev/null", "-o", output});
  const fs::path archive = session.scratch.path() / "linked.a";
  Words argv{toolkit.clang(), "--rocm-path=" + toolkit.rocm.root.native(),
             "--offload-arch=" + toolkit.options.target};
  argv.insert(argv.end(), {"--no-offload-new-driver", "-fgpu-rdc", "--hip-link", "--emit-static-lib", "-O3",
                           "-Wno-unused-command-line-argument", "-o", archive});
  argv.insert(argv.end(), kBackEndFlags.begin(), kBackEndFlags.end());
  for (const LinkInputs::Relocatable& object : inputs.unlinked) {
    argv.push_back(session.scratch.path() / fmt::format("relocatable{}.o", argv.size()));
    write_file(argv.back(), object.content);
  }
  if (const int status = session.execute(argv); status != 0 || session.is_dry()) return status;
  const MappedFile file(archive);
  std::vector<binary::Member> members;
  binary::list_archive(ByteReader(file.bytes()), members);
  std::erase_if(members, [](const binary::Member& member) {
    return binary::Elf(ByteReader(member.stored)).find(".hip_fatbin") == nullptr;
  });
  if (members.size() != 1)
    fail("{} made {} of the device code, not one", argv.front(), count_of(members.size(), "object"));
  write_file(output, as_text(members.front().stored));
  return 0;
}

// "cublas" of -lcublas, -l:libcublas.so.12 and /usr/local/cuda/lib64/libcublas_static.a.
std::string library_named(const std::string& word) {
  static const Pattern file(R"((?:^|/|^-l:)lib([^/]+?)(?:_static)?\.(?:a|so[.\d]*)$)");
  static const Pattern flag(R"(^-l(.+?)(?:_static)?$)");
  auto found = word.starts_with('-') && !word.starts_with("-l") ? std::nullopt : file.search(word);
  if (!found) found = flag.search(word);
  return found ? std::string(found->at(1)) : "";
}

// Null for a project's own libcuda.a, which only a path can name.
const CudaLibrary* cuda_library_of(const std::string& word, const Toolkit& toolkit) {
  const auto libraries = cuda_libraries();
  const auto found = std::ranges::find(libraries, library_named(word), &CudaLibrary::nvidia);
  if (found == libraries.end()) return nullptr;
  const bool is_own = word.ends_with("/libcuda.a") && !is_inside(word, toolkit.root);
  return is_own ? nullptr : &*found;
}

// Builds name libraries that they never call, and each of ROCm's is a large download.
std::optional<fs::path> library_if_called(const CudaLibrary& library, const LinkInputs& inputs,
                                          const Toolkit& toolkit) {
  if (library.amd.empty()) return std::nullopt;
  const Pattern symbols(library.symbols);
  if (std::ranges::none_of(inputs.undefined, [&](const std::string& name) { return symbols.found_in(name); }))
    return std::nullopt;
  fs::path path = toolkit.rocm_library(library.amd);
  if (!fs::exists(path)) {
    const Outcome outcome =
        run_program({.argv = {this_program(), "setup", "--no-config", "--with", std::string(library.amd)},
                     .err = Stream::inherit});
    if (!outcome.succeeded()) fail("this link needs {} in place of {}", library.amd, library.nvidia);
  }
  return path;
}

fs::path real_linker(const std::string& name, const Toolkit& toolkit) {
  for (const std::string& candidate : {name, (toolkit.rocm.llvm_tools / name).native()}) {
    const std::optional<fs::path> found = find_program(candidate);
    if (found && !is_inside(*found, toolkit.root.parent_path())) return *found;
  }
  throw Error(fmt::format("there is no {} on PATH", name), "install binutils");
}

Words words_for_rocm(Words words, const LinkInputs& inputs, const Toolkit& toolkit) {
  const std::string folder = toolkit.rocm.library_folders.front();
  // clang's OpenMP code needs LLVM's runtime, which also serves gcc's. A program must not have both.
  const std::optional<fs::path> openmp =
      inputs.undefined.lower_bound("__kmpc") != inputs.undefined.lower_bound("__kmpd")
          ? toolkit.openmp_library()
          : std::nullopt;
  Words result;
  Words libraries;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "-l" && i + 1 < words.size()) words[++i].insert(0, "-l");
    const bool is_value = i > 0 && (words[i - 1] == "-o" || words[i - 1] == "-soname");
    if (const CudaLibrary* library = is_value ? nullptr : cuda_library_of(words[i], toolkit)) {
      if (const auto path = library_if_called(*library, inputs, toolkit)) libraries.push_back(*path);
    } else if (i > 0 && words[i - 1] == "-dynamic-linker" && !toolkit.rocm.loader.empty()) {
      result.push_back(toolkit.rocm.loader);
    } else if (!openmp || library_named(words[i]) != "gomp") {
      result.push_back(words[i]);
    }
  }
  if (openmp) libraries.push_back(*openmp);
  libraries.push_back(toolkit.libraries() / "libcudart.so");
  // Ahead of the objects that end a program.
  const auto end =
      std::ranges::find_if(result, [](const std::string& word) { return contains(word, "/crtend"); });
  result.insert(end, libraries.begin(), libraries.end());
  // An RPATH, unlike a RUNPATH, also serves the libraries that those libraries load.
  result.insert(result.end(), {"-L" + folder, "-rpath", folder, "--disable-new-dtags"});
  if (openmp && openmp->parent_path() != folder)
    result.insert(result.end(), {"-rpath", openmp->parent_path()});
  if (!toolkit.rocm.loader.empty()) result.emplace_back("--allow-shlib-undefined");
  return result;
}

}  // namespace

int link_device_code(const Session& session, std::span<const std::string> inputs, const std::string& output) {
  return link_relocatable(session, inputs_of(inputs, session.toolkit), output);
}

int link_program(const Session& session, std::vector<std::string> inputs, const std::string& output) {
  const NvccLine& line = session.line;
  const LinkInputs read = inputs_of(inputs, session.toolkit);
  if (!read.unlinked.empty() && !line.has("no-device-link")) {
    inputs.insert(inputs.begin(), session.scratch.path() / "device_code.o");
    if (const int status = link_relocatable(session, read, inputs.front()); status != 0) return status;
  }
  Words argv{host_compiler(line), "-B" + session.toolkit.linkers().native() + '/'};
  if (line.has("shared")) argv.emplace_back("-shared");
  if (line.has("profile")) argv.emplace_back("-pg");
  argv.emplace_back("-Wl,--start-group");
  argv.insert(argv.end(), inputs.begin(), inputs.end());
  Words rest{"-lcudadevrt", "-lcudart_static", "-lrt", "-lpthread", "-ldl", "-Wl,--end-group", "-o", output};
  if (line.last("cudart") == "none") rest.erase(rest.begin(), rest.begin() + 2);
  const std::string folder = session.toolkit.libraries();
  session.trace(fmt::format("{} \"-L{}\" {}", shell_command(argv), folder, shell_command(rest)));
  argv.push_back("-L" + folder);
  argv.insert(argv.end(), rest.begin(), rest.end());
  return session.is_dry() ? 0 : stand_in_for(argv);
}

int stand_in_for_linker(const Toolkit& toolkit, const std::string& name,
                        std::span<const std::string> arguments) {
  Words argv{real_linker(name, toolkit)};
  Words words = with_response_files(arguments);
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  LinkInputs inputs = inputs_of(words, toolkit);
  const bool is_rehearsed = rehearse_link(inputs, words);
  const auto names_gpu_library = [&](const std::string& word) {
    return cuda_library_of(word, toolkit) != nullptr || library_named(word) == "amdhip64";
  };
  if (has("-r") || (!is_rehearsed && !inputs.loads_rocm && inputs.foreign.empty() &&
                    std::ranges::none_of(words, names_gpu_library))) {
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    return stand_in_for(argv);
  }
  if (has("-ltorch_cuda") && !is_rehearsed)
    throw Error("this PyTorch was built for CUDA, so its tensors are not on an AMD GPU",
                "install its build for ROCm");
  if (has("-static")) fail("-static cannot be honoured for AMD: ROCm has only shared libraries");
  if (!inputs.foreign.empty()) {
    throw Error(
        inputs.foreign.front(),
        "clean the build, and see that it takes nvcc from PATH or CUDA_HOME and not by a path of its own");
  }
  // A file, since what came in one may be too long for a command line.
  const TempDir scratch;
  std::string text;
  for (const std::string& word : words_for_rocm(std::move(words), inputs, toolkit))
    text += fmt::format("\"{}\"\n", replace_all(replace_all(word, "\\", "\\\\"), "\"", "\\\""));
  write_file(scratch.path() / "arguments", text);
  argv.push_back('@' + (scratch.path() / "arguments").native());
  return stand_in_for(argv);
}

}  // namespace kw::port
