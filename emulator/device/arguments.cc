#include "device/arguments.h"

#include "base/error.h"
#include "binary/amd/metadata.h"
#include "binary/elf.h"

namespace kw::emulator {
namespace {

using namespace binary::amd_metadata;

const Value* member(const Value& map, std::string_view key) {
  for (const auto& [name, value] : members_of(map)) {
    if (text_of(name) == key) return &value;
  }
  return nullptr;
}

const Value& required(const Value& map, std::string_view key) {
  const Value* value = member(map, key);
  if (value == nullptr) fail("the metadata has no {}", key);
  return *value;
}

void read_note(ByteReader note, DeclaredArguments& all) {
  const msgpack::object_handle metadata = unpack(note);
  for (const Value& kernel : items_of(required(*metadata, "amdhsa.kernels"))) {
    const Value* arguments = member(kernel, ".args");
    if (arguments == nullptr) continue;
    const std::string_view symbol = text_of(required(kernel, ".symbol"));
    std::vector<Range>& ranges = all[std::string(symbol.substr(0, symbol.rfind(".kd")))];
    for (const Value& argument : items_of(*arguments))
      ranges.push_back({count_in(required(argument, ".offset")), count_in(required(argument, ".size"))});
  }
}

}  // namespace

DeclaredArguments declared_arguments(std::span<const u8> file) try {
  const binary::Elf elf{ByteReader(file)};
  DeclaredArguments all;
  for (const binary::Section& section : elf.sections()) {
    if (section.type != SHT_NOTE) continue;
    for (const binary::Note& note : elf.notes(section)) {
      if (note.type == kNoteType) read_note(note.content, all);
    }
  }
  return all;
} catch (const Error&) {
  return {};
}

}  // namespace kw::emulator
