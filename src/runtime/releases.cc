#include "runtime/releases.h"

#include "base/error.h"

namespace kw::runtime {

std::vector<std::string> Releases::release() {
  std::vector<std::string> errors;
  for (; !steps_.empty(); steps_.pop_back()) {
    try {
      steps_.back()();
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  return errors;
}

}  // namespace kw::runtime
