// The statements of printed TIR.
#include "ascend/front/tir.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "ascend/front/tir_expressions.h"
#include "base/error.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

using Statements = std::span<const tir::Statement>;

// `none` where InferAllocScope may yet decide otherwise.
Memory memory_of_scope(std::string_view scope) {
  if (scope == "shared" || scope == "shared.ub") return Memory::ub;
  if (scope == "shared.l1") return Memory::l1;
  if (scope == "wmma.matrix_a") return Memory::l0a;
  if (scope == "wmma.matrix_b") return Memory::l0b;
  if (scope == "wmma.accumulator") return Memory::l0c;
  if (scope == "shared.dyn" || scope == "local.fragment") return Memory::none;
  return Memory::local;
}

struct Name {
  std::string_view text;
  Place place;
};

class TirReader : public TirExpressions {
 public:
  using TirExpressions::TirExpressions;

  void function(const tir::Statement& given) {
    function_ = {.is_planned = false};
    operators_.clear();
    used_slots_.clear();
    copies_.clear();
    memories_.clear();
    undecided_.clear();
    has_sides_ = false;
    thread_slot_.reset();

    const std::size_t scope = open_scope();
    const Place place = enter(given);
    function_.place = place;
    function_.name = given.value.text;
    Node* body = make(Kind::block, place);
    for (const tir::Expression& declared : given.targets) parameter(declared, body);
    adopt(body, suite(given));
    close_scope(scope);

    function_.body = body;
    // With `threads=2` the kernel is written for one Vector core, and AscendVidReduction splits it.
    if (thread_slot_ && !used_slots_.contains(*thread_slot_)) function_.vector_cores = 1;
    infer_memories();
    infer_pending_passes();
    unit_.functions.push_back(function_);
  }

 private:
  Place enter(const tir::Statement& statement) {
    statement_ = &statement;
    return {statement.number, statement.column};
  }

  void parameter(const tir::Expression& given, Node* body) {
    const Place place = place_of(given);
    Node* node = declare(given.text, place);
    const Node* annotation = raw_call(given.items.at(0));
    node->type = annotation->type;
    node->type.is_pointer = annotation->type.bits == 0;
    function_.parameters.push_back(node);
    if (annotation->text != "Buffer") return;
    const Node* self = variable(node->text, place);
    adopt(body, make(Kind::assign, place, {self, buffer(annotation, node->text, 0, self)}));
  }

  // Every way to make a buffer becomes T.buffer(name, shape, data).
  const Node* buffer(const Node* call, std::string_view name, std::size_t shape_position, const Node* data) {
    const Node* shape = argument(call, shape_position, "shape");
    const Node* dtype = argument(call, shape_position + 1, "dtype");
    const Node* scope = argument(call, call->text == "allocate" ? 2 : SIZE_MAX, "scope");
    if (shape == nullptr || shape->kind != Kind::list) fail_at(call->place, "this buffer has no shape");
    Node* node = make(Kind::call, call->place, {word(name, call->place), shape, data});
    node->qualifier = "T";
    node->text = "buffer";
    node->type = scalar_type(dtype == nullptr ? "float32" : dtype->text == "int4" ? "int4b" : dtype->text);
    node->type.memory = memory_of_scope(scope != nullptr ? scope->text : "");
    if (node->type.memory == Memory::none) undecided_.emplace_back(node, scope->text == "shared.dyn");
    if (const Node* strides = argument(call, SIZE_MAX, "strides")) adopt(node, strides);
    return node;
  }

  void infer_memories() {
    for (const auto& [source, destination] : copies_) {
      const auto found = memories_.find(destination);
      if (found != memories_.end() && (found->second == Memory::l0a || found->second == Memory::l0b))
        memories_.emplace(source, Memory::l1);
    }
    for (const auto& [node, is_shared] : undecided_) {
      const auto found = memories_.find(node->children[0]->text);
      const bool is_early = operators_.contains("ascend_copy");
      const Memory fallback = !is_shared ? Memory::l0c : is_early ? Memory::ub : Memory::l1;
      node->type.memory = found != memories_.end() ? found->second : fallback;
    }
  }

  // Printed TIR does not say which switches are on. Early TIR with no synchronisation at all is
  // taken to be waiting for the passes that add it.
  void infer_pending_passes() {
    const auto uses = [&](std::string_view part) {
      return std::ranges::any_of(operators_, [&](const std::string& name) { return contains(name, part); });
    };
    function_.pending.core_sync = !function_.is_planned && !uses("set_flag") && !uses("barrier");
    function_.pending.cross_core_sync = !function_.is_planned && !has_sides_ && !uses("cross_flag");
  }

  const Node* suite(const tir::Statement& header) {
    const std::size_t scope = open_scope();
    const Node* block = lines(header.body, {header.number, header.column});
    close_scope(scope);
    return block;
  }

