// How busy a GPU's units and links were over a short interval, whatever ran in it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace kw {

// In the order of a run file's load record. The links' are bytes, and the others shares of the unit's peak.
enum class Gauge : std::uint8_t { sms, issue, dram, pcie_in, pcie_out, nvlink_in, nvlink_out, tensor, warps };
inline constexpr std::size_t kGauges = 9;

constexpr bool counts_bytes(Gauge gauge) { return gauge >= Gauge::pcie_in && gauge <= Gauge::nvlink_out; }

struct LoadSample {
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::uint16_t device = 0;             // into Run::devices
  std::array<float, kGauges> values{};  // NaN where the chip has no such counter

  [[nodiscard]] std::int64_t end_ns() const { return start_ns + duration_ns; }
  double operator[](Gauge gauge) const { return values.at(static_cast<std::size_t>(gauge)); }
};

}  // namespace kw
