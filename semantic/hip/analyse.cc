// The user's HIP compiler says how it would compile the unit for the device, and our clang does just that.
#include <clang/AST/Attr.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/Basic/DiagnosticLex.h>
#include <clang/Basic/DiagnosticParse.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/StringSaver.h>

#include <filesystem>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "hip/jobs.h"
#include "hip/source.h"

namespace kw::semantic {
namespace hip {
namespace {

using namespace clang;

// Keeps the first error, and mends those that nvcc does not make.
class Errors final : public DiagnosticConsumer {
 public:
  explicit Errors(Facts& facts) : facts_(facts) {}

  [[nodiscard]] const std::set<Place>& places() const { return places_; }

  void BeginSourceFile(const LangOptions& language, const Preprocessor* /*unused*/) override {
    language_ = &language;
  }

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic& error) override {
    if (level < DiagnosticsEngine::Error) return;
    llvm::SmallString<128> message;
    error.FormatDiagnostic(message);
    const bool is_first = facts_.error.empty();
    if (is_first) facts_.error = message.str();
    if (language_ == nullptr || !error.hasSourceManager()) return;
    const Source source(error.getSourceManager(), *language_);
    if (is_first) facts_.error_place = source.place(error.getLocation());

    const SourceLocation start = source.files().getSpellingLoc(error.getLocation());
    places_.insert({source.place(error.getLocation()), source.place(start)});
    switch (error.getID()) {
      case diag::err_template_kw_missing:
      case diag::err_missing_dependent_template_keyword:
        return add(source.at(start, {.kind = "missing keyword", .before = "template "}));
      case diag::err_typename_missing:
      case diag::err_typename_missing_template:
        return add(source.at(start, {.kind = "missing keyword", .before = "typename "}));
      case diag::err_typecheck_pointer_arith_void_type:
        // A CUdeviceptr is an integer, and HIP's is a void pointer.
        for (const CharSourceRange& operand : error.getRanges()) {
          if (const auto spelling = source.spelling(operand.getAsRange()))
            add(source.at(spelling->bytes, {.kind = "device pointer",
                                            .before = "kwr::as_bytes(",
                                            .after = ")",
                                            .header = "kernwright/casts.h"}));
        }
        return;
      default:
        return;
    }
  }

 private:
  void add(const std::optional<Repair>& repair) {
    if (repair) facts_.repairs.insert(*repair);
  }

  Facts& facts_;
  const LangOptions* language_ = nullptr;
  std::set<Place> places_;
};

// Notes the branches that are skipped. In a file that is read twice, the other reading may take them.
class SkippedBranches final : public PPCallbacks {
 public:
  SkippedBranches(const Source& source, Facts& facts) : source_(source), facts_(facts) {}

  void FileChanged(SourceLocation start, FileChangeReason reason, SrcMgr::CharacteristicKind kind,
                   FileID /*unused*/) override {
    if (reason != EnterFile || kind != SrcMgr::C_User) return;
    const std::string file = source_.place(start).file;
    if (++readings_[file] == 2)
      std::erase_if(facts_.stretches, [&](const Stretch& stretch) { return stretch.first.file == file; });
  }

  void SourceRangeSkipped(SourceRange range, SourceLocation end) override {
    if (source_.files().isInSystemHeader(end)) return;
    const Place first = source_.place(range.getBegin());
    if (is_projects(first.file) && readings_[first.file] == 1)
      facts_.stretches.push_back({"skipped", first, source_.place(end).line});
  }

