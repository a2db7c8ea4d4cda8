// One AMD GPU, and hipRTC. A function leaves out the trailing parameters that it ignores.
#include <cstdio>
#include <cstring>

#include "device.h"

namespace {
template <typename T>
int give(T* result, T value) {
  *result = value;
  return 0;
}
}  // namespace

extern "C" {
int hipInit() { return 0; }
int hipDriverGetVersion(int* version) { return give(version, 60443482); }
int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGet(int* device, int index) { return give(device, index); }
int hipDeviceGetName(char* name, int size) {
  std::snprintf(name, static_cast<std::size_t>(size), "AMD stand-in");
  return 0;
}
int hipSetDevice() { return 0; }
int hipDeviceSynchronize() { return device_synchronize(); }
int hipModuleLoadData(void** /*module*/, const char* image) {
  return std::strcmp(image, "code") == 0 ? 0 : 1;
}
int hipModuleUnload() { return 0; }
int hipModuleGetFunction() { return 0; }
int hipModuleLaunchKernel() { return device_launch(); }
int hipEventCreateWithFlags() { return 0; }
int hipEventRecord() { return 0; }
int hipEventElapsedTime(float* milliseconds) { return give(milliseconds, 0.25F); }
int hipEventDestroy() { return 0; }

int hiprtcCreateProgram() { return 0; }
int hiprtcCompileProgram() { return 0; }
int hiprtcGetCodeSize(void* /*program*/, std::size_t* size) { return give(size, sizeof "code"); }
int hiprtcGetCode(void* /*program*/, char* code) {
  std::memcpy(code, "code", sizeof "code");
  return 0;
}
int hiprtcDestroyProgram() { return 0; }
}
