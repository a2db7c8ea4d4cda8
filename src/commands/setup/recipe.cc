#include "commands/setup/recipe.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "commands/setup/choice.h"
#include "commands/setup/host_system.h"
#include "commands/setup/setup.h"
#include "runtime/rocm.h"

namespace kw::setup {
namespace {

Part headers_of(std::string_view library) {
  return {fmt::format("lib{}-dev", library),
          fmt::format(R"(usr/include/{0}/{0}(_version)?\.(h|hpp))", library)};
}

const Package& required(const Package* package, const Part& part, const Mirror& mirror) {
  if (package != nullptr) return *package;
  throw Error(fmt::format("no package of {} holds {} in the version that is needed", mirror.url(),
                          replace_all(part.file, "\\", "")),
              "name a full Debian mirror, or a dated copy of the archive, with --mirror");
}

// The code object manager links the LLVM that the device libraries were built by.
int llvm_of(const Package& comgr) {
  const auto number = Pattern(R"(libllvm(\d+))").search(comgr.depends);
  return number ? static_cast<int>(parse_integer(number->at(1)).value_or(0)) : runtime::kLlvmRelease;
}

void add_llvm(int release, Choice& choice, const Mirror& mirror) {
  const auto add = [&](std::string_view name, std::string_view file, bool is_loaded = true) {
    const Part part{replace_all(name, "N", std::to_string(release)),
                    fmt::format("usr/lib/llvm-{}/{}", release, file)};
    const Package& package = required(choice.find_in_any(part), part, mirror);
    is_loaded ? choice.add_with_libraries(package) : choice.add_alone(package);
  };
  add("clang-N", "bin/clang");
  add("lld-N", "bin/lld");
  add("llvm-N", "bin/llvm-symbolizer");
  add("clang-tools-N", "bin/clang-offload-bundler");
  add("libclang-common-N-dev", R"(lib/clang/\d+/include/stddef\.h)", false);
  add("libclang-rt-N-dev", R"(lib/clang/\d+/lib/.*/libclang_rt\.builtins.*)", false);
  // It points those programs at the libraries that come with them.
  const Part patchelf{"patchelf", "usr/bin/patchelf"};
  choice.add_with_libraries(required(choice.find_in_any(patchelf), patchelf, mirror));
}

void add_rocm_libraries(const Wish& wish, Choice& choice, const Mirror& mirror, Plan& plan) {
  const auto add_optional = [&](const Package* package, std::string_view name, bool is_loaded = false) {
    if (package == nullptr)
      return plan.missing.push_back({std::string(name), "the mirror has no package of it"});
    is_loaded ? choice.add_with_libraries(*package) : choice.add_alone(*package);
  };
  for (const std::string_view library : large_libraries()) {
    const Part part = headers_of(library);
    const Package* package = choice.find_in_rocm(part);
    if (wish.libraries.contains(std::string(library))) {
      choice.add_with_libraries(required(package, part, mirror));
    } else {
      add_optional(package, library);
    }
  }
  for (const std::string_view library : {"rocprim", "hipcub", "hipblas-common"})
    add_optional(choice.find_in_rocm(headers_of(library)), library);
  add_optional(choice.find_in_rocm({"librocthrust-dev", R"(usr/include/thrust/rocthrust_version\.hpp)"}),
               "rocthrust");
  add_optional(choice.find_in_rocm({"libroctx-dev", R"(usr/include/roctracer/roctx\.h)"}), "roctx", true);
  add_optional(choice.find_in_rocm({"hipify-perl", "usr/bin/hipify-perl"}), "hipify-perl");
  const Part openmp{fmt::format("libomp-{}-dev", plan.llvm),
                    fmt::format(R"(usr/lib/llvm-{}/.*/omp\.h)", plan.llvm)};
  add_optional(choice.find_in_any(openmp), "OpenMP", true);
}

}  // namespace

const std::vector<std::string_view>& large_libraries() {
  static const std::vector<std::string_view> names{"hipblas",   "hipblaslt", "hipfft",    "hiprand",
                                                   "hipsolver", "hipsparse", "rccl",      "rocblas",
                                                   "rocfft",    "rocrand",   "rocsolver", "rocsparse"};
  return names;
}

Plan plan_for(const Wish& wish, Mirror& mirror) {
  Plan plan{.llvm = runtime::kLlvmRelease};
  Choice choice(mirror, [&](const Requirement& requirement) {
    if (requirement.name.starts_with("libllvm")) return !plan.own_llvm;
    if (!wish.trust_system) return false;
    if (requirement.name == "libc6") return requirement.is_met_by(glibc_version());
    if (requirement.name == "libstdc++6") return requirement.is_met_by(libstdcxx_version());
    // Every system with glibc 2.28 has at least that of GCC 7.
    return requirement.name == "libgcc-s1" &&
           (requirement.is_met_by("7") || requirement.is_met_by(libstdcxx_version()));
  });

  std::vector<const Package*> core;
  if (wish.rocm) {
    core.push_back(&choice.choose_rocm(std::string(kTestedRocm)));
    plan.rocm = release_of(core.front()->version);
    for (const Part& part : {Part{R"(rocm-device-libs(-\d+)?)", R"(.*/amdgcn/bitcode/ocml\.bc)"},
                             Part{"libhsa-runtime-dev", R"(usr/include/hsa/hsa\.h)"},
                             Part{"libamd-comgr-dev", R"(usr/include/amd_comgr/amd_comgr\.h)"},
                             Part{R"(libamd-comgr\d+)", R"(.*/libamd_comgr\.so\.\d+)"}})
      core.push_back(&required(choice.find_in_rocm(part), part, mirror));
    plan.llvm = llvm_of(*core.back());
  }
  plan.own_llvm = !wish.trust_system || !runtime::find_system_llvm(plan.llvm);
  if (plan.own_llvm) add_llvm(plan.llvm, choice, mirror);
  for (const Package* package : core) choice.add_with_libraries(*package);
  if (wish.rocm) add_rocm_libraries(wish, choice, mirror, plan);
  plan.packages = choice.packages();
  return plan;
}

}  // namespace kw::setup
