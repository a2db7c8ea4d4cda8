#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/error.h"

namespace kw::runtime {

SharedLibrary::SharedLibrary(void* handle) : handle_(handle) {
  link_map* map = nullptr;
  if (::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path_ = map->l_name;
}

SharedLibrary SharedLibrary::open(const std::vector<std::string>& candidates, std::string hint) {
  std::string reason;
  for (const std::string& candidate : candidates) {
    if (void* handle = ::dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL)) return SharedLibrary(handle);
    // A library that is there but does not load says more than one that is missing.
    const std::string why = ::dlerror();
    if (reason.empty() || !why.starts_with(candidate + ": cannot open")) reason = why;
  }
  throw Error("cannot load " + reason, std::move(hint));
}

std::optional<SharedLibrary> SharedLibrary::try_open(const std::vector<std::string>& candidates) {
  try {
    return open(candidates);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void* SharedLibrary::address_of(const char* name) const { return ::dlsym(handle_, name); }

void SharedLibrary::fail_missing(const char* name) const {
  throw Error(fmt::format("{} has no function {}", path_, name), "a newer version of it may have one");
}

}  // namespace kw::runtime
