#include "commands/port/hazards/device_links.h"

namespace kw::port {

void DeviceLinks::add(const Json& answer) {
  for (const Json& symbol : answer["imports"].items()) imports_.insert(symbol.text().value_or(""));
  for (const Json& function : answer["exports"].items()) {
    Meetings& meetings = exports_[function["symbol"].text().value_or("")];
    meetings.has_barrier |= function["has_barrier"].boolean() == true;
    meetings.has_warp_call |= function["has_warp_call"].boolean() == true;
  }
}

std::optional<bool> DeviceLinks::is_real(const Json& hazard) const {
  if (const auto symbol = hazard["if_called"].text(); symbol && !imports_.contains(*symbol)) return false;
  const bool within_warp = hazard["within_warp"].boolean() == true;
  std::optional<bool> answer = true;
  for (const Json& symbol : hazard["callees"].items()) {
    const auto callee = exports_.find(symbol.text().value_or(""));
    if (callee == exports_.end()) {
      answer.reset();
    } else if (!callee->second.has_barrier && !(within_warp && callee->second.has_warp_call)) {
      return false;
    }
  }
  return answer;
}

}  // namespace kw::port
