// Plain structures as bytes, for capture files and for what the replayer is told and tells.
//
// A structure lists its members once, in `fields()`, and is written in that order: a number in its own width,
// little-endian, and a string or a vector as a 64-bit count and its items. The agent includes this file, so
// it needs nothing but the standard library. decode.h reads the bytes back.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>

namespace kw::captures {

#define KW_FIELDS(...)                            \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

template <typename T>
void encode(const T& value, std::string& out) {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](const auto&... members) { (encode(members, out), ...); }, value.fields());
  } else {
    if constexpr (requires(T list) { list.clear(); }) encode(std::uint64_t{value.size()}, out);
    for (const auto& item : value) encode(item, out);
  }
}

template <typename T>
std::string encoded(const T& value) {
  std::string out;
  encode(value, out);
  return out;
}

}  // namespace kw::captures
