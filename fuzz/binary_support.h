// What a reader accepts goes on through occupancy, demangling, JSON and the table, which must hold for
// figures that no compiler would give.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/json_writer.h"
#include "binary/listing.h"
#include "binary/readers.h"

namespace kw::binary {

inline void present(const Inventory& inventory) {
  Output out;
  JsonWriter json(out);
  json.object([&] { write_inventory(json, inventory); });
  kernel_table(inventory.kernels);
}

// An Error is the right answer to most inputs.
template <typename Read>
int fuzz_reader(Read read) {
  try {
    ImageContents contents;
    read(contents);
    for (Kernel& kernel : contents.kernels) kernel.arch = contents.image.arch;
    present({{contents.image}, std::move(contents.kernels), std::move(contents.globals)});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

}  // namespace kw::binary
