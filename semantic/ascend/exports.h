// Finds the functions by which PyTorch enters an extension's host code.
#pragma once

#include <string>

namespace clang {
class ASTContext;
}

namespace kw::semantic {

// C++ that registers each function of the user's that takes a tensor, is visible to other files, and is
// called by nothing that has been parsed.
std::string registrations_of_exports(const clang::ASTContext& context);

}  // namespace kw::semantic
