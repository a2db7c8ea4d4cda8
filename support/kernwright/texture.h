// Texture fetches and surface accesses in software, on the objects of array.h.
//
// Addressing, filtering and mipmaps follow the CUDA programming guide, down to its weights of eight
// bits. The hardware rounds its sums otherwise, so a filtered value can differ in its last digits.
#pragma once

#include "array.h"
#include "base.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#include <hip/hip_fp16.h>

namespace kwr {

// Four channels, each the bits of an integer or of a float.
struct Texel {
  unsigned channel[4];
};

KERNWRIGHT_DEVICE const Texture& texture_of(unsigned long long object) {
  return *reinterpret_cast<const Texture*>(object);
}

KERNWRIGHT_DEVICE char* row_of(const Image& image, int y, int z) {
  return image.data + (size_t(z) * image.height + y) * image.row_bytes;
}

KERNWRIGHT_DEVICE int clamp_index(int index, int size) {
  return index < 0 ? 0 : index < size ? index : size - 1;
}

__device__ inline unsigned read_channel(const Texture& texture, const char* at) {
  const int bits = texture.format.x;
  if (bits == 32) return *reinterpret_cast<const unsigned*>(at);
  if (texture.format.f == hipChannelFormatKindFloat) {
    return bit_cast<unsigned>(__half2float(*reinterpret_cast<const __half*>(at)));
  }
  const bool is_signed = texture.format.f == hipChannelFormatKindSigned;
  int value = bits == 8 ? *reinterpret_cast<const uint8_t*>(at) : *reinterpret_cast<const uint16_t*>(at);
  if (is_signed && value >> (bits - 1)) value -= 1 << bits;
  if (texture.sampling.readMode != hipReadModeNormalizedFloat) return value;
  return bit_cast<unsigned>(fmaxf(float(value) / float((1 << (bits - is_signed)) - 1), -1.0F));
}

// A negative index stands for the border.
__device__ inline Texel read_texel(const Texture& texture, const Image& image, int x, int y, int z) {
  const int size = texel_bytes(texture.format);
  const int step = texture.format.x / 8;
  Texel texel{};
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    if (c * step >= size) break;
    texel.channel[c] = (x | y | z) < 0
                           ? bit_cast<unsigned>(texture.sampling.borderColor[c])
                           : read_channel(texture, row_of(image, y, z) + size_t(x) * size + c * step);
  }
  return texel;
}

// The two texels that a coordinate lies between, and the weight of the second.
struct Span {
  int index[2];
  float weight;
};

__device__ inline Span locate(const Texture& texture, int axis, float coordinate, int size, bool between) {
  const bool normalized = texture.sampling.normalizedCoords != 0;
  const auto mode = texture.sampling.addressMode[axis];
  const auto address = [&](int i) {
    if (mode == hipAddressModeBorder) return i >= 0 && i < size ? i : -1;
    // Only normalized coordinates wrap or mirror.
    if (!normalized || mode == hipAddressModeClamp) return clamp_index(i, size);
    const int period = mode == hipAddressModeMirror ? 2 * size : size;
    const int wrapped = (i % period + period) % period;
    return wrapped < size ? wrapped : period - 1 - wrapped;
  };
  float x = coordinate == coordinate ? coordinate : 0.0F;
  x = fminf(fmaxf(normalized ? x * float(size) : x, -1e9F), 1e9F);
  if (between) x = floorf((x - 0.5F) * 256 + 0.5F) / 256;
  const int first = int(floorf(x));
  return {{address(first), address(first + 1)}, between ? x - floorf(x) : 0.0F};
}

KERNWRIGHT_DEVICE void add_weighted(Texel& sum, const Texel& texel, float weight) {
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const float total = bit_cast<float>(sum.channel[c]) + weight * bit_cast<float>(texel.channel[c]);
    sum.channel[c] = bit_cast<unsigned>(total);
  }
}

// The axes past `Axes` are not sampled: z is then the layer, and a negative one is the last.
template <int Axes>
__device__ Texel sample_level(const Texture& texture, int level, float3 at, int layer) {
  const Image& image = texture.levels[level];
  const bool linear = texture.sampling.filterMode == hipFilterModeLinear;
  const Span x = locate(texture, 0, at.x, image.width, linear);
  const Span y = locate(texture, 1, at.y, image.height, linear);
  const Span z = Axes > 2 ? locate(texture, 2, at.z, image.depth, linear)
                          : Span{{clamp_index(layer < 0 ? image.depth : layer, image.depth), 0}, 0};
  if (!linear) return read_texel(texture, image, x.index[0], y.index[0], z.index[0]);

  Texel sum{};
#pragma unroll 1
  for (int corner = 0; corner < 1 << Axes; ++corner) {
    const auto index = [&](const Span& span, int bit) {
      return corner & bit ? span.index[1] : span.index[0];
    };
    const auto share = [&](const Span& span, int bit) {
      return corner & bit ? span.weight : 1 - span.weight;
    };
    const float weight = share(x, 1) * share(y, 2) * share(z, 4);
    if (weight == 0) continue;
    add_weighted(sum, read_texel(texture, image, index(x, 1), index(y, 2), index(z, 4)), weight);
  }
  return sum;
}

