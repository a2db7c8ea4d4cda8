#include "commands/port/rewrite/compat/headers.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/rewrite/names.h"

namespace kw::port {
namespace {

using source::Directive;
using source::Index;
using source::Tokens;

// HIP's header alone is not enough for these: the support header includes it and adds the rest.
constexpr NamePair kWrapped[] = {
    {"hip/hip_fp16.h", "kernwright/fp16.h"},
    {"hip/hip_bf16.h", "kernwright/bf16.h"},
    {"hip/hip_gl_interop.h", "kernwright/gl_interop.h"},
    {"hipblas/hipblas.h", "kernwright/hipblas.h"},
    {"hipblaslt/hipblaslt.h", "kernwright/hipblaslt.h"},
};

constexpr NamePair kReplaced[] = {
    {"cuda_fp4.h", "kernwright/fp4.h"},
    {"cuda_fp8.h", "kernwright/fp8.h"},
    {"nvml.h", "kernwright/nvml.h"},
    {"mma.h", "kernwright/wmma.h"},
    {"cuda_pipeline.h", "kernwright/copy.h"},
    {"cuda_pipeline_primitives.h", "kernwright/copy.h"},
    {"cooperative_groups.h", "kernwright/groups.h"},
    {"cooperative_groups/reduce.h", "kernwright/collectives.h"},
    {"cooperative_groups/scan.h", "kernwright/collectives.h"},
    {"cooperative_groups/memcpy_async.h", "kernwright/collectives.h"},
    {"cuda/atomic", "kernwright/atomic.h"},
    {"cuda/std/atomic", "kernwright/atomic.h"},
    {"cuda/barrier", "kernwright/pipeline.h"},
    {"cuda/std/barrier", "kernwright/pipeline.h"},
    {"cuda/pipeline", "kernwright/pipeline.h"},
    {"cuda/semaphore", "kernwright/semaphore.h"},
    {"cuda/std/semaphore", "kernwright/semaphore.h"},
    {"cuda/latch", "kernwright/semaphore.h"},
    {"cuda/std/latch", "kernwright/semaphore.h"},
    {"cuda/ptx", "kernwright/libcu_ptx.h"},
    {"cuda_awbarrier_primitives.h", "kernwright/libcu_ptx.h"},
    {"cuda/cmath", "kernwright/std.h"},
    {"cuda/functional", "kernwright/std.h"},
    {"cuda/type_traits", "kernwright/std.h"},
};

// By how the name starts, with what to do instead.
constexpr NamePair kMissing[] = {
    {"cudnn", "use MIOpen, whose API is close to cuDNN's"},
    {"cublas.h", "move to the API of cublas_v2.h first"},
    {"cublasXt.h", "split the work over the GPUs yourself, with hipBLAS on each"},
    {"cusparseLt.h", "use hipSPARSELt"},
    {"cutensor", "use hipTensor"},
    {"cufile.h", "read into pinned host memory and copy from there"},
    {"cupti", "use rocprofiler-sdk"},
    {"npp.h", "use RPP, the ROCm Performance Primitives"},
    {"nppi", "use RPP, the ROCm Performance Primitives"},
    {"npps", "use RPP, the ROCm Performance Primitives"},
    {"nvjpeg", "use rocJPEG"},
    {"nvcuvid.h", "use rocDecode"},
    {"nvshmem", "use rocSHMEM"},
    {"nvsci", "share the memory through HIP's external-memory API"},
    {"nvJitLink.h", "use hiprtcLinkCreate and its kin"},
    {"nvtx3/nvtx3.hpp", "use the C API of nvToolsExt.h, which becomes ROCTX"},
    {"cudaEGL", "share the memory through HIP's external-memory API"},
    {"cuda_egl_interop.h", "share the memory through HIP's external-memory API"},
    {"cuda_d3d", "share the memory through HIP's external-memory API"},
    {"cuda_occupancy.h", "use hipOccupancyMaxActiveBlocksPerMultiprocessor"},
    {"cuda_awbarrier", "use `cuda::barrier` from <cuda/barrier>"},
    {"cuda_fp6.h", "convert with your own bit operations"},
    {"nv/target", "test `__CUDA_ARCH__` with #if"},
    {"cuda/annotated_ptr", "use a plain pointer"},
    {"cuda/std/mdspan", "compute the offsets yourself"},
};

std::string_view look_up(std::span<const NamePair> table, std::string_view key) {
  const auto found = std::ranges::find(table, key, &NamePair::cuda);
  return found == table.end() ? std::string_view() : found->hip;
}

// PyTorch's ROCm builds have the same headers with "hip" for "cuda".
bool is_pytorch_cuda(std::string_view name) {
  return name.starts_with("ATen/cuda/") || name.starts_with("c10/cuda/");
}

// A project may have a header of the same name. With quotes, or on an include path, it is meant.
bool is_projects_own(const FileRewrite& file, std::string_view name, bool quoted) {
  if (name.starts_with("cub/") || name.starts_with("thrust/")) return false;  // A copy of NVIDIA's.
  return std::ranges::any_of(file.project.files_named(name), [&](std::string_view path) {
    const std::string_view folder = path.substr(0, path.size() - std::min(path.size(), name.size()));
    return path != file.path &&
           (quoted || folder.empty() || folder.ends_with("include/") || folder.ends_with("inc/"));
  });
}

// The names that the file asks about with __has_include, and so can do without.
bool is_optional(const Tokens& tokens, std::string_view name) {
  return std::ranges::any_of(tokens.directives(), [&](const Directive& directive) {
    const std::string_view text = tokens.text(directive.body);
    return contains(text, "__has_include") && contains(text, name);
  });
}

void rewrite_include(FileRewrite& file, const Directive& directive) {
  const std::string_view name = header_name(file.tokens, directive);
  const Index at = directive.body.begin;
  const auto port = port_of_header(name);
  if (!port || is_projects_own(file, name, file.tokens.text(at).starts_with('"'))) return;
  if (port->header.empty()) {
    const auto report = is_optional(file.tokens, name) ? &FileRewrite::note : &FileRewrite::error;
    (file.*report)("port.no-hip-header", at, fmt::format("HIP has no equal of <{}>", name),
                   std::string(port->instead));
    return;
  }
  file.edits.replace(at, fmt::format("<{}>", port->header));
  if (name.starts_with("cuda/std/")) file.need_header("kernwright/std.h");
  if (is_pytorch_cuda(name)) file.need_header("kernwright/torch.h");
}

void rewrite_has_include(FileRewrite& file, const Directive& directive) {
  const Tokens& tokens = file.tokens;
  for (Index i = directive.body.begin; i < directive.body.end; ++i) {
    if (!tokens.is(i, "__has_include") || !tokens.is(i + 1, "(")) continue;
    const source::Range inside = tokens.inside(i + 1);
    const std::string_view spelling = tokens.text(inside);
    if (spelling.size() < 3) continue;
    const std::string_view name = spelling.substr(1, spelling.size() - 2);
    const auto port = port_of_header(name);
    if (port && !port->header.empty() && !is_projects_own(file, name, spelling.starts_with('"'))) {
      file.edits.replace(inside, fmt::format("<{}>", port->header));
    }
  }
}

// CUTLASS has `#define CUDA_STD_HEADER(header) <cuda/std/header>`.
void rewrite_header_macro(FileRewrite& file, const Directive& directive) {
  const Tokens& tokens = file.tokens;
  const Index name = directive.body.end - 2;
  if (!tokens.is(name + 1, ">") || !tokens.is(name - 2, "std") || !tokens.is(name - 4, "cuda")) return;
  file.edits.replace(source::Range{tokens.is(name - 6, "cccl") ? name - 6 : name - 4, name}, "");
  file.need_header("kernwright/std.h");
}

}  // namespace

std::string_view header_name(const Tokens& tokens, const Directive& include) {
  if (include.body.empty() || !tokens.is(include.body.begin, source::Kind::HeaderName)) return {};
  const std::string_view spelling = tokens.text(include.body.begin);
  return spelling.size() < 2 ? std::string_view() : spelling.substr(1, spelling.size() - 2);
}

std::optional<HeaderPort> port_of_header(std::string_view name) {
  const auto to = [](std::string_view header) { return HeaderPort{std::string(header), {}}; };
  if (const std::string_view hip = look_up(header_pairs(), name); !hip.empty()) {
    const std::string_view wrapper = look_up(kWrapped, hip);
    return to(wrapper.empty() ? hip : wrapper);
  }
  if (const std::string_view ours = look_up(kReplaced, name); !ours.empty()) return to(ours);
  for (const auto& [start, instead] : kMissing) {
    if (name.starts_with(start)) return HeaderPort{{}, instead};
  }
  if (name.starts_with("cub/") && name.ends_with(".cuh")) return to("hipcub/hipcub.hpp");
  if (name.starts_with("thrust/system/cuda/")) return to(replace_all(name, "/cuda/", "/hip/"));
  if (is_pytorch_cuda(name)) return to(replace_all(replace_all(name, "/cuda/", "/hip/"), "CUDA", "HIP"));
  if (constexpr std::string_view kStd = "cuda/std/"; name.starts_with(kStd))
    return to(name.substr(kStd.size()));
  return std::nullopt;
}

void rewrite_includes(FileRewrite& file) {
  for (const Directive& directive : file.tokens.directives()) {
    if (directive.name == "include") rewrite_include(file, directive);
    if (directive.name == "define") rewrite_header_macro(file, directive);
    if (directive.name == "if" || directive.name == "elif") rewrite_has_include(file, directive);
  }
}

}  // namespace kw::port
