// Each launch of each instance of a template, with the sizes that constants and unchanged variables settle.
#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>

#include "hip/source.h"

namespace kw::semantic::hip {
namespace {

using namespace clang;

constexpr int kDeepest = 16;
constexpr std::int64_t kMostThreads = 1024;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 31;  // Keeps products in range.

// Whether a function only ever reads the variable, or copies it.
bool is_only_read(const VarDecl& variable) {
  const auto* const function = dyn_cast_or_null<FunctionDecl>(variable.getParentFunctionOrMethod());
  if (variable.getType().isConstQualified()) return true;
  if (function == nullptr || !variable.hasLocalStorage() || variable.getType()->isReferenceType())
    return false;
  const auto is_it = [&](const Stmt* use) {
    return isa<DeclRefExpr>(use) && cast<DeclRefExpr>(use)->getDecl() == &variable;
  };
  bool may_change = false;
  walk(function->getBody(), [&](const Stmt& statement) {
    may_change |= is_it(&statement);
    const auto* const conversion = dyn_cast<ImplicitCastExpr>(&statement);
    if (conversion == nullptr ||
        (conversion->getCastKind() != CK_LValueToRValue && !conversion->getType().isConstQualified()))
      return true;
    const Expr* read = conversion->getSubExpr()->IgnoreParens();
    if (const auto* const member = dyn_cast<MemberExpr>(read)) read = member->getBase();
    return !is_it(read);
  });
  return !may_change;
}

const Expr* first_value(const Expr& use) {
  const auto* const name = dyn_cast<DeclRefExpr>(&use);
  const auto* const variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  return variable != nullptr && !isa<ParmVarDecl>(variable) && is_only_read(*variable) ? variable->getInit()
                                                                                       : nullptr;
}

// Whether the value rests on how much shared memory the device has.
bool reads_room(const Expr* value, int depth = 0) {
  bool found = false;
  walk(depth < kDeepest ? value : nullptr, [&](const Stmt& part) {
    const auto* const member = dyn_cast<MemberExpr>(&part);
    const auto* const field = member != nullptr ? dyn_cast<FieldDecl>(member->getMemberDecl()) : nullptr;
    found |= field != nullptr && field->getName().starts_with("sharedMemPer") &&
             field->getParent()->getName().starts_with("hipDeviceProp");
    const auto* const name = dyn_cast<DeclRefExpr>(&part);
    const auto* const variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
    if (variable != nullptr && variable->getInit() != value)
      found |= reads_room(variable->getInit(), depth + kDeepest / 2);
    return !found;
  });
  return found;
}

class LaunchReader final : public ConstDynamicRecursiveASTVisitor {
 public:
  LaunchReader(Unit& unit, Facts& facts) : unit_(unit), facts_(facts) {
    ShouldVisitTemplateInstantiations = true;
    for (const auto& entry : unit.functions)
      analysed_.insert(unit.source.place(entry.second->getBody()->getBeginLoc()));
  }

