#include "base/embedded.h"

#include "base/error.h"

namespace kw {

std::string_view embedded_content(EmbeddedFiles files, std::string_view path) {
  for (const EmbeddedFile& file : files) {
    if (file.path == path) return file.content;
  }
  fail("this build does not hold {}", path);
}

}  // namespace kw
