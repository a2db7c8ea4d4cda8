#include "model/target.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace kw {
namespace {

constexpr std::uint32_t kKiB = 1024;

constexpr std::string_view kNvidiaSource =
    "cuda_occupancy.h of CUDA 13.0; CUDA C++ Programming Guide, technical specifications per compute "
    "capability";
constexpr std::string_view kAmdSource = "LLVM's AMDGPU back end (AMDGPUBaseInfo.cpp, GCNProcessors.td)";
constexpr std::string_view kAscendSource =
    "second-hand quotations of CANN's platform_config/<SoC>.ini; tilelang-ascend for the 950's L0A and L0B";

struct NvidiaRow {
  std::string_view name, family, products;
  std::uint32_t warps, blocks, barriers, shared_kib, block_shared_kib;
};

// clang-format off
constexpr auto kNvidiaRows = std::to_array<NvidiaRow>({
    //                                             warps blocks barriers shared: SM, block
    {"sm_50",  "Maxwell",   "GTX 750 Ti, M10",           64, 32, 64,  64,  48},
    {"sm_52",  "Maxwell",   "GTX 980, M40",              64, 32, 64,  96,  48},
    {"sm_53",  "Maxwell",   "Jetson TX1, Jetson Nano",   64, 32, 64,  64,  48},
    {"sm_60",  "Pascal",    "P100",                      64, 32, 64,  64,  48},
    {"sm_61",  "Pascal",    "GTX 1080, P40",             64, 32, 64,  96,  48},
    {"sm_62",  "Pascal",    "Jetson TX2",                64, 32, 64,  64,  48},
    {"sm_70",  "Volta",     "V100",                      64, 32, 64,  96,  96},
    {"sm_72",  "Volta",     "Jetson Xavier",             64, 32, 64,  96,  96},
    {"sm_75",  "Turing",    "T4, RTX 20",                32, 16, 32,  64,  64},
    {"sm_80",  "Ampere",    "A100, A30",                 64, 32, 64, 164, 163},
    {"sm_86",  "Ampere",    "A10, A40, RTX 30",          48, 16, 16, 100,  99},
    {"sm_87",  "Ampere",    "Jetson Orin",               48, 16, 16, 164, 163},
    {"sm_88",  "Ampere",    "",                          48, 16, 16, 100,  99},
    {"sm_89",  "Ada",       "L4, L40, RTX 40",           48, 24, 24, 100,  99},
    {"sm_90",  "Hopper",    "H100, H200",                64, 32, 64, 228, 227},
    {"sm_100", "Blackwell", "B200, GB200",               64, 32, 64, 228, 227},
    {"sm_101", "Blackwell", "Jetson Thor (CUDA 12)",     48, 24, 24, 228, 227},
    {"sm_103", "Blackwell", "B300, GB300",               64, 32, 64, 228, 227},
    {"sm_110", "Blackwell", "Jetson Thor",               48, 24, 24, 228, 227},
    {"sm_120", "Blackwell", "RTX 50, RTX PRO 6000",      48, 24, 24, 100,  99},
    {"sm_121", "Blackwell", "DGX Spark",                 48, 24, 24, 100,  99},
});
// clang-format on

Target nvidia_target(const NvidiaRow& row) {
  const int number = parse_sm_version(row.name).value_or(SmVersion{}).number;
  SmLimits sm;
  sm.schedulers = number == 60 ? 2 : 4;
  sm.max_warps = row.warps;
  sm.max_blocks = row.blocks;
  sm.barriers = row.barriers;
  sm.max_registers_per_block = number == 53 || number == 62 ? 32768 : 65536;
  sm.shared_bytes = row.shared_kib * kKiB;
  sm.max_shared_bytes_per_block = row.block_shared_kib * kKiB;
  sm.reserved_shared_bytes = number >= 80 ? kKiB : 0;
  sm.shared_granule_bytes = number >= 80 ? 128 : 256;

  Target target;
  target.name = row.name;
  target.family = row.family;
  target.products = row.products;
  target.sm = sm;
  target.integrated = row.products.starts_with("Jetson") || number == 121;
  target.source = kNvidiaSource;
  return target;
}

// AMD chips come in a few shapes. Counts are for one SIMD, in wavefronts of the default size.
struct AmdShape {
  std::uint32_t lanes, waves, vgprs, max_vgprs, vgpr_granule, sgprs, barriers;
  std::uint32_t lds_kib, block_lds_kib, lds_granule, lds_banks;
};

// clang-format off
//                           lanes waves  VGPRs: all, lane, granule  SGPRs barriers  LDS: all, block, granule, banks
constexpr AmdShape kGcn       {64, 10,   256,  256,  4,   800, 16,    64,  64,  512, 32};
constexpr AmdShape kCdna2     {64,  8,   512,  512,  8,   800, 16,    64,  64,  512, 32};
constexpr AmdShape kCdna4     {64,  8,   512,  512,  8,   800, 16,   160, 160, 1280, 64};
constexpr AmdShape kRdna1     {32, 20,  1024,  256,  8,     0, 32,   128,  64,  512, 32};
constexpr AmdShape kRdna      {32, 16,  1024,  256, 16,     0, 32,   128,  64,  512, 32};
constexpr AmdShape kRdnaLarge {32, 16,  1536,  256, 24,     0, 32,   128,  64,  512, 32};
constexpr AmdShape kGfx125    {32, 16,  1024, 1024, 16,     0, 16,   320, 320, 2048, 64};
// clang-format on

struct AmdRow {
  std::string_view name, family, products, generic;
  AmdShape shape;
  bool integrated = false;
};

// Within a generic target, the first row is a smallest member.
// clang-format off
constexpr auto kAmdRows = std::to_array<AmdRow>({
    {"gfx803",  "GCN 4",    "RX 580, MI8",      "",                kGcn},
    {"gfx900",  "GCN 5",    "Vega 64, MI25",    "gfx9-generic",    kGcn},
    {"gfx902",  "GCN 5",    "Raven Ridge",      "gfx9-generic",    kGcn, true},
    {"gfx904",  "GCN 5",    "Vega 12",          "gfx9-generic",    kGcn},
    {"gfx906",  "GCN 5",    "Radeon VII, MI50", "gfx9-generic",    kGcn},
    {"gfx908",  "CDNA 1",   "MI100",            "",                kGcn},
    {"gfx909",  "GCN 5",    "Raven 2",          "gfx9-generic",    kGcn, true},
    {"gfx90a",  "CDNA 2",   "MI210, MI250X",    "",                kCdna2},
    {"gfx90c",  "GCN 5",    "Renoir",           "gfx9-generic",    kGcn, true},
    {"gfx940",  "CDNA 3",   "early MI300A",     "",                kCdna2, true},
    {"gfx941",  "CDNA 3",   "early MI300X",     "",                kCdna2},
    {"gfx942",  "CDNA 3",   "MI300X, MI325X",   "gfx9-4-generic",  kCdna2},
    {"gfx950",  "CDNA 4",   "MI350X, MI355X",   "gfx9-4-generic",  kCdna4},
    {"gfx1010", "RDNA 1",   "RX 5700",          "gfx10-1-generic", kRdna1},
    {"gfx1011", "RDNA 1",   "Radeon Pro V520",  "gfx10-1-generic", kRdna1},
    {"gfx1012", "RDNA 1",   "RX 5500",          "gfx10-1-generic", kRdna1},
    {"gfx1013", "RDNA 1",   "BC-250",           "gfx10-1-generic", kRdna1, true},
    {"gfx1030", "RDNA 2",   "RX 6800, RX 6900", "gfx10-3-generic", kRdna},
    {"gfx1031", "RDNA 2",   "RX 6700",          "gfx10-3-generic", kRdna},
    {"gfx1032", "RDNA 2",   "RX 6600",          "gfx10-3-generic", kRdna},
    {"gfx1033", "RDNA 2",   "Steam Deck",       "gfx10-3-generic", kRdna, true},
    {"gfx1034", "RDNA 2",   "RX 6500",          "gfx10-3-generic", kRdna},
    {"gfx1035", "RDNA 2",   "Radeon 680M",      "gfx10-3-generic", kRdna, true},
    {"gfx1036", "RDNA 2",   "Ryzen 7000",       "gfx10-3-generic", kRdna, true},
    {"gfx1102", "RDNA 3",   "RX 7600",          "gfx11-generic",   kRdna},
    {"gfx1100", "RDNA 3",   "RX 7900",          "gfx11-generic",   kRdnaLarge},
    {"gfx1101", "RDNA 3",   "RX 7800",          "gfx11-generic",   kRdnaLarge},
    {"gfx1103", "RDNA 3",   "Radeon 780M",      "gfx11-generic",   kRdna, true},
    {"gfx1150", "RDNA 3.5", "Radeon 890M",      "gfx11-generic",   kRdna, true},
    {"gfx1151", "RDNA 3.5", "Ryzen AI Max",     "gfx11-generic",   kRdnaLarge, true},
    {"gfx1152", "RDNA 3.5", "Radeon 860M",      "gfx11-generic",   kRdna, true},
    {"gfx1153", "RDNA 3.5", "",                 "gfx11-generic",   kRdna, true},
    {"gfx1200", "RDNA 4",   "RX 9060",          "gfx12-generic",   kRdnaLarge},
    {"gfx1201", "RDNA 4",   "RX 9070",          "gfx12-generic",   kRdnaLarge},
    {"gfx1250", "GFX12.5",  "",                 "",                kGfx125},
});
// clang-format on

Target amd_target(const AmdRow& row) {
  const AmdShape& shape = row.shape;
  SmLimits sm;
  sm.lanes = shape.lanes;
  sm.max_warps = shape.waves * sm.schedulers;
  sm.max_blocks = sm.max_warps;  // only barriers cap the number of workgroups
  sm.barriers = shape.barriers;
  sm.registers = shape.vgprs * shape.lanes * sm.schedulers;
  sm.max_registers_per_block = sm.registers;
  sm.max_registers_per_thread = shape.max_vgprs;
  sm.register_granule = shape.vgpr_granule * shape.lanes;
  sm.scalar_registers = shape.sgprs;
  sm.shared_bytes = shape.lds_kib * kKiB;
  sm.max_shared_bytes_per_block = shape.block_lds_kib * kKiB;
  sm.max_static_shared_bytes = sm.max_shared_bytes_per_block;
  sm.shared_granule_bytes = shape.lds_granule;
  sm.shared_banks = shape.lds_banks;

  Target target;
  target.name = row.name;
  target.vendor = Vendor::amd;
  target.family = row.family;
  target.products = row.products;
  target.sm = sm;
  target.generic = row.generic;
  target.integrated = row.integrated;
  target.source = kAmdSource;
  return target;
}

constexpr AscendCore kAscendA2{.ub_bytes = 192 * kKiB,
                               .l1_bytes = 512 * kKiB,
                               .l0a_bytes = 64 * kKiB,
                               .l0b_bytes = 64 * kKiB,
                               .l0c_bytes = 128 * kKiB};

// CANN's runtime gives a SIMT kernel 256 KiB of UB less 32 KiB of data cache.
constexpr AscendCore kAscend950{.ub_bytes = 248 * kKiB,
                                .l1_bytes = 512 * kKiB,
                                .l0a_bytes = 64 * kKiB,
                                .l0b_bytes = 64 * kKiB,
                                .l0c_bytes = 256 * kKiB,
                                .simt_ub_bytes = 224 * kKiB};

Target ascend_target(std::string_view name, std::string_view family, std::string_view products,
                     const AscendCore& core) {
  Target target;
  target.name = name;
  target.vendor = Vendor::ascend;
  target.family = family;
  target.products = products;
  target.ascend = core;
  target.source = kAscendSource;
  return target;
}

std::vector<Target> make_table() {
  std::vector<Target> table;
  table.reserve(kNvidiaRows.size() + kAmdRows.size() + 3);
  for (const NvidiaRow& row : kNvidiaRows) table.push_back(nvidia_target(row));
  for (const AmdRow& row : kAmdRows) table.push_back(amd_target(row));
  table.push_back(ascend_target("ascend-a2", "A2", "Ascend 910B", kAscendA2));
  table.push_back(ascend_target("ascend-a3", "A3", "Ascend 910_93 (910C)", kAscendA2));
  table.push_back(ascend_target("ascend-950", "A5", "Ascend 950", kAscend950));
  return table;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

bool drop_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// A SoC's name goes on after the part that fixes its core: Ascend910B3, Ascend910_9382, Ascend950PR.
std::string_view ascend_row_name(std::string_view name) {
  drop_prefix(name, "ascend");
  name.remove_prefix(std::min(name.find_first_not_of("-_ "), name.size()));
  if (name == "a2" || name.starts_with("910b")) return "ascend-a2";
  if (name == "a3" || name == "910c" || name.starts_with("910_93")) return "ascend-a3";
  if (name == "a5" || name.starts_with("950") || name.starts_with("910_95")) return "ascend-950";
  return {};
}

const Target* find_row(std::string_view Target::* column, std::string_view value) {
  const auto table = all_targets();
  const auto row = std::ranges::find(table, value, column);
  return value.empty() || row == table.end() ? nullptr : &*row;
}

}  // namespace

std::string_view to_string(Vendor vendor) {
  switch (vendor) {
    case Vendor::nvidia:
      return "nvidia";
    case Vendor::amd:
      return "amd";
    case Vendor::ascend:
      return "ascend";
  }
  return {};
}

std::span<const Target> all_targets() {
  static const std::vector<Target> table = make_table();
  return table;
}

const Target* find_target(std::string_view name) {
  const std::string lower = lower_case(name.substr(0, name.find(':')));
  if (lower.starts_with("gfx"))
    return find_row(lower.ends_with("-generic") ? &Target::generic : &Target::name, lower);
  if (const Target* ascend = find_row(&Target::name, ascend_row_name(lower))) return ascend;
  const auto version = parse_sm_version(lower);
  return version ? find_nvidia_target(version->major_version(), version->minor_version()) : nullptr;
}

const Target* find_nvidia_target(int major, int minor) {
  return find_row(&Target::name, "sm_" + std::to_string(major) + std::to_string(minor));
}

std::string SmVersion::name(std::string_view prefix) const {
  std::string text = std::string(prefix) + std::to_string(number);
  if (suffix != 0) text += suffix;
  return text;
}

std::optional<SmVersion> parse_sm_version(std::string_view name) {
  std::string lower = lower_case(name);
  if (const auto dot = lower.find('.'); dot != std::string::npos) lower.erase(dot, 1);
  std::string_view rest = lower;
  if (drop_prefix(rest, "sm") || drop_prefix(rest, "compute") || drop_prefix(rest, "lto"))
    drop_prefix(rest, "_");
  SmVersion version;
  if (rest.ends_with('a') || rest.ends_with('f')) {
    version.suffix = rest.back();
    rest.remove_suffix(1);
  }
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), version.number);
  if (error != std::errc{} || end != rest.data() + rest.size() || version.number < 10 || version.number > 299)
    return std::nullopt;
  return version;
}

}  // namespace kw
