// ptxas writes version 2 of DWARF's line table, with one sequence for each function. A sequence starts at
// address 0, and a relocation says whose it is. One extended opcode is NVIDIA's own: it marks the rows that
// follow as inlined at an earlier row of the sequence.
#include "binary/nvidia/line_table.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.h"
#include "base/text.h"

namespace kw::binary {
namespace {

enum Opcode : std::uint8_t {
  kExtended = 0,
  kCopy = 1,
  kAdvancePc = 2,
  kAdvanceLine = 3,
  kSetFile = 4,
  kConstAddPc = 8,
  kFixedAdvancePc = 9,
};

enum ExtendedOpcode : std::uint8_t { kEndSequence = 1, kSetAddress = 2, kInlinedCall = 0x90 };

struct File {
  std::string_view folder;
  std::string_view name;
  bool is_toolkits = false;
};

using Relocations = std::map<std::uint64_t, std::pair<std::string_view, std::uint64_t>>;

bool is_toolkit_folder(std::string_view folder) {
  static constexpr auto kMarks = std::to_array<std::string_view>(
      {"/targets/", "/usr/include", "/usr/local/cuda", "NVIDIA GPU Computing Toolkit",
       "site-packages/nvidia/", "/nvidia/cu1", "/opt/cuda", "/triton/language"});
  return std::ranges::any_of(kMarks, [&](std::string_view mark) { return contains(folder, mark); });
}

std::string_view take_string(ByteReader& bytes) {
  const std::string_view text = bytes.string_at(bytes.position());
  bytes.skip(text.size() + 1);
  return text;
}

// The sign is the top bit of the last group of seven.
std::uint64_t take_sleb128(ByteReader& bytes) {
  const std::uint64_t start = bytes.position();
  const std::uint64_t value = bytes.read_uleb128();
  const std::uint64_t bits = 7 * (bytes.position() - start);
  return bits < 64 && (value >> (bits - 1) & 1U) != 0 ? value - (std::uint64_t{1} << bits) : value;
}

Relocations relocations_of(const Elf& cubin) {
  const std::vector<Symbol> symbols = cubin.symbols();
  Relocations relocations;
  for (const bool has_addends : {false, true}) {
    const Section* section = cubin.find(has_addends ? ".rela.debug_line" : ".rel.debug_line");
    if (section == nullptr) continue;
    for (ByteReader table = cubin.content(*section); !table.at_end();) {
      const auto entry = table.read<Elf64_Rel>();
      const std::uint64_t addend = has_addends ? table.read<std::uint64_t>() : 0;
      if (const std::uint64_t index = ELF64_R_SYM(entry.r_info); index < symbols.size())
        relocations[entry.r_offset] = {symbols[index].name, addend};
    }
  }
  return relocations;
}

class LineProgram {
 public:
  // The unit's origin is its offset in the section, which relocations count from.
  LineProgram(ByteReader unit, const Relocations& relocations, LineTables& tables)
      : unit_(unit), relocations_(relocations), tables_(tables) {}

  void run() {
    read_header();
    while (!unit_.at_end()) step(unit_.read<std::uint8_t>());
  }

 private:
  struct State {
    std::uint64_t address = 0;
    std::uint64_t file = 1;
    std::uint64_t line = 1;
    std::uint64_t caller = 0;  // a row's number, from 1
  };

  void read_header() {
    if (const auto version = unit_.read<std::uint16_t>(); version != 2 && version != 3)
      fail("its line table has version {}, and only 2 and 3 are known", version);
    const std::uint64_t header_bytes = unit_.read<std::uint32_t>();
    const std::uint64_t program = unit_.position() + header_bytes;
    instruction_bytes_ = unit_.read<std::uint8_t>();
    unit_.skip(1);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): DWARF's line_base is a signed byte
    line_base_ = unit_.read<std::int8_t>();
    line_range_ = unit_.read<std::uint8_t>();
    opcode_base_ = unit_.read<std::uint8_t>();
    if (line_range_ == 0 || opcode_base_ == 0) fail("its line table has a corrupt header");
    operand_counts_ = unit_.take(opcode_base_ - 1);
    std::vector<std::string_view> folders{""};
    while (!folders.emplace_back(take_string(unit_)).empty()) continue;
    for (std::string_view path; !(path = take_string(unit_)).empty();) {
      const std::uint64_t folder = unit_.read_uleb128();
      unit_.read_uleb128();  // its time and its size
      unit_.read_uleb128();
      const std::size_t slash = path.find_last_of("/\\");
      const std::string_view listed = folder < folders.size() ? folders[folder] : "";
      files_.push_back({slash == std::string_view::npos ? listed : path.substr(0, slash),
                        path.substr(slash + 1), is_toolkit_folder(path) || is_toolkit_folder(listed)});
    }
    unit_.seek(program);
  }

