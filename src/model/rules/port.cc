#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "port.syntax",
     .severity = Severity::error,
     .title = "A string, comment, bracket or #if is not closed",
     .meaning = "Tokens after the fault may have been misread, so part of the file may be left as CUDA. "
                "Other files are not affected.",
     .cure = "Mend the source and port again."},
    {.id = "port.not-ported",
     .severity = Severity::error,
     .title = "A file could not be rewritten",
     .meaning = "The rewrite of this file failed, and it was copied as it is. The fault is kernwright's.",
     .cure = "Port the file by hand, and report the message with the file."},
    {.id = "port.encoding",
     .severity = Severity::note,
     .title = "A source file is UTF-16 or UTF-32",
     .meaning = "HIP compilers refuse these encodings, so the port of the file is UTF-8. Every other "
                "encoding passes through byte for byte.",
     .cure = "Save the source as UTF-8."},
    {.id = "port.compile-error",
     .severity = Severity::error,
     .title = "A unit does not compile",
     .meaning = "The HIP compiler refused the port. The finding stands at the line of the port that is at "
                "fault or, for an error inside a library's header, at the line that led there. Up to five "
                "causes are listed for a unit.",
     .cure =
         "Edit the port and check it again with `kernwright port OUT --verify`. `--update` keeps the edit."},
    {.id = "port.missing-header",
     .severity = Severity::error,
     .title = "A header was not found",
     .meaning =
         "The compiler stops at the first missing header, so other errors may follow once it is found.",
     .cure = "Name its folder with `-I` (its headers are ported) or `--isystem` (they are used as they are), "
             "or install the ROCm library that it belongs to."},
    {.id = "port.unsupported-feature",
     .severity = Severity::error,
     .title = "The target lacks a feature that a unit uses",
     .meaning = "The compiler's error points to textures, launches from device code, clusters or TMA, which "
                "the target's hardware or HIP does not have.",
     .cure = "The finding says what to write in its place."},
    {.id = "port.leftover-cuda",
     .severity = Severity::error,
     .title = "CUDA is left in a HIP tree",
     .meaning = "A name, header or construct that `port` would rewrite is still there.",
     .cure = "Write what the finding suggests, or keep the code under `#ifdef __HIP_PLATFORM_NVIDIA__`."},
    {.id = "port.leftover-ptx",
     .severity = Severity::error,
     .title = "Inline PTX is left in a HIP tree",
     .meaning = "AMD's assembler cannot read PTX. A compiler misses it in a template that is never "
                "instantiated, and under `-fsyntax-only`.",
     .cure = "Run the file through `kernwright port`, which lowers PTX to C++."},
    {.id = "port.leftover-arch",
     .severity = Severity::error,
     .title = "__CUDA_ARCH__ is left in a HIP tree",
     .meaning = "HIP never defines it, so a body under `#if __CUDA_ARCH__ >= 800` compiles to an empty "
                "kernel with no warning.",
     .cure = "Use `KERNWRIGHT_CUDA_ARCH` from `<kernwright/arch.h>`, or `__HIP_DEVICE_COMPILE__`."},
    {.id = "port.lane-assumption",
     .severity = Severity::error,
     .title = "HIP code counts on 32 lanes",
     .meaning = "HIP's own votes and shuffles span the whole wavefront, which has 64 lanes on CDNA. A ballot "
                "kept in 32 bits drops half of them, and a shuffle with no width reads from the wrong half. "
                "Both compile cleanly.",
     .cure = "Use the 32-lane functions of `<kernwright/warp.h>`, or write the code for `warpSize` lanes "
             "throughout."},
    {.id = "port.block-size",
     .severity = Severity::warning,
     .title = "A block wastes part of a wavefront",
     .meaning = "A block's threads are packed into wavefronts, and the last one's spare lanes stay idle. "
                "Only the total counts: `dim3(32, 4)` is two whole wavefronts. A block of one thread is "
                "taken to be serial on purpose.",
     .cure = "Use a multiple of the wavefront, if the kernel does not depend on the block's size."},
    {.id = "port.lds-overflow",
     .severity = Severity::error,
     .title = "A block needs more shared memory than the target has",
     .meaning =
         "Static and dynamic shared memory together exceed the LDS that a block may have, 64 KiB on most AMD "
         "GPUs, so the launch fails. It is a warning where the source only asks for the amount.",
     .cure = "Use smaller tiles or fewer pipeline stages."},
    {.id = "port.lds-unknown",
     .severity = Severity::warning,
     .title = "A kernel asks for an unknown amount of shared memory",
     .meaning = "The source raises a kernel's limit on dynamic shared memory, which CUDA needs only above 48 "
                "KiB, and the amount is not a constant. It may well exceed the target's LDS.",
     .cure = "Compare it at run time with `hipDeviceAttributeMaxSharedMemoryPerBlock`."},
    {.id = "port.speed",
     .severity = Severity::note,
     .title = "A hot loop pays for being a port",
     .meaning = "At least a tenth of the loop's instructions are there only because the source was written "
                "for NVIDIA. "
                "They are counted in the compiled code, and the share of the peak is llvm-mca's model of one "
                "wavefront with no cache misses: neither is a time. The ten costliest kernels are reported, "
                "in order.",
     .cure = "The finding lists the lines that cost most, and says what to write there."},
    {.id = "port.spill",
     .severity = Severity::warning,
     .title = "A ported kernel spills registers",
     .meaning = "The compiled kernel keeps some vector registers in scratch memory. HIP reads the second "
                "number of `__launch_bounds__` as wavefronts per SIMD, not blocks per SM, and with no bounds "
                "it plans for 1,024 threads.",
     .cure = "State the real block size in `__launch_bounds__`, and drop or lower its second number."},
    {.id = "port.grid-size",
     .severity = Severity::error,
     .title = "A launch has 2^32 threads or more along one axis",
     .meaning = "AMD's dispatch packet counts the threads of each axis in 32 bits, so the launch fails.",
     .cure = "Launch fewer blocks and let each loop, or spread them over a second axis."},
    {.id = "port.warp-spin",
     .severity = Severity::error,
     .title = "A thread spins, waiting for another of its wavefront",
     .meaning = "The lanes of a wavefront run in lock step, so one that waits for another never lets it run. "
                "The port lets lanes take turns at a lock, gives each warp a wavefront, or schedules the "
                "lanes in software. The finding is then a note. Otherwise the unit does not build until the "
                "line is mended or silenced.",
     .cure = "Hand over with `__syncthreads()` or `__syncwarp()`, or keep the two sides in different groups "
             "of 64 threads."},
    {.id = "port.split-barrier",
     .severity = Severity::error,
     .title = "Threads meet at a barrier from different branches",
     .meaning = "NVIDIA's threads can wait for each other in different arms of an `if`. A wavefront takes "
                "the arms in turn, so some of its lanes pass the barrier before the others have reached it. "
                "The port gives each warp a wavefront, or schedules the lanes in software. The finding is "
                "then a note. Otherwise the unit does not build until the line is mended or silenced.",
     .cure = "Move the barrier out of the `if`, or give each arm whole groups of 64 threads."},
    {.id = "port.split-warp-call",
     .severity = Severity::error,
     .title = "Lanes meet at a shuffle or a vote from different branches",
     .meaning = "Since Volta, two `*_sync` calls with the same mask wait for each other, wherever they "
                "stand. A wavefront takes the branches in turn, so each call sees only the lanes of its own. "
                "Where it can, the port schedules the lanes in software, which is slow. The finding is then "
                "a note. Otherwise the unit does not build until the line is mended or silenced.",
     .cure = "Choose the operands in the branches, and make one call after them."},
    {.id = "port.undefined-value",
     .severity = Severity::error,
     .title = "NVIDIA defines a result that C++ and AMD do not",
     .meaning = "A shift may reach the width of its value, a float may not fit the integer that it becomes, "
                "or a variable may be read "
                "before it is set. The port repairs these where it can edit them. In code that was added to "
                "a port by hand, it is a warning.",
     .cure = "Bound the count or the value, or give the variable a first value."},
    {.id = "port.merge-conflict",
     .severity = Severity::error,
     .title = "A hand edit and a new port disagree",
     .meaning = "`--update` found that both changed the same lines, and left both versions between Git's "
                "markers. A file that cannot be merged by lines is kept as you edited it.",
     .cure = "Keep what is right, and delete the markers."},
    {.id = "port.build-failed",
     .severity = Severity::error,
     .title = "The project's own build failed",
     .meaning = "`port --build` runs the build in a copy of the tree to learn its units, and with `--verify` "
                "runs it "
                "again for AMD. If the first run stops early, the port lacks the units that it did not "
                "reach. In that "
                "run the programs with GPU code are hollow, so the command must not run them.",
     .cure = "Give one command that configures and builds a fresh checkout, and does no more."},
    {.id = "port.foreign-source",
     .severity = Severity::error,
     .title = "A file needs edits that a patch cannot make",
     .meaning = "A GPU unit reaches a file that needs more than new names. The build generates or downloads "
                "that file, "
                "or it lies outside the tree.",
     .cure =
         "Bring the file into the tree, or build with `kernwright build`, which ports whatever is compiled."},
    {.id = "port.stale",
     .severity = Severity::error,
     .title = "The AMD side of a tree is behind its CUDA side",
     .meaning = "The lines under `KERNWRIGHT_PORTED` and the folder `kernwright` are made from the CUDA "
                "source. They are "
                "not what a port would make of it now, so the AMD build may run old code.",
     .cure = "Port again with `--diff`, and apply the patch."},
    {.id = "port.other-target",
     .severity = Severity::error,
     .title = "A build folder was configured for another GPU",
     .meaning =
         "CMake and Meson remember the compiler that they were configured with, and each target has its own. "
         "So `kernwright build --target` does not change an existing build folder.",
     .cure = "Use one build folder for each target."},
    {.id = "port.orphan",
     .severity = Severity::warning,
     .title = "An edited file has lost its source",
     .meaning = "A file that the last port wrote is no longer in the source. It was not removed, because it "
                "was edited by hand.",
     .cure = "Delete it, or keep it as a file of your own."},
    {.id = "port.run-failed",
     .severity = Severity::error,
     .title = "A ported program failed",
     .meaning = "The port, or its twin on an NVIDIA GPU, did not link, exited with a status other than 0, "
                "crashed or timed out.",
     .cure = "Start from the end of its output, which the finding shows."},
    {.id = "port.run-differs",
     .severity = Severity::error,
     .title = "A twin printed something else than the original",
     .meaning = "The ported source was built with nvcc and run beside the original. Timings, and numbers "
                "that differ between runs of the original, are left out; everything else must be equal.",
     .cure =
         "Compare the two lines. A difference in the last digits can come from an approximate instruction."},
    {.id = "port.run-unproved",
     .severity = Severity::warning,
     .title = "A run proved nothing",
     .meaning = "The port launched no kernel, the original does not build or does not pass on this machine, "
                "or nvcc cannot build the twin. This says nothing about the port either way.",
     .cure = "Give the flags that it needs with `--nvcc-flag`, or its arguments after `--`."},
};

}  // namespace

Rules port_rules() { return kRules; }

}  // namespace kw
