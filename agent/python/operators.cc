#include "python/operators.h"

#include <dlfcn.h>
#include <elf.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "core/library.h"

namespace kw::agent::python {
namespace {

struct OperatorCode {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::string name;
};

// "_ZN2at4_ops10add_Tensor4callE…" gives "add_Tensor", with that scope and "4callE".
std::string_view class_between(std::string_view symbol, std::string_view scope, std::string_view member) {
  if (!symbol.starts_with(scope)) return {};
  std::size_t length = 0;
  const char* digits_end = std::from_chars(symbol.begin() + scope.size(), symbol.end(), length).ptr;
  const std::string_view rest(digits_end, symbol.end());
  return length < rest.size() && rest.substr(length).starts_with(member) ? rest.substr(0, length) : "";
}

std::string operator_name(std::string_view symbol) {
  const std::string_view forward = class_between(symbol, "_ZN2at4_ops", "4callE");
  if (forward.empty()) return std::string(class_between(symbol, "_ZN5torch8autograd9generated", "5applyE"));
  // Operators are in lower case, and most overloads are not: add_Tensor is aten::add.Tensor.
  const std::size_t capital = forward.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  const bool has_overload = capital != std::string_view::npos && capital > 1 && forward[capital - 1] == '_';
  return "aten::" + std::string(has_overload ? forward.substr(0, capital - 1) : forward);
}

template <class T>
std::vector<T> read_array(std::ifstream& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return file ? items : std::vector<T>();
}

// dladdr would search all of the library's 100,000 symbols for each frame.
std::vector<OperatorCode> operators_in(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
  std::ifstream file(path, std::ios::binary);
  const auto header = read_array<Elf64_Ehdr>(file, 0, 1);
  if (header.empty()) return {};
  const auto sections = read_array<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return {};
  const auto names =
      read_array<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);

  std::vector<OperatorCode> operators;
  for (const auto& symbol :
       read_array<Elf64_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf64_Sym))) {
    if (symbol.st_size == 0 || symbol.st_name >= names.size()) continue;
    std::string name = operator_name(names.data() + symbol.st_name);
    const std::uintptr_t start = map->l_addr + symbol.st_value;
    if (!name.empty()) operators.push_back({start, start + symbol.st_size, std::move(name)});
  }
  std::ranges::sort(operators, {}, &OperatorCode::start);
  return operators;
}

// PyTorch may be imported after the driver has started.
std::span<const OperatorCode> known_operators() {
  static std::mutex mutex;
  static const std::vector<OperatorCode>* operators = nullptr;
  const std::lock_guard lock(mutex);
  if (operators == nullptr) {
    const std::string path = loaded_object("libtorch_cpu.so");
    if (path.empty()) return {};
    operators = new std::vector(operators_in(path));
  }
  return *operators;
}

}  // namespace

std::string current_operator() {
  const std::span<const OperatorCode> operators = known_operators();
  if (operators.empty()) return "";
  std::array<void*, 160> returns{};
  for (int depth = backtrace(returns.data(), returns.size()); depth-- > 0;) {
    const auto call = reinterpret_cast<std::uintptr_t>(returns.at(depth)) - 1;
    const auto after = std::ranges::upper_bound(operators, call, {}, &OperatorCode::start);
    if (after != operators.begin() && call < (after - 1)->end) return (after - 1)->name;
  }
  return "";
}

}  // namespace kw::agent::python
