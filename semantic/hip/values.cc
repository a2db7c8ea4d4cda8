// Spelling out what NVIDIA's GPUs do where C++ says nothing:
//
//   x << n               x << kwr::ShiftCount(n)                    every bit is shifted out
//   (unsigned char)f     (unsigned char)kwr::saturated(f)           the value is clamped
//   int a;               int a{};                                   no code is removed for reading it
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include "hip/source.h"

namespace kw::semantic::hip {
namespace {

using namespace clang;

class ValueRepairer {
 public:
  ValueRepairer(const Unit& unit, const FunctionDecl& function, std::vector<const Probe*> probes,
                Facts& facts)
      : unit_(unit), source_(unit.source), function_(function), probes_(std::move(probes)), facts_(facts) {}

  void run() {
    walk(function_.getBody(), [&](const Stmt& statement) {
      has_jumps_ |= isa<GotoStmt, SwitchStmt>(statement);
      return true;
    });
    if (const auto* const constructor = dyn_cast<CXXConstructorDecl>(&function_)) {
      for (const CXXCtorInitializer* initialiser : constructor->inits()) {
        statement_ = initialiser->getSourceRange();
        if (initialiser->isWritten()) visit(initialiser->getInit());
      }
    }
    visit(function_.getBody());
  }

 private:
  void visit(const Stmt* root) {
    walk(root, [&](const Stmt& statement) {
      if (!isa<Expr>(statement)) {
        statement_ = statement.getSourceRange();
        if (const auto* const declarations = dyn_cast<DeclStmt>(&statement))
          visit_declarations(*declarations);
        if (!isa<CompoundStmt>(statement)) return true;
        for (const Stmt* child : statement.children()) {
          statement_ = child->getSourceRange();
          visit(child);
        }
        return false;
      }
      if (const auto* const operation = dyn_cast<BinaryOperator>(&statement)) visit_operation(*operation);
      const auto* const conversion = dyn_cast<CastExpr>(&statement);
      if (conversion != nullptr && conversion->getCastKind() == CK_FloatingToIntegral &&
          may_misfit(*conversion->getSubExpr(), conversion->getType()))
        saturate(*conversion->getSubExpr(), conversion->getType());
      if (const auto* const call = dyn_cast<CXXMemberCallExpr>(&statement)) visit_member_call(*call);
      return true;
    });
  }

  // HIP's 16-bit floats convert with a plain cast, which AMD clamps only if the integer has 32 bits.
  void visit_member_call(const CXXMemberCallExpr& call) {
    const auto* const conversion = dyn_cast_or_null<CXXConversionDecl>(call.getMethodDecl());
    const QualType type = call.getType();
    if (conversion == nullptr || !type->isIntegerType() || type->isBooleanType() ||
        unit_.context.getIntWidth(type) == 32 || call.getImplicitObjectArgument()->getType()->isPointerType())
      return;
    const StringRef from = conversion->getParent()->getName();
    if (from == "__half" || from == "__hip_bfloat16") saturate(*call.getImplicitObjectArgument(), {});
  }

  void visit_operation(const BinaryOperator& operation) {
    const auto* const assignment = dyn_cast<CompoundAssignOperator>(&operation);
    if (assignment != nullptr && assignment->getComputationResultType()->isRealFloatingType() &&
        operation.getType()->isIntegerType() && has_cast_probe(operation.getType()) &&
        !operation.getLHS()->refersToBitField())
      saturate(*operation.getRHS(), {});
    if ((!operation.isShiftOp() && !operation.isShiftAssignOp()) || !operation.getType()->isIntegerType())
      return;

    const Expr& count = *operation.getRHS();
    const QualType type =
        assignment != nullptr ? assignment->getComputationResultType() : operation.getType();
    if (Expr::EvalResult constant; count.EvaluateAsInt(constant, unit_.context)) {
      if (constant.Val.getInt().ult(unit_.context.getIntWidth(type))) return;
    } else if (!has_shift_probe(operation.getOperatorLoc())) {
      return;
    }
    const auto spelling = source_.spelling(count.getSourceRange());
    const bool is_bracketed =
        spelling && isa<ParenExpr>(count.IgnoreImpCasts()) && source_.text(spelling->bytes).starts_with('(');
    Repair repair{.kind = "shift", .before = "kwr::ShiftCount", .header = "kernwright/shifts.h"};
    if (spelling && spelling->in_macro) repair.before = "(kwr_whole_shift + ", repair.after = ")";
    if (!is_bracketed) repair.before += '(', repair.after += ')';
    const bool is_possible = spelling && !(assignment != nullptr && operation.getLHS()->refersToBitField());
    add(is_possible ? source_.at(spelling->bytes, repair) : std::nullopt, operation.getOperatorLoc(),
        "the count of this shift may reach the width of its value, where NVIDIA shifts every bit out and AMD "
        "does not");
  }

