#include "commands/port/patch/amd_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/diff.h"
#include "base/files.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/build/nvcc_line.h"
#include "commands/port/nvcc/toolkit.h"
#include "commands/port/patch/patch.h"
#include "commands/port/rewrite/compat/headers.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/tree/support_headers.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

std::string filled(const Words& words) {
  constexpr std::size_t kColumns = 108;
  std::string text;
  std::size_t line_start = 0;
  for (const std::string& word : words) {
    const bool fits = text.size() - line_start + word.size() < kColumns;
    if (!text.empty()) text += fits ? ' ' : '\n';
    if (!fits) line_start = text.size();
    text += word;
  }
  return text;
}

std::string script(const Job& job, const CudaNames& names, const std::set<std::string>& fixed_paths) {
  Words options;
  for (const NvccOption& option : nvcc_options()) {
    const char* takes = option.takes == NvccOption::Takes::list    ? ","
                        : option.takes == NvccOption::Takes::value ? "="
                                                                   : "";
    const std::string other = option.short_name == option.name ? "" : fmt::format("/{}", option.short_name);
    if (option.obstacle.empty()) options.push_back(fmt::format("{}{}{}", option.name, other, takes));
  }
  Words headers;
  for (const auto& [cuda, hip] : names.headers()) headers.push_back(fmt::format("{}:{}", cuda, hip));
  Words libraries;
  for (const CudaLibrary& library : cuda_libraries())
    libraries.push_back(fmt::format("{}:{}", library.nvidia, library.amd));
  const int version = cuda_version(job.tree.project());

  std::string text(embedded_content(patch_files(), "amd.py"));
  for (const auto& [gap, words] :
       {std::pair{"@OPTIONS@", options}, std::pair{"@HEADERS@", headers}, std::pair{"@LIBRARIES@", libraries},
        std::pair{"@FIXED_PATHS@", Words(fixed_paths.begin(), fixed_paths.end())},
        std::pair{"@RELEASE@", Words{fmt::format("{}.{}", version / 1000, version / 10 % 100)}}})
    text = replace_all(text, gap, filled(words));
  return text;
}

using Names = std::set<std::string, std::less<>>;

Names identifiers_of(std::string_view text) {
  const source::Tokens tokens(text);
  Names names;
  for (source::Index i = 0; i < tokens.size(); ++i) {
    if (tokens.is(i, source::Kind::Identifier)) names.emplace(tokens.text(i));
  }
  return names;
}

// ptx.h has a part for each family of instructions. A part stays if it so much as mentions an instruction
// that is used, so no overload is lost. All stay if macros have pasted some name together.
std::string with_used_parts(std::string_view header, const Texts& texts) {
  const Names modifiers = identifiers_of(embedded_content(support_files(), "kernwright/ptx/modifiers.h"));
  Names used;
  for (const auto& file : texts) {
    const source::Tokens tokens(file.second);
    for (const source::Index i : tokens.starting_with({"kwptx"})) {
      const bool is_called = tokens.is(i + 3, "(") || tokens.is(i + 3, "<");
      if (is_called || !modifiers.contains(tokens.text(i + 2))) used.emplace(tokens.text(i + 2));
    }
  }
  Names unfound = used;
  std::string text;
  for (const std::string_view line : lines_with_endings(header)) {
    if (line.starts_with("#include \"ptx/")) {
      const std::string part = fmt::format("{}{}", kSupportFolder, split(line, '"')[1]);
      const Names mentioned = identifiers_of(embedded_content(support_files(), part));
      const auto is_mentioned = [&](const std::string& name) { return mentioned.contains(name); };
      std::erase_if(unfound, is_mentioned);
      // The first part defines what ptx.h itself tests.
      if (contains(text, "#include") && std::ranges::none_of(used, is_mentioned)) continue;
    }
    text += line;
  }
  return unfound.empty() ? text : std::string(header);
}

class SupportHeaders {
 public:
  SupportHeaders(const Job& job, const Texts& sources, Texts& found)
      : job_(job), sources_(sources), found_(found) {}

  void add(const std::string& path) {
    const EmbeddedFiles all = support_files();
    const auto header = std::ranges::find(all, path, &EmbeddedFile::path);
    if (header == all.end() || found_.contains(path)) return;
    std::string& text = found_[path];
    text = configure_support_header(header->content, job_.tree.project(), job_.rewrite_options);
    if (path == "kernwright/ptx.h") text = with_used_parts(text, sources_);
    add_included_by(path, text);
  }

  void add_included_by(const std::string& path, std::string_view text) {
    const source::Tokens tokens(text);
    for (const source::Directive& directive : tokens.directives()) {
      const std::string name(directive.name == "include" ? header_name(tokens, directive) : "");
      add(name);
      if (!name.empty()) add((fs::path(path).parent_path() / name).lexically_normal());
    }
  }

 private:
  const Job& job_;
  const Texts& sources_;
  Texts& found_;
};

}  // namespace

void add_amd_folder(Texts& texts, const Job& job, const CudaNames& names,
                    const std::set<std::string>& fixed_paths) {
  texts[std::string(kCudaNamesFile)] = names.header_text();
  Texts added;
  SupportHeaders support(job, texts, added);
  for (const auto& header : names.headers()) support.add(header.second);
  for (const auto& [path, text] : texts) {
    support.add_included_by(path, text);
    for (const EmbeddedFile& file : patch_files()) {
      const std::string name = fmt::format("{}{}", kSupportFolder, file.path);
      if (contains(text, name)) added[name] = file.content;
    }
  }
  for (const auto& [name, use] :
       {std::pair{"nvidia-smi", "nvidia-smi|__nvcc_device_query|demo_suite/deviceQuery"},
        std::pair{"cccl.cmake", R"((?i)find_package\s*\(\s*(CCCL|CUB|Thrust|libcudacxx)\b)"}}) {
    const auto uses_it = [pattern = Pattern(use)](const auto& file) {
      return language_of(file.first) == Language::none && pattern.found_in(file.second);
    };
    if (std::ranges::any_of(texts, std::cref(uses_it)))
      added[fmt::format("{}{}", kSupportFolder, name)] = toolkit_file(name, job.rewrite_options);
  }
  added[std::string(kScriptFile)] = script(job, names, fixed_paths);
  added[fmt::format("{}.gitignore", kSupportFolder)] =
      "# The project may ignore *.cmake and the like.\n!*\n/.toolkit/\n";
  texts.merge(added);
}

}  // namespace kw::port
