// Host code that launches its kernels itself. Device memory is plain memory here, so that a pointer among a
// launch's arguments tells which allocation it is in, and how much of that is left.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>

#include "acl/acl.h"
#include "kernwright/host/context.h"

namespace kw_ {

constexpr size_t kMaxImageBytes = 1 << 16;

struct Allocation {
  explicit Allocation(size_t bytes)
      : bytes(bytes),
        start((char*)mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (start == MAP_FAILED) throw std::bad_alloc();
    all()[start] = this;
  }
  Allocation(const Allocation&) = delete;
  ~Allocation() {
    all().erase(start);
    munmap(start, bytes + 1);
  }

  static std::map<const char*, Allocation*>& all() {
    static auto& by_start = *new std::map<const char*, Allocation*>;
    return by_start;
  }
  static Allocation* holding(const void* pointer) {
    const auto after = all().upper_bound((const char*)pointer);
    if (after == all().begin()) return nullptr;
    Allocation* before = std::prev(after)->second;
    return pointer <= before->start + before->bytes ? before : nullptr;
  }

  size_t bytes;
  char* start;
  int input = -1;         // which of the operator's tensors it is, or was made from
  bool is_known = false;  // the host wrote it
};

inline void copy_to_device(void* to, const void* from, size_t bytes) {
  const Allocation* source = Allocation::holding(from);
  if (source != nullptr && !source->is_known) return;
  std::memmove(to, from, bytes);
  if (Allocation* target = Allocation::holding(to)) target->is_known = true;
}

inline Argument pointer_argument(const void* pointer) {
  if (pointer == nullptr) return {Form::absent};
  const Allocation* allocation = Allocation::holding(pointer);
  if (allocation == nullptr)
    throw std::invalid_argument("a kernel is given an address that is not in a tensor");
  const size_t left = allocation->start + allocation->bytes - (const char*)pointer;
  return {Form::tensor, int64_t(left), allocation->input,
          std::string((const char*)pointer, allocation->is_known ? std::min(left, kMaxImageBytes) : 0)};
}

template <class T>
Argument argument(const T& value) {
  const auto holding = [](Form form, const auto& passed) {
    return Argument{form, 0, -1, std::string((const char*)&passed, sizeof passed)};
  };
  if constexpr (std::is_convertible_v<T, const void*>)
    return pointer_argument(value);
  else if constexpr (std::is_floating_point_v<T>)
    return holding(Form::real, double(value));
  else if constexpr (std::is_class_v<T>)
    return holding(Form::record, value);
  else
    return holding(Form::integer, int64_t(value));
}

// What CANN's build declares in aclrtlaunch_NAME.h.
struct Launcher {
  template <class... Arguments>
  uint32_t operator()(uint32_t blocks, aclrtStream, const Arguments&... arguments) const {
    kw_host()->launches.push_back({kernel, blocks, {argument(arguments)...}});
    return 0;
  }

  const char* kernel;
};

}  // namespace kw_

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel

inline aclError aclrtMemcpy(void* to, size_t, const void* from, size_t bytes, aclrtMemcpyKind) {
  return kw_::copy_to_device(to, from, bytes), ACL_SUCCESS;
}
inline const char* aclrtGetSocName() { return kw_::kw_host()->platform.is_950 ? "Ascend950" : "Ascend910B2"; }

enum aclDeviceInfo { ACL_DEVICE_INFO_AI_CORE_NUM, ACL_DEVICE_INFO_VECTOR_CORE_NUM };
inline aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo what, int64_t* value) {
  return *value = kw_::kw_host()->platform.cube_cores * (what == ACL_DEVICE_INFO_AI_CORE_NUM ? 1 : 2),
         ACL_SUCCESS;
}

using aclmdlRI = void*;
enum aclmdlRICaptureStatus { ACL_MODEL_RI_CAPTURE_STATUS_NONE, ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE };
inline aclError aclmdlRICaptureGetInfo(aclrtStream, aclmdlRICaptureStatus* status, aclmdlRI*) {
  return *status = ACL_MODEL_RI_CAPTURE_STATUS_NONE, ACL_SUCCESS;
}
