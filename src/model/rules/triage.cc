#include "model/rules/tables.h"

namespace kw {

Rules triage_rules() { return {}; }

}  // namespace kw
