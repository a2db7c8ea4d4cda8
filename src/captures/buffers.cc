#include "captures/buffers.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "base/demangle.h"
#include "base/parallel.h"
#include "base/text.h"

namespace kw::captures {
namespace {

constexpr std::size_t kSampleBytes = 16 << 10;
constexpr std::size_t kLargestTableOfPointers = 1 << 20;
constexpr std::size_t kMostBuffers = 4096;

using Cuts = std::map<std::uint64_t, Buffer>;

void cut_at(Cuts& cuts, std::uint64_t address) {
  const std::string key = fmt::format("{:#x}", address);
  cuts.try_emplace(address, Buffer{.key = key, .name = "the memory at " + key, .address = address});
}

void cut_at_arguments(Cuts& cuts, const SavedLaunch& launch) {
  const std::vector<std::string> types = parameter_types(launch.symbol);
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    const ByteReader bytes(as_bytes(launch.arguments[i]));
    for (std::uint64_t at = 0; bytes.holds(at, sizeof(std::uint64_t)); at += sizeof(std::uint64_t)) {
      const auto address = bytes.at<std::uint64_t>(at);
      const auto holds = [&](const auto& owner) { return owner.range.holds(address); };
      if (std::ranges::none_of(launch.allocations, holds) && std::ranges::none_of(launch.variables, holds))
        continue;
      const std::string key = at == 0 ? std::to_string(i + 1) : fmt::format("{}+{}", i + 1, at);
      Buffer& buffer =
          cuts.try_emplace(address, Buffer{.key = key, .name = "argument " + key, .address = address})
              .first->second;
      const ElementType* type =
          at == 0 && types.size() == launch.arguments.size() ? pointee_of(types[i]) : nullptr;
      if (type != nullptr && address % type->size == 0) buffer.type = type;
    }
  }
}

std::vector<Buffer> cover_pages(const Cuts& cuts, const PageIndex& index) {
  std::vector<Buffer> buffers;
  for (const Piece& run : index.runs()) {
    for (std::uint64_t at = run.address; at < run.address + run.size;) {
      const auto next = cuts.upper_bound(at);
      const Buffer& owner = std::prev(next)->second;
      if (buffers.empty() || buffers.back().address != owner.address) buffers.push_back(owner);
      const std::uint64_t end = std::min({run.address + run.size, (at / kPieceBytes + 1) * kPieceBytes,
                                          next != cuts.end() ? next->first : UINT64_MAX});
      buffers.back().pieces.push_back({at, run.offset + at - run.address, end - at});
      at = end;
    }
  }
  return buffers;
}

// A table of pointers into one pool leads to arrays that nothing else tells apart.
void cut_at_pointers_in_memory(Cuts& cuts, const PageIndex& index, const Memory& memory) {
  for (const Buffer& buffer : cover_pages(cuts, index)) {
    const Piece& piece = buffer.pieces.front();
    if (buffer.type->is_float() || buffer.type->size == 4 || piece.offset % 8 != 0) continue;
    for (std::uint64_t at = 0; at + 8 <= std::min<std::uint64_t>(piece.size, kLargestTableOfPointers);
         at += 8) {
      const auto address = ByteReader(memory.before.bytes()).at<std::uint64_t>(piece.offset + at);
      if (memory.was_read(piece.offset + at) && cuts.size() < kMostBuffers && index.offset_of(address))
        cut_at(cuts, address);
    }
  }
}

void count_accesses(Buffer& buffer, const Memory& memory) {
  std::mutex mutex;
  parallel_for(buffer.pieces.size(), [&](std::size_t i) {
    const Piece& piece = buffer.pieces[i];
    const std::uint64_t end = piece.offset + piece.size;
    std::uint64_t read = 0;
    std::uint64_t written = 0;
    for (std::uint64_t group = piece.offset / 8; 8 * group < end; ++group) {
      unsigned own = 8 * group < piece.offset ? 0xFF << piece.offset % 8 & 0xFF : 0xFF;
      if (8 * group + 8 > end) own &= 0xFF >> (8 - end % 8);
      const auto count = [&](unsigned bits) {
        return bits == 0 ? 0 : bits == 0xFF ? 8 : std::popcount(bits);
      };
      read += count(memory.read_bits(group) & own);
      written += count(memory.written_bits(group) & own);
    }
    const std::lock_guard lock(mutex);
    buffer.read_bytes += read;
    buffer.written_bytes += written;
  });
}

// The first words that the kernel used. Zeros and filler tell nothing.
std::vector<std::uint8_t> sample_of(const Buffer& buffer, const Memory& memory) {
  std::vector<std::uint8_t> sample;
  if (buffer.read_bytes + buffer.written_bytes == 0) return sample;
  const std::uint64_t step = std::max(buffer.read_bytes, buffer.written_bytes) % 8 == 4 ? 4 : 8;
  for (const Piece& piece : buffer.pieces) {
    for (std::uint64_t at = piece.offset; at + step <= piece.offset + piece.size; at += step) {
      const Bytes word = memory.after.bytes().subspan(at, step);
      const bool is_used = buffer.written_bytes != 0 ? memory.was_written(at) : memory.was_read(at);
      if (!is_used || is_filled_with(word, 0) || is_filled_with(word, kFiller)) continue;
      sample.insert(sample.end(), word.begin(), word.end());
      if (sample.size() >= kSampleBytes) return sample;
    }
  }
  return sample;
}

const ElementType* guess_type(const Buffer& buffer, Bytes sample) {
  // A wrong guess about an input loosens no comparison.
  if (buffer.written_bytes == 0 && are_a_few_floats(sample)) return find_type("f32");
  const ElementType* type = guess_integer_type(sample);
  if (type == nullptr) type = guess_float_type(sample);
  return type == nullptr && mixes_floats_and_integers(sample) ? find_type("f32") : type;
}

}  // namespace

