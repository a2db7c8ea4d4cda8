// What a right lowering keeps true. A property is judged on the result, and then followed back: the
// guilty pass is the one from which on it stays broken. So a property counts only from the pass that
// establishes it, and a fault that a later pass mends is none.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/triage/stages.h"

namespace kw::triage {

struct Property {
  enum class Kind : std::uint8_t {
    rule,
    keeps_writes,
    adds_no_writes,
    keeps_reads,
    writes_inside,
    reads_inside
  };

  Kind kind = Kind::rule;
  std::string subject;  // the rule, or the tensor

  bool is_about_writes() const { return kind != Kind::keeps_reads && kind != Kind::reads_inside; }
  // "check.race", "the writes of C".
  std::string name() const;
};

struct Breach {
  Property property;
  std::size_t result = 0;  // the stage at which it was found
};

struct Judgement {
  bool is_checked = false;
  std::vector<Breach> breaches;
  std::vector<Skipped> skipped;
};

Judgement judge_result(Stages& stages, bool with_footprints);

struct Origin {
  std::size_t first_broken = 0;
  std::optional<std::size_t> last_sound;  // the stages between the two could not be judged
};

Origin find_origin(Stages& stages, const Breach& breach);

// Null if that stage could not be read, or has no such tensor.
const Touched* touched_at(Stages& stages, std::size_t stage, const Property& property);

}  // namespace kw::triage
