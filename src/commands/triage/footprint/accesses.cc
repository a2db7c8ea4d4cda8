#include "commands/triage/footprint/accesses.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "commands/triage/footprint/operands.h"

namespace kw::tir {
namespace {

using Kind = Expression::Kind;

constexpr std::array<std::string_view, 6> kCountedLoops{"range",    "T.serial",     "T.parallel",
                                                        "T.unroll", "T.vectorized", "T.thread_binding"};

bool is_launch(const Statement& statement) {
  return statement.value.text == "T.launch_thread" || statement.value.text == "T.thread_binding";
}

bool launches(const Statement& statement) {
  return is_launch(statement) || std::ranges::any_of(statement.body, launches);
}

bool host_steers(const std::vector<Statement>& body) {
  for (const Statement& statement : body) {
    if (is_launch(statement) && statement.keyword.empty()) return false;  // all the rest is the kernel
    if (is_launch(statement) || !launches(statement)) continue;
    if (statement.keyword != "with" || host_steers(statement.body)) return true;
  }
  return false;
}

void collect_names(const Expression& expression, std::set<std::string, std::less<>>& names) {
  if (expression.kind == Kind::name) names.emplace(expression.text);
  for (const Expression& item : expression.items) collect_names(item, names);
}

struct Declaration {
  std::string_view name;
  const Expression* call;
  std::size_t shape_position;
};

std::vector<Declaration> tensors_of(const Statement& function) {
  std::vector<Declaration> found;
  for (const Expression& parameter : function.targets) {
    if (parameter.items.front().text == "T.Buffer")
      found.push_back({parameter.text, parameter.items.data(), 0});
  }
  for (const Statement& statement : function.body) {
    if (statement.value.text == "T.match_buffer" && statement.targets.size() == 1)
      found.push_back({statement.targets.front().text, &statement.value, 1});
  }
  return found;
}

Scope scope_of_symbols(const Signature& signature, Indices& indices) {
  Scope scope(indices);
  for (const std::string& symbol : signature.symbols) scope.bind(symbol, constant(signature.symbol_value));
  return scope;
}

class Walker {
 public:
  Walker(const Signature& signature, Accesses& found)
      : signature_(signature), found_(found), indices_(found.indices) {}

  void function(const Statement& function) {
    Scope scope = scope_of_symbols(signature_, indices_);
    const auto declared = tensors_of(function);
    if (declared.empty() && signature_.host_steers) fail("the host decides which kernels run");
    for (const auto& [name, call, shape_position] : declared) {
      const auto tensor = signature_.tensor_called(name);
      if (!tensor) fail("the tensor {} is not one of the kernel's own", name);
      scope.bind(name, scope.declared_view(*call, shape_position, *tensor));
    }
    for (const Expression& parameter : function.targets) {
      if (declared.empty() && parameter.items.front().text == "T.handle")
        device_pointer(parameter, function, scope);
    }
    exits_ = {{0, constant(0)}};
    block(function.body, scope);
  }

 private:
  // The jumps met so far in the body of a loop.
  struct Exits {
    std::size_t guards_outside;
    Term taken;
  };

  void device_pointer(const Expression& parameter, const Statement& function, Scope& scope) {
    if (const auto tensor = signature_.tensor_called(parameter.text))
      return scope.bind(parameter.text, View{*tensor});
    const auto described = signature_.tensor_called(parameter.text.substr(0, parameter.text.rfind("_desc")));
    for (const auto& [name, tensor] : signature_.tensors) {
      if (described.value_or(name) == name) Operands(signature_, function.line, found_).escape(name, scope);
    }
  }

