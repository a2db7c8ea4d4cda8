// Lays a module's statements out as instructions. A kernel that the host calls is written in at the call.
#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "tir/routine_name.h"
#include "tir/values/buffers.h"
#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

using Kind = Instruction::Kind;

constexpr int kDeepestNesting = 400;
constexpr std::size_t kMostInstructions = 1'000'000;
constexpr std::array<std::string_view, 6> kThreadTags{"blockIdx.x",  "blockIdx.y",  "blockIdx.z",
                                                      "threadIdx.x", "threadIdx.y", "threadIdx.z"};

bool mentions(const Expression& expression, std::string_view name) {
  bool found = false;
  walk(expression, [&](const Expression& part) { found |= part.text == name; });
  return found;
}

bool is_store(const Statement& statement) {
  return statement.keyword.empty() && statement.targets.size() == 1 &&
         statement.targets[0].kind == Expression::Kind::subscript;
}

void name_routine(std::string_view text, Instruction& instruction) {
  const RoutineName routine(text);
  instruction.routine = routine.name;
  instruction.parameters.assign(routine.arguments.begin(), routine.arguments.end());
}

class Compiler : public Buffers {
 public:
  Compiler(FlatProgram& program, Statements kernels) : Buffers(program), kernels_(kernels) {}

  void host(const Statement& function) {
    for (const Expression& parameter : function.targets) declare_parameter(parameter);
    if (program_.stage.is_for_ascend) survey_matrices(function.body);
    try {
      statements(function.body);
    } catch (const Error& error) {
      throw error.in(fmt::format("line {}", next_.line));
    }
    if (std::ranges::count(program_.instructions, Kind::launch, &Instruction::kind) == 0)
      fail("it launches no kernel");
  }

 private:
  struct Loop {
    std::vector<std::uint32_t> breaks, continues;
  };

  void land(std::uint32_t jump) { program_.instructions[jump].target = here(); }
  std::uint32_t jump_unless(NodeId condition) {
    next_.condition = condition;
    return emit(Kind::branch);
  }
  std::uint32_t jump() { return jump_unless(constant(0)); }

  // Launches

  // The printer drops the tag of a variable that it has declared, so that is known only by its place.
  static std::size_t axis_of(const Expression& launch, std::size_t previous) {
    const auto* tag = std::ranges::find(kThreadTags, argument(launch, 0).string());
    if (tag != kThreadTags.end()) return tag - kThreadTags.begin();
    if (!launch.items[0].string().empty()) fail("the thread axis {} is not modelled", launch.items[0].text);
    return kThreadTags.size() + previous;
  }

  void find_axes(Statements body) {
    std::vector<std::pair<const Statement*, std::size_t>> launches;
    walk(body, [&](const Statement& statement) {
      if (statement.value.text == "T.launch_thread")
        launches.emplace_back(&statement, axis_of(statement.value, 0));
    });
    // Three thread axes come last. Any before them are the grid's.
    std::size_t next = 0;
    for (std::size_t i = 0; i < launches.size(); ++i) {
      auto [statement, axis] = launches[i];
      const std::size_t left = launches.size() - i;
      if (axis >= kThreadTags.size())
        axis = left <= kThreadSlots && !program_.stage.is_for_ascend ? kThreadTags.size() - left : next;
      if (program_.stage.is_for_ascend && axis != 0) axis = kThreadSlots;
      if (axis >= kThreadTags.size()) fail("a launch has too many axes");
      axes_[statement] = axis;
      next = axis + 1;
    }
    next_.effects.resize(kThreadTags.size(), {0, constant(1)});
    for (const auto& [statement, unused] : launches) {
      next_.effects[axes_[statement]].value = scalar(argument(statement->value, 1));
      if (statement->value.items[0].string() != "threadIdx.x" || statement->targets.empty()) continue;
      bool is_used = false;
      walk(body,
           [&](const Statement& other) { is_used |= mentions(other.value, statement->targets[0].text); });
      program_.has_one_vector_core = program_.stage.is_for_ascend && !is_used;
    }
  }

  void kernel(Statements body) {
    find_axes(body);
    const std::uint32_t launch = emit(Kind::launch);
    in_kernel_ = true;
    statements(body);
    in_kernel_ = false;
    emit(Kind::exit);
    land(launch);
  }

