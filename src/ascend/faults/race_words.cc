#include "ascend/faults/race_words.h"

#include <fmt/core.h>

#include "base/text.h"

namespace kw::ascend {
namespace {

std::string_view base_verb(Use use) {
  return use == Use::read ? "read" : use == Use::write ? "write" : "add to";
}
std::string_view participle(Use use) {
  return use == Use::read ? "read" : use == Use::write ? "written" : "added to";
}

std::uint32_t line_of(const Contender& contender) { return contender.moment.site->place.line; }

// A raw pointer has no name, so the other party's buffer may say more.
const Buffer& buffer_of(const Analysis& analysis, const Contender& first, const Contender& second) {
  const Buffer& buffer = analysis.buffer(second.access.buffer);
  return buffer.name.empty() ? analysis.buffer(first.access.buffer) : buffer;
}

Finding make_race(const Analysis& analysis, const Contender& first, const Contender& second,
                  std::string message, std::string fix) {
  const Faults& faults = analysis.faults;
  Finding finding = make_finding("check.race", std::move(message), faults.locate(second.moment.site->place),
                                 std::move(fix));
  Sketch sketch("One way that it happens");
  sketch.names_blocks = first.moment.block != second.moment.block;
  for (const Contender* party : {&first, &second}) {
    const Buffer& buffer = analysis.buffer(party->access.buffer);
    const std::string_view verb = verb_of(party->access.use);
    finding.evidence.push_back(faults.cite(
        fmt::format("{}: {} {}", describe(party->moment), verb, describe(buffer, party->access.range)),
        party->moment.site->place));
    const std::string action = fmt::format("{} {}", party == &first ? "starts to" : "meanwhile,",
                                           party == &first ? base_verb(party->access.use) : verb);
    sketch.add(party->moment, fmt::format("{} {}", action, replace_all(name_of(buffer), "`", "")),
               party == &first ? 1 : 2, party == &first ? 2 : 1, party == &first ? Tone::plain : Tone::bad);
  }
  sketch.add(first.moment, "finishes", 3, 1, Tone::muted);
  finding.illustration = sketch.finish();
  std::uint64_t work = 0;
  if (const auto shared = first_overlap(first.access.range, second.access.range, work);
      shared && first.access.range != second.access.range)
    finding.evidence.push_back(
        {fmt::format("both touch {}", describe(buffer_of(analysis, first, second), *shared))});
  return finding;
}

Finding within_core(const Analysis& analysis, const Contender& first, const Contender& second) {
  const Pipe from = first.moment.pipe == Pipe::store ? Pipe::s : first.moment.pipe;
  const Pipe to = second.moment.pipe == Pipe::store ? Pipe::s : second.moment.pipe;
  const Buffer& theirs = analysis.buffer(first.access.buffer);
  const bool is_alias = first.access.buffer != second.access.buffer && !theirs.name.empty();
  const std::string message = fmt::format(
      "{} may {} {} before {} has {} {}", name_of(*second.moment.site), base_verb(second.access.use),
      name_of(buffer_of(analysis, first, second)), name_of(*first.moment.site), participle(first.access.use),
      is_alias ? fmt::format("{}, which shares its memory", name_of(theirs)) : "it");
  // A Cube core has no events to or from its scalar pipe.
  const bool needs_barrier =
      second.moment.core == kCube && (from == Pipe::s || to == Pipe::s) && !analysis.is_950();
  const std::string cure = from == to      ? spell_barrier(analysis, from)
                           : needs_barrier ? spell_barrier(analysis, Pipe::all)
                                           : spell_event(analysis, from, to);
  const bool wraps = line_of(first) >= line_of(second);
  Finding finding = make_race(
      analysis, first, second, message,
      wraps ? fmt::format("Put {} before line {}, so that it waits for line {} of the iteration before.",
                          cure, line_of(second), line_of(first))
            : fmt::format("Put {} between lines {} and {}.", cure, line_of(first), line_of(second)));
  if (!analysis.kernel->is_planned && !analysis.options.pending_is_known) {
    finding.severity = Severity::warning;
    finding.evidence.push_back(
        {"this is a warning because the TIR is not yet lowered, and `tl.ascend_auto_sync` would add more "
         "events"});
  }
  return finding;
}

// The first flag that a core sets after an instruction, and before it next does the same thing.
const Instruction* next_flag(const CoreTrace& trace, std::uint32_t after, Pipe pipe) {
  const Instruction* other = nullptr;
  for (const Instruction& instruction : std::span(trace.instructions).subspan(after + 1)) {
    if (instruction.site == trace.instructions[after].site &&
        instruction.iteration != trace.instructions[after].iteration)
      break;
    if (instruction.kind != Instruction::Kind::set_flag) continue;
    if (instruction.pipe == pipe) return &instruction;
    if (other == nullptr) other = &instruction;
  }
  return other;
}

std::string cure_between_cores(const Analysis& analysis, const Race& race, const Contender& first,
                               const Contender& second, const Instruction* flag) {
  const Pipe pipe = first.moment.pipe;
  if (flag != nullptr && flag->pipe == pipe && race.reuses_slot) {
    return fmt::format(
        "Flag {} lets {} run further ahead than there are slots. Give each stage in flight its own slot, or "
        "wait for that flag sooner.",
        flag->id, name_of(second.moment.core));
  }
  if (flag != nullptr && flag->pipe == pipe)
    return fmt::format("Make {} wait for flag {} before line {}, once for each time that it is set.",
                       name_of(second.moment.core), flag->id, line_of(second));
  const std::string added =
      fmt::format("{} after line {}, and {} before line {}{}.", spell_flag_set(analysis, pipe),
                  line_of(first), spell_flag_wait(analysis, second.moment.pipe), line_of(second),
                  race.reuses_slot ? " whenever it uses a slot again" : "");
  if (flag == nullptr) return "Put " + added;
  return fmt::format("If flag {} is meant for this, set it on PIPE_{}, not PIPE_{}. Otherwise put {}",
                     flag->id, to_string(pipe), to_string(flag->pipe), added);
}

Finding between_cores(const Analysis& analysis, const BlockTrace& block, const Race& race,
                      const Contender& first, const Contender& second) {
  const std::string message = fmt::format("{} may {} {} before {} has {} it", name_of(second.moment.core),
                                          race.reuses_slot ? "overwrite" : base_verb(second.access.use),
                                          name_of(buffer_of(analysis, first, second)),
                                          name_of(first.moment.core), participle(first.access.use));
  if (first.moment.core != kCube && second.moment.core != kCube) {
    return make_race(
        analysis, first, second, message,
        fmt::format("Give each Vector core its own part, with an offset that depends on `{}`, or order the "
                    "two with a flag of mode 1.",
                    analysis.program.compiled ? "GetSubBlockIdx()" : "vid"));
  }
  const Instruction* flag =
      next_flag(block.cores[race.first.core], race.first.instruction, first.moment.pipe);
  Finding finding =
      make_race(analysis, first, second, message, cure_between_cores(analysis, race, first, second, flag));
  if (flag != nullptr) {
    finding.evidence.push_back(
        analysis.faults.cite(fmt::format("the next flag that {} sets is {}, once pipe {} has finished",
                                         name_of(first.moment.core), flag->id, to_string(flag->pipe)),
                             flag->site->place));
  }
  const auto sets_flags = [](const CoreTrace& trace) {
    return std::ranges::any_of(
        trace.instructions, [](const Instruction& each) { return each.kind == Instruction::Kind::set_flag; });
  };
  const Buffer& buffer = analysis.buffer(first.access.buffer);
  if (std::ranges::none_of(block.cores, sets_flags)) {
    finding.evidence.push_back({"the kernel sets no cross-core flag at all"});
    if (analysis.program.dialect != Dialect::c_api && !analysis.program.compiled &&
        !contains(buffer.name, "workspace"))
      finding.fix +=
          " `tl.ascend_auto_cross_core_sync` adds flags only for tensors whose names contain `workspace`.";
  }
  return finding;
}

}  // namespace

Finding describe_race(const Analysis& analysis, const BlockTrace& block, const Race& race) {
  const auto contender = [&](const Race::Party& party) {
    return Contender{moment_of(block, party.core, block.cores[party.core].instructions[party.instruction]),
                     party.access};
  };
  const Contender first = contender(race.first);
  const Contender second = contender(race.second);
  return race.first.core == race.second.core ? within_core(analysis, first, second)
                                             : between_cores(analysis, block, race, first, second);
}

Finding describe_race_between_blocks(const Analysis& analysis, const Contender& first,
                                     const Contender& second) {
  const bool is_compiled = analysis.program.compiled != nullptr;
  const bool both_write = first.access.use != Use::read && second.access.use != Use::read;
  return make_race(
      analysis, first, second,
      fmt::format("block {} may {} bytes of {} while block {} {} them", second.moment.block,
                  base_verb(second.access.use), name_of(analysis.buffer(second.access.buffer)),
                  first.moment.block, verb_of(first.access.use)),
      fmt::format("Give each block its own part, with an offset that depends on `{}`{}.",
                  is_compiled ? "GetBlockIdx()" : "cid",
                  both_write ? ", or add atomically"
                             : fmt::format(", or put a barrier for the whole launch (`{}()`) between the two",
                                           is_compiled ? "SyncAll" : "T.sync_all")));
}

}  // namespace kw::ascend
