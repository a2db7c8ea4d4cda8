// What the scalar unit does by itself: asking who it is, arithmetic, and calls that order and move nothing.
#pragma once

#include "kernwright/tensors.h"

namespace AscendC {

// Vector cores are numbered across the whole launch.
inline int64_t GetSubBlockIdx() { return kw_::kw_sub_block(); }
inline int64_t GetSubBlockNum() { return g_coreType == AIC ? 1 : kw_::kw_vector_cores(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetBlockIdx() { return kw_::kw_block() * GetSubBlockNum() + GetSubBlockIdx(); }
inline int64_t GetBlockNum() { return kw_::kw_blocks(); }
constexpr int16_t GetDataBlockSizeInBytes() { return kw_::kBlock; }

// A kernel's `workspace` is taken to be the user's part. The library's own part has no address.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace; }

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
// A kernel's own function of this name is the better match.
template <class A, class B, class... None>
constexpr A CeilDiv(A a, B b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b;
}
template <class A, class B, class... None>
constexpr A CeilAlign(A a, B b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b * b;
}

template <class A, class B, class... None>
constexpr A Align(A a, B b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b * b;
}

template <class T>
float ToFloat(const T& value) {
  return float(value);
}
inline bfloat16_t ToBfloat16(float value) { return bfloat16_t(value); }
template <class From, class To, auto kMode>
To ScalarCast(From value) {
  return std::is_integral_v<To> ? To(kw_::kw_datum(INT32_MIN, INT32_MAX)) : To(value);
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }
template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(kBit == 1 ? value : ~value);
}
template <int kBit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return __builtin_ffsll(kBit == 1 ? value : ~value) - 1;
}
template <class T>
uint64_t GetScalarBitcodeValue(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}
inline int64_t GetSystemCycle() { return kw_::kw_datum(0, INT64_MAX); }
template <class T>
T GetAccVal() {
  return T(kw_::kw_datum(INT32_MIN, INT32_MAX));
}
[[noreturn]] inline void Trap() { __builtin_trap(); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_ALL, class Tensor>
void DataCacheCleanAndInvalid(const Tensor&) {}
template <class... Arguments>
void DataCachePreload(const Arguments&...) {}
template <class... Arguments>
void DumpTensor(const Arguments&...) {}
template <class... Arguments>
void PRINTF(const Arguments&...) {}
template <class... Arguments>
void printf(const char*, const Arguments&...) {}
template <int8_t, int8_t>
void SetCtrlSpr(int64_t) {}
template <int8_t, int8_t>
int64_t GetCtrlSpr() {
  return 0;
}
template <class... Arguments>
void DumpAccChkPoint(const Arguments&...) {}
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}
inline void OOMCheckAddrRange(const void*, uint64_t) {}
inline void ICachePreLoad(int64_t) {}
inline void InitSocState() {}
inline void SetSysWorkspace(uint8_t*) {}
inline void SetSysWorkspaceForce(uint8_t*) {}
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC

// The helpers that CANN's own kernels share.
namespace Ops::Base {

template <class T, class... None>
constexpr T CeilDiv(T a, T b, None...) {
  return T((uint64_t(a) + uint64_t(b) - 1) / uint64_t(b));
}
template <class T, class... None>
constexpr T CeilAlign(T a, T b, None...) {
  return CeilDiv(a, b) * b;
}
template <class T, class... None>
constexpr T FloorDiv(T a, T b, None...) {
  return a / b;
}
template <class T, class... None>
constexpr T FloorAlign(T a, T b, None...) {
  return a / b * b;
}
template <class... None>
constexpr uint32_t GetUbBlockSize(None...) {
  return kw_::kBlock;
}

}  // namespace Ops::Base

// bisheng's built-in functions. A function of the same name that the kernel defines is the better match.
namespace kw_::built_in {

inline int64_t get_block_idx() { return kw_block(); }
inline int64_t get_block_num() { return kw_blocks(); }
inline int64_t get_subblockid() { return kw_sub_block(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
inline uint8_t* GetSysWorkSpacePtr() { return reinterpret_cast<uint8_t*>(kBlock); }
inline int64_t clz(uint64_t value) { return AscendC::ScalarCountLeadingZero(value); }
inline int64_t sff0(uint64_t value) { return AscendC::ScalarGetSFFValue<0>(value); }
inline int64_t sff1(uint64_t value) { return AscendC::ScalarGetSFFValue<1>(value); }
inline void set_ffts_base_addr(uint64_t) {}
inline void set_padding(uint64_t) {}
inline uint64_t sbitset1(uint64_t word, int64_t bit) { return word | uint64_t{1} << bit; }
inline uint64_t sbitset0(uint64_t word, int64_t bit) { return word & ~(uint64_t{1} << bit); }
template <class... None>
constexpr uint64_t get_imm(uint64_t address, None...) {
  return address;
}
enum addr_cal_mode_t { inc, dec };
constexpr struct {
  operator int64_t() const { return kw_block(); }
} block_idx;
constexpr struct {
  operator int64_t() const { return kw_blocks(); }
} block_num;
inline void icache_preload(int64_t) {}
using AscendC::Std::max;
using AscendC::Std::min;
template <class T, class... None>
T abs(T value, None...) {
  return value < 0 ? -value : value;
}
template <class T, class... None>
T sqrt(T value, None...) {
  return T(__builtin_sqrtf(value));
}

}  // namespace kw_::built_in

using namespace kw_::built_in;

// For the host code beside a kernel, which is compiled and never run.
namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, UB, L2, HBM };

struct PlatformAscendC {
  uint32_t GetCoreNum() const;
  uint32_t GetCoreNumAic() const;
  uint32_t GetCoreNumAiv() const;
  uint32_t GetLibApiWorkSpaceSize() const;
  void GetCoreMemSize(CoreMemType, uint64_t&) const;
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* = nullptr);
};

}  // namespace platform_ascendc
