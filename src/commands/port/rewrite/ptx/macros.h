// The macros through which an asm statement may be written.
#pragma once

#include "commands/port/rewrite/project.h"
#include "source/preprocessor/macros.h"

namespace kw::port::ptx {

using source::Arguments, source::Expander, source::Word, source::Words, source::WordSpan;
using source::parameter_names, source::to_string_literal, source::to_words;

// The distinct definitions that a file could see: its own if it has any, else the whole project's.
[[nodiscard]] std::vector<const Macro*> definitions(const Project& project, std::string_view file,
                                                    std::string_view name);

[[nodiscard]] Expander expander_for(const Project& project, std::string_view file,
                                    std::span<const std::string> unknowns = {});

}  // namespace kw::port::ptx
