#include "ascend/exports.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclCXX.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include <algorithm>

#include "ascend/compile.h"

namespace kw::semantic {
namespace {

bool is_a_tensor(const clang::ParmVarDecl* parameter) {
  const clang::CXXRecordDecl* record = parameter->getType().getNonReferenceType()->getAsCXXRecordDecl();
  return record != nullptr && record->getQualifiedNameAsString() == "at::Tensor";
}

bool is_an_export(const clang::FunctionDecl& function) {
  return function.getKind() == clang::Decl::Function && function.doesThisDeclarationHaveABody() &&
         function.isExternallyVisible() && !function.isInlined() && !function.isReferenced() &&
         !function.isTemplateInstantiation() && std::ranges::any_of(function.parameters(), is_a_tensor);
}

void add_exports(const clang::DeclContext& scope, const clang::SourceManager& sources, std::string& text) {
  for (const clang::Decl* declaration : scope.decls()) {
    if (is_library_file(sources.getFilename(sources.getFileLoc(declaration->getLocation())))) continue;
    if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration))
      add_exports(*llvm::cast<clang::DeclContext>(declaration), sources, text);
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
    if (function == nullptr || !is_an_export(*function)) continue;
    text += fmt::format("KW_EXPORT(::{}, \"{}\"", function->getQualifiedNameAsString(),
                        function->getNameAsString());
    for (const clang::ParmVarDecl* parameter : function->parameters())
      text += fmt::format(", \"{}\"", parameter->getNameAsString());
    text += ");\n";
  }
}

}  // namespace

std::string registrations_of_exports(const clang::ASTContext& context) {
  std::string text;
  add_exports(*context.getTranslationUnitDecl(), context.getSourceManager(), text);
  return text;
}

}  // namespace kw::semantic
