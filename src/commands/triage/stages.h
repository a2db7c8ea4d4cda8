// One kernel at each stage of its lowering, examined only when asked: a healthy kernel costs a look
// at its first and last forms, and the rest are read to find where a fault came in.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/triage/failure.h"
#include "commands/triage/footprint/footprint.h"

namespace kw::triage {

struct Stage {
  Culprit maker;  // no pass for the input
  std::string file;
};

struct Extent {
  std::string trouble;  // why the stage could not be read, if so
  Footprint footprint;
};

// By the rules of `check`, which are for Ascend.
struct Verdict {
  std::string trouble;
  std::vector<Finding> faults;
  std::vector<Skipped> skipped;
};

class Stages {
 public:
  // `lowering` has finished, and its IR is in `folder`.
  Stages(const fs::path& folder, const Lowering& lowering);

  const Lowering& lowering() const { return lowering_; }
  bool is_for_ascend() const { return dialect_.has_value(); }
  std::size_t size() const { return stages_.size(); }
  const Stage& operator[](std::size_t stage) const { return stages_.at(stage); }
  std::string text(std::size_t stage) const { return read_recorded(folder_, stages_.at(stage).file); }
  const Extent& extent(std::size_t stage);
  const Verdict& verdict(std::size_t stage);

  // The earliest stage that says in full what the kernel does. The others are held to it.
  std::size_t reference() const { return first_stage_after("tl.MaterializeKernelLaunch").value_or(0); }
  // The stages to hold to it, best first. The last may not tell: what a tensor map covers, or what a
  // pointer stands for, has by then moved to the host.
  std::vector<std::size_t> results() const;
  // The stage that `pass` made, or left as it was.
  std::optional<std::size_t> first_stage_after(std::string_view pass) const;
  // Why the generated source of an Ascend kernel is not among the stages, if it is not.
  const std::string& source_trouble() const { return source_trouble_; }
  const std::optional<tir::Signature>& signature() const { return signature_; }

 private:
  void find_signature();
  ascend::CheckResult check(std::size_t stage, ascend::CheckOptions options) const;
  Footprint footprint_by_check(std::size_t stage) const;
  std::string name_in_source(const std::string& tensor) const;
  bool is_before(std::size_t stage, std::string_view pass) const;

  const fs::path& folder_;
  const Lowering& lowering_;
  std::string source_;
  std::optional<ascend::Dialect> dialect_;
  std::vector<Stage> stages_;
  std::optional<tir::Signature> signature_;
  std::string signature_trouble_;
  std::string source_trouble_;
  std::shared_ptr<std::map<std::string, std::string>> compilations_ =
      std::make_shared<std::map<std::string, std::string>>();
  std::map<std::size_t, Extent> extents_;
  std::map<std::size_t, Verdict> verdicts_;
};

}  // namespace kw::triage
