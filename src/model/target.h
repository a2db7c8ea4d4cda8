// The one table of architectures. Lane counts, SM limits and on-chip memory sizes live here and nowhere else.
//
// The names follow NVIDIA's words, so that one occupancy formula serves both GPU vendors. On AMD, a "warp" is
// a wavefront, a "block" is a workgroup, "shared memory" is LDS, and an "SM" is a compute unit (gfx9) or a
// workgroup processor (gfx10 and later).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kw {

enum class Vendor : std::uint8_t { nvidia, amd, ascend };

// "nvidia", "amd" or "ascend".
std::string_view to_string(Vendor vendor);

// What one SM can hold at a time.
struct SmLimits {
  std::uint32_t lanes = 32;      // threads in a warp; RDNA kernels may choose 64 instead
  std::uint32_t schedulers = 4;  // sub-partitions or SIMDs; each owns an equal share of the registers
  std::uint32_t max_warps = 0;
  std::uint32_t max_blocks = 0;
  std::uint32_t max_threads_per_block = 1024;
  std::uint32_t barriers = 0;  // hardware barriers that the resident blocks share

  std::uint32_t registers = 65536;  // 32-bit vector registers
  std::uint32_t max_registers_per_block = 65536;
  std::uint32_t max_registers_per_thread = 255;
  std::uint32_t register_granule = 256;  // a warp's registers come in multiples of this
  std::uint32_t scalar_registers = 0;    // per scheduler; 0 where they never limit occupancy

  std::uint32_t shared_bytes = 0;  // with the largest carve-out
  std::uint32_t max_shared_bytes_per_block = 0;
  std::uint32_t max_static_shared_bytes = 49152;  // a block that wants more must ask at run time
  std::uint32_t reserved_shared_bytes = 0;        // the driver's share of each block
  std::uint32_t shared_granule_bytes = 0;
  std::uint32_t shared_banks = 32;

  std::uint32_t max_threads() const { return max_warps * lanes; }
};

// The memories of one Ascend AI Core.
struct AscendCore {
  std::uint32_t ub_bytes = 0;  // for each vector core
  std::uint32_t l1_bytes = 0;
  std::uint32_t l0a_bytes = 0;
  std::uint32_t l0b_bytes = 0;
  std::uint32_t l0c_bytes = 0;
  std::uint32_t alignment_bytes = 32;
  std::uint32_t vector_cores_per_cube = 2;
  std::uint32_t simt_ub_bytes =
      0;  // what a SIMT kernel may divide between static and dynamic use; 0 without SIMT
};

struct Target {
  std::string_view name;  // "sm_90", "gfx942", "ascend-a2"
  Vendor vendor = Vendor::nvidia;
  std::string_view family;           // "Hopper", "CDNA 3", "A2"
  std::string_view products;         // "H100, H200"
  std::optional<SmLimits> sm;        // on every NVIDIA and AMD row
  std::optional<AscendCore> ascend;  // on every Ascend row
  std::string_view generic;          // AMD: the generic target whose code also runs here, if any
  bool integrated = false;           // shares its DRAM with the CPU, as a Jetson or an APU does
  std::string_view source;           // where the figures come from
};

std::span<const Target> all_targets();

// Looks an architecture up by any of its usual spellings, in either case: "sm_90a", "compute_90", "9.0",
// "gfx942:xnack-", "gfx11-generic" (its smallest member), "a2", "Ascend910B3", "910_93", "a5", "950".
// Gives null for one that is not in the table.
const Target* find_target(std::string_view name);

// Looks an NVIDIA architecture up by compute capability.
const Target* find_nvidia_target(int major, int minor);

// An NVIDIA architecture's name taken apart. It need not be in the table.
struct SmVersion {
  int number = 0;   // 90 for sm_90a
  char suffix = 0;  // 'a' (this chip only), 'f' (this family) or 0

  int major_version() const { return number / 10; }
  int minor_version() const { return number % 10; }
  std::string name(std::string_view prefix = "sm_") const;
  bool operator==(const SmVersion&) const = default;
};

// Reads "sm_90a", "sm90", "compute_90", "lto_90", "90" or "9.0".
std::optional<SmVersion> parse_sm_version(std::string_view name);

}  // namespace kw
