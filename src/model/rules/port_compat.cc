#include "model/rules/tables.h"

namespace kw {

Rules port_compat_rules() { return {}; }

}  // namespace kw
