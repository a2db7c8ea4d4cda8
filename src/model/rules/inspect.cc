#include "model/rules/tables.h"

namespace kw {

Rules inspect_rules() { return {}; }

}  // namespace kw
