// The statements and functions of generated C++. This is the part of the language that code
// generators print. Anything else becomes an opaque node, which the report lists as skipped.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ascend/front/cpp_expressions.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

// The libraries' own classes only describe memory. Any other constructor may do anything.
bool may_run_code(const Node& type) {
  if (type.type.bits != 0 || type.type.is_pointer || type.text == "auto") return false;
  if (type.qualifier == "AscendC" || type.qualifier.ends_with("pto")) return false;
  const std::string_view name = type.text;
  return !name.starts_with("Tile") && !name.ends_with("Tensor") && !name.ends_with("_t") && name != "TPipe" &&
         name != "TBuf" && name != "Shape" && name != "Stride";
}

class CppReader : public CppExpressions {
 public:
  using CppExpressions::CppExpressions;

  void read_file() {
    while (!at_end()) {
      if (at("#")) {
        file_directive();
      } else if (accept("namespace") || (at("extern") && at("{", 2))) {
        while (!accept("{") && !accept(";")) take();
      } else if (!accept("}") && !accept(";")) {
        file_declaration();
      }
    }
    doubt_unexpanded_macros();
  }

 private:
  // Such a macro may stand for anything, even where its name is that of a routine in the table.
  void doubt_unexpanded_macros() {
    for (position_ = 0; !at_end(); ++position_) {
      const auto macro = unexpanded_.find(peek().text);
      if (macro == unexpanded_.end() || position_ < macro->second) continue;
      program_.doubts.push_back(opaque(fmt::format("the macro `{}`", macro->first), peek().place));
      unexpanded_.erase(macro);
    }
  }

  // Whether any lexeme from `start` up to here is one of `spellings`.
  bool has_passed(std::size_t start, std::initializer_list<std::string_view> spellings) {
    const std::size_t end = std::exchange(position_, start);
    bool found = false;
    for (; position_ < end; ++position_)
      found |= std::ranges::find(spellings, peek().text) != spellings.end();
    return found;
  }

  void skip_directive() {
    while (!take().ends_directive) {
    }
  }

  bool at_conditional() const { return at("#") && peek(1).text.starts_with("if"); }
  bool at_conditional_end() const { return at("#") && (peek(1).text.starts_with("el") || at("endif", 1)); }

  void file_directive() {
    if (at("if", 1) && at("0", 2) && peek(3).ends_directive) {
      skip_directive();
      return skip_disabled();
    }
    if (at_conditional())
      program_.doubts.push_back(opaque("a preprocessor condition outside a function", peek().place));
    if (at("define", 1)) return define();
    skip_directive();
  }

  void skip_disabled() {
    for (int open = 0; open > 0 || !at_conditional_end(); take()) {
      if (at_conditional()) ++open;
      if (at("#") && at("endif", 1)) --open;
    }
  }

  // Only a macro that is one number or one bracketed expression is a constant, whatever surrounds it.
  void define() {
    position_ += 2;
    const Lexeme& macro = take();
    const bool has_parameters = peek().place.column == macro.place.column + macro.text.size() && at("(");
    if (macro.ends_directive) return;
    constants_.erase(macro.text);
    if (peek().ends_directive) {
      constants_[macro.text] = integer(1, macro.place);
    } else if (!has_parameters && (at("(") || peek().kind == source::Kind::Number)) {
      const std::size_t start = position_;
      skip_group();
      const bool is_whole = peek().ends_directive;
      position_ = start;
      // Variables belong to one function, and a macro outlives it.
      if (is_whole && function_.slots == 0) constants_[macro.text] = expression();
    }
    skip_directive();
    if (!constants_.contains(macro.text)) unexpanded_.emplace(macro.text, position_);
  }

  void file_declaration() {
    function_ = {};
    const std::size_t scope = open_scope();
    if (accept("template")) template_head();
    const std::size_t start = position_;
    bool is_constant = false;
    for (; !accept(";"); skip_group()) {
      if (at("#")) return close_scope(scope);
      if (at("{")) {  // a class or an enumeration
        const Place place = peek().place;
        const bool is_class = has_passed(start, {"struct", "class", "union"});
        const std::size_t members = position_;
        skip_group();
        // Constructors and operators run with no call to be seen.
        if (is_class && has_passed(members, {"("}))
          program_.doubts.push_back(opaque("a class with member functions", place));
        break;
      }
      is_constant |= at("constexpr") || at("const");
      if (is_constant && at_name() && at("=", 1) && function_.slots == 0) {
        const std::string_view constant = take().text;
        take();
        constants_[constant] = expression();
        break;
      }
      note_attribute();
      if (at_name() && at("(", 1) && !peek().text.starts_with("__")) {
        function();
        break;
      }
    }
    close_scope(scope);
    function_ = {};
  }

