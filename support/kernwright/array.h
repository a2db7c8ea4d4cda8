// CUDA arrays, texture objects and surface objects for a GPU with no texture unit, such as gfx942.
//
// An array is plain device memory, and an object is the address of its description in device
// memory. texture.h reads them. The handles have HIP's types but are not HIP's: pass them only to
// the functions here.
#pragma once

#include <hip/hip_runtime.h>

#include <algorithm>
#include <vector>

using kwrTextureObject_t = unsigned long long;
using kwrSurfaceObject_t = unsigned long long;

namespace kwr {

// Layers and the faces of a cube count as depth.
struct Image {
  char* data;
  size_t row_bytes;
  int width, height, depth;
};

struct Texture {
  static constexpr int max_levels = 18;

  Image levels[max_levels];
  int level_count;
  hipChannelFormatDesc format;
  hipTextureDesc sampling;
};

struct Array {
  Image image;
  hipChannelFormatDesc format;
  hipExtent extent;  // As given, with 0 for a dimension that it lacks.
  unsigned flags;

  static Array* of(const void* handle) { return static_cast<Array*>(const_cast<void*>(handle)); }
  char* at(size_t x_bytes, size_t y) const { return image.data + y * image.row_bytes + x_bytes; }
  hipPitchedPtr pitched() const {
    return {image.data, image.row_bytes, image.row_bytes, size_t(image.height)};
  }
};

using Mipmap = std::vector<Array>;

__host__ __device__ inline int texel_bytes(const hipChannelFormatDesc& format) {
  return (format.x + format.y + format.z + format.w) / 8;
}

inline hipError_t allocate(Array& array, hipChannelFormatDesc format, hipExtent extent, unsigned flags) {
  if (extent.width == 0 || texel_bytes(format) == 0) return hipErrorInvalidValue;
  array = {{nullptr, extent.width * texel_bytes(format), int(extent.width), std::max(1, int(extent.height)),
            std::max(1, int(extent.depth))},
           format,
           extent,
           flags};
  Image& image = array.image;
  return hipMalloc(reinterpret_cast<void**>(&image.data), image.row_bytes * image.height * image.depth);
}

inline hipError_t describe(Texture& texture, const hipResourceDesc& resource) {
  const auto add = [&](const Image& image, const hipChannelFormatDesc& format) {
    texture.levels[texture.level_count++] = image;
    texture.format = format;
  };
  if (resource.resType == hipResourceTypeArray && resource.res.array.array) {
    const Array& array = *Array::of(resource.res.array.array);
    add(array.image, array.format);
  } else if (resource.resType == hipResourceTypeMipmappedArray && resource.res.mipmap.mipmap) {
    for (const Array& level : *reinterpret_cast<Mipmap*>(resource.res.mipmap.mipmap)) {
      add(level.image, level.format);
    }
  } else if (resource.resType == hipResourceTypeLinear && texel_bytes(resource.res.linear.desc)) {
    const auto& from = resource.res.linear;
    const int width = int(from.sizeInBytes / texel_bytes(from.desc));
    add({static_cast<char*>(from.devPtr), from.sizeInBytes, width, 1, 1}, from.desc);
  } else if (resource.resType == hipResourceTypePitch2D) {
    const auto& from = resource.res.pitch2D;
    add({static_cast<char*>(from.devPtr), from.pitchInBytes, int(from.width), int(from.height), 1},
        from.desc);
  }
  return texture.level_count != 0 ? hipSuccess : hipErrorInvalidValue;
}

// The same copy between pitched pointers, whose columns count bytes and not texels.
inline hipMemcpy3DParms without_arrays(hipMemcpy3DParms copy) {
  size_t texel = 1;
  const auto replace = [&](hipArray_t& array, hipPitchedPtr& pointer, hipPos& position) {
    if (!array) return;
    texel = texel_bytes(Array::of(array)->format);
    pointer = Array::of(array)->pitched();
    position.x *= texel;
    array = nullptr;
  };
  replace(copy.srcArray, copy.srcPtr, copy.srcPos);
  replace(copy.dstArray, copy.dstPtr, copy.dstPos);
  copy.extent.width *= texel;
  return copy;
}

}  // namespace kwr