  [[nodiscard]] bool has_shift_probe(SourceLocation sign) const {
    const auto [first, last] = source_.extent(sign);
    return llvm::any_of(probes_, [&](const Probe* probe) {
      return probe->kind == Probe::Kind::shift && first <= probe->place && probe->place <= last;
    });
  }

  // A cast has no token of its own, so its instruction may stand anywhere in the statement.
  [[nodiscard]] bool has_cast_probe(QualType type) const {
    const auto [first, last] = source_.extent(statement_);
    const auto kind =
        type->isSignedIntegerOrEnumerationType() ? Probe::Kind::signed_cast : Probe::Kind::unsigned_cast;
    return llvm::any_of(probes_, [&](const Probe* probe) {
      return probe->kind == kind && probe->bits == unit_.context.getIntWidth(type) && first <= probe->place &&
             probe->place <= last;
    });
  }

  [[nodiscard]] bool may_misfit(const Expr& real, QualType type) const {
    if (!type->isBuiltinType() || unit_.context.getIntWidth(type) > 64) return false;
    llvm::APFloat constant(0.0);
    if (!real.EvaluateAsFloat(constant, unit_.context)) return has_cast_probe(type);
    llvm::APSInt whole(unit_.context.getIntWidth(type), type->isUnsignedIntegerType());
    bool is_exact = false;
    return constant.convertToInteger(whole, llvm::APFloat::rmTowardZero, &is_exact) ==
           llvm::APFloat::opInvalidOp;
  }

  // In a template or a macro the types may be others elsewhere, so there the conversion finds its own.
  void saturate(const Expr& real, QualType type) {
    const auto spelling = source_.spelling(real.getSourceRange());
    const bool is_settled =
        !type.isNull() && spelling && !spelling->in_macro && !function_.isTemplateInstantiation();
    const bool is_bracketed =
        spelling && isa<ParenExpr>(real.IgnoreImpCasts()) && source_.text(spelling->bytes).starts_with('(');
    Repair repair{.kind = "cast",
                  .before = is_settled
                                ? fmt::format("kwr::saturate<{}>",
                                              type.getCanonicalType().getUnqualifiedType().getAsString())
                                : "kwr::saturated",
                  .header = "kernwright/casts.h"};
    if (!is_bracketed) repair.before += '(', repair.after = ")";
    add(spelling ? source_.at(spelling->bytes, repair) : std::nullopt, real.getBeginLoc(),
        "this value may not fit the integer that it becomes, where NVIDIA clamps it and AMD does not");
  }

  void visit_declarations(const DeclStmt& declarations) {
    for (const Decl* declaration : declarations.decls()) {
      const auto* const variable = dyn_cast<VarDecl>(declaration);
      if (variable == nullptr || !variable->hasLocalStorage() || variable->getIdentifier() == nullptr ||
          !may_be_read_unset(*variable))
        continue;
      // A jump may not pass a declaration that has a first value.
      const bool is_assigned = has_jumps_ && !variable->getType()->isArrayType();
      const auto end = source_.spelling(is_assigned ? declarations.getEndLoc() : last_token(*variable));
      const Repair repair{
          .kind = "unset value",
          .after = is_assigned ? fmt::format(" {} = {{}};", variable->getName().str()) : "{}"};
      if (is_assigned && (is_in_loop_head(declarations) || (end && end->in_macro))) continue;
      add(end ? source_.at(end->bytes.getEnd(), repair) : std::nullopt, variable->getLocation(),
          "this variable may be read before it is set, for which clang may remove the code around it");
    }
  }

  static SourceLocation last_token(const VarDecl& variable) {
    return variable.getType()->isArrayType() ? variable.DeclaratorDecl::getSourceRange().getEnd()
                                             : variable.getLocation();
  }

  [[nodiscard]] bool is_in_loop_head(const DeclStmt& declarations) const {
    bool is_in_block = false;
    walk(function_.getBody(), [&](const Stmt& statement) {
      is_in_block |= isa<CompoundStmt, LabelStmt, SwitchCase>(statement) &&
                     llvm::is_contained(statement.children(), &declarations);
      return !is_in_block;
    });
    return !is_in_block;
  }

  [[nodiscard]] bool may_be_read_unset(const VarDecl& variable) const {
    const auto* const construction = dyn_cast_or_null<CXXConstructExpr>(variable.getInit());
    const bool is_bare = construction != nullptr && construction->getNumArgs() == 0 &&
                         construction->getParenOrBraceRange().isInvalid() &&
                         construction->getConstructor()->isTrivial();
    if (variable.hasInit() && !is_bare) return false;
    // LLVM numbers the second variable of a name.
    return llvm::any_of(probes_, [&](const Probe* probe) {
      StringRef name = probe->variable;
      return name.consume_front(variable.getName()) && llvm::all_of(name, llvm::isDigit);
    });
  }

