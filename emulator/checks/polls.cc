#include "checks/polls.h"

#include <algorithm>
#include <bitset>
#include <vector>

namespace kw::emulator {
namespace {

// In instructions.
constexpr u32 kLongestLoop = 40;
constexpr u32 kMostVisited = 128;

bool reads_one_value(const Instruction& instruction) {
  return instruction.name.starts_with("ds_read_") && instruction.results[0].words <= 2;
}

bool does_work(const Instruction& instruction) {
  const bool writes = instruction.unit == Unit::memory && instruction.sources[2].is_register();
  return writes || instruction.unit == Unit::matrix ||
         (instruction.unit == Unit::control && instruction.name != "s_sleep");
}

// One way on from the read.
struct Path {
  u32 offset = 0;
  u32 length = 0;
  std::bitset<kRegisters> derived;  // from the value that was read
  bool has_decided = false;
  bool has_moved = false;  // the address

  void follow(const Instruction& instruction, const Instruction& read) {
    bool is_derived = false;
    for_each_register(instruction.sources, [&](u32 number) { is_derived |= derived.test(number); });
    for_each_register(instruction.results, [&](u32 number) {
      derived.set(number, is_derived);
      // A constant address is often loaded afresh each time round.
      if (number == read.sources[0].number()) has_moved = instruction.name != "v_mov_b32";
    });
    has_decided |= is_derived && instruction.unit == Unit::branch;
    offset = instruction.next();
    ++length;
  }
};

bool repeats(const Instruction& read, const Decoder& decode_at, bool may_be_first_test) {
  std::vector<Path> paths{{.offset = read.next()}};
  for_each_register(read.results, [&](u32 number) { paths.back().derived.set(number); });
  for (u32 visited = 0; !paths.empty() && visited < kMostVisited; ++visited) {
    Path& path = paths.back();
    if (path.offset == read.offset && path.has_decided && !path.has_moved) return true;
    const std::optional<Instruction> next = decode_at(path.offset);
    if (!next || path.offset == read.offset || path.length == kLongestLoop || does_work(*next)) {
      paths.pop_back();
      continue;
    }
    // Compilers move a copy of a loop's test ahead of it.
    const bool is_copy =
        may_be_first_test && path.has_decided && next->name == read.name && next->immediate == read.immediate;
    if (is_copy && repeats(*next, decode_at, false)) return true;

    path.follow(*next, read);
    if (next->unit != Unit::branch) continue;
    if (next->name != "s_branch") paths.push_back(Path(path));
    paths.back().offset += static_cast<u32>(next->immediate);
  }
  return false;
}

bool has_register(const auto& operands, u32 wanted) {
  bool found = false;
  for_each_register(operands, [&](u32 number) { found |= number == wanted; });
  return found;
}

// Whether every way on overwrites the register, or ends, before anything reads it.
bool is_dead(u32 number, u32 start, const Decoder& decode_at) {
  // An offset, and how many branches have turned lanes off since. Those lanes keep their value.
  std::vector<std::pair<u32, u32>> ways{{start, 0}};
  for (u32 visited = 0; !ways.empty() && visited < kMostVisited; ++visited) {
    auto [offset, depth] = ways.back();
    ways.pop_back();
    const std::optional<Instruction> next = decode_at(offset);
    if (!next || has_register(next->sources, number)) return false;
    if (next->name == "s_endpgm" || (depth == 0 && has_register(next->results, number))) continue;
    if (next->name.ends_with("pc_b64")) return false;  // A call or a return.
    if (next->name.find("saveexec") != std::string_view::npos || has_register(next->results, kExec))
      depth = next->name == "s_or_b64" ? std::max(depth, 1U) - 1 : depth + 1;
    if (next->unit == Unit::branch)
      ways.emplace_back(next->next() + static_cast<u32>(next->immediate), depth);
    if (next->name != "s_branch") ways.emplace_back(next->next(), depth);
  }
  return ways.empty();
}

bool is_unused(const Instruction& read, const Decoder& decode_at) {
  bool all_dead = true;
  for_each_register(read.results,
                    [&](u32 number) { all_dead = all_dead && is_dead(number, read.next(), decode_at); });
  return all_dead;
}

}  // namespace

bool is_poll(const Instruction& instruction, const Decoder& decode_at) {
  return reads_one_value(instruction) &&
         (repeats(instruction, decode_at, true) || is_unused(instruction, decode_at));
}

}  // namespace kw::emulator
