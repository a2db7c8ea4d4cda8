#include "tir/values/memory.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace kw::tir::values {
namespace {

constexpr Bits kPageBits = Bits{8} * 512;

template <typename Word>
std::uint64_t word_at(const std::uint8_t* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

std::uint64_t raw_bits(const std::uint8_t* bytes, Bits offset, int width) {
  bytes += offset / 8;
  switch (width) {
    case 64:
      return word_at<std::uint64_t>(bytes);
    case 32:
      return word_at<std::uint32_t>(bytes);
    case 16:
      return word_at<std::uint16_t>(bytes);
    case 8:
      return *bytes;
    default:
      return (*bytes >> (offset % 8)) & ((1U << width) - 1);
  }
}

}  // namespace

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t seed) {
  seed = (seed ^ (seed >> 30)) * 0xbf58476d1ce4e5b9;
  seed = (seed ^ (seed >> 27)) * 0x94d049bb133111eb;
  return seed ^ (seed >> 31);
}

// Wider integers are often indices or lengths, so they start small. Bytes are often packed numbers, or masks.
Bits seeded_value(std::uint64_t seed, Type type, Inputs inputs) {
  const std::uint64_t random = scramble(seed);
  constexpr std::uint64_t kNumbersPerNan = 32;
  if (type.is_real() && inputs == Inputs::with_nan && random % kNumbersPerNan == 0)
    return fit(bits_of(std::numeric_limits<double>::quiet_NaN()), type);
  if (type.is_real()) {
    const double unit = static_cast<double>(random >> 11) * 0x1p-53;
    const double number =
        inputs == Inputs::positive ? 0.0625 + unit : (2 * unit - 1) * (inputs == Inputs::wide ? 6 : 1);
    return fit(bits_of(number), type);
  }
  if (type.kind == Type::Kind::boolean) return static_cast<Bits>(random & 1);
  if (inputs == Inputs::positive) return static_cast<Bits>(random % 2);
  if (type.bits <= 8) return random >> 61 == 0 ? 0 : fit(static_cast<Bits>(random), type);
  if (inputs != Inputs::wide) return static_cast<Bits>(random % 8);
  return type.kind == Type::Kind::natural ? fit(static_cast<Bits>(random), type)
                                          : static_cast<Bits>(random % 201) - 100;
}

void Memory::seed(std::uint64_t seed, Type element, Inputs inputs) {
  seed_ = scramble(seed) | 1;
  type = element;
  inputs_ = inputs;
}

void Memory::begin_block(std::size_t threads) {
  if (space != Space::global) copies_.assign(space == Space::local ? threads : 1, {});
}

Memory::Bytes* Memory::page(Bits number) const {
  if (last_page_.first != number) {
    const auto found = pages_.find(number);
    last_page_ = {number, found == pages_.end() ? nullptr : &found->second};
  }
  return last_page_.second;
}

// With a word to spare, for an access that is not aligned.
Memory::Bytes Memory::first_contents(Bits offset, std::size_t size) const {
  Bytes bytes{std::vector(size + 8, junk_), std::vector<Line>(size + 8)};
  for (Bits at = 0; is_seeded() && at < static_cast<Bits>(size) * 8; at += type.bits)
    write(bytes, at, type, {seeded_value(seed_ + (offset + at) / type.bits, type, inputs_)});
  return bytes;
}

Cell Memory::read(const Bytes& bytes, Bits offset, Type as) {
  return {decode(raw_bits(bytes.data.data(), offset, as.bits), as), bytes.origins[offset / 8]};
}

bool Memory::write(Bytes& bytes, Bits offset, Type as, Cell cell) {
  const std::uint64_t before = raw_bits(bytes.data.data(), offset, as.bits);
  const std::uint64_t after = encode(cell.value, as);
  const std::size_t first = offset / 8;
  const bool changes = before != after || bytes.origins[first] == 0;
  if (as.bits < 8) bytes.data[first] ^= (before ^ after) << (offset % 8);
  for (int i = 0; i < as.bits / 8; ++i) {
    bytes.data[first + i] = static_cast<std::uint8_t>(after >> (8 * i));
    bytes.origins[first + i] = cell.origin;
  }
  bytes.origins[first] = cell.origin;
  return changes;
}

