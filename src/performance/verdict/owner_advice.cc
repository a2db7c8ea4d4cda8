#include "performance/verdict/owner_advice.h"

#include <cstdint>
#include <string>
#include <utility>

#include "base/text.h"
#include "model/kernel_owner.h"

namespace kw::verdict {
namespace {

bool lacks_work(Cause cause) { return cause == Cause::small_grid || cause == Cause::tail_wave; }

std::string for_triton(Cause cause) {
  if (lacks_work(cause))
    return "Launch more programs: use smaller tiles, or split the reduced axis among them.";
  if (cause == Cause::uncoalesced)
    return "Let the last axis of each `tl.load` and `tl.store` run over consecutive addresses, and say so "
           "with "
           "`tl.multiple_of` or a `tl.constexpr` stride.";
  if (cause == Cause::local_memory)
    return "Use smaller tiles or more `num_warps`, so that a tile fits in registers.";
  if (cause == Cause::atomics)
    return "Reduce within the tile with `tl.sum`, and make one atomic update for each program.";
  if (cause == Cause::small_blocks) return "Use a larger tile, with `num_warps` of 4 or 8.";
  if (cause == Cause::latency || cause == Cause::low_occupancy || cause == Cause::barrier)
    return "Pipeline the loads with `num_stages` of 3 or 4, and let `triton.autotune` choose it with "
           "`num_warps`.";
  return "Use larger tiles, so that each load serves more arithmetic, and let `triton.autotune` choose them "
         "with "
         "`num_warps` and `num_stages`.";
}

std::string for_framework(Cause cause) {
  if (lacks_work(cause) || cause == Cause::small_blocks)
    return "Give the operator more at once: batch its calls, or reduce along an axis that leaves more "
           "outputs.";
  if (cause == Cause::uncoalesced)
    return "Lay the tensor out so that the operator runs along its last, contiguous axis, and transpose it "
           "once, "
           "outside the loop.";
  if (cause == Cause::fp64)
    return "Keep the tensors in float32 or less. Arrays from NumPy are float64 unless converted.";
  if (cause == Cause::atomics)
    return "Sort or deduplicate the indices first, so that few updates meet at one address.";
  return "Fuse it with its neighbours through `torch.compile` or `jax.jit`, or use a narrower type.";
}

std::optional<std::string> change_for_owner(Cause cause, std::string_view kernel_name, bool in_triton) {
  // These are cured outside the kernel, whoever wrote it.
  for (const Cause outside :
       {Cause::insufficient_data, Cause::launch_bound, Cause::page_faults, Cause::debug_build}) {
    if (cause == outside) return std::nullopt;
  }
  switch (owner_of(kernel_name)) {
    case KernelOwner::matmul:
      return lacks_work(cause) ? "The product is too small or too narrow for the GPU: batch several into "
                                 "one, or raise the batch size."
                               : "The library chose this kernel for the shapes and type. Pad each dimension "
                                 "to a multiple of 64, "
                                 "or use a narrower type such as bfloat16 or FP8.";
    case KernelOwner::convolution:
      return "The library chose this kernel. Use `channels_last` with bfloat16 or float16, make the channels "
             "a "
             "multiple of 8, and set `torch.backends.cudnn.benchmark`.";
    case KernelOwner::attention:
      return "Try another back end with `torch.nn.attention.sdpa_kernel`, such as cuDNN's or FlashAttention. "
             "Heads of "
             "64 or 128 and `is_causal` in place of a mask allow the fastest.";
    case KernelOwner::compiler:
      return lacks_work(cause) || cause == Cause::uncoalesced || cause == Cause::fp64
                 ? for_framework(cause)
                 : "A compiler made this kernel. Let it tune, as with `mode=\"max-autotune\"`, keep shapes "
                   "fixed, or use a narrower type.";
    case KernelOwner::framework:
      return for_framework(cause);
    case KernelOwner::user:
      break;
  }
  const bool at_a_roof = cause == Cause::at_memory_roof || cause == Cause::at_compute_roof;
  if (!in_triton || at_a_roof || cause == Cause::fp64) return std::nullopt;
  return for_triton(cause);
}

}  // namespace

Advice advise_owner(Cause cause, const KernelProfile& kernel, const Facts& facts) {
  Advice advice = advise(cause, kernel, facts);
  if (auto change = change_for_owner(cause, kernel.name, kernel.in_triton))
    advice.change = std::move(*change);
  return advice;
}

std::optional<SlowPath> slow_path_of(std::string_view kernel_name, std::string_view operation,
                                     const RunDevice& device) {
  const KernelOwner owner = owner_of(kernel_name);
  if (operation == "aten::scaled_dot_product_attention" && owner != KernelOwner::attention) {
    return SlowPath{
        Cause::at_memory_roof,
        {5, 15},
        "Attention runs as separate products and a softmax, which write every score to memory.",
        "Give it bfloat16 or float16 with a head size that is a multiple of 8, so that a fused back end "
        "takes it. `torch.nn.attention.sdpa_kernel` says why one refuses."};
  }
  if (owner != KernelOwner::matmul) return std::nullopt;
  // TF32 came with sm_80.
  const std::int64_t sm =
      device.arch.starts_with("sm_") ? parse_integer(device.arch.substr(3)).value_or(0) : 0;
  const bool has_tf32 = sm >= 80;
  // Beside FP32, the tensor cores of the chips for data centres are several times as fast as the others'.
  const bool is_for_data_centres = sm == 80 || sm / 10 == 9 || sm / 10 == 10;
  if (has_tf32 && (contains(kernel_name, "sgemm") || contains(kernel_name, "_f32f32_f32f32_"))) {
    return SlowPath{Cause::at_compute_roof, is_for_data_centres ? Interval{4.5, 13.5} : Interval{1.3, 3.9},
                    "This product is in full float32, which leaves the tensor cores idle.",
                    "Allow TF32 with `torch.set_float32_matmul_precision(\"high\")`, or use bfloat16 through "
                    "`torch.autocast`."};
  }
  if (contains(kernel_name, "_align1>") || contains(kernel_name, "_align1E") ||
      contains(kernel_name, "_align2")) {
    return SlowPath{
        Cause::uncoalesced,
        {3, 9},
        "A dimension of this product is not a multiple of 8, so the library loads a few bytes at a time.",
        "Pad that dimension, such as the vocabulary, to a multiple of 64."};
  }
  return std::nullopt;
}

}  // namespace kw::verdict
