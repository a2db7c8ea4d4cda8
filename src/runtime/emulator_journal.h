// Reads what the emulated GPU writes while a program runs. emulator_protocol.h has the format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "runtime/emulation.h"

namespace kw::runtime {

class EmulatorJournal {
 public:
  // A place is the innermost line that is the user's own, and not in a header under `rocm_root`.
  EmulatorJournal(fs::path folder, fs::path rocm_root)
      : folder_(std::move(folder)), rocm_root_(std::move(rocm_root)) {}

  // Takes in what has been written since the last call.
  void read_new_lines(bool shows_progress);

  const std::string& product() const { return product_; }
  std::vector<EmulatedKernel> kernels() const;
  std::vector<Finding> findings() const;

 private:
  using Fields = std::vector<std::string_view>;

  struct Launches {
    EmulatedKernel totals;
    std::uint64_t unfinished_instructions = 0;
    std::uint64_t next_notice = 0;  // in seconds of the current launch
    std::uint64_t blocks_done = 0;
    std::string stands;  // empty while its blocks keep ending
    std::string stands_at;
  };

  void take(const Fields& fields, bool shows_progress);
  void show_progress(Launches& launches, const Fields& fields) const;
  std::string standing(const Launches& launches) const;

  fs::path folder_;
  fs::path rocm_root_;
  std::streamoff position_ = 0;
  std::string product_;
  std::map<std::string, Launches, std::less<>> launches_;
  std::vector<std::string> finding_lines_;
};

}  // namespace kw::runtime
