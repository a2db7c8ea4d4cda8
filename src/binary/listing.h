// How kernels appear in a report. `inspect` and `port --verify` both use this, so their JSON and tables are
// the same.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernel.h"
#include "model/layout.h"

namespace kw {
class Json;
class JsonWriter;
}  // namespace kw

namespace kw::binary {

// The block size that occupancy is worked out for. Without one, it is the best that each kernel allows.
using BlockThreads = std::optional<std::uint32_t>;

// Adds kernels[], globals[] and images[] to the open object.
void write_inventory(JsonWriter& json, const Inventory& inventory, BlockThreads block_threads = {});
void write_params(JsonWriter& json, const std::optional<std::vector<Param>>& params);

// Reads them back from a saved report, as far as `compare` needs them.
Inventory read_inventory(const Json& report);

// One row for each kernel. Columns that no kernel has a value for are left out.
block::Table kernel_table(std::span<const Kernel> kernels, BlockThreads block_threads = {},
                          Medium medium = Medium::terminal);

// An unknown value, or an empty text, shows as "-".
block::Cell count_cell(std::optional<std::uint64_t> count, Tone tone = Tone::plain);
block::Cell bytes_cell(std::optional<std::uint64_t> bytes, Tone tone = Tone::plain);
block::Cell text_cell(const std::string& text);
block::Cell spill_cell(const Kernel& kernel);
// Drops each column after the first that has only unknown values.
void drop_empty_columns(block::Table& table);

// "0:8 8:8 16:4": each offset and size.
std::string describe(const std::vector<Param>& params);
bool same_layout(const std::vector<Param>& a, const std::vector<Param>& b);

// "cubin", "ptx", "code-object": the word in JSON.
std::string_view to_string(ImageKind kind);
// "cubin", "PTX", "code object": the word in a sentence.
std::string_view noun_for(ImageKind kind);
std::string_view to_string(MemorySpace space);

// All of a kernel's spill traffic: stores and loads, its own and its callees'.
std::optional<std::uint64_t> spill_bytes(const Kernel& kernel);
// Whether it is known to spill. AMD's compiler says that much even where it gives no bytes.
bool spills(const Kernel& kernel);
// It has a stack frame, and nothing says what for.
bool may_spill(const Kernel& kernel);

// The demangled name of each kernel. A library has most names once for each architecture, so each distinct
// one is worked out only once.
class ReadableNames {
 public:
  explicit ReadableNames(std::span<const Kernel> kernels);

  const std::string& operator[](std::size_t kernel) const { return names_[name_of_kernel_[kernel]]; }
  // Equal for kernels with the same mangled name, and below id_limit().
  std::size_t id_of(std::size_t kernel) const { return name_of_kernel_[kernel]; }
  std::size_t id_limit() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
  std::vector<std::uint32_t> name_of_kernel_;
};

}  // namespace kw::binary
