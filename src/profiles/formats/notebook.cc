#include "profiles/formats/notebook.h"

#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/pattern.h"
#include "profiles/formats/json_cursor.h"

namespace kw::profiles {
namespace {

// Calls `read()` for the value of one member of an object, and passes over the others.
template <typename Read>
void member(JsonCursor& json, std::string_view wanted, Read read) {
  json.long_object([&](const std::string& key) { key == wanted ? read() : json.skip_long(); });
}

// A stream's text is one string, or an array of its lines.
void append_text(JsonCursor& json, std::string& printed) {
  constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
  const auto append = [&] {
    printed += json.step([&] { return unescape_json(json.string(), Breaks::kept); });
    if (printed.size() > kMostBytes) throw Error("a notebook may hold 256 MiB of printed text at most");
  };
  json.step([&] { return json.peek(); }) == '[' ? json.long_array(append) : append();
}

}  // namespace

bool opens_as_notebook(std::string_view opening) {
  static const Pattern first_member(
      R"re(^\{\s*"(?:cells|nbformat|nbformat_minor)"|^\{\s*"metadata"[\s\S]*"kernelspec")re");
  return first_member.search(opening).has_value();
}

std::string printed_in_notebook(JsonCursor& json) {
  std::string printed;
  const auto read_output = [&] { member(json, "text", [&] { append_text(json, printed); }); };
  const auto read_cell = [&] {
    member(json, "outputs", [&] { json.long_array(read_output); });
    if (!printed.empty() && !printed.ends_with('\n')) printed += '\n';
  };
  try {
    member(json, "cells", [&] { json.long_array(read_cell); });
  } catch (const JsonCursor::EndOfInput&) {
    throw Error("this notebook is truncated", "save it again");
  } catch (const JsonCursor::Malformed&) {
    throw Error("this notebook is not valid JSON", "open it in Jupyter, and save it again");
  }
  return printed;
}

}  // namespace kw::profiles
