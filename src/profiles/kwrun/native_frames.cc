#include "profiles/kwrun/native_frames.h"

#include <ranges>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace kw::kwrun {
namespace {

// nvcc gives each kernel a function on the host, at the line of its definition, which only calls a stub.
bool is_stub_of(std::string_view stub, std::string_view function) {
  const std::string_view last_word = function.substr(function.rfind(':') + 1);
  return contains(stub, "__device_stub_") && !last_word.empty() && contains(stub, last_word);
}

}  // namespace

void NativeFrames::expand(Recording& recording) const {
  constexpr std::size_t kMostFrames = 1 << 24;
  if (addresses_.empty()) return;
  Run& run = recording.run;
  const std::vector<HostFrame> recorded = std::exchange(run.frames, {HostFrame{}});
  std::vector<FrameId> renumbered(recorded.size());
  for (FrameId id = 1; id < recorded.size(); ++id) {
    FrameId& innermost = renumbered[id] = renumbered[recorded[id].caller];
    const auto add = [&](HostFrame frame) {
      if (run.frames.size() == kMostFrames) fail("it has more than {} frames", kMostFrames);
      const HostFrame& caller = run.frames[innermost];
      frame.caller =
          is_stub_of(run.names[frame.function], run.names[caller.function]) ? caller.caller : innermost;
      innermost = static_cast<FrameId>(run.frames.size());
      run.frames.push_back(frame);
    };
    const auto address = addresses_.find(id);
    if (address == addresses_.end()) {
      add(recorded[id]);
    } else if (const auto lines = lines_.find(address->second); lines != lines_.end()) {
      for (const HostFrame& frame : std::views::reverse(lines->second)) {
        if (frame.file != 0) add(frame);
      }
    } else {
      recording.unknown_addresses[run.names[address->second.first]].insert(address->second.second);
    }
  }
  for (std::vector<HostSpan>* spans : {&run.api_calls, &run.samples}) {
    for (HostSpan& span : *spans) span.stack = renumbered[span.stack];
  }
  std::erase_if(run.samples, [](const HostSpan& sample) { return sample.stack == 0; });
}

}  // namespace kw::kwrun
