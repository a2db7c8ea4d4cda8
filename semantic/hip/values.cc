// Spelling out what NVIDIA's GPUs do where C++ says nothing:
//
//   x << n               x << kwr::ShiftCount(n)                    every bit is shifted out
//   (unsigned char)f     (unsigned char)kwr::saturated(f)           the value is clamped
//   (bf16)n              (bf16)kwr::exactly(n)                      it is rounded once
//   int a;               int a{};                                   no code is removed for reading it
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include "hip/source.h"

namespace kw::semantic::hip {
namespace {

using namespace clang;

constexpr const char* kMayNotFit =
    "this value may not fit the integer that it becomes, where NVIDIA clamps it and AMD does not";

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
        if (initialiser->isWritten() || initialiser->isInClassMemberInitializer())
          visit(initialiser->getInit());
      }
    }
    visit(function_.getBody());
  }

 private:
  struct Target {
    std::string type;
    bool in_macro = false;
  };

  void visit(const Stmt* root) {
    walk(root, [&](const Stmt& statement) {
      if (!isa<Expr>(statement)) {
        statement_ = statement.getSourceRange();
        if (const auto* const declarations = dyn_cast<DeclStmt>(&statement))
          visit_declarations(*declarations);
        if (const auto* const leaving = dyn_cast<ReturnStmt>(&statement))
          note_target(leaving->getRetValue(), function_.getReturnTypeSourceRange(), "{}");
        if (!isa<CompoundStmt>(statement)) return true;
        for (const Stmt* child : statement.children()) {
          statement_ = child->getSourceRange();
          visit(child);
        }
        return false;
      }
      note_target(cast<Expr>(statement));
      if (const auto* const member = dyn_cast<CXXDefaultInitExpr>(&statement))
        visit_default(member->getExpr());
      if (const auto* const argument = dyn_cast<CXXDefaultArgExpr>(&statement))
        visit_default(argument->getExpr());
      if (const auto* const operation = dyn_cast<BinaryOperator>(&statement)) visit_operation(*operation);
      const auto* const conversion = dyn_cast<CastExpr>(&statement);
      if (conversion != nullptr && conversion->getCastKind() == CK_FloatingToIntegral)
        visit_cast(*conversion);
      if (const auto* const call = dyn_cast<CXXMemberCallExpr>(&statement)) visit_member_call(*call);
      if (const auto* const made = dyn_cast<CXXConstructExpr>(&statement);
          made != nullptr && made->getNumArgs() == 1)
        visit_bfloat16(*made->getConstructor(), *made->getArg(0));
      if (const auto* const call = dyn_cast<CXXOperatorCallExpr>(&statement);
          call != nullptr && call->getOperator() == OO_Equal)
        visit_bfloat16(*call->getDirectCallee(), *call->getArg(1));
      return true;
    });
  }

  void visit_cast(const CastExpr& conversion) {
    const Expr& real = *conversion.getSubExpr();
    const EnumDecl* const enumeration = conversion.getType()->getAsEnumDecl();
    const QualType type = enumeration != nullptr ? enumeration->getIntegerType() : conversion.getType();
    if (may_misfit(real, type)) saturate(real, type);
  }

  // Its instructions may have the place of the default, or of its use.
  void visit_default(const Expr* value) {
    const bool was_in_default = std::exchange(is_in_default_, true);
    visit(value);
    is_in_default_ = was_in_default;
  }

  // In another instance of a template the value may become a class, so the edit names the type as the source
  // does.
  void note_target(const Expr& expression) {
    if (const auto* const written = dyn_cast<ExplicitCastExpr>(&expression)) {
      note_target(written->getSubExpr(), written->getTypeInfoAsWritten()->getTypeLoc().getSourceRange(),
                  "{}");
      if (const auto* const plain = dyn_cast<CStyleCastExpr>(written))
        note_target_in_macro(*written->getSubExpr(), {plain->getLParenLoc(), plain->getRParenLoc()});
      if (const auto* const named = dyn_cast<CXXNamedCastExpr>(written))
        note_target_in_macro(*written->getSubExpr(), named->getAngleBrackets());
    }
    const auto* const assignment = dyn_cast<BinaryOperator>(&expression);
    if (assignment != nullptr && assignment->getOpcode() == BO_Assign)
      note_target(assignment->getRHS(), assignment->getLHS()->getSourceRange(), "decltype({})");
    const auto* const call = dyn_cast<CXXOperatorCallExpr>(&expression);
    if (call != nullptr && call->getOperator() == OO_Equal)
      note_target(call->getArg(1), call->getArg(0)->getSourceRange(), "decltype({})");
  }

  void note_target(const Expr* value, SourceRange tokens, std::string_view form) {
    if (value == nullptr || tokens.isInvalid() || !tokens.getBegin().isFileID() ||
        !tokens.getEnd().isFileID())
      return;
    const std::string text = source_.text(CharSourceRange::getTokenRange(tokens));
    if (text.find('\n') == std::string::npos && !StringRef(text).contains("auto"))
      targets_[converted(*value)] = {fmt::format(fmt::runtime(form), text), false};
  }

  // The type is then what stands between the brackets in the definition, such as a parameter's name.
  void note_target_in_macro(const Expr& value, SourceRange brackets) {
    const SourceManager& files = source_.files();
    const auto spelling = source_.spelling(converted(value)->getSourceRange());
    if (!spelling || !spelling->in_macro || !brackets.getBegin().isMacroID()) return;
    const SourceLocation open = files.getSpellingLoc(brackets.getBegin());
    const SourceLocation close = files.getSpellingLoc(brackets.getEnd());
    const std::string gap = source_.text(CharSourceRange::getCharRange(close, spelling->bytes.getBegin()));
    const std::string type = source_.text(CharSourceRange::getCharRange(open.getLocWithOffset(1), close));
    if (!gap.empty() && gap.find_first_not_of(">() ") == std::string::npos && !type.empty() &&
        type.find_first_of("\n#") == std::string::npos)
      targets_[converted(value)] = {type, true};
  }

  // The value as it is written, without the constructor or the operator that converts it.
  static const Expr* converted(const Expr& value) {
    const Expr* const bare = value.IgnoreImplicit();
    if (const auto* const made = dyn_cast<CXXConstructExpr>(bare); made != nullptr && made->getNumArgs() == 1)
      return made->getArg(0)->IgnoreImplicit();
    const auto* const call = dyn_cast<CXXMemberCallExpr>(bare);
    const bool converts = call != nullptr && isa_and_nonnull<CXXConversionDecl>(call->getMethodDecl());
    return converts ? call->getImplicitObjectArgument()->IgnoreImplicit() : bare;
  }

  // HIP's 16-bit floats convert with a plain cast.
  void visit_member_call(const CXXMemberCallExpr& call) {
    const auto* const conversion = dyn_cast_or_null<CXXConversionDecl>(call.getMethodDecl());
    if (conversion == nullptr || call.getImplicitObjectArgument()->getType()->isPointerType()) return;
    const Expr& value = *call.getImplicitObjectArgument();
    const QualType type = call.getType();
    const StringRef from = conversion->getParent()->getName();
    if (type->isIntegerType() && !type->isBooleanType() && (from == "__half" || from == "__hip_bfloat16"))
      saturate(value, {});
    if (type->isSpecificBuiltinType(BuiltinType::Float) && from == "__hip_bfloat16" &&
        has_probe(Probe::Kind::from_bfloat16))
      convert_exactly(value);
  }

  void visit_bfloat16(const FunctionDecl& member, const Expr& value) {
    const auto* const type = dyn_cast<CXXRecordDecl>(member.getParent());
    if (type != nullptr && type->getName() == "__hip_bfloat16" && value.getType()->isIntegerType() &&
        unit_.context.getIntWidth(value.getType()) == 32 && has_probe(Probe::Kind::to_bfloat16))
      convert_exactly(value);
  }

  void convert_exactly(const Expr& value) {
    const auto spelling = source_.spelling(value.getSourceRange());
    Repair repair{.kind = "cast", .before = "kwr::exactly(", .after = ")", .header = "kernwright/casts.h"};
    const auto target = targets_.find(value.IgnoreImplicit());
    const bool in_macro = spelling && spelling->in_macro;
    if (target != targets_.end() &&
        (in_macro ? target->second.in_macro : function_.isTemplateInstantiation()))
      repair.before = fmt::format(
          fmt::runtime(in_macro ? "kwr_saturated_for({})(" : "kwr::saturated_for<{}>("), target->second.type);
    else if (in_macro)
      repair.before = "kwr_exactly(";
    add(spelling ? source_.at(spelling->bytes, repair) : std::nullopt, value.getBeginLoc(),
        "HIP's bfloat16 rounds a large integer twice, and keeps a signalling NaN, where CUDA's does neither");
  }

  void visit_operation(const BinaryOperator& operation) {
    const auto* const assignment = dyn_cast<CompoundAssignOperator>(&operation);
    if (assignment != nullptr && assignment->getComputationResultType()->isRealFloatingType() &&
        operation.getType()->isIntegerType() && has_cast_probe(operation.getType())) {
      if (operation.getLHS()->refersToBitField()) {
        add(std::nullopt, operation.getOperatorLoc(), kMayNotFit);
      } else {
        saturate(*operation.getRHS(), {});
      }
    }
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
      return probe->kind == Probe::Kind::shift &&
             (is_in_default_ || (first <= probe->place && probe->place <= last));
    });
  }

  // A cast has no token of its own, so its instruction may stand anywhere in the statement.
  [[nodiscard]] bool has_probe(Probe::Kind kind, unsigned bits = 0) const {
    const auto [first, last] = source_.extent(statement_);
    return llvm::any_of(probes_, [&](const Probe* probe) {
      return probe->kind == kind && probe->bits == bits &&
             (is_in_default_ || (first <= probe->place && probe->place <= last));
    });
  }

  [[nodiscard]] bool has_cast_probe(QualType type) const {
    return has_probe(
        type->isSignedIntegerOrEnumerationType() ? Probe::Kind::signed_cast : Probe::Kind::unsigned_cast,
        unit_.context.getIntWidth(type));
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
    Repair repair{.kind = "cast", .before = "kwr::saturated", .header = "kernwright/casts.h"};
    const auto target = targets_.find(real.IgnoreImplicit());
    if (is_settled) {
      repair.before =
          fmt::format("kwr::saturate<{}>", type.getCanonicalType().getUnqualifiedType().getAsString());
    } else if (spelling && spelling->in_macro) {
      const bool is_named = target != targets_.end() && target->second.in_macro;
      repair.before = is_named ? fmt::format("kwr_saturated_for({})", target->second.type) : "kwr_saturated";
    } else if (target != targets_.end() && function_.isTemplateInstantiation()) {
      repair.before = fmt::format("kwr::saturated_for<{}>", target->second.type);
    }
    if (!is_bracketed) repair.before += '(', repair.after = ")";
    add(spelling ? source_.at(spelling->bytes, repair) : std::nullopt, real.getBeginLoc(), kMayNotFit);
  }

  void visit_declarations(const DeclStmt& declarations) {
    for (const Decl* declaration : declarations.decls()) {
      const auto* const variable = dyn_cast<VarDecl>(declaration);
      if (variable != nullptr && variable->getType()->getContainedAutoType() == nullptr)
        note_target(variable->getInit(), variable->getLocation(), "decltype({})");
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
  std::map<const Expr*, Target> targets_;  // The type that each value becomes, in words of the source.
  bool has_jumps_ = false;
  bool is_in_default_ = false;
};

}  // namespace

