// What an operator's host code is given: shapes, types, attributes, the chip, and room for its answer.
// The operator is compiled against these classes, and semantic/ascend/tiling.cc fills them.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "kernwright/host/form.h"

// Host code has asked for an axis that the tensor lacks. That says what rank it was written for.
extern "C" void kw_missing_axis(int64_t rank, int64_t axis);

using char_t = char;

namespace ge {

using ::char_t;

using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;

// clang-format off
enum DataType {
  DT_FLOAT = 0, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
  DT_DOUBLE, DT_BOOL, DT_STRING, DT_DUAL_SUB_INT8, DT_DUAL_SUB_UINT8, DT_COMPLEX64, DT_COMPLEX128, DT_QINT8, DT_QINT16,
  DT_QINT32, DT_QUINT8, DT_QUINT16, DT_RESOURCE, DT_STRING_REF, DT_DUAL, DT_VARIANT, DT_BF16, DT_UNDEFINED, DT_INT4,
  DT_UINT1, DT_INT2, DT_UINT2, DT_COMPLEX32, DT_HIFLOAT8, DT_FLOAT8_E5M2, DT_FLOAT8_E4M3FN, DT_FLOAT8_E8M0,
  DT_FLOAT4_E2M1 = 40, DT_FLOAT4_E1M2, DT_MAX,
};
enum Format {
  FORMAT_NCHW, FORMAT_NHWC, FORMAT_ND, FORMAT_NC1HWC0, FORMAT_FRACTAL_Z, FORMAT_NC1HWC0_C04 = 12, FORMAT_FRACTAL_Z_C04,
  FORMAT_CHWN, FORMAT_HWCN = 16, FORMAT_C1HWNCoC0 = 25, FORMAT_NDHWC = 27, FORMAT_FRACTAL_ZZ, FORMAT_FRACTAL_NZ,
  FORMAT_NCDHW, FORMAT_DHWCN, FORMAT_NDC1HWC0, FORMAT_FRACTAL_Z_3D, FORMAT_RESERVED = 40, FORMAT_NCL = 47,
};
// clang-format on

constexpr int bits_of(DataType type) {
  if (type == DT_INT4 || type == DT_FLOAT4_E2M1 || type == DT_FLOAT4_E1M2) return 4;
  if (type == DT_FLOAT16 || type == DT_BF16 || type == DT_INT16 || type == DT_UINT16) return 16;
  if (type == DT_FLOAT || type == DT_INT32 || type == DT_UINT32 || type == DT_COMPLEX32) return 32;
  return type == DT_INT64 || type == DT_UINT64 || type == DT_DOUBLE || type == DT_COMPLEX64 ? 64 : 8;
}

}  // namespace ge

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, UB, L2 };

struct PlatFormInfos {
  // Only the chip's name is known, and that it has Fixpipe, by which tilings tell it from older chips.
  bool GetPlatformRes(const std::string& /*section*/, const std::string& key, std::string& value) const {
    if (key == "Intrinsic_fix_pipe_l0c2out") return value = "f32", true;
    if (key.find("SoC_version") == std::string::npos) return false;
    value = is_950 ? "Ascend950" : "Ascend910B";
    return true;
  }
  bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value) const {
    return GetPlatformRes(section, key, value);
  }
  uint32_t GetCoreNum() const { return 2 * cube_cores; }
  uint32_t GetCoreNumByType(const std::string& type) const {
    return type == "AiCore" ? cube_cores : GetCoreNum();
  }
  void GetLocalMemSize(LocalMemType memory, uint64_t& bytes) const {
    const auto index = static_cast<size_t>(memory);
    bytes = index < memories.size() ? memories[index] : 192 << 20;
  }

  bool is_950 = false;
  uint32_t cube_cores = 0;
  std::vector<int64_t> memories;  // the bytes of L0A, L0B, L0C, L1 and UB
};

}  // namespace fe

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) {
    for (const int64_t size : sizes) AppendDim(size);
  }

  size_t GetDimNum() const { return rank_; }
  int64_t GetDim(size_t i) const { return note_read(i), i < kMaxDimNum ? sizes_[i] : INT64_MIN; }
  int64_t& operator[](size_t i) { return sizes_[i]; }
  const int64_t& operator[](size_t i) const { return note_read(i), sizes_[i]; }
  bool IsScalar() const { return rank_ == 0; }
  int64_t GetShapeSize() const {
    int64_t product = 1;
    for (size_t i = 0; i < rank_; ++i) product *= sizes_[i];
    return product;
  }
  std::vector<int64_t> GetDims() const { return {sizes_, sizes_ + rank_}; }
  bool operator==(const Shape& other) const {
    bool is_same = rank_ == other.rank_;
    for (size_t i = 0; is_same && i != rank_; ++i) is_same = sizes_[i] == other.sizes_[i];
    return is_same;
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

  void SetDimNum(size_t rank) { rank_ = rank; }
  void SetScalar() { rank_ = 0; }
  void SetDim(size_t i, int64_t size) {
    if (i >= kMaxDimNum) return;
    sizes_[i] = size;
    rank_ = i < rank_ ? rank_ : i + 1;
  }
  Shape& AppendDim(int64_t size) {
    SetDim(rank_, size);
    return *this;
  }

 private:
  void note_read(size_t i) const {
    if (i >= rank_ && rank_ > 0) kw_missing_axis(static_cast<int64_t>(rank_), static_cast<int64_t>(i));
  }

  size_t rank_ = 0;
  int64_t sizes_[kMaxDimNum] = {};
};

