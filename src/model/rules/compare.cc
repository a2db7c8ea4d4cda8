#include "model/rules/tables.h"

namespace kw {

Rules compare_rules() { return {}; }

}  // namespace kw
