// A kernel's parameters, and the names of its variables.
//
// A pointer is a tensor in GM, unless a tiling record lies behind it. Each scalar, and each field of a
// record, takes the value that `--set` gives it, or else stands for a value that we do not have.
#include <fmt/core.h>

#include "ascend/compiled/interpreter.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

using bytecode::address_in;
using bytecode::DataType;
using bytecode::Member;
using Kind = DataType::Kind;

// How many of the given settings that start with `prefix` name a field of the type.
std::size_t fields_given(const bytecode::Module& module, const DataType& type, const std::string& prefix,
                         const CheckOptions& options) {
  std::size_t count = type.kind != Kind::record && options.contents.contains(prefix) ? 1 : 0;
  for (const Member& member : type.members)
    count += fields_given(module, module.types[member.type],
                          member.name.empty() ? prefix : prefix + "." + member.name, options);
  return count;
}

}  // namespace

Scalar Interpreter::setting(const std::string& name, const DataType& type) {
  const int bits = static_cast<int>(8 * type.bytes);
  if (const auto given = analysis_.options.values.find(name); given != analysis_.options.values.end()) {
    if (type.kind != Kind::real) return {sign_extended(given->second, bits)};
    if (bits >= 32) return {bits_of_real(static_cast<double>(given->second), bits)};
  }
  if (const auto given = analysis_.options.reals.find(name); given != analysis_.options.reals.end()) {
    if (type.kind != Kind::real) fail("--set {}: it is an integer, and {} is not", name, given->second);
    if (bits >= 32) return {bits_of_real(given->second, bits)};
  }
  Bounds bounds;
  if (type.kind == Kind::unsigned_integer)
    bounds = {0, type.name == "bool" ? 1 : bits < 64 ? zero_extended(-1, bits) : kHuge};
  Terms& terms = machine_.terms();
  const Scalar value = terms.unknown(std::hash<std::string>{}(name), bounds, kNotFollowed);
  if (type.kind != Kind::real) settings_[terms.roots(value.sum).at(0)] = name;
  return value;
}

void Interpreter::note_needed(Scalar value) {
  if (value.is_known() || settings_.empty() || !needed_sums_.insert(value.sum).second) return;
  for (const std::uint32_t root : machine_.terms().roots(value.sum))
    if (const auto name = settings_.find(root); name != settings_.end()) analysis_.unset.insert(name->second);
}

void Interpreter::fill(std::int64_t offset, std::uint32_t index, const std::string& name) {
  const DataType& type = module_.types[index];
  if (!memory_.holds(offset, type.bytes)) return;
  analysis_.spend(1);
  if (type.kind == Kind::record) {
    for (const Member& member : type.members)
      fill(offset + member.offset, member.type, member.name.empty() ? name : name + "." + member.name);
  } else if (type.kind == Kind::array) {
    const DataType& element = module_.types[type.element];
    const auto given = analysis_.options.contents.find(name);
    const bool is_listed = given != analysis_.options.contents.end() && element.bytes <= 8 &&
                           (element.kind == Kind::signed_integer || element.kind == Kind::unsigned_integer);
    if (is_listed) analysis_.known_names.insert(name);
    for (std::int64_t i = 0; (i + 1) * element.bytes <= type.bytes && element.bytes > 0; ++i) {
      if (is_listed && i < std::ssize(given->second))
        memory_.store(offset + i * element.bytes, static_cast<int>(element.bytes), {given->second[i]});
      else
        fill(offset + i * element.bytes, type.element, fmt::format("{}[{}]", name, i));
    }
  } else if (type.bytes > 0 && type.bytes <= 8) {
    analysis_.known_names.insert(name);
    memory_.store(offset, static_cast<int>(type.bytes),
                  type.kind == Kind::pointer ? pointer_parameter({name, index}) : setting(name, type));
  }
}

// A kernel without GET_TILING_DATA casts the pointer, or copies word by word, so its type has to be found.
std::optional<std::uint32_t> Interpreter::record_behind(const Member& parameter) const {
  const std::uint32_t element = module_.types[parameter.type].element;
  if (module_.types[element].kind == Kind::record && !module_.types[element].is_library) return element;
  if (code_.reads_tiling) return std::nullopt;
  std::optional<std::uint32_t> best;
  std::pair<std::size_t, std::int64_t> best_rank;
  for (std::uint32_t index = 0; index < module_.types.size(); ++index) {
    const DataType& type = module_.types[index];
    if (type.kind != Kind::record || type.members.empty()) continue;
    const std::size_t given = fields_given(module_, type, parameter.name, analysis_.options);
    const bool looks_right =
        contains(to_lower(parameter.name), "tiling") && contains(to_lower(type.name), "tiling");
    const std::pair rank{2 * given + (looks_right ? 1 : 0), type.bytes};
    if (rank.first > 0 && rank > best_rank) std::tie(best, best_rank) = std::pair(index, rank);
  }
  return best;
}

Scalar Interpreter::holding(std::string_view image) {
  const std::optional<std::int64_t> offset = memory_.push(std::ssize(image));
  if (!offset) return not_followed();
  memory_.write(*offset, image);
  return {address_in(bytecode::kPrivateRegion, *offset)};
}

