#include "ascend/operations/operation.h"

#include <fmt/core.h>

#include <map>

#include "ascend/faults/words.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

const std::map<std::string_view, const Operation*>& table() {
  static const auto by_name = [] {
    std::map<std::string_view, const Operation*> rows;
    for (const Operations library :
         {ascendc_operations(), c_api_operations(), pto_operations(), scalar_operations(), sync_operations(),
          tir_operations(), vector_operations()}) {
      for (const Operation& operation : library)
        for (const std::string_view name : split_words(operation.names)) rows.emplace(name, &operation);
    }
    return rows;
  }();
  return by_name;
}

const Operation* find(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

bool is_library_namespace(std::string_view name) {
  for (const std::string_view known :
       {"", "AscendC", "ascend", "ascend_pto", "pto", "tl", "std", "cce", "simd_inst", "T"})
    if (name == known) return true;
  return false;
}

}  // namespace

const Operation* find_operation(const Node& call) {
  if (call.kind == Node::Kind::method) return find("." + call.text);
  if (const Operation* qualified = find(fmt::format("{}::{}", call.qualifier, call.text))) return qualified;
  return is_library_namespace(call.qualifier) ? find(call.text) : nullptr;
}

Value perform(const Operation& operation, Machine& machine, const Node& site,
              std::span<const Value> arguments) {
  const bool is_on_cube = machine.core() == kCube;
  if (operation.side == (is_on_cube ? Side::vector : Side::cube)) {
    if (machine.is_singled_out() && !machine.analysis().faults.has_skipped(site)) {
      machine.analysis().faults.skip_site(
          site, fmt::format("{} at line {}", name_of(site), site.place.line),
          fmt::format("it is given to a {} core, which has no pipe for it", is_on_cube ? "Cube" : "Vector"));
    }
    return {};
  }
  Call call(machine, operation, site, arguments);
  operation.perform(call);
  return call.result;
}

Extent fractal(const Value& view, Amount rows, Amount columns, Amount all_rows) {
  return {rows * kBlockBytes, all_rows.rounded_up(kFractalRows) * kBlockBytes,
          (columns * view.bits).over(8 * kBlockBytes)};
}

const Value& Call::operator[](std::size_t i) const {
  static const Value nothing;
  return i < arguments.size() ? arguments[i] : nothing;
}

Amount Call::parameter(std::size_t i) const {
  return machine.amount(i < site.parameters.size() ? machine.evaluate(*site.parameters[i]) : Value{});
}

std::string_view Call::parameter_word(std::size_t i) const {
  return i < site.parameters.size() ? std::string_view(site.parameters[i]->text) : std::string_view();
}

std::vector<std::int64_t> Call::numeric_parameters() const {
  std::vector<std::int64_t> numbers;
  for (const Node* parameter : site.parameters)
    if (const Value value = machine.evaluate(*parameter); value.is_known_integer())
      numbers.push_back(limited(value.scalar.constant));
  return numbers;
}

Call& Call::on(Pipe pipe) {
  machine.issue(Instruction::Kind::work, pipe, site);
  return *this;
}

Call& Call::touch(const Value& view, Use use, const Extent& extent, Alignment alignment) {
  if (extent.length.most > 0 && extent.runs.most > 0) machine.check_alignment(view, alignment, site);
  machine.touch(view, use, extent);
  return *this;
}

void Call::set(Pipe from, Pipe to, std::int32_t id) {
  Instruction& instruction = machine.issue(Instruction::Kind::set_event, from, site);
  instruction.peer = to;
  instruction.id = id;
}

void Call::wait(Pipe from, Pipe to, std::int32_t id) {
  Instruction& instruction = machine.issue(Instruction::Kind::wait_event, to, site);
  instruction.peer = from;
  instruction.id = id;
}

void Call::handshake(Pipe from, Pipe to, std::int32_t id) {
  set(from, to, id);
  wait(from, to, id);
}

void Call::barrier(Pipe pipe) { machine.issue(Instruction::Kind::barrier, pipe, site); }

void Call::give_up(bool may_be_sync) {
  machine.not_understood(site, fmt::format("{} at line {}", name_of(site), site.place.line),
                         "its arguments are not in a form that is modelled, or depend on data", may_be_sync);
}

}  // namespace kw::ascend
