// Reductions and scans across threads. The routines follow TileLang's tl_templates/cuda/reduce.h and scan.h.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

// A functor of reduce.h, such as tl::MaxOp.
class Reducer {
 public:
  Reducer(Call& call, Type type) : type_(type) {
    const std::string_view name = call.instruction.parameters.empty() ? "" : call.instruction.parameters[0];
    keeps_nan_ = type.is_real() && contains(name, "Nan");
    for (const auto& [word, op] : {std::pair{"Sum", Op::add},
                                   {"Max", Op::max},
                                   {"Min", Op::min},
                                   {"BitAnd", Op::bit_and},
                                   {"BitOr", Op::bit_or},
                                   {"BitXor", Op::bit_xor}}) {
      op_ = op;
      if (contains(name, word)) return;
    }
    call.give_up("for this operation");
  }

  Bits operator()(Bits a, Bits b) const {
    return compute(keeps_nan_ && std::isunordered(real_of(a), real_of(b)) ? Op::add : op_, type_, a, b);
  }

 private:
  Type type_;
  Op op_ = Op::add;
  bool keeps_nan_ = false;
};

// Gives each lane the total of those that have its key.
void reduce_by_key(Call& call, std::vector<Bits>& values, const std::vector<Bits>& keys, Type type) {
  const Reducer combine(call, type);
  std::map<Bits, Bits> totals;
  for (std::size_t turn = 0; turn < values.size(); ++turn) {
    const std::size_t lane = call.machine.trial.other_order ? values.size() - 1 - turn : turn;
    if (const auto [total, is_first] = totals.try_emplace(keys[lane], values[lane]); !is_first)
      total->second = combine(total->second, values[lane]);
  }
  for (std::size_t lane = 0; lane < values.size(); ++lane) values[lane] = totals[keys[lane]];
  call.machine.result.has_sums |= type.is_real();
}

// The place, the value and its condition; then the thread indices to reduce along.
void thread_allreduce(Call& call) {
  const Type type = call[0].type;
  std::vector<Bits> values, keys(call.threads.begin(), call.threads.end());
  for (call.lane = 0; call.lane < keys.size(); ++call.lane) {
    if (call.bits(2) == 0) call.give_up("under a condition");
    values.push_back(convert(call.bits(1), call[1].type, type));
  }
  for (std::size_t axis = 3; axis < call.size(); ++axis) {
    call.lane = 0;
    const Bits first = call.bits(axis);
    Bits stride = 0;
    for (; call.lane < keys.size(); ++call.lane) {
      const Bits index = fit(call.bits(axis), kInt32) - fit(first, kInt32);
      if (stride == 0 && index != 0) stride = call.thread() - call.threads[0];
      keys[call.lane] -= index * stride;
    }
  }
  reduce_by_key(call, values, keys, type);
  for (call.lane = 0; call.lane < keys.size(); ++call.lane)
    call.store(call.bits(0), 0, type, {values[call.lane]});
}

