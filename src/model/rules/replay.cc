#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "capture.refused",
     .severity = Severity::warning,
     .title = "A launch cannot be replayed, so it was not saved",
     .meaning = "The kernel needs something that a capture does not hold, such as a texture, another GPU or "
                "the host, "
                "or its launch could not be made to run alone. The message gives the reason.",
     .cure = "Capture another launch or another kernel. The manual's page on `capture` lists the limits."},
    {.id = "capture.varies",
     .severity = Severity::warning,
     .title = "A kernel gives other results in each run",
     .meaning = "Two replays on the same inputs disagree by more than rounding. The kernel hands out places "
                "with atomics, "
                "reads a clock, or has a race. The launch was saved, and can be timed.",
     .cure =
         "If that is by design, leave the buffer out of the comparison with `replay --type BUFFER=ignore`."},
    {.id = "capture.program-failed",
     .severity = Severity::error,
     .title = "The program failed",
     .meaning =
         "It ended with a signal or a status other than 0. Launches that had ended by then were saved.",
     .cure = "Check that it runs by itself. If it fails only under `capture`, try `--whole`, which patches "
             "no kernel."},
    {.id = "replay.different",
     .severity = Severity::error,
     .title = "A kernel's results are wrong",
     .meaning = "An output differs by more than its type's tolerance or was not written, an input was "
                "changed, or memory "
                "was written that the original never touches. The message names the first such element.",
     .cure = "Mend the kernel. If it is meant to be less precise, say by how much with `--tolerance`."},
    {.id = "replay.failed",
     .severity = Severity::error,
     .title = "A kernel did not run to its end",
     .meaning = "It could not be launched, it touched memory that is not there, or it did not end in time.",
     .cure = "Check its launch shape and its indices. `--target gfx942` gives the source line of a wild "
             "access or a hang."},
    {.id = "replay.compile-error",
     .severity = Severity::error,
     .title = "The source does not compile",
     .meaning =
         "The compiler's first errors follow. In a sweep of which some variants compile, this is a warning.",
     .cure = "Mend the source, or add what its own build passes with `-I`, `-D` and `--nvcc-flag`."},
    {.id = "replay.unproved",
     .severity = Severity::error,
     .title = "The capture cannot tell a right kernel from a wrong one",
     .meaning = "The captured launch changed nothing or gives other results in each run, the sample of "
                "blocks is not "
                "enough, or the emulator lacks an instruction. The kernel may well be right.",
     .cure = "Capture a launch that does work, or follow the message."},
};

}  // namespace

Rules replay_rules() { return kRules; }

}  // namespace kw
