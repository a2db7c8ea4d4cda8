// What the report of a port says of a patch.
#pragma once

#include <string>

#include "commands/port/job.h"
#include "model/layout.h"

namespace kw {
class JsonWriter;
}

namespace kw::port {

void write_patch(JsonWriter& json, const Patch& patch);
block::Table patch_table(const Patch& patch);
block::Table target_table(const Patch& patch);
std::string patch_summary(const Patch& patch, const Options& options);

}  // namespace kw::port
