#include "device.h"

extern "C" void start_tracing() { device_log("start"); }
extern "C" void stop_tracing() { device_log("stop"); }
