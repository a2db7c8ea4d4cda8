// What CANN's build puts in front of a kernel: bisheng's macros, the API, and the operator's tiling records.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"

namespace kw::ascend {

// As -D flags.
std::vector<std::string> macros_of_bisheng(bool for_950, bool for_cube);

inline constexpr std::string_view kPlainPrelude = "#include \"kernwright/ascendc.h\"\n";

// What host code defines with BEGIN_TILING_DATA_DEF. Its headers need all of CANN's host side to compile, so
// the definitions are lifted out as tokens.
class TilingRecords {
 public:
  void read(const fs::path& file);
  // Reads the headers of OPERATOR/op_host, if the folder is OPERATOR/op_kernel.
  void read_host_of(const fs::path& folder);

  // With the operator's own record, and those that `code` names. With no code, all of them.
  std::string prelude(const std::string& op = {}, std::string_view code = {}) const;

 private:
  using Words = std::vector<std::string>;

  std::string main_record(const std::string& op) const;
  void emit(const std::string& name, std::set<std::string>& emitted, std::string& text) const;

  std::map<std::string, Words> definitions_;       // of the records, and of constants that they may use
  std::map<std::string, std::string> registered_;  // operator to record
  Words records_;
};

// Among the compiler's flags, this gives the prelude: --prelude=TEXT.
inline constexpr std::string_view kPreludeFlag = "--prelude=";

// And this says that one parameter is the same tensor as an earlier one: --same=EARLIER=LATER.
inline constexpr std::string_view kSameTensorFlag = "--same=";

// Without a prelude there, a kernel in OPERATOR/op_kernel gets the records that OPERATOR/op_host defines.
std::string prelude_for(const std::string& file, const std::vector<std::string>& flags);

// What to do about clang's error.
std::string hint_for(std::string_view error);

}  // namespace kw::ascend
