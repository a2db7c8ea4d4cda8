// Both front ends and the engine behind them. Seed it with tests/fixtures/check/{cases,generated}. Each input
// in C++ starts clang, so TIR seeds alone are far quicker.
#include <string_view>

#include "ascend/checker.h"
#include "base/error.h"
#include "base/unicode.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const kw::ascend::CheckOptions options{.sizes = {{"A", 131072}, {"workspace", 32768}},
                                         .blocks = 2,
                                         .compiler_sync = size % 2 == 0,
                                         .footprints = true,
                                         .max_steps = 8000,
                                         .max_paths = 4};
  try {
    kw::ascend::check_kernels(kw::decode_text({reinterpret_cast<const char*>(data), size}), "kernel",
                              options);
  } catch (const kw::Error&) {  // NOLINT(bugprone-empty-catch): refusing the input is a right answer
  }
  return 0;
}
