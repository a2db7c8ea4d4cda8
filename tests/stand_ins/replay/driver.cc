// The driver, and CUPTI. STAND_IN_RECORDS is `all` or `some`; without it, CUPTI refuses to record kernels.
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernels.h"

namespace {

constexpr std::size_t kMappingBytes = 2 << 20;

CUpti_CallbackFunc subscriber = nullptr;
CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
std::vector<CUpti_ActivityKernel9> records;
float clock_us = 1;
std::list<float> events;
std::set<std::string> functions;
std::map<CUdeviceptr, std::size_t> allocations;
std::set<CUdeviceptr> unmapped;  // pieces of kMappingBytes

void* at(CUdeviceptr address) { return std::bit_cast<void*>(address); }

CUfunction handle_of(const char* name) { return reinterpret_cast<CUfunction>(const_cast<char*>(name)); }

template <typename T, typename Value>
CUresult answer(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

CUresult copy(void* to, const void* from, std::size_t size) {
  std::memcpy(to, from, size);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return answer(device, 0); }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int, CUdevice) {
  return copy(name, "Pretend GPU", sizeof "Pretend GPU");
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) { return answer(value, 9); }

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t, CUdeviceptr wanted,
                             unsigned long long) {
  void* hint = std::getenv("STAND_IN_ADDRESSES_ARE_TAKEN") != nullptr ? nullptr : at(wanted);
  return answer(address,
                std::bit_cast<CUdeviceptr>(mmap(hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}
CUresult cuMemCreate(CUmemGenericAllocationHandle*, std::size_t, const CUmemAllocationProp* kind,
                     unsigned long long) {
  return kind->type == CU_MEM_ALLOCATION_TYPE_PINNED && kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemMap(CUdeviceptr, std::size_t, std::size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }
CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc*, std::size_t) {
  return mprotect(at(address), size, PROT_READ | PROT_WRITE) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  *address = std::bit_cast<CUdeviceptr>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return answer(&allocations[*address], size);
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  for (const auto& [start, size] : allocations) {
    if (address - start >= size) continue;
    if (which == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) return copy(value, &start, sizeof start);
    if (which == CU_POINTER_ATTRIBUTE_RANGE_SIZE) return copy(value, &size, sizeof size);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size) { return copy(at(to), at(from), size); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) { return copy(at(to), from, size); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream) {
  return copy(at(to), from, size);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) {
  return unmapped.contains(from / kMappingBytes) ? CUDA_ERROR_INVALID_VALUE : copy(to, at(from), size);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream) {
  return cuMemcpy(to, from, size);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t size, CUstream) {
  std::memset(at(to), value, size);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void*) {
  return answer(module, reinterpret_cast<CUmodule>(&functions));
}
CUresult cuModuleGetGlobal(CUdeviceptr*, std::size_t*, CUmodule, const char*) { return CUDA_ERROR_NOT_FOUND; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  return answer(function, handle_of(functions.emplace(name).first->c_str()));
}
CUresult cuFuncGetModule(CUmodule* module, CUfunction) { return cuModuleLoadData(module, nullptr); }
CUresult cuFuncGetName(const char** name, CUfunction function) {
  return answer(name, reinterpret_cast<const char*>(function));
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) { return answer(value, -1); }
CUresult cuFuncGetParamInfo(CUfunction, std::size_t index, std::size_t* offset, std::size_t* size) {
  *offset = 8 * index;
  return index < 4 ? answer(size, index < 3 ? 8 : 4) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream, void** arguments, void**) {
  const auto now = [] { return static_cast<std::uint64_t>(clock_us) * 1000; };
  records.push_back({.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = now()});
  clock_us += run_softmax(reinterpret_cast<const char*>(function), blocks, arguments);
  records.back().end = now();
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn, void*) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* event, unsigned) {
  return answer(event, reinterpret_cast<CUevent>(&events.emplace_back()));
}
CUresult cuEventRecord(CUevent event, CUstream) { return answer(reinterpret_cast<float*>(event), clock_us); }
CUresult cuEventQuery(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent second) {
  return answer(milliseconds, (*reinterpret_cast<float*>(second) - *reinterpret_cast<float*>(first)) / 1000);
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  return static_cast<CUptiResult>(answer(version, CUPTI_API_VERSION));
}
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  return static_cast<CUptiResult>(answer(&subscriber, callback));
}
CUptiResult cuptiEnableCallback(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                                CUpti_CallbackId) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  request_buffer = request;
  complete_buffer = complete;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) {
  return std::getenv("STAND_IN_RECORDS") != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_SUPPORTED;
}
CUptiResult cuptiActivityFlushAll(std::uint32_t) {
  const char* kept = std::getenv("STAND_IN_RECORDS");
  if (kept == nullptr || records.empty()) return CUPTI_SUCCESS;
  if (std::string_view(kept) == "some") records.pop_back();
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  std::size_t most_records = 0;
  request_buffer(&buffer, &size, &most_records);
  copy(buffer, records.data(), records.size() * sizeof records[0]);
  complete_buffer(nullptr, 0, buffer, size, records.size() * sizeof records[0]);
  records.clear();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, CUpti_Activity** record) {
  std::uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof records[0];
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// A program: it starts CUDA, loads the cubin, and launches one kernel of it.
void run_program(const char* cubin, std::size_t size, const char* name, int launches) {
  reinterpret_cast<int (*)()>(
      dlsym(dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
  CUpti_ModuleResourceData module{.cubinSize = size, .pCubin = cubin};
  const CUpti_ResourceData resource{.resourceDescriptor = &module};
  subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);

  unsigned rows = 4;
  std::array<CUdeviceptr, 3> buffers{};
  for (CUdeviceptr& buffer : buffers) cuMemAlloc(&buffer, 4096);
  if (std::getenv("STAND_IN_EXPANDABLE") != nullptr) {
    // As PyTorch's expandable segments are: only a part of the range is mapped.
    cuMemAlloc(&buffers[2], 4 * kMappingBytes);
    buffers[2] = (buffers[2] / kMappingBytes + 1) * kMappingBytes;
    mprotect(at(buffers[2] + kMappingBytes), kMappingBytes, PROT_NONE);
    unmapped.insert(buffers[2] / kMappingBytes + 1);
  }
  for (int i = 0; i < 1024; ++i) static_cast<float*>(at(buffers[0]))[i] = static_cast<float>(i % 97) / 29;
  std::array<void*, 4> arguments{buffers.data(), &buffers[1], &buffers[2], &rows};
  cuLaunchKernel_params launch{handle_of(name), rows, 1, 1, 32, 1, 1, 0, nullptr, arguments.data()};
  CUpti_CallbackData call{.functionName = "cuLaunchKernel", .functionParams = &launch, .symbolName = name};
  for (int i = 0; i < launches; ++i) {
    for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
      if (site == CUPTI_API_EXIT) run_softmax(name, rows, arguments.data());
      call.callbackSite = site;
      subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &call);
    }
  }
}

}  // extern "C"

// cuda.h gives this name to the second version. The replayer asks for the first, which every driver has.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent second) {
  return cuEventElapsedTime_v2(milliseconds, first, second);
}
