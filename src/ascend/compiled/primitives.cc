// Carries out the calls that semantic/ascend/include/kernwright/primitives.h declares.
#include <fmt/core.h>

#include "ascend/compiled/interpreter.h"
#include "ascend/operations/sync.h"

namespace kw::ascend {
namespace {

using bytecode::address_in;

static_assert(kw_::kFix == static_cast<int>(Pipe::fix) && kw_::kAllPipes == static_cast<int>(Pipe::all));
static_assert(kw_::kUb == static_cast<int>(Memory::ub) && kw_::kUnwatched == static_cast<int>(Memory::local));

// A kernel can cast any number to a pipe or a position.
Pipe pipe_of(Scalar number) {
  return number.constant >= 0 && number.constant <= kw_::kFix ? static_cast<Pipe>(number.constant)
                                                              : Pipe::all;
}
Memory memory_of(Scalar number) { return static_cast<Memory>(number.constant & kw_::kUnwatched); }
int bits_of(Scalar number) { return static_cast<int>(number.constant & 0xFFF); }

Scalar start_of(BufferId buffer, std::int64_t address) {
  return {address_in(bytecode::kFirstBufferRegion + buffer, address)};
}

Call call_at(Machine& machine, const Node& site) {
  static constexpr Operation kNone{};
  return {machine, kNone, site, {}};
}

}  // namespace

Amount Interpreter::amount(Scalar value) {
  note_needed(value);
  return machine_.amount(Value::of(value));
}

std::optional<std::int64_t> Interpreter::settled(Scalar value) {
  if (value.is_known()) return value.constant;
  const Amount most = amount(value);
  return most.is_exact ? most.most : machine_.settle(Value::of(value), site(Node::Kind::branch));
}

void Interpreter::unknown_call(const bytecode::Routine& routine) {
  ledger_.lose_track();
  machine_.not_understood(site(Node::Kind::call, routine.name), fmt::format("the call to `{}`", routine.name),
                          "it has no body here, so what it reads, writes and orders is unknown", true);
}

// (owner, memory, address, bytes, index)
Scalar Interpreter::make_buffer(Arguments given) {
  const Memory memory = memory_of(given[1]);
  const Amount address = amount(given[2]);
  const Amount bytes = amount(given[3]);
  const std::string name = name_at(given[0]);
  if (!bytes.is_exact)
    analysis_.faults.skip(fmt::format("the size of `{}`", name), "it depends on a value that is not known",
                          site().place);
  const bool is_placed = address.is_exact && bytes.is_exact;
  const BufferId buffer =
      analysis_.place_buffer(site(), name, memory, is_placed ? std::optional(address.most) : std::nullopt,
                             bytes.is_exact ? std::optional(bytes.most) : std::nullopt,
                             is_placed ? 0 : given[0].constant + given[4].constant);
  return start_of(buffer, analysis_.buffer(buffer).begin);
}

// (start, bits, elements)
void Interpreter::declare_tensor(Arguments given) {
  const Value view = view_of(given[0], bits_of(given[1]));
  if (!view.is_view() || analysis_.buffer(view.buffer).memory != Memory::gm) return;
  analysis_.set_element_bits(view.buffer, view.bits);
  if (!view.scalar.is_known() || !given[2].is_known() || given[2].constant <= 0) return;
  std::int64_t& declared = analysis_.buffer(view.buffer).bytes_declared;
  declared = std::max(declared, view.scalar.constant + Extent::elements(view, given[2].constant).length.most);
}

void Interpreter::issue(Pipe pipe, Scalar scalar) {
  const Node& here = site();
  machine_.start_call(mix(here.id, machine_.terms().hash(scalar)));
  machine_.issue(Instruction::Kind::work, pipe, here);
  ledger_.start_instruction(pipe);
  formula_.reset();
}

// (rule, type, source type, scalar, step)
void Interpreter::start_formula(Arguments given) {
  if (!given[3].is_known() || !given[4].is_known()) return;
  formula_ = {.rule = static_cast<kw_::Rule>(given[0].constant),
              .type = static_cast<int>(given[1].constant),
              .source_type = static_cast<int>(given[2].constant),
              .scalar = std::bit_cast<double>(given[3].constant),
              .step = std::bit_cast<double>(given[4].constant)};
}

void Interpreter::add_to_formula(const Value& view, bool writes, const Extent& extent) {
  if (!formula_) return;
  const bool is_plain = view.is_view() && view.scalar.is_known() && extent.length.is_exact &&
                        extent.length.most > 0 && extent.runs.is(1);
  if (is_plain && writes) machine_.note_formula(view, extent.length.most, std::move(*formula_));
  if (!is_plain || writes || !machine_.add_source(*formula_, view, extent.length.most)) formula_.reset();
}

// (start, use, bits, length, stride, runs)
void Interpreter::touch(Arguments given) {
  const auto use = static_cast<int>(given[1].constant);
  const Value view = view_of(given[0], bits_of(given[2]));
  Extent extent{amount(given[3]), amount(given[4]), amount(given[5])};
  if (extent.length.is(0) || extent.runs.is(0)) return;
  if ((use & kw_::kSomewhere) != 0) {
    extent.length.is_exact = false;
    extent.is_estimate = true;
  }
  note_needed(given[0]);
  machine_.add_to_history(machine_.terms().hash(given[0]));
  const Node& here = site();
  ledger_.touch(view, use, extent, here);
  call_at(machine_, here)
      .touch(view, (use & kw_::kWrite) != 0 ? Use::write : Use::read, extent,
             (use & kw_::kAnyElement) != 0 ? Alignment::element : Alignment::of_memory);
  add_to_formula(view, (use & kw_::kWrite) != 0, extent);
}

// (fault, queue, count)
void Interpreter::queue_fault(Arguments given) {
  const auto fault = static_cast<kw_::QueueFault>(given[0].constant);
  ledger_.queue_fault(fault, name_at(given[1]), given[2].constant, site());
  if (fault != kw_::kFreedTwice && fault != kw_::kPoolTooSmall) machine_.stop();
}

Interpreter::Primitive Interpreter::primitive_named(std::string_view name) {
  using I = Interpreter;
  const auto nothing = [](I&, Arguments) { return Scalar{}; };
  // clang-format off
  static const std::map<std::string_view, Primitive> all{
      {"kw_block", [](I& i, Arguments) { return Scalar{i.machine_.block()}; }},
      {"kw_blocks", [](I& i, Arguments) { return Scalar{i.analysis_.blocks.value_or(1)}; }},
      {"kw_sub_block", [](I& i, Arguments) { return Scalar{std::max(i.machine_.core() - 1, 0)}; }},
      {"kw_vector_cores", [](I& i, Arguments) { return Scalar{i.analysis_.kernel->vector_cores}; }},
      {"kw_tiling_key_is", [](I& i, Arguments a) {
         const Scalar key = i.entry_.tiling_key ? Scalar{*i.entry_.tiling_key}
                                                : i.setting("tiling_key", {.kind = bytecode::DataType::Kind::unsigned_integer, .bytes = 8});
         return i.machine_.terms().apply(Op::equal, key, a[0]);
       }},
      {"kw_task_type", nothing},
      {"printf", nothing},
      {"kw_parameter", [](I& i, Arguments a) {
         if (const auto offset = i.private_offset(a[0], 0); offset && i.frames_.size() == 1) i.take_parameter(*offset, a[1].constant);
         return Scalar{};
       }},
      {"kw_read_tiling", [](I& i, Arguments a) { return i.read_tiling(a[0], a[1], a[2].constant), Scalar{}; }},

      {"kw_memory", [](I&, Arguments a) { return start_of(Analysis::whole(memory_of(a[0])), 0); }},
      {"kw_buffer", [](I& i, Arguments a) { return i.make_buffer(a); }},
      {"kw_capacity", [](I& i, Arguments a) { return Scalar{i.analysis_.capacity(memory_of(a[0]))}; }},
      {"kw_is_private", [](I&, Arguments a) { return Scalar{bytecode::region_of(a[0].constant) == bytecode::kPrivateRegion ? 1 : 0}; }},
      {"kw_is_workspace", [](I& i, Arguments a) {
         // CANN passes it just before the tiling record.
         const Value view = i.view_of(a[0], 8);
         const std::vector<bytecode::Member>& all = i.kernel_.parameters;
         const bool is_it = i.code_.reads_tiling && view.is_view() && all.size() > 2 &&
                            i.analysis_.buffer(view.buffer).name == all[all.size() - 2].name;
         return Scalar{is_it && i.analysis_.options.records.contains(all.back().name) ? 1 : 0};
       }},
      {"kw_tensor", [](I& i, Arguments a) { return i.declare_tensor(a), Scalar{}; }},
      {"kw_hold", [](I& i, Arguments a) {
         i.ledger_.hold(i.view_of(a[0], 8).buffer, static_cast<kw_::Holder>(a[1].constant), pipe_of(a[2]), i.site());
         return Scalar{};
       }},
      {"kw_queue_fault", [](I& i, Arguments a) { return i.queue_fault(a), Scalar{}; }},

      {"kw_issue", [](I& i, Arguments a) { return i.issue(pipe_of(a[0]), a[1]), Scalar{}; }},
      {"kw_touch", [](I& i, Arguments a) { return i.touch(a), Scalar{}; }},
      {"kw_formula", [](I& i, Arguments a) { return i.start_formula(a), Scalar{}; }},
      {"kw_whole_blocks", [](I& i, Arguments a) {
         if (const Value view = i.view_of(a[0], bits_of(a[1])); view.is_view()) i.machine_.check_whole_blocks(view, Value::of(a[2]), i.site());
         return Scalar{};
       }},
      {"kw_copied", [](I& i, Arguments a) {
         i.machine_.note_copy(i.view_of(a[0], 8), i.amount(a[1]), i.view_of(a[2], 8), {i.amount(a[3]), i.amount(a[4]), i.amount(a[5])});
         return Scalar{};
       }},
      {"kw_atomic", [](I& i, Arguments a) { return i.machine_.registers.atomic = a[0].constant != 0, Scalar{}; }},
      {"kw_unit_flag", [](I& i, Arguments a) { return i.machine_.registers.unit_flag = a[0].constant != 0, Scalar{}; }},

      {"kw_event", [](I& i, Arguments a) {
         Call call = call_at(i.machine_, i.site());
         const auto id = i.settled(a[3]);
         id ? issue_event(call, a[0].constant != 0, pipe_of(a[1]), pipe_of(a[2]), *id) : call.give_up(true);
         return Scalar{};
       }},
      {"kw_barrier", [](I& i, Arguments a) {
         Call call = call_at(i.machine_, i.site());
         return issue_barrier(call, pipe_of(a[0])), Scalar{};
       }},
      {"kw_flag", [](I& i, Arguments a) {
         Call call = call_at(i.machine_, i.site());
         const auto mode = i.settled(a[1]);
         const auto id = i.settled(a[3]);
         mode && id ? issue_cross_flag(call, a[0].constant != 0, *mode, pipe_of(a[2]), *id) : call.give_up(true);
         return Scalar{};
       }},
      {"kw_sync_all", [](I& i, Arguments a) {
         Call call = call_at(i.machine_, i.site());
         return issue_sync_all(call, a[0].constant == 0, true), Scalar{};
       }},

      {"kw_datum", [](I& i, Arguments a) {
         return i.machine_.datum({a[0].is_known() ? limited(a[0].constant) : -kHuge, i.amount(a[1]).most});
       }},
      {"kw_may_write", [](I& i, Arguments a) { return i.ledger_.may_have_written(i.view_of(a[0], 8)), Scalar{}; }},
      {"kw_unmodelled", [](I& i, Arguments a) {
         i.machine_.not_understood(i.site(), fmt::format("the call to {}", name_of(i.site())),
                                   "what it reads, writes and orders is not modelled", a[0].constant != 0);
         return Scalar{};
       }},
  };
  // clang-format on
  const auto found = all.find(name);
  return found == all.end() ? nullptr : found->second;
}

}  // namespace kw::ascend
