// Tensors and on-chip buffers, as bytes. Each byte remembers the line that its value came from, so a
// byte with no line is one that nothing has written.
//
// A tensor may be gigabytes long, and only a few blocks of the grid are run. So its first contents are a
// function of the element's number, and a page exists only once something is written to it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tir/values/program.h"

namespace kw::tir::values {

// A pointer is a memory's number and an offset in bits, biased so that it can be negative.
constexpr std::size_t kMostMemories = 4000;
constexpr Bits pointer_to(std::size_t memory) {
  return static_cast<Bits>((memory + 1) << 48) + (Bits{1} << 47);
}
constexpr std::size_t memory_of(Bits pointer) { return (static_cast<std::uint64_t>(pointer) >> 48) - 1; }
constexpr Bits offset_of(Bits pointer) { return (pointer & ((Bits{1} << 48) - 1)) - (Bits{1} << 47); }

using Line = std::uint16_t;

// Which seeded values the tensors hold, and which values the scalar parameters and free dimensions have.
enum class Inputs : std::uint8_t { small, wide, positive, with_nan };

std::uint64_t scramble(std::uint64_t seed);
Bits seeded_value(std::uint64_t seed, Type type, Inputs inputs);

struct Cell {
  Bits value = 0;
  Line origin = 0;  // 0 if nothing has written it
};

class Memory {
 public:
  Memory(std::string_view called, Space in, std::uint8_t junk) : name(called), space(in), junk_(junk) {}

  void seed(std::uint64_t seed, Type element, Inputs inputs);
  // Forgets what a block left on the chip.
  void begin_block(std::size_t threads);

  // `offset` is in bits, and lies inside.
  Cell load(Bits offset, Type as, std::size_t thread) const;
  // Says whether the bits changed.
  bool store(Bits offset, Type as, std::size_t thread, Cell cell);

  // A run of a thread's own floats at once: accumulators are most of what a matrix product moves. The run
  // lies inside. The load is refused if some of it is unset.
  bool load_floats(Bits offset, std::size_t thread, std::span<float> out) const;
  void store_floats(Bits offset, std::size_t thread, std::span<const float> values, Line origin);

  bool is_seeded() const { return seed_ != 0; }
  // Of a tensor: the first element of each page that was written to, and one past its last.
  std::vector<std::pair<std::int64_t, std::int64_t>> written_pages() const;

  // Of a tensor, for a device: all its bytes before any run.
  std::string first_bytes() const;
  // The same tensor, as a run has left it that turned those bytes into `after`.
  Memory changed_to(std::string_view before, std::string_view after) const;

  std::string name;
  Space space;
  Bits bits = 0;
  Type type;  // of a tensor
  std::vector<std::int64_t> shape, strides;

 private:
  struct Bytes {
    std::vector<std::uint8_t> data;
    std::vector<Line> origins;
  };

  Bytes* page(Bits number) const;
  Bytes first_contents(Bits offset, std::size_t size) const;
  Bytes& copy_reaching(std::size_t byte, std::size_t thread);
  static Cell read(const Bytes& bytes, Bits offset, Type as);
  static bool write(Bytes& bytes, Bits offset, Type as, Cell cell);

  std::uint8_t junk_;
  std::uint64_t seed_ = 0;
  Inputs inputs_ = Inputs::small;
  std::vector<Bytes> copies_;  // on the chip: one, or one for each thread
  mutable std::map<Bits, Bytes> pages_;
  mutable std::pair<Bits, Bytes*> last_page_{-1, nullptr};
};

}  // namespace kw::tir::values
