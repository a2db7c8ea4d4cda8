#include "model/rules/tables.h"

namespace kw {

Rules port_rules() { return {}; }

}  // namespace kw
