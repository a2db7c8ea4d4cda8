#include "ascend/faults/sync_faults.h"

#include <fmt/core.h>

#include "base/text.h"

namespace kw::ascend {
namespace {

using Kind = Instruction::Kind;

constexpr std::size_t kMaxStallsExamined = 32;
constexpr std::size_t kMaxStallsShown = 4;

std::string name_of(const ChannelKey& key) {
  if (key.kind == ChannelKey::Kind::sync_all) return "the barrier of the whole launch";
  if (key.kind == ChannelKey::Kind::lock) return fmt::format("lock {}", key.id);
  if (key.kind == ChannelKey::Kind::event)
    return fmt::format("event {}_{} {}", to_string(key.from), to_string(key.to), key.id);
  return fmt::format("flag {}", key.id);
}

std::string_view kind_of(Core core) { return core == kCube ? "Cube" : "Vector"; }

}  // namespace

SyncFaults::SyncFaults(Analysis& analysis, std::span<const BlockTrace> blocks)
    : analysis_(analysis), blocks_(blocks) {
  for (const BlockTrace& block : blocks) {
    are_whole_ &= std::ranges::all_of(block.cores, &CoreTrace::is_whole);
    may_hide_sync_ |= std::ranges::any_of(block.cores, &CoreTrace::may_hide_sync);
  }
}

Sighting SyncFaults::sighting(FaultKey::Kind kind, const Instruction& instruction) const {
  const ChannelKey key = channel_of(instruction);
  return {.key = {kind, key.packed()},
          .certainty = may_hide_sync_ ? Certainty::doubtful : Certainty::certain,
          .spans_cores = key.kind != ChannelKey::Kind::event && key.kind != ChannelKey::Kind::lock};
}

SyncFaults::Tally SyncFaults::tally(std::uint32_t position, Core core, const Instruction& like) {
  Tally found{.last = {position, core, 0}};
  const std::vector<Instruction>& all = blocks_[position].cores[core].instructions;
  analysis_.spend(all.size() / 64);
  for (std::uint32_t i = 0; i < all.size(); ++i) {
    if (all[i].kind != like.kind || channel_of(all[i]) != channel_of(like)) continue;
    if (like.kind != Kind::set_flag || all[i].mode == like.mode)
      found = {found.count + 1, {position, core, i}};
  }
  return found;
}

SyncFaults::Supply SyncFaults::supply_of(Step step) {
  const Instruction& wait = at(step);
  Instruction set = wait;
  Supply supply;
  const auto add = [&](std::vector<Tally> setters) {
    std::ranges::stable_sort(setters, {}, &Tally::count);
    if (setters.empty()) return;
    supply.credits += setters.front().count;
    if (supply.setters.empty() || setters.back().count > supply.setters.back().count)
      supply.setters = std::move(setters);
  };
  if (wait.kind != Kind::wait_flag) {
    set.kind = wait.kind == Kind::lock ? Kind::unlock : Kind::set_event;
    std::swap(set.pipe, set.peer);
    add({tally(step.position, step.core, set)});
    supply.credits += wait.kind == Kind::lock ? 1 : 0;
    return supply;
  }
  set.kind = Kind::set_flag;
  const bool is_cube = step.core == kCube;
  if (wait.mode == FlagMode::paired) {
    set.id = is_cube ? wait.id % kSecondVectorIds : wait.id + (step.core - 1) * kSecondVectorIds;
    add({tally(step.position, is_cube ? static_cast<Core>(1 + wait.id / kSecondVectorIds) : kCube, set)});
    return supply;
  }
  for (const FlagMode mode :
       {FlagMode::block, FlagMode::vector_pair, FlagMode::launch, FlagMode::every_core}) {
    if ((mode == FlagMode::every_core) != (wait.mode == FlagMode::every_core) ||
        (mode == FlagMode::vector_pair && is_cube))
      continue;
    set.mode = mode;
    std::vector<Tally> setters;
    for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
      if (position != step.position && (mode == FlagMode::block || mode == FlagMode::vector_pair)) continue;
      for (Core core = 0; core < kCores; ++core) {
        const bool takes_part =
            mode == FlagMode::every_core || ((core == kCube) == is_cube) != (mode == FlagMode::block);
        if (takes_part && analysis_.has_core(core)) setters.push_back(tally(position, core, set));
      }
    }
    add(std::move(setters));
  }
  return supply;
}

