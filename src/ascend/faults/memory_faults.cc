#include "ascend/faults/memory_faults.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace kw::ascend {
namespace {

std::string bytes(std::int64_t count) { return count_of(static_cast<std::uint64_t>(count), "byte"); }

std::string size_of(const Buffer& buffer, std::int64_t byte_count) {
  if (buffer.memory != Memory::gm) return bytes(byte_count);
  return count_of(
      static_cast<std::uint64_t>(ceiling_quotient(limited_product(byte_count, 8), buffer.element_bits)),
      "element");
}

// One memory that is too small is one fault, however many buffers fall off its end.
FaultKey capacity_key(Memory memory) {
  return {FaultKey::Kind::capacity, static_cast<std::uint32_t>(memory)};
}

Finding over_capacity(const Analysis& analysis, std::string_view subject, Memory memory, std::int64_t end,
                      Place place) {
  const std::int64_t capacity = analysis.capacity(memory);
  return make_finding(
      "check.capacity",
      fmt::format("{} ends {} past the end of {}, which holds {} on {}", subject, bytes(end - capacity),
                  to_string(memory), bytes(capacity), analysis.target.name),
      analysis.faults.locate(place),
      fmt::format("Use smaller tiles or fewer stages, or let buffers that are not live together share {}.",
                  to_string(memory)));
}

void note_use(Analysis& analysis, Memory memory, std::int64_t end) {
  std::int64_t& used = analysis.bytes_used.at(static_cast<std::size_t>(memory));
  used = std::max(used, end);
}

}  // namespace

void check_capacity(Analysis& analysis, BufferId id) {
  const Buffer& buffer = analysis.buffer(id);
  if (!buffer.bytes || buffer.memory == Memory::local) return;
  const std::int64_t end = buffer.begin + *buffer.bytes;
  note_use(analysis, buffer.memory, end);
  if (end <= analysis.capacity(buffer.memory)) return;
  analysis.faults.report({capacity_key(buffer.memory)}, [&] {
    Finding finding = over_capacity(analysis, name_of(buffer), buffer.memory, end, buffer.place);
    finding.evidence.push_back(
        analysis.faults.cite(fmt::format("it takes {} from address {}", bytes(*buffer.bytes),
                                         format_count(static_cast<std::uint64_t>(buffer.begin))),
                             buffer.place));
    return finding;
  });
}

void check_arena(Analysis& analysis, const Node& arena, Memory memory, std::int64_t begin,
                 std::int64_t size) {
  // TileLang-Ascend's arena takes in the top of the 950's UB, which our table leaves to the runtime.
  constexpr std::int64_t kReservedUbBytesOf950 = 8192;
  const std::int64_t end = begin + size;
  const std::int64_t capacity = analysis.capacity(memory);
  if (end <= capacity) return;
  if (begin == 0) {
    if (analysis.is_950() && memory == Memory::ub && end <= capacity + kReservedUbBytesOf950) return;
    // Its early releases ask for twice L0B, and place their buffers within the real one.
    return analysis.faults.skip(
        fmt::format("the size of `{}`", arena.text),
        fmt::format("it asks for {} of {}, which holds {} on {}; its buffers were held to that, and "
                    "what InitBuffer does then is not modelled",
                    bytes(size), to_string(memory), bytes(capacity), analysis.target.name),
        arena.place);
  }
  note_use(analysis, memory, end);
  analysis.faults.report({capacity_key(memory)}, [&] {
    Finding finding = over_capacity(analysis, fmt::format("`{}`", arena.text), memory, end, arena.place);
    finding.evidence.push_back(
        analysis.faults.cite(fmt::format("it takes {}, after the {} that InitBuffer has given to others",
                                         bytes(size), bytes(begin)),
                             arena.place));
    return finding;
  });
}

void check_within_arena(Analysis& analysis, BufferId id, const Node& arena, std::int64_t end,
                        bool is_followed) {
  const Buffer& buffer = analysis.buffer(id);
  const std::int64_t reach = buffer.begin + buffer.bytes.value_or(0);
  if (reach <= end || reach > analysis.capacity(buffer.memory)) return;
  const std::string overrun =
      fmt::format("{} ends {} past the end of `{}`", name_of(buffer), bytes(reach - end), arena.text);
  if (!is_followed) {
    return analysis.faults.skip(fmt::format("the end of {}", name_of(buffer)),
                                overrun + ", in memory that no arena has been given", buffer.place);
  }
  analysis.faults.report({{FaultKey::Kind::overrun, id, 1}}, [&] {
    return make_finding("check.out-of-bounds", overrun + ", in the arena that follows it",
                        analysis.faults.locate(buffer.place),
                        "Give the arena more in `InitBuffer`, or take less from it.");
  });
}

bool is_in_bounds(Analysis& analysis, const Access& access) {
  Buffer& buffer = analysis.buffer(access.buffer);
  const std::int64_t end = access.range.end();
  buffer.bytes_reached = std::max(buffer.bytes_reached, end);
  if (buffer.name.empty()) note_use(analysis, buffer.memory, end);
  return access.range.begin >= std::max<std::int64_t>(buffer.begin, 0) &&
         end <= (buffer.bytes ? buffer.begin + *buffer.bytes : analysis.capacity(buffer.memory));
}

void report_overrun(Analysis& analysis, const Access& access, const Moment& moment, bool is_assumed) {
  const Buffer& buffer = analysis.buffer(access.buffer);
  const bool is_before = access.range.begin < std::max<std::int64_t>(buffer.begin, 0);
  const bool is_capacity = buffer.name.empty() && !is_before;
  const Place place = moment.site->place;
  // A loop over `n` rows overruns any tensor if `n` is free to be large. That is the data's fault.
  const Sighting sighting{
      .key = is_capacity ? capacity_key(buffer.memory) : FaultKey{FaultKey::Kind::overrun, access.buffer},
      .needs_every_path = is_assumed && analysis.links[moment.site->id].was_in_bounds};
  analysis.faults.report(sighting, [&] {
    Finding finding;
    if (is_capacity) {
      finding = over_capacity(analysis, fmt::format("an operand of {}", name_of(*moment.site)), buffer.memory,
                              access.range.end(), place);
    } else {
      const std::int64_t size = buffer.bytes.value_or(kHuge);
      const std::string distance =
          is_before
              ? fmt::format("{} before the start",
                            size_of(buffer, std::max<std::int64_t>(buffer.begin, 0) - access.range.begin))
              : fmt::format("{} past the end", size_of(buffer, access.range.end() - buffer.begin - size));
      finding =
          make_finding("check.out-of-bounds",
                       fmt::format("{} {} {} of {}", name_of(*moment.site), verb_of(access.use), distance,
                                   name_of(buffer)),
                       analysis.faults.locate(place),
                       is_before ? "Correct the offset."
                                 : "Correct the offset, shorten the last tile, or make the buffer larger.");
    }
    finding.evidence.push_back(analysis.faults.cite(
        fmt::format("{}: {} {}", describe(moment), verb_of(access.use), describe(buffer, access.range)),
        place));
    if (buffer.bytes)
      finding.evidence.push_back(analysis.faults.cite(
          fmt::format("{} holds {}", name_of(buffer), size_of(buffer, *buffer.bytes)), buffer.place));
    return finding;
  });
}

}  // namespace kw::ascend
