// One walk over a file's tokens, which looks each identifier up and does what its entry says.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/text.h"
#include "commands/port/rewrite/compat/conditions.h"
#include "commands/port/rewrite/compat/dialect.h"
#include "commands/port/rewrite/compat/dictionary.h"
#include "commands/port/rewrite/compat/members.h"
#include "commands/port/rewrite/compat/passes.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;

// Names that port, but leave something for the user to know or do.
struct Caution {
  std::string_view names;
  Remark::Level level;
  std::string_view rule;
  std::string_view message;
  std::string_view fix;
  bool only_in_software = false;
};

constexpr Caution kCautions[] = {
    {" curand_init curandCreateGenerator curandCreateGeneratorHost ", Remark::Level::Warning,
     "port.random-sequence", "hipRAND draws other numbers than cuRAND from the same seed",
     "compare results by their statistics, not bit for bit"},
    {" nvrtcCreateProgram ", Remark::Level::Warning, "port.run-time-code",
     "the source that it is given was ported only if it is a file of the tree, or stands whole in one string",
     "check where the program gets it from"},
    {" cuModuleLoad cuModuleLoadData cuModuleLoadDataEx ", Remark::Level::Warning, "port.run-time-code",
     "HIP loads AMD code objects, not PTX, cubins or fatbins", "build the module with `hipcc --genco`"},
    {" cuTensorMapEncodeTiled cuTensorMapEncodeIm2col ", Remark::Level::Error, "port.no-hip-name",
     "AMD has no TMA, so this call fails", "copy with `cp.async` or plain loads"},
    {" cudaCreateTextureObject cudaCreateSurfaceObject ", Remark::Level::Note, "port.software-texture",
     "the target has no texture unit, so this object is read in software",
     "where the kernel needs no filtering, a plain pointer is faster", true},
    {" cudaGraphicsSubResourceGetMappedArray cudaExternalMemoryGetMappedMipmappedArray cuTexObjectCreate "
     "cuArrayCreate"
     " cuArray3DCreate cudaGetTextureObjectResourceDesc cudaGetTextureObjectTextureDesc ",
     Remark::Level::Error, "port.nvidia-hardware", "this needs a texture unit, which the target lacks",
     "share a buffer, and make the texture with cudaCreateTextureObject", true},
};

// A macro may paste a name together: cublas##type##gemm.
constexpr NamePair kPastedPrefixes[] = {
    {"cuda", "hip"},           {"cublas", "hipblas"},     {"CUBLAS", "HIPBLAS"},
    {"curand", "hiprand"},     {"CURAND", "HIPRAND"},     {"cufft", "hipfft"},
    {"CUFFT", "HIPFFT"},       {"cusparse", "hipsparse"}, {"CUSPARSE", "HIPSPARSE"},
    {"cusolver", "hipsolver"}, {"CUSOLVER", "HIPSOLVER"}, {"nvrtc", "hiprtc"},
};

struct Advice {
  std::string_view part;  // Of the name.
  std::string_view fix;
};

constexpr Advice kAdvice[] = {
    {"Cluster", "AMD has no clusters: use one block, or share through global memory"},
    {"TensorMap", "AMD has no TMA: copy with `cp.async` or plain loads"},
    {"tensorMap", "AMD has no TMA: copy with `cp.async` or plain loads"},
    {"Cond", "HIP has no conditional graph nodes: decide on the host, between launches"},
    {"Persisting", "this only tunes NVIDIA's L2 cache: remove it"},
    {"AccessPolicy", "this only tunes NVIDIA's L2 cache: remove it"},
    {"DevRuntime", "AMD cannot launch from the device: launch from the host"},
    {"TailLaunch", "AMD cannot launch from the device: launch from the host"},
    {"FireAndForget", "AMD cannot launch from the device: launch from the host"},
    {"LaunchKernelEx", "launch with `cuLaunchKernel`"},
};

class IdentifierPass {
 public:
  explicit IdentifierPass(FileRewrite& file)
      : file_(file),
        tokens_(file.tokens),
        lacks_textures_(file.options.target.starts_with("gfx94") ||
                        file.options.target.starts_with("gfx95")) {}

