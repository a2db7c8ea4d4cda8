// An AMD code object describes its kernels in one ELF note, as MessagePack. Only code sizes and globals come
// from the symbol table.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "binary/amd/metadata.h"
#include "binary/containers/container.h"
#include "binary/elf.h"
#include "binary/readers.h"

namespace kw::binary {
namespace {

using namespace amd_metadata;

constexpr std::uint64_t kDescriptorBytes = 64;

// Version 3 does not name its target, and this is every processor that ROCm shipped it for.
std::string processor_of_flags(std::uint32_t flags) {
  constexpr auto kProcessors = std::to_array<std::pair<std::uint32_t, std::string_view>>({{0x2A, "gfx803"},
                                                                                          {0x2C, "gfx900"},
                                                                                          {0x2F, "gfx906"},
                                                                                          {0x30, "gfx908"},
                                                                                          {0x3F, "gfx90a"},
                                                                                          {0x36, "gfx1030"}});
  const auto known = std::ranges::find(kProcessors, flags & 0xFFU, [](const auto& row) { return row.first; });
  return known != kProcessors.end() ? std::string(known->second) : fmt::format("amdgcn-{:#x}", flags & 0xFFU);
}

void read_argument(const Value& argument, std::vector<Param>& params) {
  Param param;
  std::string_view kind;
  for (const auto& [name, value] : members_of(argument)) {
    const std::string_view key = text_of(name);
    if (key == ".offset") param.offset = count_in(value);
    if (key == ".size") param.size = count_in(value);
    if (key == ".value_kind") kind = text_of(value);
  }
  if (kind == "by_value") param.kind = ParamKind::value;
  if (kind == "global_buffer" || kind == "dynamic_shared_pointer") param.kind = ParamKind::pointer;
  if (!kind.starts_with("hidden_")) params.push_back(param);
}

std::optional<std::uint32_t>* number_for(std::string_view key, Kernel& kernel) {
  if (key == ".vgpr_count") return &kernel.registers;
  if (key == ".agpr_count") return &kernel.amd->accumulator_registers;
  if (key == ".sgpr_count") return &kernel.amd->scalar_registers;
  if (key == ".vgpr_spill_count") return &kernel.amd->spilled_vector_registers;
  if (key == ".sgpr_spill_count") return &kernel.amd->spilled_scalar_registers;
  if (key == ".group_segment_fixed_size") return &kernel.shared_bytes;
  if (key == ".private_segment_fixed_size") return &kernel.stack_bytes;
  if (key == ".kernarg_segment_size") return &kernel.param_bytes;
  if (key == ".max_flat_workgroup_size") return &kernel.max_threads;
  return nullptr;
}

Extent3 read_extent(const Value& sizes) {
  Extent3 extent = {1, 1, 1};
  if (items_of(sizes).size() > extent.size()) fail("a workgroup size has more than three axes");
  std::ranges::transform(items_of(sizes), extent.begin(), count_in);
  return extent;
}

Kernel read_kernel(const Value& metadata) {
  Kernel kernel;
  kernel.amd.emplace();
  kernel.params.emplace();
  for (const auto& [name, value] : members_of(metadata)) {
    const std::string_view key = text_of(name);
    if (auto* number = number_for(key, kernel)) {
      *number = count_in(value);
    } else if (key == ".name") {
      kernel.name = text_of(value);
    } else if (key == ".args") {
      for (const Value& argument : items_of(value)) read_argument(argument, *kernel.params);
    } else if (key == ".wavefront_size") {
      kernel.amd->lanes = count_in(value);
    } else if (key == ".uses_dynamic_stack") {
      kernel.dynamic_stack = flag_in(value);
    } else if (key == ".reqd_workgroup_size") {
      kernel.required_block = read_extent(value);
    }
  }
  if (kernel.name.empty()) fail("a kernel in the metadata has no name");
  if (kernel.amd->lanes != 32 && kernel.amd->lanes != 64)
    fail("a wavefront is said to have {} lanes", kernel.amd->lanes);

  // The compiler counts spilled registers, not bytes. The bytes are known only when none went to memory.
  if (kernel.amd->spilled_vector_registers == 0U || kernel.stack_bytes == 0U) {
    kernel.spill_store_bytes = 0;
    kernel.spill_load_bytes = 0;
  }
  return kernel;
}

void read_metadata(ByteReader note, ImageContents& contents) {
  const msgpack::object_handle metadata = unpack(note);
  for (const auto& [name, value] : members_of(*metadata)) {
    const std::string_view key = text_of(name);
    if (key == "amdhsa.target") set_offload_target(text_of(value), contents.image);
    if (key != "amdhsa.kernels") continue;
    for (const Value& kernel : items_of(value)) contents.kernels.push_back(read_kernel(kernel));
  }
}

// A managed variable is there twice: X is a pointer to it, and X.managed has its size and first value.
void read_globals(const std::vector<Symbol>& symbols,
                  const std::unordered_map<std::string_view, const Symbol*>& by_name,
                  std::vector<Global>& globals) {
  constexpr std::string_view kManaged = ".managed";
  for (const Symbol& symbol : symbols) {
    if (symbol.type != STT_OBJECT || symbol.section == nullptr || symbol.binding == STB_LOCAL) continue;
    if (symbol.name.ends_with(".kd") || symbol.name.starts_with("__hip_cuid_")) continue;
    Global global{.name = std::string(symbol.name), .size_bytes = symbol.size};
    if (by_name.contains(global.name + std::string(kManaged))) continue;
    if (global.name.ends_with(kManaged)) {
      global.name.resize(global.name.size() - kManaged.size());
      global.space = MemorySpace::managed;
    } else if ((symbol.section->flags & SHF_WRITE) == 0) {
      global.space = MemorySpace::constant;
    }
    globals.push_back(std::move(global));
  }
}

void read_symbols(const Elf& elf, Weigh weigh, ImageContents& contents) {
  const std::vector<Symbol> symbols = elf.symbols();
  std::unordered_map<std::string_view, const Symbol*> by_name;
  std::size_t descriptors = 0;
  for (const Symbol& symbol : symbols) {
    if (symbol.section == nullptr) continue;
    by_name.emplace(symbol.name, &symbol);
    if (symbol.name.ends_with(".kd")) ++descriptors;
  }
  if (descriptors > contents.kernels.size()) {
    fail("it has {}, but metadata for {}", count_of(descriptors, "kernel"), contents.kernels.size());
  }
  for (Kernel& kernel : contents.kernels) {
    const auto found = by_name.find(kernel.name);
    // Hand-written assembly often leaves a function's size out.
    if (found == by_name.end() || found->second->size == 0) continue;
    const Symbol& function = *found->second;
    kernel.code_bytes = function.size;
    if (weigh == Weigh::yes) {
      kernel.code_hash = hash_code(elf.content(function));
      kernel.owned_bytes = elf.content(function).size() + kDescriptorBytes;
    }
  }
  read_globals(symbols, by_name, contents.globals);
}

}  // namespace

void read_code_object(ByteReader bytes, Weigh weigh, ImageContents& contents) {
  Image& image = contents.image;
  image.kind = ImageKind::code_object;
  image.vendor = Vendor::amd;

  const Elf elf(bytes);
  if (elf.sections().empty()) fail("it has no section headers");
  const int version = elf.header().e_ident[EI_ABIVERSION] + 2;
  if (version < 3) fail("code object version {} is too old to be read", version);
  image.version = fmt::format("v{}", version);
  image.relocatable = elf.header().e_type == ET_REL;
  if (image.arch.empty()) image.arch = processor_of_flags(elf.header().e_flags);
  image.producer = elf.compiler();

  for (const Section& section : elf.sections()) {
    if (section.type != SHT_NOTE) continue;
    for (const Note& note : elf.notes(section)) {
      if (note.owner == "AMDGPU" && note.type == kNoteType) read_metadata(note.content, contents);
    }
  }
  read_symbols(elf, weigh, contents);
}

}  // namespace kw::binary
