#include "commands/setup/installation.h"

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/parallel.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/setup/host_system.h"
#include "commands/setup/unpack.h"
#include "runtime/rocm.h"

namespace kw::setup {
namespace {

using runtime::setup_folder;

// Raise it when a folder that an earlier release made would lack something.
constexpr int kRecipe = 1;

void write_manifest(const Wish& wish, const Plan& plan) {
  Output out;
  JsonWriter json(out);
  json.object([&] {
    json.field("recipe", kRecipe);
    json.field("rocm", plan.rocm);
    json.field("glibc", glibc_version());
    json.field("folder", setup_folder().native());
    json.field("self_contained", !wish.trust_system);
    json.field("libraries", std::vector(wish.libraries.begin(), wish.libraries.end()));
    json.key("packages").object([&] {
      for (const Package* package : plan.packages) json.field(package->name, package->version);
    });
  });
  write_file(runtime::setup_manifest(), out.take() + '\n');
}

void link(const fs::path& name, const fs::path& target) {
  if (std::error_code ignored; fs::read_symlink(name, ignored) == target) return;
  fs::create_directories(name.parent_path());
  const fs::path draft = name.native() + ".new";
  fs::remove(draft);
  fs::create_symlink(target, draft);
  fs::rename(draft, name);
}

std::optional<fs::path> find_under(const fs::path& folder, std::string_view name) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().filename() == name && entry.exists()) return entry.path();
  }
  return std::nullopt;
}

void add_links(const Plan& plan) {
  const fs::path root = setup_folder();
  const std::string llvm = fmt::format("usr/lib/llvm-{}", plan.llvm);
  link(root / "lib", kLibraryFolder);
  link(root / "llvm", plan.own_llvm ? llvm : '/' + llvm);
  if (plan.rocm.empty()) return;
  link(root / "include", "usr/include");
  link(root / "share", "usr/share");
  link(root / "bin/hipify-perl", "../usr/bin/hipify-perl");
  const auto link_found = [&](const fs::path& name, const fs::path& found) {
    link(name, fs::relative(found, name.parent_path()));
  };
  const auto bitcode = find_under(root / "usr", "ocml.bc");
  if (!bitcode) fail("ROCm's packages hold no device libraries");
  link_found(root / "amdgcn/bitcode", bitcode->parent_path());
  if (const auto header = find_under(root / llvm, "omp.h")) link_found(root / "usr/include/omp.h", *header);
  if (fs::exists(root / "lib/libomp.so.5")) link(root / "lib/libomp.so", "libomp.so.5");
  write_file(root / ".info/version", plan.rocm + '\n');
}

void run_or_fail(const std::vector<std::string>& argv, std::string_view what, std::string hint = {}) {
  const Outcome outcome = run_program({.argv = argv, .merge_err_into_out = true});
  if (!outcome.succeeded())
    throw Error(fmt::format("{}: {}", what, outcome.out.empty() ? outcome.describe() : trim(outcome.out)),
                std::move(hint));
}

// LLVM's programs expect /usr. With their loader and their search path rewritten, they run from here with
// nothing set in the environment, and so do the programs that they start.
void relocate_llvm(const Plan& plan) {
  const fs::path libraries = setup_folder() / kLibraryFolder;
  const fs::path llvm = setup_folder() / fmt::format("usr/lib/llvm-{}", plan.llvm);
  const fs::path loader = libraries / kLoader;
  std::vector<std::string> patchelf{setup_folder() / "usr/bin/patchelf"};
  if (fs::exists(loader)) {
    patchelf.insert(patchelf.begin(), {loader, "--library-path", libraries});
  } else {
    patchelf.insert(patchelf.begin(), {"env", "LD_LIBRARY_PATH=" + libraries.native()});
  }
  const std::string search_path = fmt::format("{}:{}/lib", libraries.native(), llvm.native());
  for (const fs::path& folder : {llvm / "bin", llvm / "lib", libraries}) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      const std::string name = file.path().filename();
      const bool is_program = folder == llvm / "bin";
      const bool is_llvms =
          (name.starts_with("libLLVM") || name.starts_with("libclang")) && contains(name, ".so");
      if (file.is_symlink() || !file.is_regular_file() || !(is_program || is_llvms)) continue;
      if (!MappedFile(file.path()).text().starts_with("\177ELF")) continue;
      std::vector<std::string> argv = patchelf;
      argv.insert(argv.end(), {"--force-rpath", "--set-rpath", search_path, file.path()});
      if (is_program && fs::exists(loader)) argv.insert(argv.end(), {"--set-interpreter", loader});
      run_or_fail(argv, "cannot relocate " + name);
    }
  }
}

// clang looks for the system's C++ headers under the names that it knows, and openEuler's is not among them.
void name_systems_gcc(const Plan& plan) {
  if (const auto triple = gcc_triple())
    write_file(setup_folder() / fmt::format("usr/lib/llvm-{}/bin/clang++.cfg", plan.llvm),
               fmt::format("--gcc-triple={}\n", *triple));
}

// A kernel is compiled and linked, and the runtime is loaded. No GPU is asked for.
void try_out(bool has_rocm, const fs::path& scratch) {
  if (!has_rocm)
    return run_or_fail({setup_folder() / "llvm/bin/clang++", "--version"}, "clang does not start");
  write_file(scratch / "probe.hip", setup_file("probe.hip"));
  run_or_fail({setup_folder() / "bin/hipcc", scratch / "probe.hip", "-o", scratch / "probe"},
              "the compiler cannot build a HIP program",
              "it uses this system's C++ headers and C library: install g++ if it is missing");
  run_or_fail({scratch / "probe"}, "a HIP program does not start");
}

