// Functions, statements and declarations.
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>

#include "ascend/compile.h"
#include "ascend/tilelang/translate.h"

namespace kw::semantic {
namespace {

using ascend::ParsedNode;
using ascend::Place;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;
using llvm::isa;

const clang::CallExpr* call_to(const clang::Expr& given, std::string_view name) {
  const auto* call = dyn_cast<clang::CallExpr>(given.IgnoreParenImpCasts());
  const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
  return callee != nullptr && callee->getQualifiedNameAsString() == name ? call : nullptr;
}

std::string_view keyword_of(const clang::Stmt& given) {
  if (isa<clang::SwitchStmt>(given)) return "a `switch` statement";
  if (isa<clang::GotoStmt, clang::IndirectGotoStmt>(given)) return "a `goto` statement";
  if (isa<clang::AsmStmt>(given)) return "an `asm` statement";
  return isa<clang::CXXForRangeStmt>(given) ? "a range-based `for` statement" : "a statement of this kind";
}

// The name that the code gives a class, if it gives it no namespace.
std::string bare_alias(clang::QualType type) {
  const clang::NamedDecl* alias = nullptr;
  if (const auto* plain = type->getAs<clang::TypedefType>()) alias = plain->getDecl();
  if (const auto* instance = type->getAs<clang::TemplateSpecializationType>();
      instance != nullptr && alias == nullptr)
    alias = instance->getTemplateName().getAsTemplateDecl();
  return alias != nullptr && alias->getDeclContext()->isTranslationUnit() ? alias->getNameAsString() : "";
}

}  // namespace

Place Numbering::place_of(clang::SourceLocation location, const clang::SourceManager& sources) {
  const clang::PresumedLoc where = sources.getPresumedLoc(sources.getFileLoc(location), false);
  if (where.isInvalid()) return {1, 1};
  const std::string_view name = where.getFilename();
  if (sources.isWrittenInMainFile(sources.getFileLoc(location))) return {where.getLine(), where.getColumn()};
  if (name.starts_with(kStandIns) || name.starts_with('<')) return {1, 1};
  const auto index = static_cast<std::uint32_t>(std::ranges::find(files, name) - files.begin());
  if (index == files.size()) files.emplace_back(name);
  return {where.getLine(), where.getColumn(), index};
}

std::string Numbering::spell(Place place) const {
  return fmt::format("{}:{}:{}", files[place.file], place.line, place.column);
}

Translator::Nesting::Nesting(Translator& translator, const clang::Stmt& code) : depth_(translator.depth_) {
  if (++depth_ <= ascend::kMaxDepth) return;
  fail("{}: this is nested more than {} deep", translator.numbering_.spell(translator.at(code.getBeginLoc())),
       ascend::kMaxDepth);
}

std::vector<ascend::ParsedProcedure> Translator::procedures() {
  find_functions(*context_.getTranslationUnitDecl());
  std::vector<ascend::ParsedProcedure> all;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    number_ = waiting_.front().first;
    function(*waiting_.front().second);
    all.resize(numbering_.procedures.size());
    all[number_] = std::move(procedure_);
  }
  return all;
}

void Translator::find_functions(const clang::DeclContext& scope) {
  for (const clang::Decl* declaration : scope.decls()) {
    if (is_stand_in(*declaration)) continue;
    if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      find_functions(*llvm::cast<clang::DeclContext>(declaration));
    } else if (const auto* plain = dyn_cast<clang::FunctionDecl>(declaration)) {
      link_to(*plain);
    } else if (const auto* pattern = dyn_cast<clang::FunctionTemplateDecl>(declaration)) {
      for (const clang::FunctionDecl* instance : pattern->specializations()) link_to(*instance);
    }
  }
}

