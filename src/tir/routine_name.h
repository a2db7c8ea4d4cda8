// TIR calls a routine of TileLang's C++ library by a string that holds its name and its template arguments.
#pragma once

#include <string_view>
#include <vector>

namespace kw::tir {

// "tl::AllReduce<tl::SumOp, 4, 1>::run" is the routine AllReduce of tl, with three template arguments.
struct RoutineName {
  explicit RoutineName(std::string_view text);

  std::string_view scope;  // the innermost namespace
  std::string_view name;
  std::vector<std::string_view> arguments;
};

}  // namespace kw::tir
