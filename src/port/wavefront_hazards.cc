#include "port/wavefront_hazards.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "port/arithmetic.h"
#include "port/evaluate.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;
using Names = std::vector<std::string_view>;

bool contains(const Tokens& tokens, Range range, std::string_view word) {
  return find_token(tokens, range, word) != kNoToken;
}
bool has(const Names& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

// The block or single statement that starts at `i`.
Range statement_at(const Tokens& tokens, Index i, Index limit) {
  if (tokens.is(i, "{")) return tokens.inside(i);
  const Index end = find_token(tokens, {i, limit}, ";");
  return {i, end == kNoToken ? i : end};
}

struct Loop {
  Index keyword = 0;
  Range condition;
  Range body;
};

std::optional<Loop> loop_at(const Tokens& tokens, Index i, Index limit) {
  const bool endless_for = tokens.is(i, "for") && tokens.is(i + 2, ";") && tokens.is(i + 3, ";");
  if ((!tokens.is(i, "while") && !endless_for) || tokens.partner(i + 1) == kNoToken) return std::nullopt;
  Loop loop{i, tokens.inside(i + 1), statement_at(tokens, tokens.partner(i + 1) + 1, limit)};
  if (tokens.is(i - 1, "}") && tokens.is(tokens.partner(i - 1) - 1, "do"))
    loop.body = tokens.inside(tokens.partner(i - 1));

  // In `while (true) { if (ready) break; }` the condition is the if's.
  if (endless_for || tokens.text(loop.condition) == "true" || tokens.text(loop.condition) == "1") {
    const Index test = find_token(tokens, loop.body, "if");
    loop.condition = tokens.inside(test + 1);
    if (test == kNoToken || statement_at(tokens, loop.condition.end + 1, limit).size() > 2)
      return std::nullopt;
  }
  return loop;
}

// The names that a function declares with `qualifier`, its parameters among them.
Names declared_with(const Tokens& tokens, Range function, std::string_view qualifier) {
  Names names;
  for (Index i = function.begin; i < function.end; ++i) {
    if (!tokens.is(i, qualifier)) continue;
    Index next = i + 1;
    while (tokens.is(next, Kind::Identifier) || tokens.is(next, "*") || tokens.is(next, "&")) ++next;
    if (tokens.is(next - 1, Kind::Identifier)) names.push_back(tokens.text(next - 1));
  }
  return names;
}

// Whether the range reads memory that another thread is expected to change.
bool polls(const Tokens& tokens, Range range, const Names& volatiles) {
  for (Index i = range.begin; i < range.end; ++i) {
    const std::string_view word = tokens.text(i);
    if (word == "volatile" || has(volatiles, word) || word.ends_with("atomic_load") ||
        word == "__atomic_load_n" || (word == "load" && tokens.is(i - 1, ".")) || word == "atomicCAS" ||
        word == "atomicExch") {
      return true;
    }
    // atomicAdd(&flag, 0) is a load; atomicAdd(&next, 1) takes work from a queue.
    const Index close = tokens.partner(i + 1);
    if (word.starts_with("atomic") && tokens.is(close - 2, ",") && tokens.text(close - 1).starts_with('0') &&
        tokens.text(close - 1).size() <= 2) {
      return true;
    }
  }
  return false;
}

bool assigns(const Tokens& tokens, Index name) {
  const Index after = tokens.is(name + 1, "[") ? tokens.partner(name + 1) + 1 : name + 1;
  const std::string_view op = tokens.text(after);
  return op == "++" || op == "--" || tokens.is(name - 1, "++") || tokens.is(name - 1, "--") ||
         (op.ends_with('=') && op != "==" && op != "!=" && op != "<=" && op != ">=");
}

// Whether only another thread can end the loop.
bool waits(const Tokens& tokens, const Loop& loop, const Names& volatiles) {
  constexpr Index kLongestWait = 200;  // In tokens. A longer loop does work of its own.
  if (loop.body.size() > kLongestWait || contains(tokens, loop.body, "__syncthreads")) return false;
  bool polled = polls(tokens, loop.condition, volatiles);
  for (Index i = loop.body.begin; i < loop.body.end; ++i) {
    if (!tokens.is(i, Kind::Identifier) || !assigns(tokens, i) ||
        !contains(tokens, loop.condition, tokens.text(i)))
      continue;
    // `seen = flag` renews the condition; any other assignment, as in a CAS retry, makes progress.
    if (!tokens.is(i + 1, "=") || !polls(tokens, statement_at(tokens, i + 2, loop.body.end), volatiles))
      return false;
    polled = true;
  }
  return polled;
}

// Whether an `if (threadIdx.x == N)` leaves the token to one thread of the block.
bool is_left_to_one_thread(const Tokens& tokens, const Function& function, Index at) {
  for (Index i = function.body.begin; i < at; ++i) {
    if (!tokens.is(i, "if") || tokens.partner(i + 1) == kNoToken) continue;
    const bool by_thread = tokens.is(i + 2, "threadIdx") && tokens.is(i + 5, "==");
    const bool by_alias =
        (tokens.is(i + 2, "tid") || tokens.is(i + 2, "thread_idx")) && tokens.is(i + 3, "==");
    if ((by_thread || by_alias) &&
        statement_at(tokens, tokens.partner(i + 1) + 1, function.body.end).end > at)
      return true;
  }
  return false;
}

// Whether the function stores to something that the loop's condition names, outside the loop.
bool signals_itself(const Tokens& tokens, const Function& function, const Loop& loop,
                    const Names& volatiles) {
  for (Index i = function.body.begin; i < function.body.end; ++i) {
    if (has(volatiles, tokens.text(i)) && contains(tokens, loop.condition, tokens.text(i)) &&
        assigns(tokens, i) && !is_left_to_one_thread(tokens, function, i) &&
        !tokens.is(i - 2, Kind::Identifier)) {
      return true;
    }
  }
  return false;
}

bool is_wavefront_shuffle(const Tokens& tokens, Index i) {
  const std::string_view name = tokens.text(i);
  if (!name.starts_with("__shfl") || !tokens.is(i + 1, "(")) return false;
  return tokens.split(tokens.inside(i + 1)).size() == (name.ends_with("_sync") ? 3U : 2U);
}

// Whether the 64-bit result of the call at `i` goes into 32 bits without being shifted first.
bool is_narrowed(const Tokens& tokens, Index i) {
  if (tokens.is(tokens.partner(i + 1) + 1, ">>")) return false;
  const auto is_narrow = [&](Index type) {
    return is_integer_type(tokens.text(type)) && size_of_type(tokens.text(type)) == 4 &&
           !tokens.is(type - 1, "long");
  };
  if (tokens.is(i - 1, "(")) {
    const std::string_view callee = tokens.text(i - 2);
    return callee == "__popc" || callee == "__ffs" || callee == "__clz" || callee == "__brev" ||
           (callee == ">" && is_narrow(i - 3));
  }
  return (tokens.is(i - 1, "=") && is_narrow(i - 3)) || (tokens.is(i - 1, ")") && is_narrow(i - 2));
}

// The token at which a function splits its threads into groups of 32, or kNoToken.
Index counts_to_32(const Tokens& tokens, const Function& function, Evaluator& evaluator) {
  for (Index i = function.body.begin; i < function.body.end; ++i) {
    const std::string_view op = tokens.text(i);
    const bool on_thread = tokens.is(i - 3, "threadIdx") || tokens.is(i - 1, "tid");
    if (on_thread && (op == "%" || op == "/" || op == "&" || op == ">>")) {
      const std::optional<std::int64_t> value = evaluator.integer({i + 1, i + 2});
      if (op == "&" ? value == 31 : value == (op == ">>" ? 5 : 32)) return i;
    }
    // for (int offset = 16; ...) v += __shfl_down(v, offset);
    if (op == "for" && tokens.is(i + 4, "=") && tokens.partner(i + 1) != kNoToken) {
      const Range body = statement_at(tokens, tokens.partner(i + 1) + 1, function.body.end);
      const bool shuffles = tokens.text(body).find("__shfl") != std::string_view::npos;
      if (shuffles && evaluator.integer(statement_at(tokens, i + 5, function.body.end)) == 16) return i;
    }
  }
  return kNoToken;
}

}  // namespace

