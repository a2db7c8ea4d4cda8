#include "model/rule.h"

#include <algorithm>

#include "model/rules/tables.h"

namespace kw {

const std::vector<Rule>& all_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const Rules table :
         {check_rules(), compare_rules(), emulate_rules(), explain_rules(), inspect_rules(), latency_rules(),
          port_rules(), port_compat_rules(), port_ptx_rules(), profile_rules(), replay_rules(),
          threads_rules(), triage_rules()}) {
      all.insert(all.end(), table.begin(), table.end());
    }
    std::ranges::sort(all, {}, &Rule::id);
    return all;
  }();
  return rules;
}

const Rule* find_rule(std::string_view id) {
  const auto rule = std::ranges::lower_bound(all_rules(), id, {}, &Rule::id);
  return rule != all_rules().end() && rule->id == id ? &*rule : nullptr;
}

}  // namespace kw
