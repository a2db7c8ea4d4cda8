#include "ascend/front/syntax.h"

#include <algorithm>
#include <array>

#include "ascend/front/cpp.h"
#include "ascend/front/tir.h"
#include "base/error.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

struct NamedType {
  std::string_view name;
  std::uint16_t bits;
  char kind;  // signed, unsigned, float or bool
};

// clang-format off
constexpr auto kTypes = std::to_array<NamedType>({
    {"bool", 8, 'b'},      {"int", 32, 's'},      {"uint", 32, 'u'},    {"int4b", 4, 's'},
    {"int8", 8, 's'},      {"int16", 16, 's'},    {"int32", 32, 's'},   {"int64", 64, 's'},
    {"uint8", 8, 'u'},     {"uint16", 16, 'u'},   {"uint32", 32, 'u'},  {"uint64", 64, 'u'},
    {"half", 16, 'f'},     {"float16", 16, 'f'},  {"bfloat16", 16, 'f'}, {"float", 32, 'f'}, {"float32", 32, 'f'},
    {"double", 64, 'f'},   {"float64", 64, 'f'},  {"hifloat8", 8, 'f'},
    {"float8_e4m3", 8, 'f'}, {"float8_e5m2", 8, 'f'}, {"float8_e4m3fn", 8, 'f'}, {"e4m3_float8", 8, 'f'},
    {"e5m2_float8", 8, 'f'}, {"float4_e2m1x2", 8, 'f'},
});
// clang-format on

Type listed_type(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &NamedType::name);
  if (row == kTypes.end()) return {};
  return {.bits = row->bits,
          .is_float = row->kind == 'f',
          .is_unsigned = row->kind == 'u',
          .is_bool = row->kind == 'b'};
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

}  // namespace

std::string_view to_string(Memory memory) {
  constexpr std::array<std::string_view, 8> kNames{"", "GM", "UB", "L1", "L0A", "L0B", "L0C", "local memory"};
  return kNames.at(static_cast<std::size_t>(memory));
}

std::string_view to_string(Dialect dialect) {
  constexpr std::array<std::string_view, 4> kNames{"ascendc", "pto", "tir", "c-api"};
  return kNames.at(static_cast<std::size_t>(dialect));
}

Type scalar_type(std::string_view name) {
  if (name.ends_with("_t")) name.remove_suffix(2);
  if (const Type type = listed_type(name); type.bits != 0) return type;
  // Short vectors: float16x8, float4. Their values are never followed, like a float's.
  if (name.size() < 2 || !contains("248", name.substr(name.size() - 1))) return {};
  const int lanes = name.back() - '0';
  name.remove_suffix(1);
  if (name.ends_with('x')) name.remove_suffix(1);
  const int bits = listed_type(name).bits * lanes;
  return {.bits = static_cast<std::uint16_t>(bits), .is_float = bits != 0};
}

const Procedure* TranslationUnit::callee(const Node& node) const {
  const bool is_name =
      node.kind == Node::Kind::call || node.kind == Node::Kind::launch || node.kind == Node::Kind::word;
  return is_name && node.number > 0 ? &functions.at(node.number - 1) : nullptr;
}

std::optional<Dialect> detect_dialect(std::string_view text) {
  if (contains(text, "@T.prim_func") && contains(text, "T.launch_thread(")) {
    const bool is_ascend =
        contains_any(text, {"T.ascend_", "tl::ascend::", "is_npu_kernel_frame", "\"resource_scope\""});
    if (is_ascend && !contains(text, "tirx")) return Dialect::tir;
    return std::nullopt;
  }
  if (contains_any(text, {"tl_templates/pto/common.h", "tl::ascend_pto::"})) return Dialect::pto;
  if (contains(text, "GetWithOffset")) return Dialect::ascendc;
  if (contains_any(text, {"asc_init(", "ASC_IS_AI", "asc_sync_"})) return Dialect::c_api;
  if (contains_any(text, {"tl_templates/ascend/common.h", "AscendC::"})) return Dialect::ascendc;
  return std::nullopt;
}

TranslationUnit parse(std::string_view text, const std::string& file, const CheckOptions& options) {
  if (text.size() > kMaxSourceBytes) fail("{}:1:1: the file is larger than the limit of 16 MiB", file);
  if (trim(text).empty()) fail("{}:1:1: the file is empty", file);
  const auto dialect = detect_dialect(text);
  if (!dialect) {
    throw Error(fmt::format("{}:1:1: this is not an Ascend kernel in a form that can be checked", file),
                "give Ascend C, the C++ from TileLang's `kernel.get_kernel_source()`, or its TIR from "
                "`func.script()`");
  }
  TranslationUnit program;
  program.dialect = *dialect;
  program.files.push_back({file, std::string(text)});
  program.uses_pto = dialect == Dialect::pto || contains(text, "\"model\": \"pto\"");
  program.is_for_950 = dialect == Dialect::c_api || contains_any(text, {"__DAV_C310_", "PTO_PLATFORM_A5"});
  if (dialect == Dialect::tir) {
    read_tir(text, program);
  } else {
    read_cpp(program, options);
  }
  if (std::ranges::none_of(program.functions, &Procedure::is_kernel))
    fail("{}:1:1: there is no kernel in this file", file);
  return program;
}

}  // namespace kw::ascend
