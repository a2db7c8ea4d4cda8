// Runs a kernel's bytecode for one core. The stand-in headers turn each call of the API into primitives, and
// those drive the same Machine as TileLang's output does.
//
// Whatever library code does is put down to a site: the user's call that led there, with the calls that led
// to that.
#pragma once

#include <unordered_set>

#include "ascend/compiled/compiled.h"
#include "ascend/compiled/ledger.h"
#include "ascend/compiled/numbers.h"
#include "ascend/compiled/private_memory.h"

namespace kw::ascend {

class Interpreter {
 public:
  Interpreter(Machine& machine, const Procedure& kernel);

  void run();

 private:
  using Arguments = std::span<const Scalar>;
  using Primitive = Scalar (*)(Interpreter&, Arguments);

  struct OpenLoop {
    int guesses = 0;
    std::int64_t rounds = 0;
  };

  struct Frame {
    const bytecode::Routine* routine;
    const Node* call;  // the user's latest, or null in the kernel itself
    std::size_t registers;
    std::int64_t memory;
    std::size_t loops;
    const bytecode::Step* next;
  };

  // interpreter.cc
  void execute(const bytecode::Step& step);
  Scalar get(bytecode::Operand operand) const {
    return operand < 0 ? Scalar{module_.constants[~operand]} : registers_[frames_.back().registers + operand];
  }
  Scalar& result_of(const bytecode::Step& step) { return registers_[frames_.back().registers + step.result]; }
  void gather(const bytecode::Step& step);
  void enter(const bytecode::Routine& routine, const Node* call);
  void call(const bytecode::Step& step);
  void leave(const bytecode::Step& step);
  void branch(const bytecode::Step& step);
  void select(const bytecode::Step& step);
  void mark_loop(const bytecode::Step& step);
  void close_loops(std::size_t count);
  Scalar load(Scalar address, int bits, bool is_real);
  void store(Scalar address, int bits, Scalar value);
  void transfer(const bytecode::Step& step);
  // Where an address is in the core's own memory, if it is there. Stops the core if that is all that is
  // known.
  std::optional<std::int64_t> private_offset(Scalar address, std::int64_t bytes);
  Value view_of(Scalar address, int bits) const;
  Scalar not_followed();
  const Node& site(Node::Kind kind = Node::Kind::index, std::string_view text = {});
  void stop(std::string_view what, std::string why);

  // parameters.cc
  void take_parameter(std::int64_t offset, std::size_t index);
  Scalar holding(std::string_view image);
  Scalar list_of(Scalar tensor, const std::vector<std::int64_t>& shape);
  Scalar pointer_parameter(const bytecode::Member& parameter);
  std::optional<std::uint32_t> record_behind(const bytecode::Member& parameter) const;
  void read_tiling(Scalar to, Scalar from, std::int64_t bytes);
  void fill(std::int64_t offset, std::uint32_t type, const std::string& name);
  Scalar setting(const std::string& name, const bytecode::DataType& type);
  // Something rests on `value`, so the settings that it lacks are worth asking for.
  void note_needed(Scalar value);
  // The variable that holds a byte of the core's own memory, and where it starts.
  std::pair<const bytecode::Member*, std::int64_t> variable_at(Scalar address) const;
  std::string name_at(Scalar address) const;

  // primitives.cc
  static Primitive primitive_named(std::string_view name);
  void unknown_call(const bytecode::Routine& routine);
  Amount amount(Scalar value);
  std::optional<std::int64_t> settled(Scalar value);
  Scalar make_buffer(Arguments arguments);
  void declare_tensor(Arguments arguments);
  void issue(Pipe pipe, Scalar scalar);
  void touch(Arguments arguments);
  void start_formula(Arguments arguments);
  void add_to_formula(const Value& view, bool writes, const Extent& extent);
  void queue_fault(Arguments arguments);

  Machine& machine_;
  Analysis& analysis_;
  const CompiledKernels::Entry& entry_;
  const Code& code_;
  const bytecode::Module& module_;
  const bytecode::Kernel& kernel_;
  Numbers numbers_;
  PrivateMemory memory_;
  Ledger ledger_;

  std::vector<Frame> frames_;
  std::vector<Scalar> registers_;
  std::vector<Scalar> arguments_;  // of the call or the return in hand
  std::vector<OpenLoop> loops_;
  std::vector<Primitive> primitives_;  // by routine, once they have been looked up
  const bytecode::Step* step_ = nullptr;
  std::optional<Formula> formula_;  // of the instruction in hand, while its sources are known
  std::uint64_t unknowns_ = 0;
  std::unordered_map<std::uint32_t, std::string> settings_;  // by the atom that stands for each missing one
  std::unordered_set<std::uint32_t> needed_sums_;
};

}  // namespace kw::ascend
