// How an operator states its parameters and registers its functions.
#pragma once

#include <algorithm>

#include "kernwright/host/context.h"

// A setting that has no bearing on a launch.
#define KW_IGNORED(Name)        \
  template <class... Arguments> \
  auto& Name(Arguments&&...) {  \
    return *this;               \
  }
#define KW_IGNORED_LIST(Name, Item) \
  auto& Name(std::vector<Item>) { return *this; }

namespace gert {

enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

// The types of a trial come from the definition, so this is never called.
struct InferDataTypeContext : Node {
  ge::DataType GetInputDataType(size_t) const { return {}; }
  ge::DataType GetOptionalInputDataType(size_t) const { return {}; }
  ge::DataType GetRequiredInputDataType(size_t) const { return {}; }
  ge::DataType GetDynamicInputDataType(size_t, size_t) const { return {}; }
  ge::DataType GetOutputDataType(size_t) const { return {}; }
  ge::graphStatus SetOutputDataType(size_t, ge::DataType) { return ge::GRAPH_SUCCESS; }
};

// Nor is this, which is for shapes that are not yet known.
template <class T>
struct Range {
  Range(T* least = nullptr, T* most = nullptr) : least(least), most(most) {}
  T* GetMin() const { return least; }
  T* GetMax() const { return most; }
  void SetMin(T*) {}
  void SetMax(T*) {}

  T *least, *most;
};
struct InferShapeRangeContext : Node {
  const Range<Shape>* GetInputShapeRange(size_t) const { return nullptr; }
  const Range<Shape>* GetOptionalInputShapeRange(size_t) const { return nullptr; }
  const Range<Tensor>* GetInputTensorRange(size_t) const { return nullptr; }
  Range<Shape>* GetOutputShapeRange(size_t) { return nullptr; }
};

struct OpImplRegisterV2 {
  OpImplRegisterV2& Tiling(ge::graphStatus (*function)(TilingContext*), size_t = 0) {
    return of->tiling = function, *this;
  }
  OpImplRegisterV2& InferShape(ge::graphStatus (*function)(InferShapeContext*)) {
    return of->infer_shape = function, *this;
  }
  template <class Info>
  OpImplRegisterV2& TilingParse(ge::graphStatus (*function)(TilingParseContext*)) {
    of->parse = function;
    of->new_compile_info = []() -> void* { return new Info(); };
    return *this;
  }
  OpImplRegisterV2& InputsDataDependency(std::vector<int> inputs) {
    return of->read_by_host.insert(of->read_by_host.end(), inputs.begin(), inputs.end()), *this;
  }
  OpImplRegisterV2& TilingInputsDataDependency(std::vector<int> inputs, std::vector<TilingPlacement> = {}) {
    return InputsDataDependency(inputs);
  }
  KW_IGNORED(InferDataType)
  KW_IGNORED(InferShapeRange)
  KW_IGNORED(PrivateAttr)
  KW_IGNORED(GenSimplifiedKey)
  KW_IGNORED_LIST(OutputShapeDependOnCompute, int)

  kw_::Definition* of;
};

}  // namespace gert

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };

enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };
struct ScalarVar {
  template <class Number>
  ScalarVar(ScalarType, Number) {}
};

struct OpParamDef {
  OpParamDef& ValueDepend(Option, DependScope = {}) { return of->is_read_by_host = true, *this; }
  OpParamDef& InitValue(const ScalarVar&) { return *this; }
  OpParamDef& ParamType(Option option) {
    return of->is_optional = option == OPTIONAL, of->is_list = option == DYNAMIC, *this;
  }
  OpParamDef& OutputShapeDependOnCompute() { return of->is_shaped_by_kernel = true, *this; }
  OpParamDef& DataType(std::vector<ge::DataType> types) { return of->types = types, *this; }
  OpParamDef& DataTypeList(std::vector<ge::DataType> types) { return DataType(types); }
  OpParamDef& Format(std::vector<ge::Format> formats) { return of->formats = formats, *this; }
  OpParamDef& FormatList(std::vector<ge::Format> formats) { return Format(formats); }
  OpParamDef& Follow(const char* input, FollowType = {}) {
    for (const kw_::Parameter& each : definition->inputs)
      if (each.name == input && of->types.empty()) of->types = each.types;
    return *this;
  }
  // clang-format off
  KW_IGNORED_LIST(UnknownShapeFormat, ge::Format) KW_IGNORED(AutoContiguous) KW_IGNORED(IgnoreContiguous)
  KW_IGNORED_LIST(InitValue, ScalarVar) KW_IGNORED(InitValue) KW_IGNORED(Scalar) KW_IGNORED(Version) KW_IGNORED(ScalarList) KW_IGNORED(To)
  KW_IGNORED_LIST(DataTypeForBinQuery, ge::DataType) KW_IGNORED_LIST(FormatForBinQuery, ge::Format) KW_IGNORED(Comment)
      // clang-format on

      kw_::Definition* definition;
  kw_::Parameter* of;
};

// An attribute with no default is 1, which more tilings accept than 0.
struct OpAttrDef {
  using Kind = gert::Attribute::Kind;

