// Values that go to and from kernwright-semantic through a pipe, each after its length.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <optional>

#include "ascend/compiled/bytecode.h"
#include "base/files.h"

namespace kw::ascend {

template <typename T>
void send(const Descriptor& pipe, T value) {
  std::string body;
  bytecode::Transfer<false>{body}(value);
  std::string message;
  bytecode::Transfer<false>{message}(body);
  write_all(pipe.get(), message, "the pipe to the host code");
}

// Null if the other end has closed.
template <typename T>
std::optional<T> receive(const Descriptor& pipe) {
  const auto fill = [&](char* at, std::size_t bytes) {
    while (bytes > 0) {
      const ssize_t count = ::read(pipe.get(), at, bytes);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      at += count;
      bytes -= static_cast<std::size_t>(count);
    }
    return true;
  };
  std::size_t size = 0;
  if (!fill(reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string body(size, '\0');
  if (!fill(body.data(), size)) return std::nullopt;
  T value;
  bytecode::Transfer<true>{body}(value);
  return value;
}

}  // namespace kw::ascend
