// A loaded code object: its image in the GPU's memory, its symbols, and the instructions decoded so far.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "device/arguments.h"
#include "device/memory.h"
#include "isa/chip.h"
#include "isa/instruction.h"

namespace kw::binary {
class Elf;
}

namespace kw::emulator {

// What the command processor reads to start a kernel. LLVM's guide to its AMDGPU back end has the fields.
struct KernelDescriptor {
  u32 lds_bytes;
  u32 scratch_bytes;
  u32 argument_bytes;
  u32 reserved0;
  i64 entry_offset;
  u8 reserved1[20];
  u32 resources3;
  u32 resources1;
  u32 resources2;
  u16 properties;
  u16 preload;
  u32 reserved2;

  u32 registers() const { return 8 * (field(resources1, 0, 6) + 1); }
  u32 plain_registers() const { return std::min(4 * (field(resources3, 0, 6) + 1), registers()); }
  bool has_dynamic_stack() const { return bit(properties, 11); }
};
static_assert(sizeof(KernelDescriptor) == 64);

// Instructions that always follow each other.
struct Run {
  std::vector<Instruction> instructions;
  u32 end = 0;
  u32 matrix_instructions = 0;
  u32 lds_instructions = 0;
};

struct CodeSymbol {
  std::string name;  // of a kernel, without ".kd"
  u64 address = 0;
  u64 size = 0;
  bool is_kernel = false;
};

class CodeObject {
 public:
  using Variables = std::map<std::string, u64, std::less<>>;

  // Throws an Error if the file is damaged, or is for another chip.
  CodeObject(std::span<const u8> file, const Chip& chip, const Variables& external);
  CodeObject(const CodeObject&) = delete;
  CodeObject& operator=(const CodeObject&) = delete;
  ~CodeObject();

  const Chip& chip() const { return chip_; }
  u64 base() const { return image_->base; }
  bool holds(u64 address) const { return image_->holds(address); }
  std::span<const u8> file() const { return file_; }
  u64 serial() const { return serial_; }

  const CodeSymbol* symbol(std::string_view name) const;
  const CodeSymbol* kernel_at(u64 address) const;
  // Empty if the metadata does not say.
  std::span<const Range> arguments_of(const CodeSymbol& kernel) const;

  // Throws a Fault if there is no code there.
  const Run& run_at(u32 offset) const {
    const u32 index = (offset - text_offset_) / 4;
    const Run* run =
        index < text_.size() / 4 ? std::atomic_ref(runs_[index]).load(std::memory_order_acquire) : nullptr;
    return run != nullptr ? *run : decode_run(offset);
  }

 private:
  void load_segments();
  void relocate(const binary::Elf& elf, const Variables& external);
  const Run& decode_run(u32 offset) const;

  const Chip& chip_;
  const u64 serial_;
  const std::vector<u8> file_;
  AllocationPointer image_;
  std::map<std::string, CodeSymbol, std::less<>> symbols_;
  std::map<u64, const CodeSymbol*> kernels_;
  mutable std::once_flag has_read_arguments_;
  mutable DeclaredArguments arguments_;

  std::span<const u8> text_;  // in the file, where no kernel can change it
  u32 text_offset_ = 0;
  // One for each word of text. calloc leaves the pages of code that never runs untouched.
  std::unique_ptr<const Run* [], decltype(&std::free)> runs_ { nullptr, std::free };
  mutable std::mutex decoding_;
  mutable std::deque<Run> decoded_;
};

}  // namespace kw::emulator
