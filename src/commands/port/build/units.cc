// Includes are followed as a compiler would follow them, but through every branch of an #if.
//
// A header that an -I folder outside SRC supplies is CUDA like the rest, so it is ported too, into
// kernwright/external/. A header that no flag finds, but that the tree holds, is taken from the
// nearest folder that has it: most projects then compile with no flags at all.
#include "commands/port/build/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace kw::port {
namespace {

bool holds(const std::string& folder, std::string_view name) {
  std::error_code error;
  return fs::exists(fs::path(folder) / name, error);
}

std::string joined(std::string_view folder, std::string_view name) {
  const std::string path = fmt::format("{}/{}", folder, name);
  return contains(path, "./") || contains(path, "//") ? fs::path(path).lexically_normal().string() : path;
}

// The first of the sorted `paths` that shares the most folders with `file`. Support headers do not count.
std::string nearest_of(std::span<const std::string> paths, std::string_view file) {
  for (std::string_view folder = folder_of(file);; folder = folder_of(folder)) {
    const std::string start = folder.empty() ? "" : std::string(folder) + '/';
    for (auto path = std::ranges::lower_bound(paths, start); path != paths.end() && path->starts_with(start);
         ++path) {
      if (!path->starts_with(kSupportFolder) || path->starts_with(kExternalFolder)) return *path;
    }
    if (folder.empty()) return {};
  }
}

class IncludeWalker {
 public:
  IncludeWalker(Tree& tree, const Options& options, const FlagSources& sources, Report& report)
      : tree_(tree), options_(options), report_(report), anchor_(tree.root()) {
    for (const std::string& folder : sources.all_include_folders()) {
      if (!is_ported(folder)) continue;
      while (!lies_under(folder, anchor_)) anchor_ = folder_of(anchor_);
    }
  }

  void walk(Unit& unit) {
    check_interrupt();
    for (const std::string& folder : unit.flags.include_folders)
      add_folder(unit, SearchPath::Kind::include, folder);
    for (const std::string& folder : unit.flags.system_folders)
      add_folder(unit, SearchPath::Kind::system, folder);
    std::set<std::size_t> seen{unit.entry};
    unit.reached = {unit.entry};
    const auto reach = [&](std::optional<std::size_t> header) {
      if (header && tree_.entries()[*header].kind == Entry::Kind::source && seen.insert(*header).second)
        unit.reached.push_back(*header);
    };
    for (const std::string& header : unit.flags.forced_includes) {
      const std::optional<std::size_t> found = file_at(header);
      unit.search.push_back(
          {SearchPath::Kind::forced, header, found ? tree_.entries()[*found].path : header});
      reach(found);
    }
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows on the way.
    for (std::size_t next = 0; next < unit.reached.size(); ++next) {
      const Entry& includer = tree_.entries()[unit.reached[next]];
      for (const Include& include : includer.includes) reach(resolve(unit, includer, include));
    }
  }

 private:
  bool is_ported(const std::string& folder) {
    if (lies_under(folder, tree_.root())) return true;
    const auto [known, is_new] = ported_folders_.try_emplace(folder);
    if (is_new) known->second = !options_.is_gate() && !is_cuda_toolkit(folder) && !is_installed(folder);
    return known->second;
  }

  [[nodiscard]] std::string ported_path(const std::string& origin) const {
    const auto below = [&](const std::string& folder) {
      return origin.substr(std::min(folder.size() + 1, origin.size()));
    };
    return lies_under(origin, tree_.root()) ? below(tree_.root())
                                            : std::string(kExternalFolder) + below(anchor_);
  }

  void add_folder(Unit& unit, SearchPath::Kind kind, const std::string& folder) {
    if (lies_under(folder, tree_.root()) || (kind == SearchPath::Kind::include && is_ported(folder))) {
      unit.search.push_back({kind, folder, ported_path(folder)});
    } else if (!is_cuda_toolkit(folder)) {
      unit.search.push_back({SearchPath::Kind::system, folder, folder});
    }
  }

  // The entry of the file at `origin`, which is added to the tree if it belongs to the port.
  std::optional<std::size_t> file_at(const std::string& origin) {
    const auto [known, is_new] = files_.try_emplace(origin);
    if (!is_new) return known->second;
    std::error_code error;
    std::string path = origin;
    const std::optional<std::size_t> entry = tree_.find(origin);
    if (!entry || tree_.entries()[*entry].kind != Entry::Kind::source) {
      if (!lies_under(origin, anchor_) || !fs::is_regular_file(origin, error)) return std::nullopt;
      if (lies_under(origin, tree_.root()) && !tree_.is_single_file()) {
        path = fs::canonical(origin);  // It is reached through a link, or it was excluded.
        if (!tree_.find(path)) return std::nullopt;
      }
    }
    return known->second = tree_.add_header(path, ported_path(path));
  }

