// The routines of TileLang's headers that are modelled by hand, here and in `check`. A model holds only
// for the text that it was written from, so that text is known by its digest.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/triage/trace.h"

namespace kw::triage {

struct InstalledRoutine {
  std::string name;
  Location place;
  bool matches_model = false;
  std::string_view flaw;  // that the model has too, if one is known
  std::string_view workaround;

  bool is_called_in(std::string_view generated) const;
};

// Those that the installed headers define.
std::vector<InstalledRoutine> installed_routines(const PassTrace& trace);

// Of every definition of `name` in `header`, less comments and white space; with the line of the first.
std::optional<std::pair<std::uint64_t, std::uint32_t>> digest_of_routine(std::string_view header,
                                                                         std::string_view name);

}  // namespace kw::triage
