// Vendor libraries are opened at run time, so the agent loads into any process. A function is
// looked up once and called through a wrapper that turns its error codes into exceptions.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kw::agent {

// A call into a vendor library that did not succeed. It never leaves the agent.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int code = 0) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

struct Library {
  void* handle = nullptr;
  std::string path;
  // Names an error code. CUDA, CUPTI and the Sanitizer API all have a function of this shape.
  int (*error_name)(int code, const char** name) = nullptr;

  // Opens the first candidate that loads, or throws.
  static Library open(const std::vector<std::string>& candidates, const char* error_name_symbol);
  [[noreturn]] void fail(const char* function, int code) const;
};

template <class Signature>
class EntryPoint;

template <class Result, class... Parameters>
class EntryPoint<Result(Parameters...)> {
 public:
  EntryPoint(const Library& library, const char* name)
      : library_(library),
        name_(name),
        address_(reinterpret_cast<Result (*)(Parameters...)>(dlsym(library.handle, name))) {}

  bool exists() const { return address_ != nullptr; }

  void operator()(Parameters... arguments) const {
    if (!exists()) throw Failure(library_.path + " has no " + name_);
    const int code = static_cast<int>(address_(arguments...));
    if (code != 0) library_.fail(name_, code);
  }

  // These two never throw. The status of a missing function is -1.
  int status(Parameters... arguments) const {
    return exists() ? static_cast<int>(address_(arguments...)) : -1;
  }
  bool attempt(Parameters... arguments) const { return status(arguments...) == 0; }

 private:
  const Library& library_;
  const char* name_;
  Result (*address_)(Parameters...);
};

// Declares a member named after the function, in a struct that has a `library`. The extra step
// lets cuda.h's macros add their version suffixes before the name is quoted.
#define KW_QUOTED(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define KW_FUNCTION(name) \
  EntryPoint<decltype(::name)> name { library, KW_QUOTED(name) }
// NOLINTEND(bugprone-macro-parentheses)

// The path of a loaded shared object whose file name starts with `prefix`, or "".
std::string loaded_object(std::string_view prefix);
std::string directory_of(const std::string& path);

// Where CUDA toolkits and NVIDIA's wheels keep their files: those that this process uses come
// first, then the usual places.
std::vector<std::string> toolkit_roots();
// The folders of NVIDIA's wheels that the Python in this process would import from, in its order.
std::vector<std::string> wheel_roots();
// The files that match ROOT/PATTERN, root by root.
std::vector<std::string> find_under(const std::vector<std::string>& roots,
                                    const std::vector<std::string>& patterns);

}  // namespace kw::agent
