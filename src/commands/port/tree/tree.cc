#include "commands/port/tree/tree.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/port/rewrite/strings.h"
#include "commands/port/tree/state.h"
#include "source/tokens.h"

namespace kw::port {
namespace {

constexpr std::size_t kLargestSource = std::size_t{256} << 20;

// 64 MiB. Later files are lexed twice, which costs no more than clearing fresh memory for them.
constexpr std::size_t kMostKeptTokens = std::size_t{4} << 20;

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Language>>({
    {"cu", Language::gpu},
    {"hip", Language::gpu},
    {"cc", Language::cpp},
    {"cpp", Language::cpp},
    {"cxx", Language::cpp},
    {"c++", Language::cpp},
    {"c", Language::c},
    {"cuh", Language::header},
    {"h", Language::header},
    {"hh", Language::header},
    {"hpp", Language::header},
    {"hxx", Language::header},
    {"inl", Language::header},
    {"ipp", Language::header},
    {"tpp", Language::header},
    {"tcc", Language::header},
});

bool is_version_control(const fs::path& name) { return name == ".git" || name == ".hg" || name == ".svn"; }

bool is_other_cuda(std::string_view path) {
  return path.ends_with(".ptx") || path.ends_with(".cuf") || path.ends_with(".cu.in") ||
         path.ends_with(".cuh.in");
}

// CuPy, PyCUDA and PyTorch's load_inline compile CUDA that stands in a string.
bool has_kernel_in_string(const Entry& entry) {
  if (!is_python(entry.path) && !entry.path.ends_with(".ipynb")) return false;
  try {
    return mentions_device_code(MappedFile(entry.origin).text());
  } catch (const Error&) {
    return false;  // Copying it fails too, and says so.
  }
}

bool is_port(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / kSupportFolder / "base.h", error) &&
         fs::exists(folder / kSupportFolder / "warp.h", error);
}

// OUT may lie inside SRC, and is then not read. That must not hide a part of the source.
void refuse_sources_in(const fs::path& out, const fs::path& shown) {
  if (!fs::is_directory(out) || fs::exists(out / kStateFile) || fs::exists(out / kPrivateFolder) ||
      is_port(out))
    return;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(out)) {
    if (language_of(entry.path().filename().native()) == Language::none) continue;
    throw Error(fmt::format("-o {} is a part of the source: the port would lack {}", shown.string(),
                            (shown / entry.path().lexically_relative(out)).string()),
                "choose another folder");
  }
}

bool is_wide_unicode(std::string_view raw) {
  return raw.starts_with("\xFF\xFE") || raw.starts_with("\xFE\xFF") ||
         raw.substr(0, 4).find('\0') != std::string_view::npos;
}

bool defines_main(const source::Tokens& tokens) {
  for (source::Index i = 0; i < tokens.size(); ++i) {
    if (tokens.is(i, "main") && tokens.is(i + 1, "(") && !tokens[i].disabled &&
        !tokens.is(tokens.partner(i + 1) + 1, ";"))
      return true;
    if (tokens.partner(i) != source::kNoToken) i = std::max(i, tokens.partner(i));
  }
  return false;
}

}  // namespace

Language language_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return Language::none;
  if (path.ends_with(".C")) return Language::cpp;
  const std::string extension = to_lower(path.substr(dot + 1));
  const auto* const known =
      std::ranges::find(kExtensions, extension, [](const auto& entry) { return entry.first; });
  return known == kExtensions.end() ? Language::none : known->second;
}

bool matches_any(std::span<const std::string> globs, const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(globs, [&](std::string glob) {
    if (glob.starts_with("./")) glob.erase(0, 2);
    if (glob.ends_with('/')) glob.pop_back();
    return ::fnmatch(glob.c_str(), path.c_str(), FNM_LEADING_DIR) == 0 ||
           ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  });
}

std::string_view folder_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, slash);
}

