#include "ascend/compiled/prelude.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "base/unicode.h"
#include "source/tokens.h"

namespace kw::ascend {
namespace {

using Words = std::vector<std::string>;

// The host's headers need all of CANN's host side to compile, so the definitions are lifted out as tokens.
class TilingRecords {
 public:
  void read(const fs::path& header) {
    const std::string text = decode_text(read_file(header));
    Words words;
    const source::Tokens tokens(text);
    for (source::Index i = 0; i < tokens.size(); ++i) words.emplace_back(tokens.text(i));
    for (auto word = words.cbegin(); words.cend() - word > 5; ++word) {
      if (*word == "BEGIN_TILING_DATA_DEF") {
        const auto end = std::find(word, words.cend(), "END_TILING_DATA_DEF");
        if (end != words.cend()) define(word[2], {word, end + 1});
      } else if (*word == "REGISTER_TILING_DATA_CLASS") {
        registered_.emplace(word[2], word[4]);
      } else if (word[2] == "=" && word != words.cbegin() &&
                 (word[-1] == "const" || word[-1] == "constexpr")) {
        Words definition{"constexpr"};
        definition.insert(definition.end(), word, std::find(word, words.cend(), ";"));
        constants_.emplace(word[1], std::move(definition));
      }
    }
  }

  // An operator may define one of CANN's records again.
  std::string macros() const {
    std::string all;
    for (const std::string& name : order_) all += fmt::format("#define KW_HAS_ITS_OWN_{}\n", name);
    return all;
  }

  std::string text() {
    std::string all;
    for (const std::string& name : order_) emit(name, records_, all);
    if (all.empty()) return all;
    // The constants stay out of the way of the kernel's own.
    all = fmt::format("namespace kw_::records {{\n{}}}\n", all);
    for (const std::string& name : order_) all += fmt::format("using kw_::records::{};\n", name);
    // The operator's own name is the shortest. The others add a tiling key to it, or end in "Op" for a nested
    // record.
    const auto rank = [](const auto& entry) {
      return std::pair(entry.first == entry.second + "Op", entry.first.size());
    };
    const auto main = std::ranges::min_element(registered_, {}, rank);
    return all + fmt::format("using TheTilingRecord = {};\n",
                             main != registered_.end() && records_.contains(main->second) ? main->second
                                                                                          : order_.back());
  }

 private:
  void define(const std::string& name, Words words) {
    if (records_.emplace(name, std::move(words)).second) order_.push_back(name);
  }

  // After whatever it uses.
  void emit(const std::string& name, const std::map<std::string, Words>& table, std::string& all) {
    const auto found = table.find(name);
    if (found == table.end() || !emitted_.insert(name).second) return;
    for (const std::string& word : found->second) {
      emit(word, constants_, all);
      emit(word, records_, all);
    }
    all += join(found->second, " ") + ";\n";
  }

  std::map<std::string, Words> records_;
  std::map<std::string, Words> constants_;
  std::map<std::string, std::string> registered_;  // operator to record
  Words order_;
  std::set<std::string> emitted_;
};

}  // namespace

std::vector<std::string> macros_of_bisheng(bool for_950, bool for_cube) {
  const std::string_view chip = for_950 ? "310" : "220";
  const std::string_view core = for_cube ? "CUBE" : "VEC";
  return {fmt::format("-D__CCE_AICORE__={}", chip), fmt::format("-D__NPU_ARCH__={}", for_950 ? 3510 : 2201),
          fmt::format("-D__DAV_C{}__", chip),       fmt::format("-D__DAV_C{}_{}__", chip, core),
          fmt::format("-D__DAV_{}__", core),        "-D__CCE_IS_AICORE__"};
}

std::string prelude_for(const std::string& file) {
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
  const fs::path host = folder.parent_path() / "op_host";
  std::set<fs::path> headers;
  std::error_code absent;
  if (folder.filename() == "op_kernel")
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(host, absent))
      if (entry.is_regular_file() && entry.path().extension() == ".h") headers.insert(entry.path());
  TilingRecords records;
  for (const fs::path& header : headers) records.read(header);
  return records.macros() + std::string(kPlainPrelude) + records.text();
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
