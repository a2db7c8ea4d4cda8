// Reads what records.h wrote.
#pragma once

#include "base/bytes.h"
#include "captures/records.h"

namespace kw::captures {

template <typename T>
void decode(ByteReader& in, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = in.read<std::uint8_t>() != 0;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    value = in.read<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = as_text(in.take(in.read<std::uint64_t>()));
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... members) { (decode(in, members), ...); }, value.fields());
  } else if constexpr (requires { value.clear(); }) {
    for (auto count = in.read<std::uint64_t>(); count != 0; --count) decode(in, value.emplace_back());
  } else {
    for (auto& item : value) decode(in, item);
  }
}

template <typename T>
T decoded(Bytes bytes) {
  ByteReader in(bytes);
  T value{};
  decode(in, value);
  return value;
}

}  // namespace kw::captures