  void run() {
    source::Heads heads = word_heads();
    for (const std::string_view other : {"USE_ROCM", "<<", "##", "<", "=", "{"}) heads.add(other);
    for (Index i = tokens_.next(heads, 0); i < tokens_.size(); i = tokens_.next(heads, i + 1)) {
      const source::Token& token = tokens_[i];
      if (token.kind == Kind::Identifier) {
        if (i < replaced_until_) continue;
        if (const Word* word = find_word(tokens_.text(i))) {
          act(i, *word);
        } else if (token.in_directive && asks_for_amd(i)) {
          hide_hip_macro(i);
        }
      } else if (token.kind == Kind::Punctuator && token.end - token.begin == 2) {
        if (tokens_.is(i, "<<")) join_launch_brackets(file_, i);
        if (tokens_.is(i, "##")) rewrite_pasted(i - 1);
      } else if (tokens_.is(i, "<") && tokens_.text(i + 1).starts_with('<')) {
        join_launch_brackets(file_, i);
      } else if (tokens_.is(i, "<<<")) {
        if (has_uint3_) convert_launch_sizes(file_, i);
      } else if (tokens_.is(i, "=")) {
        mend_default_argument(file_, i);
        name_cleared_type(file_, i);
        convert_index(file_, i);
      } else if (may_need_leniency_ && tokens_.is(i, "{") && may_narrow(tokens_, i)) {
        be_lenient();
      }
    }
    quote_pragmas(file_);
    part_macros_from_strings(file_);
    if (has_driver_status_ && !file_.options.gate) keep_overloads_apart(file_);
  }

 private:
  void act(Index at, const Word& word) {
    switch (word.action) {
      case Action::Rename:
        return rename(at, word);
      case Action::Report:
        return report(at, word);
      case Action::WarpSize:
        return rewrite_warp_size(at);
      case Action::Namespace:
        return rewrite_namespace(file_, at);
      case Action::Arch:
        return rewrite_arch(at);
      case Action::Compiler:
        return rewrite_compiler(at);
      case Action::HipMacro:
        return hide_hip_macro(at);
      case Action::WarpStriped:
        return warn_of_stripes(at);
      case Action::TorchWarp:
        return warn_of_torch_warp(at);
      case Action::Register:
        return be_lenient();
      case Action::Operator:
        return prefer_own_operator(file_, at);
      case Action::VectorType:
        has_uint3_ |= word.name == "uint3";
        return complete_initialiser(file_, at);
      case Action::Math:
        return supply_math(at);
      case Action::Libc:
        return supply_string_functions(at);
    }
  }

  [[nodiscard]] bool is_member(Index at) const { return tokens_.is(at - 1, ".") || tokens_.is(at - 1, "->"); }

  // A textbook's own `struct cuComplex`, in a tree that never includes that library.
  [[nodiscard]] bool is_projects_own(const Word& word) const {
    const bool is_dropped = word.replacement.empty();
    if (is_dropped) return file_.project.defines(word.name);
    if (word.library == nullptr || word.library->header_prefix.empty() || !file_.project.defines(word.name))
      return false;
    const CudaSurvey& survey = file_.project.cuda();
    if (word.library->header_prefix != "cu") return !survey.includes(word.library->header_prefix);
    return std::ranges::none_of(
        split_words("cuComplex cublas cufft cus cuda_bf16 cuda_fp8 math_constants mma"),
        [&](std::string_view header) { return survey.includes(header); });
  }

  // True the first time in this file.
  bool first_mention(const void* of) {
    if (std::ranges::find(mentioned_, of) != mentioned_.end()) return false;
    mentioned_.push_back(of);
    return true;
  }

