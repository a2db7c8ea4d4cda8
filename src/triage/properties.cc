#include "triage/diagnosis.h"

namespace kw::triage {

void examine_properties(Diagnosis& diagnosis) {
  if (!diagnosis.capture.trace.lowerings.empty())
    diagnosis.skipped.push_back({"wrong code", "no property is checked yet"});
}

std::optional<std::string> fault_in_generated_code(const std::string&, const std::string&) { return {}; }

}  // namespace kw::triage
