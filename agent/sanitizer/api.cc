#include "sanitizer/api.h"

#include <vector>

#include "core/settings.h"
#include "profiles/agent/protocol.h"

namespace kw::agent {
namespace {

std::vector<std::string> sanitizer_candidates() {
  const std::string named = environment(agent_protocol::kSanitizer);
  if (!named.empty()) return {named};
  const std::string name = "libsanitizer-public.so";
  std::vector<std::string> found = find_under(toolkit_roots(), {"compute-sanitizer/" + name, "lib/" + name});
  found.push_back(name);
  return found;
}

}  // namespace

const Sanitizer& sanitizer() {
  static const Sanitizer* const instance =
      new Sanitizer{Library::open(sanitizer_candidates(), "sanitizerGetResultString")};
  return *instance;
}

std::string probe_path(const char* name) {
  Dl_info agent{};
  dladdr(reinterpret_cast<void*>(&probe_path), &agent);
  return directory_of(agent.dli_fname) + "/" + name;
}

}  // namespace kw::agent