 private:
  Source source_;
  Facts& facts_;
  std::map<std::string, int> readings_;
};

// Most of a small unit is the C++ library, of which the device runs nothing. A template is still read if it
// may call the project's code, since that may launch a kernel.
class HostLibrary final : public ASTConsumer {
 public:
  bool shouldSkipFunctionBody(Decl* declaration) override {
    const FunctionDecl* const function = declaration->getAsFunction();
    const SourceManager& files = declaration->getASTContext().getSourceManager();
    if (function == nullptr || function->hasAttr<CUDADeviceAttr>() || function->hasAttr<CUDAGlobalAttr>() ||
        !files.isInSystemHeader(function->getLocation()))
      return false;
    const StringRef path = files.getFilename(function->getLocation());
    if (!path.contains("/include/c++/")) return false;
    const StringRef name = llvm::sys::path::filename(path);
    constexpr std::array kSelfContained{"random", "basic_string", "locale", "stream", "bvector", "specfun"};
    return !function->isTemplated() || path.contains("/tr1/") ||
           llvm::any_of(kSelfContained, [&](const char* part) { return name.contains(part); });
  }
};

class Analysis final : public EmitLLVMOnlyAction {
 public:
  Analysis(unsigned lanes, bool has_pass, const Errors& errors, Facts& facts)
      : lanes_(lanes), has_pass_(has_pass), errors_(errors), facts_(facts) {}

 protected:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, StringRef file) override {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(compiler, file));
    if (consumers.back() == nullptr) return nullptr;
    consumers.push_back(std::make_unique<HostLibrary>());
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }

  bool BeginSourceFileAction(CompilerInstance& compiler) override {
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<SkippedBranches>(
        Source(compiler.getSourceManager(), compiler.getLangOpts()), facts_));
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

  // The last moment at which both the AST and the IR exist.
  void EndSourceFileAction() override {
    EmitLLVMOnlyAction::EndSourceFileAction();
    const CompilerInstance& compiler = getCompilerInstance();
    const SourceManager& files = compiler.getSourceManager();
    for (auto file = files.fileinfo_begin(); file != files.fileinfo_end(); ++file)
      facts_.files.insert(file->first.getName().str());
    const std::unique_ptr<llvm::Module> module = takeModule();
    if (!compiler.hasASTContext() || compiler.getDiagnostics().hasFatalErrorOccurred()) return;
    Unit unit{.context = compiler.getASTContext(),
              .source = Source(files, compiler.getLangOpts()),
              .has_pass = has_pass_};
    if (!facts_.error.empty()) return read_uses(unit, errors_.places(), facts_);
    if (module == nullptr) return;

    unit.symbol_of_kernel = [&](const FunctionDecl& kernel) {
      return getCodeGenerator()->GetMangledName(GlobalDecl(&kernel, KernelReferenceKind::Kernel)).str();
    };
    for (const auto& entry : defined_functions(*module)) {
      const auto* const function =
          dyn_cast_or_null<FunctionDecl>(getCodeGenerator()->GetDeclForMangledName(entry.first));
      if (function != nullptr && function->hasBody() &&
          unit.source.is_projects(function->getBody()->getBeginLoc()))
        unit.functions.emplace(entry.first, function->getDefinition());
    }
    read_launches(unit, facts_);
    const bool is_whole = !compiler.getLangOpts().GPURelocatableDeviceCode;
    std::vector<Probe> probes = flatten(*module, is_whole, facts_);
    judge_probes(*module, probes);
    repair_values(unit, probes, facts_);
    drop_traps(*module);
    for (const auto& [symbol, flat] : defined_functions(*module)) {
      // What this unit calls through a pointer has been inlined there.
      const bool is_inner = is_whole && flat->getCallingConv() != llvm::CallingConv::AMDGPU_KERNEL &&
                            llvm::none_of(flat->users(), llvm::IsaPred<llvm::CallBase>);
      if (is_inner && !flat->use_empty()) continue;
      const std::size_t known = facts_.hazards.size();
      examine(unit, symbol, *flat);
      for (Hazard& hazard : llvm::drop_begin(facts_.hazards, known)) {
        if (is_inner && hazard.repairs.empty()) hazard.if_called = symbol;
      }
    }
  }

