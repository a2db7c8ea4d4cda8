#include "profiles/agent/host_lines.h"

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/demangle.h"
#include "base/host.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "profiles/kwrun/format.h"

namespace kw {
namespace {

// After each address come two lines for the function that it is in, and two for each that this is inlined
// into: the name, and "file.cu:12 (discriminator 3)".
void add_records(const std::string& module, const std::set<std::uint64_t>& offsets, std::string_view printed,
                 std::string& records) {
  const std::vector<std::string_view> lines = split(printed, '\n');
  std::size_t at = 0;
  for (const std::uint64_t offset : offsets) {
    if (at >= lines.size() || !lines[at].starts_with("0x")) return;
    std::size_t end = ++at;
    while (end + 1 < lines.size() && !lines[end].starts_with("0x")) end += 2;
    kwrun::Record record(kwrun::RecordType::native_lines);
    record.text(module).number(offset).number((end - at) / 2);
    for (; at < end; at += 2) {
      const std::string_view place = lines[at + 1].substr(0, lines[at + 1].find(" (discriminator"));
      const std::size_t colon = place.rfind(':');
      const std::int64_t line = parse_integer(place.substr(colon + 1)).value_or(0);
      record.text(line > 0 ? place.substr(0, colon) : "").text(template_name(lines[at]));
      record.number(line > 0 && line <= UINT32_MAX ? static_cast<std::uint64_t>(line) : 0);
    }
    record.append_to(records);
  }
}

}  // namespace

std::string look_up_host_lines(const AddressesByModule& addresses) {
  if (addresses.empty()) return "";
  if (!find_program("addr2line")) {
    notice("the host's lines are left out, because addr2line is not installed; it is part of binutils");
    return "";
  }
  std::string records;
  for (const auto& [module, offsets] : addresses) {
    Program addr2line{.argv = {"addr2line", "--addresses", "--functions", "--inlines", "--exe=" + module},
                      .timeout = std::chrono::minutes(2)};
    for (const std::uint64_t offset : offsets) addr2line.input += fmt::format("{:x}\n", offset);
    add_records(module, offsets, run_program(addr2line).out, records);
  }
  return records.size() < kwrun::kMaxChunkBytes ? records : "";
}

}  // namespace kw
