#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "commands/port/patch/build_hooks.h"
#include "commands/port/patch/weave.h"

using namespace kw::port;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::string_view original = text.substr(0, text.find('`'));
  const std::string_view ported = text.substr(original.size());
  const Aliases aliases{.names = {{"cudaFree", "hipFree"}}, .headers = {{"cuda.h", "hip/hip_runtime.h"}}};
  static_cast<void>(unweave(weave(original, ported.substr(ported.empty() ? 0 : 1), aliases, {.arch = 800})));
  for (const BuildSystem system : {BuildSystem::make, BuildSystem::cmake, BuildSystem::setuptools}) {
    std::set<std::string> paths;
    static_cast<void>(with_movable_paths(with_hook(text, system, "a/b"), system, paths));
  }
  return 0;
}
