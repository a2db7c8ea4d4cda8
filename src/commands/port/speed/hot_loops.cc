#include "commands/port/speed/hot_loops.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace kw::port {
namespace {

std::string output_of(std::vector<std::string> argv, std::string input = {}) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 30;
  const Outcome outcome =
      run_program({.argv = argv, .max_captured_bytes = kMostBytes, .input = std::move(input)});
  if (!outcome.succeeded()) fail("{} {}", fs::path(argv[0]).filename().string(), outcome.describe());
  return outcome.out;
}

std::uint64_t hexadecimal(std::string_view digits) {
  return parse_integer(fmt::format("0x{}", digits)).value_or(0);
}

struct Listing {
  std::string name;
  std::vector<Instruction> instructions;
  std::map<std::size_t, std::uint64_t> jumps;  // From an instruction's index to an offset in the function.
};

//   0000000000001700 <name>:
//   <tab>s_cbranch_scc1 36    // 000000001778: BF850024 <name+0x10c>
std::vector<Listing> read_listings(std::string_view text) {
  std::vector<Listing> listings;
  for (const std::string_view line : split_lines(text)) {
    const std::size_t open = line.find('<');
    const std::size_t comment = line.find("// ");
    if (line.ends_with(">:") && open != std::string_view::npos) {
      listings.push_back({.name = std::string(line.substr(open + 1, line.size() - open - 3))});
    } else if (comment != std::string_view::npos && !listings.empty()) {
      Listing& listing = listings.back();
      const std::size_t plus = line.rfind("+0x");
      if (open != std::string_view::npos && contains(line.substr(0, comment), "branch"))
        listing.jumps[listing.instructions.size()] =
            plus == std::string_view::npos ? 0 : hexadecimal(line.substr(plus + 3, line.size() - plus - 4));
      listing.instructions.push_back({.address = hexadecimal(split(line.substr(comment + 3), ':')[0]),
                                      .text = std::string(trim(line.substr(0, comment)))});
    }
  }
  return listings;
}

// The pass opens with this each copy of the code that only a lone warp or a block of an odd shape runs.
constexpr std::string_view kSeldomRun = "s_sleep 0";
enum class Copies : std::uint8_t { passed_over, followed };

// The loops of a function, from one depth-first walk: a jump to an instruction that is still open closes one.
class Loops {
 public:
  Loops(const Listing& listing, Copies copies)
      : listing_(listing), copies_(copies), before_(listing.instructions.size()) {
    std::vector<Visit> visits(before_.size(), Visit::not_yet);
    std::vector<std::pair<std::size_t, std::vector<std::size_t>>> path{{0, after(0)}};
    visits[0] = Visit::open;
    while (!path.empty()) {
      auto& [at, waiting] = path.back();
      if (waiting.empty()) {
        visits[at] = Visit::done;
        reached_.push_back(at);
        path.pop_back();
        continue;
      }
      const std::size_t next = waiting.back();
      waiting.pop_back();
      before_[next].push_back(at);
      if (visits[next] == Visit::open) latches_[next].push_back(at);
      if (visits[next] != Visit::not_yet) continue;
      visits[next] = Visit::open;
      path.emplace_back(next, after(next));
    }
  }

  // The indices of the hot loop's instructions, in order.
  [[nodiscard]] std::vector<std::size_t> hottest() const {
    // Inner loops end first in the walk, and so claim their instructions first.
    std::map<std::size_t, std::vector<std::size_t>> own;
    std::vector<int> depth(before_.size());
    for (const std::size_t header : reached_) {
      if (!latches_.contains(header)) continue;
      for (const std::size_t at : body_of(header)) {
        if (depth[at]++ == 0) own[header].push_back(at);
      }
    }
    std::vector<std::size_t> outside;
    std::ranges::copy_if(reached_, std::back_inserter(outside),
                         [&](std::size_t at) { return depth[at] == 0; });
    const auto heat = [&](const std::vector<std::size_t>& part, int nesting) {
      const auto matrix =
          std::ranges::count_if(part, [&](std::size_t at) { return listing_.instructions[at].is_matrix(); });
      return std::tuple(matrix > 0, nesting > 0,
                        static_cast<double>(matrix) / static_cast<double>(part.size() + 1), nesting,
                        part.size());
    };
    std::vector<std::size_t> best = outside;
    auto best_heat = heat(outside, 0);
    for (const auto& [header, part] : own) {
      if (heat(part, depth[header]) <= best_heat) continue;
      best_heat = heat(part, depth[header]);
      best = part;
    }
    std::ranges::sort(best);
    return best;
  }

 private:
  enum class Visit : std::uint8_t { not_yet, open, done };

