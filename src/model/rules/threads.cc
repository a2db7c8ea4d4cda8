#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "threads.program-failed",
     .severity = Severity::error,
     .title = "The program failed while its blocks were mapped",
     .meaning = "It exited with a status other than 0, or a signal ended it. The launches shown had finished "
                "by then.",
     .cure = "Run it alone, to see whether it fails without the probe too."},
    {.id = "threads.no-value",
     .severity = Severity::error,
     .title = "An expression has no value at this line",
     .meaning =
         "The debugger could not evaluate it. A name is unknown outside its scope and in code built without "
         "`-G`, and a variable's register may be reused after its last use.",
     .cure =
         "Build the kernel's file with `nvcc -G`, and stop at a line where the variable is still in use."},
    {.id = "threads.line-moved",
     .severity = Severity::note,
     .title = "The thread was stopped at another line",
     .meaning = "The line asked for has no instructions, so the debugger took the next one that has.",
     .cure = "Name a line with a statement. Optimised code has fewer such lines than code built with `-G`."},
};

}  // namespace

Rules threads_rules() { return kRules; }

}  // namespace kw