  const Node* lines(Statements rest, Place place) {
    const Nesting nesting(*this, place);
    Node* block = make(Kind::block, place);
    while (!rest.empty()) adopt(block, statement(rest));
    return block;
  }

  // Takes one statement off `rest`, and with it those that belong to it.
  const Node* statement(Statements& rest) {
    const tir::Statement& given = rest.front();
    const Place place = enter(given);
    if (given.keyword == "if") return branch(rest);
    rest = rest.subspan(1);
    if (given.keyword == "for") return loops(given, place);
    if (given.keyword == "with") return with(given, place);
    if (given.keyword == "while") {
      const Node* nothing = make(Kind::block, place);
      const Node* condition = expression(given.value);
      return make(Kind::loop, place, {nothing, condition, nothing, suite(given)});
    }
    if (!given.keyword.empty()) fail_at(place, fmt::format("`{}` is out of place", given.keyword));
    const std::string_view callee = given.value.text;
    if (callee == "T.func_attr" || callee == "T.block_attr") return attributes(raw_call(given.value));
    if (callee == "T.attr") {
      // Without `with`, it covers all that follows.
      const Node* call = raw_call(given.value);
      return call->children.size() == 3 && call->children[1]->text == "resource_scope"
                 ? on_side(call, lines(std::exchange(rest, {}), place))
                 : make(Kind::block, place);
    }
    if (given.targets.empty()) return expression(given.value);
    if (given.targets[0].kind == tir::Expression::Kind::name) return definitions(given, place);
    return make(Kind::assign, place, {expression(given.targets[0]), expression(given.value)});
  }

  static void read_integers(const Node* dictionary, NamedIntegers& into) {
    if (dictionary == nullptr) return;
    for (const Node* entry : dictionary->children)
      if (entry->kind == Kind::keyword && entry->children[0]->kind == Kind::integer)
        into[entry->text] = entry->children[0]->number;
  }

  const Node* attributes(const Node* call) {
    const Node* all = argument(call, 0);
    if (all == nullptr) return make(Kind::block, call->place);
    read_integers(argument(all, SIZE_MAX, "address_map"), function_.addresses);
    read_integers(argument(all, SIZE_MAX, "tl.local_var_init"), function_.first_values);
    function_.is_planned |= argument(all, SIZE_MAX, "size_map") != nullptr;
    if (const Node* ratio = argument(all, SIZE_MAX, "npu_cv_ratio");
        ratio != nullptr && ratio->text == "cv_1_1")
      function_.vector_cores = 1;
    return make(Kind::block, call->place);
  }

  const Node* on_side(const Node* call, const Node* body) {
    has_sides_ = true;
    const Builtin side = call->children[2]->number == 0 ? Builtin::is_cube : Builtin::is_vector;
    return make(Kind::branch, call->place,
                {builtin(side, call->place), body, make(Kind::block, call->place)});
  }

  const Node* branch(Statements& rest) {
    const tir::Statement& given = rest.front();
    rest = rest.subspan(1);
    const Place place = enter(given);
    const Nesting nesting(*this, place);
    if (given.keyword == "else") return suite(given);
    const Node* condition = expression(given.value);
    const Node* then = suite(given);
    const bool goes_on = !rest.empty() && (rest.front().keyword == "else" || rest.front().keyword == "elif");
    return make(Kind::branch, place, {condition, then, goes_on ? branch(rest) : make(Kind::block, place)});
  }

  Name name_of(const tir::Expression& given) const { return {.text = given.text, .place = place_of(given)}; }

  const Node* loops(const tir::Statement& given, Place place) {
    std::vector<Name> counters;
    for (const tir::Expression& counter : given.targets) counters.push_back(name_of(counter));
    const bool is_call = given.value.text != "range";
    const Node* range = is_call ? raw_call(given.value)
                                : expression({tir::Expression::Kind::operation, ",", given.value.items});
    std::vector<const Node*> limits = range->children;
    std::erase_if(limits, [](const Node* limit) { return limit->kind == Kind::keyword; });
    const bool has_start = counters.size() == 1 && limits.size() == 2 && range->text != "grid";
    if (!has_start && limits.size() != counters.size()) fail_at(place, "this loop's range is not understood");

    const std::size_t scope = open_scope();
    std::vector<Node*> declarations;
    std::vector<const Node*> uses;
    for (const Name& counter : counters) {
      declarations.push_back(declare(counter.text, counter.place));
      adopt(declarations.back(), has_start ? limits[0] : integer(0, place));
      uses.push_back(variable(counter.text, counter.place));
    }
    const Node* body = suite(given);
    close_scope(scope);
    for (std::size_t i = counters.size(); i-- > 0;) {
      const Node* end = has_start ? limits[1] : limits[i];
      const bool is_elementwise = is_call && range->text == "parallel" && !has_start;
      Node* step = make(Kind::assign, place, {uses[i], integer(1, place)});
      step->op = Op::add;
      Node* loop = is_elementwise ? make(Kind::parallel, place, {end, body})
                                  : make(Kind::loop, place,
                                         {declarations[i], binary(Op::less, uses[i], end), step, body});
      loop->text = declarations[i]->text;
      loop->number = declarations[i]->number;
      body = loop;
    }
    return body;
  }

