// No mutation would get past a checksum, so the input also becomes the description of an intact launch, whose
// memory is the input again.
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/error.h"
#include "captures/comparison.h"
#include "captures/decode.h"
#include "captures/kwcap.h"
#include "captures/perturbation.h"
#include "captures/sweep.h"

namespace {

using namespace kw;
using namespace kw::captures;

constexpr std::uint64_t kMostBytes = 64 << 10;

void use(Bytes file) {
  const Capture capture(file);
  const SavedLaunch& launch = capture.launches().front();
  if (launch.saved_bytes() > kMostBytes) return;
  const Memory memory = capture.memory(0);
  const std::vector<Buffer> buffers = find_buffers(launch, memory);
  const Plane changed = Plane::copy_of(memory.before.bytes());
  Expectation expected{buffers, memory, memory.before, memory.after, {}};
  for (const Buffer& buffer : buffers) expected.tolerances.push_back(buffer.type->tolerance);
  for (const Perturbation kind : kPerturbations) {
    if (!perturb(kind, 1, launch, buffers, memory, {}, changed)) continue;
    overflows(buffers, memory, memory.before, changed);
    expected.outliers = is_rough(kind) ? std::optional(0.1) : std::nullopt;
    compare(expected, changed);
  }
}

void use_as_description(Bytes input) {
  const auto launch = decoded<SavedLaunch>(input);
  const std::uint64_t size =
      launch.saved_bytes() <= kMostBytes ? launch.saved_bytes() / kPageBytes * kPageBytes : 0;
  const auto plane = [&](std::uint64_t bytes, std::size_t step) {
    Plane made(bytes);
    for (std::size_t i = 0; i < bytes; ++i) made.data()[i] = input[i * step % input.size()];
    return made;
  };
  const std::uint64_t mask = launch.is_traced ? size / 8 : 0;
  std::string file;
  CaptureWriter writer([&](std::string_view bytes) { file += bytes; });
  writer.add(launch, "", {plane(size, 1), plane(size, 3), plane(mask, 5), plane(mask, 7)});
  writer.finish();
  use(as_bytes(file));
}

void use_as_flags(Bytes input) {
  const std::string text(as_text(input));
  shape_for({.grid = text}, {}, {{1, 1, 1}, {1, 1, 1}});
  variants_of({text});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const auto attempt : {use, use_as_description, use_as_flags}) {
    try {
      attempt({data, size});
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
