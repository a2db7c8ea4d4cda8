// Hazards that depend on what another unit defines or calls, settled from the answers about all of them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/json.h"

namespace kw::port {

class DeviceLinks {
 public:
  void add(const Json& answer);

  // Absent if it depends on a function that no unit shows.
  [[nodiscard]] std::optional<bool> is_real(const Json& hazard) const;

 private:
  struct Meetings {
    bool has_barrier = false;
    bool has_warp_call = false;
  };

  std::map<std::string, Meetings> exports_;  // By symbol.
  std::set<std::string> imports_;
};

}  // namespace kw::port
