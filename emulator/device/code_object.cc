#include "device/code_object.h"

#include "base/error.h"
#include "binary/elf.h"
#include "checks/findings.h"
#include "checks/polls.h"
#include "isa/decoder.h"

namespace kw::emulator {
namespace {

constexpr u32 kGenericCdna3 = 0x5f;  // gfx9-4-generic
constexpr u64 kLargestImage = u64{1} << 40;
constexpr std::size_t kLongestRun = 512;

enum Relocation : u8 {
  kNone = 0,
  kLow32 = 1,
  kHigh32 = 2,
  kAbsolute64 = 3,
  kAbsolute32 = 6,
  kRelative64 = 13
};

u64 next_serial() {
  static std::atomic<u64> count = 0;
  return ++count;
}

void check_machine(const Elf64_Ehdr& header, const Chip& chip) {
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN)
    fail("it is not a linked AMD GPU code object");
  const u32 machine = field(header.e_flags, 0, 8);
  if (machine != chip.elf_machine && (machine != kGenericCdna3 || chip.generation == Generation::cdna2))
    fail("it was not built for {}", chip.arch);
}

std::vector<Elf64_Phdr> segments_of(const ByteReader& file) {
  const auto header = file.at<Elf64_Ehdr>(0);
  const ByteReader table = file.slice(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  std::vector<Elf64_Phdr> segments;
  for (u64 at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const auto segment = table.at<Elf64_Phdr>(at);
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_filesz > segment.p_memsz || std::max(segment.p_vaddr, segment.p_memsz) > kLargestImage)
      fail("a segment has an impossible size or address");
    file.bytes_at(segment.p_offset, segment.p_filesz);
    segments.push_back(segment);
  }
  return segments;
}

}  // namespace

CodeObject::CodeObject(std::span<const u8> file, const Chip& chip, const Variables& external)
    : chip_(chip), serial_(next_serial()), file_(file.begin(), file.end()) {
  const binary::Elf elf{ByteReader(file_)};
  check_machine(elf.header(), chip);
  load_segments();
  try {
    relocate(elf, external);
    for (const binary::Symbol& found : elf.symbols()) {
      if (found.section == nullptr || found.type != STT_OBJECT) continue;
      if (found.value > image_->size || found.size > image_->size - found.value)
        fail("the symbol {} lies outside it", found.name);
      const bool is_kernel = found.name.ends_with(".kd") && found.size == sizeof(KernelDescriptor);
      CodeSymbol& symbol = symbols_[std::string(found.name)];
      symbol = {std::string(found.name.substr(0, found.name.size() - (is_kernel ? 3 : 0))),
                base() + found.value, found.size, is_kernel};
      if (is_kernel) kernels_[symbol.address] = &symbol;
    }
  } catch (const Error&) {
    memory().free(base());
    throw;
  }
}

CodeObject::~CodeObject() { memory().free(base()); }

std::span<const Range> CodeObject::arguments_of(const CodeSymbol& kernel) const {
  std::call_once(has_read_arguments_, [&] { arguments_ = declared_arguments(file_); });
  const auto found = arguments_.find(kernel.name);
  return found != arguments_.end() ? found->second : std::span<const Range>();
}

void CodeObject::load_segments() {
  const std::vector<Elf64_Phdr> segments = segments_of(ByteReader(file_));
  u64 size = 1;
  for (const Elf64_Phdr& segment : segments) {
    size = std::max(size, segment.p_vaddr + segment.p_memsz);
    if ((segment.p_flags & PF_X) == 0) continue;
    if (segment.p_vaddr % 4 != 0 || segment.p_vaddr + segment.p_filesz > u64{1} << 31)
      fail("its code is at an impossible address");
    text_ = std::span(file_).subspan(segment.p_offset, segment.p_filesz / 4 * 4);
    text_offset_ = static_cast<u32>(segment.p_vaddr);
  }
  runs_.reset(static_cast<const Run**>(std::calloc(text_.size() / 4 + 1, sizeof(const Run*))));
  image_ = runs_ != nullptr ? memory().allocate(Allocation::Kind::code, size) : nullptr;
  if (image_ == nullptr) fail("there is no room for its {} bytes", size);
  for (const Elf64_Phdr& segment : segments)
    std::memcpy(image_->data() + segment.p_vaddr, file_.data() + segment.p_offset, segment.p_filesz);
}

