// A fault in the user's code is a Finding. Anything that keeps us from doing the job is an Error.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace kw {

class Error : public std::runtime_error {
 public:
  // `message` names the cause; `hint` says what to do about it.
  explicit Error(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  const std::string& hint() const { return hint_; }

  // The same error as "context: message", for a caller that knows which file was being read.
  Error in(std::string_view context) const;

 private:
  std::string hint_;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Throws "action: <the system's words for errno>".
[[noreturn]] void fail_errno(std::string_view action);

}  // namespace kw
