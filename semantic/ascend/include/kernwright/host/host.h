// CANN's host side, as far as an operator's definition and tiling need it.
#pragma once

#define KW_IS_HOST

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "kernwright/host/definition.h"
#include "kernwright/host/logging.h"
#include "kernwright/records.h"

enum class NpuArch {
  DAV_1001 = 1001,
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3002 = 3002,
  DAV_3003 = 3003,
  DAV_3113 = 3113,
  DAV_3510 = 3510,
  DAV_5102 = 5102,
  DAV_RESV = 0xFFFF
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, UB, L2, HBM };
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_93,
  ASCEND910_55,
  KIRINX90,
  KIRIN9030,
  MC62CM12A,
  RESERVED_VERSION = 99999,
  ASCEND910_95 = ASCEND950
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const fe::PlatFormInfos*) {}

  uint32_t GetCoreNumAic() const { return chip().cube_cores; }
  uint32_t GetCoreNumAiv() const { return 2 * chip().cube_cores; }
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumVector() const { return 0; }  // only the 310P has cores of that third kind
  SocVersion GetSocVersion() const { return chip().is_950 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B; }
  NpuArch GetCurNpuArch() const { return chip().is_950 ? NpuArch::DAV_3510 : NpuArch::DAV_2201; }
  uint32_t GetLibApiWorkSpaceSize() const { return kw_::kLibraryWorkspaceBytes; }
  void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
    bytes = memory <= CoreMemType::UB   ? chip().memories[int(memory)]
            : memory == CoreMemType::L2 ? 192 << 20
                                        : uint64_t{64} << 30;
  }
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
    return cubes == 0 || vectors < cubes ? slices : (slices + vectors / cubes - 1) / (vectors / cubes);
  }

 private:
  static const fe::PlatFormInfos& chip() { return kw_::kw_host()->platform; }
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* = nullptr) {
    static PlatformAscendC platform(nullptr);
    return &platform;
  }
};

}  // namespace platform_ascendc

namespace fe {

// The older way to ask. Only the chip's name is known.
struct PlatformInfo {
  struct {
    std::string short_soc_version;
  } str_info;
};
struct OptionalInfo {};
struct PlatformInfoManager {
  static PlatformInfoManager Instance() { return {}; }
  uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const {
    return !kw_::kw_host()->platform.GetPlatformRes("version", "Short_SoC_version",
                                                    info.str_info.short_soc_version);
  }
};

}  // namespace fe

namespace ge {

struct AscendString : std::string {
  using std::string::string;
  const char* GetString() const { return c_str(); }
};
struct Shape : gert::Shape {
  Shape() = default;
  Shape(const std::vector<int64_t>& sizes) {
    for (const int64_t size : sizes) AppendDim(size);
  }
};
inline int GetSizeByDataType(DataType type) {
  return bits_of(type) < 8 ? 1000 + bits_of(type) : bits_of(type) / 8;
}
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType type) { return "type " + std::to_string(type); }
  static std::string FormatToSerialString(Format format) { return "format " + std::to_string(format); }
  static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
  static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
  static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
    return bytes = GetSizeByDataType(type), true;
  }
};

}  // namespace ge

#include "kernwright/host/library.h"
#include "kernwright/host/utilities.h"

namespace AscendC {
constexpr int32_t BLOCK_CUBE = 16, ONE_BLK_SIZE = 32;
}
namespace optiling {

// Any record, with no base class to change its layout.
class TilingDef {
 public:
  size_t GetDataSize() const { return bytes; }
  void SaveToBuffer(void* to, size_t room) const { std::memcpy(to, start, std::min(room, bytes)); }

  const void* start;
  size_t bytes;
};

}  // namespace optiling

using std::string;
using half = _Float16;
using errno_t = int;
constexpr errno_t EOK = 0;
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t count) {
  return count > room ? 1 : (std::memcpy(to, from, count), EOK);
}
inline errno_t memset_s(void* to, size_t room, int byte, size_t count) {
  return count > room ? 1 : (std::memset(to, byte, count), EOK);
}

// The kernel's side lays the same fields out in the same way.
#define BEGIN_TILING_DATA_DEF(Name)                     \
  struct Name {                                         \
    size_t GetDataSize() const { return sizeof *this; } \
    operator ::optiling::TilingDef&() const {           \
      static ::optiling::TilingDef any;                 \
      return any = {this, sizeof *this};                \
    }                                                   \
    void SaveToBuffer(void* to, size_t room) const { memcpy_s(to, room, this, sizeof *this); }
#define TILING_DATA_FIELD_DEF(Type, name)          \
  Type name##_{};                                  \
  void set_##name(Type value) { name##_ = value; } \
  Type get_##name() const { return name##_; }
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                     \
  Type name##_[count]{};                                                                 \
  void set_##name(const Type* values) { std::memmove(name##_, values, sizeof name##_); } \
  Type* get_##name() { return name##_; }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name{};
#define END_TILING_DATA_DEF \
  }                         \
  ;
#define REGISTER_TILING_DATA_CLASS(Operator, Name)

namespace kw_ {

template <class... Arguments>
uint64_t template_key(Arguments... arguments) {
  kw_host()->template_arguments.push_back({int64_t(arguments)...});
  return kFirstTemplateKey + kw_host()->template_arguments.size() - 1;
}

}  // namespace kw_

#define GET_TPL_TILING_KEY(...) kw_::template_key(__VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