bool lies_under(std::string_view path, std::string_view folder) {
  return folder.empty() ||
         (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

Tree::Tree(const Options& options, Report& report) : options_(options), report_(report) {
  // `nvcc` has no SRC. Its files lie anywhere, and add_header() takes them in by their whole paths.
  if (options.source.empty()) {
    shown_root_ = "/";
    return;
  }
  const std::string name = options.source.string();
  std::error_code error;
  const fs::path real = fs::canonical(options.source, error);
  if (error) fail("cannot read {}: {}", name, error.message());
  if (options.out) out_ = fs::weakly_canonical(fs::absolute(*options.out) / ".").parent_path();
  if (options.out && fs::exists(*options.out)) out_ = fs::canonical(*options.out);

  single_file_ = !fs::is_directory(real);
  root_ = single_file_ ? real.parent_path() : real;
  shown_root_ = single_file_ ? options.source.parent_path() : options.source;
  if (options.is_gate()) widen_to_port(real);
  has_support_headers_ = !single_file_ && is_port(root_);
  if (has_support_headers_) recall_architecture();
  if (!single_file_) {
    walk(root_, {});
  } else if (fs::is_regular_file(real) && (language_of(name) != Language::none || is_python(name))) {
    add(fs::directory_entry(real), options.source.filename());
  }

  if (std::ranges::none_of(entries_, [&](const Entry& entry) {
        return entry.kind == Entry::Kind::source && lies_under(entry.path, scope_);
      })) {
    if (!report.skipped.empty()) fail("{}: {}", report.skipped.front().what, report.skipped.front().why);
    throw Error(fmt::format("{} {} CUDA, HIP or C++ source", name, single_file_ ? "is not" : "holds no"),
                "sources end in .cu, .cuh, .hip, .cpp, .h and the like");
  }
  if (options.is_gate() &&
      std::ranges::all_of(entries_, [](const Entry& entry) { return entry.text.empty(); })) {
    fail("{} is empty, so there is nothing to check", name);
  }
}

// A part of a port needs the support headers, the flags and the definitions of the whole.
void Tree::widen_to_port(const fs::path& source) {
  fs::path shown = options_.source;
  for (fs::path folder = source; folder.has_relative_path(); folder = folder.parent_path(), shown /= "..") {
    if (!is_port(folder)) continue;
    if (folder == source) return;
    root_ = folder;
    scope_ = source.lexically_relative(folder);
    single_file_ = false;
    std::error_code error;
    shown_root_ = fs::equivalent(shown.lexically_normal(), folder, error) ? shown.lexically_normal() : folder;
    return;
  }
}

// The support headers are not the project's, so they go unsurveyed but for this one setting.
void Tree::recall_architecture() {
  const fs::path header = fs::path(root_) / kSupportFolder / "arch.h";
  if (!fs::is_regular_file(header)) return;
  const std::string text = decode_text(read_file(header));
  constexpr std::string_view kSetting = "#define KERNWRIGHT_PORTED_ARCH ";
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with(kSetting))
      define(fmt::format("KERNWRIGHT_PORTED_ARCH={}", line.substr(kSetting.size())));
  }
}

void Tree::walk(const std::string& folder, const std::string& prefix) {
  check_interrupt();
  std::error_code error;
  std::vector<fs::directory_entry> children(fs::directory_iterator(folder, error), {});
  if (error) {
    report_.skipped.push_back({(shown_root_ / prefix).string(), "cannot be read: " + error.message()});
    report_.incomplete = true;
  }
  std::ranges::sort(children, {}, [](const fs::directory_entry& child) -> const std::string& {
    return child.path().native();
  });
  for (const fs::directory_entry& child : children) {
    const fs::path name = child.path().filename();
    const std::string path = prefix + name.native();
    if (is_version_control(name) || path == kPrivateFolder || matches_any(options_.exclude, path)) continue;
    if (child.path().native() == out_) {
      refuse_sources_in(child.path(), shown_root_ / path);
    } else {
      add(child, path);
    }
  }
}

void Tree::add(const fs::directory_entry& found, std::string path) {
  Entry entry{.path = std::move(path), .origin = found.path()};
  const fs::file_status status = found.symlink_status();
  entry.permissions = (status.permissions() & fs::perms::all) | fs::perms::owner_write;
  if (fs::is_other(status)) return skip(entry, "it is a pipe, socket or device");

  if (fs::is_symlink(status)) {
    entry.kind = Entry::Kind::link;
    entry.text = fs::read_symlink(found.path());
    std::error_code error;
    const bool may_hold_source = language_of(entry.path) != Language::none || found.is_directory(error);
    const std::string target = (found.path().parent_path() / entry.text).lexically_normal();
    if (may_hold_source && (entry.text.starts_with('/') ? !options_.is_gate() || !lies_under(target, root_)
                                                        : !lies_under(target, root_))) {
      skip(entry, fmt::format("it is a link to {}, which was not followed", entry.text));
    }
  } else if (fs::is_directory(status)) {
    std::error_code error;
    if (!options_.is_gate() && fs::exists(fmt::format("{}/{}", entry.origin, kStateFile), error))
      return skip(entry, "it holds an earlier port, which is no source; --exclude leaves it out quietly");
    entry.kind = Entry::Kind::folder;
  } else {
    project_.add_file(entry.path);
    if (is_other_cuda(entry.path))
      skip(entry, "PTX files, CUDA Fortran and templates of sources are not ported");
    if (has_kernel_in_string(entry)) read_script(entry);
  }
  by_origin_.emplace(entry.origin, entries_.size());
  Entry& added = entries_.emplace_back(std::move(entry));
  const bool is_support = has_support_headers_ && added.path.starts_with(kSupportFolder) &&
                          !added.path.starts_with(kExternalFolder);
  if (added.kind == Entry::Kind::other && language_of(added.path) != Language::none && !is_support)
    read_source(added);
  if (added.kind == Entry::Kind::folder) walk(added.origin, added.path + '/');
}

