// TIR's buffers and pointers, and the region copies that it has until LowerTileOp.
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kMaxPlanes = 4096;

// T.buffer(name, shape, data[, strides]) is a new buffer, or a new shape for the one that `data` is.
void buffer(Call& call) {
  if (call[1].kind != Value::Kind::list) return call.give_up();
  Machine& machine = call.machine;
  Analysis& analysis = machine.analysis();
  Shape shape;
  for (const Node* size : call[1].node->children) shape.sizes.push_back(machine.evaluate(*size));
  shape.strides.resize(shape.sizes.size());
  const bool has_strides =
      call[3].kind == Value::Kind::list && call[3].node->children.size() == shape.sizes.size();
  Value count = Value::of(1);
  for (std::size_t i = shape.sizes.size(); i-- > 0;) {
    shape.strides[i] = has_strides ? machine.evaluate(*call[3].node->children[i]) : count;
    count = machine.apply(Op::multiply, shape.strides[i], shape.sizes[i]);
  }
  machine.shape(call.site) = std::move(shape);

  const Type& type = call.site.type;
  Value view = Value::view(call[2].buffer, call[2].scalar, type);
  const Amount exact = Extent::elements(view, machine.amount(count)).length;
  const std::optional<std::int64_t> bytes =
      count.is_known_integer() && exact.most >= 0 ? std::optional(exact.most) : std::nullopt;
  if (!call[2].is_view()) {
    const auto planned = analysis.kernel->addresses.find(call[0].word());
    const bool has_address = planned != analysis.kernel->addresses.end() && type.memory != Memory::local;
    view.buffer = analysis.place_buffer(call.site, call[0].word(), type.memory,
                                        has_address ? std::optional(planned->second) : std::nullopt, bytes);
    view.scalar = {analysis.buffer(view.buffer).begin};
    const auto first = analysis.kernel->first_values.find(call[0].word());
    if (first != analysis.kernel->first_values.end() && type.memory == Memory::local)
      machine.store(view, Value::of(first->second), call.site);
  } else if (Buffer& tensor = analysis.buffer(view.buffer); tensor.memory == Memory::gm && !tensor.is_typed) {
    analysis.set_element_bits(view.buffer, type.bits);
    tensor.is_typed = true;
    if (!tensor.bytes) tensor.bytes = bytes;
  }
  view.node = &call.site;
  call.result = view;
}

// T.tvm_access_ptr(data, offset, extent), with the type moved into the node.
void pointer(Call& call) {
  if (!call[0].is_view()) return;
  Value view = call.machine.advance(Value::view(call[0].buffer, call[0].scalar, call.site.type), call[1]);
  if (const Amount extent = call.amount(2);
      view.is_view() && extent.is_exact && extent.most > 0 && extent.most <= INT32_MAX) {
    view.rows = 1;
    view.columns = view.pitch = static_cast<std::int32_t>(extent.most);
  }
  call.result = view;
}

void ramp(Call& call) { call.result = call[0]; }

// T.ascend_reinterpretcast(dst, src, type) makes one buffer another name for the other.
void alias(Call& call) {
  const Node* operand = call.arguments.empty() ? nullptr : call.site.children[0];
  Value* target = operand != nullptr && !operand->children.empty()
                      ? call.machine.variable(*operand->children[0])
                      : nullptr;
  if (target == nullptr || !target->is_view() || !call[1].is_view()) return call.give_up();
  target->buffer = call[1].buffer;
  target->scalar = {call.machine.analysis().buffer(call[1].buffer).begin};
}

// T.region(buffer[starts…], access, extents…)
struct Region {
  struct Axis {
    Amount size;
    Value stride;
  };

  Value start;
  Memory memory = Memory::none;
  bool is_empty = false;
  std::vector<Axis> axes;  // those longer than 1
};

std::optional<Region> region_of(Machine& machine, const Value& argument) {
  if (argument.kind != Value::Kind::list || argument.node->children.size() < 3) return std::nullopt;
  const auto& parts = argument.node->children;
  if (parts[0]->kind != Node::Kind::index) return std::nullopt;
  const auto starts = std::span(parts[0]->children).subspan(1);
  const auto extents = std::span(parts).subspan(2);
  Region region{machine.evaluate(*parts[0]->children[0])};
  if (!region.start.is_view() || region.start.node == nullptr) return std::nullopt;
  const Shape shape = machine.shape(*region.start.node);
  if (shape.sizes.size() != starts.size() || extents.size() > starts.size()) return std::nullopt;

  region.memory = machine.analysis().buffer(region.start.buffer).memory;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Value first = machine.evaluate(*starts[i]);
    region.start = machine.advance(region.start, machine.apply(Op::multiply, first, shape.strides[i]));
    const bool has_extent = i + extents.size() >= starts.size();
    const Value wanted =
        has_extent ? machine.evaluate(*extents[i + extents.size() - starts.size()]) : Value::of(1);
    // The compiler shortens a tile at the edge of its buffer.
    const Value room =
        machine.apply(Op::max, machine.apply(Op::subtract, shape.sizes[i], first), Value::of(0));
    const Amount size = machine.amount(machine.apply(Op::min, wanted, room));
    region.is_empty |= size.is(0) && region.memory == Memory::gm;
    if (!machine.amount(wanted).is(1)) region.axes.push_back({size, shape.strides[i]});
  }
  return region;
}