  void rename(Index at, const Word& word) {
    if ((file_.options.gate && word.is_hip_too) || is_projects_own(word)) return;
    if (word.name.starts_with("__lane") && !file_.project.defines(word.name)) return;  // It is HIP's.
    if (word.name == "CUB_WARP_THREADS" || word.name == "CUB_LOG_WARP_THREADS") return replace_call(at, word);
    if (word.name == "CUdeviceptr" && tokens_.is(at + 1, ">") &&
        (tokens_.is(at - 2, "static_cast") || tokens_.is(at - 2, "reinterpret_cast"))) {
      // It is an integer, and HIP's is a pointer. Only a plain cast makes either from everything.
      return file_.edits.replace(Range{at - 2, at + 2}, word.replacement);
    }
    const bool is_texture = !word.in_software.empty();
    // tex2D is a likely name for a variable.
    if (is_texture && word.is_hip_too &&
        (is_member(at) || !(tokens_.is(at + 1, "<") || tokens_.is(at + 1, "("))))
      return;
    std::string_view replacement = is_texture && lacks_textures_ ? word.in_software : word.replacement;
    if (!tokens_.is(at - 1, "case")) replacement = supported_by_blas(at, replacement);
    if (replacement != word.name) file_.edits.replace(at, replacement);
    if (!word.header.empty() && (!is_texture || lacks_textures_)) file_.need_header(word.header);
    if (word.name == "cudaEventCreate" && tokens_.is(at + 1, "(") &&
        tokens_.split(tokens_.inside(at + 1)).size() == 2) {
      file_.need_header("kernwright/runtime.h");
    }
    if (word.name.ends_with("nv_bfloat16") || word.name.ends_with("nv_bfloat162")) supply_bfloat16();
    if (word.name.starts_with("CU_JIT_")) file_.need_header("hip/hiprtc.h");
    has_driver_status_ |= word.name == "CUresult";
    if (tokens_.is(at - 1, "struct") || tokens_.is(at - 1, "enum")) drop_tag(at, word);
    if (word.library != nullptr && tokens_.is(at + 1, "(")) caution(at, word);
  }

  // hipBLAS has these names, but refuses them at run time. "Fast" only allows less precision, and
  // "pedantic" forbids it, so the plain compute type serves for both.
  std::string_view supported_by_blas(Index at, std::string_view name) {
    const bool has_other_fp8 =
        file_.options.target.starts_with("gfx94") || file_.options.target.starts_with("gfx90");
    if (has_other_fp8 && (name == "HIP_R_8F_E4M3" || name == "HIP_R_8F_E5M2")) {
      file_.error("port.nvidia-hardware", at,
                  fmt::format("the BLAS libraries of {} have no kernels for `{}`, NVIDIA's encoding of fp8",
                              file_.options.target, tokens_.text(at)),
                  "convert the matrices to half, or port with --target gfx950");
    }
    if (!name.starts_with("HIPBLAS_COMPUTE_")) return name;
    return name.substr(0, std::min(name.find("_FAST_"), name.find("_PEDANTIC")));
  }

  // CUB's macros take an architecture, and ignore it.
  void replace_call(Index at, const Word& word) {
    if (!tokens_.is(at + 1, "(") || tokens_.partner(at + 1) == kNoToken || file_.project.defines(word.name))
      return;
    replaced_until_ = tokens_.partner(at + 1) + 1;
    file_.edits.replace(Range{at, replaced_until_}, word.replacement);
  }

  // HIP has these names only as typedefs.
  void drop_tag(Index at, const Word& word) {
    if (word.name != "cudaGraphicsResource" && !word.name.starts_with("cudaExternal")) return;
    file_.edits.replace(Range{at - 1, at + 1}, tokens_.is(at + 1, ";") ? "" : word.replacement);
    file_.need_header("hip/hip_runtime.h");
  }

  void caution(Index at, const Word& word) {
    for (const Caution& caution : kCautions) {
      const std::size_t found = caution.names.find(word.name);
      const bool matches = found != std::string_view::npos && caution.names[found - 1] == ' ' &&
                           caution.names[found + word.name.size()] == ' ';
      if (!matches || (caution.only_in_software && !lacks_textures_) || tokens_[at].disabled) continue;
      if (caution.level != Remark::Level::Error && !first_mention(&caution)) continue;
      file_.remarks.push_back({caution.level, std::string(caution.rule), tokens_[at].begin,
                               fmt::format("`{}`: {}", word.name, caution.message),
                               std::string(caution.fix)});
    }
  }

