#include "ascend/compiled/prelude.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "source/tokens.h"

namespace kw::ascend {

void TilingRecords::read(const fs::path& file) {
  const std::string text = decode_text(read_file(file));
  const source::Tokens tokens(text);
  const auto define = [&](std::string_view name, Words words, source::Index first, std::string_view last) {
    for (source::Index i = first; i < tokens.size(); ++i) {
      words.emplace_back(tokens.text(i));
      if (tokens.is(i, last)) return definitions_.emplace(name, std::move(words)).second;
    }
    return false;
  };
  for (source::Index i = 0; i < tokens.size(); ++i) {
    if (tokens[i].in_directive) {
      if (tokens.is(i, "define") && tokens.is(i + 2, source::Kind::Number) &&
          (!tokens[i + 3].in_directive || tokens.is(i + 3, "#")))
        define(tokens.text(i + 1), {"constexpr auto", std::string(tokens.text(i + 1)), "="}, i + 2,
               tokens.text(i + 2));
    } else if (tokens.is(i, "BEGIN_TILING_DATA_DEF")) {
      if (define(tokens.text(i + 2), {}, i, "END_TILING_DATA_DEF")) records_.emplace_back(tokens.text(i + 2));
    } else if (tokens.is(i, "REGISTER_TILING_DATA_CLASS")) {
      registered_.emplace(tokens.text(i + 2), tokens.text(i + 4));
    } else if (tokens.is(i + 3, "=") && (tokens.is(i, "const") || tokens.is(i, "constexpr"))) {
      define(tokens.text(i + 2), {"constexpr"}, i + 1, ";");
    }
  }
}

void TilingRecords::read_host_of(const fs::path& folder) {
  if (folder.filename() != "op_kernel") return;
  std::set<fs::path> headers;
  std::error_code absent;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder.parent_path() / "op_host", absent))
    if (entry.is_regular_file() && entry.path().extension() == ".h") headers.insert(entry.path());
  for (const fs::path& header : headers) read(header);
}

std::string TilingRecords::main_record(const std::string& op) const {
  // Where the operator's name is not known, it is the shortest. The others add a tiling key to it, or end in
  // "Op" for a nested record.
  const auto rank = [&](const auto& entry) {
    return std::tuple(entry.first != op, !entry.first.starts_with(op), entry.first == entry.second + "Op",
                      entry.first.size());
  };
  const auto main = std::ranges::min_element(registered_, {}, rank);
  return main != registered_.end() && std::ranges::count(records_, main->second) > 0 ? main->second
                                                                                     : records_.back();
}

// After whatever it uses.
void TilingRecords::emit(const std::string& name, std::set<std::string>& emitted, std::string& text) const {
  const auto found = definitions_.find(name);
  if (found == definitions_.end() || !emitted.insert(name).second) return;
  const Words& words = found->second;
  for (std::size_t i = 0; i < words.size(); ++i)
    if (i == 0 || i + 1 == words.size() || words[i - 1] != "," || words[i + 1] != ")")  // a field's own name
      emit(words[i], emitted, text);
  text += join(words, " ") + ";\n";
}

std::string TilingRecords::prelude(const std::string& op, std::string_view code) const {
  if (records_.empty()) return std::string(kPlainPrelude);
  const std::string main = main_record(op);
  std::set<std::string> emitted;
  std::string macros;
  std::string definitions;
  std::string names;
  for (const std::string& name : records_) {
    if (!code.empty() && name != main && !contains(code, name)) continue;
    // An operator may define one of CANN's records again.
    macros += fmt::format("#define KW_HAS_ITS_OWN_{}\n", name);
    emit(name, emitted, definitions);
    names += fmt::format("using kw_::records::{};\n", name);
  }
  // The constants stay out of the way of the kernel's own.
  return fmt::format("{}{}namespace kw_::records {{\n{}}}\n{}using TheTilingRecord = {};\n", macros,
                     kPlainPrelude, definitions, names, main);
}

std::vector<std::string> macros_of_bisheng(bool for_950, bool for_cube) {
  const std::string_view chip = for_950 ? "310" : "220";
  const std::string_view core = for_cube ? "CUBE" : "VEC";
  return {fmt::format("-D__CCE_AICORE__={}", chip), fmt::format("-D__NPU_ARCH__={}", for_950 ? 3510 : 2201),
          fmt::format("-D__DAV_C{}__", chip),       fmt::format("-D__DAV_C{}_{}__", chip, core),
          fmt::format("-D__DAV_{}__", core),        "-D__CCE_IS_AICORE__"};
}

std::string prelude_for(const std::string& file, const std::vector<std::string>& flags) {
  for (const std::string& flag : flags)
    if (flag.starts_with(kPreludeFlag)) return flag.substr(kPreludeFlag.size());
  TilingRecords records;
  records.read_host_of(fs::absolute(file).lexically_normal().parent_path());
  return records.prelude();
}

std::string hint_for(std::string_view error) {
  if (contains(error, "file not found")) return "name the folder that holds it with -I";
  if (contains(error, "DTYPE_")) return "CANN's build defines it; give it with -D, as in -DDTYPE_X=half";
  if (contains(error, "TheTilingRecord"))
    return "name the record that GET_TILING_DATA reads: -DTheTilingRecord=NAME";
  return "clang refused the code. If bisheng accepts it, it uses a part of Ascend C that docs/check.md does "
         "not list";
}

}  // namespace kw::ascend