void CodeObject::relocate(const binary::Elf& elf, const Variables& external) {
  const auto linked = [&](const binary::Section& section) -> const binary::Section& {
    if (section.link >= elf.sections().size()) fail("{} refers to a section that is not there", section.name);
    return elf.sections()[section.link];
  };
  const auto address_of = [&](const binary::Section& table, u64 index) {
    const auto symbol = elf.content(table).at<Elf64_Sym>(index * sizeof(Elf64_Sym));
    if (symbol.st_shndx != SHN_UNDEF) return symbol.st_value + (symbol.st_shndx == SHN_ABS ? 0 : base());
    const std::string_view name = elf.content(linked(table)).string_at(symbol.st_name);
    if (const auto found = external.find(name); found != external.end()) return found->second;
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK) fail("it uses {}, which nothing defines", name);
    return u64{0};
  };
  for (const binary::Section& section : elf.sections()) {
    if (section.type != SHT_RELA || (section.flags & SHF_ALLOC) == 0) continue;
    for (ByteReader entries = elf.content(section); !entries.at_end();) {
      const auto entry = entries.read<Elf64_Rela>();
      const u64 type = ELF64_R_TYPE(entry.r_info);
      if (type == kNone) continue;
      const u32 bytes = type == kAbsolute64 || type == kRelative64 ? 8 : 4;
      if (bytes == 4 && type != kLow32 && type != kHigh32 && type != kAbsolute32)
        fail("it has a relocation of the unknown type {}", type);
      if (image_->size < bytes || entry.r_offset > image_->size - bytes) fail("a relocation lies outside it");
      u64 value = type == kRelative64 ? base() : address_of(linked(section), ELF64_R_SYM(entry.r_info));
      value = (value + static_cast<u64>(entry.r_addend)) >> (type == kHigh32 ? 32 : 0);
      std::memcpy(image_->data() + entry.r_offset, &value, bytes);
    }
  }
}

const CodeSymbol* CodeObject::symbol(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? &found->second : nullptr;
}

const CodeSymbol* CodeObject::kernel_at(u64 address) const {
  const auto found = kernels_.find(address);
  return found != kernels_.end() ? found->second : nullptr;
}

const Run& CodeObject::decode_run(u32 offset) const {
  const u32 start = offset - text_offset_;
  if (start >= text_.size() || start % 4 != 0)
    throw Fault{Rule::trap, "the kernel jumped to an address that holds no code"};
  const auto is_code = [&](u32 at) { return at - text_offset_ < text_.size(); };
  const Decoder decode_at = [&](u32 at) -> std::optional<Instruction> {
    if (!is_code(at)) return std::nullopt;
    Instruction instruction = decode(text_, at - text_offset_, chip_.generation);
    instruction.offset = at;
    return instruction;
  };

  Run run{.end = offset};
  do {
    Instruction& instruction = run.instructions.emplace_back(*decode_at(run.end));
    instruction.synchronises |= is_poll(instruction, decode_at);
    run.end = instruction.next();
    run.matrix_instructions += instruction.unit == Unit::matrix ? 1 : 0;
    run.lds_instructions += instruction.uses_lds ? 1 : 0;
  } while (!run.instructions.back().ends_run && run.instructions.size() < kLongestRun && is_code(run.end));

  const std::lock_guard lock(decoding_);
  const std::atomic_ref slot(runs_[start / 4]);
  if (slot.load() == nullptr) slot.store(&decoded_.emplace_back(std::move(run)), std::memory_order_release);
  return *slot.load();
}

}  // namespace kw::emulator
