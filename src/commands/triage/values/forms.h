// A kernel after each pass, ready to be run. A pass that leaves the text alone may still change what it
// means: once ThreadSync has run, a barrier that is missing is a fault. So it makes a form too.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/triage/failure.h"
#include "tir/values/program.h"

namespace kw::triage {

namespace values = tir::values;

struct Form {
  Culprit maker;  // no pass for the input
  std::string file;
  std::string host_file;  // once the host's function is packed or gone, where it last stood plainly
  values::LoweringStage stage;
};

struct LoadedForm {
  std::string text;
  std::string host_text;
  std::optional<values::FlatProgram> program;
  std::string trouble;  // why there is no program

  std::string_view line(std::uint32_t number) const;
};

class Forms {
 public:
  // `first` is what holds of the source, but for its guards.
  Forms(fs::path folder, const Lowering& lowering, values::LoweringStage first);

  std::size_t size() const { return forms_.size(); }
  const Form& operator[](std::size_t form) const { return forms_.at(form); }
  const LoadedForm& load(std::size_t form);
  // From now on, no form races with TMA or wgmma.
  void trust_engines();
  // The form that `pass` made, or left as it was.
  std::optional<std::size_t> after(std::string_view pass) const;
  // "the source", "tl.Simplify (run 2)".
  std::string name(std::size_t form) const;

 private:
  fs::path folder_;
  const Lowering& lowering_;
  std::vector<Form> forms_;
  std::vector<std::unique_ptr<LoadedForm>> loaded_;
};

}  // namespace kw::triage
