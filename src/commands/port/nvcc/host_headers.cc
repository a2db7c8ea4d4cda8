#include "commands/port/nvcc/host_headers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "commands/port/rewrite/compat/dictionary.h"
#include "commands/port/rewrite/compat/headers.h"
#include "commands/port/rewrite/names.h"

namespace kw::port {
namespace {

constexpr std::string_view kPreamble = "// Written by kernwright.\n#pragma once\n";
constexpr std::string_view kNames = "kernwright/cuda_names.h";
constexpr std::string_view kMacros = "CUDA_VERSION CUDART_VERSION CUDART_CB CUDA_CB CUDARTAPI CUDAAPI";

// The support headers with host functions in them. Those after the first need C++.
constexpr auto kHostSupport =
    std::to_array<std::string_view>({"kernwright/runtime.h", "kernwright/launch.h", "kernwright/array.h"});

// A program's own name may be like one of a library that it does not include.
bool belongs(const Library& library, std::string_view header) {
  const std::string_view file = header.substr(header.rfind('/') + 1);
  if (library.header_prefix == "cu") return !file.starts_with("cuda") || contains(file, "16");
  if (library.header_prefix == "cuda") return file == "cuda.h" || !file.starts_with("cuda_");
  return file.starts_with(library.header_prefix);
}

// Whether the header declares the library's names, which nvcc does not include unasked.
bool declares(const NamePair& header, const Library& library) {
  const bool is_shared = library.header_prefix == "cu" || library.header_prefix == "cuda";
  const bool is_runtimes = header.hip.starts_with("hip/hip_runtime") && !header.cuda.starts_with("cuda");
  return !library.header_prefix.empty() && !(is_shared && is_runtimes) && belongs(library, header.cuda);
}

std::string definition_of(std::string_view name, const RewriteOptions& options) {
  const std::optional<std::string_view> replacement = hip_name_of(name, options);
  return replacement ? fmt::format("#define {} {}\n", name, *replacement) : "";
}

bool is_guard(const NamePair& pair) { return is_header_guard(pair.cuda); }

// HIP has one header for both APIs.
bool is_guard_of_another(std::string_view name, std::string_view header) {
  return name == "__cuda_cuda_h__" && header != "cuda.h";
}

std::string definitions_of(const Library& library, const RewriteOptions& options) {
  std::string text;
  for (const NamePair& pair : library.names) {
    if (!is_guard(pair) || !library.header_prefix.empty()) text += definition_of(pair.cuda, options);
  }
  return text;
}

std::string guards(std::string_view header) {
  std::string text;
  for (const Library& library : libraries()) {
    for (const NamePair& pair : library.names) {
      if (library.header_prefix.empty() && is_guard(pair) && !is_guard_of_another(pair.cuda, header))
        text += fmt::format("#ifdef {}\n#define {}\n#endif\n", pair.hip, pair.cuda);
    }
  }
  return text;
}

std::string runtime_names(const RewriteOptions& options) {
  std::string text = fmt::format(
      "{}#pragma GCC system_header\n#ifndef __HIP_PLATFORM_AMD__\n#define __HIP_PLATFORM_AMD__ 1\n#endif\n"
      "#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) && !defined(HIP_API_PER_THREAD_DEFAULT_STREAM)\n"
      "#define HIP_API_PER_THREAD_DEFAULT_STREAM 1\n#endif\n"
      "#pragma GCC diagnostic ignored \"-Wunused-result\"  // CUDA lets a status be dropped.\n"
      "#include <{}>\n#include <{}>\n#ifdef __cplusplus\n",
      kPreamble, kHostVectors, kHostSupport.front());
  for (const std::string_view header : std::span(kHostSupport).subspan(1))
    text += fmt::format("#include <{}>\n", header);
  text += "#endif\n";
  for (const std::string_view name : split_words(kMacros)) text += definition_of(name, options);
  for (const Library& library : libraries()) {
    if (library.header_prefix.empty()) text += definitions_of(library, options);
  }
  return text;
}

// The support headers that a library's names come from, beside those that every header has.
std::string includes_of(const Library& library) {
  std::set<std::string_view> headers;
  for (const NamePair& pair : library.names) {
    const Word* word = find_word(pair.cuda);
    if (word != nullptr && (word->header == "kernwright/driver.h" || word->header == "kernwright/nvtx.h"))
      headers.insert(word->header);
  }
  std::string text;
  for (const std::string_view header : headers)
    text += fmt::format("#ifdef __cplusplus\n#include <{}>\n#endif\n", header);
  return text;
}

}  // namespace

std::optional<std::string_view> hip_name_of(std::string_view name, const RewriteOptions& options) {
  const Word* word = find_word(name);
  if (word == nullptr || word->action != Action::Rename) return std::nullopt;
  const bool lacks_textures = options.target.starts_with("gfx94") || options.target.starts_with("gfx95");
  const std::string_view replacement =
      lacks_textures && !word->in_software.empty() ? word->in_software : word->replacement;
  return replacement == name ? std::nullopt : std::optional(replacement);
}

bool is_declared_for_host(std::string_view name, std::string_view header) {
  const Word* word = find_word(name);
  if (word == nullptr || word->library == nullptr) return std::ranges::count(split_words(kMacros), name) > 0;
  if (word->library->header_prefix.empty()) return !is_guard_of_another(name, header);
  const auto pair = std::ranges::find(header_pairs(), header, &NamePair::cuda);
  return pair != header_pairs().end() && declares(*pair, *word->library);
}

std::string_view host_support_of(std::string_view name) {
  const Word* word = find_word(name);
  if (word == nullptr) return {};
  if (word->header == "kernwright/arch.h" || name == "cudaEventCreate") return kHostSupport.front();
  const bool serves_host = std::ranges::count(kHostSupport, word->header) > 0 ||
                           word->header == "kernwright/driver.h" || word->header == "kernwright/nvtx.h";
  return serves_host ? word->header : "";
}

// rocRAND's headers take these for granted, as only a HIP compiler may.
std::string_view ground_of(std::string_view header) {
  if (!header.starts_with("hiprand/")) return {};
  return "#include <stdio.h>\n#ifndef __cplusplus\n#define __half unsigned short\n#endif\n";
}

bool is_header_guard(std::string_view name) {
  const Word* word = find_word(name);
  return word != nullptr && (word->replacement.ends_with("_H") || word->replacement.ends_with("_H_"));
}

std::map<std::string, std::string> host_headers(const RewriteOptions& options) {
  std::map<std::string, std::string> headers{{std::string(kNames), runtime_names(options)}};
  headers["nvml.h"] = fmt::format("{}#include <{}>\n#include <kernwright/nvml.h>\n", kPreamble, kNames);
  for (const NamePair& pair : header_pairs()) {
    const std::optional<HeaderPort> port = port_of_header(pair.cuda);
    if (!port || !pair.cuda.ends_with(".h")) continue;
    std::string includes =
        fmt::format("#include <{}>\n{}#include <{}>\n", kNames, ground_of(port->header), port->header);
    std::string definitions;
    for (const Library& library : libraries()) {
      if (!declares(pair, library)) continue;
      includes += includes_of(library);
      definitions += definitions_of(library, options);
    }
    headers[std::string(pair.cuda)] = fmt::format("{}#pragma GCC system_header\n{}{}{}", kPreamble, includes,
                                                  definitions, guards(pair.cuda));
  }
  return headers;
}

}  // namespace kw::port