  void template_head() {
    expect("<");
    while (!accept(">")) {
      while (!at(",", 1) && !at(">", 1) && !at("=", 1)) take();
      const Lexeme& parameter = take();
      function_.template_parameters.push_back(declare(parameter.text, parameter.place));
      while (!at(">") && !accept(",")) skip_group();
    }
  }

  void note_attribute() {
    if (at("__global__") || at("CATLASS_GLOBAL")) function_.is_kernel = true;
    if (at("__simd_vf__") || at("__simt_vf__")) function_.is_vector_function = true;
    if (at("__cube__")) function_.vector_cores = 0;
    if (at("__vector__")) set_cores("AIV_ONLY");
    if (at("__mix__")) set_cores(fmt::format("AIC_{}_{}", peek(2).text, peek(4).text));
  }

  void set_cores(std::string_view task_type) {
    if (task_type.ends_with("AIC_1_1")) function_.vector_cores = 1;
    if (task_type.ends_with("AIC_1_0") || task_type.ends_with("AIC_ONLY")) function_.vector_cores = 0;
    if (task_type.ends_with("AIV_1_0") || task_type.ends_with("AIV_ONLY") || task_type.ends_with("AIC_0_1")) {
      function_.has_cube = false;
      function_.vector_cores = 1;
    }
  }

  void function() {
    function_.place = peek().place;
    function_.name = take().text;
    const std::size_t parameters = position_;
    skip_group();
    if (!at("{")) return;  // a prototype, or a macro's call
    position_ = parameters + 1;
    while (!accept(")")) {
      const Node* of_type = type();
      if (at_name()) {
        Node* parameter = declarator(of_type);
        if (accept("=")) adopt(parameter, expression());
        function_.parameters.push_back(parameter);
      } else if (of_type->text != "void") {
        function_.parameters.push_back(declare("", of_type->place));
      }
      if (!at(")")) expect(",");
    }
    function_.body = statement();
    if (!defined_.insert(function_.name).second)
      program_.doubts.push_back(
          opaque(fmt::format("a second function named `{}`", function_.name), function_.place));
    program_.functions.push_back(function_);
  }

  Node* declarator(const Node* of_type) {
    const Place place = peek().place;
    Node* node = declare(expect_name(), place);
    node->type = of_type->type;
    node->qualifier = of_type->text;
    for (const Node* parameter : of_type->parameters) adopt_parameter(node, parameter);
    return node;
  }

  const Node* declaration() {
    const std::size_t start = position_;
    const Node* of_type = type();
    const bool is_constant = has_passed(start, {"const", "constexpr"});
    Node* all = make(Kind::block, of_type->place);
    if (!is_constant && has_passed(start, {"static"}))
      adopt(all, opaque("a static variable", of_type->place));
    do {
      Node* node = declarator(of_type);
      if (at("[")) {
        while (at("[")) skip_group();
        node->type.memory = Memory::local;
      }
      if (accept("=")) {
        adopt(node, expression());
      } else {
        if (at("(") || at("{")) arguments(node, take().text == "(" ? ")" : "}");
        if (may_run_code(*of_type) && !function_.is_vector_function)
          adopt(all, opaque(fmt::format("the constructor of `{}`", of_type->text), node->place));
      }
      adopt(all, node->type.is_reference ? reference(node, is_constant) : node);
    } while (accept(","));
    return all->children.size() == 1 ? all->children[0] : all;
  }

  // A reference to a variable shares its slot. Any other is a copy, which is right only if it is constant.
  const Node* reference(Node* declared, bool is_constant) {
    const Node* target = declared->children.size() == 1 ? declared->children[0] : nullptr;
    if (target != nullptr && target->kind == Kind::variable &&
        (declared->qualifier == "auto" || !is_constant || declared->type.bits == target->type.bits)) {
      declared->number = target->number;
      declared->type = target->type;
      return make(Kind::block, declared->place);
    }
    if (is_constant) return declared;
    return make(Kind::block, declared->place,
                {declared, opaque(fmt::format("the reference `{}`", declared->text), declared->place)});
  }

  const Node* simple_statement() {
    if (at(";") || at(")")) return make(Kind::block, peek().place);
    if (const std::size_t length = type_length(); length != 0 && at_name(length)) return declaration();
    const Node* first = expression();
    if (!at(",")) return first;
    Node* all = make(Kind::block, first->place, {first});
    while (accept(",")) adopt(all, expression());
    return all;
  }

  const Node* scoped_statement() {
    const std::size_t scope = open_scope();
    const Node* node = statement();
    close_scope(scope);
    return node;
  }

