// Turns a launch that an operator's host code has made into the options that check it.
#pragma once

#include "ascend/checker.h"
#include "ascend/compiled/host_tiling.h"
#include "ascend/compiled/prelude.h"
#include "commands/check/host_files.h"

namespace kw::check {

struct PreparedLaunch {
  std::string file;
  std::string text;
  ascend::CheckOptions engine;
  std::set<std::int64_t> tiling_keys;   // all that the kernel has code for
  std::vector<std::string> parameters;  // the kernel's own names for the arguments
};

// The files of an operator's op_kernel.
class KernelFiles {
 public:
  KernelFiles(fs::path folder, const HostFiles& host, Checkout& checkout, ascend::CheckOptions options);

  // Those that the compiler would have missed.
  const Includes& includes() const { return includes_; }

  PreparedLaunch launch_of(const ascend::host::Operator& op, const ascend::host::Trial& trial) const;

 private:
  fs::path file_of(const ascend::host::Operator& op, const ascend::host::Trial& trial) const;
  void add_type_macros(const ascend::host::Argument& tensor, std::vector<std::string>& flags) const;

  fs::path folder_;
  ascend::CheckOptions options_;
  std::vector<fs::path> sources_;  // the outermost first
  Includes includes_;
  std::string all_code_;
  ascend::TilingRecords records_;
};

}  // namespace kw::check
