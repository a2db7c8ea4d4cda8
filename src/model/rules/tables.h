// The tables that make up the registry, one file each.
#pragma once

#include "model/rule.h"

namespace kw {

Rules check_rules();
Rules compare_rules();
Rules emulate_rules();
Rules explain_rules();
Rules inspect_rules();
Rules latency_rules();
Rules port_rules();
Rules port_compat_rules();
Rules port_ptx_rules();
Rules profile_rules();
Rules replay_rules();
Rules threads_rules();
Rules triage_rules();

}  // namespace kw