  const Node* statement() {
    const Nesting nesting(*this);
    const Place place = peek().place;
    if (at("#")) return directive();
    if (accept("{")) {
      const std::size_t scope = open_scope();
      Node* block = make(Kind::block, place);
      while (!accept("}")) adopt(block, statement());
      close_scope(scope);
      return block;
    }
    if (accept("if")) return branch(place);
    if (at("for") || at("while")) return loop();
    if (at("not") && at("implemented", 1) && at("yet", 2)) {
      position_ += 3;
      return opaque("a copy that the compiler printed as `not implemented yet`", place);
    }
    if (at("switch") || at("do") || at("goto") || at("asm") || at("__asm__")) return unsupported();
    if (at("KERNEL_TASK_TYPE_DEFAULT")) set_cores(peek(2).text);
    if (at("using") || at("typedef") || at("static_assert") || at("KERNEL_TASK_TYPE_DEFAULT"))
      while (!at(";")) skip_group();

    const Node* node = nullptr;
    if (accept("break")) {
      node = make(Kind::leave_loop, place);
    } else if (accept("continue")) {
      node = make(Kind::next_iteration, place);
    } else if (accept("return")) {
      node = make(Kind::leave_function, place, {at(";") ? integer(0, place) : expression()});
    } else {
      node = simple_statement();
    }
    expect(";");
    return node;
  }

  const Node* unsupported() {
    const Lexeme& keyword = take();
    const std::string_view last = keyword.text == "switch" ? "{" : ";";
    while (!at(last)) skip_group();
    skip_group();
    return opaque(fmt::format("a `{}` statement", keyword.text), keyword.place);
  }

  const Node* branch(Place place) {
    accept("constexpr");
    const Node* condition = nullptr;
    if (accept("(")) {
      condition = expression();
      expect(")");
    } else if (peek().text.ends_with("_IS_AIC") || peek().text.ends_with("_IS_AIV")) {
      condition = builtin(take().text.ends_with('C') ? Builtin::is_cube : Builtin::is_vector, place);
    } else {
      fail_expecting("`(`");
    }
    const Node* then = scoped_statement();
    return make(Kind::branch, place,
                {condition, then, accept("else") ? scoped_statement() : make(Kind::block, place)});
  }

  const Node* loop() {
    const Lexeme& keyword = take();
    const bool is_for = keyword.text == "for";
    const std::size_t scope = open_scope();
    const Node* nothing = make(Kind::block, keyword.place);
    expect("(");
    const Node* start = is_for ? simple_statement() : nothing;
    if (is_for) expect(";");
    const Node* condition = at(";") ? integer(1, keyword.place) : expression();
    if (is_for) expect(";");
    const Node* step = is_for ? simple_statement() : nothing;
    expect(")");
    while (at("#") && at("pragma", 1)) skip_directive();
    Node* node = make(Kind::loop, keyword.place, {start, condition, step, statement()});
    if (start->kind == Kind::declare) {
      node->text = start->text;
      node->number = start->number;
    }
    close_scope(scope);
    return node;
  }

  const Node* directive() {
    const Place place = peek().place;
    if (at_conditional()) return conditional_lines();
    if (at_conditional_end()) fail_at(place, "this directive does not nest with the braces around it");
    const bool is_harmless = at("pragma", 1);
    const std::string what = fmt::format("`#{}` inside a function", peek(1).text);
    skip_directive();
    return is_harmless ? make(Kind::block, place) : opaque(what, place);
  }

  // The pto back end splits Cube from Vector with #if, so a conditional is a branch like any other.
  const Node* conditional_lines() {
    const Nesting nesting(*this);
    const Place place = take().place;
    const std::string_view keyword = take().text;
    const Node* condition = keyword == "else" ? integer(1, place) : directive_condition(keyword, place);
    skip_directive();
    Node* lines = make(Kind::block, place);
    if (condition->kind == Kind::integer && condition->number == 0) skip_disabled();
    while (!at_conditional_end()) adopt(lines, statement());
    if (!at("endif", 1)) return make(Kind::branch, place, {condition, lines, conditional_lines()});
    skip_directive();
    return make(Kind::branch, place, {condition, lines, make(Kind::block, place)});
  }

  const Node* directive_condition(std::string_view keyword, Place place) {
    if (!keyword.ends_with("def")) {
      in_directive_ = true;
      const Node* condition = expression();
      in_directive_ = false;
      return condition;
    }
    const Node* test = constants_.contains(peek().text) ? integer(1, place) : expression();
    return keyword.ends_with("ndef") ? prefixed("!", test) : test;
  }

  std::set<std::string> defined_;
  std::map<std::string_view, std::size_t> unexpanded_;  // macros, with where their definitions end
};

}  // namespace

void read_cpp(std::string_view text, const std::string& file, TranslationUnit& program) {
  CppReader(text, file, program).read_file();
}

}  // namespace kw::ascend
