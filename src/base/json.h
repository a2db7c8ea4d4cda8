// Reading JSON. A missing member or a value of another type is "absent", never an exception, so
// `report["device"]["name"].text()` needs no checks on the way. It also keeps nlohmann-json, which
// is slow to compile, in one file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kw {

class Json {
 public:
  Json() = default;

  // Takes any encoding that decode_text does. Throws an Error with the line and column.
  static Json parse(std::string_view raw);

  bool is_null() const;  // or absent
  bool is_object() const;
  bool is_array() const;

  Json operator[](std::string_view key) const;
  std::vector<Json> items() const;                            // of an array
  std::vector<std::pair<std::string, Json>> members() const;  // of an object, sorted by key

  std::optional<std::string> text() const;
  std::optional<double> number() const;
  std::optional<std::int64_t> integer() const;  // a whole number, however it is written
  std::optional<bool> boolean() const;

 private:
  explicit Json(std::shared_ptr<const void> node) : node_(std::move(node)) {}

  std::shared_ptr<const void> node_;  // points at one value, and keeps the whole document alive
};

}  // namespace kw
