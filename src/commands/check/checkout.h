// The rest of the repository that an operator is in. Its build shares files between operators, and gives the
// compiler folders that no source names. CANN's build even moves files, so that "../rms_norm/base.h" means
// rms_norm/op_kernel/base.h. So what is not where an #include says is looked for by its name.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"

namespace kw::check {

// What some sources include, directly or not, under any macros.
struct Includes {
  std::vector<fs::path> headers;
  std::map<std::string, fs::path> found;  // by their spelling: those that the compiler would miss

  std::vector<std::string> flags() const;
};

class Checkout {
 public:
  // `flags` may name folders with -I, and those come before any search.
  Checkout(const fs::path& folder, std::span<const std::string> flags, bool is_for_950);

  Includes includes_of(std::span<const fs::path> sources);
  // The C++ files whose names match, with the nearest to the operator first.
  std::vector<fs::path> sources_named(std::string_view pattern);
  // Whether a file is only for a chip other than the one in hand.
  bool is_for_another_chip(const fs::path& file) const;

 private:
  const std::multimap<std::string, fs::path>& files();
  std::optional<fs::path> look_up(const std::string& spelling, const fs::path& includer) const;
  std::optional<fs::path> search(const std::string& spelling, const fs::path& includer);

  fs::path folder_;
  fs::path root_;
  std::vector<fs::path> folders_;
  bool is_for_950_;
  std::optional<std::multimap<std::string, fs::path>> files_;  // by name
};

// The C++ files under a folder, in order.
std::vector<fs::path> sources_under(const fs::path& folder);

}  // namespace kw::check
