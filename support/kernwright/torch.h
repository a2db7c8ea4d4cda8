// PyTorch's streams, guards and error checks, under the names that an extension knows them by.
//
// ROCm builds of PyTorch keep those names from 2.11 on. Earlier ones call them HIP, and have a
// second set, "masquerading as CUDA", which is the one that accepts a tensor's `cuda` device.
#pragma once

// PyTorch's headers need this, and its own build of an extension sets it.
#ifndef USE_ROCM
#define USE_ROCM 1
#endif

#include <torch/version.h>

#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 11

#include <ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h>
#include <c10/hip/HIPException.h>
#include <c10/hip/HIPFunctions.h>

#define C10_CUDA_CHECK C10_HIP_CHECK
#define C10_CUDA_CHECK_WARN C10_HIP_CHECK_WARN
#define C10_CUDA_ERROR_HANDLED C10_HIP_ERROR_HANDLED
#define C10_CUDA_IGNORE_ERROR C10_HIP_IGNORE_ERROR
#define C10_CUDA_CLEAR_ERROR C10_HIP_CLEAR_ERROR
#define C10_CUDA_KERNEL_LAUNCH_CHECK C10_HIP_KERNEL_LAUNCH_CHECK

namespace c10::cuda {

using CUDAStream = hip::HIPStreamMasqueradingAsCUDA;
using CUDAGuard = hip::HIPGuardMasqueradingAsCUDA;
using OptionalCUDAGuard = hip::OptionalHIPGuardMasqueradingAsCUDA;
using CUDAStreamGuard = hip::HIPStreamGuardMasqueradingAsCUDA;
using OptionalCUDAStreamGuard = hip::OptionalHIPStreamGuardMasqueradingAsCUDA;
using CUDAMultiStreamGuard = hip::HIPMultiStreamGuardMasqueradingAsCUDA;

using hip::current_device;
using hip::device_count;
using hip::device_synchronize;
using hip::GetDevice;
using hip::set_device;
using hip::SetDevice;

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  return hip::getCurrentHIPStreamMasqueradingAsCUDA(device);
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return hip::getDefaultHIPStreamMasqueradingAsCUDA(device);
}
inline void setCurrentCUDAStream(CUDAStream stream) { hip::setCurrentHIPStreamMasqueradingAsCUDA(stream); }

}  // namespace c10::cuda

#endif
