// Streams JSON. The top two levels get a line for each member, and deeper ones stay on that line,
// so a report has one kernel or finding to a line and suits grep and diff.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/output.h"

namespace kw {

class JsonWriter {
 public:
  // `spread_levels` is how many levels are spread over lines; 0 writes a single line.
  explicit JsonWriter(Output& out, std::size_t spread_levels = 2)
      : out_(out), spread_levels_(spread_levels) {}

  void null();
  void value(bool flag);
  void value(double number);          // NaN and infinities become null
  void value(std::string_view text);  // bytes that are not UTF-8 become U+FFFD
  void value(const char* text) { value(std::string_view(text)); }
  void value(const std::string& text) { value(std::string_view(text)); }
  template <std::signed_integral T>
  void value(T number) {
    signed_integer(number);
  }
  template <std::unsigned_integral T>
  void value(T number) {
    unsigned_integer(number);
  }
  template <typename T>
  void value(const std::optional<T>& maybe) {
    if (maybe) return value(*maybe);
    null();
  }
  template <typename T>
  void value(const std::vector<T>& items) {
    array([&] {
      for (const T& item : items) value(item);
    });
  }

  // A value that another JsonWriter has written, perhaps on another thread.
  void raw(std::string_view json) {
    separate();
    out_ << json;
  }

  // Names the next value: json.key("verdict").object([&] { ... }).
  JsonWriter& key(std::string_view name);
  template <typename T>
  void field(std::string_view name, const T& content) {
    key(name).value(content);
  }
  void field_or_null(std::string_view name, std::string_view text_or_empty);

  template <std::invocable Body>
  void object(Body&& write_members) {
    open('{');
    write_members();
    close('}');
  }
  template <std::invocable Body>
  void array(Body&& write_items) {
    open('[');
    write_items();
    close(']');
  }
  // "name": [{...}, {...}], with one object for each item.
  template <typename Items, typename Body>
  void objects(std::string_view name, const Items& items, Body&& write_members_of) {
    key(name).array([&] {
      for (const auto& item : items) object([&] { write_members_of(item); });
    });
  }

 private:
  void signed_integer(std::int64_t number);
  void unsigned_integer(std::uint64_t number);
  void quoted(std::string_view text);
  void open(char bracket);
  void close(char bracket);
  void separate();
  void new_line();

  Output& out_;
  std::size_t spread_levels_;
  std::size_t depth_ = 0;
  bool container_is_empty_ = true;
  bool after_key_ = false;
};

}  // namespace kw
