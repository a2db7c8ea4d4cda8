#include "model/rules/tables.h"

namespace kw {

Rules threads_rules() { return {}; }

}  // namespace kw