  void add(const std::optional<Repair>& repair, SourceLocation location, const char* message) {
    if (repair) {
      facts_.repairs.insert(*repair);
    } else if (source_.is_projects(source_.files().getSpellingLoc(location))) {
      facts_.hazards.push_back({.rule = "port.undefined-value",
                                .place = source_.place(location),
                                .message = message,
                                .remedy = "a macro or a bit-field leaves no place for an edit"});
    }
  }

  const Unit& unit_;
  const Source& source_;
  const FunctionDecl& function_;
  std::vector<const Probe*> probes_;
  Facts& facts_;
  SourceRange statement_;
  bool has_jumps_ = false;
};

}  // namespace

void repair_values(const Unit& unit, const std::vector<Probe>& probes, Facts& facts) {
  std::map<std::string, std::vector<const Probe*>> by_function;
  for (const Probe& probe : probes) {
    if (probe.may_be_undefined) by_function[probe.symbol].push_back(&probe);
  }
  for (const auto& [symbol, function] : unit.functions)
    ValueRepairer(unit, *function, by_function[symbol], facts).run();
}

void walk(const Stmt* statement, const std::function<bool(const Stmt&)>& visit) {
  if (statement == nullptr || !visit(*statement)) return;
  const auto* const lambda = dyn_cast<LambdaExpr>(statement);
  for (const Stmt* child : statement->children()) {
    if (lambda == nullptr || child != lambda->getBody()) walk(child, visit);
  }
}

Place Source::place(SourceLocation location) const {
  const PresumedLoc presumed = files_.getPresumedLoc(location);
  return presumed.isValid()
             ? Place{tidy_path(presumed.getFilename()), presumed.getLine(), presumed.getColumn()}
             : Place();
}

std::pair<Place, Place> Source::extent(SourceRange tokens) const {
  return {place(tokens.getBegin()), place(files_.getExpansionRange(tokens.getEnd()).getEnd())};
}

SourceLocation Source::after(SourceLocation token) const {
  return token.getLocWithOffset(
      static_cast<int>(Lexer::MeasureTokenLength(files_.getSpellingLoc(token), files_, language_)));
}

// In `#define UP(x, n) x << n`, the count of `UP(a, b + 1)` is spelled `n`, and that of `F(a << b)` is `b`.
std::optional<Source::Spelling> Source::spelling(SourceRange tokens) const {
  SourceLocation first = tokens.getBegin();
  SourceLocation last = tokens.getEnd();
  const auto use_of = [&](SourceLocation location) {
    return location.isMacroID() ? files_.getImmediateExpansionRange(location).getAsRange() : SourceRange();
  };
  while (first.isMacroID() || last.isMacroID()) {
    const bool starts = first.isMacroID() && files_.isAtStartOfImmediateMacroExpansion(first);
    const bool ends = last.isMacroID() && files_.isAtEndOfImmediateMacroExpansion(after(last));
    if (use_of(first) != use_of(last)) {
      // An expansion that was made later lies inside the other, or beside it.
      if (!starts && !ends) return std::nullopt;
      const bool is_first_deeper = !ends || (starts && files_.getFileID(last) < files_.getFileID(first));
      (is_first_deeper ? first : last) = is_first_deeper ? use_of(first).getBegin() : use_of(last).getEnd();
    } else if (starts && ends) {
      last = use_of(first).getEnd();
      first = use_of(first).getBegin();
    } else if (files_.isMacroArgExpansion(first)) {
      first = files_.getImmediateSpellingLoc(first);
      last = files_.getImmediateSpellingLoc(last);
    } else {
      break;
    }
  }
  if (first.isInvalid() || last.isInvalid()) return std::nullopt;
  return Spelling{
      CharSourceRange::getCharRange(files_.getSpellingLoc(first), after(files_.getSpellingLoc(last))),
      first.isMacroID()};
}

std::string Source::text(CharSourceRange bytes) const {
  return Lexer::getSourceText(bytes, files_, language_).str();
}

std::optional<Repair> Source::at(CharSourceRange bytes, Repair repair) const {
  const auto [file, begin] = files_.getDecomposedLoc(bytes.getBegin());
  const auto [end_file, end] = files_.getDecomposedLoc(bytes.getEnd());
  const OptionalFileEntryRef entry = files_.getFileEntryRefForID(file);
  if (!entry || file != end_file || begin > end) return std::nullopt;
  repair.file = tidy_path(entry->getName());
  repair.begin = begin;
  repair.end = end;
  return hip::is_projects(repair.file) ? std::optional(std::move(repair)) : std::nullopt;
}

}  // namespace kw::semantic::hip
