// Files compiled into the program by kw_embed (cmake/Embed.cmake), so that it needs no data folder.
#pragma once

#include <span>
#include <string_view>

namespace kw {

struct EmbeddedFile {
  std::string_view path;  // relative to the embedded folder
  std::string_view content;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

// Throws if there is no such file.
std::string_view embedded_content(EmbeddedFiles files, std::string_view path);

}  // namespace kw
