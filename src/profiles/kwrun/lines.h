// The agent records where in the machine code warps waited, and the cubin's line table. This joins the two.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "binary/nvidia/line_table.h"
#include "model/run.h"

namespace kw::kwrun {

class SourceLines {
 public:
  // A table that is damaged gives no lines.
  void add_table(std::uint64_t module, std::string elf);

  // Its file is empty and its line 0 where the table has none. It has no reason and no samples yet.
  [[nodiscard]] StallSamples place(std::uint64_t module, std::string_view function,
                                   std::uint64_t offset) const;

 private:
  struct Table {
    std::string elf;
    binary::LineTables lines;  // views of `elf`
  };

  std::map<std::uint64_t, Table> tables_;
};

}  // namespace kw::kwrun
