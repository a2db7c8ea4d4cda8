#include "commands/port/rewrite/compat/dictionary.h"

#include <tsl/robin_map.h>

#include <bitset>
#include <deque>

#include "base/text.h"

namespace kw::port {
namespace {

constexpr NamePair kVersionMacros[] = {
    {"CUDA_VERSION", "KERNWRIGHT_CUDA_VERSION"},       {"CUDART_VERSION", "KERNWRIGHT_CUDA_VERSION"},
    {"__CUDACC_VER_MAJOR__", "KERNWRIGHT_CUDA_MAJOR"}, {"__CUDACC_VER_MINOR__", "KERNWRIGHT_CUDA_MINOR"},
    {"__CUDACC_VER_BUILD__", "KERNWRIGHT_CUDA_BUILD"}, {"__CUDA_ARCH_LIST__", "KERNWRIGHT_PORTED_ARCH"},
};

constexpr NamePair kPlainMacros[] = {
    {"__CUDACC_RTC__", "__HIPCC_RTC__"},
    {"__CUDACC_RDC__", "__CLANG_RDC__"},
    {"cuuint32_t", "uint32_t"},
    {"cuuint64_t", "uint64_t"},
    {"CUB_PTX_WARP_THREADS", "32"},
    {"CUB_WARP_THREADS", "32"},
    {"CUB_LOG_WARP_THREADS", "5"},
    {"CUB_PTX_LOG_WARP_THREADS", "5"},
    // Calling conventions, which are empty except on 32-bit Windows.
    {"CUDART_CB", ""},
    {"CUDA_CB", ""},
    {"CUDARTAPI", ""},
    {"CUDAAPI", ""},
};

class Dictionary {
 public:
  Dictionary() {
    add_libraries();
    for (const Supply& supply : supplies()) add_supply(supply);
    for (const auto& [name, ours] : kVersionMacros)
      add(name, Action::Rename, ours).header = "kernwright/arch.h";
    for (const auto& [name, hip] : kPlainMacros) add(name, Action::Rename, hip);
    add_all("warpSize", Action::WarpSize);
    add_all("cub cuda thrust nvcuda cooperative_groups", Action::Namespace);
    add_all("__CUDA_ARCH__", Action::Arch);
    add_all("__CUDACC__ __NVCC__", Action::Compiler);
    add_all("__HIPCC__ __HIP__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__ __HIP_PLATFORM_HCC__",
            Action::HipMacro);
    add_all("BlockRadixRankMatch BlockRadixRankMatchEarlyCounts ScatterToWarpStriped", Action::WarpStriped);
    add_all(
        "warp_size C10_WARP_SIZE WARP_BALLOT WARP_SHFL WARP_SHFL_UP WARP_SHFL_DOWN WARP_SHFL_XOR "
        "WarpReduceSum WarpReduceMax",
        Action::TorchWarp);
    add_all("register", Action::Register);
    add_all("operator", Action::Operator);
    add_all(
        "min max umin umax llmin llmax ullmin ullmax isfinite isinf isnan signbit rsqrt rsqrtf normcdf "
        "normcdff lrint lrintf lround lroundf llrint llrintf llround llroundf ilogb ilogbf jn jnf",
        Action::Math);
    add_all(
        "memcpy memset memcmp memmove memchr strlen strcmp strncmp strcpy strncpy strcat strncat strchr "
        "strrchr "
        "strstr strtok strdup strerror strcasecmp strncasecmp",
        Action::Libc);
    for (const std::string_view type :
         split_words("char uchar short ushort int uint long ulong longlong ulonglong float double")) {
      for (const char count : {'1', '2', '3', '4'}) add(keep(std::string(type) + count), Action::VectorType);
    }
    add_aligned_vectors();
  }

  [[nodiscard]] const Word* find(std::string_view name) const {
    if (name.empty() || !seen_[fingerprint(name)]) return nullptr;
    const auto word = words_.find(name);
    return word != words_.end() ? &word->second : nullptr;
  }

  [[nodiscard]] const source::Heads& heads() const { return heads_; }

 private:
  static constexpr std::size_t kFingerprints = std::size_t{1} << 17;

  // Most identifiers are turned away by their length and three of their letters, without being hashed.
  static std::size_t fingerprint(std::string_view name) {
    const auto letter = [&](std::size_t i) -> std::size_t { return static_cast<unsigned char>(name[i]); };
    return (((letter(0) * 41 + letter(name.size() / 2)) * 41 + letter(name.size() - 1)) * 41 + name.size()) %
           kFingerprints;
  }

  std::string_view keep(std::string text) { return strings_.emplace_back(std::move(text)); }

  Word& entry(std::string_view name) {
    seen_.set(fingerprint(name));
    heads_.add(name);
    Word& word = words_[name];
    word.name = name;
    return word;
  }

  Word& add(std::string_view name, Action action, std::string_view replacement = {}) {
    Word& word = entry(name);
    word.action = action;
    word.replacement = replacement;
    return word;
  }

  void add_all(std::string_view names, Action action) {
    for (const std::string_view name : split_words(names)) add(name, action);
  }

  // CUDA 13 names the alignment of its widest vectors. HIP's have 32 bytes, and AMD needs neither.
  void add_aligned_vectors() {
    for (const std::string_view name : split_words("long4 ulong4 longlong4 ulonglong4 double4")) {
      for (const std::string& plain : {std::string(name), "make_" + std::string(name)}) {
        for (const char* suffix : {"_16a", "_32a"}) add(keep(plain + suffix), Action::Rename, keep(plain));
      }
    }
  }

  void add_libraries() {
    for (const Library& library : libraries()) {
      for (const auto& [cuda, hip] : library.names) {
        if (cuda != hip) add(cuda, hip.empty() ? Action::Report : Action::Rename, hip).library = &library;
      }
    }
  }

  void add_supply(const Supply& supply) {
    using enum Supply::Spelling;
    for (const std::string_view name : split_words(keep(supply.names))) {
      Word& word = entry(name);
      word.action = Action::Rename;
      word.header = supply.header;
      word.is_hip_too = word.library == nullptr && supply.spelling != OursOnly;
      if (supply.spelling == Texture) word.in_software = keep(our_spelling(name));
      if (supply.spelling == Ours || supply.spelling == OursOnly) word.replacement = keep(our_spelling(name));
      if (word.replacement.empty()) word.replacement = name;
    }
  }

  tsl::robin_map<std::string_view, Word> words_;
  std::bitset<kFingerprints> seen_;
  source::Heads heads_;
  std::deque<std::string> strings_;
};

const Dictionary& dictionary() {
  static const Dictionary words;
  return words;
}

}  // namespace

const Word* find_word(std::string_view name) { return dictionary().find(name); }

const source::Heads& word_heads() { return dictionary().heads(); }

}  // namespace kw::port
