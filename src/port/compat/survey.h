// What the whole tree says about its use of CUDA. One architecture must serve every file, since a
// header and its users have to agree, and a name is only CUDA's if the tree includes its library.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "source/tokens.h"

namespace kw::port {

class CudaSurvey {
 public:
  void add(const source::Tokens& tokens);

  // The newest __CUDA_ARCH__ whose path through the source needs the least that AMD lacks.
  [[nodiscard]] int best_arch() const;

  // Whether some file includes an NVIDIA header whose name starts so.
  [[nodiscard]] bool includes(std::string_view prefix) const;

  // Whether this is CUDA with branches of its own for HIP, and not a tree that is HIP already.
  [[nodiscard]] bool has_own_hip_branches() const { return is_cuda_ && !is_hip_; }

  [[nodiscard]] bool has_two_sided_types() const { return has_two_sided_types_; }

 private:
  static constexpr std::array kArchs = {900, 800, 890, 750, 700};  // The first wins a tie.

  void add_includes(const source::Tokens& tokens);

  std::array<std::int64_t, kArchs.size()> costs_{};
  std::set<std::string, std::less<>> headers_;
  bool is_cuda_ = false;
  bool is_hip_ = false;
  bool has_two_sided_types_ = false;
};

}  // namespace kw::port