// tl::AllReduce<operation, threads, scale, first thread, barrier, batch, stride>, as
// `place = run(value, workspace)` or as `run_batch(values, workspace)`.
class AllReduce {
 public:
  explicit AllReduce(Call& call)
      : call_(call),
        is_batch_(call.size() == 1 || call[1].is_pointer),
        type_(call[0].type),
        first_thread_(call.instruction.parameters.size() > 3 ? call.parameter(3) : 0),
        parts_(is_batch_ ? call.counted(call.parameter(5)) : std::ssize(call[0].nodes)) {
    if (contains(call.instruction.parameters.at(0), "x2") && (type_.bits != 16 || is_batch_))
      call.give_up("on packed numbers");
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (call.lane = 0; call.lane < call.threads.size(); ++call.lane)
        parts_[part].push_back(is_batch_ ? call.load(place(part), 0, type_).value
                                         : convert(call.bits(1, part), call[1].type, type_));
    }
  }

  void run() {
    const Bits threads = std::max<Bits>(call_.parameter(1), 1), scale = std::max<Bits>(call_.parameter(2), 1);
    // The header's butterfly is right only for a power of two.
    if (!std::has_single_bit(static_cast<std::uint64_t>(threads)) &&
        call_.machine.program.stage.does_as_asked("AllReduce")) {
      std::vector<Bits> keys;
      for (const Thread thread : call_.threads)
        keys.push_back((thread - first_thread_) / threads * threads + (thread - first_thread_) % scale);
      for (std::vector<Bits>& values : parts_) reduce_by_key(call_, values, keys, type_);
    } else {
      for (Bits distance = threads / 2; distance >= scale; distance /= 2)
        distance >= kWarpSize ? exchange(distance) : shuffle(distance);
    }
    for_each_value([&](std::size_t part, Bits value) { call_.store(place(part), 0, type_, {value}); });
  }

 private:
  Bits place(std::size_t part) const {
    return is_batch_ ? Call::advance(call_.bits(0), static_cast<Bits>(part), type_) : call_.bits(0, part);
  }

  template <typename Function>
  void for_each_value(const Function& function) {
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (call_.lane = 0; call_.lane < call_.threads.size(); ++call_.lane)
        function(part, parts_[part][call_.lane]);
    }
  }

  void shuffle(Bits distance) {
    const Reducer combine(call_, type_);
    const auto before = parts_;
    const Group& threads = call_.threads;
    for_each_value([&](std::size_t part, Bits& value) {
      const auto partner = std::ranges::lower_bound(threads, call_.thread() ^ distance);
      const bool takes_part = partner != threads.end() && *partner == (call_.thread() ^ distance);
      value = combine(value, takes_part ? before[part][partner - threads.begin()] : decode(~0ULL, type_));
    });
  }

  // Beyond a warp it goes through the workspace, between two barriers.
  void exchange(Bits distance) {
    const std::size_t workspace = is_batch_ ? 1 : 2;
    const Bits part_stride = is_batch_ ? call_.parameter(6) : 1,
               thread_stride = is_batch_ ? 1 : std::ssize(parts_);
    const auto element = [&](std::size_t part, Bits flipped) {
      return ((call_.thread() - first_thread_) ^ flipped) * thread_stride +
             static_cast<Bits>(part) * part_stride;
    };
    const Reducer combine(call_, type_);
    call_.machine.races->synchronize(call_.threads);
    for_each_value([&](std::size_t part, Bits value) {
      call_.store(call_.bits(workspace), element(part, 0), type_, {value});
    });
    call_.machine.races->synchronize(call_.threads);
    for_each_value([&](std::size_t part, Bits& value) {
      value = combine(value, call_.load(call_.bits(workspace), element(part, distance), type_).value);
    });
  }

  Call& call_;
  bool is_batch_;
  Type type_;
  Bits first_thread_;
  std::vector<std::vector<Bits>> parts_;  // of the batch or the vector, each by lane
};

void all_reduce(Call& call) {
  call.parameter(2);  // gives up unless there are that many
  AllReduce(call).run();
}

// tl::CumSum1D<threads, reverse>(source, destination, length), and CumSum2D<threads, axis, reverse>(…, rows,
// columns). Its threads share the work in a way of their own, so it is not searched for races.
void scan(Call& call) {
  const bool is_flat = call.instruction.routine.ends_with("1D");
  const Bits rows = is_flat ? 1 : call.bits(2), columns = call.bits(is_flat ? 2 : 3);
  const bool along_rows = is_flat || call.parameter(1) == 1;
  const bool backwards = call.parameter(is_flat ? 1 : 2) != 0;
  const Type type = call[1].type;
  const Bits length = along_rows ? columns : rows;
  call.machine.races->synchronize(call.threads);
  Bits total = 0;
  for (Bits turn = 0, count = call.counted(rows, columns); turn < count; ++turn) {
    const Bits i = backwards ? length - 1 - turn % length : turn % length;
    const Bits element = along_rows ? turn / length * columns + i : i * columns + turn / length;
    const Bits term = convert(call.load(call.bits(0), element, call[0].type).value, call[0].type, type);
    total = turn % length == 0 ? term : compute(static_cast<Op>(call.detail()), type, total, term);
    call.store(call.bits(1), element, type, {total});
  }
  call.machine.races->synchronize(call.threads);
}

constexpr Intrinsic kReductions[] = {
    {"tvm_thread_allreduce", thread_allreduce},    {"AllReduce", all_reduce},
    {"CumSum1D", scan, static_cast<int>(Op::add)}, {"CumSum2D", scan, static_cast<int>(Op::add)},
    {"CumMax1D", scan, static_cast<int>(Op::max)}, {"CumMax2D", scan, static_cast<int>(Op::max)},
};

}  // namespace

Intrinsics reduction_intrinsics() { return kReductions; }

}  // namespace kw::tir::values