  void call_kernel(const Expression& call) {
    const std::string_view name = call.text.substr(call.text.find('.') + 1);
    const auto callee = std::ranges::find(kernels_, name, [](const Statement& f) { return f.value.text; });
    if (in_kernel_ || callee == kernels_.end() || callee->targets.size() != call.items.size())
      fail("the kernel {} is not as the host calls it", name);
    std::vector<std::pair<std::string_view, Symbol>> parameters;
    for (std::size_t i = 0; i < call.items.size(); ++i) {
      const Value given = value(call.items[i]);
      parameters.emplace_back(callee->targets[i].text, Symbol{program_.slots, {given.type}, {given.pointee}});
      assign(program_.slots++, {given.type, {given[0]}});
    }
    std::swap(symbols_, parameters);
    kernel(callee->body);
    std::swap(symbols_, parameters);
  }

  // Control flow

  void serial_loop(const Statement& loop, std::size_t counter) {
    if (loops_.size() > kDeepestNesting) fail("loops are nested too deeply");
    if (counter == loop.targets.size()) return statements(loop.body);
    const Expression& range = loop.value;
    const bool has_begin = range.text != "T.grid" && range.argument(1) != nullptr;
    const Expression* step = range.text == "T.grid"         ? nullptr
                             : range.argument(2) != nullptr ? range.argument(2)
                                                            : range.keyword("step");
    if (range.text == "T.thread_binding") return bound_loop(loop);
    const Expression& end = argument(range, has_begin ? 1 : counter);
    const Type type = value(end).type;
    const Value first = cast(has_begin ? value(range.items[0]) : Value{kInt32, {constant(0)}}, type);
    const std::uint32_t slot = define(loop.targets[counter].text, {type}).slot;
    assign(slot, first);
    // As in the generated code, the end is computed again for each turn.
    const std::uint32_t top = jump_unless(binary(Op::less, read_slot(slot, type), scalar(end)));
    loops_.emplace_back();
    serial_loop(loop, counter + 1);
    std::ranges::for_each(loops_.back().continues, [&](std::uint32_t from) { land(from); });
    assign(slot,
           {type, {binary(Op::add, read_slot(slot, type), step != nullptr ? scalar(*step) : constant(1))}});
    close_loop(top);
  }

  // Inside a kernel it only gives a second name to an axis of the launch.
  void bound_loop(const Statement& loop) {
    const Expression* axis = loop.value.keyword("thread");
    const auto* tag = std::ranges::find(kThreadTags, axis != nullptr ? axis->string() : "");
    if (!in_kernel_ || tag == kThreadTags.end() || loop.value.argument(1) != nullptr)
      fail("this T.thread_binding is not modelled");
    symbols_.emplace_back(loop.targets[0].text,
                          Symbol{static_cast<std::uint32_t>(tag - kThreadTags.begin()), {kInt32}});
    statements(loop.body);
  }

  void close_loop(std::uint32_t top) {
    program_.instructions[jump()].target = top;
    land(top);
    std::ranges::for_each(loops_.back().breaks, [&](std::uint32_t from) { land(from); });
    loops_.pop_back();
  }

  void while_loop(const Statement& loop) {
    const std::uint32_t top = jump_unless(scalar(loop.value));
    loops_.emplace_back();
    statements(loop.body);
    std::ranges::for_each(loops_.back().continues, [&](std::uint32_t from) { land(from); });
    close_loop(top);
  }

  static bool is_parallel(const Statement& loop) {
    return loop.keyword == "for" && loop.value.text == "T.parallel" && loop.value.argument(1) == nullptr &&
           loop.targets.size() == 1;
  }

  // The compiler shares out no loop that writes only a thread's own storage.
  bool is_shared_out(const Statement& loop) const {
    if (!is_parallel(loop) || !program_.stage.tiles_pending || program_.stage.is_for_ascend ||
        first_parallel_slot_ != 0)
      return false;
    bool writes_own = false;
    bool writes_other = false;
    walk(loop.body, [&](const Statement& statement) {
      const Symbol* buffer = is_store(statement) ? find(statement.targets[0].text) : nullptr;
      if (buffer != nullptr) (buffer->is_local() ? writes_own : writes_other) = true;
      writes_other |= contains(statement.line, "T.atomic_");
    });
    return writes_other || !writes_own;
  }

