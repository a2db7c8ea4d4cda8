#include "base/demangle.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>

#include "base/demangle_size.h"
#include "base/text.h"

namespace kw {
namespace {

// The demangler recurses on nested types, so a crafted name could exhaust the stack.
constexpr std::size_t kMaxMangledBytes = 16384;
constexpr std::uint64_t kMaxDemangledBytes = 1 << 20;

std::string_view without_parameters(std::string_view name) {
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (std::size_t i = name.size(); i-- > 1;) {
    if (name[i] == ')') ++depth;
    // A space before the bracket means a label such as "Memcpy HtoD (Pageable)", not a call.
    if (name[i] == '(' && --depth == 0) return name[i - 1] == ' ' ? name : name.substr(0, i);
  }
  return name;
}

// A template's name starts with its return type: "void", or "enable_if<true, void>::type".
std::string_view without_return_type(std::string_view name) {
  if (name.starts_with("void ")) return name.substr(5);
  int depth = 0;
  int brackets = 0;  // within these, < and > may be comparisons
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '(' || name[i] == ')') brackets += name[i] == '(' ? 1 : -1;
    if (brackets == 0 && (name[i] == '<' || name[i] == '>')) depth += name[i] == '<' ? 1 : -1;
    if (name[i] == ' ' && depth == 0 && brackets == 0)
      return name.substr(0, i).ends_with("::type") ? name.substr(i + 1) : name;
  }
  return name;
}

// With -rdc, nvcc renames a static function NAME to __nv_static_N_ID_NAME, where ID has N characters.
std::string_view without_static_prefix(std::string_view name) {
  constexpr std::string_view kPrefix = "__nv_static_";
  if (!name.starts_with(kPrefix)) return name;
  const std::string_view rest = name.substr(kPrefix.size());
  const std::string_view digits = rest.substr(0, rest.find('_'));
  const std::int64_t length = digits.size() < 5 ? parse_integer(digits).value_or(0) : 0;
  const std::size_t end = digits.size() + 1 + static_cast<std::size_t>(length);
  return length > 0 && end + 1 < rest.size() && rest[end] == '_' ? rest.substr(end + 1) : name;
}

}  // namespace

std::string demangle(std::string_view name) {
  name = without_static_prefix(name);
  if (!name.starts_with("_Z") || name.size() > kMaxMangledBytes) return std::string(name);
  if (demangled_size_estimate(name) > kMaxDemangledBytes) return std::string(name);
  return llvm::demangle(std::string(name));
}

std::string function_name(std::string_view name) {
  const std::string readable = demangle(name);
  return std::string(without_return_type(without_parameters(readable)));
}

std::string template_name(std::string_view name) {
  std::string bare;
  int depth = 0;
  for (const char c : function_name(name)) {
    if (c == '<') ++depth;
    if (depth == 0) bare += c;
    if (c == '>') depth = std::max(0, depth - 1);
  }
  return std::string(trim(bare));
}

}  // namespace kw
