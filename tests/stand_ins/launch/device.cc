#include "device.h"

#include <cstdio>
#include <cstdlib>

namespace {
long launches = 0;
long syncs = 0;
}  // namespace

int device_launch() {
  constexpr int kLaunchFailed = 719;
  static const char* const failing = std::getenv("STAND_IN_FAILING_LAUNCH");
  ++launches;
  return failing != nullptr && launches >= std::strtol(failing, nullptr, 10) ? kLaunchFailed : 0;
}

int device_synchronize() {
  ++syncs;
  return 0;
}

int device_log(const char* event) {
  const char* path = std::getenv("STAND_IN_LOG");
  if (std::FILE* log = path != nullptr ? std::fopen(path, "a") : nullptr) {
    std::fprintf(log, "%s %ld %ld\n", event, launches, syncs);
    std::fclose(log);
  }
  return 0;
}
