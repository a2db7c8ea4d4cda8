#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace kw {

Error Error::in(std::string_view context) const {
  return Error(fmt::format("{}: {}", context, what()), hint_);
}

void fail_errno(std::string_view action) {
  const int code = errno;
  fail("{}: {}", action, std::generic_category().message(code));
}

}  // namespace kw
