#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {"triage.crash", Severity::error, "The command crashed",
     "A signal ended the command or a process under it. The pass named is the one that had been entered and "
     "not left. An earlier pass may have made the IR that it could not bear.",
     "Read the innermost frames, and run `reproduce.py` from the bundle under a debugger."},
    {"triage.hang", Severity::error, "The command did not finish",
     "It was still running at `--timeout`. Its stacks were taken once, and then all its processes were "
     "ended.",
     "If it is only slow, raise `--timeout`. A hang on the device shows as a wait in the runtime: use "
     "`--lower-only` or `kernwright check`."},
    {"triage.exception", Severity::error, "The command failed",
     "It ended with an uncaught exception, or with a status other than 0.",
     "Read the message. If a pass is named, `reproduce.py` in the bundle raises it alone."},
    {"triage.failed-check", Severity::error, "One of the compiler's own checks failed",
     "An `ICHECK` found IR that the compiler does not expect: either the kernel is unsupported, or a pass is "
     "wrong.",
     "See whether a pass switch avoids it, and attach the bundle to a bug report."},
    {"triage.compile-error", Severity::error, "A compiler rejected the source",
     "nvcc, hipcc, bisheng or a host compiler reported an error. The report shows the source at that line.",
     "Edit a copy of the generated source and try it with `--aot` to learn what the generator should emit."},
    {"triage.wrong-code", Severity::error, "A pass made wrong code",
     "After the pass named, the kernel gives other values than its source on seeded inputs. Or it races, "
     "hangs, "
     "overruns a buffer, or breaks a rule of `check`, and its source does not.",
     "Read the IR diff. Rewrite the construct that the pass mishandles, or fix the pass and try it with "
     "`--fix`."},
    {"triage.kernel-fault", Severity::error, "The kernel is wrong as written",
     "The kernel races, uses memory that nothing wrote, or breaks a rule of `check`, and no pass is to "
     "blame: "
     "the fault is in the input, or in synchronisation that the compiler was not asked to add.",
     "Fix the kernel, or turn on the automatic synchronisation."},
    {"triage.baseline-departure", Severity::warning, "The IR departs from a good run's",
     "This is the first pass whose output differs from that in the `--baseline` bundle. A difference is not "
     "yet a fault, but lost precision or speed starts here or later.",
     "Read the diff, and the settings that changed."},
    {"triage.device-departure", Severity::warning, "The GPU gives other values, perhaps rightly",
     "On seeded inputs the compiled kernel differs from its source by more than rounding usually makes. But "
     "few "
     "elements differ, or only a little, or the kernel leaves its results to the device. Or it traps or "
     "hangs there, on sizes and indices that were made up.",
     "Compare the kernel with a reference on your own inputs."},
    {"triage.missing-wait", Severity::warning, "The kernel does not wait for TMA or wgmma",
     "The kernel starts a TMA copy or a wgmma itself, and uses the same shared memory again before it has "
     "waited. "
     "Its results are right only while the first operation happens to finish in time.",
     "Wait first: with `T.wait_wgmma`, `T.tma_store_wait`, or at the copy's barrier."},
    {"triage.loop-mismatch", Severity::warning, "Cube and Vector loop a different number of times",
     "TileLang-Ascend warned that \"Vec loop times is not enough\" (or Cube's), and moved the cross-core "
     "flags out of the loops that do not pair up. The warning can be harmless, and a real mismatch can go "
     "without it.",
     "Make the counts agree, or give each turn its own workspace slot."},
    {"triage.ignored-option", Severity::warning, "An option has no effect",
     "TileLang accepts the option and says nothing, but does not act on it here.",
     "The finding names what the option needs."},
    {"triage.stale-library", Severity::warning, "The native library is older than its sources",
     "A C++ file of the compiler was changed after the library that ran was built.",
     "Rebuild, and run again."},
    {"triage.environment", Severity::warning, "The environment points at another TileLang",
     "A variable names a folder that is missing, or one other than the TileLang that really loaded.",
     "Correct `TL_ROOT`, `PYTHONPATH`, `ASCEND_HOME_PATH` or `LD_LIBRARY_PATH`."},
    {"triage.child-crash", Severity::warning, "A process crashed, yet the command succeeded",
     "A Python process under the command died of a signal, and its parent went on.",
     "Give that process's own command to `triage`."},
    {"triage.aot-experiment", Severity::note, "The result of running an edited source",
     "`--aot` had TileLang compile and call an edited copy of its generated source. That locates the layer "
     "at fault. It is not a fix, since the compiler still generates the old source.",
     "Make the same change in the pass or the code generator, and try it with `--fix`."},
    {"triage.fix-rolled-back", Severity::error, "The patch was undone",
     "It did not build, was changed by the build, was not what the rerun loaded, or did not cure the failure "
     "in "
     "every rerun. The files are back byte for byte, and were rebuilt.",
     "Read the diagnosis of the rerun, and revise the patch."},
    {"triage.fix-not-applied", Severity::error, "The patch was not tried",
     "The failure did not reproduce often enough, the patch does not match the files, or it was not "
     "confirmed. No file "
     "changed.",
     "The finding says which."},
    {"triage.rebuild-failed", Severity::error, "The restored sources do not build",
     "After a patch was undone, the build failed, so the library may still hold the patch or be missing.",
     "Repair the build and run it by hand."},
    {"triage.build-changes-source", Severity::warning, "The build changes a file of the patch",
     "The file was restored, and then the build command wrote to it. It is generated, formatted or copied by "
     "the "
     "build, and no longer holds what it did before the trial.",
     "Patch what the file is made from, or give a `--build` that leaves it alone."},
    {"triage.edit-set-aside", Severity::warning, "An edit was saved beside its file",
     "A patched file was edited before the patch was undone. The original is back, and the edited version, "
     "patch and all, is in `FILE.kernwright-edited`.",
     "Take what you want from the copy, and delete it."},
};

}  // namespace

Rules triage_rules() { return kRules; }

}  // namespace kw
