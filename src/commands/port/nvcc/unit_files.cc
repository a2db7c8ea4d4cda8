#include "commands/port/nvcc/unit_files.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "commands/port/rewrite/compat/dictionary.h"

namespace kw::port {
namespace {

// A port of an older path would run where HIP has the intrinsics that the path defines for itself.
constexpr int kOldestArch = 700;

// A copy of one of NVIDIA's libraries gives way to AMD's.
bool is_nvidia_library(std::string_view header) {
  return header.starts_with("thrust/") || header.starts_with("cub/") || header.starts_with("cuda/std/");
}

// -DREAL=__nv_bfloat16
std::string ported_macro(const std::string& flag) {
  const std::size_t equals = flag.find('=');
  if (equals == std::string::npos) return flag;
  const source::Tokens tokens(std::string_view(flag).substr(equals + 1));
  source::Edits edits(tokens);
  for (source::Index i = 0; i < tokens.size(); ++i) {
    const Word* word = find_word(tokens.text(i));
    if (word != nullptr && word->action == Action::Rename) edits.replace(i, word->replacement);
  }
  return flag.substr(0, equals + 1) + edits.apply();
}

}  // namespace

std::string spelled(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

void shorten(std::string& path) {
  static const std::string here = fs::current_path();
  if (path.size() > here.size() && lies_under(path, here)) path.erase(0, here.size() + 1);
}

UnitFiles::UnitFiles(Job& job, const Toolkit& toolkit, const Source& source)
    : job_(job), toolkit_(toolkit), installed_{toolkit.root, toolkit.rocm.root, "/usr/include", "/usr/lib"} {
  std::erase(installed_, "/usr");
  Unit& unit =
      job_.units.emplace_back(Unit{.path = spelled(source.file).substr(1), .language = source.language});
  unit.flags = source.flags;
  unit.flags.macros.emplace_back("-DKERNWRIGHT_HIP");
  add_folders(source.flags.include_folders, SearchPath::Kind::include);
  add_folders(source.flags.system_folders, SearchPath::Kind::system);

  if (std::ranges::any_of(folders_, [](const fs::path& own) { return fs::exists(own / "thrust/version.h"); }))
    unit.search.insert(unit.search.begin(),
                       {SearchPath::Kind::include, toolkit.root / "thrust", toolkit.root / "thrust"});

  const std::size_t skipped = job.report.skipped.size();
  if (!reach(source.file)) fail("{} is not a file", source.file);
  if (job.report.skipped.size() > skipped) fail("{}: {}", source.file, job.report.skipped.back().why);
  unit.entry = unit.reached.front();
  // nvcc includes its runtime ahead of everything. A port adds it only to a .cu file.
  if (source.language == Language::gpu &&
      (!source.file.ends_with(".cu") || !source.flags.forced_includes.empty()))
    unit.search.push_back({SearchPath::Kind::forced, "hip/hip_runtime.h", "hip/hip_runtime.h"});
  for (const std::string& header : source.flags.forced_includes) {
    follow(spelled("."), {.name = header, .quoted = true});
    unit.search.push_back(
        {SearchPath::Kind::forced, header, entries_.contains(header) ? header.substr(1) : header});
  }
  for (const std::string& header : source.more_headers) reach(header);
  while (!unread_.empty()) {
    const std::string file = std::move(unread_.back());
    unread_.pop_back();
    for (const Include& include : job_.tree.entries()[entries_.at(spelled(file))].includes)
      follow(file, include);
  }

  for (std::string& macro : unit.flags.macros) {
    if (macro.starts_with("-D")) job_.tree.define(std::string_view(macro).substr(2));
    macro = ported_macro(macro);
  }
  job_.tree.add_unit(unit.reached);
  job_.results.units.push_back({.file = unit.path, .is_relocatable = source.flags.relocatable});
}

void UnitFiles::add_folders(std::span<const std::string> folders, SearchPath::Kind kind) {
  for (const std::string& folder : folders) {
    if (is_cuda_toolkit(folder) || lies_under(folder, toolkit_.root.native())) continue;
    const bool is_ported = !is_installed(folder);
    job_.units.back().search.push_back({kind, folder, folder.substr(is_ported ? 1 : 0)});
    (is_ported ? folders_ : installed_).push_back(folder);
  }
}

bool UnitFiles::reach(const fs::path& file) {
  if (entries_.contains(spelled(file))) return true;
  if (std::error_code error; !fs::is_regular_file(file, error)) return false;
  const std::size_t entry = job_.tree.add_header(fs::canonical(file), spelled(file).substr(1));
  entries_.emplace(spelled(file), entry);
  unread_.push_back(fs::absolute(file));
  std::vector<std::size_t>& reached = job_.units.back().reached;
  if (std::ranges::count(reached, entry) == 0) reached.push_back(entry);
  return true;
}

// Through every branch of an #if, since the host's pass and the device's take different ones.
void UnitFiles::follow(const std::string& includer, const Include& include) {
  if (is_nvidia_library(include.name)) return;
  if (include.quoted && reach(fs::path(includer).parent_path() / include.name)) return;
  for (const std::string& folder : folders_) {
    const fs::path file = fs::path(folder) / include.name;
    if (spelled(file) != spelled(includer) && reach(file)) return;
  }
}

std::vector<std::string> UnitFiles::missed(std::span<const std::string> read) const {
  std::set<std::string_view> homes(folders_.begin(), folders_.end());
  for (const auto& entry : entries_) homes.insert(folder_of(entry.first));
  std::vector<std::string> files;
  for (const std::string& file : read) {
    const std::string path = spelled(file);
    const auto holds = [&](std::string_view folder) { return lies_under(path, folder); };
    if (!entries_.contains(path) && std::ranges::any_of(homes, holds) &&
        std::ranges::none_of(installed_, holds))
      files.push_back(file);
  }
  return files;
}

void choose_arch(Job& job, std::optional<int> newest) {
  if (job.rewrite_options.cuda_arch) return;
  const int best = job.tree.project().cuda().best_arch();
  job.rewrite_options.cuda_arch = std::clamp(newest.value_or(best), std::min(kOldestArch, best), best);
}

}  // namespace kw::port
