// The tensor accesses in one expression: loads, tile operations, and the intrinsics that they become.
#pragma once

#include "commands/triage/footprint/scope.h"

namespace kw::tir {

class Operands {
 public:
  Operands(const Signature& signature, std::string_view line, Accesses& found)
      : signature_(signature), line_(line), indices_(found.indices), found_(found.list) {}

  void read(const Expression& expression, const Scope& scope);
  void write(const Expression& target, const Scope& scope);
  // Any part of it may be read or written.
  void escape(const std::string& tensor, const Scope& scope);

 private:
  struct Span {
    Term start;
    Term count;
  };

  void call(const Expression& call, const Scope& scope);
  void element(const Expression& subscript, bool writes, const Scope& scope);
  bool tile_operation(const Expression& call, const Scope& scope);
  bool tensor_map_copy(const Expression& call, const Scope& scope);
  bool bulk_copy(const Expression& call, const Scope& scope);
  void pointer(const Expression& address, Term count, bool writes, const Scope& scope);
  void box(const View& view, const std::vector<Span>& spans, bool writes, Scope scope);
  void add(const std::string& tensor, bool writes, Term offset, Term length, Term in_bounds,
           const Scope& scope);

  const Signature& signature_;
  std::string_view line_;
  Indices& indices_;
  std::vector<Access>& found_;
};

}  // namespace kw::tir
