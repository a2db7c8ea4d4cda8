#pragma once

#include <string>

#include "cli/command.h"

namespace kw::cli {

std::string general_help();
std::string help_for(const Command& command);

// The pieces that the man page shares with --help.
std::string usage_of(const Command& command);  // "kernwright port [flags] SRC"
std::string spelling_of(const Flag& flag);     // "-o, --output DIR"
std::string description_of(const Flag& flag);  // its help, choices and default

}  // namespace kw::cli
