// SRC, read into memory: every entry of the tree, and the text of those that are source.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "commands/port/options.h"
#include "commands/port/rewrite/project.h"
#include "model/report.h"

namespace kw::port {

// Where the port keeps what it adds to a tree.
inline constexpr std::string_view kSupportFolder = "kernwright/";
inline constexpr std::string_view kExternalFolder = "kernwright/external/";

enum class Language : std::uint8_t { none, header, c, cpp, gpu };

// By the name's extension.
Language language_of(std::string_view path);

struct Include {
  std::string name;
  bool quoted = false;
};

struct Entry {
  enum class Kind : std::uint8_t { source, other, link, folder };

  Kind kind = Kind::other;
  std::string path;    // In OUT.
  std::string origin;  // Absolute.
  std::filesystem::perms permissions = std::filesystem::perms::none;

  std::string text;                        // Of a source; of a link, where it points.
  std::unique_ptr<source::Tokens> tokens;  // From the survey, until take_tokens().
  std::vector<Include> includes;
  bool defines_main = false;
};

class Tree {
 public:
  // Throws if SRC is missing or holds no source. What cannot be read goes into `report`.
  Tree(const Options& options, Report& report);

  // SRC, or the folder that it is in if it is a file. When part of a port is checked, the whole port.
  // Absolute, with links resolved.
  [[nodiscard]] const std::string& root() const { return root_; }
  // The same as the user would write it.
  [[nodiscard]] const std::filesystem::path& shown_root() const { return shown_root_; }
  // Where SRC is, below the root; empty if all of the tree was asked for.
  [[nodiscard]] const std::string& scope() const { return scope_; }
  [[nodiscard]] bool is_single_file() const { return single_file_; }
  // Whether SRC was itself written by a port, and so has support headers of its own.
  [[nodiscard]] bool has_support_headers() const { return has_support_headers_; }

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  [[nodiscard]] const Project& project() const { return project_; }
  [[nodiscard]] std::optional<std::size_t> find(std::string_view origin) const;

  // The entry's path as the user would write it.
  [[nodiscard]] std::string shown(const Entry& entry) const;

  // Of a source. Different entries may be asked for at once.
  std::unique_ptr<source::Tokens> take_tokens(std::size_t entry);

  // Takes in a file that an #include led to, whatever its name and wherever it is.
  std::size_t add_header(const std::string& origin, std::string path);
  void define(std::string_view definition) { project_.define(definition); }
  void add_unit(std::span<const std::size_t> reached);

 private:
  void widen_to_port(const std::filesystem::path& source);
  void recall_architecture();
  void walk(const std::string& folder, const std::string& prefix);
  void add(const std::filesystem::directory_entry& found, std::string path);
  void read_script(Entry& entry);
  void read_source(Entry& entry);
  void skip(const Entry& entry, std::string why);

  const Options& options_;
  Report& report_;
  std::string root_;
  std::filesystem::path shown_root_;
  std::string scope_;
  std::string out_;
  std::size_t kept_tokens_ = 0;
  bool single_file_ = false;
  bool has_support_headers_ = false;
  std::deque<Entry> entries_;  // Adding one moves no other.
  StringMap<std::size_t> by_origin_;
  Project project_;
};

// Whether a glob matches the path, its last name, or one of its folders.
bool matches_any(std::span<const std::string> globs, const std::string& path);

// "a/b" of "a/b/c.cu"; empty for "c.cu".
std::string_view folder_of(std::string_view path);

// Whether `path` is `folder` or lies under it, by their spelling alone. Every path lies under "".
bool lies_under(std::string_view path, std::string_view folder);

}  // namespace kw::port
