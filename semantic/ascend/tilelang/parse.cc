// Runs clang's parser on TileLang's C++, as often as it takes to declare what the stand-ins lack.
#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/Stack.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "ascend/compile.h"
#include "ascend/jobs.h"
#include "ascend/plain_cpp.h"
#include "ascend/tilelang/cores.h"
#include "ascend/tilelang/translate.h"
#include "ascend/tilelang/undeclared.h"
#include "base/embedded.h"
#include "base/files.h"
#include "base/text.h"

namespace kw {
EmbeddedFiles ascend_stand_ins();
}

namespace kw::semantic {
namespace {

namespace vfs = llvm::vfs;
using ascend::ParsedFile;
using ascend::bytecode::Transfer;

constexpr int kMaxRounds = 24;
constexpr std::size_t kMaxTokens = 8'000'000;
constexpr std::size_t kMaxTokensInARow = 20'000;  // with no comma or semicolon
constexpr std::size_t kTokensAfterAName = 200;
constexpr std::size_t kMaxErrors = 2000;

bool is_library_header(std::string_view path) {
  for (const std::string_view part :
       {"tl_templates/", "pto/pto-inst", "catlass/", "acl/acl", "runtime/rt", "kernel_operator.h"})
    if (contains(path, part)) return true;
  return false;
}

// The user's own headers. The libraries' real ones, and copies of them, would clash with the stand-ins.
class Disk final : public vfs::ProxyFileSystem {
 public:
  Disk() : ProxyFileSystem(vfs::getRealFileSystem()) {}

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const auto absent = std::make_error_code(std::errc::no_such_file_or_directory);
    if (const auto found = status(path); !found || !found->isRegularFile() || is_library_header(path.str()))
      return absent;
    const auto content = getUnderlyingFS().getBufferForFile(path);
    if (!content) return content.getError();
    if (contains((*content)->getBuffer(), "namespace tl::ascend")) return absent;
    mentions_cores |= contains((*content)->getBuffer(), "__DAV_");
    return ProxyFileSystem::openFileForRead(path);
  }

  bool mentions_cores = false;
};

// What lasts over all the parses of one file.
struct Job {
  const ascend::ParseRequest& request;
  Numbering numbering;
  UndeclaredNames undeclared;
  llvm::IntrusiveRefCntPtr<Disk> disk = llvm::makeIntrusiveRefCnt<Disk>();
};

class Errors final : public clang::DiagnosticConsumer {
 public:
  struct Error {
    std::string message;
    clang::SourceLocation location;
    bool is_a_misfit;  // a call that fits no declaration, or several
  };

  explicit Errors(Job& job) : job_(job) {}

  void BeginSourceFile(const clang::LangOptions& language, const clang::Preprocessor* /*unused*/) override {
    language_ = &language;
  }

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    namespace diag = clang::diag;
    if (level < clang::DiagnosticsEngine::Error) return;
    llvm::SmallString<256> text;
    diagnostic.FormatDiagnostic(text);
    const bool has_place = diagnostic.hasSourceManager() && diagnostic.getLocation().isValid();
    const ascend::Place place =
        has_place ? job_.numbering.place_of(diagnostic.getLocation(), diagnostic.getSourceManager())
                  : ascend::Place{1, 1};
    const unsigned id = diagnostic.getID();
    all.push_back(
        {fmt::format("{}: {}", job_.numbering.spell(place), std::string(text)), diagnostic.getLocation(),
         has_place && (id == diag::err_ovl_no_viable_function_in_call || id == diag::err_ovl_ambiguous_call ||
                       id == diag::err_ovl_no_viable_member_function_in_call)});
    for (const unsigned each : std::initializer_list<unsigned>{
             diag::err_undeclared_var_use, diag::err_undeclared_use, diag::err_no_member,
             diag::err_no_template, diag::err_no_member_template, diag::err_unknown_typename,
             diag::err_typename_nested_not_found, diag::err_expected_namespace_name})
      if (id == each && has_place) note_undeclared(diagnostic);
  }

  std::vector<Error> all;
  bool has_learnt = false;

