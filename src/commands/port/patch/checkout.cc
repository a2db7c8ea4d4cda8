#include "commands/port/patch/checkout.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/port/tree/tree.h"

namespace kw::port {
namespace {

// CMake and Meson write the whole path of the source into their folders, and would build in the original.
void freshen(const fs::path& root) {
  std::vector<fs::path> stale{root / "CMakeCache.txt", root / "CMakeFiles"};
  const auto now = fs::file_time_type::clock::now();
  for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (entry->is_symlink()) continue;
    if (!entry->is_directory()) {
      if (language_of(path.filename().native()) != Language::none) fs::last_write_time(path, now);
    } else if (fs::exists(path / "CMakeCache.txt") || fs::exists(path / "meson-private")) {
      const bool is_in_source = fs::exists(path / "CMakeLists.txt");
      stale.push_back(is_in_source ? path / "CMakeCache.txt" : path);
      if (!is_in_source) entry.disable_recursion_pending();
    }
  }
  for (const fs::path& path : stale) fs::remove_all(path);
}

}  // namespace

Checkout::Checkout(const Options& options)
    : shown_(options.source),
      source_(fs::canonical(options.source)),
      scratch_path_(fs::canonical(scratch_.path())),
      root_(scratch_path_ / "copy" / source_.filename()) {
  if (is_inside(scratch_path_, source_))
    throw Error("the scratch folder would lie within the source", "set TMPDIR to a folder outside it");
  fs::create_directories(root_);
  fs::create_directories(scratch_path_ / "tmp");
  const std::vector<std::vector<std::string>> steps{{"cp", "-a", "--reflink=auto", source_ / ".", root_},
                                                    {"chmod", "-R", "u+w", root_}};
  for (const std::vector<std::string>& argv : steps) {
    const Outcome outcome = run_program({.argv = argv});
    if (!outcome.succeeded()) fail("cannot copy {}: {}", shown_.string(), trim(outcome.err));
  }
  if (options.out && fs::exists(*options.out) && is_inside(*options.out, source_) &&
      !fs::equivalent(*options.out, source_))
    fs::remove_all(root_ / fs::canonical(*options.out).lexically_relative(source_));
  freshen(root_);
}

std::optional<std::string> Checkout::relative(const fs::path& path) const {
  const fs::path real = fs::weakly_canonical(path);
  if (!lies_under(real.native(), root_.native())) return std::nullopt;
  return real.lexically_relative(root_);
}

std::string Checkout::shown(std::string_view text) const {
  const std::string folder = (shown_ / "").lexically_normal();
  return replace_all(replace_all(text, root_.native() + '/', folder == "." || folder == "./" ? "" : folder),
                     root_.native(), shown_.native());
}

Program Checkout::shell(const std::string& command) const {
  std::string moved = command + ' ';
  for (const char next : std::string_view("/ \"';&"))
    moved = replace_all(moved, source_.native() + next, root_.native() + next);
  return {.argv = {"sh", "-c", moved},
          .folder = root_,
          .environment = {{"PWD", root_},
                          {"TMPDIR", scratch_path_ / "tmp"},
                          {"AMD_GPU", std::nullopt},
                          {"MAKELEVEL", std::nullopt}},
          .merge_err_into_out = true,
          .own_group = true};
}

Finding Checkout::failure(std::string_view rule, std::string_view what, const Outcome& outcome) const {
  constexpr std::size_t kLines = 12;
  const std::string said = shown(decode_text(outcome.out));
  const std::vector<std::string_view> lines = split_lines(said);
  const auto first_error = std::ranges::find_if(lines, [](std::string_view line) {
    return contains(line, "error:") || contains(line, "CMake Error") || contains(line, "undefined reference");
  });
  std::span<const std::string_view> telling(first_error, lines.end());
  if (telling.empty()) telling = std::span(lines).last(std::min(kLines, lines.size()));
  Finding finding = make_finding(rule, fmt::format("{} {}", what, outcome.describe()), {.file = shown_});
  if (!telling.empty())
    finding.evidence.push_back({.excerpt = join(telling.first(std::min(kLines, telling.size())), "\n")});
  return finding;
}

}  // namespace kw::port
