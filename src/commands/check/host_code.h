// An operator's host code, loaded in kernwright-semantic for as long as there are questions to put to it.
#pragma once

#include <future>

#include "ascend/compiled/host_tiling.h"
#include "base/files.h"
#include "commands/check/check.h"
#include "commands/check/host_files.h"

namespace kw::check {

class HostCode {
 public:
  HostCode(const fs::path& folder, const HostFiles& files, const Options& options);

  const std::vector<ascend::host::Operator>& operators() const { return operators_; }
  ascend::host::Answer ask(const ascend::host::Question& question);

 private:
  struct Pipe {
    Pipe();

    Descriptor read;
    Descriptor write;
  };

  template <typename T>
  T next_answer();

  // They end in the reverse order: the child leaves when the questions close, and is then waited for.
  Pipe answers_;
  std::future<void> child_;
  Pipe questions_;
  std::vector<ascend::host::Operator> operators_;
};

}  // namespace kw::check
