#include "ascend/schedule/hazards.h"

#include <bit>

namespace kw::ascend {
namespace {

// Up to this many unordered entries are simply scanned.
constexpr std::size_t kShortScan = 24;

int span_class(const Range& range) {
  return std::bit_width(static_cast<std::uint64_t>(range.end() - range.begin));
}

bool is_scalar(Pipe pipe) { return pipe == Pipe::s || pipe == Pipe::store; }

}  // namespace

std::vector<Hazards::Log>& Hazards::logs_of(const Access& access) {
  return logs_[std::uint64_t{analysis_.buffer(access.buffer).space} * kCores + access.owner];
}

void Hazards::visit(Core core, Pipe pipe, std::uint32_t index) {
  const CoreTrace& trace = block_.cores[core];
  const Instruction& instruction = trace.instructions[index];
  const auto can_race = [&](const Access& access) {
    const Buffer& buffer = analysis_.buffer(access.buffer);
    return buffer.memory != Memory::gm || buffer.is_written;
  };
  for (const Access& access : trace.accesses_of(instruction)) {
    if (!can_race(access)) continue;
    for (Log& log : logs_of(access))
      if (log.writes || access.use != Use::read) compare(log, {core, pipe, index, access});
  }
  for (std::uint32_t i = instruction.first_access; i < instruction.first_access + instruction.accesses; ++i) {
    const Access& access = trace.accesses[i];
    if (!can_race(access)) continue;
    std::vector<Log>& logs = logs_of(access);
    const bool writes = access.use != Use::read;
    auto log = std::ranges::find_if(
        logs, [&](const Log& log) { return log.core == core && log.pipe == pipe && log.writes == writes; });
    if (log == logs.end()) log = logs.insert(log, {core, pipe, writes});
    log->entries.push_back({pipes_.started[lane_of(core, pipe)], index, i});
  }
  analysis_.spend(work_ / kComparisonsForAStep);
  work_ %= kComparisonsForAStep;
}

bool Hazards::is_always_ordered(const Log& log, const Current& now) const {
  if (log.core != now.core)
    return analysis_.pending.cross_core_sync && (log.core == kCube || now.core == kCube);
  if (is_scalar(log.pipe) && is_scalar(now.pipe)) return true;
  if (log.pipe != now.pipe) return false;
  // The matrix unit accumulates in order. The 950 orders V by itself, and bisheng does so elsewhere.
  return log.pipe == Pipe::m || (log.pipe == Pipe::v && (analysis_.compiler_sync() || analysis_.is_950()));
}

// bisheng makes a scalar access to UB wait for the V, MTE2 and MTE3 work that it depends on.
bool Hazards::is_ordered_by_compiler(const Log& log, const Current& now) const {
  return analysis_.compiler_sync() && log.core == now.core && (log.pipe == Pipe::s || now.pipe == Pipe::s) &&
         analysis_.buffer(now.access.buffer).memory == Memory::ub;
}

bool Hazards::clashes(const Log& log, const Entry& entry, const Current& now) {
  const Access& earlier = access_of(log, entry);
  if (!conflict(earlier.use, now.access.use) || (earlier.unit_flag && now.access.unit_flag)) return false;
  if (!first_overlap(earlier.range, now.access.range, work_)) return false;
  const bool store_the_same =
      log.core != now.core && earlier.use == now.access.use && earlier.range == now.access.range &&
      analysis_.are_the_same(block_.cores[log.core].instructions[entry.instruction].fingerprint,
                             block_.cores[now.core].instructions[now.instruction].fingerprint);
  return !store_the_same;
}

void Hazards::index(Log& log) {
  for (; log.indexed < log.entries.size(); ++log.indexed) {
    const Access& access = access_of(log, log.entries[log.indexed]);
    log.latest[{span_class(access.range), access.range, access.use, access.is_exact}] =
        static_cast<std::uint32_t>(log.indexed);
    log.span_classes |= std::uint64_t{1} << span_class(access.range);
  }
}

// Prefers an exact access to one that may lie anywhere in its range, and then the latest.
const Hazards::Entry* Hazards::find_clash(Log& log, const Current& now) {
  const Tick finished = pipes_.known[lane_of(now.core, now.pipe)].finished[lane_of(log.core, log.pipe)];
  const Entry* best = nullptr;
  const auto consider = [&](const Entry& entry) {
    ++work_;
    if (entry.tick <= finished || !clashes(log, entry, now)) return;
    const auto rank = [&](const Entry& each) { return std::pair(access_of(log, each).is_exact, each.tick); };
    if (best == nullptr || rank(entry) > rank(*best)) best = &entry;
  };
  const std::size_t size = log.entries.size();
  if (size <= kShortScan || log.entries[size - kShortScan].tick <= finished) {
    for (std::size_t i = size; i > 0 && log.entries[i - 1].tick > finished; --i) consider(log.entries[i - 1]);
    return best;
  }
  index(log);
  for (std::uint64_t classes = log.span_classes; classes != 0; classes &= classes - 1) {
    const int each = std::countr_zero(classes);
    const Range from{now.access.range.begin - (std::int64_t{1} << std::min(each, 62))};
    for (auto entry = log.latest.lower_bound({each, from, Use::read, false}); entry != log.latest.end();
         ++entry) {
      if (std::get<int>(entry->first) != each ||
          std::get<Range>(entry->first).begin >= now.access.range.end())
        break;
      consider(log.entries[entry->second]);
    }
  }
  return best;
}

// Within a core a fault is a missing event, so it goes by the place that lacks one. Between cores it
// goes by the buffer, since one missing flag leaves every use of that unordered.
FaultKey Hazards::key_of(const Log& log, const Current& now) const {
  if (log.core == now.core) {
    const Node* site = block_.cores[now.core].instructions[now.instruction].site;
    return {FaultKey::Kind::race_in_core, site->id, static_cast<std::uint32_t>(log.pipe)};
  }
  return {FaultKey::Kind::race_between_cores, now.access.buffer,
          log.core != kCube && now.core != kCube ? 1U : 0U};
}

void Hazards::compare(Log& log, const Current& now) {
  const std::size_t ours = lane_of(now.core, now.pipe);
  const std::size_t theirs = lane_of(log.core, log.pipe);
  if (log.entries.back().tick <= pipes_.known[ours].finished[theirs] || is_always_ordered(log, now) ||
      analysis_.is_overspent())
    return;
  const bool is_in_core = log.core == now.core;
  const FaultKey key = key_of(log, now);
  if (!is_in_core && analysis_.faults.is_settled(key)) return;
  const Entry* found = find_clash(log, now);
  if (found == nullptr) return;
  if (is_ordered_by_compiler(log, now)) {
    Clock waited = pipes_.known[theirs];
    waited.finished[theirs] = found->tick;
    return pipes_.known[ours].learn(waited);
  }

  const bool is_exact = now.access.is_exact && access_of(log, *found).is_exact;
  const bool may_be_ordered = std::ranges::any_of(block_.cores, &CoreTrace::may_hide_sync) &&
                              (!is_in_core || analysis_.buffer(now.access.buffer).memory == Memory::gm);
  Sighting sighting{.key = key,
                    .certainty = is_exact && !may_be_ordered ? Certainty::certain : Certainty::doubtful,
                    .spans_cores = !is_in_core};
  if (is_in_core && analysis_.buffer(now.access.buffer).memory == Memory::gm)
    sighting.cause = {FaultKey::Kind::race_between_cores, now.access.buffer};
  analysis_.faults.report(sighting,
                          [&] { return describe_race(analysis_, block_, witness(log, *found, now)); });
  // Go on as if the cure were in place, so that what it would also cure is not reported again.
  if (is_in_core && is_exact) {
    Clock cured = pipes_.drained(theirs);
    if (theirs == ours) --cured.finished[ours];
    pipes_.known[ours].learn(cured);
  }
}

Race Hazards::witness(const Log& log, const Entry& found, const Current& now) {
  // Between cores, the first clash tells the story best: the later ones follow from it.
  const Tick finished = pipes_.known[lane_of(now.core, now.pipe)].finished[lane_of(log.core, log.pipe)];
  const bool is_exact = access_of(log, found).is_exact;
  const Entry& entry =
      log.core == now.core ? found : *std::ranges::find_if(log.entries, [&](const Entry& each) {
        return each.tick > finished && access_of(log, each).is_exact == is_exact && clashes(log, each, now);
      });
  Race race{{log.core, entry.instruction, access_of(log, entry)}, {now.core, now.instruction, now.access}};
  if (log.core == now.core) {
    if (entry.instruction > now.instruction) std::swap(race.first, race.second);
    return race;
  }
  // The write is meant to come first, unless it is refilling a slot that it has filled before.
  if (race.first.access.use == Use::read) std::swap(race.first, race.second);
  if (race.second.access.use != Use::read) return race;
  const CoreTrace& writer = block_.cores[race.first.core];
  const auto earlier =
      std::span(writer.accesses).first(writer.instructions[race.first.instruction].first_access);
  race.reuses_slot = std::ranges::any_of(earlier, [&](const Access& access) {
    return access.use != Use::read && access.buffer == race.first.access.buffer &&
           access.owner == race.first.access.owner && access.is_exact &&
           first_overlap(access.range, race.first.access.range, work_) &&
           first_overlap(access.range, race.second.access.range, work_);
  });
  if (race.reuses_slot) std::swap(race.first, race.second);
  return race;
}

}  // namespace kw::ascend
