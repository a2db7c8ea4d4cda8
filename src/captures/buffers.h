// A capture holds pages, and a reader thinks in arrays. So the pages are cut wherever something points: an
// argument, a variable, a pointer in memory, or the start of an allocation. Each buffer runs to the next cut.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "captures/element_types.h"
#include "captures/launch.h"
#include "captures/memory.h"

namespace kw::captures {

// Consecutive saved bytes, and where they are in a plane.
struct Piece {
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct Buffer {
  std::string key;   // what --type calls it: "2", "2+16", "weights" or "0x7f3a00000000"
  std::string name;  // "argument 2"
  std::uint64_t address = 0;
  std::vector<Piece> pieces;  // none is longer than kPieceBytes
  const ElementType* type = &raw_bytes();
  bool is_guessed = false;      // from its values, as neither the signature nor the user gave a type
  bool holds_integers = false;  // among its f32, and they must match exactly
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};

struct TypeChoice {
  std::string key;
  std::string type;
  KW_FIELDS(key, type)
};

// In the order of their addresses. Together they cover every saved byte.
std::vector<Buffer> find_buffers(const SavedLaunch& launch, const Memory& memory,
                                 const std::vector<TypeChoice>& choices = {});

// "float const*" and "int" for void f(float const*, int). Empty if the symbol is not mangled.
std::vector<std::string> parameter_types(const std::string& symbol);

// Where an address lies in a plane, if it was saved.
class PageIndex {
 public:
  explicit PageIndex(const std::vector<Range>& pages);
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  const std::vector<Piece>& runs() const { return runs_; }

 private:
  std::vector<Piece> runs_;
};

}  // namespace kw::captures
