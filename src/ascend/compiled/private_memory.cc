#include "ascend/compiled/private_memory.h"

#include <algorithm>
#include <cstring>

#include "ascend/compiled/numbers.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kMaxBytes = std::int64_t{32} << 20;
constexpr std::uint32_t kKnown = 0;
constexpr std::uint32_t kUnset = 0xFF;

// Byte `index` of a number of `count` bytes. The bytes themselves hold its constant.
constexpr std::uint32_t piece_of(std::uint32_t sum, int count, int index) {
  return sum << 8 | count << 4 | index;
}

}  // namespace

PrivateMemory::PrivateMemory(Terms& terms, std::string_view globals)
    : terms_(terms),
      bytes_(globals.begin(), globals.end()),
      tags_(globals.size()),
      top_(std::ssize(globals)) {}

std::optional<std::int64_t> PrivateMemory::push(std::int64_t count) {
  const std::int64_t start = ceiling_quotient(top_, 8) * 8;
  if (count > kMaxBytes - start) return std::nullopt;
  top_ = start + count;
  if (top_ > std::ssize(bytes_)) {
    bytes_.resize(top_);
    tags_.resize(top_);
  }
  std::fill_n(bytes_.begin() + start, count, 0);
  std::fill_n(tags_.begin() + start, count, kUnset);
  return start;
}

std::optional<Scalar> PrivateMemory::load(std::int64_t offset, int count) {
  std::int64_t raw = 0;
  std::memcpy(&raw, &bytes_[offset], count);
  const Tag* tags = &tags_[offset];
  const std::uint32_t sum = tags[0] >> 8;
  bool is_one_number = true;
  bool is_unset = true;
  bool has_pieces = false;
  for (int i = 0; i < count; ++i) {
    is_one_number &= tags[i] == piece_of(sum, count, i);
    is_unset &= tags[i] == kUnset;
    has_pieces |= tags[i] > kUnset;
  }
  if (is_unset) return std::nullopt;
  if (is_one_number || !has_pieces) return Scalar{sign_extended(raw, 8 * count), has_pieces ? sum : 0};

  Bundle bundle{raw};
  std::uint64_t identity = mix(0, raw);
  for (int i = 0; i < count; ++i) {
    bundle.tags.at(i) = tags[i];
    identity = mix(mix(identity, terms_.hash({0, tags[i] >> 8})), tags[i] & 0xFF);
  }
  const Scalar whole = terms_.unknown(identity, {}, kNotFollowed);
  bundles_[whole.sum] = bundle;
  return whole;
}

void PrivateMemory::store(std::int64_t offset, int count, Scalar value) {
  const auto bundle = value.is_known() || value.constant != 0 ? bundles_.end() : bundles_.find(value.sum);
  const bool is_bundle = bundle != bundles_.end();
  std::memcpy(&bytes_[offset], is_bundle ? &bundle->second.bytes : &value.constant, count);
  for (int i = 0; i < count; ++i)
    tags_[offset + i] = is_bundle          ? bundle->second.tags.at(i)
                        : value.is_known() ? kKnown
                                           : piece_of(value.sum, count, i);
}

void PrivateMemory::write(std::int64_t offset, std::string_view bytes) {
  std::ranges::copy(bytes, bytes_.begin() + offset);
  std::fill_n(tags_.begin() + offset, bytes.size(), kKnown);
}

void PrivateMemory::copy(std::int64_t to, std::int64_t from, std::int64_t count) {
  std::memmove(bytes_.data() + to, bytes_.data() + from, count);
  std::memmove(tags_.data() + to, tags_.data() + from, count * sizeof(Tag));
}

void PrivateMemory::fill(std::int64_t offset, std::uint8_t byte, std::int64_t count) {
  std::fill_n(bytes_.begin() + offset, count, byte);
  std::fill_n(tags_.begin() + offset, count, kKnown);
}

}  // namespace kw::ascend
