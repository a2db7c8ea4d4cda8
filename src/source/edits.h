// Changes to a file, gathered as replacements of byte ranges and applied in one go.
//
// Lines stay where they are: a replacement with fewer line breaks than the text that it replaces is
// padded with the missing ones. Write "\n" in a replacement; it becomes the file's own line ending,
// with a splice before it inside a directive.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "source/tokens.h"

namespace kw::source {

class Edits {
 public:
  explicit Edits(const Tokens& tokens) : tokens_(tokens) {}

  // The outer edit wins, whichever came first: it drops the edits inside its range, and later ones
  // there are ignored. To keep inner edits, build the replacement from edited_text().
  // Ranges that cross each other are a bug in the caller, and throw std::logic_error.
  void replace(Index token, std::string_view text);
  void replace(Range range, std::string_view text);
  void insert_before(Index token, std::string_view text);
  void insert_after(Index token, std::string_view text);
  // As replace(), for what is not a token. Never adds splices.
  void replace_bytes(ByteRange range, std::string_view text);

  // Removes whole lines: the one edit that is not padded.
  void erase_bytes(ByteRange range);

  // Whether a replacement covers this token already.
  [[nodiscard]] bool is_replaced(Index token) const;
  // Tokens::flat_text() with the edits so far applied.
  [[nodiscard]] std::string edited_text(Range range) const;

  struct Change {
    ByteRange range;
    std::string_view text;
  };
  // In the order of the file.
  [[nodiscard]] std::vector<Change> changes() const;
  [[nodiscard]] std::size_t size() const { return edits_.size(); }
  [[nodiscard]] std::string apply() const;

 private:
  // The order of edits that start at the same byte.
  enum class Side : std::uint8_t { AfterPrevious, BeforeNext, Replacement };
  using Key = std::pair<Offset, Side>;

  struct Edit {
    Offset end = 0;
    bool in_directive = false;
    std::string text;
    bool keeps_lines = true;
  };

  void add(ByteRange range, Side side, std::string_view text, bool in_directive);
  [[nodiscard]] Offset replaced_until(Key key) const;
  void append_edit(std::string& out, Offset begin, const Edit& edit) const;

  const Tokens& tokens_;
  std::map<Key, Edit> edits_;
};

}  // namespace kw::source
