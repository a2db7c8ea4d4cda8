#include "model/rules/tables.h"

namespace kw {

Rules explain_rules() { return {}; }

}  // namespace kw
