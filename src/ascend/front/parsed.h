// TileLang's C++ on its way to kernwright-semantic, and its tree on the way back.
#pragma once

#include "ascend/compiled/bytecode.h"
#include "ascend/front/syntax.h"

namespace kw::ascend {

struct ParseRequest {
  std::string file;
  std::string text;
  std::vector<std::string> stand_ins;  // headers of kernwright/tilelang
  std::vector<std::string> flags;      // -I and -D

  void each(auto& visit) { visit(file, text, stand_ins, flags); }
};

// A Node that owns its children.
struct ParsedNode {
  Node::Kind kind = Node::Kind::block;
  Place place;
  std::vector<ParsedNode> children;
  std::vector<ParsedNode> parameters;
  std::string text;
  std::string qualifier;
  std::int64_t number = 0;
  Op op = Op::none;
  Type type;

  bool operator==(const ParsedNode&) const = default;
  void each(auto& visit) { visit(kind, place, children, parameters, text, qualifier, number, op, type); }
};

struct ParsedProcedure {
  std::string name;
  Place place;
  std::vector<ParsedNode> parameters;
  ParsedNode body;
  std::uint32_t slots = 0;
  std::string task_type;  // such as KERNEL_TYPE_MIX_AIC_1_2, if it states one
  bool is_defined = false;
  bool is_kernel = false;
  bool is_vector_function = false;
  bool launches = false;

  void each(auto& visit) {
    visit(name, place, parameters, body, slots, task_type, is_defined, is_kernel, is_vector_function,
          launches);
  }
};

struct ParsedFile {
  std::string error;               // clang's first, after its place. The rest is then empty
  std::vector<std::string> files;  // the first is the one that was parsed
  std::vector<ParsedProcedure> procedures;
  std::vector<ParsedNode> undefined_macros;  // that a conditional tests, as words
  std::string missing_header;                // one that is no library's

  void each(auto& visit) { visit(error, files, procedures, undefined_macros, missing_header); }
};

}  // namespace kw::ascend
