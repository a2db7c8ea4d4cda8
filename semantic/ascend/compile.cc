#include "ascend/compile.h"

#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Sema/Sema.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>
#include <map>

#include "ascend/compiled/cann_headers.h"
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
  if (ascend::is_header_of_torch(path))
    return "#ifdef KW_IS_HOST\n#include <kernwright/host/torch.h>\n#endif\n";
  if (name == "tiling_base_class.h") return "#include <kernwright/host/stages.h>\n";
  return ascend::is_header_of_cann(path) ? std::optional<std::string>("") : std::nullopt;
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

  // SPELLING=PATH
  void forward(std::string_view header) {
    const std::size_t end = header.find('=');
    forwarded_.emplace(fmt::format("{}{}", kRestOfCann, header.substr(0, end)), header.substr(end + 1));
  }

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    const std::string name = path.str();
    return name.starts_with(kStandIns.substr(0, kStandIns.size() - 1)) ? folder_or_file(name)
                                                                       : on_disk_or_made(name);
  }

  bool exists(const llvm::Twine& path) override { return static_cast<bool>(status(path)); }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const std::string name = path.str();
    if (const auto found = forwarded_.find(name); found != forwarded_.end()) {
      // Two spellings may differ only by a "..", which the files in memory would not tell apart.
      const std::string own =
          fmt::format("{}found/{}.h", kStandIns, std::distance(forwarded_.begin(), found));
      add(own, fmt::format("#include \"{}\"\n", found->second));
      return made_.openFileForRead(own);
    }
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
  std::map<std::string, std::string> forwarded_;
};

std::string place_of(const clang::Decl& declaration) {
  return declaration.getLocation().printToString(declaration.getASTContext().getSourceManager());
}

class Objections final : public clang::DiagnosticConsumer {
 public:
  Objections(const Files& files, const std::string& file) : files_(files), file_(file) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
    if (level >= clang::DiagnosticsEngine::Error && diagnostic.getID() != clang::diag::fatal_too_many_errors)
      add(diagnostic);
    // An error inside a stand-in is followed by notes that lead back to the user's call.
    if (text_.empty() || !diagnostic.hasSourceManager() || diagnostic.getLocation().isInvalid()) return;
    const clang::SourceManager& sources = diagnostic.getSourceManager();
    clang::PresumedLoc where = sources.getPresumedLoc(sources.getFileLoc(diagnostic.getLocation()));
    if (where.isInvalid() || is_library_file(where.getFilename())) return;
    all.back().message = fmt::format("{}:{}:{}: {}", where.getFilename(), where.getLine(), where.getColumn(),
                                     std::exchange(text_, {}));
    while (where.getIncludeLoc().isValid()) where = sources.getPresumedLoc(where.getIncludeLoc());
    all.back().line = where.getLine();
  }

  std::vector<Objection> all;

 private:
  void add(const clang::Diagnostic& diagnostic) {
    llvm::SmallString<256> text;
    diagnostic.FormatDiagnostic(text);
    text_ = text.str();
    Objection& objection = all.emplace_back(fmt::format("{}:1:1: {}", file_, text_));
    for (const std::string_view words :
         {"no member named", "undeclared identifier", "unknown type name", "no type named",
          "no template named", "no matching ", "invalid operands", "no viable "})
      objection.is_of_a_name |= contains(text_, words);
    if (files_.compiler == nullptr || !files_.compiler->hasSema()) return;
    if (const clang::FunctionDecl* function = files_.compiler->getSema().getCurFunctionDecl()) {
      objection.function = function->getQualifiedNameAsString();
      objection.function_place = place_of(*function);
    }
  }

  const Files& files_;
  const std::string& file_;
  std::string text_;  // of the latest error, until it has a place
};

class BodyFilter final : public clang::ASTConsumer {
 public:
  explicit BodyFilter(const std::set<std::string>& places) : places_(places) {}

  bool shouldSkipFunctionBody(clang::Decl* function) override {
    return places_.contains(place_of(*function));
  }

 private:
  const std::set<std::string>& places_;
};

class KeepModule final : public clang::EmitLLVMOnlyAction {
 public:
  KeepModule(llvm::LLVMContext& context, std::unique_ptr<llvm::Module>& kept, Files& files,
             const std::set<std::string>* passed_over)
      : EmitLLVMOnlyAction(&context), kept_(kept), files_(files), passed_over_(passed_over) {}

  bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
    files_.compiler = &compiler;
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef file) override {
    if (passed_over_ == nullptr || passed_over_->empty())
      return EmitLLVMOnlyAction::CreateASTConsumer(compiler, file);
    compiler.getFrontendOpts().SkipFunctionBodies = true;
    std::vector<std::unique_ptr<clang::ASTConsumer>> both;
    both.push_back(EmitLLVMOnlyAction::CreateASTConsumer(compiler, file));
    both.push_back(std::make_unique<BodyFilter>(*passed_over_));
    return std::make_unique<clang::MultiplexConsumer>(std::move(both));
  }

  void EndSourceFileAction() override {
    EmitLLVMOnlyAction::EndSourceFileAction();
    kept_ = takeModule();
  }

 private:
  std::unique_ptr<llvm::Module>& kept_;
  Files& files_;
  const std::set<std::string>* passed_over_;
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
  for (const std::string_view flag : source.flags)
    flag.starts_with(ascend::kHeaderFlag) ? files->forward(flag.substr(ascend::kHeaderFlag.size()))
                                          : void(command.emplace_back(flag));
  if (source.passed_over != nullptr) command.emplace_back("-ferror-limit=200");
  command.insert(command.end(), {"-xc++", file});

  Compiled compiled;
  Objections objections(*files, source.file);
  const auto manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), files);
  clang::tooling::ToolInvocation invocation(
      command, std::make_unique<KeepModule>(context, compiled.module, *files, source.passed_over),
      manager.get());
  invocation.setDiagnosticConsumer(&objections);
  if (!invocation.run() || compiled.module == nullptr || !objections.all.empty())
    throw Refusal(objections.all.empty() ? std::vector<Objection>{{source.file + ":1:1: clang gave no code"}}
                                         : objections.all);
  compiled.mentions_cube = files->has_cube;
  return compiled;
}

LLVMModuleRef compile_module(const Source& source, LLVMContextRef context) {
  return llvm::wrap(compile(source, *llvm::unwrap(context)).module.release());
}

}  // namespace kw::semantic
