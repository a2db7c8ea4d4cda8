// A forward-only JSON scanner for traces of many gigabytes.
//
// It exists beside the general parsers for two reasons. Most of a trace is skipped, and skipping
// needs only quotes and brackets, so it runs at about the speed of memory. And PyTorch, under a
// locale with decimal commas, writes `"blocks per SM": 7,757576`, which no strict parser takes.
//
// The scanner sees a window of the input. Work is done in steps, such as one event; a step that
// runs off the end of the window is started again once the window has moved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profiles/readers.h"

namespace kw::profiles {

class JsonCursor {
 public:
  struct Malformed {
    std::uint64_t offset;
  };
  struct EndOfInput {};

  explicit JsonCursor(ChunkSource source) : source_(std::move(source)) { move_window(0); }

  // Runs `work`, which must have no lasting effect before its last read. Views that it obtained
  // stay valid until the next step.
  template <typename Work>
  auto step(Work&& work) {
    for (;;) {
      const auto start = static_cast<std::size_t>(at_ - window_.data());
      try {
        return work();
      } catch (const EndOfWindow&) {
        if (!move_window(start)) throw EndOfInput{};
      }
    }
  }

  // The next character that is not white space.
  char peek() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ') ++at_;
    if (at_ == end_) throw EndOfWindow{};
    return *at_;
  }

  bool take(char expected) {
    if (peek() != expected) return false;
    ++at_;
    return true;
  }

  void expect(char expected) {
    if (!take(expected)) fail();
  }

  // The text from here to the end of the window, by which a document's kind is told.
  [[nodiscard]] std::string_view ahead() const { return {at_, static_cast<std::size_t>(end_ - at_)}; }

  // Between documents: the first character of what follows, past any byte-order mark, or 0 at the end.
  char peek_next_document();

  // The text between the quotes, with its escapes still in it.
  std::string_view string() {
    expect('"');
    const char* first = at_;
    skip_rest_of_string();
    return {first, static_cast<std::size_t>(at_ - 1 - first)};
  }

  // The text of a string, number or literal. An object or array is skipped and gives nothing.
  std::string_view scalar();

  // Calls `member(key)`, which must read the value, for each member of an object.
  template <typename Member>
  void object(Member&& member) {
    expect('{');
    while (!take('}')) {
      const std::string_view key = string();
      expect(':');
      member(key);
      skip_separator();
    }
  }

  // Calls `item()`, which must read the value in steps of its own, for each item of an array of any length.
  template <typename Item>
  void long_array(Item&& item) {
    step([&] { expect('['); });
    while (!step([&] { return take(',') ? false : take(']'); })) item();
  }

  // The same for `member(key)` and an object.
  template <typename Member>
  void long_object(Member&& member) {
    step([&] { expect('{'); });
    while (!step([&] { return take(',') ? false : take('}'); })) {
      member(step([&] {
        std::string key(string());
        expect(':');
        return key;
      }));
    }
  }

  // Passes over a value that may be larger than any window.
  void skip_long();

  // Calls `leaf(parent, key, text)` for each scalar in an object, to a depth of four. Arrays are passed over.
  template <typename Leaf>
  void leaves(Leaf&& leaf, std::string_view parent = {}, int depth = 1) {
    object([&](std::string_view key) {
      if (peek() == '{' && depth < 4) return leaves(leaf, key, depth + 1);
      leaf(parent, key, scalar());
    });
  }

  // Runs `read`, and tells the run if the text ended early or is malformed.
  void read_or_note(const std::function<void()>& read, Run& run);

  // After a member's value, a comma and then digits can only be decimals: a key would be quoted.
  std::string_view decimals_after_comma() {
    if (peek() != ',') return {};
    if (end_ - at_ < 2) throw EndOfWindow{};
    if (at_[1] < '0' || at_[1] > '9') return {};
    ++at_;
    return scalar();
  }

  void skip_separator() {
    if (end_ - at_ > 1 && at_[0] == ',' && at_[1] <= '"') {  // by far the commonest case
      ++at_;
      return;
    }
    decimals_after_comma();
    take(',');
  }

 private:
  struct EndOfWindow {};

  void skip_rest_of_string() {
    for (;;) {
      const auto* quote =
          static_cast<const char*>(std::memchr(at_, '"', static_cast<std::size_t>(end_ - at_)));
      if (quote == nullptr) throw EndOfWindow{};
      at_ = quote + 1;
      const char* before = quote - 1;  // the opening quote stops this walk at the latest
      while (*before == '\\') --before;
      if ((quote - before) % 2 == 1) return;
    }
  }

  void skip_composite();
  bool move_window(std::size_t keep_from);
  [[noreturn]] void fail() const;

  ChunkSource source_;
  std::vector<char> window_;
  std::uint64_t window_offset_ = 0;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

// Resolves the escapes of a JSON string. In a name, a line break becomes a space, as a tab always does.
enum class Breaks : std::uint8_t { as_spaces, kept };
std::string unescape_json(std::string_view text, Breaks breaks = Breaks::as_spaces);

}  // namespace kw::profiles
