// Printed TIR is compiled and run, at its source and as if every pass had run, for a GPU and for Ascend.
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/error.h"
#include "tir/values/compare.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kw::tir::values;
  const std::string_view text = kw::as_text({data, size});
  const bool is_early = text.find("T.region") != std::string_view::npos;
  const LoweringStage stage{text.find("ascend") != std::string_view::npos, is_early, is_early, is_early,
                            is_early};
  try {
    const FlatProgram program = compile(text, stage);
    Reference reference(program, {.enough_work = 20'000, .most_work = 400'000});
    if (!reference.run().fault) reference.compare(program);
  } catch (const kw::Error&) {
    return 0;
  }
  return 0;
}
