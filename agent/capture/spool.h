// Hands launches to `kernwright`, through the folder that captures/launch.h describes.
#pragma once

#include <string>
#include <string_view>

#include "capture/snapshot.h"

namespace kw::agent::capture {

const std::string& spool_folder();

// Leaves an empty file of that name.
void note(const char* event) noexcept;
void save(const captures::SavedLaunch& launch, std::string_view cubin, const Planes& planes);
// Each kernel and reason is told once.
void refuse(const std::string& symbol, const std::string& reason) noexcept;

}  // namespace kw::agent::capture