  void report(Index at, const Word& word) {
    if (is_member(at) || file_.project.defines(word.name) || tokens_.is(at - 1, "ifdef") ||
        tokens_.is(at - 1, "defined") || tokens_.is(at - 2, "defined")) {
      return;
    }
    if (tokens_.is(at - 1, "case") && tokens_.is(at + 1, ":")) {
      // The value never comes, so the switch means the same without its label.
      return file_.edits.replace(Range{at - 1, at + 2}, fmt::format("/* HIP has no {} */;", word.name));
    }
    const auto* advice =
        std::ranges::find_if(kAdvice, [&](const Advice& a) { return contains(word.name, a.part); });
    file_.error("port.no-hip-name", at,
                fmt::format("HIP has no equal of `{}`, from {}", word.name, word.library->name),
                std::string(advice != std::end(kAdvice) ? advice->fix : "rewrite this use by hand"));
  }

  void rewrite_pasted(Index at) {
    const std::string_view start = tokens_.text(at);
    const bool is_whole_name = start != "cuda" && find_word(start) != nullptr;
    if (tokens_.is(at - 1, "##") || is_whole_name || file_.edits.is_replaced(at)) return;
    if (start.starts_with("__shfl") && !file_.options.gate) {
      file_.edits.replace(at, our_spelling(start));
      return file_.need_header("kernwright/warp.h");
    }
    if (start.size() > 2 && start.starts_with("__") && !file_.options.gate &&
        contains(pasted_names(), fmt::format("#define {}", start)))
      return file_.need_header("kernwright/pasted.h");
    for (const auto& [cuda, hip] : kPastedPrefixes) {
      // cuda_##name is a project's own; cudaMemcpy##kind is not.
      if (!start.starts_with(cuda) || (cuda == "cuda" && start.substr(cuda.size()).starts_with('_')))
        continue;
      const bool has_library = cuda == "cuda" || file_.project.cuda().includes(to_lower(cuda));
      if (has_library) file_.edits.replace(at, fmt::format("{}{}", hip, start.substr(cuda.size())));
    }
  }

  // The last token that can see a variable declared at `at`.
  [[nodiscard]] Index scope_end(Index at) const {
    for (Index i = at; i < tokens_.size(); ++i) {
      const Index partner = tokens_.partner(i);
      if (partner == kNoToken) continue;
      if (partner > i) {
        i = partner;
      } else if (tokens_.is(i, ")")) {  // A parameter, which lives on through the body.
        while (i < tokens_.size() && !tokens_.is(i, "{") && !tokens_.is(i, ";")) ++i;
        return tokens_.partner(i) == kNoToken ? i : tokens_.partner(i);
      } else {
        return i;
      }
    }
    return tokens_.size();
  }

  void rewrite_warp_size(Index at) {
    const bool is_qualified = tokens_.is(at - 1, "::");
    if (is_member(at) && has_torch_properties()) return warn_of_torch_lanes(at);
    if (file_.options.gate || (at < own_warp_size_until_ && !is_qualified) || is_member(at) ||
        (is_qualified && tokens_.is(at - 2, Kind::Identifier) && !tokens_.is(at - 2, "return"))) {
      return;
    }
    const std::string_view type = tokens_.text(tokens_.is(at - 1, "const") ? at - 2 : at - 1);
    const bool is_declared = type == "int" || type == "unsigned" || type == "uint" || type == "auto" ||
                             type == "long" || type == "short" || type.ends_with("_t");
    if (is_declared) {
      own_warp_size_until_ = scope_end(at);
      return;
    }
    if (!is_qualified && is_own_member(at)) return;
    if (file_.project.defines("warpSize", Definition::Macro)) return rewrite_warp_size_macro(at);
    file_.edits.replace(at, "kwr::warp_size");
    file_.need_header("kernwright/base.h");
  }

  bool is_own_member(Index at) {
    if (!warp_size_members_) warp_size_members_.emplace(file_, "warpSize");
    const MemberLookup::Found found = warp_size_members_->at(at);
    if (found == MemberLookup::Found::Maybe) {
      file_.warning("port.lane-assumption", at,
                    "`warpSize` was left, since it may be a member of this class; if it is not, it is the "
                    "wavefront's size",
                    "write `this->warpSize` for the member, or `::warpSize` for CUDA's");
    }
    return found != MemberLookup::Found::No;
  }

