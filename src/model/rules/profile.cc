#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "profile.program-failed",
     .severity = Severity::error,
     .title = "The profiled program failed",
     .meaning =
         "It exited with a status other than 0, or a signal ended it. The report covers what ran until then.",
     .cure = "If it fails only under `profile`, try `--set none`, which replays nothing, and then narrow the "
             "replayed kernels with `--kernel`."},
    {.id = "profile.counters-denied",
     .severity = Severity::warning,
     .title = "The driver denied the hardware counters",
     .meaning =
         "By default only administrators may read them. The timeline is complete, but verdicts rest on "
         "launch shapes and resources alone.",
     .cure =
         "Add `--sudo`, or load the driver with `NVreg_RestrictProfilingToAdminUsers=0`. A container needs "
         "`--cap-add=SYS_ADMIN`, even for root."},
    {.id = "profile.cupti-taken",
     .severity = Severity::warning,
     .title = "Another profiler holds CUPTI",
     .meaning =
         "A process has room for one CUPTI client. `torch.profiler`, a debugger or another tracer had the "
         "place, or took it while the program ran, and the records went there.",
     .cure = "Switch the other tool off for this run, or give its trace to `kernwright explain`."},
    {.id = "profile.agent-failed",
     .severity = Severity::warning,
     .title = "The agent could not record everything",
     .meaning = "CUPTI was missing or returned an error. The program ran on, unrecorded or recorded in part.",
     .cure =
         "Set `KERNWRIGHT_CUPTI` to a `libcupti.so` that suits the driver. `KERNWRIGHT_AGENT_DEBUG=1` prints "
         "each step that the agent takes."},
    {.id = "profile.not-restored",
     .severity = Severity::error,
     .title = "GPU memory could not be put back after an extra run",
     .meaning = "`--lines` and the kernels of CUDA graphs are measured in an extra run, whose effects are "
                "then undone. "
                "Undoing failed, so the program may have computed wrong results.",
     .cure = "Do not use this run's results. If the program also fails alone, mend that first."},
    {.id = "profile.nothing-selected",
     .severity = Severity::warning,
     .title = "No launch was selected for counters",
     .meaning =
         "Kernels ran, but `--kernel` matched none of them or `--skip` passed over all that it matched.",
     .cure = "Take the name from the report's table of kernels, or lower `--skip`."},
    {.id = "profile.no-line-info",
     .severity = Severity::note,
     .title = "Stalls could not be given source lines",
     .meaning =
         "`--lines` sampled a kernel whose binary has no line table. Vendors' libraries never have one.",
     .cure = "Compile with `-lineinfo`, which does not change the code. Triton adds it by itself."},
};

}  // namespace

Rules profile_rules() { return kRules; }

}  // namespace kw