void SyncFaults::deadlock(std::span<const Stall> stalls) {
  if (!are_whole_) return;
  // A wait that has no set is the cause, and the others are only stuck behind it.
  bool has_cause = false;
  for (const Stall& stall : stalls.first(std::min(stalls.size(), kMaxStallsExamined))) {
    const Supply supply = supply_of(stall.step);
    if (stall.turn < supply.credits) continue;
    has_cause = true;
    analysis_.faults.report(sighting(FaultKey::Kind::deadlock, at(stall.step)),
                            [&] { return starved(stall, supply, stalls); });
  }
  if (has_cause) return;
  Sighting circle = sighting(FaultKey::Kind::deadlock, at(stalls[0].step));
  circle.spans_cores =
      std::ranges::any_of(stalls, [&](const Stall& stall) { return at(stall.step).kind == Kind::wait_flag; });
  analysis_.faults.report(circle, [&] { return circular(stalls); });
}

Finding SyncFaults::starved(const Stall& stall, const Supply& supply, std::span<const Stall> stalls) {
  const Faults& faults = analysis_.faults;
  const Instruction& wait = at(stall.step);
  const std::string name = name_of(channel_of(wait));
  const std::uint64_t waits = tally(stall.step.position, stall.step.core, wait).count;
  const Tally least = supply.setters.empty() ? Tally{} : supply.setters.front();
  const bool all_agree = supply.setters.empty() || least.count == supply.setters.back().count;
  std::string setter = all_agree ? std::string(kind_of(least.last.core)) : ascend::name_of(least.last.core);
  if (!all_agree && blocks_.size() > 1)
    setter += fmt::format(" of block {}", blocks_[least.last.position].block);
  if (wait.kind != Kind::wait_flag) setter = "it";
  if (supply.setters.empty()) setter = "the other kind of core";
  const std::string_view verb = wait.kind == Kind::lock             ? "releases"
                                : wait.mode == FlagMode::every_core ? "reaches"
                                                                    : "sets";
  const std::string shortfall = least.count == 0 ? fmt::format("never {} it", verb)
                                                 : fmt::format("{} it only {}", verb, times(least.count));

  std::string fix =
      "Give each wait its own set, on every path. Look at the two loops' bounds, and at the conditions "
      "around them.";
  if (least.count == 0) {
    fix = wait.kind == Kind::wait_event
              ? fmt::format("Set it after the work on pipe {} that this waits for, or remove the wait.",
                            to_string(wait.peer))
              : fmt::format(
                    "Set it on {} once the data is ready, or remove the wait. Look for a set with the wrong "
                    "id.",
                    setter);
  }
  Finding finding = make_finding("check.deadlock",
                                 fmt::format("{} waits {} for {}, but {} {}", kind_of(stall.step.core),
                                             times(waits), name, setter, shortfall),
                                 faults.locate(wait.site->place), std::move(fix));

  Sketch sketch("How it hangs");
  sketch.names_blocks = blocks_.size() > 1;
  finding.evidence.push_back(
      faults.cite(fmt::format("{}: wait number {} never ends", describe(moment(stall.step)), stall.turn + 1),
                  wait.site->place));
  for (const Tally& each : {least, supply.setters.empty() ? least : supply.setters.back()}) {
    if (each.count == 0) continue;
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: set number {}, its last", describe(moment(each.last)), each.count),
                    at(each.last).site->place));
    sketch.add(moment(each.last), fmt::format("{} {} for the last time", verb, name), 1, 1, Tone::plain);
    if (all_agree) break;
  }
  sketch.add(moment(stall.step), fmt::format("waits for {} for ever", name), 2, 2, Tone::bad);
  std::size_t shown = 1;
  for (const Stall& other : stalls) {
    if (at(other.step).site == wait.site || ++shown > kMaxStallsShown) continue;
    sketch.add(moment(other.step), fmt::format("is stuck at {}", name_of(channel_of(at(other.step)))), 3, 1,
               Tone::muted);
  }
  finding.illustration = sketch.finish();
  return finding;
}

