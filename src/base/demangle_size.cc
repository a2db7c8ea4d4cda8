// LLVM's parser makes every node through an allocator of our choice. Ours weighs each node as it is made: its
// own text, and the weights of its children, which are made first.
#include "base/demangle_size.h"

#include <llvm/Demangle/ItaniumDemangle.h>

#include <algorithm>
#include <cstring>
#include <memory_resource>
#include <type_traits>
#include <utility>

namespace kw {
namespace {

using llvm::itanium_demangle::Node;
using llvm::itanium_demangle::NodeArray;

class WeighingAllocator {
 public:
  void reset() { memory_.release(); }

  template <typename T, typename... Parts>
  T* makeNode(Parts&&... parts) {
    const std::uint64_t weight = std::min((kPunctuation + ... + weight_of(parts)), kHeaviest);
    auto* block = static_cast<char*>(memory_.allocate(kWeightBytes + sizeof(T)));
    std::memcpy(block, &weight, sizeof weight);
    return new (block + kWeightBytes) T(std::forward<Parts>(parts)...);
  }

  void* allocateNodeArray(std::size_t count) { return memory_.allocate(count * sizeof(Node*)); }

  template <typename Part>
  static std::uint64_t weight_of(const Part& part) {
    std::uint64_t weight = 0;
    if constexpr (std::is_convertible_v<Part, const Node*>) {
      const Node* node = part;
      if (node != nullptr)
        std::memcpy(&weight, reinterpret_cast<const char*>(node) - kWeightBytes, sizeof weight);
    } else if constexpr (std::is_same_v<Part, NodeArray>) {
      for (const Node* node : part) weight += weight_of(node);
    } else if constexpr (requires { part.size(); }) {
      weight = part.size();
    }
    return weight;
  }

 private:
  static constexpr std::size_t kWeightBytes = alignof(std::max_align_t);  // before each node
  static constexpr std::uint64_t kPunctuation = 2;
  static constexpr std::uint64_t kHeaviest = std::uint64_t{1} << 40;  // so that no sum overflows

  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace

std::uint64_t demangled_size_estimate(std::string_view mangled) {
  llvm::itanium_demangle::ManglingParser<WeighingAllocator> parser(mangled.data(),
                                                                   mangled.data() + mangled.size());
  return WeighingAllocator::weight_of(parser.parse());
}

}  // namespace kw