std::int64_t Translator::link_to(const clang::FunctionDecl& function) {
  const clang::FunctionDecl* defined = nullptr;
  const auto* method = dyn_cast<clang::CXXMethodDecl>(&function);
  if (!function.hasBody(defined) || defined->getBody() == nullptr || defined->isDependentContext() ||
      is_stand_in(*defined) || (method != nullptr && !method->isStatic()))
    return 0;
  const auto [entry, is_new] = numbers_.try_emplace(defined);
  if (is_new) {
    std::string signature = defined->getType().getCanonicalType().getAsString();
    llvm::raw_string_ostream stream(signature);
    defined->getNameForDiagnostic(stream, context_.getPrintingPolicy(), true);
    entry->second = numbering_.procedures.try_emplace(signature, numbering_.procedures.size()).first->second;
    waiting_.emplace_back(entry->second, defined);
  }
  return static_cast<std::int64_t>(entry->second) + 1;
}

void Translator::function(const clang::FunctionDecl& given) {
  procedure_ = {.name = given.getNameAsString(), .place = at(given.getLocation()), .is_defined = true};
  slots_.clear();
  for (const clang::AnnotateAttr* attribute : given.specific_attrs<clang::AnnotateAttr>()) {
    const llvm::StringRef note = attribute->getAnnotation();
    procedure_.is_kernel |= note == "kernel";
    procedure_.is_vector_function |= note == "vector function";
    if (note.starts_with("AI")) procedure_.task_type = note;
  }
  for (const clang::ParmVarDecl* parameter : given.parameters()) {
    slots_[parameter] = slot_named(std::to_string(procedure_.parameters.size()));
    procedure_.parameters.push_back(declared(*parameter));
    if (parameter->getType()->isVoidPointerType()) procedure_.parameters.back().qualifier = "void";
  }
  procedure_.body = statement(given.getBody(), procedure_.place);
  procedure_.slots = numbering_.slots[number_].size();
  note_kept_calls(*given.getBody());
}

void Translator::note_kept_calls(const clang::Stmt& body) {
  for (std::vector<const clang::Stmt*> left{&body}; !left.empty();) {
    const clang::Stmt* code = left.back();
    left.pop_back();
    if (code == nullptr) continue;
    const bool is_kept = isa<clang::RecoveryExpr>(code) && !code->children().empty();
    const auto* names = is_kept ? dyn_cast<clang::OverloadExpr>(*code->child_begin()) : nullptr;
    if (names != nullptr &&
        std::ranges::all_of(names->decls(), [&](const clang::Decl* each) { return is_stand_in(*each); }))
      kept_calls_.push_back(names->getSourceRange());
    left.insert(left.end(), code->child_begin(), code->child_end());
  }
}

bool Translator::has_kept_call_at(clang::SourceLocation location) const {
  return std::ranges::any_of(kept_calls_, [&](clang::SourceRange call) {
    return context_.getSourceManager().isPointWithin(location, call.getBegin(), call.getEnd());
  });
}

ParsedNode Translator::statement(const clang::Stmt* given, Place otherwise) {
  if (given == nullptr) return make(Kind::block, otherwise);
  const Nesting nesting(*this, *given);
  if (const auto* value = dyn_cast<clang::Expr>(given)) return discarded(*value);
  const Place place = at(given->getBeginLoc());
  const auto nothing = [&] { return make(Kind::block, place); };
  if (const auto* block = dyn_cast<clang::CompoundStmt>(given)) {
    Node node = nothing();
    for (const clang::Stmt* each : block->body()) node.children.push_back(statement(each, place));
    return node;
  }
  if (const auto* all = dyn_cast<clang::DeclStmt>(given)) return declarations(*all);
  if (const auto* choice = dyn_cast<clang::IfStmt>(given); choice != nullptr && !choice->isConsteval()) {
    Node node = nothing();
    for (const clang::Stmt* first :
         {choice->getInit(), static_cast<const clang::Stmt*>(choice->getConditionVariableDeclStmt())})
      if (first != nullptr) node.children.push_back(statement(first, place));
    node.children.push_back(make(Kind::branch, place, condition(*choice->getCond()),
                                 statement(choice->getThen(), place), statement(choice->getElse(), place)));
    return node.children.size() == 1 ? std::move(node.children[0]) : std::move(node);
  }
  if (const auto* counted = dyn_cast<clang::ForStmt>(given);
      counted != nullptr && counted->getConditionVariable() == nullptr) {
    Node start = statement(counted->getInit(), place);
    return loop(*given, std::move(start),
                counted->getCond() != nullptr ? condition(*counted->getCond()) : integer(1, place),
                statement(counted->getInc(), place), counted->getBody());
  }
  if (const auto* open = dyn_cast<clang::WhileStmt>(given);
      open != nullptr && open->getConditionVariable() == nullptr)
    return loop(*given, nothing(), condition(*open->getCond()), nothing(), open->getBody());
  if (const auto* repeated = dyn_cast<clang::DoStmt>(given)) return do_loop(*repeated);
  if (const auto* end = dyn_cast<clang::ReturnStmt>(given))
    return make(Kind::leave_function, place,
                end->getRetValue() != nullptr ? expression(*end->getRetValue()) : integer(0, place));
  if (const auto* marked = dyn_cast<clang::AttributedStmt>(given))
    return statement(marked->getSubStmt(), place);
  if (const auto* marked = dyn_cast<clang::LabelStmt>(given)) return statement(marked->getSubStmt(), place);
  if (isa<clang::BreakStmt>(given)) return make(Kind::leave_loop, place);
  if (isa<clang::ContinueStmt>(given)) return make(Kind::next_iteration, place);
  return isa<clang::NullStmt>(given) ? nothing() : named(Kind::opaque, keyword_of(*given), place);
}