  // Another file's `#define warpSize` may or may not reach this one. If it says 32, that is no matter.
  void rewrite_warp_size_macro(Index at) {
    const std::span<const Macro> macros = file_.project.macros("warpSize");
    const auto is_seen = [&](const Macro& macro) { return macro.file.empty() || macro.file == file_.path; };
    const auto is_32 = [](const Macro& macro) { return macro.body == "32" || macro.body == "(32)"; };
    const source::Directive* directive = tokens_.directive_of(at);
    if (std::ranges::any_of(macros, is_seen) || (tokens_[at].in_directive && directive->name != "define"))
      return;
    if (std::ranges::all_of(macros, is_32))
      return file_.edits.replace(tokens_.is(at - 1, "::") ? Range{at - 1, at + 1} : Range{at, at + 1}, "32");
    if (file_.options.wavefront_lanes == 32 || !first_mention(macros.data())) return;
    file_.warning("port.lane-assumption", at,
                  "`warpSize` was left, since another file has a macro of that name; without it, it is 64",
                  "if this is CUDA's `warpSize`, write 32");
  }

  void warn_of_torch_warp(Index at) {
    const std::string_view name = tokens_.text(at);
    if (name == "warp_size") {
      const bool is_torchs = tokens_.is(at - 1, "::")
                                 ? tokens_.is(at - 2, "cuda")
                                 : !is_member(at) && tokens_.mentions("namespace at") &&
                                       !file_.project.defines(name, Definition::Function);
      if (!is_torchs || (!tokens_.is(at + 1, "(") && !tokens_.is(at - 4, "at"))) return;
      if (file_.options.gate || !tokens_.is(at + 2, ")")) return warn_of_torch_lanes(at);
      Index first = at;
      while (tokens_.is(first - 1, "::"))
        first -= tokens_.is(first - 2, "at") || tokens_.is(first - 2, "cuda") ? 2 : 1;
      file_.edits.replace(Range{first, at + 3}, "32");
    } else if (name.starts_with("WarpReduce")) {
      if (!file_.project.defines(name) && first_mention(find_word(name))) warn_of_torch_lanes(at);
    } else if (!file_.project.defines(name) && !tokens_.is(at - 1, "::") && !file_.edits.is_replaced(at) &&
               !file_.options.gate) {
      const bool is_tested = tokens_.text(at - 1).ends_with("def") || tokens_.is(at - 1, "defined") ||
                             tokens_.is(at - 2, "defined");
      if (is_tested) return;
      file_.edits.replace(at, name == "C10_WARP_SIZE" ? "32" : our_spelling(name));
      if (name != "C10_WARP_SIZE") file_.need_header("kernwright/torch_warp.h");
    }
  }

  // PyTorch fills these in itself, and not through kernwright/runtime.h.
  [[nodiscard]] bool has_torch_properties() const {
    return tokens_.mentions("getCurrentDeviceProperties") || tokens_.mentions("cuda::getDeviceProperties");
  }

  void warn_of_torch_lanes(Index at) {
    if (file_.options.gate || file_.options.wavefront_lanes == 32) return;
    const std::string_view name = tokens_.text(at);
    file_.warning("port.lane-assumption", at,
                  fmt::format("PyTorch's `{}` counts 64 lanes on {}, and the port's warps have 32", name,
                              file_.options.target),
                  name.starts_with("warp")
                      ? "write 32"
                      : "write `warpSize` and CUDA's own shuffles and votes, which are ported");
  }

  // A directive that tests for HIP beside CUDA is right as it stands.
  [[nodiscard]] bool is_portable_test(Index at) const {
    const source::Directive* directive = tokens_.directive_of(at);
    return file_.options.gate && directive != nullptr && contains(tokens_.text(directive->body), "__HIP");
  }

  void rewrite_arch(Index at) {
    if (is_portable_test(at)) return;
    // clang reads device functions while it compiles for the host, so in code it needs a value too.
    file_.edits.replace(at, tokens_[at].in_directive ? "KERNWRIGHT_CUDA_ARCH" : "KERNWRIGHT_PORTED_ARCH");
    file_.need_header("kernwright/arch.h");
  }

  void rewrite_compiler(Index at) {
    if (!is_portable_test(at)) file_.edits.replace(at, "__HIPCC__");
  }