  void step(std::uint8_t opcode) {
    if (opcode >= opcode_base_) {
      const unsigned special = opcode - opcode_base_;
      state_.address += instruction_bytes_ * (special / line_range_);
      state_.line +=
          static_cast<std::uint64_t>(line_base_ + static_cast<std::int64_t>(special % line_range_));
      return add_row();
    }
    switch (opcode) {
      case kExtended:
        return step_extended();
      case kCopy:
        return add_row();
      case kAdvancePc:
        state_.address += instruction_bytes_ * unit_.read_uleb128();
        return;
      case kAdvanceLine:
        state_.line += take_sleb128(unit_);
        return;
      case kSetFile:
        state_.file = unit_.read_uleb128();
        return;
      case kConstAddPc:
        state_.address += instruction_bytes_ * ((UINT8_MAX - opcode_base_) / line_range_);
        return;
      case kFixedAdvancePc:
        state_.address += unit_.read<std::uint16_t>();
        return;
      default:
        for (int i = 0; i < operand_counts_[opcode - 1U]; ++i) unit_.read_uleb128();
    }
  }

  void step_extended() {
    const std::uint64_t size = unit_.read_uleb128();
    ByteReader operation = unit_.slice(unit_.position(), size);
    unit_.skip(size);
    const auto opcode = operation.read<std::uint8_t>();
    if (opcode == kInlinedCall) state_.caller = operation.read_uleb128();
    if (opcode == kSetAddress) {
      const auto relocation = relocations_.find(operation.origin() + 1);
      if (relocation == relocations_.end()) return;
      function_ = relocation->second.first;
      state_.address = operation.read<std::uint64_t>() + relocation->second.second;
    }
    if (opcode != kEndSequence) return;
    rows_.push_back({.offset = state_.address});
    std::ranges::move(rows_, std::back_inserter(tables_[function_]));
    rows_.clear();
    function_ = {};
    state_ = {};
  }

  void add_row() {
    const File file = state_.file - 1 < files_.size() ? files_[state_.file - 1] : File{};
    SourceLine row{.file = file.name, .line = static_cast<std::uint32_t>(state_.line), .folder = file.folder};
    if (file.is_toolkits && state_.caller - 1 < rows_.size()) row = rows_[state_.caller - 1];
    row.offset = state_.address;
    rows_.push_back(row);
  }

  ByteReader unit_;
  const Relocations& relocations_;
  LineTables& tables_;
  std::uint64_t instruction_bytes_ = 1;
  std::int64_t line_base_ = 0;
  unsigned line_range_ = 1;
  unsigned opcode_base_ = 1;
  Bytes operand_counts_;
  std::vector<File> files_;
  State state_;
  std::string_view function_;
  std::vector<SourceLine> rows_;
};

}  // namespace

LineTables read_line_tables(const Elf& cubin) {
  const Section* section = cubin.find(".debug_line");
  if (section == nullptr) return {};
  const Relocations relocations = relocations_of(cubin);
  LineTables tables;
  for (ByteReader units(cubin.content(*section).data()); units.remaining() > sizeof(std::uint32_t);) {
    const auto size = units.read<std::uint32_t>();
    if (size > 0) LineProgram(units.slice(units.position(), size), relocations, tables).run();
    units.skip(size);
  }
  for (auto& [function, lines] : tables) std::ranges::stable_sort(lines, {}, &SourceLine::offset);
  return tables;
}

const SourceLine* line_at(const std::vector<SourceLine>& lines, std::uint64_t offset) {
  const auto after = std::ranges::upper_bound(lines, offset, {}, &SourceLine::offset);
  return after == lines.begin() || std::prev(after)->line == 0 ? nullptr : &*std::prev(after);
}

}  // namespace kw::binary
