// Turns operands into accesses, and checks each against the size of its buffer.
#include <fmt/core.h>

#include <cstring>

#include "ascend/faults/memory_faults.h"
#include "ascend/machine/machine.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kMaxRowsRemembered = 64;

// Sorts, and joins the accesses that touch each other.
void coalesce(std::vector<Access>& accesses) {
  const auto group = [](const Access& access) {
    return std::tuple(access.buffer, access.use, access.is_exact);
  };
  std::ranges::sort(accesses, {},
                    [&](const Access& access) { return std::pair(group(access), access.range.begin); });
  std::vector<Access> joined;
  for (const Access& access : accesses) {
    Range* last = !joined.empty() && group(joined.back()) == group(access) ? &joined.back().range : nullptr;
    if (last != nullptr && last->runs == 1 && access.range.runs == 1 && access.range.begin <= last->end()) {
      last->length = std::max(last->end(), access.range.end()) - last->begin;
    } else {
      joined.push_back(access);
    }
  }
  accesses = std::move(joined);
}

// What the host has written there.
std::optional<Value> value_in_image(const CheckOptions& options, const Buffer& tensor, const Value& view) {
  const auto image = options.images.find(tensor.name);
  const std::int64_t at = view.scalar.constant;
  if (image == options.images.end() || tensor.is_written || !view.scalar.is_known() || at < 0 ||
      view.bits < 8 || view.bits > 64 || at + view.bits / 8 > std::ssize(image->second))
    return std::nullopt;
  std::int64_t bits = 0;
  std::memcpy(&bits, &image->second[at], view.bits / 8);
  if (!view.holds_floats) return Value::of(bits);
  if (view.bits == 64) return Value::real(std::bit_cast<double>(bits));
  return view.bits == 32 ? Value::real(std::bit_cast<float>(static_cast<std::int32_t>(bits))) : Value{};
}

}  // namespace

std::uint32_t Machine::current_iteration() {
  if (loops_.empty() || loops_.back().iteration != 0) return loops_.empty() ? 0 : loops_.back().iteration;
  std::uint32_t outer = 0;
  for (OpenLoop& open : loops_) {
    if (open.iteration == 0) {
      open.iteration = static_cast<std::uint32_t>(trace_.iterations.size());
      trace_.iterations.push_back({open.loop, open.value, outer});
    }
    outer = open.iteration;
  }
  return outer;
}

Moment Machine::moment(const Node& site) {
  const std::uint32_t iteration = current_iteration();
  return {block_, core_, Pipe::all, &site, trace_.iterations, iteration};
}

Instruction& Machine::issue(Instruction::Kind kind, Pipe pipe, const Node& site) {
  analysis_.spend(1);
  site_ = &site;
  if (gathering_ != nullptr) {
    if (kind != Instruction::Kind::work)
      analysis_.faults.skip_site(site, fmt::format("{} at line {}", name_of(site), site.place.line),
                                 "it is inside one vector instruction");
    return gathering_->unissued;
  }
  return trace_.instructions.emplace_back(
      Instruction{.kind = kind,
                  .pipe = pipe,
                  .site = &site,
                  .iteration = current_iteration(),
                  .first_access = static_cast<std::uint32_t>(trace_.accesses.size()),
                  .fingerprint = fingerprint_});
}

void Machine::record(const Access& access) {
  Buffer& buffer = analysis_.buffer(access.buffer);
  if (gathering_ != nullptr) {
    gathering_->accesses.push_back(access);
    gathering_->sites.push_back(site_);
    return;
  }
  if (access.use != Use::read) {
    buffer.is_written = true;
    contents_.forget(buffer.space, access.range.begin, access.range.end());
  }
  buffer.is_blurred |= !access.is_exact;
  trace_.accesses.push_back(access);
  ++trace_.instructions.back().accesses;
}

