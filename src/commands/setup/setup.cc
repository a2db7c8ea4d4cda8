#include "commands/setup/setup.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/json_writer.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/setup/host_system.h"
#include "commands/setup/installation.h"
#include "model/layout.h"
#include "runtime/rocm.h"

namespace kw::setup {
namespace {

struct Toolchain {
  std::optional<runtime::Rocm> rocm;
  fs::path llvm_tools;
  std::vector<std::string> libraries;  // The large ones that can be linked.
  std::uint64_t downloaded_bytes = 0;
};

class SetupPayload final : public Payload {
 public:
  explicit SetupPayload(Toolchain toolchain) : toolchain_(std::move(toolchain)) {}

  void write_json(JsonWriter& json) const override {
    const runtime::Rocm rocm = toolchain_.rocm.value_or(runtime::Rocm{});
    json.field_or_null("hip_compiler", rocm.hip_compiler.native());
    json.field_or_null("rocm_version", rocm.version);
    json.field_or_null("rocm_path", rocm.root.native());
    json.field_or_null("loader", rocm.loader.native());
    json.field("llvm_tools", toolchain_.llvm_tools.native());
    json.field("libraries", toolchain_.libraries);
    json.field("downloaded_bytes", toolchain_.downloaded_bytes);
  }

  void lay_out(Layout& page) const override {
    block::Facts list;
    if (const auto& rocm = toolchain_.rocm) {
      list.facts.push_back({"ROCm " + rocm->version, rocm->root, rocm->is_from_setup ? "" : "used as it is"});
      list.facts.push_back({"HIP compiler", rocm->hip_compiler});
      if (!rocm->loader.empty())
        list.facts.push_back({"loader", rocm->loader, "this system has glibc " + glibc_version()});
      list.facts.push_back({"libraries",
                            toolchain_.libraries.empty() ? "headers only" : join(toolchain_.libraries, ", "),
                            rocm->is_from_setup ? "each comes at its first link, or with --with" : ""});
    }
    list.facts.push_back({"clang", toolchain_.llvm_tools / "clang++"});
    page.add(std::move(list));
  }

  std::string summary() const override {
    const std::uint64_t bytes = toolchain_.downloaded_bytes;
    return fmt::format("{} is ready; {} downloaded.",
                       toolchain_.rocm ? "ROCm " + toolchain_.rocm->version : "clang",
                       bytes == 0 ? "nothing was" : format_bytes(bytes) + " were");
  }

 private:
  Toolchain toolchain_;
};

// The links of a parallel build may all ask for a library at once.
Descriptor wait_for_turn() {
  const fs::path path = runtime::setup_folder().native() + ".lock";
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  Descriptor lock(::open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666));
  if (!lock.is_open())
    throw Error(fmt::format("cannot write in {}", path.parent_path().native()),
                "name another folder in KERNWRIGHT_DEPS");
  for (bool is_first = true; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       is_first = false) {
    if (is_first) notice("waiting for another `kernwright setup`");
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  return lock;
}

// Beside the destination, so that files move there by renaming.
struct Scratch {
  Scratch() {
    fs::remove_all(path);
    fs::create_directories(path);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  const fs::path path = runtime::setup_folder().native() + ".download";
};

bool is_granted(const Wish& wish, const std::optional<Manifest>& manifest) {
  return manifest && (manifest->wish.rocm || !wish.rocm) &&
         (!manifest->wish.trust_system || wish.trust_system) &&
         std::ranges::includes(manifest->wish.libraries, wish.libraries);
}

// Gives the bytes that were downloaded.
std::uint64_t grant(Wish wish, const Options& options, Report& report) {
  if (is_granted(wish, read_manifest())) {
    try {
      if (wish.rocm) write_compiler();
    } catch (const std::exception& error) {  // The folder may be a shared one that we can only read.
      report.skipped.push_back({"updating the compiler's script", error.what()});
    }
    return 0;
  }
  if (contains(runtime::setup_folder().native(), ":"))
    throw Error(
        fmt::format("{} has a colon, which a search path cannot hold", runtime::setup_folder().native()),
        "name another folder in KERNWRIGHT_DEPS");
  const Descriptor lock = wait_for_turn();
  const std::optional<Manifest> before = read_manifest();
  if (is_granted(wish, before)) return 0;
  if (before) {
    wish.rocm |= before->wish.rocm;
    wish.trust_system &= before->wish.trust_system;
    wish.libraries.insert(before->wish.libraries.begin(), before->wish.libraries.end());
  }
  const Scratch scratch;
  Mirror mirror(options.mirror, options.keyring, scratch.path);
  const Plan plan = plan_for(wish, mirror);
  report.skipped = plan.missing;
  if (wish.rocm && series_of(plan.rocm) != kTestedRocm) {
    report.skipped.push_back(
        {fmt::format("ROCm {}", kTestedRocm),
         fmt::format("the mirror has none, so this is {}, which is not tested", plan.rocm)});
  }
  return install(wish, plan, before, mirror, scratch.path);
}

}  // namespace

Report set_up(const Options& options) {
  if (options.clang_only && !options.libraries.empty())
    fail("--with needs ROCm, which --clang-only leaves out");
  // Arm hosts are set up for `check`, which needs no ROCm.
  const bool wants_rocm =
      !options.clang_only && (kDebianArchitecture == "amd64" || !options.libraries.empty());
  const bool is_there =
      wants_rocm ? runtime::find_installed_rocm().has_value() : runtime::find_system_llvm().has_value();

  Report report;
  Toolchain toolchain;
  if (!is_there || options.self_contained) {
    toolchain.downloaded_bytes = grant({.rocm = wants_rocm,
                                        .trust_system = !options.self_contained,
                                        .libraries = {options.libraries.begin(), options.libraries.end()}},
                                       options, report);
  } else if (!runtime::find_system_llvm()) {
    // `check`, and the hazards of `port`, need clang 22's libraries beside an installed ROCm too.
    try {
      toolchain.downloaded_bytes = grant({.rocm = false}, options, report);
    } catch (const Error& error) {
      throw error.in("the installed ROCm will do, but clang 22 is missing");
    }
  }
  if (!wants_rocm) {
    toolchain.llvm_tools = options.self_contained ? runtime::setup_folder() / "llvm/bin"
                                                  : runtime::find_llvm_tools().value_or(fs::path());
  } else {
    const runtime::Rocm& rocm = toolchain.rocm.emplace(runtime::require_rocm());
    toolchain.llvm_tools = rocm.llvm_tools;
    for (const std::string_view library : large_libraries()) {
      if (fs::exists(rocm.library_folders.front() / fmt::format("lib{}.so", library))) {
        toolchain.libraries.emplace_back(library);
      } else if (std::ranges::count(options.libraries, library) > 0) {
        throw Error(fmt::format("the ROCm in {} has no {}", rocm.root.native(), library),
                    "add it the way that ROCm was installed");
      }
    }
  }
  report.payload = std::make_shared<SetupPayload>(std::move(toolchain));
  return report;
}

}  // namespace kw::setup
