// The only way that a command speaks before its report. Both forms go to stderr.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace kw {

// "compiling 12/60 softmax.cu", redrawn in place and erased at the end. It shows only on a terminal,
// and only once the work has lasted long enough to wonder about.
class Progress {
 public:
  // A total of 0 is unknown.
  explicit Progress(std::string activity, std::size_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Counts one more item. Safe to call from several threads.
  void advance(std::string_view item = {});

 private:
  std::string activity_;
  std::size_t total_;
  std::atomic<std::size_t> done_{0};
  std::mutex drawing_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
};

// Prints "kernwright: message".
void notice(std::string_view message);

// Shows `context` and asks a yes-or-no question. The end of input is a no.
bool confirm(std::string_view context, std::string_view question);

}  // namespace kw
