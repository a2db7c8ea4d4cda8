// Where an operand may start. The rules are those of the Ascend C API reference: "General Address Alignment
// Constraints", and the pages of the routines that depart from them.
#include <fmt/core.h>

#include "ascend/machine/machine.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

// In bytes; 1 where any address will do.
std::int64_t unit_of(const Analysis& analysis, const Value& view, Alignment rule) {
  constexpr std::int64_t kFractalSide = 16;
  constexpr std::int64_t kAccumulatorBytes = 4;
  const std::int64_t block = analysis.target.ascend->alignment_bytes;
  const Memory memory = analysis.buffer(view.buffer).memory;
  if (memory <= Memory::gm || memory == Memory::local) return 1;
  if (rule == Alignment::element) return std::max(view.bits / 8, 1);
  if (rule == Alignment::block || memory == Memory::ub || memory == Memory::l1) return block;
  return kFractalSide * (memory == Memory::l0c ? kAccumulatorBytes : block);
}

}  // namespace

// How far past a multiple of `unit` an address lies, if that is the same whatever the data.
std::optional<std::int64_t> Machine::excess_over(Scalar address, std::int64_t unit) {
  if (!address.is_known() && terms_.normalise(address.sum).scale % unit != 0) {
    const Bounds bounds = path_.bounds(address);
    if (bounds.least != bounds.most) return std::nullopt;
    address = {bounds.least};
  }
  return fold(Op::floor_remainder, address.constant, unit);
}

void Machine::check_alignment(const Value& view, Alignment rule, const Node& site) {
  if (!view.is_view()) return;
  const std::int64_t unit = unit_of(analysis_, view, rule);
  const std::optional<std::int64_t> excess = unit == 1 ? 0 : excess_over(view.scalar, unit);
  if (excess == 0) return;

  const Buffer& buffer = analysis_.buffer(view.buffer);
  Faults& faults = analysis_.faults;
  if (!excess || rule == Alignment::unstated) {
    faults.skip(fmt::format("the alignment of {} at line {}", name_of(buffer), site.place.line),
                excess
                    ? fmt::format("it is off the usual {}-byte boundary, and what {} allows is not modelled",
                                  unit, name_of(site))
                    : "its address depends on a value that is not known",
                site.place);
    return;
  }
  // A buffer that is out of place is one fault, however many routines use it.
  const bool is_misplaced = buffer.begin % unit != 0;
  const Sighting sighting{
      .key = {FaultKey::Kind::misaligned, is_misplaced ? view.buffer : site.id, is_misplaced ? 1U : 0U},
      .certainty = speculating_ > 0 ? Certainty::doubtful : Certainty::certain};
  faults.report(sighting, [&] {
    Finding finding = make_finding(
        "check.misaligned",
        fmt::format("{} is given an address in {} that is {} past a {}-byte boundary", name_of(site),
                    name_of(buffer), count_of(static_cast<std::uint64_t>(*excess), "byte"), unit),
        faults.locate(site.place),
        is_misplaced
            ? fmt::format("Place the buffer at a multiple of {} bytes.", unit)
            : fmt::format("Make the offset a multiple of {} bytes, by padding the rows if need be.", unit));
    finding.evidence.push_back(faults.cite(describe(moment(site)), site.place));
    return finding;
  });
}

void Machine::check_whole_blocks(const Value& view, const Value& elements, const Node& site) {
  const std::int64_t unit = analysis_.target.ascend->alignment_bytes;
  const Value end = advance(Value::view(view.buffer, {}, {.bits = view.bits}), elements);
  const std::optional<std::int64_t> excess = end.is_view() ? excess_over(end.scalar, unit) : 0;
  Faults& faults = analysis_.faults;
  if (!excess) {
    faults.skip(
        fmt::format("the length of {} at line {}", name_of(site), site.place.line),
        fmt::format("it must be a multiple of {} bytes, and depends on a value that is not known", unit),
        site.place);
  } else if (*excess != 0) {
    faults.report({{FaultKey::Kind::misaligned, site.id, 2}}, [&] {
      Finding finding = make_finding(
          "check.misaligned",
          fmt::format("{} moves whole blocks of {} bytes, so it leaves out the last {}", name_of(site), unit,
                      count_of(static_cast<std::uint64_t>(*excess), "byte")),
          faults.locate(site.place), fmt::format("Pad the length to a multiple of {} bytes.", unit));
      finding.evidence.push_back(faults.cite(describe(moment(site)), site.place));
      return finding;
    });
  }
}

}  // namespace kw::ascend
