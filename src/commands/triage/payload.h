#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/triage/diagnosis.h"
#include "commands/triage/fix/fix.h"
#include "model/report.h"

namespace kw::triage {

struct TriagePayload final : Payload {
  std::vector<std::string> command;
  std::optional<fs::path> bundle;
  std::optional<Diagnosis> diagnosis;  // none for --recover
  std::optional<FixResult> fix;
  std::vector<NextStep> next_steps;

  void write_json(JsonWriter& json) const override;  // payload_json.cc
  void lay_out(Layout& page) const override;         // payload_page.cc
  std::string summary() const override;
};

// "the patch was kept: it builds, and cures the failure".
std::string describe(const FixResult& fix);

// "crash", "wrong-code": the cause's rule without its prefix.
std::string_view class_of(const Finding& cause);

}  // namespace kw::triage
