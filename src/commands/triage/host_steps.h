// Late in a lowering the module is split, and each later pass works on the host's half or on the device's.
// The device's passes come first. Where TileLang also generates the host's code, the host's follow them.
#pragma once

#include <vector>

#include "commands/triage/trace.h"

namespace kw::triage {

// By step: whether it works on the host's half.
std::vector<bool> host_steps(const fs::path& folder, const Lowering& lowering);

}  // namespace kw::triage
