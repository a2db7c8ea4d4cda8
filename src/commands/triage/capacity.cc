// TileLang-Ascend's memory planner crashes where the buffers do not fit, and says nothing of why.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/places.h"
#include "model/target.h"
#include "tir/script.h"
#include "tir/values/type.h"

namespace kw::triage {
namespace {

// A buffer, and the lines of its first and last uses.
struct Tile {
  std::string_view scope;
  std::string_view type;
  std::uint64_t bytes = 0;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
};

using Tiles = std::map<std::string_view, Tile>;

void note_uses(const tir::Expression& expression, std::uint32_t line, Tiles& tiles) {
  if (const auto tile = tiles.find(expression.text); tile != tiles.end()) {
    if (tile->second.first == 0) tile->second.first = line;
    tile->second.last = line;
  }
  for (const tir::Expression& item : expression.items) note_uses(item, line, tiles);
}

void find_tiles(const std::vector<tir::Statement>& body, Tiles& tiles) {
  for (const tir::Statement& statement : body) {
    const tir::Expression& call = statement.value;
    if (call.text == "T.allocate" && call.items.size() >= 3 && call.items[0].items.size() == 1 &&
        !statement.targets.empty()) {
      const auto type = tir::values::type_named(call.items[1].string());
      const auto count = static_cast<std::uint64_t>(parse_integer(call.items[0].items[0].text).value_or(0));
      if (type)
        tiles[statement.targets[0].text] = {call.items[2].string(), call.items[1].string(),
                                            count * type->element.bits * type->lanes / 8};
    } else {
      note_uses(call, statement.number, tiles);
    }
    find_tiles(statement.body, tiles);
  }
}

}  // namespace

void explain_lack_of_room(const Diagnosis& diagnosis, Finding& finding) {
  const Culprit& culprit = diagnosis.failure.culprit;
  const Lowering* lowering = diagnosis.capture.trace.find_lowering(culprit.lowering);
  if (culprit.pass != "tl.AscendMemoryPlanning" || lowering == nullptr || !culprit.step) return;
  Tiles tiles;
  std::string text;
  try {
    text = diagnosis.read(lowering->steps.at(*culprit.step).before.text);
    for (const tir::Statement& function : tir::parse_functions(text)) find_tiles(function.body, tiles);
  } catch (const Error&) {
    return;  // the crash is still reported, without this
  }
  const AscendCore& core = *find_target("ascend-a2")->ascend;  // the planner knows no other
  for (const auto& [scope, memory, capacity] : {std::tuple{"shared", "UB", core.ub_bytes},
                                                {"shared.dyn", "L1", core.l1_bytes},
                                                {"wmma.matrix_a", "L0A", core.l0a_bytes},
                                                {"wmma.matrix_b", "L0B", core.l0b_bytes},
                                                {"wmma.accumulator", "L0C", core.l0c_bytes}}) {
    for (const auto& [unused, newest] : tiles) {
      std::vector<std::string> names;
      std::uint64_t total = 0;
      for (const auto& [name, tile] : tiles) {
        if (tile.scope != scope || tile.first == 0 || tile.first > newest.first || tile.last < newest.first)
          continue;
        names.push_back(fmt::format("{} ({} of {})", name, format_bytes(tile.bytes), tile.type));
        total += tile.bytes;
      }
      if (total <= capacity) continue;
      finding.message += fmt::format("; the kernel's tiles outgrow {}: it needs {} at once, and has {}",
                                     memory, format_bytes(total), format_bytes(capacity));
      finding.location = kernel_line(diagnosis.capture.trace, *lowering, text, newest.first);
      finding.evidence.push_back({"in use together: " + join(names, ", ")});
      finding.fix = fmt::format(
          "Make these tiles smaller, or work in place. It is their size that {} cannot hold, whatever their "
          "type. "
          "The planner should report that, and not crash.",
          memory);
      return;
    }
  }
}

}  // namespace kw::triage
