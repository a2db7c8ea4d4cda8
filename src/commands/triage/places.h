// Where to look: the line of the user's kernel, and the source of the pass.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "commands/triage/trace.h"

namespace kw::triage {

// TileLang's IR keeps no line numbers. A statement of it, or of the generated source, is matched to the
// statement of the user's that names the same buffers. `text` is what `line` counts in. With no match, or
// no line, it is the line that opens the kernel.
Location kernel_line(const PassTrace& trace, const Lowering& lowering, std::string_view text = {},
                     std::uint32_t line = 0);

// Where the pass is defined, if the compiler's sources are at hand.
std::optional<Location> pass_source(const PassTrace& trace, const std::optional<fs::path>& tree,
                                    std::string_view pass);

// A wheel names its sources as they lay where it was built. This finds the installed copy, or else
// gives the path within the repository.
Location as_installed(const PassTrace& trace, const std::optional<fs::path>& tree, Location place);

}  // namespace kw::triage