void Machine::touch(const Value& view, Use use, const Extent& extent, std::optional<Core> owner) {
  if (!view.is_view() || view.buffer == Analysis::whole(Memory::none) ||
      (view.bits == 0 && extent.length.most == 0)) {
    return analysis_.faults.skip_site(*site_, fmt::format("an operand at line {}", site_->place.line),
                                      "the memory that it refers to could not be worked out");
  }
  const Buffer& buffer = analysis_.buffer(view.buffer);
  if (buffer.memory == Memory::local) return;
  if (extent.length.most < 0 || extent.runs.most < 0) {
    return analysis_.faults.skip_site(
        *site_, fmt::format("an operand at line {}", site_->place.line),
        "its size is negative at times, and what the hardware does then is not modelled");
  }
  if (extent.length.most == 0 || extent.runs.most == 0) return;

  if (use == Use::write && registers.atomic && buffer.memory == Memory::gm) use = Use::accumulate;
  const Bounds address = path_.bounds(view.scalar);
  const Access access{
      .range = Range::of(address.least, extent.length.most, extent.stride.most, extent.runs.most),
      .buffer = view.buffer,
      .use = use,
      .owner = buffer.memory == Memory::ub ? owner.value_or(core_) : kCube,
      .unit_flag = registers.unit_flag && buffer.memory == Memory::l0c};
  const bool has_exact_shape =
      extent.length.is_exact && extent.runs.is_exact && (extent.stride.is_exact || extent.runs.most == 1);
  if (!has_exact_shape || address.least != address.most || speculating_ > 0)
    return touch_somewhere(view, access, extent, address);
  if (!is_in_bounds(analysis_, access)) {
    report_overrun(analysis_, access, moment(*site_), !path_.assumptions().empty());
  } else {
    analysis_.links[site_->id].was_in_bounds = true;
  }
  record(access);
}

void Machine::touch_somewhere(const Value& view, Access access, const Extent& extent, Bounds address) {
  const Buffer& buffer = analysis_.buffer(view.buffer);
  const std::int64_t limit = buffer.bytes ? buffer.begin + *buffer.bytes : analysis_.capacity(buffer.memory);
  const bool start_is_known = address.least == address.most;
  if (start_is_known && buffer.memory != Memory::gm && speculating_ == 0) {
    // However long it turns out to be, it has a first element.
    touch(view, access.use, {std::min<std::int64_t>(extent.length.most, std::max(view.bits / 8, 1))},
          access.owner);
  }
  const std::int64_t end = limited(address.most + (access.range.end() - access.range.begin));
  const bool may_pass_end = extent.is_estimate ? address.most >= limit : end > limit || end == kHuge;
  if (address.least < buffer.begin || may_pass_end) {
    analysis_.faults.skip(
        fmt::format("the bounds of {}", name_of(buffer)),
        has_wrapped_ ? "an address or a length wraps at 64 bits, or depends on a value that is not known"
                     : "an address or a length depends on a value that is not known",
        site_->place);
  }
  if (!start_is_known || !extent.stride.is_exact || end > limit) {
    const std::int64_t begin = std::max(address.least, buffer.begin);
    if (std::min(end, limit) <= begin) return;
    access.range = Range::of(begin, std::min(end, limit) - begin);
  }
  access.is_exact = false;
  record(access);
}

void Machine::note_copy(const Value& destination, Amount pitch_bytes, const Value& source,
                        const Extent& extent) {
  const bool is_plain =
      destination.is_view() && source.is_view() && destination.scalar.is_known() && extent.length.is_exact;
  if (!is_plain || source.holds_floats || extent.length.most <= 0 || extent.runs.most <= 0) return;
  const std::uint32_t space = analysis_.buffer(destination.buffer).space;
  const std::int64_t rows =
      extent.stride.is_exact && pitch_bytes.is_exact ? std::min(extent.runs.most, kMaxRowsRemembered) : 1;
  Value from = source;
  for (std::int64_t row = 0; row < rows; ++row) {
    contents_.remember(space, destination.scalar.constant + limited_product(row, pitch_bytes.most),
                       extent.length.most, from);
    from.scalar.constant = limited(from.scalar.constant + extent.stride.most);
  }
}

bool Machine::add_source(Formula& formula, const Value& view, std::int64_t bytes) {
  const std::uint32_t space = analysis_.buffer(view.buffer).space;
  Contents known = contents_.part(space, view.scalar.constant, view.scalar.constant + bytes);
  if (known.size() == 0) return false;
  analysis_.spend(known.size());
  formula.sources.push_back({std::move(known), space, view.scalar.constant});
  return true;
}

