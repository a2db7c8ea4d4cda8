#include "native/code.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <string>
#include <vector>

#include "core/recorder.h"
#include "core/sections.h"

namespace kw::agent::native {
namespace {

struct CodeSegment {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::uintptr_t base = 0;
  std::string path;
};

bool has_line_table(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return false;
  const bool found =
      std::ranges::count(Sections({static_cast<const char*>(bytes), size}).names(), ".debug_line") != 0;
  munmap(bytes, size);
  return found;
}

int add_segments(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  std::array<char, PATH_MAX> path{};
  if (realpath(object->dlpi_name[0] != '\0' ? object->dlpi_name : "/proc/self/exe", path.data()) == nullptr)
    return 0;
  for (const std::string_view other :
       {"/lib/x86_64-", "/lib/aarch64-", "/usr/lib64/", "/libcuda", "/libkernwright-"}) {
    if (std::string_view(path.data()).find(other) != std::string_view::npos) return 0;
  }
  if (!has_line_table(path.data())) return 0;
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_X | PF_R)) != (PF_X | PF_R)) continue;
    static_cast<std::vector<CodeSegment>*>(data)->push_back(
        {start, start + segment.p_memsz, object->dlpi_addr, path.data()});
  }
  return 0;
}

const std::vector<CodeSegment>& segments() {
  static const auto* const instance = [] {
    auto* found = new std::vector<CodeSegment>;
    dl_iterate_phdr(add_segments, found);
    return found;
  }();
  return *instance;
}

const CodeSegment* segment_of(std::uintptr_t address) {
  const auto found = std::ranges::find_if(
      segments(), [&](const CodeSegment& each) { return each.start <= address && address < each.end; });
  return found != segments().end() ? &*found : nullptr;
}

bool follows_a_call(std::uintptr_t address) {
  std::array<std::uint8_t, 8> code{};
  if (segment_of(address) == nullptr || read_own_memory(address - code.size(), code.data(), code.size()) == 0)
    return false;
#ifdef __x86_64__
  const auto is_indirect = [&](std::size_t length) {
    return code.at(8 - length) == 0xff && (code.at(9 - length) & 0x38) == 0x10;
  };
  return code[3] == 0xe8 || is_indirect(2) || is_indirect(3) || is_indirect(6);
#else
  return (code[7] & 0xfc) == 0x94 || (code[7] == 0xd6 && code[6] == 0x3f);  // BL or BLR
#endif
}

}  // namespace

bool has_lines() { return !segments().empty(); }

std::size_t read_own_memory(std::uintptr_t from, void* to, std::size_t bytes) {
  const iovec local{to, bytes};
  const iovec remote{reinterpret_cast<void*>(from), bytes};  // NOLINT(performance-no-int-to-ptr)
  return static_cast<std::size_t>(std::max<ssize_t>(0, process_vm_readv(getpid(), &local, 1, &remote, 1, 0)));
}

std::uint64_t number_of_stack(std::span<const std::uintptr_t> addresses) {
  Recorder::Writer writer = recorder().writer();
  std::uint64_t frame = 0;
  for (const std::uintptr_t address : std::views::reverse(addresses)) {
    if (const CodeSegment* segment = segment_of(address))
      frame = writer.native_frame(frame, segment->path, address - segment->base);
  }
  return frame;
}

std::uint64_t number_of_sample(std::uintptr_t instruction, std::string_view stack) {
  constexpr std::size_t kDeepest = 8;
  std::vector<std::uintptr_t> addresses{instruction};
  for (std::uintptr_t word = 0; stack.size() >= sizeof word && addresses.size() < kDeepest;
       stack.remove_prefix(sizeof word)) {
    std::memcpy(&word, stack.data(), sizeof word);
    if (std::ranges::count(addresses, word - 1) == 0 && follows_a_call(word)) addresses.push_back(word - 1);
  }
  return number_of_stack(addresses);
}

}  // namespace kw::agent::native
