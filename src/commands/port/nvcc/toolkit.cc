#include "commands/port/nvcc/toolkit.h"

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/port/nvcc/host_headers.h"
#include "commands/port/pipeline.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/tree/state.h"
#include "commands/port/tree/support_headers.h"
#include "model/target.h"

namespace kw {

EmbeddedFiles toolkit_files();

}  // namespace kw

namespace kw::port {
namespace {

constexpr auto kLibraries = std::to_array<CudaLibrary>({
    {"cudart"},
    {"cudadevrt"},
    {"cuda"},
    {"culibos"},
    {"nvidia-ml"},
    {"nvrtc", "hiprtc", "^hiprtc"},
    {"cublas", "hipblas", "^hipblas(?!Lt)"},
    {"cublasLt", "hipblaslt", "^hipblasLt"},
    {"curand", "hiprand", "^hiprand"},
    {"cufft", "hipfft", "^hipfft"},
    {"cusparse", "hipsparse", "^hipsparse"},
    {"cusolver", "hipsolver", "^hipsolver"},
    {"nccl", "rccl", "^nccl"},
    {"nvToolsExt", "roctx64", "^roctx"},
});

// All that CMake's tests of a CUDA compiler ask for. The GPU that they find is what `native` then means.
constexpr std::string_view kProbe = R"(enum cudaError_t { cudaSuccess };
struct cudaDeviceProp { int major = 9, minor = 0; };
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return ""; }
)";

// A file that is left alone keeps its time, so that nothing is rebuilt for it.
void update(const fs::path& path, std::string_view content, std::optional<fs::perms> permissions = {}) {
  if (!fs::is_regular_file(path) || read_file(path) != content) write_file(path, content, permissions);
}

// Several compiles may be making the folder at once.
void link(const fs::path& name, const fs::path& target) {
  std::error_code made_by_another;
  fs::create_directories(name.parent_path());
  fs::create_symlink(target, name, made_by_another);
}

void write_programs(const Toolkit& toolkit, std::string_view stamp) {
  const std::optional<int> arch = toolkit.options.cuda_arch;
  const auto script = [&](const fs::path& path, std::string_view role) {
    // The stamp changes the script with the program, which is how ccache learns of an upgrade.
    update(path,
           fmt::format("#!/bin/sh\n# {}\nKERNWRIGHT_TARGET={} KERNWRIGHT_CUDA_ARCH={} KERNWRIGHT_DEPS={} \\\n"
                       "  ROCM_PATH={} HIPCXX= exec {} nvcc --no-config -- {}\"$@\"\n",
                       stamp, toolkit.options.target, arch ? fmt::format("sm_{}", *arch / 10) : "",
                       shell_quote(fs::absolute(dependency_folder()).native()),
                       shell_quote(toolkit.rocm.root.native()), shell_quote(this_program().native()),
                       role.empty() ? "" : fmt::format("{}{} ", kRoleFlag, role)),
           static_cast<fs::perms>(0755));
  };
  script(toolkit.nvcc(), "");
  for (const char* linker : {"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"})
    script(toolkit.linkers() / linker, linker);
  script(toolkit.root / "pytorch/bin/hipcc", "hipcc");
  for (const char* name : {"bin/nvidia-smi", "bin/__nvcc_device_query", "extras/demo_suite/deviceQuery"})
    update(toolkit.root / name, toolkit_file("nvidia-smi", toolkit.options), static_cast<fs::perms>(0755));
  update(toolkit.root / "pytorch/site/sitecustomize.py", toolkit_file("sitecustomize.py", toolkit.options));
  link(toolkit.root / "pytorch/include", toolkit.include());
  link(toolkit.root / "pytorch/lib", toolkit.rocm.library_folders.front());
  update(toolkit.root / "pytorch/.info/version", toolkit.rocm.version + '\n');
}

void write_headers(const Toolkit& toolkit) {
  const Project none;
  for (const EmbeddedFile& header : support_files())
    update(toolkit.include() / header.path, configure_support_header(header.content, none, toolkit.options));
  for (const auto& [path, text] : host_headers(toolkit.options)) update(toolkit.include() / path, text);
  update(toolkit.probe_headers() / "cuda_runtime.h", kProbe);
  update(toolkit.precompiled_header(), "#include <hip/hip_runtime.h>\n");
  const Pattern is_rocms("^(hip|roc|rccl$|hsa$|thrust$)");
  for (const fs::directory_entry& folder : fs::directory_iterator(toolkit.rocm.include_folder)) {
    const std::string name = folder.path().filename();
    if (folder.is_directory() && is_rocms.found_in(name)) link(toolkit.include() / name, folder.path());
  }
  link(toolkit.root / "thrust/thrust", toolkit.rocm.include_folder / "thrust");
}