 private:
  void note_undeclared(const clang::Diagnostic& diagnostic) {
    const clang::SourceManager& sources = diagnostic.getSourceManager();
    std::string scope;
    for (unsigned i = 0; i < diagnostic.getNumArgs(); ++i) {
      if (diagnostic.getArgKind(i) != clang::DiagnosticsEngine::ak_declcontext) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): clang keeps it as a number
      const auto* context = reinterpret_cast<const clang::DeclContext*>(diagnostic.getRawArg(i));
      if (const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(context))
        scope = space->getQualifiedNameAsString();
      else if (!context->isTranslationUnit())
        scope = UndeclaredNames::kMember;
    }
    clang::SourceLocation location = sources.getSpellingLoc(diagnostic.getLocation());
    llvm::SmallString<64> buffer;
    const std::string name = clang::Lexer::getSpelling(location, buffer, sources, *language_).str();
    std::vector<std::string> following;
    if (diagnostic.getID() == clang::diag::err_expected_namespace_name) following.emplace_back("::");
    while (following.size() < kTokensAfterAName) {
      const auto token = clang::Lexer::findNextToken(location, sources, *language_);
      // A name may end a macro's body.
      if (!token || token->isOneOf(clang::tok::semi, clang::tok::eof) ||
          (diagnostic.getLocation().isMacroID() &&
           sources.getSpellingLineNumber(token->getLocation()) != sources.getSpellingLineNumber(location)))
        break;
      location = token->getLocation();
      following.push_back(clang::Lexer::getSpelling(*token, sources, *language_));
    }
    has_learnt |= job_.undeclared.add(scope, name, following);
  }

  Job& job_;
  const clang::LangOptions* language_ = nullptr;
};

// Notes what conditionals test, passes over missing headers, and ends a parse that would cost too much.
class Watch final : public clang::PPCallbacks {
 public:
  Watch(clang::Preprocessor& preprocessor, Job& job, ParsedFile& parsed)
      : preprocessor_(preprocessor), job_(job), parsed_(parsed) {
    preprocessor.setPreprocessToken(true);
    preprocessor.setTokenWatcher([this](const clang::Token& token) { see(token); });
  }

  bool FileNotFound(llvm::StringRef name) override {
    if (!is_library_header(name) && name.contains('.') && !name.starts_with("std"))
      parsed_.missing_header = name;
    return true;
  }
  void Ifdef(clang::SourceLocation /*unused*/, const clang::Token& name,
             const clang::MacroDefinition& /*unused*/) override {
    tested_.push_back(name);
  }
  void Ifndef(clang::SourceLocation /*unused*/, const clang::Token& name,
              const clang::MacroDefinition& /*unused*/) override {
    tested_.push_back(name);
  }

  // An include guard has been defined by now.
  void EndOfMainFile() override {
    for (const clang::Token& token : tested_) {
      const clang::IdentifierInfo* name = token.getIdentifierInfo();
      if (name->hadMacroDefinition() || name->isStr("defined") || name->getName().starts_with("__")) continue;
      parsed_.undefined_macros.push_back(
          {.kind = ascend::Node::Kind::word, .place = place_of(token), .text = name->getName().str()});
    }
  }

 private:
  ascend::Place place_of(const clang::Token& token) {
    return job_.numbering.place_of(token.getLocation(), preprocessor_.getSourceManager());
  }

  void see(const clang::Token& token) {
    if (token.is(clang::tok::identifier) && preprocessor_.isParsingIfOrElifDirective())
      tested_.push_back(token);
    in_a_row_ = token.isOneOf(clang::tok::semi, clang::tok::comma) ? 0 : in_a_row_ + 1;
    const char* trouble = ++tokens_ > kMaxTokens ? "the file has more than the limit of 8 million tokens"
                          : in_a_row_ > kMaxTokensInARow
                              ? "this has more than the limit of 20,000 tokens in one expression"
                          : clang::isStackNearlyExhausted() ? "this is nested too deep"
                                                            : nullptr;
    if (trouble == nullptr) return;
    // clang cannot be stopped in mid-expression, nor be unwound.
    fmt::print(stderr, "{}: {}\n", job_.numbering.spell(place_of(token)), trouble);
    std::_Exit(2);
  }

  clang::Preprocessor& preprocessor_;
  Job& job_;
  ParsedFile& parsed_;
  std::vector<clang::Token> tested_;
  std::size_t tokens_ = 0;
  std::size_t in_a_row_ = 0;
};

class Parse final : public clang::ASTFrontendAction {
 public:
  Parse(Job& job, const Errors& errors, ParsedFile& parsed) : job_(job), errors_(errors), parsed_(parsed) {}

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    clang::Preprocessor& preprocessor = compiler.getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<Watch>(preprocessor, job_, parsed_));
    return std::make_unique<clang::ASTConsumer>();
  }

  // After an error, clang may have dropped any code. A call that fits no stand-in is the one exception.
  void EndSourceFileAction() override {
    if (errors_.has_learnt || !std::ranges::all_of(errors_.all, &Errors::Error::is_a_misfit)) return;
    try {
      Translator translator(getCompilerInstance().getASTContext(), job_.numbering);
      parsed_.procedures = translator.procedures();
      const auto lost = std::ranges::find_if(errors_.all, [&](const Errors::Error& error) {
        return translator.has_lost_a_variable() || !translator.has_kept_call_at(error.location);
      });
      parsed_.error = lost != errors_.all.end() ? lost->message : "";
    } catch (const Error& error) {
      parsed_.error = error.what();
    }
  }

 private:
  Job& job_;
  const Errors& errors_;
  ParsedFile& parsed_;
};

