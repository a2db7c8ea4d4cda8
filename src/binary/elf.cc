#include "binary/elf.h"

#include <algorithm>

#include "base/error.h"

namespace kw::binary {
namespace {

// Sections and names may share bytes, but only a crafted file makes so much of so little. Without this check,
// a megabyte could cost hours.
class OverlapCheck {
 public:
  OverlapCheck(std::string_view what, std::uint64_t real_bytes)
      : what_(what), left_(16 * real_bytes + 65536) {}

  void count(std::uint64_t bytes) {
    if (bytes > left_) fail("its {} overlap many times over", what_);
    left_ -= bytes;
  }

 private:
  std::string_view what_;
  std::uint64_t left_;
};

bool has_file_bytes(const Elf64_Ehdr& file, const Elf64_Shdr& section) {
  // What relocatable cubins call their zeroed global, local and shared memory.
  constexpr std::uint32_t kCudaGlobal = 0x70000007;
  constexpr std::uint32_t kCudaLocal = 0x70000009;
  constexpr std::uint32_t kCudaShared = 0x7000000A;
  constexpr std::uint32_t kCudaReservedShared = 0x70000015;
  const std::uint32_t type = section.sh_type;
  if (file.e_machine == EM_CUDA &&
      (type == kCudaGlobal || type == kCudaLocal || type == kCudaShared || type == kCudaReservedShared)) {
    return false;
  }
  return type != SHT_NULL && type != SHT_NOBITS && section.sh_size != 0;
}

}  // namespace

Elf::Elf(ByteReader data) : data_(data), header_(data.at<Elf64_Ehdr>(0)) {
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    fail("it is not a 64-bit little-endian ELF");
  }
  if (header_.e_shoff != 0) read_sections();
  if (header_.e_phnum != 0) {
    const Bytes table = data_.bytes_at(header_.e_phoff, std::uint64_t{header_.e_phnum} * header_.e_phentsize);
    size_ = std::max(size_, header_.e_phoff + table.size());
  }
}

void Elf::read_sections() {
  if (header_.e_shentsize != sizeof(Elf64_Shdr))
    fail("its section headers claim {} bytes each", header_.e_shentsize);
  // Numbers too large for the file header are kept in the first section header.
  const auto first = data_.at<Elf64_Shdr>(header_.e_shoff);
  const std::uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  const std::uint32_t names_index = header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link;
  if (count > data_.size()) fail("it claims {} sections", count);
  if (names_index >= count) fail("its section names are in section {}, which does not exist", names_index);

  ByteReader table = data_.slice(header_.e_shoff, count * sizeof(Elf64_Shdr));
  size_ = std::max(size_, header_.e_shoff + table.size());
  const auto names_header = table.at<Elf64_Shdr>(names_index * sizeof(Elf64_Shdr));
  const ByteReader names = data_.slice(names_header.sh_offset, names_header.sh_size);

  OverlapCheck overlap("sections", data_.size());
  sections_.reserve(count);
  while (!table.at_end()) {
    const auto raw = table.read<Elf64_Shdr>();
    const Section& section = sections_.emplace_back(Section{
        .name = raw.sh_name != 0 ? names.string_at(raw.sh_name) : "",
        .type = raw.sh_type,
        .link = raw.sh_link,
        .info = raw.sh_info,
        .flags = raw.sh_flags,
        .address = raw.sh_addr,
        .offset = raw.sh_offset,
        .size = raw.sh_size,
        .in_file = has_file_bytes(header_, raw),
    });
    overlap.count(section.name.size() + content(section).size());
    if (section.in_file) size_ = std::max(size_, section.offset + section.size);
  }
}

const Section* Elf::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

const Section* Elf::find_by_type(std::uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, &Section::type);
  return found != sections_.end() ? &*found : nullptr;
}

const Section& Elf::section_at(std::uint64_t index) const {
  if (index >= sections_.size()) fail("it refers to section {}, but has only {}", index, sections_.size());
  return sections_[index];
}

ByteReader Elf::content(const Section& section) const {
  return section.in_file ? data_.slice(section.offset, section.size) : ByteReader({}, data_.origin());
}

Bytes Elf::content(const Symbol& symbol) const {
  if (symbol.section == nullptr) return {};
  const Bytes bytes = content(*symbol.section).data();
  const std::uint64_t start = symbol.value - symbol.section->address;
  return start < bytes.size() ? bytes.subspan(start, std::min(symbol.size, bytes.size() - start)) : Bytes();
}

std::vector<Symbol> Elf::symbols() const {
  const Section* table = find_by_type(SHT_SYMTAB);
  if (table == nullptr) table = find_by_type(SHT_DYNSYM);
  if (table == nullptr) return {};
  const Section* large_indices = find_by_type(SHT_SYMTAB_SHNDX);
  const ByteReader names = content(section_at(table->link));

  OverlapCheck overlap("symbol names", size_);
  std::vector<Symbol> symbols;
  symbols.reserve(table->file_bytes() / sizeof(Elf64_Sym));
  for (ByteReader rows = content(*table); !rows.at_end();) {
    const auto raw = rows.read<Elf64_Sym>();
    Symbol symbol{.name = raw.st_name != 0 ? names.string_at(raw.st_name) : "",
                  .value = raw.st_value,
                  .size = raw.st_size,
                  .type = static_cast<std::uint8_t>(ELF64_ST_TYPE(raw.st_info)),
                  .binding = static_cast<std::uint8_t>(ELF64_ST_BIND(raw.st_info)),
                  .other = raw.st_other};
    if (raw.st_shndx == SHN_XINDEX && large_indices != nullptr) {
      symbol.section = &section_at(content(*large_indices).at<std::uint32_t>(4 * symbols.size()));
    } else if (raw.st_shndx != SHN_UNDEF && raw.st_shndx < SHN_LORESERVE) {
      symbol.section = &section_at(raw.st_shndx);
    }
    overlap.count(symbol.name.size());
    symbols.push_back(symbol);
  }
  return symbols;
}

std::vector<Note> Elf::notes(const Section& section) const {
  std::vector<Note> notes;
  for (ByteReader reader = content(section); reader.remaining() >= sizeof(Elf64_Nhdr);) {
    const auto head = reader.read<Elf64_Nhdr>();
    const std::string_view owner = as_text(reader.take(head.n_namesz));
    reader.align(4);
    notes.push_back(
        {owner.substr(0, owner.find('\0')), head.n_type, reader.slice(reader.position(), head.n_descsz)});
    reader.skip(head.n_descsz);
    reader.align(4);
  }
  return notes;
}

std::string_view Elf::compiler() const {
  constexpr std::string_view kPrefix = "clang version ";
  const Section* section = find(".comment");
  std::string_view comment = section != nullptr ? as_text(content(*section).data()) : "";
  comment.remove_prefix(std::min(comment.find(kPrefix), comment.size()));
  return comment.substr(0, comment.find_first_not_of("0123456789.", kPrefix.size()));
}

}  // namespace kw::binary
