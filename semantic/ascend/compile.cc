#include "ascend/compile.h"

#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>

#include "ascend/exports.h"
#include "ascend/plain_cpp.h"
#include "base/embedded.h"
#include "base/error.h"
#include "base/host.h"
#include "base/text.h"

namespace kw {
EmbeddedFiles ascend_stand_ins();
}

namespace kw::semantic {
namespace {

namespace vfs = llvm::vfs;

// Searched last. The prelude has declared all that we know, so any header of CANN's is empty here.
constexpr std::string_view kRestOfCann = "/kernwright-stand-ins/cann/";

bool is_header_of_cann(std::string_view name) {
  // clang-format off
  for (const std::string_view start : {
           "kernel_", "lib/", "adv_api/", "basic_api/", "impl/", "interface/", "ascendc/", "acl/", "register/", "tiling/",
           "platform/", "graph/", "exe_graph/", "utils/std/", "log/", "err/", "toolchain/", "op_common/", "runtime/", "util/",
           "op_host/util/", "op_host/tiling_base_util.h", "op_host/infershape_", "infershape_", "op_kernel/math_util.h",
           "op_kernel/platform_util.h", "pad/broadcast.h", "securec.h", "base/alog_pub.h", "base/err_msg.h",
           "base/log_types.h", "math_util.h", "op_log.h"})
    // clang-format on
    if (name.starts_with(start)) return true;
  return false;
}

// What a header holds that the user's build would have found or made, if we know it.
std::optional<std::string> made_header(std::string_view path) {
  constexpr std::string_view kLauncher = "aclrtlaunch_";
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with(kLauncher) && name.ends_with(".h")) {
    return fmt::format(
        "#pragma once\n#ifdef KW_IS_HOST\n#include \"kernwright/host/launch.h\"\n"
        "constexpr kw_::Launcher {0}{1}{{\"{1}\"}};\n#endif\n",
        kLauncher, name.substr(kLauncher.size(), name.size() - kLauncher.size() - 2));
  }
  if (!path.starts_with(kRestOfCann)) return std::nullopt;
  path.remove_prefix(kRestOfCann.size());
  for (const std::string_view start : {"ATen/", "c10/", "torch/", "torch_npu/"})
    if (path.starts_with(start)) return "#ifdef KW_IS_HOST\n#include <kernwright/host/torch.h>\n#endif\n";
  return is_header_of_cann(path) ? std::optional<std::string>("") : std::nullopt;
}

bool mentions_cube(std::string_view text) {
  for (const std::string_view word :
       {"Mmad", "Matmul", "_AIC", "_CUBE_", "__cube__", "__mix__", "g_coreType"})
    if (contains(text, word)) return true;
  return false;
}

// The disk, under the files that are made up or rewritten.
class Files final : public vfs::ProxyFileSystem {
 public:
  Files() : ProxyFileSystem(vfs::getRealFileSystem()) {
    const auto folder = getCurrentWorkingDirectory();
    if (!folder || made_.setCurrentWorkingDirectory(*folder)) fail("the current folder cannot be read");
    for (const EmbeddedFile& file : ascend_stand_ins())
      add(fmt::format("{}{}", kStandIns, file.path), file.content);
    add(fmt::format("{}kernel_operator.h", kRestOfCann), "");
  }

  void add(const std::string& path, std::string_view text) {
    made_.addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  }
  void add_users(const std::string& path, std::string_view text) {
    has_cube |= mentions_cube(text);
    add(path, as_plain_cpp(text));
  }

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    const std::string name = path.str();
    return name.starts_with(kStandIns.substr(0, kStandIns.size() - 1)) ? folder_or_file(name)
                                                                       : on_disk_or_made(name);
  }

  bool exists(const llvm::Twine& path) override { return static_cast<bool>(status(path)); }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const std::string name = path.str();
    if (const std::optional<std::string> text = made_header(name)) add(name, *text);
    if (name == kExports) add(name, registrations_of_exports(compiler->getASTContext()));
    if (auto file = made_.openFileForRead(name)) return file;
    if (is_library_file(name)) return ProxyFileSystem::openFileForRead(name);
    if (const auto content = getUnderlyingFS().getBufferForFile(name)) {
      const std::string_view text = (*content)->getBuffer();
      has_cube |= mentions_cube(text);
      if (contains(text, ">>>") || contains(text, "aicore]")) {
        add_users(name, text);
        return made_.openFileForRead(name);
      }
    }
    return ProxyFileSystem::openFileForRead(name);
  }

  bool has_cube = false;
  const clang::CompilerInstance* compiler = nullptr;

 private:
  // clang asks for a header's folder before it asks for the header.
  llvm::ErrorOr<vfs::Status> folder_or_file(const std::string& name) {
    if (name.starts_with(kRestOfCann) && !made_.exists(name)) add(name + "/.folder", "");
    return made_.status(name);
  }
  llvm::ErrorOr<vfs::Status> on_disk_or_made(const std::string& name) {
    auto made = made_.status(name);
    return made && !made->isDirectory() ? made : ProxyFileSystem::status(name);
  }

  vfs::InMemoryFileSystem made_;
};

