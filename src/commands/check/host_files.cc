#include "commands/check/host_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::check {
namespace {

constexpr std::size_t kMaxHelpers = 12;

// The API layer has no part in a tiling.
bool is_api(const fs::path& file) {
  return contains(file.native(), "op_api/") || contains(file.native(), "aclnn");
}

class Finder {
 public:
  Finder(const fs::path& folder, Checkout& checkout) : folder_(folder), checkout_(checkout) {}

  HostFiles run(std::span<const std::string> given) {
    files_.sources.assign(given.begin(), given.end());
    for (const fs::path& file : sources_under(folder_ / "op_host"))
      if (!is_api(file.lexically_relative(folder_)) && !checkout_.is_for_another_chip(file))
        files_.sources.push_back(file);
    for (const fs::path& file : files_.sources) text_ += read_file(file);
    if (const auto definition = Pattern(R"(\bOP_ADD\(\s*(\w+))").search(text_))
      add_registrations(std::string(definition->at(1)));
    find_includes();
    const std::size_t before = files_.helpers.size();
    for (const fs::path& header : files_.includes.headers)
      if (!is_inside(header, folder_) && !checkout_.is_for_another_chip(header)) add_source_of(header);
    if (files_.helpers.size() > before) find_includes();
    return std::move(files_);
  }

 private:
  void find_includes() {
    std::vector<fs::path> all = files_.sources;
    all.insert(all.end(), files_.helpers.begin(), files_.helpers.end());
    files_.includes = checkout_.includes_of(all);
  }

  // A file that defines another operator would bring that one in.
  void add(const fs::path& file, std::vector<fs::path>& to) {
    const auto is_the_same = [&](const fs::path& other) { return fs::equivalent(file, other); };
    if (std::ranges::none_of(files_.sources, is_the_same) &&
        std::ranges::none_of(files_.helpers, is_the_same) && files_.helpers.size() < kMaxHelpers &&
        !contains(read_file(file), "OP_ADD("))
      to.push_back(file);
  }

  void add_registrations(const std::string& op) {
    const Pattern tiling(
        fmt::format(R"(\bIMPL_OP(_OPTILING)?\(\s*{}\s*\)[^;]*\.Tiling\b|\.SetTiling\b)", op));
    const Pattern shapes(fmt::format(R"(\bIMPL_OP(_INFERSHAPE)?\(\s*{}\s*\)|\.SetInferShape\b)", op));
    const Pattern templates(fmt::format(R"(\bREGISTER_\w*TEMPLATE\w*\(\s*"?{}\b)", op));
    const Pattern names_it(fmt::format(R"(\bIMPL_OP\w*\(\s*{}\s*\))", op));
    const auto nearest_with = [&](std::string_view name, const Pattern& registration) {
      for (const fs::path& file : checkout_.sources_named(name))
        if (const std::string text = read_file(file); names_it.found_in(text) && registration.found_in(text))
          return file;
      return fs::path();
    };
    if (const fs::path file = tiling.found_in(text_) ? "" : nearest_with("tiling", tiling); !file.empty()) {
      add(file, files_.sources);
      for (const fs::path& other : sources_under(file.parent_path()))
        if (!checkout_.is_for_another_chip(other) && templates.found_in(read_file(other)))
          add(other, files_.sources);
    }
    if (const fs::path file = shapes.found_in(text_) ? "" : nearest_with("infer|proto", shapes);
        !file.empty())
      add(file, files_.helpers);
  }

  // inc/tiling_util.h goes with src/tiling_util.cpp.
  void add_source_of(const fs::path& header) {
    if (is_api(header) || contains(header.native(), "/op_kernel/")) return;
    for (const fs::path& file : checkout_.sources_named(fmt::format(R"(^\Q{}\E\.)", header.stem().string())))
      if (std::ranges::count(checkout_.includes_of({&file, 1}).headers, header) > 0)
        return add(file, files_.helpers);
  }

  const fs::path& folder_;
  Checkout& checkout_;
  HostFiles files_;
  std::string text_;  // of the operator's own sources
};

}  // namespace

HostFiles find_host_files(const fs::path& folder, std::span<const std::string> given, Checkout& checkout) {
  return Finder(folder, checkout).run(given);
}

}  // namespace kw::check
