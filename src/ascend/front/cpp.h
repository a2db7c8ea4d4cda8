// TileLang's C++. clang parses it against the stand-in headers of kernwright/tilelang, and hands back the
// same small tree that TIR is read into. So one table of operations serves a kernel at every stage of its
// lowering.
#pragma once

#include <span>

#include "ascend/front/syntax.h"

namespace kw::ascend {

// Throws an Error with clang's first error, or with the way to install clang.
void read_cpp(TranslationUnit& unit, const CheckOptions& options);

// Starting clang costs more than parsing a kernel does, so this has a few processes parse all of `sources`
// that are TileLang's C++. It gives each source its CheckOptions::compilations, and leaves errors for
// read_cpp to throw.
std::vector<std::shared_ptr<Compilations>> parse_ahead(std::span<const SourceFile> sources,
                                                       const std::vector<std::string>& flags);

}  // namespace kw::ascend