struct ExpandDimsType {};
struct StorageFormat {
  StorageFormat(ge::Format /*original*/, ge::Format stored, ExpandDimsType /*added*/) : format(stored) {}

  ge::Format format;
};

// One class plays a tensor, its shapes and its description. Its stored shape is its original one.
struct Tensor {
  Tensor() = default;
  Tensor(std::initializer_list<int64_t> /*original*/, std::initializer_list<int64_t> stored)
      : shape(stored) {}

  Tensor(const Tensor& shapes, StorageFormat stored, ge::DataType element)
      : shape(shapes.shape), type(element), format(stored.format) {}

  bool operator==(const Tensor& other) const { return shape == other.shape; }
  bool operator!=(const Tensor& other) const { return shape != other.shape; }
  void SetDataType(ge::DataType element) { type = element; }
  void SetOriginFormat(ge::Format original) { format = original; }
  void SetStorageFormat(ge::Format stored) { format = stored; }
  Shape& MutableStorageShape() { return shape; }
  Shape& MutableOriginShape() { return shape; }
  const Shape& GetStorageShape() const { return shape; }
  const Shape& GetOriginShape() const { return shape; }
  const Tensor& GetShape() const { return *this; }
  size_t GetDimNum() const { return shape.GetDimNum(); }
  int64_t GetDim(size_t i) const { return shape.GetDim(i); }
  int64_t GetShapeSize() const { return shape.GetShapeSize(); }
  size_t GetSize() const { return (GetShapeSize() * ge::bits_of(type) + 7) / 8; }
  ge::DataType GetDataType() const { return type; }
  ge::Format GetStorageFormat() const { return format; }
  ge::Format GetOriginFormat() const { return format; }
  const Tensor& GetFormat() const { return *this; }
  const void* GetAddr() const {
    if (was_read != nullptr) *was_read = true;
    return contents.empty() ? nullptr : contents.data();
  }
  template <class T>
  const T* GetData() const {
    return static_cast<const T*>(GetAddr());
  }

  Shape shape;
  ge::DataType type = ge::DT_FLOAT;
  ge::Format format = ge::FORMAT_ND;
  bool is_absent = false;
  std::string contents;
  bool* was_read = nullptr;
};
using StorageShape = Tensor;
using CompileTimeTensorDesc = Tensor;

struct ContinuousVector {
  size_t GetSize() const { return items.size(); }
  const void* GetData() const { return items.data(); }

  std::vector<int64_t> items;
};
template <class T>
struct TypedContinuousVector : ContinuousVector {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): so it is in CANN
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

struct Attribute {
  enum class Kind { integer, real, text, list, truth };

  std::string name;
  Kind kind = Kind::integer;
  bool is_assumed = false;  // it has no default
  bool is_absent = false;   // an optional parameter of a PyTorch function
  int64_t integer = 0;
  float real = 0;
  float zero = 0;  // some tilings read the real as a double
  std::string text;
  ContinuousVector list;
  bool lists_reals = false;
  std::vector<float> reals;  // the default of such a list
};

