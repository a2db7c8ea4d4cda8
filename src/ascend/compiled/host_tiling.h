// What `check` asks of an operator's host tiling, and what that answers. kernwright-semantic compiles and
// runs it. It gets a Request, answers with the operators, and then gives an Answer to each Question.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernwright/host/form.h"

namespace kw::ascend::host {

// A tensor's shape or contents, or an attribute's value.
struct Given {
  std::string name;
  std::vector<std::int64_t> numbers;
  std::string text;

  void each(auto& visit) { visit(name, numbers, text); }
};

struct Request {
  std::vector<std::string> sources;
  std::vector<std::string> helpers;  // sources that are left out if clang refuses them
  std::vector<std::string> flags;
  std::vector<Given> shapes;  // with none, awkward ones are tried
  std::vector<Given> settings;
  bool is_for_950 = false;
  std::vector<std::int64_t> memories;  // the bytes of L0A, L0B, L0C, L1 and UB

  void each(auto& visit) { visit(sources, helpers, flags, shapes, settings, is_for_950, memories); }
};

using kw_::Form;

// What the host code does if a tensor is made larger.
enum class Growth : std::uint8_t {
  matters,
  is_ignored,  // along some axis, the launch stays the same
  is_refused,  // along every axis, so the host code vouches for the shape
};

struct Argument {
  std::string name;  // if it is one of the operator's own tensors
  std::string type;  // as C++ spells it
  std::int64_t type_code = 0;
  std::int64_t format_code = 0;
  std::int64_t bytes = 0;
  std::vector<std::int64_t> shape;
  Form form = Form::tensor;
  bool is_guessed = false;    // neither the user nor the operator's InferShape gave the shape
  bool has_any_type = false;  // a PyTorch function makes the same launch whatever its type
  Growth growth = Growth::matters;
  std::string image;  // the bytes of a record or a number, or those that the host wrote into a tensor

  bool operator==(const Argument&) const = default;
  void each(auto& visit) {
    visit(name, type, type_code, format_code, bytes, shape, form, is_guessed, has_any_type, growth, image);
  }
};

// One launch that the host code has agreed to.
struct Trial {
  std::string kernel;  // if the host code names it
  std::vector<Argument> arguments;
  std::vector<std::int64_t> template_arguments;
  std::int64_t tiling_key = 0;
  std::int64_t blocks = 0;
  std::vector<std::string> assumed;  // "axis=1", and whatever else we chose
  bool is_amiss = false;  // the host code read an axis that is not there, or made its first output empty
  bool is_easy = false;   // it has the first size, and no awkward one

  bool operator==(const Trial&) const = default;
  void each(auto& visit) {
    visit(kernel, arguments, template_arguments, tiling_key, blocks, assumed, is_amiss, is_easy);
  }
};

// Shapes, attributes and types that the host code accepts, at an easy size.
struct Candidate {
  std::vector<std::vector<std::int64_t>> numbers;  // only kernwright-semantic knows which is which
  std::int64_t rows = 0;                           // the size that counts tokens
  bool is_plain = false;                           // its tensors are made of rows and columns alone

  bool operator==(const Candidate&) const = default;
  void each(auto& visit) { visit(numbers, rows, is_plain); }
};

// The launches of a candidate, for each type and size.
using Family = std::vector<Trial>;

// A tensor that the kernel takes to be larger than its guessed shape.
struct Need {
  std::string tensor;
  std::int64_t factor = 0;

  void each(auto& visit) { visit(tensor, factor); }
};

struct Question {
  enum class Kind : std::uint8_t {
    family,
    easy_launches,  // of its first type
    mended,         // candidates that meet the needs, or have plainer sizes
    smaller,        // candidates that give the kernel less to do
    nearby,         // candidates with one size halved or doubled
    other_keys,     // candidates that choose another kernel or tiling key
  };

  Kind kind = Kind::family;
  std::size_t op = 0;
  Candidate candidate;
  std::vector<Need> needs;

  void each(auto& visit) { visit(kind, op, candidate, needs); }
};

struct Answer {
  Family family;
  std::vector<Candidate> candidates;
  std::string missing;  // a function with no code, for want of which the family lacks a launch

  void each(auto& visit) { visit(family, candidates, missing); }
};

struct Operator {
  std::string name;  // "AddCustom"
  std::string file;  // of its kernel, with no extension, if it says
  std::vector<std::string> tensors;
  std::vector<std::string> attributes;
  std::vector<Candidate> candidates;
  std::string refusal;  // why the host code refused the guess that got furthest

  void each(auto& visit) { visit(name, file, tensors, attributes, candidates, refusal); }
};

}  // namespace kw::ascend::host