ParsedNode Translator::discarded(const clang::Expr& given) {
  if (const clang::CallExpr* stated = call_to(given, "kw_::task_type")) {
    procedure_.task_type = expression(*stated->getArg(0)).text;
    return make(Kind::block, at(given.getBeginLoc()));
  }
  if (call_to(given, "kw_::not_printed") != nullptr)
    return named(Kind::opaque, "a copy that the compiler printed as `not implemented yet`",
                 at(given.getBeginLoc()));
  const auto* both = dyn_cast<clang::BinaryOperator>(given.IgnoreParenImpCasts());
  if (both == nullptr || !both->isCommaOp()) return expression(given);
  Node first = statement(both->getLHS(), {});
  const Place place = first.place;
  const clang::CallExpr* launch = call_to(*both->getRHS(), "kw_::launch");
  if (launch == nullptr) return make(Kind::block, place, std::move(first), statement(both->getRHS(), {}));
  if (first.kind != Kind::call) return first;
  first.kind = Kind::launch;
  first.children.insert(first.children.begin(), expression(*launch->getArg(0)));
  procedure_.launches = true;
  return first;
}

ParsedNode Translator::loop(const clang::Stmt& given, Node start, Node condition, Node step,
                            const clang::Stmt* body) {
  const Place place = at(given.getBeginLoc());
  Node node = make(Kind::loop, place, std::move(start), std::move(condition), std::move(step),
                   statement(body, place));
  if (const Node& counter = node.children[0]; counter.kind == Kind::declare) {
    node.text = counter.text;
    node.number = counter.number;
  }
  return node;
}

// for (first = 1; first || condition; first = 0)
ParsedNode Translator::do_loop(const clang::DoStmt& given) {
  const Place place = at(given.getBeginLoc());
  const Node first{.kind = Kind::variable, .place = place, .number = slot_named(key_of(given.getBeginLoc()))};
  Node goes_on = make(Kind::binary, place, first, condition(*given.getCond()));
  goes_on.op = ascend::Op::logical_or;
  return loop(given, make(Kind::assign, place, first, integer(1, place)), std::move(goes_on),
              make(Kind::assign, place, first, integer(0, place)), given.getBody());
}

ParsedNode Translator::declarations(const clang::DeclStmt& given) {
  Node all = make(Kind::block, at(given.getBeginLoc()));
  for (const clang::Decl* each : given.decls()) {
    has_lost_a_variable_ |= each->isInvalidDecl();
    if (const auto* variable = dyn_cast<clang::VarDecl>(each);
        variable != nullptr && !variable->hasExternalStorage())
      declare(*variable, all.children);
  }
  return all.children.size() == 1 ? std::move(all.children[0]) : std::move(all);
}

