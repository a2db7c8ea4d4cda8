// Finds shapes and attributes that an operator's host code accepts. It calls that code, so it belongs in a
// child that survives crashes.
#pragma once

#include "ascend/trial.h"

namespace kw::semantic {

class Candidates {
 public:
  Candidates(const Caller& caller, const kw_::Definition& definition, const host::Request& request)
      : caller_(caller), definition_(definition), request_(request) {}

  // If the host code accepts none, the guess that got furthest.
  std::vector<host::Candidate> first() const;
  std::vector<host::Candidate> answer(const host::Question& question) const;

  // At the easy size, and then at the awkward ones. This alone calls no host code.
  std::vector<Guess> in_each_size(const host::Candidate& candidate) const;

 private:
  bool accepts(const Guess& guess) const;
  Sought seek(std::span<const Unknown> unknowns, const Guess& start, int max_attempts) const;
  std::vector<host::Candidate> plain() const;
  Guess with_counts(Guess guess) const;
  std::optional<Guess> accepted_form_of(const Guess& changed, const Guess& original) const;
  std::vector<Guess> changes_for(const host::Question& question) const;

  const Caller& caller_;
  const kw_::Definition& definition_;
  const host::Request& request_;
};

}  // namespace kw::semantic
