// Vendors' libraries are loaded only when a command needs them, so that the program starts on any machine.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace kw::runtime {

// A library stays loaded until the process ends: GPU runtimes start threads that outlive dlclose.
class SharedLibrary {
 public:
  // Opens the first of `candidates`, names or paths, that loads. Throws an Error with `hint` if none does.
  static SharedLibrary open(const std::vector<std::string>& candidates, std::string hint = {});
  static std::optional<SharedLibrary> try_open(const std::vector<std::string>& candidates);

  // The file that the loader chose.
  const std::string& path() const { return path_; }

  // Null if the library lacks it: `library.find<int(unsigned)>("cuInit")`.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  template <typename Function>
  Function* require(const char* name) const {
    auto* function = find<Function>(name);
    if (function == nullptr) fail_missing(name);
    return function;
  }

 private:
  explicit SharedLibrary(void* handle);

  void* address_of(const char* name) const;
  [[noreturn]] void fail_missing(const char* name) const;

  void* handle_;
  std::string path_;
};

}  // namespace kw::runtime
