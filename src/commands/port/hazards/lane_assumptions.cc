#include "commands/port/hazards/lane_assumptions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "commands/port/rewrite/arithmetic.h"
#include "commands/port/rewrite/evaluate.h"

namespace kw::port {
namespace {

using source::Index;
using source::kNoToken;
using source::Range;
using source::Tokens;

bool is_ballot(std::string_view name) { return name.starts_with("__ballot") || name == "__activemask"; }

class LaneChecker {
 public:
  LaneChecker(FileRewrite& file, Evaluator& evaluator, const FunctionOutline& function)
      : file_(file), tokens_(file.tokens), evaluator_(evaluator), function_(function) {}

  void run() {
    for (Index i = function_.head; i < function_.body.end; ++i) {
      if (!tokens_.is(i, source::Kind::Identifier)) continue;
      const std::string_view name = tokens_.text(i);
      has_logical_warps_ |= name.starts_with("kwr_shfl") || name.starts_with("kwr_ballot") ||
                            (name == "kwr" && tokens_.is(i + 2, "warp_size"));
      if (tokens_.is(i + 1, source::Kind::Identifier) && (is_integer_type(name) || name == "auto"))
        declarations_.emplace(tokens_.text(i + 1), i + 1);
    }
    for (Index i = function_.body.begin; i < function_.body.end; ++i) {
      const std::string_view name = tokens_.text(i);
      if (name == "warpSize") check_warp_size(i);
      if (!tokens_.is(i + 1, "(") || file_.edits.is_replaced(i)) continue;
      if (!name.starts_with("__") && !stands_for_ballot(name)) continue;
      if (has_narrow_mask(i)) {
        report(i, "takes a mask of 64 bits, and this one names only lanes 0 to 31",
               fmt::format("Use kwr_{} from <kernwright/warp.h>, which keeps CUDA's 32-lane warps.",
                           name.substr(2)));
      } else if ((is_ballot(name) || stands_for_ballot(name)) && is_narrowed(i)) {
        report(i, "gives 64 bits, and this drops lanes 32 to 63",
               "Keep all 64 bits (__popcll, __ffsll), or use kwr_ballot_sync from <kernwright/warp.h> for a "
               "32-lane warp.");
      } else if (spans_wavefront(i) && counts_to_32() != kNoToken) {
        report(i,
               fmt::format("spans all 64 lanes, but line {} counts on warps of 32",
                           tokens_.position(counts_to_32()).line),
               "Use the 32-lane functions of <kernwright/warp.h>, or count lanes with warpSize throughout.");
      }
    }
  }

 private:
  void report(Index at, std::string_view fault, std::string fix) {
    file_.error("port.lane-assumption", at,
                fmt::format("on {}, {} {}", file_.options.target, tokens_.text(at), fault), std::move(fix));
  }

  [[nodiscard]] bool is_member(Index at) const { return tokens_.is(at - 1, ".") || tokens_.is(at - 1, "->"); }

  // The token at which the function, or its head, first has `name` after an integer type.
  [[nodiscard]] Index declaration_of(std::string_view name) const {
    const auto found = declarations_.find(name);
    return found == declarations_.end() ? kNoToken : found->second;
  }

  void check_warp_size(Index at) {
    if (!has_logical_warps_ || is_member(at) || tokens_.is(at - 1, "::") ||
        file_.project.defines("warpSize") || declaration_of("warpSize") != kNoToken)
      return;
    report(at, "is 64, but this function works on 32-lane warps", "Write kwr::warp_size.");
  }

  // A macro whose every definition is one such call.
  [[nodiscard]] bool stands_for_ballot(std::string_view name) const {
    const std::span<const Macro> macros = file_.project.macros(name);
    return !macros.empty() && std::ranges::all_of(macros, [](const Macro& macro) {
      if (!contains(macro.body, "__ballot") && !contains(macro.body, "__activemask")) return false;
      const Tokens body(macro.body);
      const Index call = body.is(0, "(") ? 1 : 0;
      return is_ballot(body.text(call)) && body.partner(call + 1) + 1 + call == body.size();
    });
  }

  bool has_narrow_mask(Index call) {
    const std::string_view name = tokens_.text(call);
    if (!name.starts_with("__") || (!name.ends_with("_sync") && name != "__syncwarp")) return false;
    const std::vector<Range> arguments = tokens_.split(tokens_.inside(call + 1));
    if (arguments.empty()) return false;
    const std::optional<std::int64_t> mask = evaluator_.integer(arguments[0]);
    return (mask > 0 && mask <= UINT32_MAX) || to_lower(tokens_.text(arguments[0])) == "~0u";
  }