  void parallel_loop(const Statement& outermost) {
    std::vector<const Statement*> nest{&outermost};
    while (nest.back()->body.size() == 1 && is_parallel(nest.back()->body[0]))
      nest.push_back(nest.back()->body.data());
    for (const Statement* loop : nest) next_.effects.push_back({0, scalar(argument(loop->value, 0))});
    first_parallel_slot_ = program_.slots;
    for (std::size_t i = 0; i < nest.size(); ++i)
      next_.effects[i].place =
          define(nest[i]->targets[0].text, {next_.nodes[next_.effects[i].value].type}).slot;
    // An update in place is safe in lockstep only if each iteration has an element of its own.
    walk(nest.back()->body, [&](const Statement& statement) {
      if (!is_store(statement)) return;
      const Expression& target = statement.targets[0];
      const auto is_own = [&](const Statement* loop) {
        return std::ranges::count(target.items, loop->targets[0].text, &Expression::text) > 0;
      };
      const Symbol* buffer = find(target.text);
      next_.one_at_a_time |= buffer == nullptr || buffer->is_local() ||
                             (mentions(statement.value, target.text) && !std::ranges::all_of(nest, is_own));
    });
    const std::uint32_t start = emit(Kind::parallel);
    loops_.emplace_back();
    statements(nest.back()->body);
    if (!loops_.back().breaks.empty()) fail("a parallel loop is left early");
    std::ranges::for_each(loops_.back().continues, [&](std::uint32_t from) { land(from); });
    loops_.pop_back();
    emit(Kind::exit);
    land(start);
    first_parallel_slot_ = 0;
  }

  // Returns how many of `rest` belong to the `if` that it starts with.
  std::size_t branch(Statements rest) {
    std::vector<std::uint32_t> ends;
    std::size_t count = 0;
    for (; count < rest.size() &&
           (count == 0 || rest[count].keyword == "elif" || rest[count].keyword == "else");
         ++count) {
      next_.line = rest[count].number;
      const std::uint32_t test =
          jump_unless(rest[count].keyword == "else" ? constant(1) : scalar(rest[count].value));
      statements(rest[count].body);
      ends.push_back(jump());
      land(test);
    }
    std::ranges::for_each(ends, [&](std::uint32_t from) { land(from); });
    return count;
  }

  // T.attr, T.where and the like: they govern their own body, or else all that follows them.
  void governed(const Expression& call, Statements body) {
    const std::string_view key = call.text == "T.attr" ? argument(call, 1).string() : "";
    if (key == "tl.assume") assume(argument(call, 0));
    if (key == "reduce_scope") reducer_ = &argument(argument(argument(call, 0), 0), 0);
    if (call.text != "T.where" && key != "resource_scope") return statements(body);
    const bool is_cube = !key.empty() && argument(call, 2).text == "0";
    const std::uint32_t test =
        jump_unless(key.empty() ? scalar(argument(call, 0))
                                : binary(is_cube ? Op::equal : Op::not_equal, thread(), constant(kCube)));
    const bool was_on_cube = std::exchange(on_cube_, on_cube_ || is_cube);
    const bool was_on_one_side = std::exchange(on_one_side_, on_one_side_ || !key.empty());
    statements(body);
    on_cube_ = was_on_cube;
    on_one_side_ = was_on_one_side;
    land(test);
  }

  void assume(const Expression& condition) {
    next_.condition = scalar(condition);
    emit(Kind::assume);
  }

  // Stores and calls

  void store(const Expression& target, const Expression& given) {
    if (given.text == "T.call_extern" && argument(given, 1).string().starts_with("tl::AllReduce"))
      return all_reduce(target, given);
    const Value computed = value(given);
    const Place where = place(target);
    const Value stored = cast(computed, where.pointers.pointee);
    // Until the cores are told apart, scalar work is the vector cores'.
    const bool is_vectors = program_.stage.is_for_ascend && !on_cube_ && !symbol(target.text).is_local();
    const NodeId core = is_vectors ? binary(Op::not_equal, thread(), constant(kCube)) : kNoNode;
    if (stored.lanes.size() != 1 && stored.lanes.size() != where.pointers.lanes.size())
      fail("a vector is stored to another number of elements");
    for (std::size_t i = 0; i < where.pointers.lanes.size(); ++i)
      next_.effects.push_back(
          {where.pointers[i], stored[i], both(core, where.inside.empty() ? kNoNode : where.inside[i])});
    next_.alignment = where.alignment;
    emit(Kind::store);
  }