  [[nodiscard]] bool asks_for_amd(Index at) const {
    return is_hip_macro(tokens_.text(at)) ||
           (tokens_.text(at).starts_with("__builtin_amdgcn_") && tokens_.is(at - 2, "__has_builtin"));
  }

  // Such a branch was written for 64 lanes, and must not be mixed with the ported CUDA branches.
  void hide_hip_macro(Index at) {
    if (file_.options.gate || !tokens_[at].in_directive ||
        !file_.project.cuda().has_own_hip_branches(file_.path))
      return;
    file_.edits.replace(at, fmt::format("{}{}{}", kHiddenPrefix, tokens_.text(at).starts_with('_') ? "" : "_",
                                        tokens_.text(at)));
    if (!first_mention(&kHiddenPrefix)) return;
    file_.note(
        "port.own-hip-branch", at, "the source's own HIP branches stay off, as they are under nvcc",
        fmt::format("to use one, remove {} from its condition, and check it for 64 lanes", kHiddenPrefix));
  }

  void warn_of_stripes(Index at) {
    if (file_.options.gate || file_.options.wavefront_lanes == 32 || file_.project.defines(tokens_.text(at)))
      return;
    file_.warning(
        "port.warp-stripes", at,
        fmt::format("`{}` lays items out in stripes of 64 lanes in hipCUB, and of 32 in CUB",
                    tokens_.text(at)),
        "check that no index of your own counts on 32, or use `cub::WarpLoad` and `cub::WarpStore`");
  }

  [[nodiscard]] bool is_read_by_nvcc() const {
    // It is a port already, and not a patch with its CUDA side.
    if (tokens_.mentions("#include <kernwright/") && !tokens_.mentions("#ifdef KERNWRIGHT_PORTED"))
      return false;
    return file_.path.ends_with(".cu") || file_.path.ends_with(".cuh") || tokens_.mentions("__device__") ||
           tokens_.mentions("__global__") || tokens_.mentions("cuda_runtime");
  }

  void be_lenient() {
    // The braces of lowered PTX narrow nothing, and must not change a second port.
    if (std::exchange(may_need_leniency_, false) && !file_.options.gate && is_read_by_nvcc() &&
        !tokens_.mentions("kwptx")) {
      file_.need_header("kernwright/lenient.h");
    }
  }

  // cuBLAS, CUB, PyTorch and others bring NVIDIA's header in, and AMD's versions of them do not.
  void supply_bfloat16() {
    if (!std::exchange(has_bfloat16_, true) && !file_.options.gate && !tokens_.mentions("cuda_bf16.h") &&
        is_read_by_nvcc())
      file_.need_header("kernwright/bf16.h");
  }

  // CUDA's runtime includes <string.h>, and HIP's has not since ROCm 7.
  void supply_string_functions(Index at) {
    if (file_.options.gate || !tokens_.is(at + 1, "(") || is_member(at) || std::exchange(has_strings_, true))
      return;
    if (!tokens_.mentions("string.h>") && !tokens_.mentions("<cstring>") && is_read_by_nvcc())
      file_.need_header("string.h");
  }

  void supply_math(Index at) {
    const std::string_view name = tokens_.text(at);
    const bool is_qualified = tokens_.is(at - 1, "::") && tokens_.is(at - 2, Kind::Identifier);
    const bool is_mended_in_std = contains(name, "lr") || name.starts_with("ilogb");
    if (file_.options.gate || has_math_ || !tokens_.is(at + 1, "(") || is_member(at) ||
        (is_qualified && !is_mended_in_std)) {
      return;
    }
    has_math_ = true;
    if (is_read_by_nvcc()) file_.need_header("kernwright/math_functions.h");
  }

  FileRewrite& file_;
  const Tokens& tokens_;
  bool lacks_textures_;
  bool has_math_ = false;
  bool has_strings_ = false;
  bool has_bfloat16_ = false;
  bool has_uint3_ = false;
  bool has_driver_status_ = false;
  bool may_need_leniency_ = true;
  Index own_warp_size_until_ = 0;
  Index replaced_until_ = 0;
  std::optional<MemberLookup> warp_size_members_;
  std::vector<const void*> mentioned_;
};

}  // namespace

void rewrite_identifiers(FileRewrite& file) { IdentifierPass(file).run(); }

}  // namespace kw::port