inline hipError_t kwrMalloc3DArray(hipArray_t* handle, const hipChannelFormatDesc* format, hipExtent extent,
                                   unsigned flags = 0) {
  kwr::Array array{};
  const hipError_t status = kwr::allocate(array, *format, extent, flags);
  if (status == hipSuccess) *handle = reinterpret_cast<hipArray_t>(new kwr::Array(array));
  return status;
}

inline hipError_t kwrMallocArray(hipArray_t* handle, const hipChannelFormatDesc* format, size_t width,
                                 size_t height = 0, unsigned flags = 0) {
  return kwrMalloc3DArray(handle, format, hipExtent{width, height, 0}, flags);
}

inline hipError_t kwrFreeArray(hipArray_t handle) {
  if (!handle) return hipSuccess;
  const hipError_t status = hipFree(kwr::Array::of(handle)->image.data);
  delete kwr::Array::of(handle);
  return status;
}

inline hipError_t kwrFreeMipmappedArray(hipMipmappedArray_t handle) {
  if (!handle) return hipSuccess;
  auto* levels = reinterpret_cast<kwr::Mipmap*>(handle);
  hipError_t status = hipSuccess;
  for (const kwr::Array& level : *levels) {
    const hipError_t freed = hipFree(level.image.data);
    if (freed != hipSuccess) status = freed;
  }
  delete levels;
  return status;
}

inline hipError_t kwrMallocMipmappedArray(hipMipmappedArray_t* handle, const hipChannelFormatDesc* format,
                                          hipExtent extent, unsigned count, unsigned flags = 0) {
  auto* levels = new kwr::Mipmap;
  const bool depth_shrinks = (flags & (hipArrayLayered | hipArrayCubemap)) == 0;
  const auto halve = [](size_t& size) { return size > 1 && (size /= 2) != 0; };
  for (bool smaller = true; smaller;) {
    levels->emplace_back();
    const hipError_t status = kwr::allocate(levels->back(), *format, extent, flags);
    if (status != hipSuccess) {
      (void)kwrFreeMipmappedArray(reinterpret_cast<hipMipmappedArray_t>(levels));
      return status;
    }
    smaller = halve(extent.width);
    smaller |= halve(extent.height);
    smaller |= depth_shrinks && halve(extent.depth);
    smaller &= levels->size() < std::min<size_t>(count, kwr::Texture::max_levels);
  }
  *handle = reinterpret_cast<hipMipmappedArray_t>(levels);
  return hipSuccess;
}

inline hipError_t kwrGetMipmappedArrayLevel(hipArray_t* array, const void* handle, unsigned level) {
  auto& levels = *static_cast<kwr::Mipmap*>(const_cast<void*>(handle));
  if (level >= levels.size()) return hipErrorInvalidValue;
  *array = reinterpret_cast<hipArray_t>(&levels[level]);
  return hipSuccess;
}

inline hipError_t kwrArrayGetInfo(hipChannelFormatDesc* format, hipExtent* extent, unsigned* flags,
                                  hipArray_const_t handle) {
  const kwr::Array& array = *kwr::Array::of(handle);
  if (format) *format = array.format;
  if (extent) *extent = array.extent;
  if (flags) *flags = array.flags;
  return hipSuccess;
}

inline hipError_t kwrGetChannelDesc(hipChannelFormatDesc* format, hipArray_const_t array) {
  return kwrArrayGetInfo(format, nullptr, nullptr, array);
}

// Copies. As in CUDA, x and the width count bytes.

