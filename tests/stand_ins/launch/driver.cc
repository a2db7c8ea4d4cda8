// Two GPUs of compute capability 8.0. A function leaves out the trailing parameters that it ignores.
#include <cstdio>

#include "device.h"

namespace {
template <typename T>
int give(T* result, T value) {
  *result = value;
  return 0;
}
}  // namespace

extern "C" {
int cuGetErrorName(int /*status*/, const char** name) { return give(name, "CUDA_ERROR_LAUNCH_FAILED"); }
int cuInit() { return device_log("init"); }
int cuDriverGetVersion(int* version) { return give(version, 11080); }
int cuDeviceGetCount(int* count) { return give(count, 2); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, static_cast<std::size_t>(size), "Stand-in %d", device);
  return 0;
}
int cuDeviceGetAttribute(int* value) { return give(value, 8); }
int cuDevicePrimaryCtxRetain(void** /*context*/, int device) {
  return device_log(device == 0 ? "gpu0" : "gpu1");
}
int cuDevicePrimaryCtxRelease_v2() { return device_log("release"); }
int cuCtxSetCurrent() { return 0; }
int cuCtxSynchronize() { return device_synchronize(); }
int cuModuleLoadData() { return 0; }
int cuModuleUnload() { return 0; }
int cuModuleGetFunction(void** /*function*/, void* /*module*/, const char* name) { return device_log(name); }
int cuLaunchKernel() { return device_launch(); }
int cuEventCreate() { return 0; }
int cuEventRecord() { return 0; }
int cuEventElapsedTime(float* milliseconds) { return give(milliseconds, 0.25F); }
int cuEventDestroy_v2() { return 0; }
int cuStreamCreate() { return 0; }
int cuStreamDestroy_v2() { return 0; }
int cuStreamBeginCapture_v2() { return 0; }
int cuStreamEndCapture() { return 0; }
int cuGraphInstantiateWithFlags() { return 0; }
int cuGraphLaunch() { return device_launch(); }
int cuGraphExecDestroy() { return 0; }
int cuGraphDestroy() { return 0; }
}