void Machine::note_formula(const Value& destination, std::int64_t bytes, Formula formula) {
  if (const std::optional<Value> held = formulas_.add(std::move(formula)))
    contents_.remember(analysis_.buffer(destination.buffer).space, destination.scalar.constant, bytes, *held);
}

Value Machine::read_tensor(const Value& view) {
  Buffer& tensor = analysis_.buffer(view.buffer);
  tensor.is_read_by_scalar = true;
  if (const std::optional<Value> value = value_in_image(analysis_.options, tensor, view)) return *value;
  const auto given = analysis_.options.contents.find(tensor.name);
  if (given != analysis_.options.contents.end() && view.scalar.is_known() &&
      view.bits == tensor.element_bits) {
    const auto index = static_cast<std::size_t>(view.scalar.constant / std::max(view.bits / 8, 1));
    if (index < given->second.size())
      return convert(Value::of(given->second[index]), {.bits = 64, .is_float = view.holds_floats});
  }
  if (gathering_ != nullptr) return {};
  tensor.steers = true;
  const Scalar datum = terms_.unknown(mix(hash_of(view), view.bits));
  return {.kind = view.holds_floats ? Value::Kind::real : Value::Kind::integer, .scalar = datum};
}

void Machine::scalar_access(const Value& view, Use use, const Node& site) {
  site_ = &site;
  if (gathering_ == nullptr) {
    const bool is_posted = use != Use::read && !analysis_.compiler_sync() && view.is_view() &&
                           analysis_.buffer(view.buffer).memory == Memory::ub;
    issue(Instruction::Kind::work, is_posted ? Pipe::store : Pipe::s, site);
  }
  touch(view, use, Extent::elements(view, 1));
}

Value Machine::load(const Value& view, const Node& site) {
  if (launches_ != nullptr) return fresh(false);
  const Buffer& buffer = analysis_.buffer(view.is_view() ? view.buffer : 0);
  if (buffer.memory == Memory::ub && core_ == kCube) return fresh(view.holds_floats);
  if (buffer.memory != Memory::local) scalar_access(view, Use::read, site);
  if (buffer.memory == Memory::gm) return read_tensor(view);
  if (!view.is_view() || view.bits == 0 || !view.scalar.is_known() ||
      view.buffer == Analysis::whole(Memory::local) ||
      (gathering_ != nullptr && buffer.memory != Memory::local))
    return fresh(view.holds_floats);

  const std::int64_t bytes = std::max(view.bits / 8, 1);
  if (const auto held = contents_.find(buffer.space, view.scalar.constant, bytes)) {
    if (held->is_view())
      return read_tensor(
          Value::view(held->buffer, held->scalar, {.bits = view.bits, .is_float = view.holds_floats}));
    if (held->kind != Value::Kind::formula) return *held;
    analysis_.spend(static_cast<std::uint64_t>(formulas_.cost_of(*held)));
    const auto read = [&](const Value& element) { return read_tensor(element); };
    if (const auto bits = formulas_.bits_of(*held, view.bits, read)) return Value::of(*bits);
  }
  const Value value = fresh(view.holds_floats);
  contents_.remember(buffer.space, view.scalar.constant, bytes, value);
  return value;
}

void Machine::store(const Value& view, const Value& value, const Node& site) {
  const Buffer& buffer = analysis_.buffer(view.is_view() ? view.buffer : 0);
  if (launches_ != nullptr || (buffer.memory == Memory::ub && core_ == kCube)) return;
  if (buffer.memory == Memory::local) {
    if (!view.scalar.is_known() || speculating_ > 0) contents_.forget(buffer.space, 0, kHuge);
  } else {
    history_ = mix(mix(history_, hash_of(view)), hash_of(value));
    fingerprint_ = value.kind != Value::Kind::nothing ? hash_of(value) : history_;
    scalar_access(view, Use::write, site);
    if (gathering_ != nullptr) return;
  }
  if (!view.is_view() || !view.scalar.is_known() || buffer.memory == Memory::gm || speculating_ > 0) return;
  const Value number =
      value.is_view() ? Value{} : convert(value, {.bits = 64, .is_float = view.holds_floats});
  contents_.remember(buffer.space, view.scalar.constant, std::max(view.bits / 8, 1), number);
}