// CANN passes a list as words: where its addresses start, each tensor's rank and shape, and then the
// addresses.
Scalar Interpreter::list_of(Scalar tensor, const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> words{8 * (2 + std::ssize(shape)), std::ssize(shape) | std::int64_t{1} << 32};
  words.insert(words.end(), shape.begin(), shape.end());
  words.push_back(tensor.constant);
  return holding({reinterpret_cast<const char*>(words.data()), 8 * words.size()});
}

Scalar Interpreter::pointer_parameter(const Member& parameter) {
  const CheckOptions& options = analysis_.options;
  if (options.absent.contains(parameter.name)) return {};
  if (const auto image = options.records.find(parameter.name); image != options.records.end())
    return holding(image->second);
  const bool is_a_tensor = contains(parameter.name, ".") || options.bytes.contains(parameter.name);
  if (const std::optional<std::uint32_t> record = is_a_tensor ? std::nullopt : record_behind(parameter)) {
    const std::optional<std::int64_t> offset = memory_.push(module_.types[*record].bytes);
    if (!offset) return not_followed();
    fill(*offset, *record, parameter.name);
    return {address_in(bytecode::kPrivateRegion, *offset)};
  }
  const BufferId tensor = analysis_.tensor(parameter.name, analysis_.kernel->place);
  const std::int64_t element_bytes = module_.types[module_.types[parameter.type].element].bytes;
  if (element_bytes <= 8) analysis_.set_element_bits(tensor, static_cast<std::uint16_t>(8 * element_bytes));
  const Scalar address{address_in(bytecode::kFirstBufferRegion + tensor, 0)};
  const auto list = options.lists.find(parameter.name);
  return list == options.lists.end() ? address : list_of(address, list->second);
}

void Interpreter::take_parameter(std::int64_t offset, std::size_t index) {
  const Member& parameter = kernel_.parameters.at(index);
  const DataType& type = module_.types[parameter.type];
  const std::vector<std::int64_t>& passed = entry_.launch.arguments;
  const bool is_passed = index < passed.size() && passed[index] != bytecode::HostLaunch::kNotConstant &&
                         !analysis_.options.values.contains(parameter.name);
  if (is_passed && type.bytes <= 8)
    return memory_.store(offset, static_cast<int>(type.bytes), {passed[index]});
  const auto image = analysis_.options.records.find(parameter.name);
  if (type.kind == Kind::record && image != analysis_.options.records.end())
    return memory_.write(offset, std::string_view(image->second).substr(0, type.bytes));
  fill(offset, parameter.type, parameter.name);
}

void Interpreter::read_tiling(Scalar to, Scalar from, std::int64_t bytes) {
  const auto target = private_offset(to, bytes);
  if (!target) return;
  if (const auto source = private_offset(from, 0))
    return memory_.copy(*target, *source, std::min(bytes, memory_.size() - *source));
  const Value tensor = view_of(from, 8);
  const Member* variable = variable_at(to).first;
  if (!tensor.is_view() || variable == nullptr)
    return stop("GET_TILING_DATA", "its record could not be worked out");
  Buffer& buffer = analysis_.buffer(tensor.buffer);
  buffer.is_record = true;
  if (const auto image = analysis_.options.images.find(buffer.name); image != analysis_.options.images.end())
    return memory_.write(*target, std::string_view(image->second).substr(0, bytes));
  // The fields go by the parameter's name, or by the variable's.
  const bool by_variable =
      fields_given(module_, module_.types[variable->type], variable->name, analysis_.options) > 0;
  fill(*target, variable->type, by_variable ? variable->name : buffer.name);
}

std::pair<const Member*, std::int64_t> Interpreter::variable_at(Scalar address) const {
  const std::int64_t offset = address.constant - address_in(bytecode::kPrivateRegion, 0);
  for (const Frame& frame : frames_) {
    for (const Member& variable : frame.routine->variables) {
      const std::int64_t start = frame.memory + variable.offset;
      if (offset >= start && offset < start + module_.types[variable.type].bytes)
        return {&variable, offset - start};
    }
  }
  return {};
}

// The innermost of the user's own names: `inQueue`, for `op.inQueue`.
std::string Interpreter::name_at(Scalar address) const {
  auto [variable, offset] = variable_at(address);
  if (variable == nullptr) return "unnamed";
  std::string name = variable->name;
  for (const DataType* type = &module_.types[variable->type]; !type->is_library;) {
    if (type->kind == Kind::array && module_.types[type->element].bytes > 0) {
      type = &module_.types[type->element];
      name += fmt::format("[{}]", offset / type->bytes);
      offset %= type->bytes;
      continue;
    }
    const auto member = std::ranges::find_if(type->members, [&, offset = offset](const Member& each) {
      const DataType& its = module_.types[each.type];
      return offset >= each.offset && offset < each.offset + its.bytes &&
             !(its.kind == Kind::record && its.members.empty());
    });
    if (member == type->members.end()) break;
    if (!member->name.empty()) name = member->name;
    offset -= member->offset;
    type = &module_.types[member->type];
  }
  return name;
}

}  // namespace kw::ascend
