// What lasts for the whole check of one kernel.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "ascend/faults/faults.h"
#include "ascend/machine/trace.h"

namespace kw::ascend {

struct Operation;

// The budget counts steps. A step is one statement or instruction, or this many smaller things.
constexpr std::uint64_t kComparisonsForAStep = 16;

class Analysis {
 public:
  Analysis(const TranslationUnit& program, const CheckOptions& options, Faults& faults);

  const TranslationUnit& program;
  const CheckOptions& options;
  const Target& target;
  Faults& faults;

  const Procedure* kernel = nullptr;
  std::optional<std::int64_t> blocks;
  PendingPasses pending;
  std::set<std::string> unset;        // parameters that were given no value
  std::set<std::string> known_names;  // in hand-written code, all that could have been

  bool is_950() const { return target.family == "A5"; }
  // bisheng follows LocalTensor objects, which the C API does not have.
  bool compiler_sync() const { return options.compiler_sync && program.dialect != Dialect::c_api; }
  bool has_core(Core core) const { return core == kCube ? kernel->has_cube : core <= kernel->vector_cores; }
  std::int64_t capacity(Memory memory) const;

  // Counts work against the budget.
  void spend(std::uint64_t steps) { steps_ += steps; }
  void spend_on_a_term() { steps_ += ++terms_ % kComparisonsForAStep == 0 ? 1 : 0; }
  std::uint64_t steps() const { return steps_; }
  void refund() { steps_ = 0; }
  bool is_spent() const { return steps_ > options.max_steps; }
  // What has been executed is still worth examining, so that may go on for longer.
  bool is_overspent() const { return steps_ > options.max_steps + options.max_steps / 2; }

  // Whether two stores to the same bytes write the same data. Following data is costly and seldom
  // needed, so the first such question only asks for the check to start again with it.
  bool are_the_same(std::uint64_t fingerprint, std::uint64_t other) {
    wants_data = true;
    return !follows_data || fingerprint == other;
  }
  bool wants_data = false;
  bool follows_data = false;

  // A reference to a buffer stays valid while others are added.
  Buffer& buffer(BufferId id) { return buffers_[id]; }
  const Buffer& buffer(BufferId id) const { return buffers_[id]; }
  BufferId buffer_count() const { return static_cast<BufferId>(buffers_.size()); }
  BufferId tensor(std::string_view parameter, Place place);
  void set_element_bits(BufferId tensor, std::uint16_t bits);
  // All of one on-chip memory.
  static BufferId whole(Memory memory) { return static_cast<BufferId>(memory); }
  // The buffer that `site` makes. Without an address, it overlaps no other, and `which` tells it from the
  // site's others.
  BufferId place_buffer(const Node& site, std::string_view name, Memory memory,
                        std::optional<std::int64_t> address, std::optional<std::int64_t> bytes,
                        std::int64_t which = 0);
  // The largest buffer that starts at an address, or else the whole memory.
  BufferId buffer_at(Memory memory, std::int64_t address) const;
  std::optional<BufferId> buffer_named(std::string_view name) const;

  std::array<std::int64_t, 8> bytes_used{};  // by Memory

  // What each node resolves to, by its id.
  struct Link {
    const Operation* operation = nullptr;
    const Procedure* function = nullptr;
    bool was_in_bounds = false;
    std::optional<std::int64_t> bad_id;  // the first that it gave an event or a flag
  };
  std::vector<Link> links;
  // The node for a step of compiled code, as reached through `place.caller`.
  const Node& site(const void* step, Node::Kind kind, std::string_view text, Place place);
  // What a vector function touches, by a hash of it and its arguments.
  std::unordered_map<std::uint64_t, std::vector<Access>> vector_functions;

 private:
  std::uint64_t steps_ = 0;
  std::uint64_t terms_ = 0;
  std::deque<Buffer> buffers_;
  std::map<std::pair<const void*, const Node*>, Node> sites_;
  std::map<std::string, BufferId, std::less<>> tensors_;
  std::map<std::string, BufferId, std::less<>> by_name_;
  std::map<std::tuple<std::uint32_t, std::int64_t, std::int64_t, std::int64_t>, BufferId> by_site_;
  std::map<std::pair<Memory, std::int64_t>, BufferId> by_address_;
};

}  // namespace kw::ascend