Finding SyncFaults::circular(std::span<const Stall> stalls) {
  const Faults& faults = analysis_.faults;
  Finding finding = make_finding("check.deadlock", "", faults.locate(at(stalls[0].step).site->place),
                                 "Move one set before the wait that holds it up. A flag that hands a slot "
                                 "back needs a first set before the loop.");
  Sketch sketch("How it hangs");
  sketch.names_blocks = blocks_.size() > 1;
  std::vector<std::string> parts;
  std::set<const Node*> sites;
  for (const Stall& stall : stalls) {
    const Instruction& wait = at(stall.step);
    if (sites.size() == kMaxStallsShown || !sites.insert(wait.site).second) continue;
    const std::string name = name_of(channel_of(wait));
    parts.push_back(fmt::format("{} for {}",
                                wait.kind == Kind::wait_flag ? std::string(kind_of(stall.step.core))
                                                             : fmt::format("pipe {}", to_string(wait.pipe)),
                                name));
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: waits for {}", describe(moment(stall.step)), name), wait.site->place));
    sketch.add(moment(stall.step), fmt::format("waits for {}", name), 1, 2, Tone::bad);
    const Supply supply = supply_of(stall.step);
    if (supply.setters.empty() || supply.setters.front().count == 0) continue;
    const Step set = supply.setters.front().last;
    finding.evidence.push_back(
        faults.cite(fmt::format("{} would set it, but is held up first", ascend::name_of(set.core)),
                    at(set).site->place));
  }
  finding.message =
      fmt::format("{}: {}", parts.size() == 1 ? "a wait holds up its own set" : "these wait for each other",
                  join(parts, ", and "));
  finding.illustration = sketch.finish();
  return finding;
}

void SyncFaults::set_twice(Step first, Step second) {
  const Faults& faults = analysis_.faults;
  const Instruction& set = at(second);
  analysis_.faults.report(sighting(FaultKey::Kind::set_twice, set), [&] {
    Finding finding = make_finding(
        "check.bad-flag", fmt::format("{} is set twice with no wait between", name_of(channel_of(set))),
        faults.locate(set.site->place),
        fmt::format(
            "An event is one bit, so the second set is lost or hangs. Wait for the first, or give the second "
            "another id. {}",
            analysis_.program.compiled
                ? "Queues take their ids from 0 up, and `AllocEventID` gives one that they do not hold."
                : "`gemm_v0` uses ids 0 and 1 itself, and a partial copy to UB uses id 0."));
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: sets it", describe(moment(first))), at(first).site->place));
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: sets it again", describe(moment(second))), set.site->place));
    return finding;
  });
}

void SyncFaults::rival_waits(Step first, Step second) {
  const Faults& faults = analysis_.faults;
  const Instruction& wait = at(second);
  analysis_.faults.report(sighting(FaultKey::Kind::rival_waits, wait), [&] {
    Finding finding = make_finding(
        "check.bad-flag",
        fmt::format("pipes {} and {} both wait for {}, and either may take the set meant for the other",
                    to_string(at(first).pipe), to_string(wait.pipe), name_of(channel_of(wait))),
        faults.locate(wait.site->place),
        "Wait for one flag on one pipe only, or give the second pipe a flag of its own.");
    for (const Step step : {first, second})
      finding.evidence.push_back(
          faults.cite(fmt::format("{}: waits for it", describe(moment(step))), at(step).site->place));
    return finding;
  });
}

void SyncFaults::counter_overflow(Step step, Core waiter) {
  if (!are_whole_) return;
  const Faults& faults = analysis_.faults;
  const Instruction& set = at(step);
  analysis_.faults.report(sighting(FaultKey::Kind::counter_overflow, set), [&] {
    Finding finding = make_finding(
        "check.bad-flag",
        fmt::format("{} can be set 16 times before {} has waited for it, and its counter holds 15",
                    name_of(channel_of(set)), kind_of(waiter)),
        faults.locate(set.site->place),
        fmt::format("Make {} wait for a flag back from {} at least every 15 rounds.", kind_of(step.core),
                    kind_of(waiter)));
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: nothing holds this set back", describe(moment(step))), set.site->place));
    return finding;
  });
}

void SyncFaults::leftover(Step step, std::size_t count, bool has_arrived) {
  if (!are_whole_) return;
  const Faults& faults = analysis_.faults;
  const Instruction& set = at(step);
  Sighting left = sighting(FaultKey::Kind::leftover, set);
  left.cause = {set.kind == Kind::set_event ? FaultKey::Kind::set_twice : FaultKey::Kind::counter_overflow,
                left.key.subject};
  analysis_.faults.report(left, [&] {
    Finding finding =
        make_finding("check.leftover-flag",
                     fmt::format("{} is set {} more than {}", name_of(channel_of(set)), times(count),
                                 has_arrived ? "it is waited for" : "another core that shares it sets it"),
                     faults.locate(set.site->place),
                     "Wait for it before the kernel ends, or leave out the last sets. What is left can let a "
                     "wait in the next kernel pass too soon.");
    finding.evidence.push_back(
        faults.cite(fmt::format("{}: the last set", describe(moment(step))), set.site->place));
    return finding;
  });
}

}  // namespace kw::ascend
