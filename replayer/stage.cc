#include "stage.h"

#include <algorithm>
#include <cstring>

#include "base/demangle.h"
#include "binary/elf.h"
#include "binary/scan.h"

namespace kw::replayer {
namespace {

using captures::kFiller;
using captures::Piece;

constexpr std::uint64_t kMostGuardBytes = 16 << 20;
constexpr std::size_t kMostFills = 32;

void extend(std::vector<Range>& ranges, Range next) {
  if (!ranges.empty() && ranges.back().end() >= next.address) {
    ranges.back().size = next.end() - ranges.back().address;
  } else {
    ranges.push_back(next);
  }
}

// Whether the program left the variable as its source defines it. An edit may then define it otherwise.
bool has_initial_value(const std::string& cubin, const std::string& symbol, Bytes value) {
  const binary::Elf elf{ByteReader(as_bytes(cubin))};
  for (const binary::Symbol& found : elf.symbols()) {
    if (found.name != symbol || found.section == nullptr) continue;
    return found.section->in_file ? std::ranges::equal(elf.content(found), value)
                                  : std::ranges::count(value, 0) == std::ssize(value);
  }
  return false;
}

}  // namespace

Stage::Stage(const Gpu& gpu, const Moves& moves, const captures::Capture& capture, std::size_t index,
             const std::vector<captures::TypeChoice>& types)
    : gpu_(gpu),
      moves_(moves),
      launch_(capture.launches().at(index)),
      cubin_(capture.cubin(index)),
      memory_(capture.memory(index)),
      index_(launch_.pages),
      mapped_(rounded_out(launch_.pages, Gpu::kMappingBytes)) {
  mark_constants_as_read();
  buffers_ = find_buffers(launch_, memory_, types);
  memory_.poison_outputs();
  changes_nothing_ = std::ranges::equal(memory_.before.bytes(), memory_.after.bytes());
  for (const Range& range : mapped_) {
    gpu_.map(on_gpu(range));
    gpu_.fill(on_gpu(range), kFiller);
  }
  pinned_ = gpu_.pin(memory_.before.bytes());
  plan_guards();
  plan_rewinding();
}

Stage::~Stage() {
  for (const Range& range : mapped_) gpu_.unmap(on_gpu(range));
}

// The probe does not see loads from constant memory. What the program put there is an input all the same.
void Stage::mark_constants_as_read() const {
  if (!memory_.is_traced()) return;
  const binary::Elf elf{ByteReader(as_bytes(cubin_))};
  for (const binary::Symbol& symbol : elf.symbols()) {
    if (symbol.section == nullptr || symbol.section->name != ".nv.constant3") continue;
    const auto variable = std::ranges::find(launch_.variables, symbol.name, &captures::Variable::symbol);
    if (variable == launch_.variables.end()) continue;
    const std::uint64_t offset = *index_.offset_of(variable->range.address);
    if (std::ranges::equal(elf.content(symbol), memory_.before.bytes().subspan(offset, variable->range.size)))
      continue;
    for (std::uint64_t at = offset; at < offset + variable->range.size; ++at)
      memory_.read.data()[at / 8] |= 1U << at % 8;
  }
}

// A write further out than the mapping faults. Within it, as much is watched as can be read back quickly.
void Stage::plan_guards() {
  const std::uint64_t reach =
      std::max(captures::kPageBytes, kMostGuardBytes / (2 * launch_.pages.size() + 1));
  std::uint64_t done = 0;
  for (auto run = launch_.pages.begin(); run != launch_.pages.end(); ++run) {
    const Range& mapping = *std::ranges::upper_bound(mapped_, run->address, {}, &Range::end);
    const std::uint64_t first =
        std::max({done, mapping.address, run->address - std::min(reach, run->address)});
    done = std::min(
        {run->end() + reach, mapping.end(), run + 1 != launch_.pages.end() ? run[1].address : UINT64_MAX});
    if (first < run->address) guards_.push_back({first, run->address - first});
    if (run->end() < done) guards_.push_back({run->end(), done - run->end()});
  }
}

// Returns whether the kernel writes to it.
bool Stage::plan_page(Range page, std::uint64_t offset) {
  if (!memory_.is_traced()) {
    if (std::memcmp(memory_.before.data() + offset, memory_.after.data() + offset, page.size) == 0)
      return false;
    extend(updated_, page);
    return true;
  }
  const Bytes read = memory_.read.bytes().subspan(offset / 8, page.size / 8);
  const Bytes written = memory_.written.bytes().subspan(offset / 8, page.size / 8);
  if (captures::is_filled_with(written, 0)) return false;
  if (captures::is_filled_with(written, 0xFF) && captures::is_filled_with(read, 0)) {
    extend(outputs_, page);
    return true;
  }
  bool is_updated = false;
  for (std::size_t group = 0; group < written.size(); ++group) {
    is_updated |= (written[group] & read[group]) != 0;
    const unsigned outputs = outputs_.size() <= kMostFills ? written[group] & ~read[group] : 0;
    for (unsigned byte = 0; outputs >> byte != 0; ++byte) {
      if ((outputs >> byte & 1) != 0) extend(outputs_, {page.address + 8 * group + byte, 1});
    }
  }
  if (is_updated) extend(updated_, page);
  return true;
}

// A fill is quicker than a copy from the host.
void Stage::plan_rewinding() {
  std::vector<Range> written;
  for (const Piece& run : index_.runs()) {
    for (std::uint64_t at = 0; at < run.size; at += captures::kPageBytes) {
      const Range page{run.address + at, captures::kPageBytes};
      if (plan_page(page, run.offset + at)) extend(written, page);
    }
  }
  if (outputs_.size() <= kMostFills) return;
  outputs_.clear();
  updated_ = std::move(written);
}

Player::Binding Stage::bind(Range range, const std::string& symbol, Moves& moves) const {
  Player::Binding variable{.range = range, .initial = std::vector<std::uint8_t>(range.size)};
  gpu_.read(range.address, variable.initial);
  const std::string name = demangle(symbol);
  const auto captured =
      std::ranges::find(launch_.variables, name, [](const auto& v) { return demangle(v.symbol); });
  if (captured == launch_.variables.end()) return variable;
  const std::uint64_t offset = *index_.offset_of(captured->range.address);
  const Bytes before = memory_.before.bytes().subspan(offset, captured->range.size);
  variable.is_written = !std::ranges::equal(before, memory_.after.bytes().subspan(offset, before.size()));
  variable.takes_captured_value = variable.is_written || !has_initial_value(cubin_, captured->symbol, before);
  if (range.size != before.size() && variable.takes_captured_value)
    fail("{} has {} bytes, and had {} in the program, which set it", name, range.size, before.size());
  if (range.size == before.size()) variable.offset = offset;
  const auto points_to_it = [&](Bytes bytes) { return has_pointer_into(captured->range, bytes); };
  // Headers leave many one-byte objects in a module, which are not worth a search.
  if (range.size > 1 && (std::ranges::any_of(launch_.arguments, points_to_it, as_bytes) ||
                         points_to_it(memory_.before.bytes())))
    moves.push_back({captured->range, range.address});
  return variable;
}

std::optional<Player> Stage::load(const std::string& image, const std::string& symbol,
                                  const captures::Shape& shape) const {
  const std::optional<Handle> module = gpu_.load(image);
  if (!module) return std::nullopt;
  Player player{.module = {*module, [this](Handle loaded) { gpu_.unload(loaded); }},
                .function = gpu_.function(*module, symbol, launch_, shape),
                .shape = shape};
  for (const Global& global : binary::scan_bytes(as_bytes(image), "the kernel's code").inventory.globals) {
    const std::optional<Range> range = gpu_.variable(*module, global.name);
    if (range && range->size != 0) player.variables.push_back(bind(*range, global.name, player.moves));
  }
  player.moves.insert(player.moves.end(), moves_.begin(), moves_.end());
  return player;
}

void Stage::set_variable(const Player& player, const Player::Binding& variable, const Plane& start) const {
  std::vector<std::uint8_t> value = variable.initial;
  if (variable.takes_captured_value) {
    std::copy_n(start.data() + *variable.offset, value.size(), value.begin());
    move_pointers(player.moves, value);
  }
  gpu_.write(variable.range.address, value);
}

void Stage::set_memory(const Player& player, const Plane& start) const {
  const Plane with_moved_pointers = Plane::copy_of(player.moves.empty() ? Bytes() : start.bytes());
  move_pointers(player.moves, with_moved_pointers.bytes());
  const Bytes plane = player.moves.empty() ? start.bytes() : with_moved_pointers.bytes();
  for (const Range& guard : guards_) gpu_.fill(on_gpu(guard), kFiller);
  for (const Piece& run : index_.runs())
    gpu_.write(moved(moves_, run.address), plane.subspan(run.offset, run.size));
  // An edit's own variables keep their values, as in the program, so an answer that it remembers is found
  // out.
  for (const Player::Binding& variable : player.variables) {
    if (variable.offset) set_variable(player, variable, start);
  }
}

// The copies come from the host, since a source on the GPU would push the kernel's inputs out of the cache.
void Stage::rewind(const Player& player) {
  if (!updated_.empty() && !player.moves.empty() && with_moved_pointers_.size() == 0) {
    with_moved_pointers_ = Plane::copy_of(memory_.before.bytes());
    move_pointers(player.moves, with_moved_pointers_.bytes());
  }
  const Bytes plane = (player.moves.empty() ? memory_.before : with_moved_pointers_).bytes();
  for (const Range& range : updated_)
    gpu_.write_later(on_gpu(range).address, plane.subspan(*index_.offset_of(range.address), range.size));
  // Here they start afresh, so that remembering saves no time.
  for (const Player::Binding& variable : player.variables) {
    if (variable.is_written || !variable.offset) set_variable(player, variable, memory_.before);
  }
  for (const Range& range : outputs_) gpu_.fill(on_gpu(range), captures::kPoison);
}

void Stage::launch(const Player& player, std::vector<std::string> arguments) const {
  std::vector<void*> places;
  for (std::string& argument : arguments) {
    move_pointers(player.moves, {reinterpret_cast<std::uint8_t*>(argument.data()), argument.size()});
    places.push_back(argument.data());
  }
  places.push_back(nullptr);
  gpu_.launch(player.function, launch_, player.shape, places.data());
}

void Stage::read_memory(const Player& player, const Plane& end) const {
  gpu_.wait();
  for (const Piece& run : index_.runs())
    gpu_.read(moved(moves_, run.address), end.bytes().subspan(run.offset, run.size));
  for (const Player::Binding& variable : player.variables) {
    if (!variable.offset) continue;
    std::vector<std::uint8_t> value(variable.range.size);
    gpu_.read(variable.range.address, value);
    if (variable.takes_captured_value || value != variable.initial)
      std::ranges::copy(value, end.data() + *variable.offset);
  }
  move_pointers(reversed(player.moves), end.bytes());
}

std::optional<captures::Difference> Stage::find_stray_write() const {
  std::vector<std::uint8_t> bytes;
  for (const Range& guard : guards_) {
    bytes.resize(guard.size);
    gpu_.read(on_gpu(guard).address, bytes);
    if (captures::is_filled_with(bytes, kFiller)) continue;
    const auto changed = std::ranges::find_if(bytes, [](std::uint8_t byte) { return byte != kFiller; });
    const std::uint64_t address = guard.address + (changed - bytes.begin());
    const auto next = std::ranges::upper_bound(buffers_, address, {}, &captures::Buffer::address);
    if (next == buffers_.begin())
      return {{.flaw = captures::Flaw::stray_write,
               .buffer = fmt::format("the memory at {:#x}", address),
               .type = "bytes",
               .count = 1}};
    const captures::Buffer& buffer = *std::prev(next);
    return {{.flaw = captures::Flaw::stray_write,
             .buffer = buffer.name,
             .key = buffer.key,
             .type = std::string(buffer.type->name),
             .element = (address - buffer.address) / buffer.type->size,
             .count = 1}};
  }
  return std::nullopt;
}

}  // namespace kw::replayer
