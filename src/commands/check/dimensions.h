// Checks a TileLang kernel whose symbolic dimensions, scalar parameters or steering tensors have no values.
#pragma once

#include "commands/check/steering.h"

namespace kw::check {

// `check` is given the values, and takes the sizes of tensors from them. `text` is the kernel's.
Checked check_with_chosen_values(std::string_view text, const ascend::CheckOptions& options,
                                 const Steering::Check& check);

}  // namespace kw::check
