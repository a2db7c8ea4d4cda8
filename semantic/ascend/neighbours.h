// Guesses near one that the host code has accepted. The host code may refuse any of them.
#pragma once

#include "ascend/search.h"

namespace kw::semantic {

class Neighbours {
 public:
  static constexpr std::int64_t kFewRows = 12;

  // `rows` is the size that counts tokens.
  Neighbours(std::span<const Unknown> unknowns, const Guess& guess, std::int64_t rows)
      : unknowns_(unknowns), guess_(guess), rows_(rows) {}

  // With room for `factor` times as much in one tensor.
  void enlarge(std::size_t tensor, std::int64_t factor);
  // With large sizes made small.
  void shrink();
  void cut_rows() { replace(rows_, kFewRows); }
  // With sizes that more kernels are written for: no 1, no 0, no odd size, and one axis for indices.
  void make_usual();
  void halve_and_double();
  // With sizes and attributes far apart, which a tiling may treat in other ways.
  void spread();

  std::vector<Guess> take() { return std::move(made_); }

 private:
  std::vector<std::int64_t> sizes() const;
  std::vector<std::size_t> attributes() const;
  void replace(std::int64_t from, std::int64_t to);
  void set(std::size_t unknown, Sizes sizes);
  void add(Guess changed);

  std::span<const Unknown> unknowns_;
  const Guess& guess_;
  std::int64_t rows_;
  std::vector<Guess> made_;
};

}  // namespace kw::semantic
