#include "ascend/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

void kw_missing_axis(std::int64_t rank, std::int64_t axis) {
  using namespace kw::semantic;
  kw_::Host& host = the_host();
  host.is_amiss = true;
  if (!host.is_strict) return;
  // An axis that is counted from the end comes as a negative number.
  compared(rank, axis < 0 ? rank - axis : axis + 1, static_cast<std::int64_t>(Relation::equality));
  host.has_complained = true;
}

namespace kw::semantic {
namespace {

using Kind = Unknown::Kind;
using AttributeKind = gert::Attribute::Kind;

// What a PyTorch function's tensors may hold. The first kRealTypes take each other's place.
constexpr std::array kTorchTypes{ge::DT_FLOAT16, ge::DT_BF16,  ge::DT_FLOAT, ge::DT_INT32, ge::DT_INT64,
                                 ge::DT_INT8,    ge::DT_UINT8, ge::DT_BOOL,  ge::DT_INT16};
constexpr std::int64_t kRealTypes = 3;

std::string spelling_of(ge::DataType type) {
  // clang-format off
  constexpr std::pair<ge::DataType, std::string_view> kTypes[] = {
      {ge::DT_FLOAT, "float"},     {ge::DT_FLOAT16, "half"},    {ge::DT_BF16, "bfloat16_t"}, {ge::DT_DOUBLE, "double"},
      {ge::DT_INT8, "int8_t"},     {ge::DT_INT16, "int16_t"},   {ge::DT_INT32, "int32_t"},   {ge::DT_INT64, "int64_t"},
      {ge::DT_UINT16, "uint16_t"}, {ge::DT_UINT32, "uint32_t"}, {ge::DT_UINT64, "uint64_t"}, {ge::DT_BOOL, "bool"},
      {ge::DT_INT4, "int4b_t"},    {ge::DT_COMPLEX64, "uint64_t"}, {ge::DT_COMPLEX32, "uint32_t"}};
  // clang-format on
  for (const auto& [each, name] : kTypes)
    if (each == type) return std::string(name);
  return "uint8_t";
}

const host::Given* find(const std::vector<host::Given>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &host::Given::name);
  return found == all.end() ? nullptr : &*found;
}

bool is_modelled(const std::string& chip) {
  return chip.starts_with("ascend910b") || chip.starts_with("ascend910_9") || chip.starts_with("ascend950");
}

bool holds_integers(const kw_::Parameter& parameter) {
  return !parameter.types.empty() &&
         (parameter.types[0] == ge::DT_INT32 || parameter.types[0] == ge::DT_INT64);
}

host::Argument argument_for(const std::string& name, const gert::Tensor& tensor, bool is_guessed) {
  return {.name = name,
          .type = spelling_of(tensor.type),
          .type_code = tensor.type,
          .format_code = tensor.format,
          .bytes = static_cast<std::int64_t>(tensor.GetSize()),
          .shape = tensor.shape.GetDims(),
          .form = tensor.is_absent ? host::Form::absent : host::Form::tensor,
          .is_guessed = is_guessed};
}

}  // namespace

kw_::Host& the_host() {
  static kw_::Host& host = *new kw_::Host;  // the loaded code's destructors may outlive ours
  return host;
}

Caller::Caller(const kw_::Definition& definition, const host::Request& request,
               std::span<const std::string> words)
    : definition_(definition), request_(request), words_(words), was_read_(tensors()) {
  std::size_t combinations = 1;
  for (std::size_t i = 0; i < tensors(); ++i) {
    add_tensor(i);
    combinations = std::max(combinations, parameter(i).types.size());
  }
  for (const gert::Attribute& attribute : definition.attributes) {
    const bool is_given = find(request.settings, attribute.name) != nullptr;
    // The first choice of a text is its default. A real keeps its own.
    if (attribute.kind == AttributeKind::text)
      add({.kind = Kind::choice, .choices = std::ssize(words) + 1, .is_given = is_given}, {0});
    else if (attribute.kind == AttributeKind::list)
      add({.kind = Kind::list, .is_given = is_given}, attribute.list.items);
    else if (attribute.kind == AttributeKind::truth)
      add({.kind = Kind::choice, .choices = 2, .is_given = is_given}, {attribute.integer});
    else
      add({.is_optional = attribute.is_absent, .is_given = is_given || attribute.kind == AttributeKind::real},
          attribute.is_absent ? Sizes{} : Sizes{attribute.integer});
  }
  if (definition.call == nullptr) add({Kind::choice, static_cast<std::int64_t>(combinations)}, {0});
  for (std::size_t i = 0; definition.call != nullptr && i < tensors(); ++i)
    add({Kind::choice, std::ssize(kTorchTypes)}, {0});
}

