// Events, barriers, cross-core flags and locks, in every dialect's spelling.
#include "ascend/operations/sync.h"

#include <fmt/core.h>

#include "ascend/faults/words.h"

namespace kw::ascend {
namespace {

using Kind = Instruction::Kind;

constexpr std::int64_t kEventIds = 8;
constexpr std::int64_t kFlagIds = 16;
constexpr std::int64_t kFirstReservedFlag = 11;
constexpr std::int32_t kSyncAllFlag = 14;
constexpr std::int64_t kLockIds = 32;

// The dialects put the same things in different places, so they are found by kind: the pipes, which
// may be two in one word, and the numbers, each in the order written.
struct Operands {
  std::vector<Pipe> pipes;
  std::vector<std::int64_t> numbers;
  bool are_known = true;
};

Operands operands_of(Call& call) {
  Operands found;
  const auto add = [&](const Value& value) {
    const std::string_view word = value.word();
    const std::size_t joint = word.find('_');
    if (const auto pipe = parse_pipe(word)) {
      found.pipes.push_back(*pipe);
    } else if (joint != std::string_view::npos && parse_pipe(word.substr(0, joint)) &&
               parse_pipe(word.substr(joint + 1))) {
      found.pipes.insert(found.pipes.end(),
                         {*parse_pipe(word.substr(0, joint)), *parse_pipe(word.substr(joint + 1))});
    } else if (value.kind != Value::Kind::word || !(word.empty() || word == "ASC_LOCK_BLOCK")) {
      const auto number = call.machine.settle(value, call.site);
      found.are_known &= number.has_value();
      found.numbers.push_back(number.value_or(0));
    }
  };
  for (const Node* parameter : call.site.parameters) add(call.machine.evaluate(*parameter));
  for (const Value& argument : call.arguments) add(argument);
  return found;
}

// A set and its wait with the same bad id are one fault, so `subject` names the id, not the line.
void report_bad(Call& call, std::uint32_t subject, const std::string& message, std::string_view fix,
                Severity severity = Severity::error, std::int64_t id = 0) {
  Faults& faults = call.machine.analysis().faults;
  faults.report({{FaultKey::Kind::bad_flag, subject, static_cast<std::uint32_t>(id)}}, [&] {
    Finding finding =
        make_finding("check.bad-flag", message, faults.locate(call.site.place), std::string(fix));
    finding.severity = severity;
    finding.evidence.push_back(faults.cite(describe(call.machine.moment(call.site)), call.site.place));
    return finding;
  });
}

// Each id that is out of range is a fault of its own, but a loop that counts on past the end has only one.
void report_bad_id(Call& call, std::uint32_t subject, std::int64_t id, const std::string& message,
                   std::string_view fix) {
  std::optional<std::int64_t>& first = call.machine.analysis().links[call.site.id].bad_id;
  if (!first) first = id;
  report_bad(call, subject, message, fix, Severity::error, *first);
}

std::uint32_t subject(char kind, Pipe a = Pipe::s, Pipe b = Pipe::s) {
  return static_cast<std::uint32_t>(kind) << 16 | static_cast<std::uint32_t>(a) << 8 |
         static_cast<std::uint32_t>(b);
}

bool core_has(Core core, Pipe pipe) {
  if (pipe == Pipe::v) return core != kCube;
  return core == kCube || (pipe != Pipe::m && pipe != Pipe::mte1 && pipe != Pipe::fix);
}

void event(Call& call) {
  const Operands given = operands_of(call);
  if (!given.are_known || given.pipes.size() != 2 || given.numbers.size() != 1) return call.give_up(true);
  issue_event(call, call.detail == "set", given.pipes[0], given.pipes[1], given.numbers[0]);
}

void barrier(Call& call) {
  const Operands given = operands_of(call);
  if (given.pipes.size() > 1 || !given.numbers.empty()) return call.give_up(true);
  issue_barrier(call, given.pipes.empty() ? Pipe::all : given.pipes[0]);
}

void issue_flag(Call& call, Kind kind, FlagMode mode, Pipe pipe, std::int64_t id) {
  Instruction& instruction = call.machine.issue(kind, pipe, call.site);
  instruction.mode = mode;
  instruction.id = static_cast<std::int32_t>(id);
  if (mode == FlagMode::launch || mode == FlagMode::every_core) call.machine.meet_other_blocks();
}

void flag(Call& call, Kind kind, std::int64_t mode, Pipe pipe, std::int64_t id) {
  const bool is_950 = call.machine.analysis().is_950();
  const bool is_paired = mode == static_cast<std::int64_t>(FlagMode::paired);
  if (mode < 0 || (mode > 2 && !(is_paired && is_950))) {
    report_bad(call, subject('m'),
               fmt::format("{} has no cross-core mode {}", call.machine.analysis().target.name, mode),
               "Use mode 0, 1 or 2. Mode 4 needs `--target 950`.");
    if (!is_paired) mode = static_cast<std::int64_t>(FlagMode::block);
  }
  const std::int64_t ids = is_paired && call.machine.core() == kCube ? 2 * kFlagIds : kFlagIds;
  if (id < 0 || id >= ids) {
    report_bad_id(
        call, subject('f'), id,
        fmt::format("flag id {} is out of range, and the hardware takes it for {}", id, id & (ids - 1)),
        fmt::format("Use an id from 0 to {}.", is_950 ? ids - 1 : kFirstReservedFlag - 1));
  } else if (id >= kFirstReservedFlag && !is_950) {
    report_bad(call, subject('r'),
               fmt::format("flag id {} is above 10, where ids belong to SyncAll and the runtime", id),
               "Use an id from 0 to 10.", Severity::warning);
  }
  if (kind == Kind::set_flag && (pipe == Pipe::all || (pipe == Pipe::s && !is_paired))) {
    report_bad(call, subject('s', pipe),
               fmt::format("a cross-core flag cannot be set on PIPE_{}", to_string(pipe)),
               "Name the pipe whose work the other core needs: FIX after a copy from L0C, MTE3 after a copy "
               "from UB.");
    call.barrier(Pipe::all);
    pipe = Pipe::s;
  }
  // Only the 950 can hold back one pipe; the others hold back everything that follows.
  if (kind == Kind::wait_flag && (!is_950 || pipe == Pipe::all)) pipe = Pipe::s;
  issue_flag(call, kind, static_cast<FlagMode>(mode), pipe, id & (ids - 1));
}

// `detail` is "set" or "wait", then the order of the numbers (m for the mode, i for the id), and
// then the mode, if the name implies one.
void cross_core(Call& call) {
  Operands given = operands_of(call);
  const bool is_set = call.detail.starts_with("set");
  const std::string_view order = call.detail.substr(call.detail.find(' ') + 1);
  if (!given.are_known || given.numbers.empty() || given.numbers.size() > 2 ||
      (is_set && given.pipes.size() != 1))
    return call.give_up(true);
  if (order == "im") std::ranges::reverse(given.numbers);
  const std::int64_t implied = order.back() == 'i' || order.back() == 'm' ? 2 : order.back() - '0';
  const std::int64_t mode = given.numbers.size() == 2 ? given.numbers[0] : implied;
  // The ascendc back end drops the pipe of a wait in TIR.
  const bool holds_all = given.pipes.empty() ||
                         (!is_set && call.site.qualifier == "T" && !call.machine.analysis().program.uses_pto);
  const Pipe pipe = holds_all ? Pipe::s : given.pipes[0];
  const Kind kind = is_set ? Kind::set_flag : Kind::wait_flag;
  flag(call, kind, mode, pipe, given.numbers.back());
  if (call.site.text.ends_with("_cube"))
    flag(call, kind, mode, pipe, limited(given.numbers.back()) + kFlagIds);
}

void packed_flag(Call& call) {
  const Operands given = operands_of(call);
  if (!given.are_known || given.pipes.size() != 1 || given.numbers.size() != 1) return call.give_up(true);
  flag(call, Kind::set_flag, (given.numbers[0] >> 4) & 0xF, given.pipes[0], given.numbers[0] >> 8);
}

void sync_all(Call& call) {
  if (!call.arguments.empty()) return call.give_up(true);
  const bool is_vector_only = call.detail == "vector" || (call.detail.empty() && !call.parameter(0).is(0));
  issue_sync_all(call, !is_vector_only, call.detail != "cube");
}

void lock(Call& call) {
  const Operands given = operands_of(call);
  if (!given.are_known || given.pipes.size() != 1 || given.pipes[0] == Pipe::all || given.numbers.size() != 1)
    return call.give_up(true);
  const std::int64_t id = given.numbers[0];
  if (id < 0 || id >= kLockIds)
    report_bad_id(call, subject('l'), id, fmt::format("lock id {} is out of range", id),
                  "Use an id from 0 to 31.");
  if (!core_has(call.machine.core(), given.pipes[0])) return;
  call.machine.issue(call.detail == "lock" ? Kind::lock : Kind::unlock, given.pipes[0], call.site).id =
      static_cast<std::int32_t>(id & 0xFFFF);
}

// clang-format off
constexpr Operation kOperations[] = {
    {"SetFlag set_flag set_flag_pipeline asc_sync_notify ascend_set_flag ascend_auto_set_flag", Side::any, event, "set"},
    {"WaitFlag wait_flag wait_flag_pipeline asc_sync_wait ascend_wait_flag ascend_auto_wait_flag", Side::any, event, "wait"},
    {"PipeBarrier pipe_barrier asc_sync_pipe asc_sync ascend_pipe_barrier ascend_auto_barrier", Side::any, barrier},

    {"CrossCoreSetFlag ascend_auto_set_cross_flag", Side::any, cross_core, "set mi"},
    {"set_cross_flag ascend_set_cross_flag", Side::any, cross_core, "set im"},
    {"CrossCoreWaitFlag wait_cross_flag wait_flag_dev ascend_wait_cross_flag ascend_auto_wait_cross_flag",
     Side::any, cross_core, "wait mi"},
    {"ffts_cross_core_sync", Side::any, packed_flag},
    {"asc_sync_inter_arrive", Side::any, cross_core, "set i0"},
    {"asc_sync_inter_wait", Side::any, cross_core, "wait i0"},
    {"asc_sync_subblock_arrive", Side::any, cross_core, "set i1"},
    {"asc_sync_subblock_wait", Side::any, cross_core, "wait i1"},
    {"asc_sync_block_arrive", Side::any, cross_core, "set i2"},
    {"asc_sync_block_wait", Side::any, cross_core, "wait i2"},
    {"asc_sync_intra_arrive set_intra_block set_intra_block_cube set_intra_block_vec", Side::any, cross_core, "set i4"},
    {"asc_sync_intra_wait wait_intra_block wait_intra_block_cube wait_intra_block_vec", Side::any, cross_core, "wait i4"},

    {"SyncAll", Side::any, sync_all},
    {"sync_all ascend_sync_all", Side::any, sync_all, "both"},
    {"sync_all_aic", Side::any, sync_all, "cube"},
    {"sync_all_aiv", Side::any, sync_all, "vector"},
    {"asc_lock", Side::any, lock, "lock"},
    {"asc_unlock", Side::any, lock, "unlock"},
};
// clang-format on

}  // namespace

Operations sync_operations() { return kOperations; }

void issue_event(Call& call, bool is_set, Pipe from, Pipe to, std::int64_t id) {
  const Core core = call.machine.core();
  const auto name = [&] { return fmt::format("{}_{}", to_string(from), to_string(to)); };
  if (id < 0 || id >= kEventIds)
    report_bad_id(call, subject('e', from, to), id,
                  fmt::format("event {} has the id {}, and ids go from 0 to 7", name(), id),
                  "Use an id from 0 to 7. Each pair of pipes has its own eight.");
  if (from == to || from == Pipe::all || to == Pipe::all)
    return report_bad(call, subject('p', from, to), fmt::format("there is no event {}", name()),
                      "Name two different pipes, or use a barrier.");
  if (!core_has(core, from) || !core_has(core, to)) {
    if (!call.machine.is_singled_out()) return;
    return report_bad(call, subject('p', from, to),
                      fmt::format("event {} names a pipe that a {} core does not have", name(),
                                  core == kCube ? "Cube" : "Vector"),
                      "Move it to the other kind of core, or name the pipes that do the work.",
                      Severity::warning);
  }
  const auto kept = static_cast<std::int32_t>(id & 0xFFFF);
  is_set ? call.set(from, to, kept) : call.wait(from, to, kept);
}

void issue_barrier(Call& call, Pipe pipe) {
  if (pipe != Pipe::s) return call.barrier(pipe);
  report_bad(call, subject('b'), "a barrier on PIPE_S is a hardware error",
             "Remove it: the scalar pipe is always in order.");
}

void issue_cross_flag(Call& call, bool is_set, std::int64_t mode, Pipe pipe, std::int64_t id) {
  flag(call, is_set ? Kind::set_flag : Kind::wait_flag, mode, pipe, id);
}

void issue_sync_all(Call& call, bool with_cube, bool with_vectors) {
  if (!(call.machine.core() == kCube ? with_cube : with_vectors)) return;
  const FlagMode mode = with_cube && with_vectors ? FlagMode::every_core : FlagMode::launch;
  call.barrier(Pipe::all);
  issue_flag(call, Kind::set_flag, mode, Pipe::s, kSyncAllFlag);
  issue_flag(call, Kind::wait_flag, mode, Pipe::s, kSyncAllFlag);
}

}  // namespace kw::ascend