void write_libraries(const Toolkit& toolkit) {
  // clang's host code calls these for half and bfloat16, which an older libgcc lacks.
  const Outcome asked =
      run_program({.argv = {toolkit.clang(), "--rtlib=compiler-rt", "-print-libgcc-file-name"}});
  const std::string builtins(trim(asked.out));
  std::string runtime = fmt::format("\"{}\"", toolkit.rocm_library("amdhip64").native());
  if (asked.succeeded() && fs::exists(builtins)) runtime += fmt::format(" \"{}\"", builtins);
  for (const CudaLibrary& library : kLibraries) {
    const std::string inputs =
        library.amd.empty() ? runtime : fmt::format("\"{}\"", toolkit.rocm_library(library.amd).native());
    for (const char* ending : {".so", "_static.a", ".a"})
      update(toolkit.libraries() / fmt::format("lib{}{}", library.nvidia, ending),
             fmt::format("INPUT({})\n", inputs));
  }
  for (const char* name : {"libcuda.so", "libnvidia-ml.so"})
    link(toolkit.libraries() / "stubs" / name, fs::path("..") / name);
  for (const char* package : {"cccl", "cub", "thrust", "libcudacxx"}) {
    const std::string stem = toolkit.libraries() / "cmake" / package / package;
    update(stem + "-config.cmake", toolkit_file("cccl.cmake", toolkit.options));
    update(stem + "-config-version.cmake",
           "set(PACKAGE_VERSION 2.7.0)\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n");
  }
  link(toolkit.root / "lib", "lib64");
  // Meson looks only here.
  link(toolkit.root / "targets/x86_64-linux/lib", "../../lib64");
  link(toolkit.root / "targets/x86_64-linux/include", "../../include");
}

std::optional<int> arch_named(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const std::optional<SmVersion> version = parse_sm_version(*name);
  if (!version || version->number < 30 || version->number >= 300)
    throw Error(fmt::format("{} names no CUDA architecture", *name), "write it as sm_80");
  return version->number * 10;
}

}  // namespace

std::span<const CudaLibrary> cuda_libraries() { return kLibraries; }

std::string toolkit_file(std::string_view name, const RewriteOptions& options) {
  const int arch = options.cuda_arch.value_or(900);
  std::string text = replace_all(embedded_content(toolkit_files(), name), "@GPU@", options.target);
  text = replace_all(text, "@CAPABILITY@", fmt::format("{}.{}", arch / 100, arch / 10 % 10));
  return replace_all(text, "@RELEASE@", kCudaRelease);
}

fs::path Toolkit::rocm_library(std::string_view name) const {
  return rocm.library_folders.front() / fmt::format("lib{}.so", name);
}

std::optional<fs::path> Toolkit::openmp_library() const {
  for (const fs::path& path : {rocm_library("omp"), rocm.llvm_tools.parent_path() / "lib/libomp.so"}) {
    if (fs::exists(path)) return path;
  }
  return std::nullopt;
}

Toolkit open_toolkit(const std::optional<std::string>& target, const std::optional<std::string>& cuda_arch) {
  const Options options{.out = fs::path(),
                        .target = target.value_or(environment("KERNWRIGHT_TARGET").value_or(kDefaultTarget)),
                        .cuda_arch = arch_named(cuda_arch ? cuda_arch : environment("KERNWRIGHT_CUDA_ARCH"))};
  const RewriteOptions rewrite_options = rewrite_options_for(options);
  Toolkit toolkit{.rocm = runtime::require_rocm(), .options = rewrite_options};

  const fs::path program = this_program();
  const std::string owner =
      fingerprint(fmt::format("{} {} {}", program.native(), fs::canonical(toolkit.rocm.root).native(),
                              options.cuda_arch.value_or(0)));
  toolkit.root =
      fs::absolute(dependency_folder() / "toolkits" / fmt::format("{}-{:.8}", options.target, owner))
          .lexically_normal();
  const std::string stamp =
      fmt::format("kernwright {} ({}) with ROCm {}", version(),
                  fs::last_write_time(program).time_since_epoch().count(), toolkit.rocm.version);
  if (fs::exists(toolkit.root / "stamp") && read_file(toolkit.root / "stamp") == stamp) return toolkit;

  write_programs(toolkit, stamp);
  write_headers(toolkit);
  write_libraries(toolkit);
  fs::create_directories(toolkit.root / "nvvm/libdevice");  // CMake looks for it.
  update(toolkit.root / "version.txt", fmt::format("CUDA Version {}.0\n", kCudaRelease));
  update(toolkit.root / "version.json",
         fmt::format("{{\"cuda\": {{\"version\": \"{}.0\"}}}}\n", kCudaRelease));
  write_file(toolkit.root / "stamp", stamp);
  return toolkit;
}

}  // namespace kw::port