// A folder that was copied, or whose system was upgraded, often still works, and then needs no network.
bool still_works(const Manifest& manifest) {
  try {
    // Programs are linked against the system's glibc, and run with the folder's.
    if (const auto own = manifest.packages.find("libc6");
        own != manifest.packages.end() && compare_versions(release_of(own->second), glibc_version()) < 0)
      fail("its glibc is older than the system's");
    if (!fs::exists(setup_folder() / "llvm/bin/clang++")) fail("the clang that it was made for is not here");
    try_out(manifest.wish.rocm, TempDir().path());
    return true;
  } catch (const Error& error) {
    notice(fmt::format("{} will be installed again, since it does not work on this system: {}",
                       setup_folder().native(), error.what()));
    return false;
  }
}

void unpack_all(const std::vector<const Package*>& packages, const Mirror& mirror, const fs::path& staging) {
  constexpr unsigned kConnections = 4;
  Progress progress("installing", packages.size());
  parallel_for(
      packages.size(),
      [&](std::size_t i) {
        const fs::path deb = mirror.download(*packages[i]);
        try {
          unpack_deb(deb, staging / std::to_string(i));
        } catch (const Error& error) {
          throw error.in("cannot unpack " + packages[i]->file);
        }
        fs::remove(deb);
        progress.advance(packages[i]->name);
      },
      kConnections);
}

}  // namespace

std::optional<Manifest> read_manifest() {
  if (!fs::exists(runtime::setup_manifest())) return std::nullopt;
  Json json;
  try {
    json = Json::parse(read_file(runtime::setup_manifest()));
  } catch (const Error&) {
    return std::nullopt;  // All is installed again.
  }
  Manifest manifest{.rocm = json["rocm"].text().value_or("")};
  if (json["recipe"].integer() != kRecipe) return std::nullopt;
  manifest.wish = {.rocm = !manifest.rocm.empty(), .trust_system = json["self_contained"].boolean() != true};
  for (const Json& library : json["libraries"].items())
    manifest.wish.libraries.insert(library.text().value_or(""));
  for (const auto& [name, version] : json["packages"].members())
    manifest.packages[name] = version.text().value_or("");
  const bool is_as_it_was_made =
      json["glibc"].text() == glibc_version() &&
      json["folder"].text().value_or(setup_folder().native()) == setup_folder().native() &&
      fs::exists(setup_folder() / "llvm/bin/clang++");
  if (is_as_it_was_made) return manifest;
  static const bool works = still_works(manifest);  // It is asked again once the lock is held.
  return works ? std::optional(manifest) : std::nullopt;
}

std::uint64_t install(const Wish& wish, const Plan& plan, const std::optional<Manifest>& before,
                      const Mirror& mirror, const fs::path& scratch) {
  // Files of two releases must not mix. A library that is only added leaves the rest at work meanwhile.
  const bool adds = before && before->wish.trust_system == wish.trust_system &&
                    (before->rocm.empty() || before->rocm == plan.rocm);
  std::vector<const Package*> packages = plan.packages;
  std::erase_if(packages, [&](const Package* package) {
    return adds && before->packages.contains(package->name) &&
           before->packages.at(package->name) == package->version;
  });
  std::uint64_t bytes = 0;
  for (const Package* package : packages) bytes += package->bytes;
  notice(fmt::format("downloading {} ({}) from {}", count_of(packages.size(), "package"), format_bytes(bytes),
                     mirror.url()));
  unpack_all(packages, mirror, scratch / "files");

  if (!adds) {
    fs::remove(runtime::setup_manifest());
    fs::remove_all(setup_folder());
  }
  for (std::size_t i = 0; i < packages.size(); ++i)
    move_files(scratch / "files" / std::to_string(i), setup_folder());
  const bool changes_llvm = std::ranges::any_of(packages, [](const Package* package) {
    return contains(package->file, "llvm-toolchain") || package->name == "libc6";
  });
  if (plan.own_llvm && (changes_llvm || !adds)) relocate_llvm(plan);
  if (plan.own_llvm) name_systems_gcc(plan);
  add_links(plan);
  if (!plan.rocm.empty()) write_compiler();
  try_out(!plan.rocm.empty(), scratch);
  write_manifest(wish, plan);
  return bytes;
}

void write_compiler() {
  const fs::path compiler = setup_folder() / "bin/hipcc";
  // Left alone, it keeps its time, by which ccache knows a compiler.
  if (!fs::exists(compiler) || read_file(compiler) != setup_file("hipcc"))
    write_file(compiler, setup_file("hipcc"), static_cast<fs::perms>(0755));
  link(setup_folder() / "libexec/kernwright", this_program());

  // A clang that was linked statically cannot load a pass, and must still compile.
  const fs::path optimizer = private_library_folder() / "libkernwright-optimizer.so";
  const Program probe{.argv = {setup_folder() / "llvm/bin/clang++", "-fpass-plugin=" + optimizer.native(),
                               "-xc", "-S", "-o-", "-"}};
  if (fs::exists(optimizer) && run_program(probe).succeeded())
    link(setup_folder() / "libexec/optimizer.so", optimizer);
}

}  // namespace kw::setup
