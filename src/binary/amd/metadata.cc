#include "binary/amd/metadata.h"

#include <algorithm>
#include <msgpack/unpack.hpp>

#include "base/error.h"
#include "binary/limits.h"

namespace kw::binary::amd_metadata {
namespace {

const Value::union_type& expect(const Value& value, msgpack::type::object_type type) {
  if (value.type != type) fail("the metadata has a value of the wrong type");
  return value.via;
}

}  // namespace

std::span<const Value> items_of(const Value& value) {
  const msgpack::object_array& array = expect(value, msgpack::type::ARRAY).array;
  return {array.ptr, array.size};
}

std::span<const msgpack::object_kv> members_of(const Value& value) {
  const msgpack::object_map& map = expect(value, msgpack::type::MAP).map;
  return {map.ptr, map.size};
}

std::string_view text_of(const Value& value) {
  const msgpack::object_str& text = expect(value, msgpack::type::STR).str;
  return {text.ptr, text.size};
}

std::uint32_t count_in(const Value& value) {
  const std::uint64_t number = expect(value, msgpack::type::POSITIVE_INTEGER).u64;
  if (number > UINT32_MAX) fail("the metadata claims a size or count of {}", number);
  return static_cast<std::uint32_t>(number);
}

bool flag_in(const Value& value) { return expect(value, msgpack::type::BOOLEAN).boolean; }

msgpack::object_handle unpack(ByteReader note) {
  const std::string_view bytes = as_text(note.take(note.remaining()));
  // The library makes room for as many items as an array or a map claims, before it reads them.
  const std::size_t most_items = std::min<std::size_t>(bytes.size(), 1 << 20);
  constexpr std::size_t kMostMembers = 1024;
  const msgpack::unpack_limit limit(most_items, kMostMembers, bytes.size(), bytes.size(), bytes.size(),
                                    kMaxMetadataDepth);
  const auto leave_text_in_place = [](msgpack::type::object_type, std::size_t, void*) { return true; };
  try {
    return msgpack::unpack(bytes.data(), bytes.size(), leave_text_in_place, nullptr, limit);
  } catch (const msgpack::depth_size_overflow&) {
    fail("the metadata nests deeper than the limit of {}", kMaxMetadataDepth);
  } catch (const msgpack::unpack_error& error) {
    fail("the metadata is damaged: {}", error.what());
  }
}

}  // namespace kw::binary::amd_metadata
