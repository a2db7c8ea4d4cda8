// The corners of the driver API and of NVRTC that HIP 6 lacks or types differently.
#pragma once

#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>

#ifdef __NVCC__
#define kwrtcCompileProgram nvrtcCompileProgram
#elif !defined(__cplusplus)
#define kwrtcCompileProgram hiprtcCompileProgram
#else
extern "C++" {

#include <string>
#include <vector>

// Takes NVRTC's options. The source may include the support headers, which are looked for where this one was
// when the program was built, and in CPATH.
inline hiprtcResult kwrtcCompileProgram(hiprtcProgram program, int count, const char* const* options) {
  const std::string here = __FILE__;
  std::vector<std::string> words{"-I" + here.substr(0, here.rfind("kernwright")) + ".",
                                 "-std=c++17",
                                 "-fno-strict-aliasing",
                                 "-fno-strict-return",
                                 "-Xclang",
                                 "-no-enable-noundef-analysis",
                                 "-mllvm",
                                 "-amdgpu-sdwa-peephole=0",
                                 "-mllvm",
                                 "-amdgpu-max-memory-clause=1"};
  const char* const translations[][2] = {{"-I", "-I"},
                                         {"--include-path=", "-I"},
                                         {"-D", "-D"},
                                         {"--define-macro=", "-D"},
                                         {"-U", "-U"},
                                         {"--undefine-macro=", "-U"},
                                         {"-include=", "-include"},
                                         {"--pre-include=", "-include"},
                                         {"-std=c++2", "-std=c++2"},
                                         {"--std=c++2", "-std=c++2"},
                                         {"-fmad=false", "-ffp-contract=off"},
                                         {"--fmad=false", "-ffp-contract=off"},
                                         {"-rdc=true", "-fgpu-rdc"},
                                         {"--relocatable-device-code=true", "-fgpu-rdc"},
                                         {"-ftz=true", "-fgpu-flush-denormals-to-zero"},
                                         {"--ftz=true", "-fgpu-flush-denormals-to-zero"},
                                         {"--offload-arch=", "--offload-arch="}};
  // The rest name NVIDIA's GPU, tune its code, or allow less precision.
  for (int i = 0; i < count; ++i) {
    std::string option = options[i];
    if ((option == "-I" || option == "-D" || option == "-U") && i + 1 < count) option += options[++i];
    for (const auto& pair : translations) {
      if (option.rfind(pair[0], 0) == 0)
        words.push_back(pair[1] + option.substr(std::string(pair[0]).size()));
    }
  }
  std::vector<const char*> pointers;
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return hiprtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
}

// CUDA's members limit a context to some SMs, or share it with graphics. HIP can do neither.
struct kwrCtxCreateParams {};

// A template, so that HIP's own wins once it comes.
template <class = void>
hipError_t hipCtxCreate(hipCtx_t* context, kwrCtxCreateParams*, unsigned flags, hipDevice_t device) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return hipCtxCreate(context, flags, device);
#pragma GCC diagnostic pop
}

// HIP cannot ask a function how much shared memory a block of each size needs.
inline hipError_t kwrOccupancyMaxPotentialBlockSize(int* grid, int* block, hipFunction_t kernel,
                                                    size_t (*bytes_for_block)(int), size_t bytes, int limit) {
  if (bytes_for_block != nullptr) return hipErrorNotSupported;
  return hipModuleOccupancyMaxPotentialBlockSize(grid, block, kernel, bytes, limit);
}

}  // extern "C++"
#endif
