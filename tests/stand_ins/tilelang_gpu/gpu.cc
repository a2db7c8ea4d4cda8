// The driver and the runtime, in one library. Device memory is the host's, and a module is the path of a
// library. STAND_IN_LAUNCH is `fails` or `crashes` for a launch that does so.
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

constexpr int kNotInitialized = 3;
constexpr int kInvalidImage = 200;
constexpr int kNotFound = 500;
constexpr int kIllegalAddress = 700;
constexpr int kNotSupported = 801;

bool is_initialized = false;

template <typename T, typename Value>
int answer(T* result, Value value) {
  *result = value;
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return answer(&is_initialized, true); }
int cuGetErrorName(int status, const char** name) {
  return answer(name, status == kIllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_UNKNOWN");
}
int cuGetErrorString(int status, const char** words) { return cuGetErrorName(status, words); }
int cuDeviceGetName(char* name, int size, int) {
  std::strncpy(name, "Pretend GPU", size);
  return is_initialized ? 0 : kNotInitialized;
}
int cuFuncSetAttribute() { return 0; }
int cuModuleUnload() { return 0; }
int cuModuleLoadData(void** module, const char* image) {
  return (*module = dlopen(image, RTLD_NOW)) != nullptr ? 0 : kInvalidImage;
}
int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, "launch");
  return dlsym(module, name) != nullptr ? 0 : kNotFound;
}
int cuLaunchKernel(void (*launch)(const unsigned*, void**), unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned, void*, void** arguments,
                   void**) {
  if (const char* fault = std::getenv("STAND_IN_LAUNCH")) {
    if (std::string_view(fault) == "crashes") std::abort();
    return kIllegalAddress;
  }
  launch(std::array{grid_x, grid_y, grid_z, block_x, block_y, block_z}.data(), arguments);
  return 0;
}

const char* cudaGetErrorString(int) { return "an error of the stand-in"; }
int cudaGetLastError() { return 0; }
int cudaPeekAtLastError() { return 0; }
int cudaSetDevice(int device) { return device == 0 ? 0 : kNotSupported; }
int cudaGetDevice(int* device) { return answer(device, 0); }
int cudaGetDeviceCount(int* count) { return answer(count, 1); }
int cudaStreamSynchronize() { return 0; }
int cudaMalloc(void** memory, std::size_t size) {
  is_initialized = true;
  return answer(memory, std::aligned_alloc(256, (size | 255) + 1));
}
int cudaMemGetInfo(std::size_t* free, std::size_t* all) { return answer(free, *all = std::size_t{1} << 30); }
int cudaFree(void* memory) { return std::free(memory), 0; }
int cudaMemcpyAsync(void* to, const void* from, std::size_t size, int, void*) {
  return std::memcpy(to, from, size), 0;
}

// TileLang refuses a library that lacks any of these.
#define UNUSED(name) \
  int name() { return kNotSupported; }
// clang-format off
UNUSED(cuCtxGetDevice) UNUSED(cuCtxGetLimit) UNUSED(cuCtxSetLimit) UNUSED(cuCtxResetPersistingL2Cache)
UNUSED(cuDeviceGetAttribute) UNUSED(cuModuleLoadDataEx) UNUSED(cuModuleGetGlobal_v2) UNUSED(cuLaunchKernelEx)
UNUSED(cuLaunchCooperativeKernel) UNUSED(cuMemsetD32_v2) UNUSED(cuStreamSetAttribute) UNUSED(cuTensorMapEncodeTiled)
UNUSED(cuTensorMapEncodeIm2col) UNUSED(cudaDeviceGetAttribute) UNUSED(cudaGetDeviceProperties)
UNUSED(cudaGetDeviceProperties_v2) UNUSED(cudaMallocHost) UNUSED(cudaFreeHost) UNUSED(cudaMemset)
UNUSED(cudaMemsetAsync) UNUSED(cudaMemcpy) UNUSED(cudaMemcpyPeerAsync) UNUSED(cudaStreamCreate)
UNUSED(cudaStreamCreateWithFlags) UNUSED(cudaStreamDestroy) UNUSED(cudaStreamWaitEvent) UNUSED(cudaEventCreate)
UNUSED(cudaEventDestroy) UNUSED(cudaEventRecord) UNUSED(cudaEventSynchronize) UNUSED(cudaEventElapsedTime)
UNUSED(cudaDeviceSynchronize) UNUSED(cudaStreamBeginCapture) UNUSED(cudaStreamEndCapture) UNUSED(cudaGraphInstantiate)
UNUSED(cudaGraphLaunch) UNUSED(cudaGraphDestroy) UNUSED(cudaGraphExecDestroy) UNUSED(cudaIpcGetMemHandle)
UNUSED(cudaIpcOpenMemHandle) UNUSED(cudaIpcCloseMemHandle) UNUSED(cudaFuncSetAttribute) UNUSED(cuModuleGetGlobal)
UNUSED(cuMemsetD32) UNUSED(cuMemHostGetFlags) UNUSED(cuMemHostGetDevicePointer_v2)
// clang-format on

}  // extern "C"
