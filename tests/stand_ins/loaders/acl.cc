// Ascend's runtime, with its order of calls and its error codes. It reads the ELF by itself and shares no
// code with the reader under test.
#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ledger.h"

using namespace stand_in;

namespace {

enum Status : int {
  kBadAclArgument = 100000,
  kInitialisedTwice = 100002,
  kFinalisedTwice = 100037,
  kBadArgument = 107000,
  kBadDevice = 107001,
  kNoContext = 107002,
  kBadHandle = 107017,
  kNoSuchSymbol = 107042,
  kInternal = 507000,
};

struct Function {
  std::size_t cube_bytes = 0;
  std::size_t vector_bytes = 0;
  std::multimap<int, std::string> records;

  std::optional<std::uint32_t> word(int type) const;
};

struct Binary {
  std::string memory;  // "on the device"
  std::string memory_at_load;
  std::map<std::string, Function> functions;
  std::map<std::string, std::pair<std::size_t, std::size_t>> globals;  // offset and size
};

struct Descriptor {
  const char* data;
  std::size_t size;
};

// One of each at a time is all that a caller needs.
std::unique_ptr<Descriptor> descriptor;
std::unique_ptr<Binary> binary;

template <typename T>
T at(const std::string& bytes, std::size_t offset) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

std::optional<std::uint32_t> Function::word(int type) const {
  const auto found = records.find(type);
  return found != records.end() ? std::optional(at<std::uint32_t>(found->second, 0)) : std::nullopt;
}

void add_function(Binary& loaded, std::string name, std::size_t size, const std::string& records) {
  const bool is_vector_half = name.ends_with("_mix_aiv");
  const bool is_half = is_vector_half || name.ends_with("_mix_aic");
  if (is_half) name.resize(name.size() - 8);
  Function& function = loaded.functions[name];
  if (!records.empty()) function.records.clear();
  for (std::size_t i = 0; i + 4 <= records.size(); i += 4 + at<std::uint16_t>(records, i + 2)) {
    function.records.emplace(at<std::uint16_t>(records, i),
                             records.substr(i + 4, at<std::uint16_t>(records, i + 2)));
  }
  const bool is_vector = is_half ? is_vector_half : function.word(1) == 3U;
  (is_vector ? function.vector_bytes : function.cube_bytes) = size;
}

std::unique_ptr<Binary> parse(const std::string& file) {
  const auto header = at<Elf64_Ehdr>(file, 0);
  const auto section = [&](std::size_t i) {
    return at<Elf64_Shdr>(file, header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  std::map<std::string, std::string> content;
  std::size_t start = file.size();
  std::size_t end = 0;
  for (std::size_t i = 1; i < header.e_shnum; ++i) {
    const Elf64_Shdr one = section(i);
    content[&file.at(section(header.e_shstrndx).sh_offset + one.sh_name)] =
        file.substr(one.sh_offset, one.sh_size);
    if ((one.sh_flags & SHF_ALLOC) == 0 || one.sh_size == 0) continue;
    start = std::min(start, one.sh_offset);
    end = std::max(end, one.sh_offset + one.sh_size);
  }
  auto loaded = std::make_unique<Binary>();
  loaded->memory = loaded->memory_at_load = file.substr(start, end - start);
  for (std::size_t i = 0; i < content[".symtab"].size(); i += sizeof(Elf64_Sym)) {
    const auto symbol = at<Elf64_Sym>(content[".symtab"], i);
    const std::string name = &content[".strtab"].at(symbol.st_name);
    if (symbol.st_other == STV_HIDDEN) continue;
    if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
      add_function(*loaded, name, symbol.st_size, content[".ascend.meta." + name]);
    if (symbol.st_info != ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT)) continue;
    const Elf64_Shdr home = section(symbol.st_shndx);
    loaded->globals[name] = {symbol.st_value - home.sh_addr + home.sh_offset - start, symbol.st_size};
  }
  return loaded;
}

int admit(const char* call) {
  if (!enter(call)) return kInternal;
  return holds("device") ? 0 : violation("no context", kNoContext);
}

int admit_binary(const char* call, const void* handle) {
  if (const int status = admit(call)) return status;
  return binary && handle == binary.get() ? 0 : violation("not a loaded binary", kBadHandle);
}

[[maybe_unused]] int admit_function(const char* call, const Function* handle) {
  if (const int status = admit(call)) return status;
  const auto is_it = [&](const auto& entry) { return &entry.second == handle; };
  return binary && std::ranges::any_of(binary->functions, is_it) ? 0
                                                                 : violation("not a function", kBadHandle);
}

int reset(const char* call, std::int32_t device) {
  const bool works = enter(call);
  if (holds("binary")) violation("reset with a binary loaded", 0);
  if (device != 0 || !release("device")) return violation("that device was not set", kBadDevice);
  return works ? 0 : kInternal;
}

}  // namespace

extern "C" {

int aclInit(const char* /*config*/) {
  if (!enter(__func__)) return kInternal;
  if (holds("acl")) return violation("initialised twice", kInitialisedTwice);
  acquire("acl");
  return 0;
}

int aclFinalize() {
  const bool works = enter(__func__);
  if (holds("device")) violation("finalised with a device set", 0);
  if (!release("acl")) return violation("finalised twice", kFinalisedTwice);
  return works ? 0 : kInternal;
}

int aclrtSetDevice(std::int32_t device) {
  if (!enter(__func__)) return kInternal;
  if (!holds("acl")) return violation("not initialised", kBadAclArgument);
  if (device != 0) return kBadDevice;
  acquire("device");
  return 0;
}

int aclrtResetDevice(std::int32_t device) { return reset(__func__, device); }

const char* aclrtGetSocName() {
  static const std::string soc = arch_or("Ascend910B3");
  return enter(__func__) ? soc.c_str() : nullptr;
}

void* aclrtCreateBinary(const void* data, std::size_t size) {
  if (!enter(__func__) || data == nullptr) return nullptr;
  acquire("descriptor");
  descriptor = std::make_unique<Descriptor>(Descriptor{static_cast<const char*>(data), size});
  return descriptor.get();
}

int aclrtDestroyBinary(void* handle) {
  const bool works = enter(__func__);
  if (handle != descriptor.get() || !release("descriptor"))
    return violation("not a descriptor", kBadAclArgument);
  return works ? 0 : kInternal;
}

int aclrtBinaryLoad(void* handle, void** loaded) {
  if (const int status = admit(__func__)) return status;
  if (!holds("descriptor") || handle != descriptor.get())
    return violation("not a descriptor", kBadAclArgument);
  const std::string file(descriptor->data, descriptor->size);
  if (!file.starts_with(ELFMAG)) return violation("not a bare ELF", kBadArgument);
  *const_cast<volatile char*>(descriptor->data) = file[0];  // the real one may patch the caller's bytes
  acquire("binary");
  binary = parse(file);
  *loaded = binary.get();
  return 0;
}

int aclrtBinaryUnLoad(void* handle) {
  const int status = admit_binary(__func__, handle);
  if (!release("binary")) return violation("unloaded twice", kBadHandle);
  if (std::memcmp(descriptor->data, ELFMAG, SELFMAG) != 0)
    violation("the bytes were freed before the unload", 0);
  if (binary->memory != binary->memory_at_load) log("CHANGED");
  binary.reset();
  return status;
}

int aclrtBinaryGetFunction(void* handle, const char* name, Function** function) {
  if (const int status = admit_binary(__func__, handle)) return status;
  if (!binary->functions.contains(name) || lies_about("name")) return kBadArgument;
  *function = &binary->functions[name];
  return 0;
}

int aclrtMemcpy(void* to, std::size_t room, const void* from, std::size_t size, int kind) {
  if (const int status = admit(__func__)) return status;
  const auto* device = static_cast<const char*>(kind == 1 ? to : from);
  if (size > room || (kind != 1 && kind != 2) || !binary || device < binary->memory.data() ||
      device + size > binary->memory.data() + binary->memory.size()) {
    return violation("a copy outside the image", kBadArgument);
  }
  if (kind == 2 || !lies_about("write")) std::memcpy(to, from, size);
  return 0;
}

#ifndef OLD_RELEASE
int aclrtResetDeviceForce(std::int32_t device) { return reset(__func__, device); }

int aclrtBinaryGetDevAddress(void* handle, void** address, std::size_t* size) {
  if (const int status = admit_binary(__func__, handle)) return status;
  if (address == nullptr || size == nullptr) return violation("a null output", kBadAclArgument);
  *address = binary->memory.data();
  *size = binary->memory.size() - (lies_about("image") ? 8 : 0);
  return 0;
}

int aclrtBinaryGetGlobal(void* handle, const char* name, void** address, std::size_t* size) {
  if (const int status = admit_binary(__func__, handle)) return status;
  if (!binary->globals.contains(name)) return kNoSuchSymbol;
  *address = &binary->memory.at(binary->globals[name].first);
  *size = binary->globals[name].second - (lies_about("global") ? 1 : 0);
  return 0;
}

int aclrtBinaryGetFunctionCount(void* handle, std::uint32_t* count) {
  if (const int status = admit_binary(__func__, handle)) return status;
  *count = binary->functions.size();
  return 0;
}

int aclrtBinaryEnumerateFunctions(void* handle, Function** functions, std::uint32_t room) {
  if (const int status = admit_binary(__func__, handle)) return status;
  if (room < binary->functions.size()) return violation("too little room", kBadArgument);
  if (lies_about("count")) return 0;
  for (auto& [name, function] : binary->functions) *functions++ = &function;
  return 0;
}

int aclrtFunctionGetBinary(const Function* function, void** handle) {
  if (const int status = admit_function(__func__, function)) return status;
  *handle = binary.get();
  return 0;
}

int aclrtFunctionGetParamCount(const Function* function, std::size_t* count) {
  if (const int status = admit_function(__func__, function)) return status;
  *count = function->word(16).value_or(0);
  return function->word(16) ? 0 : kBadArgument;
}

int aclrtFunctionGetParamInfo(const Function* function, std::size_t index, std::size_t* offset,
                              std::size_t* size) {
  if (const int status = admit_function(__func__, function)) return status;
  for (const auto& [type, record] : function->records) {
    if (type != 17 || at<std::uint32_t>(record, 4) != index) continue;
    *offset = at<std::uint32_t>(record, 8);
    *size = lies_about("params") ? 8 : at<std::uint32_t>(record, 12);
    return 0;
  }
  return kBadArgument;
}

int aclrtGetFunctionSize(const Function* function, std::size_t* cube, std::size_t* vector) {
  if (const int status = admit_function(__func__, function)) return status;
  *cube = function->cube_bytes;
  *vector = function->vector_bytes + (lies_about("code") ? 4 : 0);
  return 0;
}

int aclrtFunctionGetAvailDynUbufPerBlock(const Function* function, std::uint32_t flags, std::size_t* bytes) {
  constexpr std::uint32_t kSimtUbBytes = 229376;
  if (const int status = admit_function(__func__, function)) return status;
  if (flags != 0) return violation("flags must be 0", kBadArgument);
  const bool is_simt = function->word(12) == 3U || function->word(12) == 4U || lies_about("ub");
  if (is_simt && function->word(7) > kSimtUbBytes) return kBadArgument;
  *bytes = is_simt ? kSimtUbBytes - function->word(7).value_or(0) : 0;
  return 0;
}
#endif
}
