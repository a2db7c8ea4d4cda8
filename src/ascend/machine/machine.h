// Runs the scalar unit of one core: loops, branches and address arithmetic. Tile data is never
// computed. A call to a routine adds the instructions that it stands for to the core's trace.
#pragma once

#include <span>

#include "ascend/faults/words.h"
#include "ascend/machine/formulas.h"

namespace kw::ascend {

struct KernelCall {
  const Procedure* kernel = nullptr;
  Value blocks;  // `nothing` if the file does not say
  std::vector<Value> arguments;
};

// The shape of a buffer in TIR, in elements.
struct Shape {
  std::vector<Value> sizes;
  std::vector<Value> strides;
};

// What an operand's address must be a multiple of.
enum class Alignment : std::uint8_t {
  of_memory,  // 32 bytes in UB and L1, 512 in L0A and L0B, and 64 in L0C
  block,      // 32 bytes in any of them
  element,
  unstated,  // `of_memory` will do, and less may
};

class Machine {
 public:
  Machine(Analysis& analysis, Terms& terms, Path& path, std::int64_t block, Core core, CoreTrace& trace);

  // What `entry` launches, if it is host code, and otherwise its own launch.
  std::vector<KernelCall> launches_of(const Procedure& entry);
  void run(const KernelCall& launch);

  // The rest is for the table of operations.
  Analysis& analysis() { return analysis_; }
  std::int64_t block() const { return block_; }
  Core core() const { return core_; }
  // Whether an `if` has singled this kind of core out. Elsewhere, each kind ignores the other's work.
  bool is_singled_out() const { return singled_out_ > 0; }
  std::string_view name_being_declared() const {
    return declaring_ != nullptr ? std::string_view(declaring_->text) : "";
  }
  Moment moment(const Node& site);
  Value* variable(const Node& node) {
    return node.kind == Node::Kind::variable ? &slot(node.number) : nullptr;
  }
  Shape& shape(const Node& buffer) { return shapes_[buffer.id]; }

  Value evaluate(const Node& node);
  Value apply(Op op, const Value& a, const Value& b);
  // The result of a pure function that is not modelled.
  Value opaque(const Node& site, std::span<const Value> arguments, bool is_float);
  Amount amount(const Value& value);
  // A value with few possibilities is settled by branching on each.
  std::optional<std::int64_t> settle(const Value& value, const Node& site);
  Value advance(Value view, const Value& elements);

  Value load(const Value& view, const Node& site);
  void store(const Value& view, const Value& value, const Node& site);
  // Starts an instruction. touch() adds to the latest one.
  Instruction& issue(Instruction::Kind kind, Pipe pipe, const Node& site);
  void touch(const Value& view, Use use, const Extent& extent, std::optional<Core> owner = {});
  void check_alignment(const Value& view, Alignment rule, const Node& site);
  // For a copy that rounds its length down to whole blocks.
  void check_whole_blocks(const Value& view, const Value& elements, const Node& site);
  // Says that UB now holds a copy of these bytes of GM.
  void note_copy(const Value& destination, Amount pitch_bytes, const Value& source, const Extent& extent);
  // What is known of an operand. False if that is nothing.
  bool add_source(Formula& formula, const Value& view, std::int64_t bytes);
  void note_formula(const Value& destination, std::int64_t bytes, Formula formula);
  void run_vector_function(const Procedure& function, std::span<const Value> arguments,
                           std::array<std::int64_t, 3> threads, const Node& site);
  void meet_other_blocks() { trace_.meets_other_blocks = true; }
  void not_understood(const Node& site, std::string what, std::string why, bool may_be_sync);

  // For compiled code, whose control flow is not in nodes.
  Terms& terms() { return terms_; }
  Path& path() { return path_; }
  void enter_loop(const Node& loop) { loops_.push_back({&loop}); }
  void next_round(std::int64_t counter) { loops_.back() = {loops_.back().loop, counter}; }
  void leave_loop() { loops_.pop_back(); }
  void start_call(std::uint64_t fingerprint) { add_to_history(fingerprint_ = fingerprint); }
  void add_to_history(std::uint64_t hash) { history_ = mix(history_, hash); }
  // A number that this core computes from data.
  Scalar datum(Bounds bounds) { return terms_.unknown(mix(history_, ++unknowns_), bounds, core_); }
  bool must_stop();
  // The caller has reported why the core goes no further.
  void stop() {
    trace_.is_whole = false;
    trace_.has_stopped = true;
  }
  bool has_stopped() const { return trace_.has_stopped; }

