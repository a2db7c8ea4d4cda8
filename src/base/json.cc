#include "base/json.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/unicode.h"

namespace kw {
namespace {

const nlohmann::json& value_of(const std::shared_ptr<const void>& node) {
  static const nlohmann::json absent;
  return node ? *static_cast<const nlohmann::json*>(node.get()) : absent;
}

}  // namespace

Json Json::parse(std::string_view raw) {
  try {
    return Json(std::make_shared<const nlohmann::json>(nlohmann::json::parse(decode_text(raw))));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", elide(message.substr(message.find("] ") + 2), 200));
  }
}

bool Json::is_null() const { return value_of(node_).is_null(); }
bool Json::is_object() const { return value_of(node_).is_object(); }
bool Json::is_array() const { return value_of(node_).is_array(); }

Json Json::operator[](std::string_view key) const {
  const nlohmann::json& value = value_of(node_);
  const auto member = value.find(key);
  return member == value.end() ? Json() : Json({node_, &*member});
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!is_array()) return items;
  for (const nlohmann::json& item : value_of(node_)) items.push_back(Json({node_, &item}));
  return items;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> members;
  if (!is_object()) return members;
  for (const auto& [key, value] : value_of(node_).get_ref<const nlohmann::json::object_t&>()) {
    members.emplace_back(key, Json({node_, &value}));
  }
  return members;
}

std::optional<std::string> Json::text() const {
  const nlohmann::json& value = value_of(node_);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

std::optional<double> Json::number() const {
  const nlohmann::json& value = value_of(node_);
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<std::int64_t> Json::integer() const {
  const nlohmann::json& value = value_of(node_);
  if (value.is_number_unsigned() && value.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) {
    return std::nullopt;
  }
  if (value.is_number_integer()) return value.get<std::int64_t>();
  const std::optional<double> real = number();
  if (!real || *real != std::trunc(*real) || std::abs(*real) >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::optional<bool> Json::boolean() const {
  const nlohmann::json& value = value_of(node_);
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

}  // namespace kw