  void block(const std::vector<Statement>& body, Scope scope) {
    Term no_branch_taken = kUnknown;
    for (const Statement& statement : body) {
      const Term exits_before = exits_.back().taken;
      if (statement.value.text.ends_with("_attr")) continue;
      if (statement.keyword == "if" || statement.keyword == "elif" || statement.keyword == "else") {
        if (statement.keyword == "if") no_branch_taken = constant(1);
        Scope branch = scope;
        branch.assume(no_branch_taken);
        if (statement.keyword != "else") {
          Operands(signature_, statement.line, found_).read(statement.value, branch);
          branch.assume(scope.value(&statement.value));
          no_branch_taken =
              indices_.binary(Op::logical_and, no_branch_taken, indices_.negation(branch.guards.back()));
        }
        block(statement.body, branch);
      } else if (statement.keyword == "for" || statement.keyword == "while") {
        loop(statement, scope);
      } else if (statement.keyword == "with") {
        Scope inner = scope;
        simple(statement, inner);
        block(statement.body, inner);
      } else {
        simple(statement, scope);
      }
      const Term taken = exits_.back().taken;
      const bool varies_within =
          std::cmp_greater(std::bit_width(indices_.loops_of(taken)), scope.loops.size());
      if (taken != exits_before) scope.assume(varies_within ? kUnknown : indices_.negation(taken));
    }
  }

  void loop(const Statement& statement, Scope scope) {
    const Expression& range = statement.value;
    Operands(signature_, statement.line, found_).read(range, scope);
    const Term zero = constant(0);
    const Term one = constant(1);
    if (range.text == "T.grid" && statement.keyword == "for") {
      for (std::size_t i = 0; i < statement.targets.size(); ++i)
        scope.bind(statement.targets[i].text, scope.enter_loop(zero, scope.value(range.argument(i)), one));
    } else if (std::ranges::count(kCountedLoops, range.text) > 0 && statement.targets.size() == 1) {
      const bool has_begin = range.argument(1) != nullptr;
      const Expression* step = range.argument(2) != nullptr ? range.argument(2) : range.keyword("step");
      scope.bind(statement.targets.front().text,
                 scope.enter_loop(has_begin ? scope.value(range.argument(0)) : zero,
                                  scope.value(range.argument(has_begin ? 1 : 0)),
                                  step != nullptr ? scope.value(step) : one));
    } else {
      scope.enter_loop(kUnknown, kUnknown, kUnknown);
      for (const Expression& target : statement.targets) scope.bind(target.text, kUnknown);
    }
    exits_.push_back({scope.guards.size(), zero});
    block(statement.body, scope);
    exits_.pop_back();
  }

  void jump(bool ends_loop, Scope& scope) {
    Term reached = constant(1);
    for (std::size_t i = exits_.back().guards_outside; i < scope.guards.size(); ++i)
      reached = indices_.binary(Op::logical_and, reached, scope.guards[i]);
    exits_.back().taken = indices_.binary(Op::logical_or, exits_.back().taken, reached);
    if (ends_loop && exits_.size() > 1)
      scope.loops.back()->leave = indices_.binary(Op::logical_or, scope.loops.back()->leave, reached);
  }

  // A compiler may rely on an assumption, so the value that stands in for the symbols has to meet it.
  void check_assumption(const Expression* condition, const Scope& scope) const {
    if (condition == nullptr) return;
    std::set<std::string, std::less<>> names;
    collect_names(*condition, names);
    const bool about_symbols =
        std::ranges::any_of(names, [&](const auto& name) { return signature_.symbols.contains(name); });
    if (about_symbols && value_of(scope.value(condition)).value_or(0) == 0)
      fail("the kernel assumes more of its dimensions than is known");
  }