  OpAttrDef& Int() { return of->is_assumed = true, Int(1); }
  OpAttrDef& Int(int64_t value) { return of->integer = value, *this; }
  OpAttrDef& Bool(bool value = false) { return of->kind = Kind::truth, Int(value); }
  OpAttrDef& Float(float value = 1) { return of->kind = Kind::real, of->real = value, *this; }
  OpAttrDef& String(const char* value = "") { return of->kind = Kind::text, of->text = value, *this; }
  OpAttrDef& ListInt(std::vector<int64_t> values = {}) {
    return of->kind = Kind::list, of->list.items = values, *this;
  }
  OpAttrDef& ListFloat(std::vector<float> values = {}) {
    return of->lists_reals = true, of->reals = values, ListInt({values.begin(), values.end()});
  }
  // Its items are bytes, in a list of as many.
  OpAttrDef& ListBool(std::vector<bool> values = {}) {
    ListInt(std::vector<int64_t>(values.size()));
    std::copy(values.begin(), values.end(), (bool*)of->list.items.data());
    return *this;
  }
  // clang-format off
  KW_IGNORED(AttrType) KW_IGNORED(Version) KW_IGNORED(Comment)
      // clang-format on

      gert::Attribute* of;
};

// Parameters that a configuration for one chip states again.
struct OpAICoreConfig {
  OpAICoreConfig(const char* = nullptr) {}
  OpParamDef Input(const char* name) { return {&own, &own.inputs.emplace_back(kw_::Parameter{name})}; }
  OpParamDef Output(const char* name) { return {&own, &own.outputs.emplace_back(kw_::Parameter{name})}; }
  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) {
    if (std::string(key) == "opFile.value") own.file = value;
    return *this;
  }
  // clang-format off
  KW_IGNORED(DynamicCompileStaticFlag) KW_IGNORED(DynamicFormatFlag) KW_IGNORED(DynamicRankSupportFlag)
  KW_IGNORED(DynamicShapeSupportFlag) KW_IGNORED(NeedCheckSupportFlag) KW_IGNORED(PrecisionReduceFlag)
      // clang-format on

      kw_::Definition own;
};

struct OpAICoreDef {
  OpAICoreDef& SetTiling(ge::graphStatus (*function)(gert::TilingContext*)) {
    return of->tiling = function, *this;
  }
  OpAICoreDef& AddConfig(std::string chip, const OpAICoreConfig& config = {}) {
    of->chips.push_back(chip);
    if (kw_::kw_host()->platform.is_950 ? chip != "ascend950" && chip != "ascend910_95"
                                        : chip != "ascend910b")
      return *this;
    of->file = config.own.file;
    for (auto [all, changed] :
         {std::pair(&of->inputs, &config.own.inputs), std::pair(&of->outputs, &config.own.outputs)})
      for (kw_::Parameter& parameter : *all)
        for (const kw_::Parameter& other : *changed)
          if (other.name == parameter.name) parameter = other;
    return *this;
  }
  KW_IGNORED(SetCheckSupport)
  KW_IGNORED(SetOpSelectFormat)

  kw_::Definition* of;
};

class OpDef {
 public:
  explicit OpDef(const char* name) : of_(&kw_::kw_host()->definition(name)) {}

  OpParamDef Input(const char* name) { return {of_, &of_->inputs.emplace_back(kw_::Parameter{name})}; }
  OpParamDef Output(const char* name) { return {of_, &of_->outputs.emplace_back(kw_::Parameter{name})}; }
  OpAttrDef Attr(const char* name) { return {&of_->attributes.emplace_back(gert::Attribute{name})}; }
  OpAICoreDef AICore() { return {of_}; }
  OpDef& SetInferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) {
    return of_->infer_shape = function, *this;
  }
  KW_IGNORED(SetInferDataType)
  KW_IGNORED(SetInferShapeRange)
  KW_IGNORED(FormatMatchMode)
  KW_IGNORED(EnableFallBack)

 private:
  kw_::Definition* of_;
};

}  // namespace ops

// A prototype for graph mode says again what the definition says.
#define REG_OP(Name) [[maybe_unused]] static const int kw_prototype_##Name = ::kw_::Prototype()
#define INPUT(...) again()
#define OUTPUT(...) again()
#define OPTIONAL_INPUT(...) again()
#define DYNAMIC_INPUT(...) again()
#define DYNAMIC_OUTPUT(...) again()
#define ATTR(...) again()
#define REQUIRED_ATTR(...) again()
#define OP_END_FACTORY_REG(Name) end();

namespace kw_ {
struct Prototype {
  Prototype again() const { return {}; }
  int end() const { return 0; }
};
}  // namespace kw_

#define KW_JOIN_AS_THEY_ARE(a, b) a##b
#define KW_JOIN(a, b) KW_JOIN_AS_THEY_ARE(a, b)
#define OP_ADD(Name, ...) static Name KW_JOIN(kw_definition_, __COUNTER__)(#Name)
#define IMPL_OP(Name)                                                                          \
  static gert::OpImplRegisterV2 KW_JOIN(kw_functions_, __COUNTER__) = gert::OpImplRegisterV2 { \
    &kw_::kw_host()->definition(#Name)                                                         \
  }
#define IMPL_OP_OPTILING IMPL_OP
#define IMPL_OP_INFERSHAPE IMPL_OP