template <int Axes>
__device__ Texel sample_mipmap(const Texture& texture, float3 at, int layer, float level) {
  const hipTextureDesc& sampling = texture.sampling;
  level = fmaxf(level + sampling.mipmapLevelBias, sampling.minMipmapLevelClamp);
  level = fmaxf(fminf(fminf(level, sampling.maxMipmapLevelClamp), float(texture.level_count - 1)), 0);
  const bool blend = sampling.mipmapFilterMode == hipFilterModeLinear;
  level = blend ? floorf(level * 256) / 256 : floorf(level + 0.5F);
  const Texel finer = sample_level<Axes>(texture, int(level), at, layer);
  const float weight = level - floorf(level);
  if (weight == 0) return finer;
  Texel sum{};
  add_weighted(sum, finer, 1 - weight);
  add_weighted(sum, sample_level<Axes>(texture, int(level) + 1, at, layer), weight);
  return sum;
}

// A number, or a vector of up to four.
template <class T>
KERNWRIGHT_DEVICE T texel_as(const Texel& texel) {
  if constexpr (std::is_same_v<T, float>) {
    return bit_cast<float>(texel.channel[0]);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(texel.channel[0]);
  } else {
    using Part = std::decay_t<decltype(T::x)>;
    Part parts[sizeof(T) / sizeof(Part)];
#pragma unroll
    for (unsigned c = 0; c < sizeof(T) / sizeof(Part); ++c) parts[c] = texel_as<Part>({texel.channel[c]});
    return bit_cast<T>(parts);
  }
}

template <class T, int Axes>
KERNWRIGHT_DEVICE T sample(kwrTextureObject_t object, float x, float y, float z, int layer) {
  return texel_as<T>(sample_level<Axes>(texture_of(object), 0, make_float3(x, y, z), layer));
}

template <class T, int Axes>
KERNWRIGHT_DEVICE T sample(kwrTextureObject_t object, float x, float y, float z, int layer, float level) {
  return texel_as<T>(sample_mipmap<Axes>(texture_of(object), make_float3(x, y, z), layer, level));
}

// The longest axis of the direction picks the face. Filtering stays within that face.
template <class T>
__device__ T sample_cube(kwrTextureObject_t object, float x, float y, float z, int layer) {
  const float longest = fmaxf(fabsf(x), fmaxf(fabsf(y), fabsf(z)));
  const auto on = [&](int face, float s, float t) {
    const Texture& texture = texture_of(object);
    const float side = texture.sampling.normalizedCoords ? 1.0F : float(texture.levels[0].width);
    const float half_texel = side / float(2 * texture.levels[0].width);
    const auto inside = [&](float u) {
      return fminf(fmaxf((u / longest + 1) / 2 * side, half_texel), side - half_texel);
    };
    return sample<T, 2>(object, inside(s), inside(t), 0, 6 * layer + face);
  };
  if (fabsf(z) == longest) return z >= 0 ? on(4, x, -y) : on(5, -x, -y);
  if (fabsf(y) == longest) return y >= 0 ? on(2, x, z) : on(3, x, -z);
  return x >= 0 ? on(0, -z, -y) : on(1, z, -y);
}

// Null where the access falls outside and is to be dropped. As in CUDA, x counts bytes.
template <class T>
KERNWRIGHT_DEVICE T* surface_address(kwrSurfaceObject_t object, int x, int y, int z,
                                     hipSurfaceBoundaryMode mode) {
  const Image& image = texture_of(object).levels[0];
  const int near_x = clamp_index(x, int(image.row_bytes - sizeof(T)) + 1);
  const int near_y = clamp_index(y, image.height);
  const int near_z = clamp_index(z, image.depth);
  if (mode != hipBoundaryModeClamp && (near_x != x || near_y != y || near_z != z)) {
#ifdef KERNWRIGHT_TWIN
    if (mode == hipBoundaryModeTrap) __trap();
#else
    if (mode == hipBoundaryModeTrap) __builtin_trap();
#endif
    return nullptr;
  }
  return reinterpret_cast<T*>(row_of(image, near_y, near_z) + near_x);
}

}  // namespace kwr

#define KERNWRIGHT_UNWRAP(...) __VA_ARGS__

