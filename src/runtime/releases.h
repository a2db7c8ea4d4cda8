#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace kw::runtime {

// What must be given back to a vendor's library, last first. As a base class it also covers a constructor
// that throws halfway. The steps then run after the derived class is gone, so they capture by value.
class Releases {
 public:
  Releases() = default;
  Releases(const Releases&) = delete;
  Releases& operator=(const Releases&) = delete;
  // Without release(), an error is already on its way, and that is the one to report.
  virtual ~Releases() { release(); }

  // Takes every step, whatever became of the one before, and returns the errors.
  std::vector<std::string> release();

 protected:
  void at_release(std::function<void()> step) { steps_.push_back(std::move(step)); }

 private:
  std::vector<std::function<void()>> steps_;
};

}  // namespace kw::runtime