  [[nodiscard]] bool spans_wavefront(Index call) const {
    const std::string_view name = tokens_.text(call);
    if (name == "__any" || name == "__all") return true;
    return name.starts_with("__shfl") &&
           tokens_.split(tokens_.inside(call + 1)).size() == (name.ends_with("_sync") ? 3U : 2U);
  }

  [[nodiscard]] bool is_narrow_type(Index type) const {
    return is_integer_type(tokens_.text(type)) && size_of_type(tokens_.text(type)) == 4 &&
           !tokens_.is(type - 1, "long");
  }

  [[nodiscard]] bool is_only_grouping(Index open) const {
    return tokens_.is(open - 1, "return") ||
           (!tokens_.is(open - 1, source::Kind::Identifier) && !tokens_.is(open - 1, ">"));
  }

  // Whether the 64-bit result of the call goes into 32 bits without being shifted first.
  [[nodiscard]] bool is_narrowed(Index call) const {
    Index end = tokens_.partner(call + 1) + 1;
    while (tokens_.partner(end) == call - 1 && tokens_.is(end, ")") && is_only_grouping(call - 1))
      --call, ++end;
    if (tokens_.is(call - 1, ")")) return is_narrow_type(call - 2);
    const std::string_view after = end >= function_.body.end ? ";" : tokens_.text(end);
    if (after != ";" && after != ")" && after != "," && after != "&") return false;
    if (tokens_.is(call - 1, "(")) {
      const std::string_view callee = tokens_.text(call - 2);
      return callee == "__popc" || callee == "__ffs" || callee == "__clz" || callee == "__brev" ||
             is_narrow_type(callee == ">" ? call - 3 : call - 2);
    }
    if (tokens_.is(call - 1, "return")) return is_narrow_type(function_.name - 1);
    return tokens_.is(call - 1, "=") && !is_member(call - 2) &&
           is_narrow_type(declaration_of(tokens_.text(call - 2)) - 1);
  }

  // The token at which the function splits its threads into groups of 32, or kNoToken.
  Index counts_to_32() {
    for (Index i = function_.body.begin; !assumption_ && i < function_.body.end; ++i) {
      if (divides_threads_by_32(i) || shuffles_from_16(i)) assumption_ = i;
    }
    assumption_ = assumption_.value_or(kNoToken);
    return *assumption_;
  }

  bool divides_threads_by_32(Index at) {
    const std::string_view op = tokens_.text(at);
    const bool on_thread = tokens_.is(at - 3, "threadIdx") || tokens_.is(at - 1, "tid");
    if (!on_thread || (op != "%" && op != "/" && op != "&" && op != ">>")) return false;
    const Range operand = tokens_.is(at + 1, "(") ? tokens_.inside(at + 1) : Range{at + 1, at + 2};
    return evaluator_.integer(operand) == (op == "&" ? 31 : op == ">>" ? 5 : 32);
  }

  // for (int offset = 16; ...) v += __shfl_down(v, offset);
  bool shuffles_from_16(Index at) {
    if (!tokens_.is(at, "for") || tokens_.partner(at + 1) == kNoToken) return false;
    const Index sign = find_token(tokens_, tokens_.inside(at + 1), "=");
    const Range body = statement_at(tokens_, tokens_.partner(at + 1) + 1, function_.body.end);
    return sign != kNoToken && contains(tokens_.text(body), "__shfl") &&
           evaluator_.integer(statement_at(tokens_, sign + 1, function_.body.end)) == 16;
  }

  FileRewrite& file_;
  const Tokens& tokens_;
  Evaluator& evaluator_;
  const FunctionOutline& function_;
  std::unordered_map<std::string_view, Index> declarations_;
  bool has_logical_warps_ = false;
  std::optional<Index> assumption_;
};

}  // namespace

void find_lane_assumptions(FileRewrite& file, std::span<const FunctionOutline> functions) {
  if (file.options.wavefront_lanes <= 32) return;
  Evaluator evaluator(file, functions);
  for (const FunctionOutline& function : functions) LaneChecker(file, evaluator, function).run();
  for (const source::Directive& directive : file.tokens.directives()) {
    if (directive.name != "define" || directive.body.empty() ||
        function_at(functions, directive.hash) != nullptr)
      continue;
    const Index name = directive.body.begin;
    const FunctionOutline macro{.head = name, .name = name, .body = {name + 1, directive.body.end}};
    LaneChecker(file, evaluator, macro).run();
  }
}

}  // namespace kw::port
