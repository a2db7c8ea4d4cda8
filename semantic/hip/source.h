// The unit as clang read it, and the way from its AST back to bytes that can be edited.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Decl.h>
#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "hip/facts.h"
#include "hip/ir.h"

namespace kw::semantic::hip {

class Source {
 public:
  Source(const clang::SourceManager& files, const clang::LangOptions& language)
      : files_(files), language_(language) {}

  [[nodiscard]] const clang::SourceManager& files() const { return files_; }
  [[nodiscard]] Place place(clang::SourceLocation location) const;
  // The first and the last byte, with each macro's use taken whole.
  [[nodiscard]] std::pair<Place, Place> extent(clang::SourceRange tokens) const;
  [[nodiscard]] bool is_projects(clang::SourceLocation location) const {
    return hip::is_projects(place(location).file);
  }

  struct Spelling {
    clang::CharSourceRange bytes;
    bool in_macro = false;  // In its definition, where an edit serves every use.
  };
  // The outermost text that stands for just these tokens. Absent if they begin in one macro and end in
  // another.
  [[nodiscard]] std::optional<Spelling> spelling(clang::SourceRange tokens) const;
  [[nodiscard]] std::string text(clang::CharSourceRange bytes) const;
  [[nodiscard]] clang::SourceLocation after(clang::SourceLocation token) const;

  // Gives `repair` these bytes. Absent if they are not the project's.
  [[nodiscard]] std::optional<Repair> at(clang::CharSourceRange bytes, Repair repair) const;
  [[nodiscard]] std::optional<Repair> at(clang::SourceLocation byte, Repair repair) const {
    return at(clang::CharSourceRange::getCharRange(byte, byte), std::move(repair));
  }

 private:
  const clang::SourceManager& files_;
  const clang::LangOptions& language_;
};

struct Unit {
  clang::ASTContext& context;
  Source source;
  std::map<std::string, const clang::FunctionDecl*>
      functions;  // The project's that run on the device, by symbol.
  std::function<std::string(const clang::FunctionDecl&)> symbol_of_kernel;
  std::set<const clang::FunctionDecl*> launched_by_address;  // Canonical declarations.
  bool has_pass = false;                                     // The compiler loads kernwright's plugin.
};

// Calls `visit` for the statement and all below it, each before its children. Returning false skips those.
// A lambda's body is a function of its own, and is left out.
void walk(const clang::Stmt* statement, const std::function<bool(const clang::Stmt&)>& visit);

// The steps that read the AST.
void read_launches(Unit& unit, Facts& facts);
// For a unit that has errors, and so no IR: which functions its kernels name, through any number of calls.
void read_uses(const Unit& unit, const std::set<Place>& errors, Facts& facts);
void repair_values(const Unit& unit, const std::vector<Probe>& probes, Facts& facts);
void repair_raw_halves(const Source& source, const clang::InitListExpr& list, Facts& facts);
void repair_waits(const Unit& unit, const clang::FunctionDecl& function, const Waits& waits,
                  const std::set<Shape>& shapes, unsigned lanes, Facts& facts);
bool has_warp_per_wavefront(const clang::FunctionDecl& kernel);

}  // namespace kw::semantic::hip