inline hipError_t kwrMemcpyToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                                   hipMemcpyKind kind) {
  return hipMemcpy(kwr::Array::of(to)->at(x, y), from, bytes, kind);
}
inline hipError_t kwrMemcpyFromArray(void* to, hipArray_const_t from, size_t x, size_t y, size_t bytes,
                                     hipMemcpyKind kind) {
  return hipMemcpy(to, kwr::Array::of(from)->at(x, y), bytes, kind);
}

inline hipError_t kwrMemcpy2DToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                     size_t width, size_t height, hipMemcpyKind kind) {
  const kwr::Array& array = *kwr::Array::of(to);
  return hipMemcpy2D(array.at(x, y), array.image.row_bytes, from, pitch, width, height, kind);
}
inline hipError_t kwrMemcpy2DToArrayAsync(hipArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                          size_t width, size_t height, hipMemcpyKind kind,
                                          hipStream_t stream = nullptr) {
  const kwr::Array& array = *kwr::Array::of(to);
  return hipMemcpy2DAsync(array.at(x, y), array.image.row_bytes, from, pitch, width, height, kind, stream);
}

inline hipError_t kwrMemcpy2DFromArray(void* to, size_t pitch, hipArray_const_t from, size_t x, size_t y,
                                       size_t width, size_t height, hipMemcpyKind kind) {
  const kwr::Array& array = *kwr::Array::of(from);
  return hipMemcpy2D(to, pitch, array.at(x, y), array.image.row_bytes, width, height, kind);
}
inline hipError_t kwrMemcpy2DFromArrayAsync(void* to, size_t pitch, hipArray_const_t from, size_t x, size_t y,
                                            size_t width, size_t height, hipMemcpyKind kind,
                                            hipStream_t stream = nullptr) {
  const kwr::Array& array = *kwr::Array::of(from);
  return hipMemcpy2DAsync(to, pitch, array.at(x, y), array.image.row_bytes, width, height, kind, stream);
}

inline hipError_t kwrMemcpy2DArrayToArray(hipArray_t to, size_t to_x, size_t to_y, hipArray_const_t from,
                                          size_t x, size_t y, size_t width, size_t height,
                                          hipMemcpyKind kind = hipMemcpyDeviceToDevice) {
  const kwr::Array& array = *kwr::Array::of(to);
  return kwrMemcpy2DFromArray(array.at(to_x, to_y), array.image.row_bytes, from, x, y, width, height, kind);
}

inline hipError_t kwrMemcpy3D(const hipMemcpy3DParms* copy) {
  const hipMemcpy3DParms plain = kwr::without_arrays(*copy);
  return hipMemcpy3D(&plain);
}
inline hipError_t kwrMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream = nullptr) {
  const hipMemcpy3DParms plain = kwr::without_arrays(*copy);
  return hipMemcpy3DAsync(&plain, stream);
}

// Objects. Resource views and sRGB are refused.

inline hipError_t kwrCreateTextureObject(kwrTextureObject_t* object, const hipResourceDesc* resource,
                                         const hipTextureDesc* sampling, const void* view) {
  if (view || sampling->sRGB) return hipErrorNotSupported;
  kwr::Texture texture{};
  texture.sampling = *sampling;
  void* on_device = nullptr;
  hipError_t status = kwr::describe(texture, *resource);
  if (status == hipSuccess) status = hipMalloc(&on_device, sizeof texture);
  if (status != hipSuccess) return status;
  *object = reinterpret_cast<kwrTextureObject_t>(on_device);
  return hipMemcpy(on_device, &texture, sizeof texture, hipMemcpyHostToDevice);
}

inline hipError_t kwrCreateSurfaceObject(kwrSurfaceObject_t* object, const hipResourceDesc* resource) {
  const hipTextureDesc unused{};
  return kwrCreateTextureObject(object, resource, &unused, nullptr);
}

inline hipError_t kwrDestroyTextureObject(kwrTextureObject_t object) {
  return hipFree(reinterpret_cast<void*>(object));
}
inline hipError_t kwrDestroySurfaceObject(kwrSurfaceObject_t object) {
  return kwrDestroyTextureObject(object);
}
