// A kernel's identity, parameters and resources, from any vendor's binary or profile, with the globals and
// images that come with it. What a source does not state stays empty: an unknown value is never 0.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/target.h"

namespace kw {

enum class ParamKind : std::uint8_t { unknown, value, pointer };

// One parameter's place in the argument block.
struct Param {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  ParamKind kind = ParamKind::unknown;

  bool operator==(const Param&) const = default;
};

// Extents along x, y and z.
using Extent3 = std::array<std::uint32_t, 3>;

struct AmdResources {
  std::optional<std::uint32_t> scalar_registers;
  std::optional<std::uint32_t> accumulator_registers;  // already part of Kernel::registers
  std::optional<std::uint32_t> spilled_vector_registers;
  std::optional<std::uint32_t> spilled_scalar_registers;
  std::uint32_t lanes = 64;
};

struct AscendArgument {
  std::string role;  // "input", "output", "workspace", "tiling", ...
  std::optional<std::uint64_t> bytes;
  std::string name;  // from the sidecar, as is the type
  std::string type;
};

// An Ascend kernel has up to two halves: one for the cube core (AI Core) and one for the vector cores.
struct AscendResources {
  std::string kernel_type;  // "vector", "cube", "mixed-cube", ...; empty when the image does not say
  std::uint64_t cube_code_bytes = 0;
  std::uint64_t vector_code_bytes = 0;
  std::optional<std::array<std::uint16_t, 2>> task_ratio;  // cube, vector
  std::optional<std::uint64_t> tiling_key;
  std::optional<std::uint32_t> dynamic_ub_bytes;  // left for one block to ask for at launch
  std::optional<std::uint32_t> reserved_stack_bytes;
  std::optional<std::uint32_t> block_count;  // from the sidecar, where it is fixed
  std::string vector_mode;                   // "scalar", "simd", "simt" or "simd+simt"; may be empty
  std::vector<AscendArgument> arguments;
};

struct Kernel {
  std::string name;  // mangled, as a loader looks it up
  std::string arch;  // "sm_90a", "compute_80" (PTX), "gfx942", "ascend910b"
  Vendor vendor = Vendor::nvidia;
  std::optional<std::uint32_t> image;  // index into the images that were read with it

  std::optional<std::vector<Param>> params;  // the user's own, in order
  std::optional<std::uint32_t> param_bytes;  // the whole argument block
  std::optional<std::uint64_t> code_bytes;

  std::optional<std::uint32_t> registers;     // per thread
  std::optional<std::uint32_t> shared_bytes;  // static and as declared, without the driver's share; LDS or UB
  std::optional<std::uint32_t> stack_bytes;   // per thread
  bool dynamic_stack = false;                 // recursion or alloca may need more than stack_bytes
  std::optional<std::uint32_t> spill_store_bytes;  // in the kernel's own body, as `ptxas -v` counts them
  std::optional<std::uint32_t> spill_load_bytes;
  std::optional<std::uint32_t>
      callee_spill_bytes;  // stores plus loads, in its copies of functions that it calls
  std::optional<std::uint32_t> barriers;

  std::optional<std::uint32_t> max_threads;  // per block: __launch_bounds__
  std::optional<Extent3> required_block;
  std::optional<Extent3> cluster;
  std::optional<std::uint32_t> register_cap;

  std::optional<AmdResources> amd;
  std::optional<AscendResources> ascend;

  // Computed only on request.
  std::optional<std::uint64_t> code_hash;    // equal for kernels with the same code
  std::optional<std::uint64_t> owned_bytes;  // of its uncompressed image: code, constants, metadata and names
};

enum class MemorySpace : std::uint8_t { global, constant, managed };

// A variable that lives on the device.
struct Global {
  std::string name;
  std::string arch;
  std::uint64_t size_bytes = 0;
  std::optional<std::uint64_t> backed_bytes;  // set where the image holds fewer bytes than the symbol claims
  MemorySpace space = MemorySpace::global;
  std::optional<std::uint32_t> image;
};

enum class ImageKind : std::uint8_t { cubin, ptx, lto_ir, code_object, bitcode, ascend_elf, unknown };

// One piece of device code for one architecture: what a driver loads.
struct Image {
  ImageKind kind = ImageKind::unknown;
  Vendor vendor = Vendor::nvidia;
  std::string arch;
  std::string features;  // AMD: "sramecc+:xnack-"
  std::string version;   // of the format: "ABI 8", "PTX 9.0", "v5"
  std::string producer;  // the compiler, where the image names it

  std::string file;
  std::string member;        // its path inside an archive or wheel
  std::string section;       // the host section that holds it
  std::uint64_t offset = 0;  // in the member, or else in the file

  // Images with the same number are one translation unit built for several architectures (a fatbin or a
  // bundle). The driver picks one of them.
  std::uint32_t unit = 0;

  std::string compression;  // "zstd", "lz4", "zlib" or empty
  std::uint64_t stored_bytes = 0;
  std::uint64_t plain_bytes = 0;
  std::optional<std::uint64_t> device_bytes;  // Ascend: the part that is copied to the device
  std::optional<std::uint32_t> kernel_count;  // empty where the image was not opened

  bool shares_stream = false;  // compressed together with others, so stored_bytes is only its share
  bool relocatable = false;    // must be linked before it can be loaded
  bool hidden = false;    // outside the sections that the toolchain registers; the program loads it by itself
  bool leftover = false;  // relocatable code that was linked already; its kernels are not listed
  bool damaged = false;   // could not be read; a finding says why
};

// Everything that was read from some binaries.
struct Inventory {
  std::vector<Image> images;
  std::vector<Kernel> kernels;
  std::vector<Global> globals;
};

}  // namespace kw