std::int64_t Translator::slot_named(const std::string& key) {
  std::map<std::string, std::int64_t>& slots = numbering_.slots[number_];
  return slots.try_emplace(key, slots.size()).first->second;
}

// It must tell apart what one use of a macro declares.
std::string Translator::key_of(clang::SourceLocation location) const {
  const clang::SourceManager& sources = context_.getSourceManager();
  std::string key;
  for (; location.isMacroID(); location = sources.getImmediateExpansionRange(location).getBegin())
    key += fmt::format("{} ", sources.getFileOffset(sources.getSpellingLoc(location)));
  return key + numbering_.spell(numbering_.place_of(location, sources));
}

ParsedNode Translator::declared(const clang::VarDecl& variable) {
  if (!slots_.contains(&variable))
    slots_[&variable] = slot_named(key_of(variable.getLocation()) + variable.getNameAsString());
  Node node = named(Kind::declare, variable.getNameAsString(), at(variable.getLocation()));
  node.number = slots_[&variable];
  node.type = type_of(variable.getType());
  return node;
}

void Translator::declare(const clang::VarDecl& variable, std::vector<Node>& into) {
  const clang::QualType type = variable.getType();
  if (type->isReferenceType()) return declare_reference(variable, into);
  Node node = declared(variable);
  const auto doubt = [&](const std::string& what) { into.push_back(named(Kind::opaque, what, node.place)); };
  if (variable.isStaticLocal() && !type.isConstant(context_)) doubt("a static variable");
  const clang::CXXRecordDecl* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  if (record != nullptr && record->hasDefinition() && record->hasNonTrivialDestructor())
    doubt(fmt::format("the destructor of `{}`", record->getNameAsString()));

  const clang::Expr* first = variable.getInit() != nullptr ? variable.getInit()->IgnoreImplicit() : nullptr;
  const auto* made = dyn_cast_or_null<clang::CXXConstructExpr>(first);
  if (made != nullptr && is_stand_in(*made->getConstructor()->getParent()) &&
      !made->getConstructor()->isCopyOrMoveConstructor() && node.type.bits == 0) {
    node.qualifier = record->getName();
    if (const auto* instance = dyn_cast<clang::ClassTemplateSpecializationDecl>(record))
      for (const clang::TemplateArgument& each : instance->getTemplateArgs().asArray())
        add_template_argument(each, node);
    for (const clang::Expr* argument : made->arguments()) node.children.push_back(expression(*argument));
    // The libraries' own classes only describe memory, and a vector function's are registers. Any other
    // constructor may do anything.
    if (const std::string name = bare_alias(type);
        node.qualifier == "Unknown" && !name.empty() && !procedure_.is_vector_function)
      doubt(fmt::format("the constructor of `{}`", name));
  } else if (first != nullptr) {
    Node value = expression(*variable.getInit());
    // The contents of arrays and records are not followed, but working them out may do something.
    if (value.kind == Kind::list || type->isArrayType()) {
      if (value.kind == Kind::opaque) into.push_back(value);
      for (Node& item : value.children)
        if (item.kind != Kind::word) into.push_back(std::move(item));
    } else {
      node.children.push_back(std::move(value));
    }
  }
  into.push_back(std::move(node));
}

// A reference to a variable shares its slot. Any other is a copy, which is right only if it is constant.
void Translator::declare_reference(const clang::VarDecl& variable, std::vector<Node>& into) {
  const clang::Expr* target = variable.getInit();
  if (target == nullptr) return;
  const auto* name = dyn_cast<clang::DeclRefExpr>(target->IgnoreParenNoopCasts(context_));
  if (name != nullptr && slots_.contains(name->getDecl())) {
    slots_[&variable] = slots_[name->getDecl()];
    return;
  }
  Node node = declared(variable);
  node.children.push_back(expression(*target));
  into.push_back(node);
  if (node.type.is_reference)
    into.push_back(named(Kind::opaque, fmt::format("the reference `{}`", node.text), node.place));
}

}  // namespace kw::semantic