  const Node* with(const tir::Statement& given, Place place) {
    const Node* call = raw_call(given.value);
    const std::size_t scope = open_scope();
    Node* block = make(Kind::block, place);
    if (!given.targets.empty()) {
      const Name name = name_of(given.targets[0]);
      adopt(block, call->text == "LetStmt" && !call->children.empty() ? bind(name, call->children[0])
                                                                      : define(name, call));
    } else if (const Node* target = argument(call, SIZE_MAX, "var");
               target != nullptr && call->text == "LetStmt") {
      std::erase_if(function_.parameters,
                    [&](const Node* parameter) { return parameter->number == target->number; });
      adopt(block, make(Kind::assign, place, {target, call->children[0]}));
    } else if (call->text != "block" && call->text != "attr") {
      adopt(block, opaque(fmt::format("`with T.{}`", call->text), place));
    }
    const Node* body = suite(given);
    close_scope(scope);
    const bool is_side =
        call->text == "attr" && call->children.size() == 3 && call->children[1]->text == "resource_scope";
    adopt(block, is_side ? on_side(call, body) : body);
    return block;
  }

  const Node* definitions(const tir::Statement& given, Place place) {
    Node* block = make(Kind::block, place);
    const auto values = given.targets.size() == 1 ? std::span(&given.value, 1) : std::span(given.value.items);
    if (values.size() != given.targets.size()) fail_at(place, "the names and the values differ in number");
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Name target = name_of(given.targets[i]);
      adopt(block, is_definition(values[i]) ? define(target, raw_call(values[i]))
                                            : bind(target, expression(values[i])));
    }
    return block;
  }

  static bool is_definition(const tir::Expression& call) {
    if (call.kind != tir::Expression::Kind::call || !call.text.starts_with("T.")) return false;
    const std::string_view callee = call.text.substr(2);
    for (const char* name :
         {"handle", "launch_thread", "allocate", "alloc_buffer", "decl_buffer", "Buffer", "match_buffer"})
      if (callee == name) return true;
    return scalar_type(callee).bits != 0 && call.argument(0) == nullptr;
  }

  const Node* bind(const Name& name, const Node* value) {
    Node* node = declare(name.text, name.place);
    adopt(node, value);
    return node;
  }

  const Node* define(const Name& name, const Node* call) {
    if (call->text == "launch_thread") return thread(name, call);
    if (call->text == "handle") return declare(name.text, name.place);
    if (call->type.bits != 0) {
      // Before the launch, this is a symbolic dimension. After it, a LetStmt will give the value.
      Node* node = declare(name.text, name.place);
      if (function_.is_kernel) return node;
      node->type = scalar_type("int64");
      function_.parameters.push_back(node);
      return make(Kind::block, name.place);
    }
    const Node* data = argument(call, SIZE_MAX, "data");
    const bool is_match = call->text == "match_buffer";
    const Node* source = is_match ? argument(call, 0) : data;
    const bool makes_data =
        data != nullptr && data->kind == Kind::variable && call->text.ends_with("_buffer");
    const Node* made = buffer(call, makes_data ? data->text : name.text, is_match ? 1 : 0,
                              source != nullptr ? source : integer(0, name.place));
    return bind(name, makes_data ? make(Kind::assign, name.place, {data, made}) : made);
  }

  const Node* thread(const Name& name, const Node* call) {
    if (call->children.size() != 2) fail_at(call->place, "T.launch_thread takes a tag and an extent");
    const Node* extent = call->children[1];
    if (call->children[0]->text == "blockIdx.x") {
      function_.is_kernel = true;
      const Node* launch = make(Kind::launch, call->place, {extent});
      return make(Kind::block, call->place, {launch, bind(name, builtin(Builtin::block, call->place))});
    }
    if (call->children[0]->text == "threadIdx.x") thread_slot_ = function_.slots;
    if (extent->kind == Kind::integer && extent->number == 1) function_.vector_cores = 1;
    return bind(name, builtin(Builtin::sub_block, call->place));
  }

  std::vector<std::pair<Node*, bool>> undecided_;  // buffers, and whether they are `shared.dyn`
  std::optional<std::int64_t> thread_slot_;
  bool has_sides_ = false;
};

}  // namespace

void read_tir(std::string_view text, TranslationUnit& unit) {
  std::vector<tir::Statement> functions;
  try {
    functions = tir::parse_functions(text);
  } catch (const Error& error) {
    fail("{}:{}", unit.files[0].name, error.what());
  }
  TirReader reader(unit);
  for (const tir::Statement& function : functions) reader.function(function);
}

}  // namespace kw::ascend
