// kernwright check: can this Ascend kernel hang, race or overrun?
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ascend/checker.h"
#include "model/report.h"

namespace kw::check {

struct Options {
  std::vector<std::string> files;
  std::optional<std::string> tir;       // gives the sizes of tensors
  std::optional<std::string> database;  // a compile_commands.json
  bool chooses_values = true;           // for symbolic dimensions that have none
  ascend::CheckOptions engine;

  // For an operator's folder.
  bool runs_host = false;
  std::vector<std::string> host_sources;  // beyond those of its op_host
  std::vector<std::pair<std::string, std::vector<std::int64_t>>> shapes;
  std::vector<std::pair<std::string, std::string>> words;  // the values of text attributes
};

// As UTF-8, without what copying from a terminal or a page leaves in it.
std::string read_source(const std::string& file);

Report run(const Options& options);

}  // namespace kw::check
