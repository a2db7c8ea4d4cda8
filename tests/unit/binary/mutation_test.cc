// Seeded damage to real binaries. Most of its worth comes from running under ASan and UBSan.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "binary/listing.h"
#include "binary/scan.h"

namespace kw::binary {
namespace {

constexpr int kRounds = 400;

std::vector<std::uint8_t> damaged(const std::string& sound, std::mt19937& random) {
  std::vector<std::uint8_t> bytes(sound.begin(), sound.end());
  if (random() % 8 == 0) bytes.resize(1 + random() % bytes.size());
  for (unsigned left = 1 + random() % 4; left > 0; --left) {
    // Headers and tables are at the two ends.
    const std::size_t near_end = random() % std::min<std::size_t>(bytes.size(), 2048);
    const std::size_t places[] = {random() % bytes.size(), near_end, bytes.size() - 1 - near_end};
    const std::size_t at = places[random() % 3];
    const std::uint8_t values[] = {0, 0xFF, static_cast<std::uint8_t>(random())};
    const std::uint8_t value = values[random() % 3];
    std::fill_n(&bytes[at], std::min<std::size_t>(1 + random() % 2 * 7, bytes.size() - at), value);
  }
  bytes.shrink_to_fit();  // so that ASan sees a read just past the end
  return bytes;
}

class Mutation : public testing::TestWithParam<const char*> {};

TEST_P(Mutation, GivesAnErrorOrAConsistentReport) {
  const std::string sound = read_file(fs::path(KERNWRIGHT_FIXTURES) / "inspect" / GetParam());
  std::mt19937 random(sound.size());
  int noticed = 0;
  for (int round = 0; round < kRounds; ++round) {
    SCOPED_TRACE(round);
    const std::vector<std::uint8_t> bytes = damaged(sound, random);
    Scan scan;
    try {
      scan = scan_bytes(bytes, "input", {.weigh = Weigh::yes});
    } catch (const Error&) {
      ++noticed;
      continue;
    }
    noticed += scan.findings.empty() ? 0 : 1;
    for (const Finding& finding : scan.findings) ASSERT_TRUE(finding.location.offset);
    for (const Kernel& kernel : scan.inventory.kernels)
      ASSERT_FALSE(scan.inventory.images.at(*kernel.image).damaged);

    std::uint64_t accounted = 0;
    for (const Image& image : scan.inventory.images) accounted += image.stored_bytes;
    for (const auto& [content, size] : scan.other_bytes) accounted += size;
    if (!std::string_view(GetParam()).ends_with(".whl")) {
      ASSERT_EQ(accounted, bytes.size());
    }
    Output out;
    JsonWriter json(out);
    json.object([&] { write_inventory(json, scan.inventory); });
  }
  EXPECT_GT(noticed, kRounds / 20);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Mutation,
                         testing::Values("sm_80_abi7.cubin", "sm_90.cubin", "compute_80.ptx", "cuda.o",
                                         "lz4.fatbin", "gfx942_v5.hsaco", "hip.o", "ascend_add.o",
                                         "mixed.whl"));

}  // namespace
}  // namespace kw::binary