std::vector<Buffer> find_buffers(const SavedLaunch& launch, const Memory& memory,
                                 const std::vector<TypeChoice>& choices) {
  if (launch.pages.empty()) return {};
  const PageIndex index(launch.pages);
  Cuts cuts;
  cut_at_arguments(cuts, launch);
  for (const Variable& variable : launch.variables) {
    const std::string name = demangle(variable.symbol);
    cuts.try_emplace(variable.range.address,
                     Buffer{.key = name, .name = name, .address = variable.range.address});
  }
  for (const Allocation& allocation : launch.allocations) cut_at(cuts, allocation.range.address);
  if (cuts.empty() || cuts.begin()->first > launch.pages.front().address)
    cut_at(cuts, launch.pages.front().address);
  cut_at_pointers_in_memory(cuts, index, memory);

  std::vector<Buffer> buffers = cover_pages(cuts, index);
  for (Buffer& buffer : buffers) count_accesses(buffer, memory);
  parallel_for(buffers.size(), [&](std::size_t i) {
    Buffer& buffer = buffers[i];
    const std::vector<std::uint8_t> sample = sample_of(buffer, memory);
    const auto choice = std::ranges::find(choices, buffer.key, &TypeChoice::key);
    const ElementType* type = choice != choices.end() ? find_type(choice->type) : nullptr;
    if (type == nullptr && buffer.type == &raw_bytes()) {
      type = guess_type(buffer, sample);
      buffer.is_guessed = type != nullptr;
    }
    if (type != nullptr) buffer.type = type;
    buffer.holds_integers = buffer.type->name == "f32" && mixes_floats_and_integers(sample);
    // An element must not straddle two pieces.
    const auto is_whole = [&](const Piece& piece) {
      return (piece.address | piece.size) % buffer.type->size == 0;
    };
    if (!std::ranges::all_of(buffer.pieces, is_whole))
      std::tie(buffer.type, buffer.is_guessed) = std::pair(&raw_bytes(), false);
  });
  return buffers;
}

std::vector<std::string> parameter_types(const std::string& symbol) {
  const std::string text = demangle(symbol);
  std::vector<std::string> types;
  if (!text.ends_with(')')) return types;
  int depth = 0;
  std::size_t end = text.size() - 1;
  for (std::size_t at = end; at-- > 0 && depth >= 0;) {
    depth += static_cast<int>(contains(")>]}", text.substr(at, 1))) -
             static_cast<int>(contains("(<[{", text.substr(at, 1)));
    if (depth > 0 || (depth == 0 && text[at] != ',')) continue;
    if (end > at + 1) types.emplace(types.begin(), trim(std::string_view(text).substr(at + 1, end - at - 1)));
    end = at;
  }
  return types;
}

PageIndex::PageIndex(const std::vector<Range>& pages) {
  std::uint64_t offset = 0;
  for (const Range& run : pages)
    runs_.push_back({run.address, std::exchange(offset, offset + run.size), run.size});
}

std::optional<std::uint64_t> PageIndex::offset_of(std::uint64_t address) const {
  const auto next = std::ranges::upper_bound(runs_, address, {}, &Piece::address);
  if (next == runs_.begin()) return std::nullopt;
  const Piece& run = *std::prev(next);
  return address - run.address < run.size ? std::optional(run.offset + address - run.address) : std::nullopt;
}

}  // namespace kw::captures
