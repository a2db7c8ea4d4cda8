// The same bytes go to each of triage's readers: TIR, a patch, gdb's log and the hooks' log.
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/error.h"
#include "commands/triage/debugger.h"
#include "commands/triage/fix/patch.h"
#include "commands/triage/footprint/footprint.h"
#include "commands/triage/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kw::triage;
  const std::string_view text = kw::as_text({data, size});
  parse_debugger_log(text);
  parse_faulthandler(text);
  if (text.starts_with('{')) parse_trace(text);
  try {
    if (text.starts_with("--- ") || text.starts_with("diff ")) {
      for (const FilePatch& file : parse_patch(text)) apply_hunks("a\nb\r\n\nc", file.hunks);
    } else {
      footprint_of(text, kw::tir::signature_of(kw::tir::parse_functions(text), 10), 10'000);
    }
  } catch (const kw::Error&) {
    return 0;
  }
  return 0;
}