llvm::IntrusiveRefCntPtr<vfs::FileSystem> files_of(const Job& job, const std::string& file,
                                                   const std::string& prelude) {
  const auto all = llvm::makeIntrusiveRefCnt<vfs::OverlayFileSystem>(job.disk);
  const auto made = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  all->pushOverlay(made);
  const auto add = [&](const std::string& path, std::string_view text) {
    made->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  };
  for (const EmbeddedFile& header : ascend_stand_ins())
    if (contains(header.path, "tilelang/")) add(fmt::format("{}{}", kStandIns, header.path), header.content);
  std::string includes;
  for (const std::string& name : job.request.stand_ins)
    includes += fmt::format("#include \"kernwright/tilelang/{}\"\n", name);
  add(prelude, job.undeclared.members() + includes + job.undeclared.declarations());
  // The ascendc back end prints these words in place of a copy that it lacks.
  add(file, replace_all(as_plain_cpp(job.request.text), "not implemented yet", "kw_::not_printed();"));
  return all;
}

// `core` is CUBE or VEC.
ParsedFile parse_for(Job& job, std::string_view core) {
  const std::string file = job.request.file.starts_with('-') ? "./" + job.request.file : job.request.file;
  const std::string prelude = fmt::format("{}prelude.h", kStandIns);
  // The target only fixes the sizes of types.
  std::vector<std::string> command{"clang++",
                                   "-cc1",
                                   "-triple",
                                   "x86_64-linux-gnu",
                                   "-fsyntax-only",
                                   "-std=c++20",
                                   "-undef",
                                   "-fgnu-keywords",
                                   "-fno-char8_t",
                                   "-fno-builtin",
                                   "-nostdsysteminc",
                                   "-nobuiltininc",
                                   "-Wno-everything",
                                   "-fno-spell-checking",
                                   "-fno-caret-diagnostics",
                                   "-ferror-limit",
                                   std::to_string(kMaxErrors),
                                   fmt::format("-I{}", kStandIns),
                                   "-include",
                                   prelude};
  for (const std::string_view chip : {"", "C220_", "C310_"})
    command.push_back(fmt::format("-D__DAV_{}{}__", chip, core));
  command.insert(command.end(), job.request.flags.begin(), job.request.flags.end());
  command.insert(command.end(), {"-xc++", file});

  for (int round = 1;; ++round) {
    Errors errors(job);
    ParsedFile parsed{.error = job.numbering.spell({1, 1}) + ": clang could not parse it"};
    const auto manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(),
                                                                       files_of(job, file, prelude));
    clang::tooling::ToolInvocation invocation(command, std::make_unique<Parse>(job, errors, parsed),
                                              manager.get());
    invocation.setDiagnosticConsumer(&errors);
    invocation.run();
    if (errors.has_learnt && round < kMaxRounds) continue;
    const auto first = std::ranges::find(errors.all, false, &Errors::Error::is_a_misfit);
    if (first != errors.all.end()) throw Error(first->message);
    if (!parsed.error.empty()) throw Error(parsed.error);
    return parsed;
  }
}

ParsedFile parse(const ascend::ParseRequest& request) {
  Job job{request, {.files = {request.file}}};
  ParsedFile parsed = parse_for(job, "VEC");
  if (job.disk->mentions_cores || contains(request.text, "__DAV_")) {
    ParsedFile cube = parse_for(job, "CUBE");
    parsed.procedures.resize(job.numbering.procedures.size());
    cube.procedures.resize(job.numbering.procedures.size());
    for (std::size_t i = 0; i < cube.procedures.size(); ++i)
      parsed.procedures[i] = for_both_cores(std::move(cube.procedures[i]), std::move(parsed.procedures[i]));
    std::ranges::move(cube.undefined_macros, std::back_inserter(parsed.undefined_macros));
    if (parsed.missing_header.empty()) parsed.missing_header = cube.missing_header;
  }
  parsed.files = job.numbering.files;
  return parsed;
}

}  // namespace

void parse_tilelang_kernels(std::span<const std::string> /*arguments*/) {
  std::string input(MappedFile("-").text());
  std::vector<std::string> messages;
  Transfer<true>{input}(messages);
  for (std::string& message : messages) {
    ascend::ParseRequest request;
    Transfer<true>{message}(request);
    ParsedFile parsed;
    try {
      parsed = parse(request);
    } catch (const Error& error) {
      parsed.error = error.what();
    }
    message.clear();
    Transfer<false>{message}(parsed);
  }
  std::string output;
  Transfer<false>{output}(messages);
  write_all(1, output, "standard output");
}

}  // namespace kw::semantic
