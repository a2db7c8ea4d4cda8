// Runs a kernel at its source and after its last pass. If the two differ, it bisects the passes between.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "commands/triage/values/forms.h"
#include "tir/values/compare.h"

namespace kw::triage {

constexpr std::string_view kLastPass = "the last pass";

// What a comparison rests on.
struct Coverage {
  std::string from;  // "the source", or a pass
  std::string to;
  bool is_whole = false;  // from the source to the last pass
  std::int64_t elements = 0;
  std::int64_t blocks_run = 0;
  std::int64_t blocks = 0;
  std::size_t input_sets = 0;
};

struct Divergence {
  values::Comparison comparison;  // of the first broken form
  std::size_t first_broken = 0;
  std::optional<std::size_t> last_sound;  // the forms between the two could not be run
  values::Reference* reference = nullptr;
};

class Bisection {
 public:
  // Runs the earliest form of `source` that can be run.
  explicit Bisection(Forms& source);

  // `later` is `source` itself, or the same kernel from another run.
  std::optional<Divergence> compare(Forms& later);
  // Of the source as written: a race, a stray store, a hang, or results made from memory that nothing wrote.
  std::optional<values::Fault> source_fault;
  std::optional<values::Undefined> undefined;
  std::optional<values::UnsetRead> unset_read;

  // Those whose results are mostly finite.
  std::vector<values::Reference*> telling_references();
  std::size_t start() const { return start_; }
  bool starts_at_source = true;      // or else the forms before start() could not be run
  std::optional<Coverage> coverage;  // nothing if no element was compared
  std::vector<Skipped> skipped;

 private:
  std::string try_start(std::size_t form);
  bool lasts(const values::Fault& fault);
  std::optional<values::Comparison> attempt(values::Reference& reference, Forms& later, std::size_t form,
                                            std::string& trouble);
  Divergence narrow(values::Reference& reference, Forms& later, std::size_t last,
                    const values::Comparison& wrong);

  Forms& source_;
  std::size_t start_ = 0;
  std::deque<values::Reference> references_;  // one for each set of inputs
};

}  // namespace kw::triage