void repair_values(const Unit& unit, const std::vector<Probe>& probes, Facts& facts) {
  std::map<std::string, std::vector<const Probe*>> by_function;
  for (const Probe& probe : probes) {
    if (!probe.may_be_undefined) continue;
    by_function[probe.symbol].push_back(&probe);
    if (probe.is_in_library && !probe.place.file.empty()) {
      facts.hazards.push_back(
          {.rule = "port.undefined-value",
           .place = probe.place,
           .message = kMayNotFit,
           .remedy = "the cast lies in the standard library, so write it out before the call"});
    }
  }
  for (const auto& [symbol, function] : unit.functions)
    ValueRepairer(unit, *function, by_function[symbol], facts).run();
}

void repair_raw_halves(const Source& source, const InitListExpr& list, Facts& facts) {
  const RecordDecl* const type = list.getType().isNull() ? nullptr : list.getType()->getAsRecordDecl();
  const auto* const outer = type != nullptr ? dyn_cast<RecordDecl>(type->getParent()) : nullptr;
  const bool is_raw = outer != nullptr && outer->getName() == "__half_raw";
  for (const Expr* element : list.inits()) {
    if (const auto* const inner = dyn_cast_or_null<InitListExpr>(element))
      repair_raw_halves(source, *inner, facts);
    const auto* const number = is_raw ? dyn_cast_or_null<ImplicitCastExpr>(element) : nullptr;
    if (number == nullptr || number->getCastKind() != CK_IntegralToFloating) continue;
    const auto spelling = source.spelling(number->getSourceRange());
    const Repair repair{
        .kind = "raw half", .before = "kwr::half_bits(", .after = ")", .header = "kernwright/casts.h"};
    if (const auto placed = spelling ? source.at(spelling->bytes, repair) : std::nullopt)
      facts.repairs.insert(*placed);
  }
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