void find_warp_spins(FileRewrite& file, std::span<const Function> functions) {
  const Tokens& tokens = file.tokens;
  if (file.options.wavefront_lanes <= 32) return;
  for (const Function& function : functions) {
    if (!function.runs_on_device) continue;
    std::optional<Names> volatiles;
    for (Index i = function.body.begin; i < function.body.end; ++i) {
      const std::optional<Loop> loop = loop_at(tokens, i, function.body.end);
      if (!loop) continue;
      if (!volatiles) volatiles = declared_with(tokens, {function.head, function.body.end}, "volatile");
      if (!waits(tokens, *loop, *volatiles)) continue;

      // One thread of a block that waits on global memory is waiting for another block.
      const bool on_shared =
          std::ranges::any_of(declared_with(tokens, function.body, "__shared__"),
                              [&](std::string_view name) { return contains(tokens, loop->condition, name); });
      if (!on_shared && is_left_to_one_thread(tokens, function, i) &&
          !signals_itself(tokens, function, *loop, *volatiles))
        continue;
      file.warning(
          "port.warp-spin", i,
          fmt::format("this loop waits for another thread; on {} two warps share a wavefront in lock step, "
                      "so it never ends if that thread is in the same one",
                      file.options.target),
          "Hand over with __syncthreads(), or keep the waiting and the signalling threads in different "
          "groups of 64.");
    }
  }
}

void find_narrow_wavefronts(FileRewrite& file, std::span<const Function> functions) {
  const Tokens& tokens = file.tokens;
  if (file.options.wavefront_lanes <= 32) return;
  Evaluator evaluator(file, functions);
  for (const Function& function : functions) {
    std::optional<Index> assumption;
    for (Index i = function.body.begin; i < function.body.end; ++i) {
      const std::string_view name = tokens.text(i);
      if (!name.starts_with("__") || file.edits.is_replaced(i)) continue;
      if ((name.starts_with("__ballot") || name == "__activemask") && is_narrowed(tokens, i)) {
        file.error(
            "port.lane-assumption", i,
            fmt::format("{} gives 64 bits on {}, and this drops lanes 32 to 63", name, file.options.target),
            "Keep all 64 bits (__popcll, __ffsll), or use kwr_ballot_sync from <kernwright/warp.h> for a "
            "32-lane warp.");
      } else if (is_wavefront_shuffle(tokens, i)) {
        if (!assumption) assumption = counts_to_32(tokens, function, evaluator);
        if (*assumption == kNoToken) continue;
        file.error("port.lane-assumption", i,
                   fmt::format("{} spans all 64 lanes on {}, but line {} counts on warps of 32", name,
                               file.options.target, tokens.position(*assumption).line),
                   "Pass a width of 32, or count lanes with warpSize throughout.");
      }
    }
  }
}

}  // namespace kw::port