void Caller::add(Unknown unknown, Sizes start) {
  unknowns_.push_back(unknown);
  start_.push_back(std::move(start));
}

void Caller::add_tensor(std::size_t index) {
  const kw_::Parameter& declared = parameter(index);
  const bool is_input = index < definition_.inputs.size();
  const bool may_be_absent = declared.is_optional && is_input;
  const bool is_read =
      is_input && holds_integers(declared) &&
      (declared.is_read_by_host || std::ranges::count(definition_.read_by_host, static_cast<int>(index)) > 0);
  if (const host::Given* shape = find(request_.shapes, declared.name))
    return add({.kind = Kind::shape, .is_optional = may_be_absent, .is_given = true}, shape->numbers);
  if (const host::Given* contents = find(request_.settings, declared.name); is_read && contents != nullptr)
    return add({.kind = Kind::list, .is_given = true}, contents->numbers);
  if (is_read && !may_be_absent) return add({.kind = Kind::list}, {1});
  const bool holds_indices = is_input && holds_integers(declared) && !holds_integers(definition_.inputs[0]);
  add({.kind = Kind::shape, .is_optional = may_be_absent, .holds_indices = holds_indices},
      may_be_absent   ? Sizes{}
      : holds_indices ? Sizes{kSearchRows}
                      : Sizes{kSearchRows, kSearchColumns});
}

const kw_::Parameter& Caller::parameter(std::size_t tensor) const {
  const std::size_t inputs = definition_.inputs.size();
  return tensor < inputs ? definition_.inputs[tensor] : definition_.outputs[tensor - inputs];
}

std::vector<Guess> Caller::in_each_type(const Guess& guess) const {
  std::vector<Guess> all{guess};
  const std::int64_t own = guess[first_type()][0];
  const bool is_torch = definition_.call != nullptr;
  const std::int64_t count = !is_torch ? unknowns_.back().choices : own < kRealTypes ? kRealTypes : 0;
  for (std::int64_t type = 0; type < count; ++type) {
    if (type == own) continue;
    Guess& other = all.emplace_back(guess);
    std::replace(other.begin() + static_cast<std::ptrdiff_t>(first_type()), other.end(), Sizes{own},
                 Sizes{type});
  }
  return all;
}

Guess Caller::with_wider_type(Guess guess, std::size_t tensor) const {
  std::int64_t& type = guess[first_type() + tensor][0];
  const ge::DataType other = kTorchTypes.at(type) == ge::DT_INT64 ? ge::DT_INT32 : ge::DT_INT64;
  type = std::ranges::find(kTorchTypes, other) - kTorchTypes.begin();
  return guess;
}

gert::Tensor Caller::tensor_for(const Guess& guess, std::size_t index) const {
  const kw_::Parameter& declared = parameter(index);
  gert::Tensor tensor;
  const auto combination = static_cast<std::size_t>(guess[first_type()][0]);
  if (definition_.call != nullptr) tensor.type = kTorchTypes.at(guess[first_type() + index][0]);
  if (!declared.types.empty()) tensor.type = declared.types[combination % declared.types.size()];
  if (!declared.formats.empty()) tensor.format = declared.formats[combination % declared.formats.size()];
  tensor.is_absent = guess[index].empty();
  const bool is_listed = unknowns_[index].kind == Kind::list;
  for (const std::int64_t size : is_listed ? Sizes{std::ssize(guess[index])} : guess[index])
    tensor.shape.AppendDim(size);
  tensor.was_read = &(was_read_[index] = false);
  if (const host::Given* contents = find(request_.settings, declared.name);
      contents != nullptr || is_listed) {
    for (const std::int64_t number : is_listed ? guess[index] : contents->numbers)
      tensor.contents.append(reinterpret_cast<const char*>(&number),
                             std::max(ge::bits_of(tensor.type) / 8, 1));
    tensor.contents.resize(std::max(tensor.contents.size(), tensor.GetSize()));
  }
  return tensor;
}

