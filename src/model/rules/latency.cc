#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "latency.unsteady",
     .severity = Severity::warning,
     .title = "The repeats disagree",
     .meaning = "The slowest repeat took over 20% longer than the fastest. Something else was using the CPU "
                "or the GPU, or clocks were still rising, so the mean is a poor guide.",
     .cure = "Stop other work, pin the process with `taskset`, and raise `--warm` or `--iter`."},
    {.id = "latency.traced",
     .severity = Severity::note,
     .title = "A tracer is attached",
     .meaning = "A profiler or tracing library adds its own work to each launch, and the figures include it.",
     .cure = "Run once with it and once without, and `compare` the two to get the tracer's cost."},
    {.id = "latency.driver-api",
     .severity = Severity::note,
     .title = "Measured through the driver API",
     .meaning = "No CUDA runtime library that works with this driver was found. The driver API skips the "
                "runtime's own work, so its figure is a little lower than what `kernel<<<...>>>()` costs.",
     .cure = "Put the toolkit's `lib64` folder on `LD_LIBRARY_PATH`, or set `CUDA_HOME`."},
};

}  // namespace

Rules latency_rules() { return kRules; }

}  // namespace kw