// Each fetch has a form that returns the value and a form that stores it. As in the hardware, a line
// is a plane read at y = 0.
#define KERNWRIGHT_FETCH(name, parameters, ...)                                                       \
  template <class T>                                                                                  \
  KERNWRIGHT_DEVICE T kwr_##name(kwrTextureObject_t object, KERNWRIGHT_UNWRAP parameters) {           \
    return kwr::__VA_ARGS__;                                                                          \
  }                                                                                                   \
  template <class T>                                                                                  \
  KERNWRIGHT_DEVICE void kwr_##name(T* to, kwrTextureObject_t object, KERNWRIGHT_UNWRAP parameters) { \
    *to = kwr::__VA_ARGS__;                                                                           \
  }
KERNWRIGHT_FETCH(tex1D, (float x), sample<T, 2>(object, x, 0, 0, 0))
KERNWRIGHT_FETCH(tex2D, (float x, float y), sample<T, 2>(object, x, y, 0, 0))
KERNWRIGHT_FETCH(tex3D, (float x, float y, float z), sample<T, 3>(object, x, y, z, 0))
KERNWRIGHT_FETCH(tex1DLayered, (float x, int layer), sample<T, 2>(object, x, 0, 0, layer))
KERNWRIGHT_FETCH(tex2DLayered, (float x, float y, int layer), sample<T, 2>(object, x, y, 0, layer))
KERNWRIGHT_FETCH(tex1DLod, (float x, float level), sample<T, 2>(object, x, 0, 0, 0, level))
KERNWRIGHT_FETCH(tex2DLod, (float x, float y, float level), sample<T, 2>(object, x, y, 0, 0, level))
KERNWRIGHT_FETCH(tex3DLod, (float x, float y, float z, float level), sample<T, 3>(object, x, y, z, 0, level))
KERNWRIGHT_FETCH(tex1DLayeredLod, (float x, int layer, float level),
                 sample<T, 2>(object, x, 0, 0, layer, level))
KERNWRIGHT_FETCH(tex2DLayeredLod, (float x, float y, int layer, float level),
                 sample<T, 2>(object, x, y, 0, layer, level))
KERNWRIGHT_FETCH(texCubemap, (float x, float y, float z), sample_cube<T>(object, x, y, z, 0))
KERNWRIGHT_FETCH(texCubemapLayered, (float x, float y, float z, int layer),
                 sample_cube<T>(object, x, y, z, layer))
#undef KERNWRIGHT_FETCH

// Past the end, a fetch from linear memory gives zero.
template <class T>
KERNWRIGHT_DEVICE T kwr_tex1Dfetch(kwrTextureObject_t object, int x) {
  const kwr::Texture& texture = kwr::texture_of(object);
  const bool inside = x >= 0 && x < texture.levels[0].width;
  return kwr::texel_as<T>(inside ? kwr::read_texel(texture, texture.levels[0], x, 0, 0) : kwr::Texel{});
}
template <class T>
KERNWRIGHT_DEVICE void kwr_tex1Dfetch(T* to, kwrTextureObject_t object, int x) {
  *to = kwr_tex1Dfetch<T>(object, x);
}

#define KERNWRIGHT_SURFACE(name, parameters, ...)                                                            \
  template <class T>                                                                                         \
  KERNWRIGHT_DEVICE T kwr_##name##read(kwrSurfaceObject_t object, KERNWRIGHT_UNWRAP parameters,              \
                                       hipSurfaceBoundaryMode mode = hipBoundaryModeTrap) {                  \
    const T* at = kwr::surface_address<T>(object, __VA_ARGS__, mode);                                        \
    return at ? *at : T{};                                                                                   \
  }                                                                                                          \
  template <class T>                                                                                         \
  KERNWRIGHT_DEVICE void kwr_##name##read(T* to, kwrSurfaceObject_t object, KERNWRIGHT_UNWRAP parameters,    \
                                          hipSurfaceBoundaryMode mode = hipBoundaryModeTrap) {               \
    const T* at = kwr::surface_address<T>(object, __VA_ARGS__, mode);                                        \
    *to = at ? *at : T{};                                                                                    \
  }                                                                                                          \
  template <class T>                                                                                         \
  KERNWRIGHT_DEVICE void kwr_##name##write(T value, kwrSurfaceObject_t object, KERNWRIGHT_UNWRAP parameters, \
                                           hipSurfaceBoundaryMode mode = hipBoundaryModeTrap) {              \
    if (T* at = kwr::surface_address<T>(object, __VA_ARGS__, mode)) *at = value;                             \
  }
KERNWRIGHT_SURFACE(surf1D, (int x), x, 0, 0)
KERNWRIGHT_SURFACE(surf2D, (int x, int y), x, y, 0)
KERNWRIGHT_SURFACE(surf3D, (int x, int y, int z), x, y, z)
KERNWRIGHT_SURFACE(surf1DLayered, (int x, int layer), x, 0, layer)
KERNWRIGHT_SURFACE(surf2DLayered, (int x, int y, int layer), x, y, layer)
KERNWRIGHT_SURFACE(surfCubemap, (int x, int y, int face), x, y, face)
#undef KERNWRIGHT_SURFACE
#undef KERNWRIGHT_UNWRAP

#endif
