#include "commands/port/nvcc/link_inputs.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/containers/archive.h"
#include "binary/elf.h"

namespace kw::port {
namespace {

constexpr std::string_view kHandle = "__hip_fatbin";
constexpr std::string_view kBundle = "__CLANG_OFFLOAD_BUNDLE__";

std::vector<fs::path> files_of(std::span<const std::string> words) {
  std::vector<fs::path> files;
  std::vector<fs::path> folders;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const auto value = [&] { return word.size() == 2 && i + 1 < words.size() ? words[++i] : word.substr(2); };
    if (word.starts_with("-L")) {
      folders.emplace_back(value());
    } else if (word.starts_with("-l")) {
      names.push_back(value());
    } else if (word == "-o" || word == "-soname" || word == "-h" || word == "-plugin") {
      ++i;
    } else if (!word.starts_with('-')) {
      files.emplace_back(word);
    }
  }
  const auto search = [&](const std::string& name) {
    for (const fs::path& folder : folders) {
      for (const char* ending : {".so", ".a"}) {
        const fs::path file = folder / (name.starts_with(':') ? name.substr(1) : "lib" + name + ending);
        if (std::error_code ignored; fs::exists(file, ignored)) return files.push_back(file);
      }
    }
  };
  std::ranges::for_each(names, search);
  return files;
}

class Reader {
 public:
  Reader(std::string target, fs::path rocm_libraries)
      : target_(std::move(target)), rocm_libraries_(std::move(rocm_libraries)) {}

  void read(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) || !seen_.insert(fs::canonical(path)).second) return;
    try {
      const MappedFile file(path);
      if (!file.text().starts_with("!<arch>\n")) return read_elf(file.bytes(), path);
      std::vector<binary::Member> members;
      binary::list_archive(ByteReader(file.bytes()), members);
      for (const binary::Member& member : members)
        read_elf(member.stored, fmt::format("{}({})", path.native(), member.name));
    } catch (const Error&) {
      return;  // The linker says what is wrong with it.
    }
  }

  LinkInputs finish() {
    // An object may come twice, by itself and in an archive.
    std::set<std::string> contents;
    std::erase_if(inputs_.unlinked, [&](const LinkInputs::Relocatable& object) {
      return object.handle.empty() ? !contents.insert(object.content).second
                                   : !defined_.insert(object.handle).second;
    });
    if (std::ranges::count(inputs_.unlinked, "", &LinkInputs::Relocatable::handle) ==
        std::ssize(inputs_.unlinked))
      inputs_.unlinked.clear();
    // Builds name libraries that they never call, so only a call is a fault.
    for (const auto& [library, functions] : nvidia_libraries_) {
      const auto called =
          std::ranges::find_if(functions, [&](const std::string& name) { return called_.contains(name); });
      if (called != functions.end())
        inputs_.foreign.push_back(
            fmt::format("{} comes from {}, which was built for NVIDIA", *called, library));
    }
    return std::move(inputs_);
  }

 private:
  void read_elf(Bytes bytes, const std::string& name) {
    if (!as_text(bytes).starts_with("\177ELF")) return;
    const binary::Elf elf{ByteReader(bytes)};
    const auto text_of = [&](std::string_view section_name) {
      const binary::Section* section = elf.find(section_name);
      return section == nullptr ? std::string_view() : as_text(elf.content(*section).data());
    };
    if (elf.header().e_type != ET_REL) {
      inputs_.loads_rocm |= contains(text_of(".dynstr"), rocm_libraries_.native());
      if (elf.find(".nv_fatbin") == nullptr) return;
      for (const binary::Symbol& symbol : elf.symbols()) {
        if (symbol.section != nullptr && symbol.binding == STB_GLOBAL && symbol.type == STT_FUNC)
          nvidia_libraries_[name].emplace_back(symbol.name);
      }
      return;
    }
    if (elf.find(".nv_fatbin") != nullptr || elf.find("__nv_relfatbin") != nullptr)
      inputs_.foreign.push_back(name + " was built by NVIDIA's nvcc");
    const std::string_view bundle = text_of(".hip_fatbin");
    if (bundle.starts_with(kBundle) && !contains(bundle, "--" + target_) && !contains(bundle, "-generic"))
      inputs_.foreign.push_back(fmt::format("{} has no code for {}", name, target_));

    const bool is_relocatable = std::ranges::any_of(
        elf.sections(), [](const binary::Section& section) { return section.name.starts_with(kBundle); });
    if (is_relocatable) inputs_.unlinked.push_back({.content = std::string(as_text(bytes))});
    for (const binary::Symbol& symbol : elf.symbols()) {
      const bool is_undefined = symbol.section == nullptr;
      if (symbol.name.starts_with(kHandle) && symbol.binding != STB_LOCAL) {
        if (!is_undefined) defined_.emplace(symbol.name);
        if (is_undefined && is_relocatable) inputs_.unlinked.back().handle = symbol.name;
      }
      if (is_undefined) called_.emplace(symbol.name);
      const auto starts = [&](std::string_view prefix) { return symbol.name.starts_with(prefix); };
      if (is_undefined &&
          (starts("hip") || starts("__hip") || starts("roctx") || starts("nccl") || starts("__kmpc")))
        inputs_.undefined.emplace(symbol.name);
    }
  }

  std::string target_;
  fs::path rocm_libraries_;
  LinkInputs inputs_;
  std::set<fs::path> seen_;
  std::set<std::string> defined_;
  std::set<std::string> called_;
  std::map<std::string, std::vector<std::string>> nvidia_libraries_;  // With their functions.
};

}  // namespace

LinkInputs read_link_inputs(std::span<const std::string> words, const std::string& target,
                            const fs::path& rocm_libraries) {
  Reader reader(target, rocm_libraries);
  for (const fs::path& file : files_of(words)) reader.read(file);
  return reader.finish();
}

}  // namespace kw::port
