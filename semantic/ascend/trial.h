// Calls an operator's host code with one guess at its shapes, types and attributes.
#pragma once

#include <deque>
#include <optional>

#include "ascend/compiled/host_tiling.h"
#include "ascend/search.h"
#include "kernwright/host/context.h"

namespace kw::semantic {

namespace host = ascend::host;

kw_::Host& the_host();

// A guess has the shape of each input, then that of each output, then each attribute, and then the types: one
// choice among the definition's combinations, or for a PyTorch function, one for each tensor. An input whose
// integers the host code may read has those in place of a shape.
class Caller {
 public:
  Caller(const kw_::Definition& definition, const host::Request& request, std::span<const std::string> words);

  const std::vector<Unknown>& unknowns() const { return unknowns_; }
  const Guess& start() const { return start_; }
  std::size_t tensors() const { return definition_.inputs.size() + definition_.outputs.size(); }
  const kw_::Parameter& parameter(std::size_t tensor) const;
  std::size_t first_type() const { return tensors() + definition_.attributes.size(); }
  // The guess, in each way of typing it.
  std::vector<Guess> in_each_type(const Guess& guess) const;
  // For a PyTorch function: with a type of another size for one tensor.
  Guess with_wider_type(Guess guess, std::size_t tensor) const;

  // The launches that it makes. None if it refuses.
  std::vector<host::Trial> call(const Guess& guess) const;

 private:
  void add(Unknown unknown, Sizes start);
  void add_tensor(std::size_t index);
  gert::Tensor tensor_for(const Guess& guess, std::size_t index) const;
  gert::Attribute attribute_for(const Guess& guess, std::size_t index) const;
  std::vector<std::string> describe_attributes(const gert::Node& node, const Guess& guess) const;
  std::optional<host::Trial> tile(gert::Node node) const;
  std::vector<host::Trial> launch(const gert::Node& node) const;

  const kw_::Definition& definition_;
  const host::Request& request_;
  std::span<const std::string> words_;
  std::vector<Unknown> unknowns_;
  Guess start_;
  mutable std::deque<bool> was_read_;  // by tensor, in the latest call
};

}  // namespace kw::semantic
