// A unit and its headers, ported for one run of the compiler.
//
// The ports lie in a scratch folder, and clang's -ivfsoverlay shows each in the place of its original. So the
// compiler's messages, __FILE__ and debug lines name the user's own files, and nothing in the tree changes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/port/nvcc/unit_files.h"

namespace kw::port {

class Overlay {
 public:
  Overlay(const Toolkit& toolkit, const Source& source);

  // Writes the ports under `folder`, and gives the compiler's flags for the unit's language, folders and
  // macros.
  [[nodiscard]] std::vector<std::string> write(const std::filesystem::path& folder) const;

  [[nodiscard]] const UnitFiles& files() const { return files_; }
  [[nodiscard]] const Report& report() const { return report_; }
  [[nodiscard]] Job& job() { return job_; }
  [[nodiscard]] int arch() const { return job_.rewrite_options.cuda_arch.value_or(0); }

 private:
  const Toolkit& toolkit_;
  Options options_;
  Report report_;
  Job job_;
  UnitFiles files_;
};

}  // namespace kw::port