  std::optional<std::size_t> resolve(Unit& unit, const Entry& includer, const Include& include) {
    if (include.name.starts_with('/')) return std::nullopt;
    if (include.quoted) {
      const std::string beside = joined(folder_of(includer.origin), include.name);
      if (lies_under(beside, tree_.root()) == lies_under(includer.origin, tree_.root())) {
        if (const auto found = file_at(beside)) return found;
      } else if (!options_.is_gate() && holds(std::string(folder_of(includer.origin)), include.name) &&
                 outside_.insert(beside).second) {
        report_.skipped.push_back(
            {beside,
             fmt::format("{} includes it, but it lies outside the source; port the folder that holds both",
                         includer.path)});
      }
    }
    for (const SearchPath& folder : unit.search) {
      if (folder.ported.starts_with('/') || folder.kind == SearchPath::Kind::forced) continue;
      if (const auto found = file_at(joined(folder.origin, include.name))) return found;
    }
    if (const auto found = include.quoted ? file_at(joined(tree_.root(), include.name)) : std::nullopt)
      return found;
    return guess(unit, include);
  }

  std::optional<std::size_t> guess(Unit& unit, const Include& include) {
    if (include.name.starts_with('.') || include.name.starts_with(kSupportFolder) ||
        !contains(include.name, "."))
      return std::nullopt;
    const std::string nearest = nearest_of(tree_.project().files_named(include.name), unit.path);
    if (nearest.empty() || (!include.quoted && holds("/usr/include", include.name))) return std::nullopt;
    const std::string origin = joined(tree_.root(), nearest);
    const std::optional<std::size_t> found = file_at(origin);
    if (found)
      add_folder(unit, SearchPath::Kind::guessed, origin.substr(0, origin.size() - include.name.size() - 1));
    return found;
  }

  Tree& tree_;
  const Options& options_;
  Report& report_;
  std::string anchor_;  // The folder that holds SRC and every -I folder that is ported.
  StringMap<bool> ported_folders_;
  StringMap<std::optional<std::size_t>> files_;
  StringSet outside_;
};

void find_libraries(const Tree& tree, std::vector<Unit>& units) {
  static constexpr auto kLibraries = std::to_array<LinkLibrary>({
      {"cublasLt", "cublasLt", "hipblaslt"},
      {"cublas", "cublas", "hipblas"},
      {"curand", "curand", "hiprand"},
      {"cufft", "cufft", "hipfft"},
      {"cusparse", "cusparse", "hipsparse"},
      {"cusolver", "cusolver", "hipsolver"},
      {"nccl", "nccl", "rccl"},
      {"nvrtc", "nvrtc", "hiprtc"},
      {"cuda.h", "cuda", ""},
      {"nvToolsExt", "", "roctx64"},
  });
  std::vector<std::bitset<kLibraries.size()>> by_entry;
  for (const Entry& entry : tree.entries()) {
    auto& needs = by_entry.emplace_back();
    for (const Include& include : entry.includes) {
      const std::string_view header = std::string_view(include.name).substr(include.name.rfind('/') + 1);
      for (std::size_t i = 0; i < kLibraries.size() && !contains(header, "_kernel"); ++i) {
        const std::string_view amd = kLibraries[i].amd;
        if (header.starts_with(kLibraries[i].header) || (!amd.empty() && header.starts_with(amd)))
          needs.set(i);
      }
    }
  }
  for (Unit& unit : units) {
    std::bitset<kLibraries.size()> needs;
    for (const std::size_t entry : unit.reached) needs |= by_entry[entry];
    for (std::size_t i = 0; i < kLibraries.size(); ++i) {
      if (needs[i]) unit.needs.push_back(&kLibraries[i]);
    }
  }
}

void find_programs(const Tree& tree, std::vector<Unit>& units) {
  std::vector<bool> included(tree.entries().size());
  for (const Unit& unit : units) {
    for (const std::size_t entry : std::span(unit.reached).subspan(1)) included[entry] = true;
  }
  std::set<std::string_view> homes;
  for (Unit& unit : units) {
    // A test may include a whole program, with its main() switched off.
    unit.is_program = tree.entries()[unit.entry].defines_main && !unit.is_variant;
    unit.is_fragment = included[unit.entry] && !unit.is_program;
    if (unit.is_program) homes.insert(folder_of(unit.path));
  }
  for (Unit& unit : units) {
    std::string_view folder = folder_of(unit.path);
    while (!folder.empty() && !homes.contains(folder)) folder = folder_of(folder);
    unit.library = folder;
  }
}

}  // namespace

bool is_cuda_toolkit(const std::string& folder) {
  return holds(folder, "crt/host_defines.h") || contains(folder, "/include/cccl");
}

bool is_installed(const std::string& folder) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"/usr/include", "/usr/lib", "/usr/local/include", "/opt/rocm"});
  constexpr auto kSigns =
      std::to_array<std::string_view>({"hip/hip_runtime.h", "ATen", "torch/torch.h", "Python.h"});
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return folder.starts_with(prefix); }) ||
         std::ranges::any_of(kSigns, [&](std::string_view name) { return holds(folder, name); });
}

