#include "python/frames.h"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace kw::agent::python {
namespace {

// Offsets in CPython's structures, from each version's headers. They do not change within a minor version.
struct Layout {
  std::string_view version;
  int thread_frame;   // PyThreadState: frame, cframe or current_frame
  int current_frame;  // _PyCFrame: current_frame, or -1 where there is no such step
  int previous;       // the frame: f_back or previous
  int code;           // f_code or f_executable
  int instruction;    // f_lasti, prev_instr or instr_ptr
  int bytecode;       // PyCodeObject: co_code_adaptive, or 0 where the instruction is an index
  int first_line;     // co_firstlineno
  int file;           // co_filename
  int function;       // co_qualname, or co_name
  int line_table;     // co_linetable
  int ascii_text;     // sizeof(PyASCIIObject)
  int wide_text;      // sizeof(PyCompactUnicodeObject)
};

constexpr auto kLayouts = std::to_array<Layout>({
    {"3.10.", 24, -1, 24, 32, 96, 0, 40, 104, 112, 120, 48, 72},
    {"3.11.", 56, 8, 48, 32, 56, 184, 72, 112, 128, 136, 48, 72},
    {"3.12.", 56, 0, 8, 0, 56, 192, 68, 112, 128, 136, 40, 56},
    {"3.13.", 72, -1, 8, 0, 56, 200, 68, 112, 128, 136, 40, 56},
    {"3.14.", 72, -1, 8, 0, 56, 208, 68, 112, 128, 136, 40, 56},
});

// The same in all of them.
constexpr int kTypeOfObject = 8;
constexpr int kLengthOfObject = 16;
constexpr int kStateOfText = 32;
constexpr int kBytesOfBytes = 32;

constexpr std::size_t kDeepestStack = 256;
constexpr std::size_t kLongestObject = 1 << 20;

struct Interpreter {
  std::string version;
  const Layout* layout = nullptr;
  int (*is_initialized)() = nullptr;
  void* (*thread_state)() = nullptr;
  Address code_type = 0;
};

template <class Signature>
Signature* symbol(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

Interpreter find_interpreter() {
  const auto describe = symbol<const char*()>("Py_GetVersion");
  if (describe == nullptr) return {};
  const std::string_view description = describe();
  Interpreter found{.version = std::string(description.substr(0, description.find(' '))),
                    .is_initialized = symbol<int()>("Py_IsInitialized"),
                    .thread_state = symbol<void*()>("PyGILState_GetThisThreadState"),
                    .code_type = reinterpret_cast<Address>(symbol<void>("PyCode_Type"))};
  // Builds without the lock, or that trace references, have a longer header in every object.
  if (found.is_initialized == nullptr || found.thread_state == nullptr ||
      symbol<void>("_Py_DecRefShared") != nullptr || symbol<void>("_Py_PrintReferences") != nullptr) {
    found.version += " in this build";
    return found;
  }
  for (const Layout& layout : kLayouts) {
    if (description.starts_with(layout.version)) found.layout = &layout;
  }
  return found;
}

const Interpreter& interpreter() {
  static const auto* const instance = new Interpreter(find_interpreter());
  return *instance;
}

bool copy(void* to, Address from, std::size_t bytes, Whose whose) {
  void* source = reinterpret_cast<void*>(from);  // NOLINT(performance-no-int-to-ptr)
  if (whose == Whose::own) return std::memcpy(to, source, bytes) != nullptr;
  static const pid_t process = getpid();
  const iovec local{to, bytes};
  const iovec remote{source, bytes};
  return process_vm_readv(process, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(bytes);
}

// The start of an object, fetched at once.
class ObjectHead {
 public:
  bool read(Address object, std::size_t bytes, Whose whose) {
    return object != 0 && copy(bytes_.data(), object, bytes, whose);
  }

  template <class T = Address>
  T at(int offset) const {
    T value;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

 private:
  std::array<char, 144> bytes_;  // NOLINT(*-member-init): filled for each frame of each launch
};

std::string read_bytes(Address start, std::size_t count, Whose whose) {
  std::string bytes(count <= kLongestObject ? count : 0, '\0');
  return copy(bytes.data(), start, bytes.size(), whose) ? bytes : "";
}

void append_utf8(std::string& text, std::uint32_t c) {
  const int following = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  text += static_cast<char>(following == 0 ? c : (0xff80U >> following) | (c >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((c >> (6 * i)) & 0x3f));
}

// A str holds one, two or four bytes for each character.
std::string read_text(Address object, Whose whose) {
  const Layout& layout = *interpreter().layout;
  ObjectHead header;
  if (!header.read(object, kStateOfText + 4, whose)) return "";
  const auto state = header.at<std::uint32_t>(kStateOfText);
  const std::size_t width = state >> 2 & 7;
  const bool is_compact = (state >> 5 & 1) != 0;
  const bool is_ascii = (state >> 6 & 1) != 0;
  if (!is_compact || (width != 1 && width != 2 && width != 4)) return "";
  std::string units = read_bytes(object + (is_ascii ? layout.ascii_text : layout.wide_text),
                                 header.at(kLengthOfObject) * width, whose);
  if (is_ascii) return units;
  std::string text;
  for (std::size_t at = 0; at < units.size(); at += width) {
    std::uint32_t character = 0;
    std::memcpy(&character, units.data() + at, width);
    append_utf8(text, character);
  }
  return text;
}

// 3.10 has pairs: so many bytes of code, and the step of the line. -128 is code of no line.
std::int64_t line_from_pairs(std::string_view table, std::int64_t line, std::int64_t unit) {
  for (std::int64_t end = 0; table.size() >= 2 && end <= unit * 2; table.remove_prefix(2)) {
    end += static_cast<std::uint8_t>(table[0]);
    if (const auto step = static_cast<std::int8_t>(table[1]); step != INT8_MIN) line += step;
  }
  return line;
}

// Later versions have entries whose first byte has the top bit set, then a form, then a count of code units.
std::int64_t line_from_locations(std::string_view table, std::int64_t line, std::int64_t unit) {
  std::int64_t end = 0;
  for (std::size_t at = 0; at < table.size() && end <= unit; ++at) {
    const auto first = static_cast<std::uint8_t>(table[at]);
    if (first < 0x80) continue;
    end += (first & 7) + 1;
    const int form = first >> 3 & 15;
    if (form >= 10 && form <= 12) line += form - 10;
    if (form != 13 && form != 14) continue;
    std::int64_t step = 0;  // in groups of six bits, with the sign lowest
    for (int shift = 0; ++at < table.size() && shift < 36; shift += 6) {
      step |= static_cast<std::int64_t>(table[at] & 63) << shift;
      if ((table[at] & 64) == 0) break;
    }
    line += (step & 1) != 0 ? -(step >> 1) : step >> 1;
  }
  return line;
}

}  // namespace

bool is_running() { return !interpreter().version.empty(); }

std::optional<std::string> unknown_version() {
  return is_running() && interpreter().layout == nullptr ? std::optional(interpreter().version)
                                                         : std::nullopt;
}

Address own_thread_state() {
  // An interpreter that is shutting down frees the frames of threads that still run.
  return interpreter().layout != nullptr && interpreter().is_initialized() != 0
             ? reinterpret_cast<Address>(interpreter().thread_state())
             : 0;
}

bool read_positions(Address thread_state, Whose whose, std::vector<Position>& positions) {
  positions.clear();
  if (thread_state == 0) return true;
  const Layout& layout = *interpreter().layout;
  Address frame = 0;
  if (!copy(&frame, thread_state + layout.thread_frame, sizeof frame, whose)) return false;
  if (layout.current_frame >= 0 && frame != 0 &&
      !copy(&frame, frame + layout.current_frame, sizeof frame, whose))
    return false;

  const bool by_index = layout.bytecode == 0;
  ObjectHead fields;
  for (; frame != 0 && positions.size() < kDeepestStack; frame = fields.at(layout.previous)) {
    if (!fields.read(frame, layout.instruction + sizeof(Address), whose)) return false;
    constexpr Address kTagBits = 3;
    positions.push_back({fields.at(layout.code) & ~kTagBits,
                         by_index ? static_cast<Address>(fields.at<std::int32_t>(layout.instruction))
                                  : fields.at(layout.instruction)});
  }
  return true;
}

std::optional<SourceLine> source_line(const Position& position, Whose whose) {
  const Layout& layout = *interpreter().layout;
  ObjectHead code;
  if (!code.read(position.code, kTypeOfObject + sizeof(Address), whose) ||
      code.at(kTypeOfObject) != interpreter().code_type ||
      !code.read(position.code, layout.line_table + sizeof(Address), whose)) {
    return std::nullopt;
  }
  SourceLine found{read_text(code.at(layout.file), whose), read_text(code.at(layout.function), whose)};
  ObjectHead header;
  if (found.file.empty() || found.file == "<shim>" ||
      !header.read(code.at(layout.line_table), kBytesOfBytes, whose)) {
    return std::nullopt;
  }
  const std::string table =
      read_bytes(code.at(layout.line_table) + kBytesOfBytes, header.at(kLengthOfObject), whose);
  const std::int64_t first = code.at<std::int32_t>(layout.first_line);
  const auto offset = static_cast<std::int64_t>(position.instruction - position.code - layout.bytecode);
  const std::int64_t line =
      layout.bytecode == 0 ? line_from_pairs(table, first, static_cast<std::int32_t>(position.instruction))
                           : line_from_locations(table, first, offset / 2);
  found.line = static_cast<std::uint32_t>(std::clamp<std::int64_t>(line, 0, UINT32_MAX));
  return found;
}

}  // namespace kw::agent::python
