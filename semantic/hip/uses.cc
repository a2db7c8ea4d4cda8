// A unit with errors has no IR to show what reaches the GPU, but clang still builds most of its AST. Without
// this, one error in a unit that includes CUTLASS would come with thousands in code that nothing calls.
#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <llvm/ADT/SetVector.h>

#include "hip/source.h"

namespace kw::semantic::hip {
namespace {

using namespace clang;

class FunctionFinder final : public ConstDynamicRecursiveASTVisitor {
 public:
  explicit FunctionFinder(const Source& source) : source_(source) {
    ShouldVisitTemplateInstantiations = true;
  }

  [[nodiscard]] const std::vector<const FunctionDecl*>& found() const { return found_; }

  bool TraverseDecl(const Decl* declaration) override {
    if (declaration == nullptr ||
        (!isa<TranslationUnitDecl>(declaration) && !source_.is_projects(declaration->getLocation())))
      return true;
    return ConstDynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool VisitFunctionDecl(const FunctionDecl* function) override {
    if (function->doesThisDeclarationHaveABody() && function->getBody() != nullptr)
      found_.push_back(function);
    return true;
  }

 private:
  const Source& source_;
  std::vector<const FunctionDecl*> found_;
};

class Callees {
 public:
  void add(const Decl* declaration) {
    const FunctionDecl* const function = declaration != nullptr ? declaration->getAsFunction() : nullptr;
    if (function != nullptr && function->getDefinition() != nullptr) all_.insert(function->getDefinition());
  }

  // With all that they name.
  llvm::ArrayRef<const FunctionDecl*> close() {
    for (std::size_t i = 0; i < all_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      if (const auto* const constructor = dyn_cast<CXXConstructorDecl>(all_[i])) {
        for (const CXXCtorInitializer* initialiser : constructor->inits()) add_all_in(initialiser->getInit());
      }
      add_all_in(all_[i]->getBody());
    }
    return all_.getArrayRef();
  }

 private:
  void add_all_in(const Stmt* root) {
    walk(root, [&](const Stmt& use) {
      if (const auto* const name = dyn_cast<DeclRefExpr>(&use)) add(name->getDecl());
      if (const auto* const member = dyn_cast<MemberExpr>(&use)) add(member->getMemberDecl());
      if (const auto* const made = dyn_cast<CXXConstructExpr>(&use)) add(made->getConstructor());
      return true;
    });
  }

  llvm::SetVector<const FunctionDecl*> all_;
};

// nvcc lets the definition of a template's member add a default argument, which belongs in its declaration.
void move_default_arguments(const Source& source, const FunctionDecl& definition, Facts& facts) {
  const FunctionDecl* const declaration = definition.getPreviousDecl();
  if (declaration == nullptr || !definition.isTemplated() ||
      definition.getNumParams() != declaration->getNumParams())
    return;
  for (const auto [ours, theirs] : llvm::zip(definition.parameters(), declaration->parameters())) {
    if (!ours->hasDefaultArg() || theirs->hasDefaultArg() || ours->getName().empty()) continue;
    const SourceLocation last = ours->getDefaultArgRange().getEnd();
    if (!ours->getLocation().isFileID() || !last.isFileID() || !theirs->getEndLoc().isFileID()) continue;
    const auto bytes = CharSourceRange::getCharRange(source.after(ours->getLocation()), source.after(last));
    const std::string text = source.text(bytes);
    const auto removed = source.at(bytes, {.removes = true});
    const auto added =
        source.at(source.after(theirs->getEndLoc()), {.kind = "default argument", .after = text});
    if (removed && added && text.find('\n') == std::string::npos) facts.repairs.insert({*removed, *added});
  }
}

}  // namespace

void read_uses(const Unit& unit, const std::set<Place>& errors, Facts& facts) {
  FunctionFinder finder(unit.source);
  finder.TraverseDecl(unit.context.getTranslationUnitDecl());
  Callees callees;
  for (const FunctionDecl* function : finder.found()) {
    const bool is_private =
        function->isInlined() || function->isStatic() || function->isTemplateInstantiation();
    if (!function->isTemplated() && (function->hasAttr<CUDAGlobalAttr>() || !is_private))
      callees.add(function);
  }
  std::set<Place> used;
  for (const FunctionDecl* function : callees.close()) {
    if (function->getBody() != nullptr) used.insert(unit.source.place(function->getBody()->getBeginLoc()));
  }
  for (const FunctionDecl* function : finder.found()) {
    if (function->isTemplateInstantiation()) continue;
    move_default_arguments(unit.source, *function, facts);
    const auto [first, last] = unit.source.extent(function->getBody()->getSourceRange());
    const auto error = errors.lower_bound(first);
    const bool is_used = used.contains(first) || (error != errors.end() && *error <= last);
    facts.stretches.push_back({is_used ? "used" : "unused", first, last.line});
    if (!is_used && function->isTemplated()) facts.stretches.push_back({"uninstantiated", first, last.line});
  }
}

}  // namespace kw::semantic::hip
