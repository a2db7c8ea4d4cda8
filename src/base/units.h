// Numbers as a reader wants them: three figures and a unit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kw {

std::string format_count(std::uint64_t count);               // 1,234,567
std::string format_bytes(std::uint64_t bytes);               // 512 B, 48 KiB, 1.25 MiB
std::string format_duration(double nanoseconds);             // 850 ns, 12.3 us, 1.20 s
std::string format_percent(double fraction);                 // 0.171 gives 17.1%
std::string format_ratio(double ratio);                      // 3.51x
std::string format_number(double value);                     // 0.0123, 4.5, 128, 12,345
std::string format_si(double value, std::string_view unit);  // (3.35e12, "B/s") gives 3.35 TB/s

}  // namespace kw
