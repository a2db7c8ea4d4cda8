// Host code may crash on a shape that it does not expect, and may keep state from call to call. One child
// process does each search, and survives crashes as best it can. Each launch that is reported comes from a
// fresh child.
#pragma once

#include <functional>
#include <string>

#include "ascend/compiled/bytecode.h"
#include "ascend/trial.h"

namespace kw::semantic {

// What `work` returns in a child process. `failure` is what to say if that turns out to be nothing.
std::string bytes_from_a_child(const std::function<std::string()>& work, std::string& failure);

template <typename Work>
auto in_a_child(Work work, std::string& failure) {
  using ascend::bytecode::Transfer;
  std::string bytes = bytes_from_a_child(
      [&] {
        auto result = work();
        std::string packed;
        Transfer<false>{packed}(result);
        return packed;
      },
      failure);
  decltype(work()) result;
  if (!bytes.empty()) Transfer<true>{bytes}(result);
  return result;
}

// In a child: from now on the host code prints nothing, and a crash ends only the call that it is in.
void survive_crashes();

struct Watched {
  std::vector<host::Trial> launches;
  Course course;
};
Watched watched_call(const Caller& caller, const Guess& guess);

}  // namespace kw::semantic
