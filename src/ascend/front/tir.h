// TileLang-Ascend's printed TIR, from the kernel as written to the last pass.
#pragma once

#include "ascend/front/syntax.h"

namespace kw::ascend {

// Reads `text`, which is the unit's first file.
void read_tir(std::string_view text, TranslationUnit& unit);

}  // namespace kw::ascend
