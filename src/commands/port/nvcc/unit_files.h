// A unit that a build compiles, and those of the project's headers that it may include.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/port/job.h"
#include "commands/port/nvcc/toolkit.h"

namespace kw::port {

// Absolute and without dots, but with its links: that is how an overlay is searched.
std::string spelled(const std::filesystem::path& path);

// From the folder that we work in, if it lies there.
void shorten(std::string& path);

struct Source {
  std::string file;
  Language language = Language::gpu;
  BuildFlags flags;
  std::optional<int> newest_arch;         // That the build asks for, as __CUDA_ARCH__ would have it.
  std::vector<std::string> more_headers;  // That no #include line names in so many words.
  std::vector<std::string> last_flags;    // For the compiler, after all others.
  bool analyse = true;                    // Have the compiler find hazards, and repair them.
};

class UnitFiles {
 public:
  // Adds the unit to the job, and its files to the job's tree.
  UnitFiles(Job& job, const Toolkit& toolkit, const Source& source);

  // By their spelled paths.
  [[nodiscard]] const std::map<std::string, std::size_t>& entries() const { return entries_; }
  // Those of the files that the compiler read which are the project's, but were not found.
  [[nodiscard]] std::vector<std::string> missed(std::span<const std::string> read) const;

 private:
  void add_folders(std::span<const std::string> folders, SearchPath::Kind kind);
  bool reach(const std::filesystem::path& file);
  void follow(const std::string& includer, const Include& include);

  Job& job_;
  const Toolkit& toolkit_;
  std::vector<std::string> folders_;  // Whose headers are ported.
  std::vector<std::string> installed_;
  std::map<std::string, std::size_t> entries_;
  std::vector<std::string> unread_;
};

// Once the job has its units: `newest` is what the build asks for, and --cuda-arch comes before it.
void choose_arch(Job& job, std::optional<int> newest);

}  // namespace kw::port
