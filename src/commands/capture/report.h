#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/process.h"
#include "captures/launch.h"
#include "model/report.h"

namespace kw::capture {

struct PackedLaunch {
  captures::SavedLaunch launch;
  std::uint64_t stored_bytes = 0;
  std::string outcome;  // of its replay; empty if it had none
};

struct Captured {
  Outcome program;
  std::string file;  // empty if none was written
  std::uint64_t file_bytes = 0;
  std::vector<PackedLaunch> launches;
  std::vector<captures::spool::Refusal> refusals;
};

std::shared_ptr<const Payload> payload_of(Captured captured);

}  // namespace kw::capture
