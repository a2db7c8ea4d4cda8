#pragma once

#include <string>
#include <vector>

#include "ascend/checker.h"
#include "model/report.h"

namespace kw::check {

struct CheckedKernel {
  ascend::Dialect dialect;
  ascend::KernelSummary summary;
  std::vector<std::string> chosen;  // "keys=256": the verdict holds for these
};

// A guess of ours at which the kernel goes wrong, and which no caller may make.
struct SetAside {
  std::vector<std::string> chosen;
  std::string message;
  Location location;
};

class Results final : public Payload {
 public:
  std::vector<CheckedKernel> kernels;
  std::size_t unread_files = 0;
  std::size_t unlaunched = 0;  // operators whose host code made no launch
  std::vector<SetAside> set_aside;
  std::vector<std::string> left_out;  // of an operator: "tiling key 3"
  std::vector<std::string> borrowed;  // files from elsewhere in its repository, which a search has found
  bool compiler_sync = true;

  // Those of which nothing could be examined, so that the job was not done.
  std::size_t unexamined_kernels() const;

  void write_json(JsonWriter& json) const override;
  void lay_out(Layout& page) const override;
  std::string summary() const override;
};

}  // namespace kw::check