struct RuntimeAttrs {
  // A narrower integer, or a bool, is read from the low bytes.
  template <class T>
  const T* GetAttrPointer(size_t i) const {
    if (i >= all.size()) return nullptr;
    const void* by_kind[] = {&all[i].integer, &all[i].real, all[i].text.c_str(), &all[i].list,
                             &all[i].integer};
    return static_cast<const T*>(by_kind[static_cast<int>(all[i].kind)]);
  }
  const int64_t* GetInt(size_t i) const { return GetAttrPointer<int64_t>(i); }
  const bool* GetBool(size_t i) const { return GetAttrPointer<bool>(i); }
  const float* GetFloat(size_t i) const { return GetAttrPointer<float>(i); }
  const char* GetStr(size_t i) const { return GetAttrPointer<char>(i); }
  const auto* GetListInt(size_t i) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(i); }
  const auto* GetListFloat(size_t i) const { return GetAttrPointer<TypedContinuousVector<float>>(i); }
  size_t GetAttrNum() const { return all.size(); }

  std::vector<Attribute> all;
};

struct TilingData {
  void* GetData() { return bytes; }
  size_t GetCapacity() const { return sizeof bytes; }
  size_t GetDataSize() const { return size; }
  void SetDataSize(size_t count) { size = count; }

  alignas(8) char bytes[1 << 16] = {};
  size_t size = 0;
};

struct AnchorInstanceInfo {
  size_t GetInstanceNum() const { return count; }
  size_t GetInstanceStart() const { return 0; }

  size_t count;
};

struct Node {
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t i) const {
    static constexpr AnchorInstanceInfo kNone{0};
    static constexpr AnchorInstanceInfo kOne{1};
    return GetOptionalInputTensor(i) != nullptr ? &kOne : &kNone;
  }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t i) const { return GetInputInstanceInfo(i); }
  const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t i) const {
    static constexpr AnchorInstanceInfo kOne{1};
    return i < outputs.size() ? &kOne : nullptr;
  }
  const char* GetNodeName() const { return name.c_str(); }
  const char* GetNodeType() const { return name.c_str(); }
  const RuntimeAttrs* GetAttrs() const { return &attributes; }
  const Node* GetComputeNodeInfo() const { return this; }
  size_t GetInputsNum() const { return inputs.size(); }
  size_t GetIrInputsNum() const { return inputs.size(); }
  size_t GetIrOutputsNum() const { return outputs.size(); }
  size_t GetOutputsNum() const { return outputs.size(); }
  size_t GetComputeNodeInputNum() const { return inputs.size(); }
  size_t GetComputeNodeOutputNum() const { return outputs.size(); }
  fe::PlatFormInfos* GetPlatformInfo() const { return &platform; }

  const Tensor* GetOptionalInputTensor(size_t i) const {
    return i < inputs.size() && !inputs[i].is_absent ? &inputs[i] : nullptr;
  }
  const Tensor* GetRequiredInputTensor(size_t i) const { return GetOptionalInputTensor(i); }
  const Tensor* GetDynamicInputTensor(size_t i, size_t item) const {
    return item == 0 ? GetOptionalInputTensor(i) : nullptr;
  }
  // These count only the inputs that are there.
  const Tensor* GetInputTensor(size_t i) const {
    for (const Tensor& input : inputs)
      if (!input.is_absent && i-- == 0) return &input;
    return nullptr;
  }
  const Tensor* GetInputDesc(size_t i) const { return GetInputTensor(i); }
  const Tensor* GetOptionalInputDesc(size_t i) const { return GetOptionalInputTensor(i); }
  const Tensor* GetRequiredInputDesc(size_t i) const { return GetOptionalInputTensor(i); }
  const Tensor* GetDynamicInputDesc(size_t i, size_t item) const { return GetDynamicInputTensor(i, item); }
  const Tensor* GetOutputDesc(size_t i) const { return i < outputs.size() ? &outputs[i] : nullptr; }

  std::string name;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  RuntimeAttrs attributes;
  mutable fe::PlatFormInfos platform;
};

struct InferShapeContext : Node {
  const Shape* GetInputShape(size_t i) const { return shape_of(GetInputTensor(i)); }
  const Shape* GetOptionalInputShape(size_t i) const { return shape_of(GetOptionalInputTensor(i)); }
  const Shape* GetRequiredInputShape(size_t i) const { return GetOptionalInputShape(i); }
  const Shape* GetDynamicInputShape(size_t i, size_t item) const {
    return shape_of(GetDynamicInputTensor(i, item));
  }
  Shape* GetOutputShape(size_t i) { return i < outputs.size() ? &outputs[i].shape : nullptr; }

