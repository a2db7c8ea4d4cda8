// Three repairs for threads of one wavefront that wait for each other.
//
// A lock and the code up to its release go into `kwr::one_lane_at_a_time([&] { ... })`, so that no lane
// spins beside the holder. Warps that wait for each other get a wavefront each, through one more parameter
// of the kernel; kernwright/warp_per_wavefront.h says how. Lanes of one warp that do so, and warps that
// cannot have a wavefront each, go into `kwr::lanes_apart([&] { ... })`, which is the slowest of the three.
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include "hip/source.h"

namespace kw::semantic::hip {
namespace {

using namespace clang;
using Statements = llvm::ArrayRef<Stmt*>;

constexpr unsigned kMostSpreadThreads = 512;

// Whether control can enter or leave the statement other than at its ends. Returns are counted apart.
bool jumps(const Stmt* root, bool in_loop, bool in_switch, bool& returns) {
  bool found = false;
  walk(root, [&](const Stmt& statement) {
    returns |= isa<ReturnStmt>(statement);
    found |= isa<GotoStmt, LabelStmt>(statement) || (isa<ContinueStmt>(statement) && !in_loop) ||
             (isa<BreakStmt>(statement) && !in_loop && !in_switch) ||
             (isa<SwitchCase>(statement) && !in_switch);
    const bool is_loop = isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement);
    if (!is_loop && !isa<SwitchStmt>(statement)) return true;
    for (const Stmt* child : statement.children())
      found |= jumps(child, in_loop || is_loop, in_switch || !is_loop, returns);
    return false;
  });
  return found;
}

// How many of `rest` must stay in one scope with what `statement` declares.
std::size_t reach_of_names(const Stmt& statement, Statements rest) {
  const auto* const declarations = dyn_cast<DeclStmt>(&statement);
  if (declarations == nullptr) return 0;
  std::size_t reach = 0;
  for (const Decl* declaration : declarations->decls()) {
    const auto* const variable = dyn_cast<VarDecl>(declaration);
    if (variable == nullptr || variable->isConstexpr() ||
        !variable->getType().getNonReferenceType()->isScalarType())
      return rest.size();
    const auto is_it = [&](const Stmt* use) {
      return isa<DeclRefExpr>(use) && cast<DeclRefExpr>(use)->getDecl() == variable;
    };
    for (std::size_t i = 0; i < rest.size(); ++i) {
      walk(rest[i], [&](const Stmt& use) {
        const auto* const operation = dyn_cast<UnaryOperator>(&use);
        const bool escapes =
            operation != nullptr && operation->getOpcode() == UO_AddrOf && is_it(operation->getSubExpr());
        if (escapes || is_it(&use)) reach = std::max(reach, escapes ? rest.size() : i + 1);
        return true;
      });
    }
  }
  return reach;
}

// A function of the support headers that takes statements as a lambda.
struct Runner {
  std::string_view name;
  const char* kind;
  const char* header;
  std::set<Place> Waits::* barred;  // What the statements must not hold.

  [[nodiscard]] Repair repair() const {
    return {.kind = kind, .before = fmt::format("kwr::{}([&] {{ ", name), .after = " });", .header = header};
  }
};

constexpr Runner kInTurns{"one_lane_at_a_time", "lock", "kernwright/turns.h", &Waits::meetings};
constexpr Runner kApart{"lanes_apart", "lanes apart", "kernwright/apart.h", &Waits::collectives};

// Gives a runner the fewest statements that hold all of `steps`.
class Wrapper {
 public:
  Wrapper(const Unit& unit, const Waits& waits, const Runner& runner, const std::vector<Place>& steps)
      : unit_(unit), source_(unit.source), barred_(waits.*runner.barred), runner_(runner), steps_(steps) {}