void Machine::issue_gathered(std::span<const Access> accesses, const Node& site, std::uint64_t fingerprint) {
  issue(Instruction::Kind::work, Pipe::v, site).fingerprint = fingerprint;
  analysis_.spend(accesses.size());
  for (Access access : accesses) {
    if (analysis_.buffer(access.buffer).memory == Memory::ub) access.owner = core_;
    record(access);
  }
}

void Machine::run_vector_function(const Procedure& function, std::span<const Value> arguments,
                                  std::array<std::int64_t, 3> threads, const Node& site) {
  if (gathering_ != nullptr) {
    invoke(function, arguments, &site);
    return;
  }
  if (core_ == kCube) return;
  std::uint64_t key = site.id;
  for (const std::int64_t count : threads) key = mix(key, static_cast<std::uint64_t>(count));
  for (const Value& argument : arguments) key = mix(key, hash_of(argument));
  if (const auto known = analysis_.vector_functions.find(key); known != analysis_.vector_functions.end())
    return issue_gathered(known->second, site, fingerprint_);

  const std::uint64_t fingerprint = fingerprint_;
  Gathering gathering;
  gathering_ = &gathering;
  const std::int64_t count = limited_product(limited_product(threads[0], threads[1]), threads[2]);
  for (std::int64_t i = 0; i < count && !must_stop(); ++i) {
    thread_ = {i % threads[0], i / threads[0] % threads[1], i / threads[0] / threads[1]};
    invoke(function, arguments, nullptr);
  }
  gathering_ = nullptr;
  coalesce(gathering.accesses);
  issue_gathered(gathering.accesses, site,
                 gathering.depends_on_block ? mix(mix(fingerprint, core_), static_cast<std::uint64_t>(block_))
                                            : fingerprint);
  if (!gathering.depends_on_block && trace_.is_whole &&
      std::ranges::all_of(arguments, [](const Value& argument) { return argument.scalar.is_known(); }))
    analysis_.vector_functions[key] = std::move(gathering.accesses);
}

// Running every iteration would cost as much as the kernel does. Indices here are linear in the
// counters, so the first and last iterations bound each operand.
void Machine::elementwise_loop(const Node& node) {
  if (core_ == kCube) return;
  const Amount trips = amount(evaluate(*node.children[0]));
  if (trips.most <= 0) return;
  // Only the outermost loop has one.
  const auto own = gathering_ == nullptr ? std::make_unique<Gathering>() : nullptr;
  if (own) gathering_ = own.get();
  const std::size_t first = gathering_->accesses.size();
  for (const Value counter : {Value::of(0), trips.is_exact ? Value::of(trips.most - 1) : Value{}}) {
    slot(node.number) = counter;
    execute(*node.children[1]);
  }

  std::vector<Access>& accesses = gathering_->accesses;
  const std::size_t half = (accesses.size() - first) / 2;
  const auto sites = std::span(gathering_->sites).subspan(first);
  if (std::ranges::equal(sites.first(half), sites.subspan(half))) {
    for (std::size_t i = first; i < first + half; ++i) {
      Range& a = accesses[i].range;
      const Range& b = accesses[i + half].range;
      const std::int64_t step = trips.most > 1 ? (b.begin - a.begin) / (trips.most - 1) : 0;
      const bool is_linear =
          a.length == b.length && a.runs == b.runs && a.begin + step * (trips.most - 1) == b.begin;
      const std::int64_t begin = std::min(a.begin, b.begin);
      accesses[i].is_exact &= accesses[i + half].is_exact && is_linear && (a.runs == 1 || step == 0);
      if (!accesses[i].is_exact)
        a = Range::of(begin, std::max(a.end(), b.end()) - begin);
      else if (step != 0)
        a = Range::of(a.begin, a.length, step, trips.most);
    }
    accesses.resize(first + half);
    gathering_->sites.resize(first + half);
  } else {
    not_understood(node, fmt::format("the elementwise loop at line {}", node.place.line),
                   "its iterations do not all touch the same buffers", false);
  }
  if (!own) return;
  gathering_ = nullptr;
  issue_gathered(own->accesses, node, history_);
}

}  // namespace kw::ascend