  static const Shape* shape_of(const Tensor* tensor) { return tensor != nullptr ? &tensor->shape : nullptr; }
};

struct TilingParseContext : Node {
  template <class T>
  T* GetCompiledInfo() {
    return static_cast<T*>(compile_info);
  }

  void* compile_info = nullptr;
};

struct TilingContext : Node {
  const Tensor* GetInputShape(size_t i) const { return GetInputTensor(i); }
  const Tensor* GetOptionalInputShape(size_t i) const { return GetOptionalInputTensor(i); }
  const Tensor* GetRequiredInputShape(size_t i) const { return GetOptionalInputTensor(i); }
  const Tensor* GetDynamicInputShape(size_t i, size_t item) const { return GetDynamicInputTensor(i, item); }
  const Tensor* GetOutputShape(size_t i) const { return GetOutputDesc(i); }
  template <class T = void>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(compile_info);
  }
  int32_t GetDeterministic() const { return 0; }

  TilingData* GetRawTilingData() { return &record; }
  template <class T>
  T* GetTilingData() {
    record.size = sizeof(T);
    return static_cast<T*>(record.GetData());
  }
  size_t* GetWorkspaceSizes(size_t /*count*/) { return workspaces; }
  uint64_t GetTilingKey() const { return key; }
  uint32_t GetBlockDim() const { return blocks; }
  ge::graphStatus SetTilingKey(uint64_t value) { return key = value, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetBlockDim(uint32_t value) { return blocks = value, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetAicpuBlockDim(uint32_t /*blocks*/) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetSimdNumBlocks(uint32_t value) { return SetBlockDim(value); }
  ge::graphStatus SetDynUBufSize(uint32_t /*bytes*/) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetScheduleMode(uint32_t /*mode*/) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetNeedAtomic(bool /*needs*/) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetLocalMemorySize(uint32_t /*bytes*/) { return ge::GRAPH_SUCCESS; }

  const void* compile_info = nullptr;
  TilingData record;
  size_t workspaces[16] = {};
  uint64_t key = 0;
  uint32_t blocks = 0;
};

}  // namespace gert

namespace kw_ {

constexpr uint32_t kLibraryWorkspaceBytes = 16 << 20;

struct Parameter {
  std::string name;
  bool is_optional = false;
  bool is_list = false;
  bool is_shaped_by_kernel = false;
  bool is_read_by_host = false;
  std::vector<ge::DataType> types;  // the n-th of each parameter go together
  std::vector<ge::Format> formats;
};

// All that an operator's files have registered.
struct Definition {
  std::string name;
  std::string file;
  std::deque<Parameter> inputs;
  std::deque<Parameter> outputs;
  std::deque<gert::Attribute> attributes;
  std::vector<int> read_by_host;  // inputs, where the registration and not the parameter says so
  std::vector<std::string> chips;
  ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
  ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
  void* (*new_compile_info)() = nullptr;
  std::function<void(const gert::Node&)> call;  // a PyTorch function, in place of a tiling
};

struct Argument {
  Form form = Form::tensor;
  int64_t bytes = 0;
  int input = -1;     // which of the operator's tensors it is
  std::string image;  // its value, or what the host has written into it
};

struct HostLaunch {
  std::string kernel;
  uint32_t blocks = 0;
  std::vector<Argument> arguments;
};

struct Host {
  Definition& definition(const std::string& name) {
    for (Definition& each : definitions)
      if (each.name == name) return each;
    definitions.emplace_back().name = name;
    return definitions.back();
  }

  std::deque<Definition> definitions;
  fe::PlatFormInfos platform;
  std::vector<std::vector<int64_t>>
      template_arguments;  // GET_TPL_TILING_KEY gives kFirstTemplateKey + an index
  std::vector<HostLaunch> launches;
  std::vector<std::string> inventions;  // answers that CANN would have given, and that we made up
  bool has_complained = false;
  bool is_amiss = false;   // it has read an axis that is not there, or made its first output empty
  bool is_strict = false;  // that counts as a refusal
};

// Some tilings keep their key in 32 bits. No key that is written out is likely to be near this one.
constexpr uint64_t kFirstTemplateKey = 0x4B570000;

extern "C" Host* kw_host();

}  // namespace kw_