Cell Memory::load(Bits offset, Type as, std::size_t thread) const {
  if (space != Space::global) {
    const Bytes& bytes = copies_[space == Space::local ? thread : 0];
    if (static_cast<std::size_t>(offset / 8) + 8 < bytes.data.size()) return read(bytes, offset, as);
    return {decode(junk_ * 0x0101010101010101ULL, as)};
  }
  if (const Bytes* bytes = page(offset / kPageBits)) return read(*bytes, offset % kPageBits, as);
  if (as == type && is_seeded())
    return {seeded_value(seed_ + (offset >> std::countr_zero(type.bits)), type, inputs_)};
  return read(first_contents(offset - offset % 64, 16), offset % 64, as);
}

Memory::Bytes& Memory::copy_reaching(std::size_t byte, std::size_t thread) {
  Bytes& bytes = copies_[space == Space::local ? thread : 0];
  if (const std::size_t needed = byte + 16; bytes.data.size() < needed) {
    bytes.data.resize(needed + needed / 2, junk_);
    bytes.origins.resize(bytes.data.size());
  }
  return bytes;
}

bool Memory::load_floats(Bits offset, std::size_t thread, std::span<float> out) const {
  const Bytes& bytes = copies_[thread];
  const auto first = static_cast<std::size_t>(offset / 8);
  if (first + out.size_bytes() > bytes.data.size()) return false;
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (bytes.origins[first + i * sizeof(float)] == 0) return false;
  }
  std::memcpy(out.data(), &bytes.data[first], out.size_bytes());
  return true;
}

void Memory::store_floats(Bits offset, std::size_t thread, std::span<const float> values, Line origin) {
  const auto first = static_cast<std::size_t>(offset / 8);
  Bytes& bytes = copy_reaching(first + values.size_bytes(), thread);
  std::memcpy(&bytes.data[first], values.data(), values.size_bytes());
  std::fill_n(&bytes.origins[first], values.size_bytes(), origin);
}

bool Memory::store(Bits offset, Type as, std::size_t thread, Cell cell) {
  if (space != Space::global) return write(copy_reaching(offset / 8, thread), offset, as, cell);
  const Bits number = offset / kPageBits;
  if (page(number) == nullptr)
    last_page_.second =
        &pages_.emplace(number, first_contents(number * kPageBits, kPageBits / 8)).first->second;
  return write(*last_page_.second, offset % kPageBits, as, cell);
}

std::string Memory::first_bytes() const {
  constexpr Bits kAtOnce = 128 * kPageBits;
  std::string all;
  for (Bits offset = 0; offset < bits; offset += kAtOnce) {
    const Bits size = (std::min(kAtOnce, bits - offset) + 7) / 8;
    const Bytes part = first_contents(offset, size);
    all.append(part.data.begin(), part.data.begin() + size);
  }
  return all;
}

Memory Memory::changed_to(std::string_view before, std::string_view after) const {
  if (after.size() != before.size()) fail("{} came back with another size", name);
  Memory changed = *this;
  changed.pages_.clear();
  changed.last_page_ = {-1, nullptr};
  const auto* const old_bytes = reinterpret_cast<const std::uint8_t*>(before.data());
  const auto* const new_bytes = reinterpret_cast<const std::uint8_t*>(after.data());
  for (Bits page = 0; page < bits; page += kPageBits) {
    if (before.substr(page / 8, kPageBits / 8) == after.substr(page / 8, kPageBits / 8)) continue;
    for (Bits at = page; at < std::min(page + kPageBits, bits); at += type.bits) {
      if (const std::uint64_t raw = raw_bits(new_bytes, at, type.bits);
          raw != raw_bits(old_bytes, at, type.bits))
        changed.store(at, type, 0, {decode(raw, type), 1});
    }
  }
  return changed;
}

std::vector<std::pair<std::int64_t, std::int64_t>> Memory::written_pages() const {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  for (const auto& [number, bytes] : pages_)
    ranges.emplace_back(number * kPageBits / type.bits, std::min(bits, (number + 1) * kPageBits) / type.bits);
  return ranges;
}

}  // namespace kw::tir::values
