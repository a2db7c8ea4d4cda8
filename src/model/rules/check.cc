#include "model/rules/tables.h"

namespace kw {

Rules check_rules() { return {}; }

}  // namespace kw
