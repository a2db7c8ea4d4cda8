#include "ascend/analysis.h"

#include "ascend/faults/memory_faults.h"
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

const Target& target_for(const TranslationUnit& program, const CheckOptions& options) {
  return options.target != nullptr ? *options.target
                                   : *find_target(program.is_for_950 ? "ascend-950" : "ascend-a2");
}

}  // namespace

Analysis::Analysis(const TranslationUnit& program, const CheckOptions& options, Faults& faults)
    : program(program),
      options(options),
      target(target_for(program, options)),
      faults(faults),
      links(program.nodes.size()) {
  for (BufferId id = 0; id <= whole(Memory::local); ++id)
    buffers_.push_back({.memory = static_cast<Memory>(id), .space = id});

  for (const Node& node : program.nodes) {
    Link& link = links[node.id];
    link.function = program.callee(node);
    if (link.function == nullptr && (node.kind == Node::Kind::call || node.kind == Node::Kind::method))
      link.operation = find_operation(node);
  }
}

const Node& Analysis::site(const void* step, Node::Kind kind, std::string_view text, Place place) {
  const auto [entry, is_new] = sites_.try_emplace({step, place.caller});
  if (is_new) {
    spend(100);
    entry->second = {.kind = kind,
                     .id = static_cast<std::uint32_t>(links.size()),
                     .place = place,
                     .text = std::string(text)};
    links.emplace_back();
  }
  return entry->second;
}

std::int64_t Analysis::capacity(Memory memory) const {
  const AscendCore& core = *target.ascend;
  switch (memory) {
    case Memory::ub:
      return core.ub_bytes;
    case Memory::l1:
      return core.l1_bytes;
    case Memory::l0a:
      return core.l0a_bytes;
    case Memory::l0b:
      return core.l0b_bytes;
    case Memory::l0c:
      return core.l0c_bytes;
    default:
      return kHuge;
  }
}

BufferId Analysis::tensor(std::string_view parameter, Place place) {
  for (const std::string_view suffix : {"_raw", "_handle"})
    if (parameter.ends_with(suffix)) parameter.remove_suffix(suffix.size());
  const auto [entry, is_new] = tensors_.try_emplace(std::string(parameter), buffer_count());
  if (is_new) {
    buffers_.push_back({.name = entry->first, .memory = Memory::gm, .space = entry->second, .place = place});
    set_element_bits(entry->second, 8);
  }
  return entry->second;
}

void Analysis::set_element_bits(BufferId id, std::uint16_t bits) {
  Buffer& tensor = buffers_[id];
  if (tensor.is_typed || bits == 0) return;
  tensor.element_bits = bits;
  tensor.is_typed = bits != 8;
  if (const auto size = options.sizes.find(tensor.name); size != options.sizes.end())
    tensor.bytes = ceiling_quotient(limited_product(size->second, bits), 8);
  else if (const auto bytes = options.bytes.find(tensor.name); bytes != options.bytes.end())
    tensor.bytes = bytes->second;
}

BufferId Analysis::place_buffer(const Node& site, std::string_view name, Memory memory,
                                std::optional<std::int64_t> address, std::optional<std::int64_t> bytes,
                                std::int64_t which) {
  const auto [entry, is_new] =
      by_site_.try_emplace({site.id, address.value_or(-1), bytes.value_or(-1), which}, buffer_count());
  const BufferId id = entry->second;
  if (!is_new) return id;
  spend(100);
  buffers_.push_back({.name = std::string(name),
                      .memory = memory,
                      .space = address ? whole(memory) : id,
                      .begin = limited(address.value_or(0)),
                      .bytes = bytes,
                      .place = site.place});
  by_name_[std::string(name)] = id;
  if (address) {
    BufferId& largest = by_address_.try_emplace({memory, *address}, id).first->second;
    if (bytes > buffers_[largest].bytes) largest = id;
  }
  check_capacity(*this, id);
  return id;
}

BufferId Analysis::buffer_at(Memory memory, std::int64_t address) const {
  const auto found = by_address_.find({memory, address});
  return found == by_address_.end() ? whole(memory) : found->second;
}

std::optional<BufferId> Analysis::buffer_named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace kw::ascend
