// Hand-written Ascend C. clang compiles it against the stand-in headers of semantic/ascend/include, once for
// the Vector cores and once for Cube, as bisheng does. The checker then runs the bytecode.
#pragma once

#include <array>

#include "ascend/compiled/bytecode.h"
#include "ascend/front/syntax.h"

namespace kw::ascend {

// The code of one kind of core.
struct Code {
  bytecode::Module module;
  std::vector<std::uint32_t> files;  // for each of the module's, its index in TranslationUnit::files
  bool reads_tiling = false;         // it has GET_TILING_DATA
};

struct CompiledKernels {
  // One way to start a kernel. There is one for each of the program's functions.
  struct Entry {
    std::string kernel;
    std::optional<std::int64_t> tiling_key;
    bytecode::HostLaunch launch;
  };

  Code vector;
  Code cube;  // is empty if no kernel has a Cube core
  std::vector<Entry> entries;
  std::set<std::int64_t> tiling_keys;  // all that the kernels have code for
};

// Whether `text` is Ascend C that no generator of ours is known to print.
bool is_handwritten(std::string_view text);

// Throws an Error with clang's first error.
TranslationUnit compile_kernels(std::string_view text, const std::string& file, const CheckOptions& options);

}  // namespace kw::ascend
