// Whole files: host ELFs, archives and wheels, with all that they hold.
#include "binary/scan.h"
#include "binary_support.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kw::binary;
  return fuzz_reader([&](ImageContents& /*contents*/) {
    present(scan_bytes({data, size}, "input", {.weigh = Weigh::yes}).inventory);
  });
}
