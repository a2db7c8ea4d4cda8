#pragma once

#include <string_view>

// Does what the softmax of tests/gpu/replay/edits.cu does, or the edit that `name` asks for.
// Returns the microseconds that it pretends to have taken.
float run_softmax(std::string_view name, unsigned blocks, void** arguments);