  bool TraverseDecl(const Decl* declaration) override {
    if (declaration == nullptr ||
        (!isa<TranslationUnitDecl>(declaration) && !is_projects(declaration->getLocation())))
      return true;
    return ConstDynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool VisitFunctionDecl(const FunctionDecl* function) override {
    const auto* const device = function->getAttr<CUDADeviceAttr>();
    const bool is_for_device =
        function->hasAttr<CUDAGlobalAttr>() ||
        (device != nullptr && !device->isImplicit() && !function->hasAttr<CUDAHostAttr>());
    if (!function->doesThisDeclarationHaveABody() || function->getBody() == nullptr ||
        function->isDefaulted())
      return true;
    const auto [first, last] = unit_.source.extent(function->getBody()->getSourceRange());
    if (function->isTemplateInstantiation()) {
      instantiated_.insert(first);
      return true;
    }
    if (function->isTemplated()) templates_.push_back({"uninstantiated", first, last.line});
    const bool is_analysed = analysed_.contains(first);
    if (is_for_device)
      facts_.functions.push_back(
          {unit_.source.place(function->getLocation()), function->getNameAsString(), is_analysed});
    facts_.stretches.push_back({is_analysed ? "used" : "unused", first, last.line});
    return true;
  }

  // A generic lambda's instances hang from its class, which is not visited.
  bool VisitLambdaExpr(const LambdaExpr* lambda) override {
    if (const FunctionTemplateDecl* const generic = lambda->getDependentCallOperator()) {
      for (const FunctionDecl* instance : generic->specializations()) TraverseStmt(instance->getBody());
    }
    return true;
  }

  bool VisitCallExpr(const CallExpr* call) override {
    if (isa<CUDAKernelCallExpr>(call)) harmless_.insert(call->getCallee()->IgnoreParenImpCasts());
    if (call->isInstantiationDependent()) return true;
    const FunctionDecl* const callee = call->getDirectCallee();
    const std::string name = callee != nullptr ? callee->getNameAsString() : "";
    if (const auto* const launch = dyn_cast<CUDAKernelCallExpr>(call)) {
      if (!launch->getConfig()->isInstantiationDependent())
        add(*launch, *launch->getCallee(), *launch->getConfig(), 1, 2);
    } else if ((name == "hipLaunchKernel" || name == "hipLaunchCooperativeKernel") &&
               call->getNumArgs() > 4) {
      add(*call, *call->getArg(0), *call, 2, 4);
    } else if (name.starts_with("hipFunc") || name.starts_with("hipOccupancy")) {
      for (const Expr* argument : call->arguments()) harmless_.insert(without_address(*argument));
    }
    const auto* const attribute =
        name == "hipFuncSetAttribute" ? dyn_cast<DeclRefExpr>(call->getArg(1)->IgnoreParenCasts()) : nullptr;
    if (attribute != nullptr &&
        attribute->getDecl()->getNameAsString().ends_with("MaxDynamicSharedMemorySize"))
      facts_.opt_ins.push_back({unit_.source.place(unit_.source.files().getSpellingLoc(call->getBeginLoc())),
                                integer(*call->getArg(2))});
    return true;
  }

  // This is the one walk over host code too, and so it also makes the one repair that host code needs.
  bool VisitInitListExpr(const InitListExpr* list) override {
    repair_raw_halves(unit_.source, list->isSemanticForm() ? *list : *list->getSemanticForm(), facts_);
    return true;
  }

  bool VisitIfStmt(const IfStmt* choice) override {
    if (!reads_room(choice->getCond())) return true;
    const auto [first, last] = unit_.source.extent(choice->getSourceRange());
    facts_.stretches.push_back({"asks for room", first, last.line});
    return true;
  }

  bool VisitDeclRefExpr(const DeclRefExpr* use) override {
    const auto* const kernel = dyn_cast<FunctionDecl>(use->getDecl());
    if (kernel != nullptr && kernel->hasAttr<CUDAGlobalAttr>()) named_.emplace_back(use, kernel);
    return true;
  }

  void finish() {
    for (const Stretch& body : templates_) {
      if (!instantiated_.contains(body.first)) facts_.stretches.push_back(body);
    }
    for (const auto& [use, kernel] : named_) {
      if (!harmless_.contains(use)) unit_.launched_by_address.insert(kernel->getCanonicalDecl());
    }
  }

 private:
  bool is_projects(SourceLocation location) {
    const auto [known, is_new] =
        files_.try_emplace(unit_.source.files().getFileID(unit_.source.files().getExpansionLoc(location)));
    if (is_new) known->second = unit_.source.is_projects(location);
    return known->second;
  }

  static const Expr* without_address(const Expr& expression) {
    const auto* const address = dyn_cast<UnaryOperator>(expression.IgnoreParenCasts());
    return address != nullptr ? address->getSubExpr()->IgnoreParenCasts() : expression.IgnoreParenCasts();
  }

  void add(const CallExpr& launch, const Expr& callee, const CallExpr& sizes, unsigned block,
           unsigned bytes) {
    const Expr* named = without_address(callee);
    if (const Expr* const value = first_value(*named)) named = without_address(*value);
    const auto* const name = dyn_cast<DeclRefExpr>(named);
    const auto* const kernel = name != nullptr ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr;
    if (kernel == nullptr || !kernel->hasAttr<CUDAGlobalAttr>() || kernel->isTemplated()) return;
    facts_.launches.push_back({.place = unit_.source.place(launch.getBeginLoc()),
                               .kernel = kernel->getNameAsString(),
                               .symbol = unit_.symbol_of_kernel(*kernel),
                               .block = shape(*sizes.getArg(block)),
                               .dynamic_bytes = integer(*sizes.getArg(bytes))});
  }

  [[nodiscard]] std::optional<std::int64_t> integer(const Expr& expression, int depth = 0) const {
    if (expression.isInstantiationDependent() || depth > kDeepest) return std::nullopt;
    const auto in_range = [](std::optional<std::int64_t> value) {
      return value >= 0 && value < kMostBytes ? value : std::nullopt;
    };
    if (Expr::EvalResult constant; expression.EvaluateAsInt(constant, unit_.context))
      return in_range(constant.Val.getInt().tryExtValue());
    const Expr& bare = *expression.IgnoreParenCasts();
    if (!bare.getType()->isIntegerType()) return std::nullopt;
    if (const Expr* const value = first_value(bare)) return integer(*value, depth + 1);
    if (const auto* const member = dyn_cast<MemberExpr>(&bare)) {
      const auto* const field = dyn_cast<FieldDecl>(member->getMemberDecl());
      const std::optional<Shape> whole =
          field != nullptr ? shape(*member->getBase(), depth + 1) : std::nullopt;
      return whole ? std::optional<std::int64_t>(whole->at(field->getFieldIndex())) : std::nullopt;
    }
    const auto* const operation = dyn_cast<BinaryOperator>(&bare);
    const auto a = operation != nullptr ? integer(*operation->getLHS(), depth + 1) : std::nullopt;
    const auto b = a ? integer(*operation->getRHS(), depth + 1) : std::nullopt;
    if (!a || !b) return std::nullopt;
    if (operation->getOpcode() == BO_Add) return in_range(*a + *b);
    if (operation->getOpcode() == BO_Sub) return in_range(*a - *b);
    if (operation->getOpcode() == BO_Mul) return in_range(*a * *b);
    return operation->getOpcode() == BO_Div && *b != 0 ? std::optional(*a / *b) : std::nullopt;
  }

  [[nodiscard]] std::optional<Shape> shape(const Expr& expression, int depth = 0) const {
    const Expr& bare = *expression.IgnoreImplicit()->IgnoreParenCasts();
    const CXXRecordDecl* const type = bare.getType()->getAsCXXRecordDecl();
    if (depth > kDeepest || type == nullptr || type->getNameAsString() != "dim3") return std::nullopt;
    if (const Expr* const value = first_value(bare)) return shape(*value, depth + 1);
    const auto* const construction = dyn_cast<CXXConstructExpr>(&bare);
    if (construction != nullptr && construction->getNumArgs() == 1)
      return shape(*construction->getArg(0), depth + 1);
    if (construction == nullptr || construction->getNumArgs() != 3) return std::nullopt;
    Shape block{};
    for (unsigned axis = 0; axis < block.size(); ++axis) {
      const std::optional<std::int64_t> extent = integer(*construction->getArg(axis), depth + 1);
      if (!extent || *extent < 1 || *extent > kMostThreads) return std::nullopt;
      block.at(axis) = static_cast<unsigned>(*extent);
    }
    return block[0] * block[1] * block[2] <= kMostThreads ? std::optional(block) : std::nullopt;
  }

  Unit& unit_;
  Facts& facts_;
  std::set<Place> analysed_;
  std::set<Place> instantiated_;
  std::vector<Stretch> templates_;
  std::map<FileID, bool> files_;
  std::set<const Expr*> harmless_;
  std::vector<std::pair<const Expr*, const FunctionDecl*>> named_;
};

}  // namespace

void read_launches(Unit& unit, Facts& facts) {
  LaunchReader reader(unit, facts);
  reader.TraverseDecl(unit.context.getTranslationUnitDecl());
  reader.finish();
}

}  // namespace kw::semantic::hip
