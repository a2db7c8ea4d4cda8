#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "port.no-hip-name",
     .severity = Severity::error,
     .title = "A CUDA name has no equal in HIP",
     .meaning = "NVIDIA's headers declare this name, and neither the headers of ROCm 7.2 nor the support "
                "headers have a counterpart. It is left as it was, so the file will not compile.",
     .cure = "Rewrite the use by hand. A newer ROCm may have added the name."},
    {.id = "port.no-hip-header",
     .severity = Severity::error,
     .title = "An NVIDIA library has no drop-in equal",
     .meaning = "The header belongs to a library such as cuDNN, NPP or CUPTI, whose AMD counterpart has "
                "another API. It is only a note where the file tests for it with `__has_include`.",
     .cure = "Move to the library that the finding names, or build without this feature."},
    {.id = "port.nvidia-hardware",
     .severity = Severity::error,
     .title = "The code needs hardware that the target lacks",
     .meaning = "Clusters, TMA, launches from the device, cuBLASLt's fp8 before gfx950, and textures shared "
                "with a graphics API cannot be "
                "built from what an AMD compute GPU has.",
     .cure = "Write what the finding suggests, or put the code under `#if __CUDA_ARCH__ >= 900` with an "
             "`#else` branch that does without."},
    {.id = "port.older-path",
     .severity = Severity::note,
     .title = "The port takes the source's older path",
     .meaning = "A port stands for `__CUDA_ARCH__` 900. Where that path needs hardware that AMD lacks, the "
                "whole tree takes the newest path that needs less. The value is in `kernwright/arch.h`.",
     .cure = "Nothing, or choose another path with `--cuda-arch`."},
    {.id = "port.no-older-path",
     .severity = Severity::error,
     .title = "Work is switched off, and nothing takes its place",
     .meaning =
         "A branch that needs NVIDIA's hardware is off for the chosen `__CUDA_ARCH__`, and the function "
         "has no other branch that does the work. It would compile, and silently do nothing.",
     .cure = "Add an `#else` branch."},
    {.id = "port.empty-path",
     .severity = Severity::warning,
     .title = "A body is empty for the chosen architecture",
     .meaning = "All the code between a pair of braces is under a test of `__CUDA_ARCH__` that fails.",
     .cure = "Add an `#else` branch, or choose another path with `--cuda-arch`."},
    {.id = "port.own-hip-branch",
     .severity = Severity::note,
     .title = "The source's own HIP branches stay off",
     .meaning = "A port means what the CUDA build means. Branches under `__HIPCC__` and its kin often assume "
                "64 lanes, and would be wrong beside ported code that has 32, so their macros are renamed.",
     .cure = "Nothing. If the project's own HIP build works, you may not need a port."},
    {.id = "port.software-texture",
     .severity = Severity::note,
     .title = "A texture is read in software",
     .meaning =
         "gfx942 and gfx950 have no texture unit. Addressing and filtering are done by "
         "`kernwright/texture.h`, which is slower, and a filtered value can differ in its last digits.",
     .cure = "Where the kernel needs no filtering or clamping, read through a pointer."},
    {.id = "port.warp-stripes",
     .severity = Severity::warning,
     .title = "A warp-striped layout changes its width",
     .meaning = "This part of hipCUB takes a warp's stripe to be as wide as the wavefront. CUB's has 32 "
                "lanes, and so "
                "have those of the ported loads, stores and exchanges.",
     .cure = "Check every index that is computed from the layout, or use a blocked one."},
    {.id = "port.random-sequence",
     .severity = Severity::warning,
     .title = "The random numbers will differ",
     .meaning = "hipRAND has cuRAND's generators and distributions, but does not promise the same sequence "
                "from the same seed.",
     .cure = "Compare results by their statistics, and record new reference values."},
    {.id = "port.run-time-code",
     .severity = Severity::warning,
     .title = "Code is compiled or loaded at run time",
     .meaning = "CUDA that stands whole in one string of C++ or Python is ported, but no compiler examines "
                "its hazards. "
                "Source that is put together from pieces is not ported, and neither is PTX or a cubin.",
     .cure = "Keep the source in a file so that it is ported too, and build modules with `hipcc --genco`."},
};

}  // namespace

Rules port_compat_rules() { return kRules; }

}  // namespace kw
