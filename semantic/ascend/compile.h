// Runs clang on a file, with our stand-in headers in place of CANN's.
#pragma once

#include <llvm-c/Types.h>

#include <memory>
#include <string>
#include <vector>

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
};

struct Compiled {
  std::unique_ptr<llvm::Module> module;
  bool mentions_cube = false;  // some file of the user's does
};

// Throws an Error with clang's first error, at the user's own line.
Compiled compile(const Source& source, llvm::LLVMContext& context);
LLVMModuleRef compile_module(const Source& source, LLVMContextRef context);

// Whether the file is ours or the system's.
bool is_library_file(std::string_view path);

}  // namespace kw::semantic