gert::Attribute Caller::attribute_for(const Guess& guess, std::size_t index) const {
  gert::Attribute attribute = definition_.attributes[index];
  const Sizes& numbers = guess[tensors() + index];
  if (const host::Given* given = find(request_.settings, attribute.name)) {
    attribute.integer = given->numbers.empty() ? 0 : given->numbers[0];
    attribute.real = static_cast<float>(parse_number(given->text).value_or(0));
    attribute.text = given->text;
    attribute.list.items = given->numbers;
    attribute.is_absent = false;
  } else if (attribute.kind == AttributeKind::list) {
    attribute.list.items = numbers;
  } else if (attribute.kind == AttributeKind::text) {
    if (numbers[0] > 0) attribute.text = words_[numbers[0] - 1];
    attribute.is_absent &= numbers[0] == 0;
  } else if (attribute.kind != AttributeKind::real) {
    attribute.is_absent = numbers.empty();
    if (!numbers.empty()) attribute.integer = numbers[0];
  }
  if (attribute.lists_reals) {
    Sizes& items = attribute.list.items;
    if (items != start_[tensors() + index]) attribute.reals.assign(items.begin(), items.end());
    std::ranges::copy(attribute.reals, reinterpret_cast<float*>(items.data()));
  }
  return attribute;
}

// Those that neither the user nor a default gave.
std::vector<std::string> Caller::describe_attributes(const gert::Node& node, const Guess& guess) const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < tensors(); ++i)
    if (unknowns_[i].kind == Kind::list && !unknowns_[i].is_given && was_read_[i])
      parts.push_back(fmt::format("{}={}", parameter(i).name, fmt::join(guess[i], ",")));
  for (std::size_t i = 0; i < node.attributes.all.size(); ++i) {
    const gert::Attribute& attribute = node.attributes.all[i];
    const std::size_t index = tensors() + i;
    if (unknowns_[index].is_given || attribute.is_absent ||
        (!attribute.is_assumed && guess[index] == start_[index]))
      continue;
    parts.push_back(attribute.kind == AttributeKind::text
                        ? fmt::format("{}={}", attribute.name, attribute.text)
                        : fmt::format("{}={}", attribute.name, fmt::join(guess[index], ",")));
  }
  return parts;
}

std::vector<host::Trial> Caller::call(const Guess& guess) const {
  kw_::Host& host = the_host();
  host.has_complained = host.is_amiss = false;
  host.template_arguments.clear();
  host.launches.clear();
  host.inventions.clear();

  gert::Node node{.name = definition_.name, .platform = host.platform};
  for (std::size_t i = 0; i < tensors(); ++i)
    (i < definition_.inputs.size() ? node.inputs : node.outputs).push_back(tensor_for(guess, i));
  for (std::size_t i = 0; i < definition_.attributes.size(); ++i)
    node.attributes.all.push_back(attribute_for(guess, i));

  std::vector<host::Trial> trials;
  if (definition_.call != nullptr)
    trials = launch(node);
  else if (std::optional<host::Trial> trial = tile(node))
    trials.push_back(std::move(*trial));
  if (std::ranges::any_of(trials, [](const host::Trial& trial) { return trial.blocks == 0; })) return {};
  for (host::Trial& trial : trials) {
    trial.is_amiss = host.is_amiss;
    trial.assumed = describe_attributes(node, guess);
    trial.assumed.insert(trial.assumed.end(), host.inventions.begin(), host.inventions.end());
    if (!definition_.chips.empty() && std::ranges::none_of(definition_.chips, is_modelled))
      trial.assumed.push_back(fmt::format("the rules of A2 in place of {}'s", definition_.chips[0]));
  }
  return trials;
}