  // It waits for other threads, so it is no node. Its first operand is where the result goes.
  void all_reduce(const Expression& target, const Expression& call) {
    const Value pointers = place(target).pointers;
    next_.operands.push_back({.nodes = pointers.lanes, .type = pointers.pointee, .is_pointer = true});
    intrinsic(call);
  }

  // T.tvm_thread_allreduce(1, value, condition, place, threads…) takes its operation from the T.attr around
  // it.
  void thread_allreduce(const Expression& call) {
    const bool is_plain = reducer_ != nullptr && reducer_->items.size() == 2 &&
                          std::ranges::count(reducer_->items, Expression::Kind::name, &Expression::kind) == 2;
    if (!is_plain || constant_of(scalar(argument(call, 0))) != 1 ||
        argument(call, 3).kind != Expression::Kind::subscript || first_parallel_slot_ != 0)
      fail("this T.tvm_thread_allreduce is not modelled");
    next_.parameters = {reducer_->text == "+"       ? "Sum"
                        : reducer_->text == "T.max" ? "Max"
                        : reducer_->text == "T.min" ? "Min"
                                                    : ""};
    const Value pointers = place(call.items[3]).pointers;
    next_.operands.push_back({.nodes = pointers.lanes, .type = pointers.pointee, .is_pointer = true});
    for (std::size_t i = 1; call.argument(i) != nullptr; ++i) {
      if (i != 3) next_.operands.push_back(operand(call.items[i]));
    }
    next_.routine = "tvm_thread_allreduce";
    next_.intrinsic = find_intrinsic(next_.routine, program_.stage);
    if (next_.intrinsic == nullptr) fail("{} is not modelled", next_.routine);
    emit(Kind::call);
  }

  void intrinsic(const Expression& call) {
    const bool is_extern = call.text == "T.call_extern";
    std::string_view name = call.text.substr(call.text.find('.') + 1);
    std::size_t first = 0;
    if (is_extern || call.text == "T.call_packed" ||
        (name.starts_with("ascend_") && call.argument(0) != nullptr && contains(call.items[0].text, "<"))) {
      first = is_extern ? 2 : 1;
      name_routine(argument(call, first - 1).string(), next_);
      if (!name.starts_with("ascend_")) name = next_.routine;
    } else {
      next_.routine = name;
    }
    next_.intrinsic = find_intrinsic(name, program_.stage);
    if (next_.intrinsic == nullptr) {
      if (!value_of_call(call)) fail("{} is not modelled", name);
      emit(Kind::bind);
      return;
    }
    if (next_.intrinsic->run == nullptr) {
      next_ = {.line = next_.line, .nodes = std::move(next_.nodes)};
      return;
    }
    if (first_parallel_slot_ != 0) fail("{} is inside a parallel loop", name);
    for (const Expression& item : std::span(call.items).subspan(first)) {
      Operand given =
          name == "reduce" && item.kind == Expression::Kind::subscript ? sliced_region(item) : operand(item);
      // In `adds(to, from, buffer, index, count)`, the code generator counts the index from the buffer's
      // start.
      if (name.starts_with("ascend_") && name.ends_with('s') && call.items.size() == 5 &&
          &item == &call.items[2] && given.extent != kNoNode)
        given.nodes = {scalar(argument(item, 1))};
      // InjectTmpBuffer adds scratch space, which says nothing of what is computed.
      const bool is_scratch = program_.stage.is_for_ascend && given.text.starts_with("tmp_ub") &&
                              given.access == 1 && given.type.bits == 8;
      if (!is_scratch) next_.operands.push_back(std::move(given));
    }
    next_.is_on_one_side = on_one_side_;
    emit(Kind::call);
  }

