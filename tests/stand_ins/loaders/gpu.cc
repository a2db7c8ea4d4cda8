// The CUDA driver, or with -DHIP the HIP runtime, which have the same shape and error codes. Any image is
// taken for tests/fixtures/inspect/kernels.cu, and the answers are those that ptxas and llvm-readelf gave for
// it.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "ledger.h"

using namespace stand_in;

#ifdef HIP
#define CALL(cuda, hip) hip
#else
#define CALL(cuda, hip) cuda
#endif

namespace {

enum Status : int {
  kInvalidValue = 1,
  kNotInitialised = 3,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kInvalidHandle = 400,
  kNotFound = 500,
  kUnknown = 999,
};

struct Function {
  std::string name_part;
  std::vector<std::array<std::size_t, 2>> params;
  int registers;
  int shared_bytes = 0;
  int stack_bytes = 0;
  int max_threads = 1024;
};

const std::vector<Function> functions = {
    {"add", {{0, 8}, {8, 8}, {16, 4}}, CALL(16, 7)},
    {"reverse", {{0, 1}, {8, 16}, {24, 8}}, CALL(10, 5), 400, 0, 256},
    {"crowded", {{0, 8}}, CALL(32, 50), 0, CALL(88, 0)},
    {"clear", {{0, 8}}, CALL(8, 2)},
};

bool is_initialised = false;
bool has_context = false;
int module = 0;
std::uint32_t counter = 7;

int admit(const char* call) {
  if (!enter(call)) return kUnknown;
  return is_initialised ? 0 : violation("not initialised", kNotInitialised);
}

int admit_in_module(const char* call, const void* handle = &module) {
  if (const int status = admit(call)) return status;
  return holds("module") && handle == &module ? 0 : violation("no such module is loaded", kInvalidHandle);
}

int copy(const char* call, void* to, const void* from, const void* device, std::size_t size) {
  if (const int status = admit_in_module(call)) return status;
  if (device != &counter || size > sizeof counter)
    return violation("a copy outside the global", kInvalidValue);
  if (to != device || !lies_about("write")) std::memcpy(to, from, size);
  return 0;
}

}  // namespace

extern "C" {

int CALL(cuInit, hipInit)(unsigned flags) {
  is_initialised = enter(__func__) && flags == 0;
  return is_initialised ? 0 : kUnknown;
}

int CALL(cuDeviceGetName, hipDeviceGetName)(char* name, int room, int /*device*/) {
  std::snprintf(name, room, "Stand-in GPU");
  return admit(__func__);
}

int CALL(cuModuleLoadData, hipModuleLoadData)(void** handle, const char* image) {
  if (const int status = admit(__func__)) return status;
  if (!has_context) return violation("no context", kInvalidContext);
  const bool is_elf = std::strncmp(image, "\177ELF", 4) == 0;
  if (!is_elf && std::strstr(image, ".entry") == nullptr) return violation("not a bare image", kInvalidImage);
  acquire("module");
  *handle = &module;
  return 0;
}

int CALL(cuModuleUnload, hipModuleUnload)(void* handle) {
  const int status = admit_in_module(__func__, handle);
  release("module");
  if (counter != 7) log("CHANGED");
  return status;
}

int CALL(cuModuleGetFunction, hipModuleGetFunction)(const Function** function, void* handle,
                                                    const char* name) {
  if (const int status = admit_in_module(__func__, handle)) return status;
  const auto found = std::ranges::find_if(
      functions, [&](const Function& one) { return std::strstr(name, one.name_part.c_str()) != nullptr; });
  if (found == functions.end() || lies_about("name")) return kNotFound;
  *function = &*found;
  return 0;
}

int CALL(cuFuncGetAttribute, hipFuncGetAttribute)(int* value, int which, const Function* function) {
  if (const int status = admit_in_module(__func__)) return status;
  const int registers = function->registers + (lies_about("registers") ? 1 : 0);
  const std::array<int, 9> values = {
      function->max_threads,         function->shared_bytes, 0, function->stack_bytes, registers, 0, 0, 0,
      65536 - function->shared_bytes};
  *value = values.at(which);
  return 0;
}

#ifndef OLD_RELEASE
int CALL(cuFuncGetParamInfo, hipKernelGetParamInfo)(const Function* function, std::size_t index,
                                                    std::size_t* offset, std::size_t* size) {
  if (const int status = admit_in_module(__func__)) return status;
  if (index >= function->params.size()) return kInvalidValue;
  *offset = function->params[index][0];
  *size = lies_about("params") ? 8 : function->params[index][1];
  return 0;
}
#endif

int CALL(cuModuleGetGlobal_v2, hipModuleGetGlobal)(void** address, std::size_t* size, void* handle,
                                                   const char* name) {
  if (const int status = admit_in_module(__func__, handle)) return status;
  if (std::strcmp(name, "counter") != 0) return kNotFound;
  *address = &counter;
  *size = sizeof counter + (lies_about("global") ? 1 : 0);
  return 0;
}

int CALL(cuMemcpyHtoD_v2, hipMemcpyHtoD)(void* device, const void* host, std::size_t size) {
  return copy(__func__, device, host, device, size);
}
int CALL(cuMemcpyDtoH_v2, hipMemcpyDtoH)(void* host, const void* device, std::size_t size) {
  return copy(__func__, host, device, device, size);
}

#ifdef HIP
int hipSetDevice(int device) {
  if (const int status = admit(__func__)) return status;
  has_context = device == 0;
  return has_context ? 0 : kInvalidDevice;
}

// The offsets of gcnArchName in hipDeviceProp_tR0000 and hipDeviceProp_tR0600.
int hipGetDeviceProperties(char* properties, int /*device*/) {
  std::snprintf(properties + 396, 256, "%s", arch_or("gfx942:sramecc+:xnack-").c_str());
  return admit(__func__);
}

#ifndef OLD_RELEASE
int hipGetDevicePropertiesR0600(char* properties, int /*device*/) {
  std::snprintf(properties + 1160, 256, "%s", arch_or("gfx942:sramecc+:xnack-").c_str());
  return admit(__func__);
}
#endif

#else
int cuDeviceGet(int* device, int index) {
  if (const int status = admit(__func__)) return status;
  *device = 0;
  return index == 0 ? 0 : kInvalidDevice;
}

int cuDeviceGetAttribute(int* value, int which, int /*device*/) {
  const int sm = std::stoi(arch_or("90"));
  *value = which == 75 ? sm / 10 : sm % 10;
  return admit(__func__);
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  if (const int status = admit(__func__)) return status;
  acquire("context");
  *context = &has_context;
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  const int status = admit(__func__);
  if (holds("module")) violation("released with a module loaded", 0);
  return release("context") ? status : violation("released twice", kInvalidContext);
}

int cuCtxSetCurrent(void* context) {
  has_context = context == &has_context;
  return admit(__func__);
}

int cuModuleGetFunctionCount(unsigned* count, void* handle) {
  *count = lies_about("count") ? 7 : 6;
  return admit_in_module(__func__, handle);
}

int cuFuncGetModule(const void** handle, const Function* function) {
  *handle = lies_about("owner") ? static_cast<const void*>(function) : &module;
  return admit_in_module(__func__);
}

int cuOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes, const Function* function, int /*blocks*/,
                                            int /*threads*/) {
  *bytes = 49152 - function->shared_bytes;
  return admit_in_module(__func__);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const Function* /*function*/, int threads,
                                                std::size_t /*dynamic*/) {
  *blocks = lies_about("occupancy") ? 1 : 2048 / threads;
  return admit_in_module(__func__);
}
#endif
}