std::vector<Unit> find_units(Tree& tree, const Options& options, Report& report) {
  const FlagSources sources(options, tree, report);
  IncludeWalker walker(tree, options, sources, report);
  std::vector<Unit> units;
  const std::size_t own_entries = tree.entries().size();
  for (std::size_t i = 0; i < own_entries; ++i) {
    const Entry& entry = tree.entries()[i];
    const Language language = language_of(entry.path);
    if (language == Language::none) continue;
    const bool is_unit = tree.is_single_file() || entry.path == tree.scope() ||
                         (language > Language::header && !entry.path.starts_with(kSupportFolder));
    if (entry.kind != Entry::Kind::source || !is_unit || !lies_under(entry.path, tree.scope())) continue;
    if (sources.omits(entry.origin)) {
      if (options.verify > Stage::scan)
        report.skipped.push_back({tree.shown(entry), "not compiled: compile_commands.json does not list it"});
      continue;
    }
    for (bool is_first = true; BuildFlags& flags : sources.flags_of(entry.origin)) {
      Unit& unit = units.emplace_back();
      unit.entry = i;
      unit.path = entry.path;
      unit.language = language == Language::header ? Language::gpu : language;
      unit.flags = std::move(flags);
      unit.is_variant = !std::exchange(is_first, false);
      unit.is_selected = options.only.empty() || matches_any(options.only, unit.path);
      walker.walk(unit);
      tree.add_unit(unit.reached);
      if (unit.is_variant && options.verify == Stage::run)
        report.skipped.push_back(
            {tree.shown(entry), "compiled with each entry's flags, but run only with the first's"});
    }
  }
  if (!options.only.empty() && std::ranges::none_of(units, &Unit::is_selected)) {
    throw Error(fmt::format("--only {} matches no translation unit", join(options.only, ", ")),
                "globs are relative to SRC");
  }

  std::set<std::string> macros;
  for (const std::string& definition : options.definitions) macros.insert("-D" + definition);
  for (const Unit& unit : units) macros.insert(unit.flags.macros.begin(), unit.flags.macros.end());
  for (const std::string& macro : macros) {
    if (macro.starts_with("-D")) tree.define(std::string_view(macro).substr(2));
  }
  find_programs(tree, units);
  find_libraries(tree, units);
  return units;
}

std::vector<std::string> hip_arguments(const Unit& unit, const std::string& root) {
  constexpr auto kFlags = std::to_array<std::string_view>({"-I", "-isystem", "-idirafter", "-include"});
  // HIP's libraries need C++17, whatever the project asked nvcc for.
  const std::string standard = contains(unit.flags.standard, "++2") ? unit.flags.standard : "c++17";
  std::vector<std::string> arguments{"-x", unit.language == Language::gpu ? "hip" : "c++",
                                     "-std=" + standard};
  if (unit.language == Language::c) arguments = {"-x", "c", "-std=gnu17"};
  if (unit.language != Language::gpu) arguments.emplace_back("-D__HIP_PLATFORM_AMD__");
  // nvcc lets code read memory through another type, leave a function without its value, and pass an unset
  // one. Host code that overflows an int counts on the wrapping that gcc happens to give.
  if (unit.language == Language::gpu) {
    arguments.insert(arguments.end(), {"-fno-strict-aliasing", "-fno-strict-return",
                                       "-Xclang=-no-enable-noundef-analysis", "-Xarch_host", "-fwrapv"});
    arguments.insert(arguments.end(), kBackEndFlags.begin(), kBackEndFlags.end());
  }
  if (unit.language == Language::gpu && unit.flags.relocatable) arguments.emplace_back("-fgpu-rdc");
  for (const SearchPath& path : unit.search) {
    const bool is_ported = path.ported != path.origin;
    arguments.emplace_back(kFlags[static_cast<std::size_t>(path.kind)]);
    arguments.push_back(is_ported ? fmt::format("{}/{}", root, path.ported) : path.origin);
  }
  arguments.insert(arguments.end(), {"-I", root});
  arguments.insert(arguments.end(), unit.flags.macros.begin(), unit.flags.macros.end());
  return arguments;
}

std::vector<std::string> link_libraries(std::span<const Unit* const> units, Platform platform) {
  std::set<std::string_view> names;
  for (const Unit* unit : units) {
    for (const LinkLibrary* library : unit->needs)
      names.insert(platform == Platform::amd ? library->amd : library->nvidia);
  }
  names.erase("");
  return {names.begin(), names.end()};
}

bool links(const Unit& program, const Unit& unit) {
  return !unit.is_program && !unit.is_fragment && !unit.is_variant && lies_under(program.path, unit.library);
}

}  // namespace kw::port
