#include "commands/check/checkout.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ascend/compiled/cann_headers.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/text.h"

namespace kw::check {
namespace {

// A home folder can be under git too.
constexpr std::size_t kMaxEntries = 400'000;

fs::path whole(const fs::path& path) { return (fs::absolute(path) / "x").lexically_normal().parent_path(); }

bool is_source(const fs::path& file) { return file.extension() == ".cpp" || file.extension() == ".cc"; }

// Where .git is, or in an unpacked archive, the outermost CMakeLists.txt.
fs::path root_above(const fs::path& folder) {
  fs::path outermost = folder;
  std::error_code unreadable;
  for (fs::path each = folder; each.has_relative_path(); each = each.parent_path()) {
    if (fs::exists(each / ".git", unreadable)) return each;
    if (fs::exists(each / "CMakeLists.txt", unreadable)) outermost = each;
  }
  return outermost;
}

std::ptrdiff_t folders_shared(const fs::path& a, const fs::path& b) {
  return std::distance(a.begin(), std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first);
}

// Whether the folders of the spelling come in the path too, in that order.
bool fits(const fs::path& spelling, const fs::path& file) {
  auto rest = file.begin();
  for (const fs::path& part : spelling) {
    if (part == "." || part == "..") continue;
    rest = std::find(rest, file.end(), part);
    if (rest == file.end()) return false;
    ++rest;
  }
  return true;
}

bool is_in_an_operator(const fs::path& file) {
  std::error_code unreadable;
  for (fs::path each = file.parent_path(); each.has_relative_path(); each = each.parent_path())
    if (fs::exists(each / "op_host", unreadable)) return !contains(each.native(), "common");
  return false;
}

std::string_view side_of(const fs::path& file) {
  for (const std::string_view side : {"/op_kernel/", "/op_host/"})
    if (contains(file.native(), side)) return side;
  return {};
}

}  // namespace

std::vector<fs::path> sources_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_regular_file() && is_source(entry.path())) files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> Includes::flags() const {
  std::vector<std::string> all;
  all.reserve(found.size());
  for (const auto& [spelling, file] : found)
    all.push_back(fmt::format("{}{}={}", ascend::kHeaderFlag, spelling, file.string()));
  return all;
}

Checkout::Checkout(const fs::path& folder, std::span<const std::string> flags, bool is_for_950)
    : folder_(whole(folder)), root_(root_above(folder_)), is_for_950_(is_for_950) {
  for (const std::string& flag : flags)
    if (flag.starts_with("-I") && flag.size() > 2) folders_.push_back(whole(flag.substr(2)));
}

bool Checkout::is_for_another_chip(const fs::path& file) const {
  static const Pattern kOf950(R"(arch35|regbase|_apt\.)");
  return !is_for_950_ && kOf950.found_in(whole(file).lexically_relative(folder_).native());
}

const std::multimap<std::string, fs::path>& Checkout::files() {
  if (files_) return *files_;
  // These hold stand-ins for the real headers, or copies of them.
  static const Pattern kAside(R"(^(\..*|tests?|ut|st|stubs?|mocks?|build(_.*)?|third_?party|3rdparty)$)");
  files_.emplace();
  std::size_t count = 0;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator entry(root_, fs::directory_options::skip_permission_denied,
                                              unreadable);
       entry != fs::end(entry) && ++count < kMaxEntries; entry.increment(unreadable)) {
    check_interrupt();
    const std::string name = entry->path().filename();
    if (entry->is_regular_file(unreadable))
      files_->emplace(name, entry->path());
    else if (kAside.found_in(name) && !is_inside(folder_, entry->path()))
      entry.disable_recursion_pending();
  }
  return *files_;
}

std::optional<fs::path> Checkout::look_up(const std::string& spelling, const fs::path& includer) const {
  std::error_code unreadable;
  const auto is_in = [&](const fs::path& folder) {
    return fs::is_regular_file(folder / spelling, unreadable);
  };
  if (is_in(includer.parent_path())) return whole(includer.parent_path() / spelling);
  const auto folder = std::ranges::find_if(folders_, is_in);
  return folder != folders_.end() ? std::optional(whole(*folder / spelling)) : std::nullopt;
}

// The one that is spelled most alike, and then the nearest. A tie between files that differ finds nothing.
std::optional<fs::path> Checkout::search(const std::string& spelling, const fs::path& includer) {
  const bool may_be_canns = ascend::is_header_of_cann(spelling) || ascend::is_header_of_torch(spelling);
  if (may_be_canns && !contains(spelling, "/")) return std::nullopt;
  const auto is_spelled_so = [&](const fs::path& file) { return file.native().ends_with('/' + spelling); };
  const auto merit = [&](const fs::path& file) {
    // The inside of another operator is the last place for a header that names no folder.
    const bool is_shared = file.native().starts_with(folder_.native() + '/') || !is_in_an_operator(file);
    return std::tuple(is_spelled_so(file), !is_for_another_chip(file), is_shared,
                      folders_shared(file, includer), side_of(file) == side_of(includer),
                      -std::distance(file.begin(), file.end()));
  };
  std::vector<fs::path> fitting;
  for (auto [each, end] = files().equal_range(fs::path(spelling).filename()); each != end; ++each)
    if (may_be_canns ? is_spelled_so(each->second) : fits(spelling, each->second))
      fitting.push_back(each->second);
  if (fitting.empty()) return std::nullopt;
  std::ranges::sort(fitting);
  const fs::path best = std::ranges::max(fitting, {}, merit);
  const bool has_a_rival = std::ranges::any_of(fitting, [&](const fs::path& other) {
    return other != best && merit(other) == merit(best) && read_file(other) != read_file(best);
  });
  return has_a_rival ? std::nullopt : std::optional(best);
}

Includes Checkout::includes_of(std::span<const fs::path> sources) {
  static const Pattern kInclude(R"re((?m)^[ \t]*#[ \t]*include[ \t]*(?:"([^"=\n]+)"|<([^>=\n]+)>))re");
  Includes includes;
  std::vector<fs::path> all;
  std::ranges::transform(sources, std::back_inserter(all), whole);
  std::set<fs::path> seen(all.begin(), all.end());
  for (std::size_t next = 0; next < all.size(); ++next) {
    const fs::path includer = all[next];
    const std::string text = read_file(includer);
    for (std::string_view rest = text; const auto match = kInclude.search(rest);) {
      rest.remove_prefix(static_cast<std::size_t>(match->front().end() - rest.begin()));
      const bool is_quoted = !match->at(1).empty();
      const std::string spelling(match->at(is_quoted ? 1 : 2));
      std::optional<fs::path> header = look_up(spelling, includer);
      if (!header && is_quoted && !includes.found.contains(spelling)) {
        header = search(spelling, includer);
        if (header) includes.found.emplace(spelling, *header);
      }
      if (header && seen.insert(*header).second) all.push_back(*header);
    }
  }
  includes.headers.assign(all.begin() + std::ssize(sources), all.end());
  return includes;
}

std::vector<fs::path> Checkout::sources_named(std::string_view pattern) {
  const Pattern wanted(pattern);
  std::vector<fs::path> sources;
  for (const auto& [name, file] : files())
    if (is_source(file) && wanted.found_in(name) && !is_for_another_chip(file)) sources.push_back(file);
  std::ranges::sort(sources, {},
                    [&](const fs::path& file) { return std::pair(-folders_shared(file, folder_), file); });
  return sources;
}

}  // namespace kw::check