class FirstError final : public clang::DiagnosticConsumer {
 public:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
    if (getNumErrors() != 1) return;
    if (message.empty()) {
      llvm::SmallString<256> text;
      diagnostic.FormatDiagnostic(text);
      message = text.str();
    }
    // An error inside a stand-in is followed by notes that lead back to the user's call.
    if (!place.empty() || !diagnostic.hasSourceManager() || diagnostic.getLocation().isInvalid()) return;
    const clang::SourceManager& sources = diagnostic.getSourceManager();
    const clang::PresumedLoc where = sources.getPresumedLoc(sources.getFileLoc(diagnostic.getLocation()));
    if (where.isValid() && !is_library_file(where.getFilename()))
      place = fmt::format("{}:{}:{}", where.getFilename(), where.getLine(), where.getColumn());
  }

  std::string message;
  std::string place;
};

class KeepModule final : public clang::EmitLLVMOnlyAction {
 public:
  KeepModule(llvm::LLVMContext& context, std::unique_ptr<llvm::Module>& kept, Files& files)
      : EmitLLVMOnlyAction(&context), kept_(kept), files_(files) {}

  bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
    files_.compiler = &compiler;
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

  void EndSourceFileAction() override {
    EmitLLVMOnlyAction::EndSourceFileAction();
    kept_ = takeModule();
  }

 private:
  std::unique_ptr<llvm::Module>& kept_;
  Files& files_;
};

// clang finds its own headers from where its driver would be. The program names the LLVM of `setup`.
const std::string& llvm_prefix() {
  static const std::string prefix = environment("KERNWRIGHT_LLVM").value_or(KERNWRIGHT_LLVM) + '/';
  return prefix;
}

}  // namespace

bool is_library_file(std::string_view path) {
  return path.starts_with(kStandIns) || path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") ||
         path.starts_with("/opt/rh/") || path.starts_with(llvm_prefix());
}

Compiled compile(const Source& source, llvm::LLVMContext& context) {
  const auto files = llvm::makeIntrusiveRefCnt<Files>();
  const std::string prelude = fmt::format("{}prelude.h", kStandIns);
  const std::string file = source.file.starts_with('-') ? "./" + source.file : source.file;
  files->add(prelude, source.prelude);
  files->add_users(file, source.text);

  // A template that is never instantiated is never parsed, so it may use what the stand-ins lack.
  std::vector<std::string> command{llvm_prefix() + "bin/clang++",
                                   "-fsyntax-only",
                                   "-std=gnu++17",
                                   "-w",
                                   "-fno-caret-diagnostics",
                                   "-ferror-limit=1",
                                   "-fno-spell-checking",
                                   "-fdelayed-template-parsing",
                                   "-fno-strict-return",
                                   "-Wno-c++11-narrowing",
                                   "-Wno-c++11-narrowing-const-reference",
                                   "-Wno-invalid-constexpr",
                                   "-Wno-missing-template-arg-list-after-template-kw",
                                   "-Wno-non-pod-varargs",
                                   "-Wno-return-mismatch",
                                   "-Xclang=-disable-llvm-passes",
                                   fmt::format("-I{}", kStandIns),
                                   fmt::format("-idirafter{}", kRestOfCann),
                                   "-include",
                                   prelude};
  command.insert(command.end(), source.flags.begin(), source.flags.end());
  command.insert(command.end(), {"-xc++", file});

  Compiled compiled;
  FirstError first;
  const auto manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), files);
  clang::tooling::ToolInvocation invocation(
      command, std::make_unique<KeepModule>(context, compiled.module, *files), manager.get());
  invocation.setDiagnosticConsumer(&first);
  if (!invocation.run() || compiled.module == nullptr || first.getNumErrors() > 0)
    fail("{}: {}", first.place.empty() ? source.file + ":1:1" : first.place, first.message);
  compiled.mentions_cube = files->has_cube;
  return compiled;
}

LLVMModuleRef compile_module(const Source& source, LLVMContextRef context) {
  return llvm::wrap(compile(source, *llvm::unwrap(context)).module.release());
}

}  // namespace kw::semantic
