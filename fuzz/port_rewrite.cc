// One file through every pass, as a port and as a check, and the same bytes as Python and as a stored state.
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "commands/port/rewrite/rewrite.h"
#include "commands/port/tree/state.h"

using namespace kw::port;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  Project project;
  project.survey("a.cu", kw::source::Tokens(text));
  for (const bool gate : {false, true})
    rewrite_file("a.cu", "a.cu", kw::source::Tokens(text), project, {.gate = gate});
  rewrite_file("a.py", "a.py", kw::source::Tokens(text), project, {});
  try {
    for (const auto& entry : parse_state(text).records)
      static_cast<void>(entry.second.merge_base(text, "a\n"));
  } catch (const kw::Error&) {
    return 0;
  }
  return 0;
}
