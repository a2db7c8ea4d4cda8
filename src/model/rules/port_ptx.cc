#include "model/rules/tables.h"

namespace kw {
namespace {

constexpr Rule kRules[] = {
    {.id = "ptx.nvidia-only",
     .severity = Severity::error,
     .title = "This PTX needs hardware that AMD GPUs lack",
     .meaning = "wgmma, TMA, clusters, tcgen05 and textures have no counterpart on gfx942. The "
                "statement stays as it is, and no HIP compiler accepts it.",
     .cure = "If the source has a path for an older `__CUDA_ARCH__`, select it with `--cuda-arch`. Otherwise "
             "write what the finding suggests."},
    {.id = "ptx.unsupported",
     .severity = Severity::error,
     .title = "This PTX is not lowered",
     .meaning = "The statement was read, but an instruction, a modifier or a register in it has no C++ form. "
                "It stays as it is, and no HIP compiler accepts it.",
     .cure = "`kernwright ptx OPCODE` lists the forms that are lowered. Use one, or write the step in C++."},
    {.id = "ptx.syntax",
     .severity = Severity::error,
     .title = "An asm statement could not be read",
     .meaning = "Its PTX is malformed, or macros hide its text or its operands. It stays as it is.",
     .cure = "Correct the PTX, or write the statement out with plain string literals."},
    {.id = "ptx.differs",
     .severity = Severity::warning,
     .title = "This PTX is lowered, but means less on AMD",
     .meaning =
         "A barrier for part of a block is a counter in shared memory, and the two warps of a wavefront "
         "must reach it in the same branch. bar.red needs the whole block. `%smid` names a compute "
         "unit, but the numbers have gaps.",
     .cure = "Check that the code does not rely on the difference, then suppress the finding."},
};

}  // namespace

Rules port_ptx_rules() { return kRules; }

}  // namespace kw
