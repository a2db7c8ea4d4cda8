// Runs clang on a file, with our stand-in headers in place of CANN's.
#pragma once

#include <llvm-c/Types.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace kw::semantic {

// Where the stand-in headers seem to be.
inline constexpr std::string_view kStandIns = "/kernwright-stand-ins/";
// Holds a registration of each PyTorch function that has been parsed when it is included.
inline constexpr std::string_view kExports = "/kernwright-stand-ins/exports.h";

struct Source {
  std::string file;
  std::string text;
  std::string prelude;  // is included before it
  std::vector<std::string> flags;
  // If it is set, clang goes on past an error, and passes over the bodies of the functions at these places.
  const std::set<std::string>* passed_over = nullptr;
};

// One of clang's errors.
struct Objection {
  std::string message;        // with the user's own line
  bool is_of_a_name = false;  // that nothing declares, or not in that form
  unsigned line = 0;          // of the main file, through which it was reached
  std::string function;       // the qualified name of the one whose body holds it
  std::string function_place;
};

class Refusal : public Error {
 public:
  explicit Refusal(std::vector<Objection> all) : Error(all.front().message), objections(std::move(all)) {}

  std::vector<Objection> objections;
};

struct Compiled {
  std::unique_ptr<llvm::Module> module;
  bool mentions_cube = false;  // some file of the user's does
};

// Throws a Refusal.
Compiled compile(const Source& source, llvm::LLVMContext& context);
LLVMModuleRef compile_module(const Source& source, LLVMContextRef context);

// Whether the file is ours or the system's.
bool is_library_file(std::string_view path);

}  // namespace kw::semantic
