#include "ascend/faults/words.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace kw::ascend {
namespace {

std::string number(std::int64_t value) {
  return (value < 0 ? "-" : "") + format_count(static_cast<std::uint64_t>(std::abs(value)));
}

}  // namespace

Moment moment_of(const BlockTrace& block, Core core, const Instruction& instruction) {
  return {block.block,          core, instruction.pipe, instruction.site, block.cores.at(core).iterations,
          instruction.iteration};
}

std::string name_of(Core core) { return core == kCube ? "Cube" : fmt::format("Vector {}", core - 1); }

std::string name_of(const Buffer& buffer) {
  return buffer.name.empty() ? std::string(to_string(buffer.memory)) : fmt::format("`{}`", buffer.name);
}

std::string name_of(const Node& site) {
  if (site.kind == Node::Kind::parallel) return "an elementwise loop";
  const bool is_call = site.kind == Node::Kind::call || site.kind == Node::Kind::method;
  if (!is_call) return "a scalar access";
  return fmt::format(
      "`{}`", site.text == "asc_vf_call" && !site.parameters.empty() ? site.parameters[0]->text : site.text);
}

std::string iteration_of(const Moment& moment) {
  std::vector<std::string> parts;
  for (std::uint32_t i = moment.iteration; i != 0; i = moment.iterations[i].outer) {
    const Iteration& iteration = moment.iterations[i];
    const std::string& counter = iteration.loop->text;
    parts.insert(parts.begin(), counter.empty() ? fmt::format("round {}", iteration.value)
                                                : fmt::format("{} = {}", counter, iteration.value));
  }
  return join(parts, ", ");
}

std::string describe(const Moment& moment) {
  std::string text = fmt::format("block {}, {}", moment.block, name_of(moment.core));
  if (moment.pipe != Pipe::all) text += fmt::format(", pipe {}", to_string(moment.pipe));
  if (moment.iteration != 0) text += ", " + iteration_of(moment);
  return text;
}

std::string describe(const Buffer& buffer, const Range& range) {
  const std::int64_t begin = range.begin - buffer.begin;
  const std::int64_t end = range.end() - buffer.begin;
  std::string text = fmt::format("bytes {} to {} of {}", number(begin), number(end - 1), name_of(buffer));
  if (range.runs > 1) text += fmt::format(", in {} rows of {}", number(range.runs), number(range.length));
  if (buffer.memory == Memory::gm && buffer.element_bits > 8) {
    const std::int64_t size = buffer.element_bits / 8;
    text += fmt::format(" (elements {} to {})", number(floor_quotient(begin, size)),
                        number(floor_quotient(end - 1, size)));
  } else if (!buffer.name.empty() && buffer.space == Analysis::whole(buffer.memory)) {
    text += fmt::format(" ({} address {})", to_string(buffer.memory), number(range.begin));
  }
  return text;
}

std::string_view verb_of(Use use) {
  return use == Use::read ? "reads" : use == Use::write ? "writes" : "adds to";
}

std::string times(std::uint64_t count) {
  return count == 1 ? "once" : count == 2 ? "twice" : format_count(count) + " times";
}

std::string spell_event(const Analysis& analysis, Pipe from, Pipe to) {
  const std::string_view a = to_string(from);
  const std::string_view b = to_string(to);
  switch (analysis.program.dialect) {
    case Dialect::ascendc:
      return fmt::format("`SetFlag<HardEvent::{0}_{1}>(id)` and `WaitFlag<HardEvent::{0}_{1}>(id)`", a, b);
    case Dialect::pto:
      return fmt::format("`set_flag(PIPE_{0}, PIPE_{1}, id)` and `wait_flag(PIPE_{0}, PIPE_{1}, id)`", a, b);
    case Dialect::c_api:
      return fmt::format(
          "`asc_sync_notify(PIPE_{0}, PIPE_{1}, id)` and `asc_sync_wait(PIPE_{0}, PIPE_{1}, id)`", a, b);
    case Dialect::tir:
      break;
  }
  return fmt::format(R"(`T.set_flag("{0}", "{1}", id)` and `T.wait_flag("{0}", "{1}", id)`)", to_lower(a),
                     to_lower(b));
}

std::string spell_barrier(const Analysis& analysis, Pipe pipe) {
  const std::string_view name = to_string(pipe);
  const Dialect dialect = analysis.program.dialect;
  if (dialect == Dialect::tir) return fmt::format(R"(`T.pipe_barrier("{}")`)", to_lower(name));
  if (dialect == Dialect::ascendc) return fmt::format("`PipeBarrier<PIPE_{}>()`", name);
  return fmt::format("`{}(PIPE_{})`", dialect == Dialect::pto ? "pipe_barrier" : "asc_sync_pipe", name);
}

std::string spell_flag_set(const Analysis& analysis, Pipe pipe) {
  // A flag cannot name the scalar pipe, whose work is done before any later set is issued.
  const std::string_view name = to_string(pipe == Pipe::s || pipe == Pipe::store ? Pipe::mte2 : pipe);
  const Dialect dialect = analysis.program.dialect;
  if (dialect == Dialect::tir) return fmt::format(R"(`T.set_cross_flag("{}", id)`)", name);
  if (dialect == Dialect::ascendc) return fmt::format("`CrossCoreSetFlag<2, PIPE_{}>(id)`", name);
  if (dialect == Dialect::pto && !analysis.is_950())
    return fmt::format("`set_cross_flag<PIPE_{}>(id, 2)`", name);
  return fmt::format("`{}(PIPE_{}, id)`",
                     dialect == Dialect::pto ? "set_intra_block" : "asc_sync_intra_arrive", name);
}

std::string spell_flag_wait(const Analysis& analysis, Pipe pipe) {
  const Dialect dialect = analysis.program.dialect;
  if (dialect == Dialect::tir) return "`T.wait_cross_flag(id)`";
  if (dialect == Dialect::ascendc) return "`CrossCoreWaitFlag(id)`";
  if (dialect == Dialect::pto && !analysis.is_950()) return "`wait_cross_flag(id)`";
  return fmt::format("`{}(PIPE_{}, id)`",
                     dialect == Dialect::pto ? "wait_intra_block" : "asc_sync_intra_wait", to_string(pipe));
}

Sketch::Sketch(std::string title) : timeline_{.title = std::move(title), .in_nanoseconds = false} {}

void Sketch::add(const Moment& moment, std::string_view action, double start, double length, Tone tone) {
  std::string name = fmt::format("{} {}", name_of(moment.core), to_string(moment.pipe));
  if (names_blocks) name = fmt::format("block {} {}", moment.block, name);
  auto lane = std::ranges::find(timeline_.lanes, name, &block::Lane::name);
  // Two instructions in flight on one pipe need a row each.
  if (lane == timeline_.lanes.end() || lane->spans.back().start + lane->spans.back().length > start)
    lane = timeline_.lanes.insert(timeline_.lanes.end(), {name, {}});
  lane->spans.push_back({start, length, static_cast<std::uint32_t>(timeline_.labels.size()), tone});
  std::string label = fmt::format("{} (line {}", action, moment.site->place.line);
  if (moment.iteration != 0) label += ", " + iteration_of(moment);
  timeline_.labels.push_back(label + ")");
}

std::shared_ptr<const Layout> Sketch::finish() {
  auto page = std::make_shared<Layout>();
  page->add(std::move(timeline_));
  return page;
}

}  // namespace kw::ascend