  [[nodiscard]] std::vector<std::size_t> after(std::size_t at) const {
    const std::vector<Instruction>& all = listing_.instructions;
    std::vector<std::size_t> next;
    if (const auto jump = listing_.jumps.find(at); jump != listing_.jumps.end()) {
      const auto target =
          std::ranges::lower_bound(all, all[0].address + jump->second, {}, &Instruction::address);
      if (target != all.end()) next.push_back(target - all.begin());
    }
    const std::string& text = all[at].text;
    // A jump of over 128 KiB is s_getpc, s_add of the distance, s_addc and s_setpc.
    if (text.starts_with("s_setpc") && at >= 3 && all[at - 3].text.starts_with("s_getpc")) {
      const auto distance =
          static_cast<std::int32_t>(parse_integer(split_words(all[at - 2].text).back()).value_or(0));
      const auto target =
          std::ranges::lower_bound(all, all[at - 2].address + distance, {}, &Instruction::address);
      if (target != all.end()) next.push_back(target - all.begin());
    }
    const bool ends = (text == kSeldomRun && copies_ == Copies::passed_over) ||
                      text.starts_with("s_branch") || text.starts_with("s_endpgm") ||
                      text.starts_with("s_setpc");
    if (!ends && at + 1 < all.size()) next.push_back(at + 1);
    return next;
  }

  [[nodiscard]] std::vector<std::size_t> body_of(std::size_t header) const {
    std::vector<bool> is_in(before_.size());
    std::vector<std::size_t> body{header};
    is_in[header] = true;
    for (std::vector<std::size_t> open = latches_.at(header); !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (is_in[at]) continue;
      is_in[at] = true;
      body.push_back(at);
      open.insert(open.end(), before_[at].begin(), before_[at].end());
    }
    return body;
  }

  const Listing& listing_;
  Copies copies_;
  std::vector<std::vector<std::size_t>> before_;
  std::vector<std::size_t> reached_;  // In the order in which the walk left them.
  std::map<std::size_t, std::vector<std::size_t>> latches_;
};

void add_frames(std::vector<HotLoop>& loops, const fs::path& code_object, const fs::path& tools) {
  std::vector<runtime::CodeAddress> addresses;
  for (const HotLoop& loop : loops) {
    for (const Instruction& instruction : loop.instructions)
      addresses.push_back({code_object, instruction.address});
  }
  std::vector<std::vector<Frame>> stacks = runtime::symbolize(addresses, tools);
  auto stack = stacks.begin();
  for (HotLoop& loop : loops) {
    for (Instruction& instruction : loop.instructions) instruction.frames = std::move(*stack++);
  }
}

// llvm-mca reports on each region in turn. Its table of instructions has the cycles that each holds its unit.
void add_cycles(std::vector<HotLoop>& loops, const std::string& target, const fs::path& tools) {
  constexpr int kRounds = 10;
  std::vector<HotLoop*> modelled;
  std::string regions;
  for (HotLoop& loop : loops) {
    if (loop.instructions.empty()) continue;
    modelled.push_back(&loop);
    regions += "# LLVM-MCA-BEGIN\n";
    for (const Instruction& instruction : loop.instructions) regions += instruction.text + '\n';
    regions += "# LLVM-MCA-END\n";
  }
  if (modelled.empty()) return;
  const std::string text =
      output_of({tools / "llvm-mca", "-mtriple=amdgcn-amd-amdhsa",
                 "-mcpu=" + target.substr(0, target.find(':')), fmt::format("-iterations={}", kRounds),
                 "-resource-pressure=false", "-skip-unsupported-instructions=any"},
                std::move(regions));
  std::size_t seen = 0;
  for (const std::string_view line : split_lines(text)) {
    const std::vector<std::string_view> words = split_words(line);
    if (line.starts_with("Total Cycles:") && seen < modelled.size()) {
      modelled[seen++]->cycles = parse_number(words.back()).value_or(0) / kRounds;
    } else if (seen > 0 && words.size() > 3 && contains(line, "v_mfma")) {
      modelled[seen - 1]->matrix_cycles += parse_number(words[2]).value_or(0);
    }
  }
}

// Both forms of an mma are in the code, and the one for a lone warp seldom runs.
bool is_for_one_warp(const Instruction& instruction) {
  return std::ranges::count(instruction.frames, "multiply_alone", &Frame::function) > 0;
}

}  // namespace

std::vector<HotLoop> find_hot_loops(const fs::path& code_object, const std::string& target,
                                    const fs::path& tools) {
  std::vector<HotLoop> loops;
  for (Listing& listing : read_listings(output_of({tools / "llvm-objdump", "-d", code_object}))) {
    if (listing.instructions.empty()) continue;
    HotLoop& loop = loops.emplace_back(HotLoop{.kernel = listing.name});
    loop.tests_for_both_warps =
        std::ranges::any_of(Loops(listing, Copies::followed).hottest(),
                            [&](std::size_t at) { return listing.instructions[at].text == kSeldomRun; });
    for (const std::size_t at : Loops(listing, Copies::passed_over).hottest())
      loop.instructions.push_back(std::move(listing.instructions[at]));
  }
  if (loops.empty()) return loops;
  add_frames(loops, code_object, tools);
  for (HotLoop& loop : loops) std::erase_if(loop.instructions, is_for_one_warp);
  add_cycles(loops, target, tools);
  return loops;
}

}  // namespace kw::port
