// Finding the images in one file. The sections that toolchains register must hold containers and nothing
// else, so anything else there is damage. Every other byte is searched as well, since libraries keep images
// in plain data and load them by hand; there, a signature counts only if a sound container follows it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "binary/containers/container.h"
#include "binary/page_meter.h"

namespace kw::binary {

// Bytes that are not images, by what they are: "host code", "debug information" and so on.
using OtherBytes = std::map<std::string_view, std::uint64_t>;

constexpr std::string_view kPackaging = "headers and padding";

struct Damage {
  std::uint64_t offset = 0;
  std::string message;
};

struct FileMap {
  std::vector<Piece> pieces;  // in the order of the file, with units numbered from 0
  std::uint32_t unit_count = 0;
  std::vector<Damage> damage;
  OtherBytes other_bytes;  // with the pieces, these add up to the file
  bool refers_to_kpack = false;
};

FileMap locate_images(Bytes file, PageMeter& pages);

}  // namespace kw::binary
