// Frames of C++ are recorded as addresses, and their lines at the end of the file. Each address becomes as
// many frames as there are functions inlined at it, or none where it has no line.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "profiles/kwrun/kwrun.h"

namespace kw::kwrun {

class NativeFrames {
 public:
  using CodeAddress = std::pair<NameId, std::uint64_t>;  // a module, and an offset in it

  // The frame stands in for the address, until expand().
  void add_frame(FrameId frame, CodeAddress address) { addresses_[frame] = address; }
  // Innermost first.
  void add_lines(CodeAddress address, std::vector<HostFrame> lines) { lines_[address] = std::move(lines); }

  void expand(Recording& recording) const;

 private:
  std::map<FrameId, CodeAddress> addresses_;
  std::map<CodeAddress, std::vector<HostFrame>> lines_;
};

}  // namespace kw::kwrun