  void action(const Expression& call) {
    const std::string_view name = call.text;
    if (name == "T.evaluate") {
      const Expression& inner = argument(call, 0);
      if (inner.kind == Expression::Kind::call) action(inner);
    } else if (name == "T.func_attr" || name == "T.block_attr" || name == "T.sblock_attr") {
      attributes(argument(call, 0));
    } else if (name == "T.assume") {
      assume(argument(call, 0));
    } else if (name == "T.loop_break" || name == "T.break_loop" || name == "break" ||
               name == "T.continue_loop" || name == "continue") {
      if (loops_.empty()) fail("{} is outside any loop", name);
      const std::uint32_t from = jump();
      (contains(name, "break") ? loops_.back().breaks : loops_.back().continues).push_back(from);
    } else if (name == "T.tvm_thread_allreduce") {
      thread_allreduce(call);
    } else if (name == "T.thread_return") {
      emit(Kind::exit);
    } else if (name == "T.ascend_reinterpretcast") {
      assign(symbol(argument(argument(call, 0), 1).text).slot, value(argument(call, 1)));
    } else if (name.starts_with("Module.")) {
      call_kernel(call);
    } else if (type_named(name.substr(name.find('.') + 1))) {
      value(call);
    } else if (call.kind != Expression::Kind::call) {
      fail("{} is not a statement", name);
    } else {
      intrinsic(call);
    }
  }

  void simple_statement(const Statement& statement) {
    const Expression& given = statement.value;
    if (given.text == "T.launch_thread") {
      const std::uint32_t slot = axes_.at(&statement);
      const Expression& variable = statement.targets.empty() ? given.items[0] : statement.targets[0];
      symbols_.emplace_back(variable.text, Symbol{slot, {kInt32}});
    } else if (given.text == "T.LetStmt" && given.keyword("var") != nullptr) {
      bind(given.keyword("var")->text, value(argument(given, 0)));
    } else if (is_store(statement)) {
      store(statement.targets[0], given);
    } else if (statement.targets.size() > 1) {
      for (std::size_t i = 0; i < statement.targets.size(); ++i)
        definition(statement.targets[i].text, argument(given, i));
    } else if (!statement.targets.empty()) {
      definition(statement.targets[0].text, given);
    } else if (given.text != "T.block" && given.text != "T.sblock") {
      action(given);
    }
  }

  void statements(Statements all) {
    if (++nesting_ > kDeepestNesting) fail("statements are nested too deeply");
    const std::size_t outer = symbols_.size();
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Statement& statement = all[i];
      const std::string_view callee = statement.value.text;
      const bool has_body = statement.keyword == "with";
      const std::size_t before = symbols_.size();
      next_.line = statement.number;
      if (here() > kMostInstructions) fail("the kernel is too long");
      if (callee == "T.launch_thread" && !in_kernel_) {
        kernel(has_body ? all.subspan(i, 1) : all.subspan(i));
        if (!has_body) break;
      } else if (callee == "T.attr" || callee == "T.where") {
        if (has_body || callee == "T.where" || argument(statement.value, 1).string() == "resource_scope") {
          governed(statement.value, has_body ? statement.body : all.subspan(i + 1));
          if (!has_body) break;
        } else {
          governed(statement.value, {});
        }
      } else if (statement.keyword == "if") {
        i += branch(all.subspan(i)) - 1;
      } else if (statement.keyword == "while") {
        while_loop(statement);
      } else if (statement.keyword == "for") {
        is_shared_out(statement) ? parallel_loop(statement) : serial_loop(statement, 0);
      } else if (statement.keyword.empty() || has_body) {
        simple_statement(statement);
        statements(statement.body);
      } else {
        fail("`{}` is out of place", statement.keyword);
      }
      if (!statement.keyword.empty()) symbols_.resize(before);
    }
    symbols_.resize(outer);
    --nesting_;
  }

  Statements kernels_;
  int nesting_ = 0;
  bool in_kernel_ = false;
  bool on_cube_ = false;
  bool on_one_side_ = false;
  const Expression* reducer_ = nullptr;  // the body of the last T.comm_reducer
  std::vector<Loop> loops_;
  std::map<const Statement*, std::uint32_t> axes_;
};

}  // namespace

FlatProgram compile(std::string_view text, const LoweringStage& stage, std::string_view host) {
  const std::vector<Statement> functions = parse_functions(text);
  const std::vector<Statement> with_host = parse_functions(host);
  std::vector<const Statement*> entries;
  for (const Statement& function : host.empty() ? functions : with_host) {
    const bool is_kernel = !function.body.empty() && contains(function.body[0].line, "is_global_func");
    if (!is_kernel) entries.push_back(&function);
  }
  if (entries.size() != 1) fail("the module has {}", count_of(entries.size(), "entry point"));
  FlatProgram program{stage};
  Compiler(program, functions).host(*entries[0]);
  program.integers_steer = integers_steer(program);
  program.keeps_nan = contains(text, "nan_propagate=T.bool(True)");
  return program;
}

}  // namespace kw::tir::values
