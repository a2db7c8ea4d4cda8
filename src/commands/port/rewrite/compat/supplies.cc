// Which support header gives which CUDA name.
#include <fmt/core.h>

#include "base/text.h"
#include "commands/port/rewrite/compat/dictionary.h"

namespace kw::port {
namespace {

// Each of the patterns with each of the words in place of its gap.
std::string each(std::string_view patterns, std::string_view words, std::string_view gap = "{}") {
  std::string names = " ";
  for (const std::string_view word : split_words(words)) names += replace_all(patterns, gap, word) + ' ';
  return names;
}

std::string simd_names() {
  const std::string orders = each("set{}s set{}u cmp{}s cmp{}u", "lt le gt ge");
  const std::string both = each("{}s {}u", "avg absdiff min max sad");
  return each("__v{}2 __v{}4",
              "add sub neg abs addss addus subss subus negss absss haddu seteq setne cmpeq cmpne" + orders +
                  both) +
         each(each("__vi{}3_@ __viadd{}_@ __vib{}_@", "max min"), "s32 u32 s16x2 u16x2", "@") +
         each(each("__vi{}_@_relu __vi{}3_@_relu __viadd{}_@_relu", "max min"), "s32 s16x2", "@") +
         "__dp4a __dp2a_lo __dp2a_hi";
}

std::string exact_half_names() {
  constexpr std::string_view kIntegers = "short ushort int uint ll ull";
  return each("__{}_rn __{}_rz __{}_rd __{}_ru", each("half2{} bfloat162{} {}2bfloat16", kIntegers)) +
         each("__{}2half_rz __{}2half_rd __{}2half_ru", kIntegers) +
         each("__half2{}_rz __bfloat162{}_rz", "char uchar") +
         each("__h{}_sat __h{}2_sat", "add sub mul fma") +
         each("__h{} __h{}2 __h{}_nan __h{}2_nan", "max min") +
         each("__h{}2 __hb{}2", "equ neu ltu leu gtu geu") +
         "__hisinf __hne __hne2 __hbne2 __hne2_mask __hgt2 __hisnan2";
}

std::string fp8_names() {
  return each("__nv_fp8{}_e4m3 __nv_fp8{}_e5m2 __nv_fp8{}_storage_t", "x2 x4") +
         each("__nv_cvt_{}_to_fp8 __nv_cvt_{}2_to_fp8x2", "float double halfraw bfloat16raw") +
         "__nv_fp8_e4m3 __nv_fp8_e5m2 __nv_fp8_storage_t __nv_fp8_interpretation_t __nv_saturation_t "
         "__NV_E4M3 __NV_E5M2 __NV_NOSAT __NV_SATFINITE __nv_cvt_fp8_to_halfraw __nv_cvt_fp8x2_to_halfraw2";
}

std::string tensor_map_names() {
  return each("CUtensorMap{}", "DataType Interleave Swizzle L2promotion FloatOOBfill") +
         each("CU_TENSOR_MAP_DATA_TYPE_{}",
              "UINT8 UINT16 UINT32 INT32 UINT64 INT64 FLOAT16 FLOAT32 FLOAT64 BFLOAT16 FLOAT32_FTZ TFLOAT32 "
              "TFLOAT32_FTZ 16U4_ALIGN8B 16U4_ALIGN16B 16U6_ALIGN16B") +
         each("CU_TENSOR_MAP_INTERLEAVE_{}", "NONE 16B 32B") +
         each("CU_TENSOR_MAP_SWIZZLE_{}",
              "NONE 32B 64B 128B 128B_ATOM_32B 128B_ATOM_32B_FLIP_8B 128B_ATOM_64B") +
         each("CU_TENSOR_MAP_L2_PROMOTION_{}", "NONE L2_64B L2_128B L2_256B") +
         each("CU_TENSOR_MAP_FLOAT_OOB_FILL_{}", "NONE NAN_REQUEST_ZERO_FMA") +
         each("cuTensorMapEncode{} PFN_cuTensorMapEncode{} PFN_cuTensorMapEncode{}_v12000", "Tiled Im2col") +
         "CUtensorMap CUtensorMap_st";
}

}  // namespace

std::vector<Supply> supplies() {
  using enum Supply::Spelling;
  return {
      {"kernwright/warp.h", Ours,
       each("__{} __{}_sync", "shfl shfl_up shfl_down shfl_xor ballot any all") +
           each("__reduce_{}_sync", "add min max and or xor") +
           "__uni_sync __match_any_sync __match_all_sync __activemask __syncwarp"},
      // CUDA has none of these, so projects write their own. HIP's span the wavefront.
      {"kernwright/base.h", Ours, "__lane_id __lanemask_lt __lanemask_gt __lanemask_eq"},
      {"kernwright/cache_hints.h", Same,
       "__ldg __ldca __ldcg __ldcs __ldlu __ldcv __stwb __stcg __stcs __stwt __isShared __isLocal "
       "__isGlobal" +
           each("__cvta_generic_to_{} __cvta_{}_to_generic", "shared global constant local")},
      {"kernwright/intrinsics.h", Same,
       "__trap __brkpt __nanosleep __tanhf __grid_constant__ atomicCAS atomicInc_system atomicDec_system" +
           each("atomic{}_block", "Add Sub Min Max Inc Dec And Or Xor Exch CAS")},
      {"kernwright/intrinsics.h", Ours,
       each("__f{}_rn __d{}_rn", "add sub mul") +
           "__fdiv_rn __frcp_rn __fsqrt_rn __frsqrt_rn __saturatef __popc __popcll "
           "__umul24 __fns __sad __ffs __ffsll __byte_perm"},
      {"kernwright/conversions.h", Ours,
       each("__{}_rn __{}_rz __{}_rd __{}_ru",
            "float2int float2uint float2ll float2ull double2int double2uint double2ll double2ull")},
      {"kernwright/half_exact.h", Ours, exact_half_names()},
      {"kernwright/intrinsics.h", OursOnly,
       "cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion"},
      {"kernwright/rounding.h", Same,
       each("__{}_rz __{}_rd __{}_ru", each("f{} d{}", "add sub mul div rcp sqrt") + "fma fmaf")},
      {"kernwright/nv_atomic.h", Same,
       each("__nv_atomic_{} __nv_atomic_{}_n", "load store exchange compare_exchange") +
           each("__nv_atomic_{} __nv_atomic_fetch_{}", "add sub and or xor min max") +
           each("__NV_ATOMIC_{}", "RELAXED CONSUME ACQUIRE RELEASE ACQ_REL SEQ_CST") +
           each("__NV_THREAD_SCOPE_{}", "THREAD BLOCK CLUSTER DEVICE SYSTEM") + "__nv_atomic_thread_fence"},
      {"kernwright/simd.h", Same, simd_names()},
      {"kernwright/fp8.h", OursOnly, fp8_names()},
      {"kernwright/fp4.h", OursOnly,
       each("__nv_{}_e2m1 __nv_{}_storage_t", "fp4 fp4x2 fp4x4") +
           each("__nv_cvt_{}_to_fp4 __nv_cvt_{}2_to_fp4x2", "float double halfraw") +
           "__nv_fp4_interpretation_t __NV_E2M1 __nv_cvt_fp4_to_halfraw __nv_cvt_fp4x2_to_halfraw2"},
      {"kernwright/copy.h", OursOnly, "__pipeline_memcpy_async __pipeline_commit __pipeline_wait_prior"},
      {"kernwright/libcu_ptx.h", Same, "__mbarrier_t __pipeline_arrive_on"},
      {"kernwright/runtime.h", OursOnly,
       "cudaGetDeviceProperties cudaDeviceGetAttribute cuDeviceGetAttribute cudaProfilerStart "
       "cudaProfilerStop cuProfilerStart "
       "cuProfilerStop cudaGraphicsResourceSetMapFlags cudaMemLocationTypeHost cudaGraphExecUpdateResultInfo "
       "cudaDeviceSetLimit cudaDeviceGetLimit cudaGetDriverEntryPointByVersion cudaDeviceReset "
       "cudaThreadExit" +
           each("cudaSharedmemCarveout{}", "Default MaxL1 MaxShared")},
      {"kernwright/runtime.h", Hip,
       "cudaFuncSetAttribute cudaFuncGetAttributes cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig "
       "cudaLaunchKernel cudaLaunchCooperativeKernel cudaHostGetDevicePointer cudaGraphInstantiate "
       "cudaMemPrefetchAsync cudaMemAdvise cudaGraphAddDependencies cudaGraphAddNode cudaGraphExecUpdate"},
      {"kernwright/driver.h", Hip, "cuCtxCreate"},
      {"kernwright/driver.h", OursOnly,
       "nvrtcCompileProgram CUctxCreateParams cuOccupancyMaxPotentialBlockSize"},
      {"kernwright/launch.h", OursOnly,
       each(
           "cudaLaunch{}",
           "Attribute Config_t KernelEx KernelExC AttributeIgnore AttributeProgrammaticStreamSerialization") +
           each("cudaStream{}", "AttrID AttrValue AttributeAccessPolicyWindow SetAttribute") +
           "CUlaunchAttribute cudaLimitPersistingL2CacheSize cudaCtxResetPersistingL2Cache"},
      {"kernwright/tensor_map.h", Same, tensor_map_names()},
      {"kernwright/hipblas.h", OursOnly,
       "cublasSetMathMode cublasGetCudartVersion cublasGetVersion cublasGetVersion_v2"},
      {"kernwright/hipblaslt.h", OursOnly, "cublasLtGetVersion CUBLASLT_MATMUL_DESC_SCALE_TYPE"},
      {"kernwright/nvtx.h", OursOnly,
       "nvtxEventAttributes_t nvtxMarkEx nvtxRangePushEx nvtxRangeStartEx NVTX_VERSION NVTX_COLOR_ARGB "
       "NVTX_MESSAGE_TYPE_ASCII NVTX_EVENT_ATTRIB_STRUCT_SIZE" +
           each("nvtxName{}A", "CudaStream CudaEvent CudaDevice OsThread Category")},
      {"kernwright/texture.h", Texture,
       each("tex{}",
            "1Dfetch 1D 2D 3D 1DLayered 2DLayered 1DLod 2DLod 3DLod 1DLayeredLod 2DLayeredLod Cubemap "
            "CubemapLayered") +
           each("surf{}read surf{}write", "1D 2D 3D 1DLayered 2DLayered Cubemap")},
      {"kernwright/array.h", Texture,
       each("cuda{}Object_t cudaCreate{}Object cudaDestroy{}Object", "Texture Surface") +
           each("cudaMemcpy{} cudaMemcpy{}Async", "2DToArray 2DFromArray 3D") +
           "cudaMallocArray cudaMalloc3DArray cudaFreeArray cudaMallocMipmappedArray cudaFreeMipmappedArray "
           "cudaGetMipmappedArrayLevel cudaArrayGetInfo cudaGetChannelDesc cudaMemcpyToArray "
           "cudaMemcpyFromArray cudaMemcpy2DArrayToArray CUtexObject CUsurfObject"},
  };
}

const std::string& pasted_names() {
  static const std::string lines = [] {
    std::string text;
    for (const Supply& supply : supplies()) {
      if (supply.spelling != Supply::Spelling::Ours || supply.header.ends_with("warp.h") ||
          supply.header.ends_with("base.h"))
        continue;
      for (const std::string_view name : split_words(supply.names))
        text += fmt::format("#define {} {}\n", name, our_spelling(name));
    }
    return text;
  }();
  return lines;
}

std::string our_spelling(std::string_view name) {
  constexpr NamePair kPrefixes[] = {
      {"__nv_", "kwr_"},
      {"__NV_", "KWR_"},
      {"__", "kwr_"},
      {"cuda", "kwr"},
      {"cu", "kwr"},
      {"nvrtc", "kwrtc"},
      {"nvtx", "kwrNvtx"},
      {"NVTX_", "KWR_NVTX_"},
      {"CUBLASLT_", "KWR_"},
      {"CUctx", "kwrCtx"},
      {"CUlaunch", "kwrLaunch"},
      {"CUtexObject", "kwrTextureObject_t"},
      {"CUsurfObject", "kwrSurfaceObject_t"},
  };
  for (const auto& [theirs, ours] : kPrefixes) {
    if (name.starts_with(theirs)) return fmt::format("{}{}", ours, name.substr(theirs.size()));
  }
  return fmt::format("kwr_{}", name);
}

}  // namespace kw::port
