#include "commands/triage/host_steps.h"

#include "base/text.h"

namespace kw::triage {

std::vector<bool> host_steps(const fs::path& folder, const Lowering& lowering) {
  std::vector<bool> on_host;
  bool is_split = false;
  const Step* last = nullptr;
  for (const Step& step : lowering.steps) {
    const bool splits = step.name.ends_with(".Filter");
    const bool takes_other_input = is_split && step.before.text != last->after.text;
    if ((splits || takes_other_input) && !step.after.text.empty()) {
      on_host.push_back(!contains(read_recorded(folder, step.after.text), "T.launch_thread"));
    } else {
      on_host.push_back(is_split && on_host.back());
    }
    is_split |= splits;
    last = &step;
  }
  return on_host;
}

}  // namespace kw::triage
