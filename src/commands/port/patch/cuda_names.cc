#include "commands/port/patch/cuda_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/nvcc/host_headers.h"
#include "commands/port/rewrite/compat/dictionary.h"
#include "commands/port/rewrite/compat/headers.h"

namespace kw::port {
namespace {

constexpr std::string_view kOpening =
    R"(// The names of CUDA that this project uses, for its AMD build. Written by kernwright.
//
// Each GPU unit starts with this file, and host code gets it with any of CUDA's headers.
#ifndef KERNWRIGHT_CUDA_NAMES_H
#define KERNWRIGHT_CUDA_NAMES_H

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) && !defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
#define HIP_API_PER_THREAD_DEFAULT_STREAM 1
#endif
#pragma GCC diagnostic ignored "-Wunused-result"  // CUDA lets a status be dropped.

)";

// A macro also reaches the headers of ROCm and PyTorch. They have their own __shfl and test CUDA_VERSION, but
// have no use for a name of NVIDIA's API.
bool is_safe_as_macro(std::string_view name) {
  static const Pattern api("^(make_cu|cu|CU(?!B_)|nccl|NCCL|nv|NV|__nv_|__NV_)(?!.*VERSION)");
  return api.found_in(name) && !is_header_guard(name);
}

// These are a library's own, and it must still find them.
bool may_stand_in_for(std::string_view header) {
  return !header.starts_with("ATen/") && !header.starts_with("c10/") && !header.starts_with("thrust/");
}

std::string definitions(const Aliases::Table& names) {
  std::string text;
  for (const auto& [name, meaning] : names)
    text += fmt::format("#define {}{}{}\n", name, meaning.empty() ? "" : " ", meaning);
  return text;
}

std::string under(std::string_view directive, const std::string& lines) {
  return lines.empty() ? "" : fmt::format("{}\n{}#endif\n", directive, lines);
}

}  // namespace

void CudaNames::Uses::add(std::string_view text) {
  const source::Tokens tokens(text);
  for (source::Index i = tokens.next(word_heads(), 0); i < tokens.size();
       i = tokens.next(word_heads(), i + 1)) {
    if (!tokens[i].disabled && find_word(tokens.text(i)) != nullptr) names.emplace(tokens.text(i));
  }
  for (const source::Directive& directive : tokens.directives()) {
    if (directive.name == "include" && !tokens[directive.hash].disabled)
      includes.emplace(header_name(tokens, directive));
  }
}

void CudaNames::add_device_code(std::string_view original, std::string_view ported) {
  original_.add(original);
  ported_.add(ported);
}

void CudaNames::add_host_code(std::string_view text) {
  static const Pattern vector(R"(\b(u?(char|short|int|long|longlong)|float|double)[1-4]\b)");
  host_.add(text);
  host_has_vectors_ |= vector.found_in(text);
}

void CudaNames::add_macros(std::span<const std::string> flags) {
  for (const std::string_view flag : flags) {
    if (contains(flag, "=")) original_.add(flag.substr(flag.find('=') + 1));
  }
}

Aliases::Table CudaNames::headers() const {
  Aliases::Table table;
  for (const Uses* uses : {&original_, &host_}) {
    for (const std::string& name : uses->includes) {
      const std::optional<HeaderPort> port = port_of_header(name);
      // One that a port still includes is the project's own.
      if (port && !port->header.empty() && may_stand_in_for(name) && !ported_.includes.contains(name))
        table.emplace(name, port->header);
    }
  }
  return table;
}

Aliases CudaNames::device_aliases() const {
  Aliases aliases{.headers = headers()};
  for (const std::string& name : original_.names) {
    const std::optional<std::string_view> meaning = hip_name_of(name, options_);
    if (meaning && is_safe_as_macro(name) && !ported_.names.contains(name))
      aliases.names.emplace(name, *meaning);
  }
  return aliases;
}

Aliases::Table CudaNames::host_names() const {
  const Aliases device = device_aliases();
  Aliases::Table table;
  for (const std::string& name : host_.names) {
    const std::optional<std::string_view> meaning = hip_name_of(name, options_);
    const auto declares_it = [&](const std::string& header) {
      return device.headers.contains(header) && is_declared_for_host(name, header);
    };
    if (meaning && !device.names.contains(name) && std::ranges::any_of(host_.includes, declares_it))
      table.emplace(name, *meaning);
  }
  return table;
}

std::string CudaNames::header_text() const {
  Aliases::Table for_all = device_aliases().names;
  Aliases::Table for_host = host_names();
  std::string guards;
  std::erase_if(for_host, [&](const auto& name) {
    if (is_header_guard(name.first))
      guards +=
          fmt::format("#if defined({1}) && !defined({0})\n#define {0}\n#endif\n", name.first, name.second);
    return is_header_guard(name.first);
  });

  Set host_support;
  for (const std::string& name : host_.names) {
    if (for_all.contains(name) || for_host.contains(name)) host_support.emplace(host_support_of(name));
  }
  std::string for_c;
  std::string for_cpp;
  std::string for_device;
  const auto include = [](std::string_view header) { return fmt::format("#include <{}>\n", header); };
  for (const std::string& header : host_support) {
    if (!header.empty()) (header == "kernwright/runtime.h" ? for_c : for_cpp) += include(header);
  }
  Set device_support = ported_.includes;
  for (const auto& name : for_all) device_support.emplace(host_support_of(name.first));
  for (const std::string& header : device_support) {
    if (header.starts_with("kernwright/") && is_prelude_header(header)) for_device += include(header);
  }
  std::set<std::string_view> grounds;
  for (const auto& [cuda, hip] : headers()) {
    if (host_.includes.contains(cuda)) grounds.insert(ground_of(hip));
  }
  for (const std::string_view ground : grounds) for_c += ground;
  const std::string runtime = (host_has_vectors_ ? include(kHostVectors) : "") + include("hip/hip_runtime.h");
  return fmt::format(
      "{}{}{}{}\n{}{}\n#endif\n{}", kOpening, runtime,
      under(fmt::format("#ifndef {}", kPortedMacro), for_c + under("#ifdef __cplusplus", for_cpp)),
      under(fmt::format("#ifdef {}", kPortedMacro), for_device), definitions(for_all),
      under(fmt::format("\n#ifndef {}", kPortedMacro), definitions(for_host)),
      under(
          fmt::format("\n// Host code tests these to learn what it has included.\n#ifndef {}", kPortedMacro),
          guards));
}

}  // namespace kw::port
