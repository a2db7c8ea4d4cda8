// Keeps one finding for each fault, however many iterations, cores, blocks and paths show it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ascend/machine/path.h"
#include "model/finding.h"

namespace kw::ascend {

struct FaultKey {
  enum class Kind : std::uint8_t {
    capacity,
    overrun,
    misaligned,
    bad_flag,
    set_twice,
    rival_waits,
    counter_overflow,
    deadlock,
    race_in_core,
    race_between_cores,
    race_between_blocks,
    leftover,
    queue,
    not_held,
    unwritten,
  };

  Kind kind;
  std::uint32_t subject = 0;  // a node, a buffer or a flag
  std::uint32_t detail = 0;

  auto operator<=>(const FaultKey&) const = default;
};

struct Sighting {
  FaultKey key;
  Certainty certainty = Certainty::certain;  // were the path sure to be taken
  bool spans_cores = false;
  // It is what bad data would cause in a sound kernel, so it counts only if every path has it.
  bool needs_every_path = false;
  std::optional<FaultKey> cause;  // a fault that would explain this one
};

class Faults {
 public:
  explicit Faults(const TranslationUnit& program) : program_(program) {}

  // `describe` is called only if this is the best sighting of the fault so far.
  void report(const Sighting& sighting, const std::function<Finding()>& describe);
  // Whether a sighting could add nothing.
  bool is_settled(const FaultKey& key) const;
  // The same `what` is listed once.
  void skip(std::string what, std::string why, Place place);
  bool has_skipped(const Node& site) const { return skipped_sites_.contains(site.id); }
  bool has_skipped_sites() const { return !skipped_sites_.empty(); }
  // Whether anything is skipped, or will be.
  bool is_incomplete() const;
  bool has_findings() const { return !faults_.empty(); }
  void skip_site(const Node& site, std::string what, std::string why);

  // Weighs what was reported since the last call by the assumptions that led to it.
  void end_path(const Path& path);
  void end_block(std::uint32_t paths);
  void move_to(std::vector<Finding>& findings, std::vector<Skipped>& skipped, const std::string& kernel);

  Location locate(Place place) const;
  // With the line of source, and the calls that led to it.
  Evidence cite(std::string text, Place place) const;

 private:
  struct Fault {
    Sighting sighting;
    Finding finding;
    Certainty certainty = Certainty::doubtful;
    Certainty unconditional = Certainty::doubtful;
    std::uint32_t paths = 0;  // of this block
  };

  void cite_assumptions(const Path& path, Finding& finding) const;

  void skip_at(std::string what, std::string why, Location location);

  const TranslationUnit& program_;
  mutable std::map<std::uint32_t, std::vector<std::string_view>> lines_;  // by file, once it is cited
  std::map<FaultKey, Fault> faults_;
  std::map<FaultKey, Fault> on_this_path_;
  std::vector<Skipped> skipped_;
  std::set<std::string> skipped_subjects_;
  std::set<std::uint32_t> skipped_sites_;
};

}  // namespace kw::ascend
