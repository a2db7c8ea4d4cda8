// kernwright/cuda_names.h of a patch: the CUDA names that the project uses, as macros for HIP's.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "commands/port/patch/weave.h"
#include "commands/port/rewrite/file_rewrite.h"

namespace kw::port {

inline constexpr std::string_view kCudaNamesFile = "kernwright/cuda_names.h";

class CudaNames {
 public:
  explicit CudaNames(const RewriteOptions& options) : options_(options) {}

  void add_device_code(std::string_view original, std::string_view ported);
  // What only a host compiler reads. It is not ported, so the macros are all that it gets.
  void add_host_code(std::string_view text);

  // A build system's test of nvcc, which is not ported either.
  void add_probe(std::string_view text) { original_.add(text); }
  // -DREAL=__nv_bfloat16
  void add_macros(std::span<const std::string> flags);

  // Only what is renamed wherever it stands in device code may be renamed by a macro.
  [[nodiscard]] Aliases device_aliases() const;
  // Each of NVIDIA's headers that is included, and what takes its place.
  [[nodiscard]] Aliases::Table headers() const;
  [[nodiscard]] std::string header_text() const;

 private:
  using Set = std::set<std::string, std::less<>>;

  struct Uses {
    Set names;
    Set includes;
    void add(std::string_view text);
  };

  [[nodiscard]] Aliases::Table host_names() const;

  const RewriteOptions& options_;
  Uses original_;
  Uses ported_;
  Uses host_;
  bool host_has_vectors_ = false;
};

}  // namespace kw::port