// It is a source for the sake of its strings, but no C++ to be surveyed.
void Tree::read_script(Entry& entry) {
  if (!is_python(entry.path))
    return skip(entry, "it has CUDA in a notebook, which is not ported; keep the kernel in a .cu file");
  skip(entry, "no compiler examines the CUDA in its strings; keep the kernel in a .cu file");
  entry.text = read_file(entry.origin, kLargestSource);
  entry.kind = Entry::Kind::source;
}

void Tree::read_source(Entry& entry) {
  try {
    entry.text = read_file(entry.origin, kLargestSource);
  } catch (const Error& error) {
    report_.incomplete = true;
    return skip(entry, error.what());
  }
  if (!looks_like_text(entry.text)) {
    entry.text.clear();
    return skip(entry, "it is a binary file, so it is not ported");
  }
  if (is_wide_unicode(entry.text)) {
    entry.text = decode_text(entry.text);
    report_.findings.push_back(make_finding(
        "port.encoding", "this file is UTF-16 or UTF-32, which HIP compilers refuse; a port of it is UTF-8",
        {.file = shown(entry), .line = 1}));
  }

  entry.kind = Entry::Kind::source;
  entry.tokens = std::make_unique<source::Tokens>(entry.text);
  const source::Tokens& tokens = *entry.tokens;
  project_.survey(entry.path, tokens);
  entry.defines_main = language_of(entry.path) > Language::header && defines_main(tokens);
  for (const source::Directive& directive : tokens.directives()) {
    if (!tokens.is(directive.body.begin, source::Kind::HeaderName) || tokens[directive.hash].disabled)
      continue;
    const std::string_view name = tokens.text(directive.body.begin);
    entry.includes.push_back({std::string(name.substr(1, name.size() - 2)), name.starts_with('"')});
  }
  kept_tokens_ += tokens.size();
  if (kept_tokens_ > kMostKeptTokens) entry.tokens.reset();
}

std::unique_ptr<source::Tokens> Tree::take_tokens(std::size_t entry) {
  Entry& file = entries_[entry];
  return file.tokens ? std::move(file.tokens) : std::make_unique<source::Tokens>(file.text);
}

std::size_t Tree::add_header(const std::string& origin, std::string path) {
  if (!find(origin)) {
    add(fs::directory_entry(fs::canonical(origin)), std::move(path));
    entries_.back().origin = origin;
    by_origin_.emplace(origin, entries_.size() - 1);
  }
  const std::size_t index = *find(origin);
  if (Entry& entry = entries_[index];
      entry.kind == Entry::Kind::other && language_of(entry.path) == Language::none)
    read_source(entry);
  return index;
}

void Tree::add_unit(std::span<const std::size_t> reached) {
  std::vector<std::string_view> paths;
  for (const std::size_t entry : reached) paths.emplace_back(entries_[entry].path);
  project_.add_unit(paths);
}

std::optional<std::size_t> Tree::find(std::string_view origin) const {
  const auto found = by_origin_.find(origin);
  return found == by_origin_.end() ? std::nullopt : std::optional(found->second);
}

std::string Tree::shown(const Entry& entry) const {
  if (!lies_under(entry.origin, root_)) return entry.origin;
  return (shown_root_ / entry.path).lexically_normal();
}

void Tree::skip(const Entry& entry, std::string why) {
  if (!lies_under(entry.path, scope_)) return;
  report_.skipped.push_back({shown(entry), std::move(why), {.file = shown(entry)}});
}

}  // namespace kw::port
