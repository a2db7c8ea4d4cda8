// The MessagePack of the note in which an AMD code object describes its kernels. Each function throws an
// Error if the value is of another type.
#pragma once

#define MSGPACK_NO_BOOST
#include <cstdint>
#include <msgpack/object.hpp>
#include <span>
#include <string_view>

#include "base/bytes.h"

namespace kw::binary::amd_metadata {

constexpr std::uint32_t kNoteType = 32;

using Value = msgpack::object;

// Its texts stay in the note.
msgpack::object_handle unpack(ByteReader note);

std::span<const Value> items_of(const Value& value);
std::span<const msgpack::object_kv> members_of(const Value& value);
std::string_view text_of(const Value& value);
std::uint32_t count_in(const Value& value);
bool flag_in(const Value& value);

}  // namespace kw::binary::amd_metadata
