#include "ascend/probes.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <optional>
#include <string_view>

namespace kw::semantic {
namespace {

constexpr std::uint8_t kRoundsCounted = 16;
constexpr std::size_t kComparisonsKept = 16;
constexpr std::int64_t kMaxBranches = 200'000;
constexpr std::size_t kLongestWord = 24;

struct Watch {
  std::int64_t sites = 0;
  const bool* has_complained = nullptr;  // null when nothing is watched
  std::vector<std::uint8_t> counts;      // two for each site
  std::int64_t branches = 0;
  Course course;
} watch;

enum class Author : std::uint8_t { user, container, other };

// A set of allowed values is searched by the C++ library, so its comparisons matter too.
Author author_of(LLVMValueRef function) {
  std::size_t length = 0;
  const char* letters = LLVMGetValueName2(function, &length);
  std::string_view name(letters, length);
  for (const std::string_view start : {"_Z", "N", "K"})
    if (name.starts_with(start)) name.remove_prefix(start.size());
  if (name.starts_with("St") || name.starts_with("9__gnu_cxx")) {
    for (const std::string_view part : {"4lessI", "equal", "find"})
      if (name.substr(0, 48).find(part) != std::string_view::npos) return Author::container;
    return Author::other;
  }
  for (const std::string_view start : {"4gert5Shapeeq", "3c10eq"})
    if (name.starts_with(start)) return Author::container;
  for (const std::string_view start : {"4gert", "3kw_", "2at", "3c10", "2ge", "S"})
    if (name.starts_with(start)) return Author::other;
  return Author::user;
}

std::optional<Relation> relation_of(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  if (opcode != LLVMICmp && opcode != LLVMSRem && opcode != LLVMURem) return std::nullopt;
  LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
  if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) > 64) return std::nullopt;
  if (opcode != LLVMICmp) return Relation::division;
  const LLVMIntPredicate predicate = LLVMGetICmpPredicate(instruction);
  return predicate == LLVMIntEQ || predicate == LLVMIntNE ? Relation::equality : Relation::order;
}

class Prober {
 public:
  explicit Prober(LLVMModuleRef module)
      : module_(module),
        context_(LLVMGetModuleContext(module)),
        builder_(LLVMCreateBuilderInContext(context_)),
        number_(LLVMInt64TypeInContext(context_)) {}
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  ~Prober() { LLVMDisposeBuilder(builder_); }

  void probe(LLVMValueRef instruction, Author author) {
    LLVMPositionBuilderBefore(builder_, instruction);
    if (const std::optional<Relation> relation = relation_of(instruction)) {
      call("kw_compared", {LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1),
                           constant(static_cast<std::int64_t>(*relation))});
    } else if (author == Author::user && LLVMIsABranchInst(instruction) != nullptr &&
               LLVMIsConditional(instruction) != 0) {
      call("kw_branched", {constant(watch.sites++), LLVMGetCondition(instruction)});
    }
  }

 private:
  LLVMValueRef constant(std::int64_t value) const { return LLVMConstInt(number_, value, 0); }

  void call(const char* name, std::vector<LLVMValueRef> arguments) {
    for (LLVMValueRef& argument : arguments) argument = LLVMBuildIntCast2(builder_, argument, number_, 1, "");
    std::vector<LLVMTypeRef> types(arguments.size(), number_);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context_), types.data(), types.size(), 0);
    LLVMValueRef probe = LLVMGetNamedFunction(module_, name);
    if (probe == nullptr) probe = LLVMAddFunction(module_, name, type);
    LLVMBuildCall2(builder_, type, probe, arguments.data(), arguments.size(), "");
  }

  LLVMModuleRef module_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  LLVMTypeRef number_;
};

}  // namespace

void add_probes(LLVMModuleRef module) {
  Prober prober(module);
  for (LLVMValueRef each = LLVMGetFirstFunction(module); each != nullptr; each = LLVMGetNextFunction(each)) {
    const Author author = author_of(each);
    if (author == Author::other) continue;
    for (auto* block = LLVMGetFirstBasicBlock(each); block != nullptr; block = LLVMGetNextBasicBlock(block))
      for (auto* step = LLVMGetFirstInstruction(block); step != nullptr; step = LLVMGetNextInstruction(step))
        prober.probe(step, author);
  }
}

void collect_words(LLVMModuleRef module, std::vector<std::string>& words) {
  for (LLVMValueRef each = LLVMGetFirstGlobal(module); each != nullptr; each = LLVMGetNextGlobal(each)) {
    LLVMValueRef value = LLVMGetInitializer(each);
    if (value == nullptr || LLVMIsAConstantDataArray(value) == nullptr || LLVMIsConstantString(value) == 0)
      continue;
    std::size_t length = 0;
    const char* letters = LLVMGetAsString(value, &length);
    const std::string word(letters, length - 1);
    const bool is_a_word =
        std::ranges::all_of(word, [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; });
    if (is_a_word && !word.empty() && word.size() <= kLongestWord && std::ranges::count(words, word) == 0)
      words.push_back(word);
  }
}

void start_watching(const bool* has_complained) {
  watch.counts.assign(2 * watch.sites, 0);
  watch.branches = 0;
  watch.course = {};
  watch.has_complained = has_complained;
}

Course stop_watching() {
  watch.has_complained = nullptr;
  std::ranges::reverse(watch.course.latest);
  return std::move(watch.course);
}

void branched(std::int64_t site, std::int64_t is_taken) {
  if (watch.has_complained == nullptr) return;
  if (++watch.branches > kMaxBranches) std::raise(SIGALRM);
  const auto way = static_cast<std::uint64_t>(2 * site + (is_taken & 1));
  if (*watch.has_complained || watch.counts[way] == kRoundsCounted) return;
  ++watch.counts[way];
  ++watch.course.progress;
  watch.course.signature = (watch.course.signature ^ way) * 0x100000001B3;
}

void compared(std::int64_t a, std::int64_t b, std::int64_t relation) {
  // -1 is a status, far more often than a size.
  if (watch.has_complained == nullptr || *watch.has_complained || a == -1 || b == -1 ||
      (a == b && static_cast<Relation>(relation) != Relation::order))
    return;
  std::vector<Comparison>& latest = watch.course.latest;
  const Comparison comparison{a, b, static_cast<Relation>(relation)};
  if (std::erase(latest, comparison) == 0 && latest.size() == kComparisonsKept) latest.erase(latest.begin());
  latest.push_back(comparison);
}

}  // namespace kw::semantic
