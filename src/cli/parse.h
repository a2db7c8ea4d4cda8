#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace kw::cli {

// `words` are those after the command's name. With --help, the operands are not counted.
Arguments parse(const Command& command, std::vector<std::string> words);

}  // namespace kw::cli