std::optional<host::Trial> Caller::tile(gert::Node node) const {
  const std::size_t inputs = node.inputs.size();
  std::vector<bool> is_inferred(tensors());
  if (definition_.infer_shape != nullptr) {
    gert::InferShapeContext shapes{node};
    for (gert::Tensor& output : shapes.outputs) output.shape = {};
    if (definition_.infer_shape(&shapes) != ge::GRAPH_SUCCESS) return std::nullopt;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const gert::Shape& shape = shapes.outputs[i].shape;
      is_inferred[inputs + i] = !shape.IsScalar() && std::ranges::min(shape.GetDims()) >= 0;
      if (is_inferred[inputs + i] && !unknowns_[inputs + i].is_given) node.outputs[i].shape = shape;
    }
    the_host().is_amiss |= !node.outputs.empty() && node.outputs[0].GetShapeSize() == 0;
  }
  gert::TilingParseContext parsing{node,
                                   definition_.parse != nullptr ? definition_.new_compile_info() : nullptr};
  if (definition_.parse != nullptr && definition_.parse(&parsing) != ge::GRAPH_SUCCESS) return std::nullopt;
  gert::TilingContext context{node, parsing.compile_info};
  if (definition_.tiling(&context) != ge::GRAPH_SUCCESS) return std::nullopt;

  host::Trial trial{.tiling_key = static_cast<std::int64_t>(context.key), .blocks = context.blocks};
  if (const std::uint64_t index = context.key - kw_::kFirstTemplateKey;
      index < the_host().template_arguments.size())
    trial.template_arguments = the_host().template_arguments[index];
  for (std::size_t i = 0; i < tensors(); ++i) {
    host::Argument& argument = trial.arguments.emplace_back(
        argument_for(parameter(i).name, i < inputs ? node.inputs[i] : node.outputs[i - inputs],
                     !unknowns_[i].is_given && !is_inferred[i]));
    if (parameter(i).is_list && argument.form == host::Form::tensor) argument.form = host::Form::list;
    if (i < inputs && was_read_[i]) argument.image = node.inputs[i].contents;
  }
  // One more tensor takes the rank and the eight sizes of each output that the kernel gives its shape.
  constexpr std::int64_t kBytesOfAShape = 9 * sizeof(std::uint64_t);
  if (const auto count = std::ranges::count(definition_.outputs, true, &kw_::Parameter::is_shaped_by_kernel))
    trial.arguments.push_back({.bytes = count * kBytesOfAShape});
  // A workspace that is too small to hold the library's part is all the kernel's own.
  const std::size_t workspace = context.workspaces[0];
  trial.arguments.push_back(
      {.bytes = static_cast<std::int64_t>(
           workspace - (workspace >= kw_::kLibraryWorkspaceBytes ? kw_::kLibraryWorkspaceBytes : 0))});
  trial.arguments.push_back(
      {.form = host::Form::record,
       .image = {context.record.bytes, std::min(context.record.size, sizeof context.record.bytes)}});
  return trial;
}

std::vector<host::Trial> Caller::launch(const gert::Node& node) const {
  definition_.call(node);
  std::vector<host::Trial> trials;
  for (const kw_::HostLaunch& made : the_host().launches) {
    host::Trial& trial = trials.emplace_back(host::Trial{.kernel = made.kernel, .blocks = made.blocks});
    for (const kw_::Argument& passed : made.arguments) {
      host::Argument argument{.form = passed.form};
      if (passed.input >= 0)
        argument = argument_for(parameter(passed.input).name, node.inputs[passed.input],
                                !unknowns_[passed.input].is_given);
      argument.bytes = passed.bytes;
      argument.image = passed.image;
      trial.arguments.push_back(std::move(argument));
    }
  }
  return trials;
}

}  // namespace kw::semantic
