#include <gmock/gmock.h>

#include <atomic>
#include <csignal>

#include "base/bytes.h"
#include "base/decompress.h"
#include "base/error.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/process.h"

namespace kw {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Bytes, AReadPastTheEndIsAnError) {
  const ByteReader reader(as_bytes("abcd"));
  EXPECT_EQ(reader.at<std::uint16_t>(2), 0x6463);
  EXPECT_THROW(reader.at<std::uint16_t>(3), Error);
  EXPECT_THROW(reader.bytes_at(2, UINT64_MAX), Error);
  EXPECT_THROW(reader.string_at(0), Error);
}

TEST(Files, AnUnfinishedWriteLeavesTheOldContentAndNoDraft) {
  const TempDir folder;
  const fs::path path = folder.path() / "report";
  write_file(path, "old", fs::perms::owner_all);
  AtomicFile(path).write("half");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);

  write_file(path, "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST(Files, ErrorsNameTheCause) {
  const TempDir folder;
  write_file(folder.path() / "big", "12345");
  EXPECT_THAT([&] { read_file(folder.path()); }, ThrowsMessage<Error>(HasSubstr("folder")));
  EXPECT_THAT([&] { read_file(folder.path() / "absent"); }, ThrowsMessage<Error>(HasSubstr("absent")));
  EXPECT_THAT([&] { read_file(folder.path() / "big", 4); }, ThrowsMessage<Error>(HasSubstr("4 B")));
  EXPECT_THAT([] { write_file("/dev/full", "x"); }, ThrowsMessage<Error>(HasSubstr("No space")));
}

TEST(Files, ALinkDoesNotCountAsInside) {
  const TempDir folder;
  fs::create_directory(folder.path() / "in");
  fs::create_directory_symlink(folder.path(), folder.path() / "in/up");
  EXPECT_TRUE(is_inside(folder.path() / "in/new", folder.path() / "in"));
  EXPECT_FALSE(is_inside(folder.path() / "in/up/new", folder.path() / "in"));
  EXPECT_FALSE(is_inside(folder.path() / "inner", folder.path() / "in"));
}

TEST(Process, PassesMoreThanAPipeHolds) {
  const std::string text(1 << 20, 'x');
  EXPECT_EQ(run_program({.argv = {"cat"}, .input = text}).out, text);
}

TEST(Process, SaysHowItEnded) {
  EXPECT_EQ(run_program({.argv = {"sh", "-c", "exit 3"}}).exit_status, 3);
  EXPECT_EQ(run_program({.argv = {"sh", "-c", "kill -TERM $$"}}).signal, SIGTERM);
  EXPECT_TRUE(run_program({.argv = {"sh", "-c", "sleep 600 & wait"},
                           .own_group = true,
                           .timeout = std::chrono::milliseconds(50)})
                  .timed_out);
  EXPECT_THROW(run_program({.argv = {"/no/such/program"}}), Error);
}

TEST(Decompress, RefusesWhatIsCutOrTooLarge) {
  const std::string text(100000, 'k');
  const std::string packed = run_program({.argv = {"gzip"}, .input = text}).out;
  EXPECT_EQ(decompress(Codec::zlib, as_bytes(packed + packed), 1 << 20), text + text);
  EXPECT_THROW(decompress(Codec::zlib, as_bytes(packed), 99999), Error);
  EXPECT_THROW(decompress(Codec::zlib, as_bytes(packed).first(packed.size() / 2), 1 << 20), Error);
}

TEST(Parallel, DoesEachItemOnceAndPassesOnAnError) {
  std::atomic<std::size_t> sum = 0;
  parallel_for(1000, [&](std::size_t i) { sum += i; }, 4);
  EXPECT_EQ(sum, 499500);
  EXPECT_THROW(parallel_for(8, [](std::size_t i) { fail("item {}", i); }, 4), Error);
}

}  // namespace
}  // namespace kw
