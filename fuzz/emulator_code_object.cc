// The emulator's loader, and its decoder on whatever code the file holds.
#include "base/error.h"
#include "checks/findings.h"
#include "device/code_object.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kw::emulator;
  try {
    const CodeObject code({data, size}, kChips[1], {});
    if (const CodeSymbol* kernel = code.symbol("k.kd"); kernel != nullptr && kernel->is_kernel) {
      code.arguments_of(*kernel);
      const auto descriptor = read_as<KernelDescriptor>(std::bit_cast<const void*>(kernel->address));
      code.run_at(
          static_cast<u32>(kernel->address - code.base() + static_cast<u64>(descriptor.entry_offset)));
    }
  } catch (const kw::Error&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Fault&) {      // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