  void simple(const Statement& statement, Scope& scope) {
    const Expression& value = statement.value;
    const std::string_view name = value.text;
    const Expression* target = statement.targets.empty() ? nullptr : statement.targets.data();
    const Expression* data = value.keyword("data");
    if (name == "T.launch_thread") {
      if (target == nullptr) target = value.argument(0);
      const Term counter = scope.enter_loop(constant(0), scope.value(value.argument(1)), constant(1));
      if (target != nullptr) scope.bind(target->text, counter);
    } else if (name == "T.loop_break" || name == "T.break_loop" || name == "break") {
      jump(true, scope);
    } else if (name == "T.continue_loop" || name == "continue") {
      jump(false, scope);
    } else if (name == "T.thread_return" || name == "T.ret") {
      if (exits_.size() > 1) fail("a thread returns from inside a loop");
      jump(false, scope);
    } else if (name == "T.where" || name == "T.init") {
      scope.assume(scope.value(value.argument(0)));
    } else if (name == "T.assume" || (name == "T.attr" && string_of(value.argument(1)) == "tl.assume")) {
      check_assumption(value.argument(0), scope);
    } else if (target != nullptr && data != nullptr && scope.view(data->text) != nullptr) {
      scope.bind(target->text, scope.declared_view(value, 0, scope.view(data->text)->tensor));
    } else if (name != "T.attr" && !is_declaration(statement)) {
      Operands operands(signature_, statement.line, found_);
      operands.read(value, scope);
      if (target != nullptr && target->kind == Kind::subscript) return operands.write(*target, scope);
      for (const Expression& bound : statement.targets) scope.bind(bound.text, scope.value(&value));
    }
  }

  // Of a tensor or a symbol, which are bound before the body is read.
  static bool is_declaration(const Statement& statement) {
    const Expression& value = statement.value;
    if (value.text == "T.match_buffer") return !value.items.empty() && value.items.front().kind == Kind::name;
    return !statement.targets.empty() &&
           (value.text == "," ||
            (value.kind == Kind::call && value.items.empty() && value.text.starts_with("T.int")));
  }

  const Signature& signature_;
  Accesses& found_;
  Indices& indices_;
  std::vector<Exits> exits_;
};

}  // namespace

std::string_view without_number(std::string_view name) {
  const auto mark = name.find_last_not_of("0123456789");
  return mark != std::string_view::npos && mark + 1 < name.size() && name[mark] == '_' ? name.substr(0, mark)
                                                                                       : name;
}

std::optional<std::string> Signature::tensor_called(std::string_view name) const {
  for (const std::string_view spelling : {name, without_number(name)}) {
    if (tensors.contains(spelling)) return std::string(spelling);
  }
  return std::nullopt;
}

Signature signature_of(const std::vector<Statement>& functions, std::int64_t symbol_value) {
  if (functions.size() != 1) fail("the module has {}", count_of(functions.size(), "function"));
  Signature signature{.symbol_value = symbol_value, .host_steers = host_steers(functions.front().body)};
  const auto declared = tensors_of(functions.front());
  for (const auto& [name, call, shape_position] : declared) {
    for (const Expression* list : {call->argument(shape_position), call->keyword("strides")}) {
      if (list != nullptr) collect_names(*list, signature.symbols);
    }
  }
  Indices indices;
  const Scope scope = scope_of_symbols(signature, indices);
  for (const auto& [name, call, shape_position] : declared) {
    const std::string_view handle = call->items.empty() ? "" : call->items.front().text;
    const std::string_view plain = without_number(name);
    const bool is_numbered = handle == plain || handle == fmt::format("{}_handle", plain);
    const View view = scope.declared_view(*call, shape_position, std::string(is_numbered ? plain : name));
    Term elements = constant(1);
    for (std::size_t i = 0; i < view.shape.size(); ++i) {
      const Term last = indices.binary(Op::subtract, view.shape[i], constant(1));
      elements = indices.binary(Op::add, elements, indices.binary(Op::multiply, last, view.strides[i]));
    }
    Tensor& tensor = signature.tensors[view.tensor] = {view.type};
    tensor.elements = value_of(elements).value_or(0);
    if (tensor.elements <= 0) continue;
    for (const Term extent : view.shape) tensor.shape.push_back(value_of(extent).value_or(0));
  }
  return signature;
}

Accesses find_accesses(const std::vector<Statement>& functions, const Signature& signature) {
  Accesses found;
  Walker walker(signature, found);
  const bool has_kernels = std::ranges::any_of(functions, launches);
  bool any = false;
  for (const Statement& function : functions) {
    if (has_kernels ? !launches(function) : tensors_of(function).empty()) continue;
    walker.function(function);
    any = true;
  }
  if (!any) fail("it holds no kernel");
  return found;
}

}  // namespace kw::tir
