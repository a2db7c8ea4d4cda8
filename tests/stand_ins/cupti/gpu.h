#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Whether STAND_IN_FAULT names this way of going wrong.
bool has_fault(std::string_view name);

// For PM sampling. A kernel keeps all SMs busy for the first 60% of its time, and a tenth of them after that.
// PCIe brings in a byte each nanosecond.
void note_load(std::uint64_t start, std::uint64_t end);
double sampled_value(std::size_t sample, std::string_view metric);

// Replays a launch if counters are being collected, and says whether it did.
bool replay_for_counters(unsigned blocks, double nanoseconds);