  // State that one routine leaves for another.
  struct Registers {
    bool atomic = false;
    bool unit_flag = false;
    Amount fractal_stride{kHuge, false};
    std::array<std::int64_t, 8> handed_out{};  // bytes, by Memory
  } registers;

 private:
  enum class Flow : std::uint8_t { onward, leave_loop, next_iteration, leave_function, stop };

  struct OpenLoop {
    const Node* loop;
    std::int64_t value = 0;
    std::uint32_t iteration = 0;  // 0 until an instruction needs it
  };

  // The accesses of a vector function or an elementwise loop, which make up one instruction.
  struct Gathering {
    std::vector<Access> accesses;
    std::vector<const Node*> sites;
    bool depends_on_block = false;
    Instruction unissued;
  };

  Value& slot(std::int64_t index) { return stack_[frame_ + static_cast<std::size_t>(index)]; }

  // machine.cc
  Flow execute(const Node& node);
  Flow branch(const Node& node);
  Flow loop(const Node& node);
  void declare(const Node& node);
  bool decide(const Value& condition, const Node& site, bool preferred);
  Value invoke(const Procedure& function, std::span<const Value> arguments, const Node* site);
  Value parameter_value(const Node& parameter);

  // machine_expressions.cc
  Value compute(const Node& node);
  Value builtin(Builtin which);
  Value logical(const Node& node);
  Value select(const Node& node);
  Value speculate(const Node& node);
  Value convert(Value value, const Type& type);
  Value apply_to_reals(Op op, const Value& a, const Value& b);
  Value apply_to_integers(Op op, const Value& a, const Value& b);
  Value wrapped();
  Value assign(const Node& node);
  Value element(const Node& index);
  Value call(const Node& node);
  Value unknown_call(const Node& node, std::span<const Value> arguments);
  Scalar scalar_of(const Value& value);
  Value fresh(bool is_float);
  std::uint64_t hash_of(const Value& value) const;

  // machine_memory.cc
  void record(const Access& access);
  void touch_somewhere(const Value& view, Access access, const Extent& extent, Bounds address);
  Value read_tensor(const Value& view);
  void scalar_access(const Value& view, Use use, const Node& site);
  void elementwise_loop(const Node& node);
  void issue_gathered(std::span<const Access> accesses, const Node& site, std::uint64_t fingerprint);
  std::uint32_t current_iteration();

  // machine_alignment.cc
  std::optional<std::int64_t> excess_over(Scalar address, std::int64_t unit);

  Analysis& analysis_;
  Terms& terms_;
  Path& path_;
  std::int64_t block_;
  Core core_;
  CoreTrace& trace_;

  std::vector<Value> stack_;
  std::size_t frame_ = 0;
  int call_depth_ = 0;
  Value returned_;
  std::vector<OpenLoop> loops_;
  std::unordered_map<std::uint32_t, Shape> shapes_;
  Contents contents_;
  Formulas formulas_;
  const Node* declaring_ = nullptr;
  const Node* site_ = nullptr;                   // of the instruction being made
  std::vector<KernelCall>* launches_ = nullptr;  // set while host code runs
  Gathering* gathering_ = nullptr;
  std::array<std::int64_t, 3> thread_{};
  int singled_out_ = 0;
  int speculating_ = 0;  // inside a side of `?:` or `&&` that may not be evaluated
  std::size_t terms_charged_ = 0;
  bool has_wrapped_ = false;

  std::uint64_t fingerprint_ = 0;  // for the instructions of the current call
  // A hash of all that the core has done, which tells the numbers that it computes from another's.
  std::uint64_t history_ = 0;
  std::uint64_t unknowns_ = 0;
};

}  // namespace kw::ascend
