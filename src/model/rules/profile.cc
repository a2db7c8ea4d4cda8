#include "model/rules/tables.h"

namespace kw {

Rules profile_rules() { return {}; }

}  // namespace kw
