#include "model/rules/tables.h"

namespace kw {

Rules port_ptx_rules() { return {}; }

}  // namespace kw
