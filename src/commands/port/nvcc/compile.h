// One source file through the port and the compiler.
#pragma once

#include <cstdint>
#include <string>

#include "commands/port/nvcc/session.h"
#include "commands/port/tree/tree.h"

namespace kw::port {

enum class Product : std::uint8_t { dependencies, preprocessed, code_object, object };

struct CompileStep {
  std::string file;
  Language language = Language::gpu;
  Product product = Product::object;
  std::string output;  // Empty for standard output.
  std::string target;  // Of the rule that -M or -MD writes.
};

// Gives the status, and adds the unit to the session. A unit with an error finding leaves no output.
int compile_source(Session& session, const CompileStep& compilation);

}  // namespace kw::port
