#include "profiles/kwrun/chunks.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <optional>

#include "profiles/kwrun/format.h"
#include "profiles/kwrun/kwrun.h"

namespace kw {

bool is_kwrun(std::string_view bytes) { return bytes.starts_with(kwrun::kFileMagic); }

namespace kwrun {
namespace {

constexpr int kMaxDamagedPlaces = 64;

// The payload of the intact chunk at the start of `bytes`, if there is one.
std::optional<std::string_view> chunk_payload(std::string_view bytes) {
  if (bytes.size() < kChunkHeaderBytes || !bytes.starts_with(kChunkMagic)) return std::nullopt;
  const ByteReader header(as_bytes(bytes));
  const auto length = header.at<std::uint32_t>(12);
  if (length > kMaxChunkBytes || !header.holds(kChunkHeaderBytes, length)) return std::nullopt;
  const Bytes checked = header.bytes_at(8, 8 + length);
  if (crc32_z(0, checked.data(), checked.size()) != header.at<std::uint32_t>(4)) return std::nullopt;
  return bytes.substr(kChunkHeaderBytes, length);
}

void check_header(std::string_view bytes) {
  if (!is_kwrun(bytes)) throw Error("it is not a .kwrun file");
  if (bytes.size() < kFileHeaderBytes) throw Error("it is truncated within its header");
  const auto version = ByteReader(as_bytes(bytes)).at<std::uint32_t>(kFileMagic.size());
  if (version != kVersion) {
    throw Error(
        fmt::format("it is a .kwrun of version {}, and this kernwright reads version {}", version, kVersion),
        "use the kernwright that wrote it, or a newer one");
  }
}

std::optional<Fields> session_record(std::string_view file) {
  if (!is_kwrun(file) || file.size() < kFileHeaderBytes) return std::nullopt;
  const auto payload = chunk_payload(file.substr(kFileHeaderBytes));
  if (!payload || payload->empty()) return std::nullopt;
  Fields fields{ByteReader(as_bytes(*payload))};
  if (fields.number() != static_cast<std::uint64_t>(RecordType::session)) return std::nullopt;
  fields.number();  // the record's length
  return fields;
}

}  // namespace

std::uint64_t for_each_chunk(std::string_view file,
                             const std::function<void(std::uint32_t writer, ByteReader payload)>& visit) {
  check_header(file);
  const std::string header = file_header();
  std::uint64_t damaged_bytes = 0;
  int damaged_places = 0;
  for (std::size_t at = 0; at < file.size();) {
    const std::string_view rest = file.substr(at);
    if (rest.starts_with(header)) {  // also where two processes both found the file empty
      at += header.size();
    } else if (const auto payload = chunk_payload(rest)) {
      at += kChunkHeaderBytes;
      visit(ByteReader(as_bytes(rest)).at<std::uint32_t>(8), ByteReader(as_bytes(*payload), at));
      at += payload->size();
    } else {
      if (++damaged_places > kMaxDamagedPlaces) throw Error("it is damaged in too many places");
      const std::size_t length = std::min(rest.find(kChunkMagic, 1), rest.size());
      damaged_bytes += length;
      at += length;
    }
  }
  return damaged_bytes;
}

std::string session_of(std::string_view file) {
  std::optional<Fields> session = session_record(file);
  return session ? session->text() : "";
}

bool samples_load(std::string_view file) {
  std::optional<Fields> session = session_record(file);
  if (!session) return false;
  session->text();
  for (std::uint64_t words = session->count(); words != 0; --words) session->text();
  return session->has_more() && session->number() != 0;
}

}  // namespace kwrun
}  // namespace kw
