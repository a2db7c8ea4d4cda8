#include "device.h"

extern "C" {
const char* cudaGetErrorName(int /*status*/) { return "cudaErrorLaunchFailure"; }
int cudaSetDevice(int /*device*/) { return 0; }
int __cudaPushCallConfiguration() { return 0; }
int __cudaPopCallConfiguration() { return 0; }
int cudaLaunchKernel() { return device_launch(); }
int cudaDeviceSynchronize() { return device_synchronize(); }
}