  // Tries the blocks that hold all the steps, from the innermost out.
  std::optional<Repair> run() const {
    std::map<Place, std::pair<const FunctionDecl*, const CompoundStmt*>, std::greater<>> blocks;
    for (const auto& entry : unit_.functions) {
      walk(entry.second->getBody(), [&](const Stmt& statement) {
        if (!llvm::all_of(steps_, [&](const Place& step) { return holds(statement, step); })) return false;
        const auto* const block = dyn_cast<CompoundStmt>(&statement);
        if (block != nullptr && block->getLBracLoc().isFileID() && block->getRBracLoc().isFileID())
          blocks.try_emplace(source_.place(block->getLBracLoc()), entry.second, block);
        return true;
      });
    }
    for (const auto& [start, block] : blocks) {
      if (std::optional<Repair> repair = wrap(*block.first, *block.second)) return repair;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool holds(const Stmt& statement, const Place& place) const {
    const auto [first, last] = source_.extent(statement.getSourceRange());
    return first <= place && place <= last;
  }

  [[nodiscard]] std::optional<Repair> wrap(const FunctionDecl& function, const CompoundStmt& block) const {
    const Statements all(block.body_begin(), block.body_end());
    const auto [first, last] = std::ranges::minmax(steps_);
    std::size_t begin = 0;
    std::size_t end = all.size();
    while (begin < end && source_.extent(all[begin]->getSourceRange()).second < first) ++begin;
    while (end > begin && last < source_.place(all[end - 1]->getBeginLoc())) --end;
    if (begin == end) return std::nullopt;

    bool returns = false;
    for (std::size_t i = begin; i < end; ++i) {
      if (jumps(all[i], false, false, returns)) return std::nullopt;
      end = returns ? all.size() : std::max(end, i + 1 + reach_of_names(*all[i], all.drop_front(i + 1)));
      // The statements of one macro, and the empty one after it, stay together.
      while (end < all.size() &&
             (isa<NullStmt>(all[end]) || holds(*all[end - 1], source_.place(all[end]->getBeginLoc()))))
        ++end;
    }
    const Place from = source_.place(all[begin]->getBeginLoc());
    const auto meeting = barred_.lower_bound(from);
    if (meeting != barred_.end() && *meeting <= source_.extent(all[end - 1]->getSourceRange()).second)
      return std::nullopt;

    Repair repair = runner_.repair();
    if (returns && &block != function.getBody()) return std::nullopt;
    if (returns && !function.getReturnType()->isVoidType()) {
      const auto type = source_.spelling(function.getReturnTypeSourceRange());
      if (!type || !function.getReturnType()->isArithmeticType() ||
          function.getDeclaredReturnType()->getContainedAutoType() != nullptr)
        return std::nullopt;
      repair.before = fmt::format("return kwr::{}([&]() -> {} {{ ", runner_.name, source_.text(type->bytes));
    }
    // A loop's #pragma must stay at the start of its line.
    const SourceLocation start = !isa<AttributedStmt>(all[begin])
                                     ? source_.files().getExpansionLoc(all[begin]->getBeginLoc())
                                 : begin == 0 ? source_.after(block.getLBracLoc())
                                              : end_of(*all[begin - 1]);
    return source_.at(CharSourceRange::getCharRange(start, end_of(*all[end - 1])), repair);
  }

  // With its semicolon.
  [[nodiscard]] SourceLocation end_of(const Stmt& statement) const {
    const SourceLocation last = source_.files().getExpansionRange(statement.getEndLoc()).getEnd();
    const std::optional<Token> next =
        Lexer::findNextToken(last, source_.files(), unit_.context.getLangOpts());
    return source_.after(next && next->is(tok::semi) ? next->getLocation() : last);
  }

  const Unit& unit_;
  const Source& source_;
  const std::set<Place>& barred_;
  const Runner& runner_;
  const std::vector<Place>& steps_;
};

std::optional<Repair> wrap_section(const Unit& unit, const Waits& waits, const Runner& runner,
                                   const Wait& wait) {
  for (const std::vector<Place>& steps : wait.sections) {
    if (std::optional<Repair> repair = Wrapper(unit, waits, runner, steps).run()) return repair;
  }
  return std::nullopt;
}

std::optional<Repair> wrap_kernel(const Source& source, const FunctionDecl& kernel, const Waits& waits) {
  const SourceRange braces = kernel.getBody()->getSourceRange();
  if (!kernel.hasAttr<CUDAGlobalAttr>() || !waits.collectives.empty() || !braces.getBegin().isFileID() ||
      !braces.getEnd().isFileID())
    return std::nullopt;
  Repair repair = kApart.repair();
  repair.before = ' ' + repair.before.substr(0, repair.before.size() - 1);
  repair.after = "}); ";
  return source.at(CharSourceRange::getCharRange(source.after(braces.getBegin()), braces.getEnd()), repair);
}

// The edits that give each warp of the kernel a wavefront, or none if a declaration cannot be edited.
std::vector<Repair> spread_warps(const Source& source, const FunctionDecl& instance) {
  const FunctionDecl* const pattern = instance.getTemplateInstantiationPattern();
  const FunctionDecl& kernel = pattern != nullptr ? *pattern : instance;
  const Repair blank{.kind = "warp per wavefront", .header = "kernwright/warp_per_wavefront.h"};
  std::vector<std::optional<Repair>> edits;
  const auto edit = [&](CharSourceRange bytes, std::string text) {
    Repair repair = blank;
    repair.after = std::move(text);
    repair.removes = bytes.getBegin() != bytes.getEnd();
    edits.push_back(source.at(bytes, repair));
  };
  for (const FunctionDecl* declaration : kernel.redecls()) {
    const FunctionTypeLoc type = declaration->getFunctionTypeLoc();
    if (!type || !type.getRParenLoc().isFileID() || !type.getLParenLoc().isFileID() ||
        llvm::any_of(declaration->parameters(),
                     [](const ParmVarDecl* parameter) { return parameter->isParameterPack(); }))
      return {};
    const bool is_first = declaration->param_empty();  // It then replaces a `void`.
    edit(CharSourceRange::getCharRange(is_first ? source.after(type.getLParenLoc()) : type.getRParenLoc(),
                                       type.getRParenLoc()),
         fmt::format("{}kwr::WarpPerWavefront kwr_block{}", is_first ? "" : ", ",
                     declaration->isFirstDecl() ? " = {}" : ""));
    for (const auto* bounds : declaration->specific_attrs<AMDGPUFlatWorkGroupSizeAttr>()) {
      const CharSourceRange use = source.files().getExpansionRange(bounds->getLocation());
      if (!source.text(use).starts_with("__launch_bounds__")) return {};
      edit(CharSourceRange::getCharRange(use.getBegin(), source.after(use.getEnd())), "");
    }
  }
  if (!kernel.getBody()->getBeginLoc().isFileID()) return {};
  const SourceLocation start = source.after(kernel.getBody()->getBeginLoc());
  edit(CharSourceRange::getCharRange(start, start), " if (kwr_block.is_spare_lane()) return;");

  std::vector<Repair> repairs;
  for (const std::optional<Repair>& repair : edits) {
    if (!repair) return {};
    repairs.push_back(*repair);
  }
  return repairs;
}

std::string obstacle_to_spreading(const Unit& unit, const FunctionDecl& function, const Waits& waits,
                                  const std::set<Shape>& shapes) {
  unsigned threads = shapes.empty() ? waits.most_threads : 0;
  for (const Shape& shape : shapes) threads = std::max(threads, shape[0] * shape[1] * shape[2]);
  if (!function.hasAttr<CUDAGlobalAttr>()) return "no kernel of this unit shows how it is called";
  if (threads > kMostSpreadThreads)
    return fmt::format("its blocks have {} threads, and {} is the most", threads, kMostSpreadThreads);
  if (unit.launched_by_address.contains(function.getCanonicalDecl()))
    return "it is launched through its address";
  if (function.getTemplateSpecializationKind() > TSK_ImplicitInstantiation)
    return "its signature is repeated by an explicit instantiation";
  return waits.obstacle;
}

std::string describe(const Wait& wait, const std::string& name) {
  const std::string who =
      fmt::format("{} of {}", wait.within_warp ? "lanes of one warp" : "two warps in one wavefront", name);
  if (wait.kind == Wait::Kind::lock)
    return who + " take this lock, so its holder would wait for those that spin";
  const char* const may = wait.is_unlikely ? "may " : "";
  if (wait.kind == Wait::Kind::spin)
    return fmt::format("{} {}wait for each other here, which never ends in lock step", who, may);
  return fmt::format("{} {}meet at this {} from different branches, which a wavefront takes in turn", who,
                     may, wait.kind == Wait::Kind::barrier ? "barrier" : "warp call");
}

// Tries the repairs from the cheapest on.
class WaitRepairer {
 public:
  WaitRepairer(const Unit& unit, const FunctionDecl& function, const Waits& waits,
               const std::set<Shape>& shapes, unsigned lanes)
      : unit_(unit), function_(function), waits_(waits), shapes_(shapes), lanes_(lanes) {}

  // Nothing, if an earlier outcome covers it: one cause, such as two roles that meet at every stage, is one
  // finding.
  std::optional<Hazard> examine(const Wait& wait) {
    const bool is_lock = wait.kind == Wait::Kind::lock;
    if (is_kernel_apart_ || (!is_lock && settled_.contains({wait.kind, wait.within_warp})))
      return std::nullopt;
    Hazard hazard{.rule = wait.kind == Wait::Kind::barrier     ? "port.split-barrier"
                          : wait.kind == Wait::Kind::warp_call ? "port.split-warp-call"
                                                               : "port.warp-spin",
                  .place = wait.place.file.empty() ? unit_.source.place(function_.getLocation()) : wait.place,
                  .message = describe(wait, function_.getNameAsString()),
                  .other = wait.other,
                  .callees = wait.callees,
                  .within_warp = wait.within_warp};
    const auto take = [&](const std::optional<Repair>& repair, const char* remedy) {
      if (repair) hazard.repairs = {*repair}, hazard.remedy = remedy;
      return repair.has_value();
    };
    if (!wait.callees.empty()) {
      hazard.remedy = "the meeting lies in another unit, where no repair reaches";
      return hazard;
    }
    if (is_lock && take(wrap_section(unit_, waits_, kInTurns, wait),
                        "the lanes now run the critical section one at a time"))
      return hazard;
    const bool can_schedule = unit_.has_pass && !wait.is_apart;
    const std::optional<Repair> section =
        can_schedule && !is_lock ? wrap_section(unit_, waits_, kApart, wait) : std::nullopt;
    if (section && is_scheduled(*section)) return std::nullopt;

    const bool is_spread = !wait.within_warp && lanes_ != 32 && spread(hazard);
    if (!is_spread &&
        take(section,
             "software now schedules the lanes in this part of the code, which slows each meeting there")) {
      sections_.push_back(hazard.repairs.front());
      return hazard;
    }
    settled_.emplace(wait.kind, wait.within_warp);
    if (is_spread) return hazard;
    is_kernel_apart_ = can_schedule && take(wrap_kernel(unit_.source, function_, waits_),
                                            "software now schedules the lanes of the kernel, which slows "
                                            "each of its warp calls and barriers");
    if (is_kernel_apart_) return hazard;
    hazard.remedy += hazard.remedy.empty() ? "" : ", and ";
    hazard.remedy += "software cannot schedule the lanes, because " + obstacle_to_scheduling();
    return hazard;
  }

 private:
  [[nodiscard]] bool is_scheduled(const Repair& section) const {
    return llvm::any_of(sections_, [&](const Repair& outer) {
      return outer.file == section.file && outer.begin <= section.begin && section.end <= outer.end;
    });
  }

  bool spread(Hazard& hazard) const {
    std::string obstacle = obstacle_to_spreading(unit_, function_, waits_, shapes_);
    if (obstacle.empty()) hazard.repairs = spread_warps(unit_.source, function_);
    if (obstacle.empty() && hazard.repairs.empty())
      obstacle = "a macro or a parameter pack makes its signature";
    hazard.remedy = obstacle.empty() ? fmt::format(
                                           "each warp now has a wavefront to itself, which leaves half the "
                                           "lanes idle and limits a block to {} threads",
                                           kMostSpreadThreads)
                                     : "its warps cannot have a wavefront each, because " + obstacle;
    return obstacle.empty();
  }

  [[nodiscard]] std::string obstacle_to_scheduling() const {
    if (!unit_.has_pass)
      return "this HIP compiler does not load kernwright's pass, as that of `kernwright setup` does";
    if (!waits_.collective.empty())
      return fmt::format("it also calls {}, which the scheduler cannot take apart", waits_.collective);
    return function_.hasAttr<CUDAGlobalAttr>() ? "a macro or a library makes its body"
                                               : "no kernel of this unit shows how it is called";
  }

  const Unit& unit_;
  const FunctionDecl& function_;
  const Waits& waits_;
  const std::set<Shape>& shapes_;
  unsigned lanes_;
  std::set<std::pair<Wait::Kind, bool>> settled_;  // For the whole kernel, within warps or between them.
  std::vector<Repair> sections_;
  bool is_kernel_apart_ = false;
};

}  // namespace

bool has_warp_per_wavefront(const FunctionDecl& kernel) {
  return !kernel.param_empty() &&
         kernel.parameters().back()->getType().getAsString().ends_with("WarpPerWavefront");
}

void repair_waits(const Unit& unit, const FunctionDecl& function, const Waits& waits,
                  const std::set<Shape>& shapes, unsigned lanes, Facts& facts) {
  WaitRepairer repairer(unit, function, waits, shapes, lanes);
  // A repair for lanes also serves their warps and their locks, so it goes first.
  std::vector<Wait> found = waits.found;
  std::ranges::stable_sort(found, {}, [](const Wait& wait) {
    return std::tuple(!wait.callees.empty(), wait.kind == Wait::Kind::lock, !wait.within_warp);
  });
  bool is_refused = false;
  for (const Wait& wait : found) {
    std::optional<Hazard> hazard =
        is_refused && !wait.callees.empty() ? std::nullopt : repairer.examine(wait);
    if (!hazard) continue;
    is_refused |= hazard->repairs.empty() && wait.callees.empty();
    facts.hazards.push_back(std::move(*hazard));
  }
}

}  // namespace kw::semantic::hip
