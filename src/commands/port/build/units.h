// Translation units: what to compile, with which flags, and which of them make a program.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "commands/port/build/build_flags.h"
#include "commands/port/tree/tree.h"

namespace kw::port {

// A folder to search for headers, or a forced include, before and after the port.
struct SearchPath {
  enum class Kind : std::uint8_t { include, system, guessed, forced };

  Kind kind = Kind::include;
  std::string origin;
  std::string ported;  // Relative to OUT, or absolute if it was not ported.
};

// As given to -l. Either may be empty.
struct LinkLibrary {
  std::string_view header;  // How the names of its CUDA headers start.
  std::string_view nvidia;
  std::string_view amd;
};

struct Unit {
  std::size_t entry = 0;
  std::string path;
  Language language = Language::gpu;  // After the port: a .cpp file that uses HIP is `gpu`.
  BuildFlags flags;
  std::vector<SearchPath> search;
  std::vector<std::size_t> reached;  // The sources that it includes, directly or not, and itself.

  std::vector<const LinkLibrary*> needs;  // By its includes.

  bool is_program = false;
  bool is_fragment = false;  // Another unit includes it, so it need not stand alone.
  bool is_variant = false;   // The database's second entry for a file. It is compiled, but not linked.
  bool is_selected = true;   // By --only.
  std::string library;       // The folder of the nearest program, which links it.
};

// Of a folder to search: NVIDIA's own headers have no place in a HIP build.
bool is_cuda_toolkit(const std::string& folder);
// Headers that are installed, or that come in a build of their own for ROCm, are used as they are.
bool is_installed(const std::string& folder);

// Follows each unit's includes, and adds to the tree the headers that lie outside SRC.
std::vector<Unit> find_units(Tree& tree, const Options& options, Report& report);

// Two passes of LLVM's back end can give wrong code: see docs/support-headers.md. Relocatable device code
// meets them only when it is linked, so a link needs these too.
inline constexpr auto kBackEndFlags =
    std::to_array<const char*>({"-mllvm=-amdgpu-sdwa-peephole=0", "-mllvm=-amdgpu-max-memory-clause=1"});

// What any HIP compiler needs to build the unit from the port at `root`, but for the target.
std::vector<std::string> hip_arguments(const Unit& unit, const std::string& root);

// The libraries that the units' includes call for.
enum class Platform : std::uint8_t { amd, nvidia };
std::vector<std::string> link_libraries(std::span<const Unit* const> units, Platform platform);

// Whether the program links the unit.
bool links(const Unit& program, const Unit& unit);

}  // namespace kw::port
