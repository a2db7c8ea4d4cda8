// Which SM ran each block. No trace or counter says, so the Sanitizer API patches a probe into the
// chosen kernel's machine code, and the blocks report it themselves.
#pragma once

namespace kw::agent {

void install_block_map();

}  // namespace kw::agent
