// What `explain` found, and the parts that lay it out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "commands/explain/explain.h"
#include "model/report.h"
#include "model/run.h"
#include "performance/headline.h"
#include "performance/load.h"
#include "performance/timeline/critical_path.h"
#include "performance/timeline/timeline.h"
#include "performance/verdict/assessment.h"

namespace kw::explain {

using verdict::Assessment;

inline constexpr std::size_t kLongestName = 50;  // inside a sentence

class Explanation final : public Payload {
 public:
  Explanation(Run source, Options chosen, std::vector<LoadSample> samples);

  void write_json(JsonWriter& json) const override;
  void lay_out(Layout& page) const override;
  [[nodiscard]] std::string summary() const override;

  // Of all kernel time, whatever --kernel chose.
  [[nodiscard]] verdict::Maybe share_of_time(const Assessment& kernel) const;
  [[nodiscard]] const Assessment* baseline_of(const Assessment& kernel) const;
  // Those with enough of the time to matter whose verdict more counters would settle.
  [[nodiscard]] std::vector<const Assessment*> kernels_to_measure() const;
  [[nodiscard]] std::string collect_command(const std::vector<const Assessment*>& wanted) const;
  // The line and the operator that launch most of it.
  [[nodiscard]] timeline::Site site_of(const Assessment& kernel) const;
  [[nodiscard]] const load::KernelPhases* phases_of(const Assessment& kernel) const;
  // "rank 3" or "process 1234".
  [[nodiscard]] std::string process_name(std::uint16_t process) const;

  Run run;
  Options options;
  std::optional<Pattern> metric_pattern;
  timeline::Timeline timeline;
  load::LoadTrace load;
  std::vector<Assessment> kernels;  // most time first
  headline::Headline answer;        // for the whole run, whatever --kernel chose
  std::uint64_t launches = 0;
  verdict::Maybe kernel_ns;

 private:
  void put_kernels_in_context();

  std::vector<timeline::KernelContext> contexts_;          // by shape
  std::vector<std::optional<load::KernelPhases>> phases_;  // by kernel
  std::vector<Assessment> baseline_;
  std::vector<const Assessment*> baseline_matches_;
};

// "3.2-9.5x", or "-".
std::string speedup_text(const verdict::Diagnosis& diagnosis);

// "train.py:12 (aten::item)", as far as that is known.
std::string site_text(const Run& run, const timeline::Site& site);
// ", on inputs (64x512, 512x512)", or nothing.
std::string shapes_text(const Run& run, const timeline::Site& site);
void write_site(JsonWriter& json, const Run& run, const timeline::Site& site);
void write_headline(JsonWriter& json, const Explanation& explanation);
void lay_out_headline(const Explanation& explanation, Layout& page);
// Nothing where the last line is to be about kernels alone.
std::optional<std::string> headline_sentence(const Explanation& explanation);

void lay_out_kernel(const Explanation& explanation, const Assessment& kernel, Layout& page);
void lay_out_roofline(const Explanation& explanation, Layout& page);
void lay_out_lanes(const Explanation& explanation, Layout& page);
void lay_out_timeline(const Explanation& explanation, Layout& page);
void lay_out_phases(const Explanation& explanation, const Assessment& kernel, Layout& page);
void lay_out_links(const Explanation& explanation, Layout& page);
void write_phases(JsonWriter& json, const load::KernelPhases& phases);
void write_links(JsonWriter& json, const load::LoadTrace& load);
std::string_view copy_name(CopyKind kind);

void add_findings(const Explanation& explanation, Report& report);

}  // namespace kw::explain