 private:
  void examine(const Unit& unit, const std::string& symbol, llvm::Function& flat) {
    std::set<Shape> shapes;
    bool are_all_known = true;
    for (LaunchInstance& launch : facts_.launches) {
      if (launch.symbol != symbol) continue;
      launch.static_bytes = static_shared_bytes(flat);
      if (launch.block) shapes.insert(*launch.block);
      are_all_known &= launch.block.has_value();
    }
    // A library's kernel may hold a lambda of the project.
    const auto* const function =
        dyn_cast_or_null<FunctionDecl>(getCodeGenerator()->GetDeclForMangledName(symbol));
    if (function == nullptr || !function->hasBody()) return;
    if (!are_all_known) shapes.clear();
    const unsigned lanes = has_warp_per_wavefront(*function) ? 32 : lanes_;
    Waits waits = find_waits(flat, shapes, lanes);
    if (!unit.functions.contains(symbol))
      std::erase_if(waits.found, [](const Wait& wait) { return wait.place.file.empty(); });
    repair_waits(unit, *function->getDefinition(), waits, shapes, lanes, facts_);
  }

  unsigned lanes_;
  bool has_pass_;
  const Errors& errors_;
  Facts& facts_;
};

std::string device_command(std::vector<std::string> argv) {
  argv.insert(argv.end(), {"--cuda-device-only", "-c", "-o", "/dev/null", "-gline-tables-only", "-###"});
  const Outcome outcome =
      run_program({.argv = argv, .environment = {{"HIP_PLATFORM", "amd"}}, .merge_err_into_out = true});
  for (const std::string_view line : split_lines(outcome.out)) {
    if (const std::size_t at = line.find("\"-cc1\""); at != std::string_view::npos)
      return std::string(line.substr(at));
  }
  fail("{} does not say how it compiles: {}", argv.front(),
       outcome.out.empty() ? "it " + outcome.describe() : trim(outcome.out.substr(0, 400)));
}

std::shared_ptr<CompilerInvocation> invocation_of(const std::string& command) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(command, saver, words);
  // Another release of clang may pass flags that ours lacks.
  DiagnosticOptions options;
  DiagnosticsEngine ignored(DiagnosticIDs::create(), options, new IgnoringDiagConsumer);
  auto invocation = std::make_shared<CompilerInvocation>();
  CompilerInvocation::CreateFromArgs(*invocation, llvm::ArrayRef(words).drop_front(), ignored);

  CodeGenOptions& code = invocation->getCodeGenOpts();
  code.DisableLLVMPasses = 1;
  code.ClearASTBeforeBackend = 0;
  code.DiscardValueNames = 0;
  code.VerifyModule = 0;
  code.LinkBitcodeFiles.clear();
  code.PassPlugins.clear();
  invocation->getFrontendOpts().SkipFunctionBodies = 1;  // Those that HostLibrary names.
  invocation->getDiagnosticOpts().IgnoreWarnings = 1;
  invocation->getDiagnosticOpts().ErrorLimit = 0;
  invocation->getDiagnosticOpts().ShowCarets = 0;
  invocation->getDependencyOutputOpts() = {};
  invocation->getPreprocessorOpts().addMacroDef("KERNWRIGHT_ANALYSIS");
  return invocation;
}

}  // namespace
}  // namespace hip

void analyse_hip(std::span<const std::string> arguments) {
  if (arguments.size() < 4) fail("hip takes a folder, a number of lanes and a compiler's command");
  std::filesystem::current_path(arguments[0]);
  hip::Facts facts;
  hip::Errors errors(facts);
  const std::string command = hip::device_command({arguments.begin() + 2, arguments.end()});
  clang::CompilerInstance compiler(hip::invocation_of(command));
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics(&errors, false);
  hip::Analysis analysis(arguments[1] == "32" ? 32 : 64, contains(command, "optimizer.so\""), errors, facts);
  compiler.ExecuteAction(analysis);
  fmt::print("{}\n", hip::to_json(facts));
}

}  // namespace kw::semantic
