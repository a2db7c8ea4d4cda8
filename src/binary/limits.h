// What a binary may claim before we refuse it. docs/inspect.md states the same figures.
#pragma once

#include <cstdint>

namespace kw::binary {

constexpr std::uint64_t kGiB = std::uint64_t{1} << 30;

// Once decompressed. The largest cubin seen in a real library has 134 MB.
constexpr std::uint64_t kMaxImageBytes = kGiB;
// A member of a wheel, or a compressed bundle with all its architectures.
constexpr std::uint64_t kMaxUnpackedBytes = 8 * kGiB;
// A file of no known kind, such as a memory dump, which can only be searched from end to end.
constexpr std::uint64_t kMaxUnknownBytes = 4 * kGiB;
// All that one input file expands to. Real libraries stay below 15 times their size.
constexpr std::uint64_t expansion_allowed(std::uint64_t file_bytes) { return kGiB + 200 * file_bytes; }

constexpr int kMaxArchiveDepth = 4;
constexpr int kMaxMetadataDepth = 32;
constexpr std::uint64_t kMaxBundleEntries = 4096;
// Signatures in one section that lead nowhere. Each may cost a pass over the section.
constexpr int kMaxFalseStarts = 256;

}  // namespace kw::binary