void touch_region(Call& call, Region region, Use use) {
  Machine& machine = call.machine;
  // Offsets in the other memories are not real ones until the matrices have their layout.
  if (region.memory == Memory::ub) machine.check_alignment(region.start, Alignment::of_memory, call.site);
  const auto take_axis = [&](bool must_be_dense) {
    Region::Axis axis{1, Value::of(1)};
    if (region.axes.empty() || (must_be_dense && !machine.amount(region.axes.back().stride).is(1)))
      return axis;
    axis = region.axes.back();
    region.axes.pop_back();
    return axis;
  };
  const Region::Axis columns = take_axis(true);
  const Region::Axis rows = take_axis(false);
  const Extent plane = Extent::matrix(region.start, rows.size, columns.size, machine.amount(rows.stride));
  Amount planes = 1;
  for (const Region::Axis& axis : region.axes) planes = planes * axis.size;
  if (!planes.is_exact || planes.most > kMaxPlanes) return machine.touch(region.start, use, {{kHuge, false}});
  for (std::int64_t i = 0; i < planes.most; ++i) {
    Value start = region.start;
    std::int64_t rest = i;
    for (const Region::Axis& axis : region.axes) {
      start =
          machine.advance(start, machine.apply(Op::multiply, Value::of(rest % axis.size.most), axis.stride));
      rest /= axis.size.most;
    }
    machine.touch(start, use, plane);
  }
}

// A side that the other's edge cuts short moves only as much as the other does.
void match_sizes(Region& a, Region& b) {
  if (a.axes.size() != b.axes.size()) return;
  for (std::size_t i = 0; i < a.axes.size(); ++i)
    a.axes[i].size = b.axes[i].size = a.axes[i].size.at_most(b.axes[i].size);
}

void copy(Call& call) {
  const bool adds = call.detail == "add";  // T.ascend_atomic_add has its destination first
  auto source = region_of(call.machine, call[adds ? 1 : 0]);
  auto destination = region_of(call.machine, call[adds ? 0 : 1]);
  if (!source || !destination) return call.give_up();
  const bool reads_ub = source->memory == Memory::ub;
  const bool writes_ub = destination->memory == Memory::ub;
  const bool is_for_vector = reads_ub || writes_ub;
  if (is_for_vector && std::max(source->memory, destination->memory) > Memory::ub) {
    // From one core to another: AscendWorkspaceReduction will send it through GM.
    if (!call.machine.analysis().pending.cross_core_sync) call.give_up();
    return;
  }
  if (is_for_vector == (call.machine.core() == kCube) || source->is_empty || destination->is_empty) return;
  match_sizes(*source, *destination);

  Pipe pipe = source->memory == Memory::l0c ? Pipe::fix : Pipe::mte1;
  if (reads_ub) pipe = writes_ub ? Pipe::v : Pipe::mte3;
  if (source->memory == Memory::gm) pipe = Pipe::mte2;
  call.on(pipe);
  touch_region(call, *destination, adds ? Use::accumulate : Use::write);
  touch_region(call, *source, Use::read);
  if (pipe == Pipe::mte2 && writes_ub && source->axes.size() == 1 &&
      call.machine.amount(source->axes[0].stride).is(1))
    call.machine.note_copy(destination->start, 0, source->start,
                           Extent::elements(source->start, source->axes[0].size));
}

constexpr Operation kOperations[] = {
    {"T::buffer", Side::pure, buffer},   {"T::tvm_access_ptr", Side::pure, pointer},
    {"T::Ramp", Side::pure, ramp},       {"T::ascend_reinterpretcast", Side::pure, alias},
    {"T::ascend_copy", Side::any, copy}, {"T::ascend_atomic_add", Side::any, copy, "add"},
};

}  // namespace

Operations tir_operations() { return kOperations; }

}  // namespace kw::ascend
