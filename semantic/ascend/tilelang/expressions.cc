// Types and expressions.
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>

#include <bit>

#include "ascend/compile.h"
#include "ascend/tilelang/translate.h"

namespace kw::semantic {
namespace {

using ascend::Builtin;
using ascend::Memory;
using ascend::Op;
using ascend::ParsedNode;
using ascend::Place;
using llvm::dyn_cast;
using llvm::isa;

template <typename Key, typename Value, std::size_t kRows>
std::optional<Value> look_up(const std::pair<Key, Value> (&table)[kRows], std::type_identity_t<Key> key) {
  for (const auto& [each, value] : table)
    if (each == key) return value;
  return std::nullopt;
}

// clang-format off
constexpr std::pair<clang::BinaryOperatorKind, Op> kOperators[] = {
    {clang::BO_Add, Op::add}, {clang::BO_Sub, Op::subtract}, {clang::BO_Mul, Op::multiply}, {clang::BO_Div, Op::divide},
    {clang::BO_Rem, Op::remainder}, {clang::BO_Shl, Op::shift_left}, {clang::BO_Shr, Op::shift_right},
    {clang::BO_And, Op::bit_and}, {clang::BO_Or, Op::bit_or}, {clang::BO_Xor, Op::bit_xor}, {clang::BO_LT, Op::less},
    {clang::BO_LE, Op::less_equal}, {clang::BO_GT, Op::greater}, {clang::BO_GE, Op::greater_equal}, {clang::BO_EQ, Op::equal},
    {clang::BO_NE, Op::not_equal}, {clang::BO_LAnd, Op::logical_and}, {clang::BO_LOr, Op::logical_or},
    {clang::BO_Assign, Op::none},
};
constexpr std::pair<std::string_view, Memory> kAddressSpaces[] = {
    {"__ubuf__", Memory::ub}, {"__cbuf__", Memory::l1}, {"__ca__", Memory::l0a}, {"__cb__", Memory::l0b}, {"__cc__", Memory::l0c},
};
constexpr std::pair<std::string_view, Builtin> kBuiltins[] = {
    {"kw_::is_cube", Builtin::is_cube}, {"kw_::is_vector", Builtin::is_vector}, {"block_idx", Builtin::block},
    {"kw_::Thread::x", Builtin::thread_x}, {"kw_::Thread::y", Builtin::thread_y}, {"kw_::Thread::z", Builtin::thread_z},
};
// clang-format on

std::optional<ParsedNode> builtin_named(const clang::NamedDecl& declaration, Place place) {
  const auto which = look_up(kBuiltins, declaration.getQualifiedNameAsString());
  if (!which) return std::nullopt;
  return ParsedNode{.kind = ascend::Node::Kind::builtin, .place = place, .number = static_cast<int>(*which)};
}

bool is_packed(const clang::CXXRecordDecl* record) {
  if (record == nullptr || !record->hasDefinition() || record->getNumBases() != 1) return false;
  const clang::CXXRecordDecl* base = record->bases_begin()->getType()->getAsCXXRecordDecl();
  return base != nullptr && base->getQualifiedNameAsString() == "kw_::Packed";
}

// Whether every value of one integer type is one of the other. The checker heeds the sign only at 64 bits.
bool keeps_values(const ascend::Type& from, const ascend::Type& to) {
  if (from.bits == 0 || to.bits == 0 || (to.bits == 64 && to.is_unsigned)) return false;
  return from.is_bool || (from.is_unsigned == to.is_unsigned ? from.bits <= to.bits
                                                             : from.is_unsigned && from.bits < to.bits);
}

// The expression inside one that changes nothing, or null.
const clang::Expr* inside(const clang::Expr& given) {
  if (const auto* each = dyn_cast<clang::ParenExpr>(&given)) return each->getSubExpr();
  if (const auto* each = dyn_cast<clang::FullExpr>(&given)) return each->getSubExpr();
  if (const auto* each = dyn_cast<clang::MaterializeTemporaryExpr>(&given)) return each->getSubExpr();
  if (const auto* each = dyn_cast<clang::SubstNonTypeTemplateParmExpr>(&given)) return each->getReplacement();
  if (const auto* each = dyn_cast<clang::CXXDefaultArgExpr>(&given)) return each->getExpr();
  if (const auto* each = dyn_cast<clang::CXXDefaultInitExpr>(&given)) return each->getExpr();
  if (const auto* each = dyn_cast<clang::CompoundLiteralExpr>(&given)) return each->getInitializer();
  if (const auto* each = dyn_cast<clang::DesignatedInitExpr>(&given)) return each->getInit();
  const auto* list = dyn_cast<clang::InitListExpr>(&given);
  const bool is_one = list != nullptr && list->getNumInits() == 1 && !list->getType()->isVoidType() &&
                      (list->getType()->isScalarType() || list->isTransparent());
  return is_one ? list->getInit(0) : nullptr;
}

// A call as it is written. Where no declaration fits, clang keeps all those of that name.
struct Callee {
  const clang::NamedDecl* declaration = nullptr;
  const clang::Expr* object = nullptr;
  llvm::ArrayRef<clang::TemplateArgumentLoc> template_arguments;
};

Callee callee_of(const clang::Expr& given) {
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(&given))
    return {name->getDecl(), nullptr, name->template_arguments()};
  if (const auto* name = dyn_cast<clang::MemberExpr>(&given))
    return {name->getMemberDecl(), name->getBase(), name->template_arguments()};
  const auto* names = dyn_cast<clang::OverloadExpr>(&given);
  if (names == nullptr || names->getNumDecls() == 0) return {};
  const auto* member = dyn_cast<clang::UnresolvedMemberExpr>(names);
  return {names->decls_begin()->getUnderlyingDecl(),
          member != nullptr && !member->isImplicitAccess() ? member->getBase() : nullptr,
          names->template_arguments()};
}

std::string scope_of(const clang::Decl& declaration) {
  const auto* scope = dyn_cast<clang::NamedDecl>(declaration.getDeclContext()->getRedeclContext());
  return scope != nullptr ? scope->getNameAsString() : "";
}

}  // namespace

bool Translator::is_stand_in(const clang::Decl& declaration) const {
  const clang::SourceManager& sources = context_.getSourceManager();
  return sources.getFilename(sources.getExpansionLoc(declaration.getLocation())).starts_with(kStandIns);
}

ascend::Type Translator::type_of(clang::QualType given) const {
  ascend::Type type;
  type.is_reference = given->isLValueReferenceType() && !given.getNonReferenceType().isConstQualified();
  given = given.getNonReferenceType();
  if (given->isArrayType()) {
    type.memory = Memory::local;
    given = context_.getBaseElementType(given);
  } else if (given->isPointerType()) {
    type.is_pointer = true;
    given = given->getPointeeType();
    for (clang::QualType sugar = given, last; sugar != last;
         last = std::exchange(sugar, sugar.getSingleStepDesugaredType(context_))) {
      if (const auto* marked = dyn_cast<clang::MacroQualifiedType>(sugar.getTypePtr()))
        type.memory = look_up(kAddressSpaces, marked->getMacroIdentifier()->getName()).value_or(type.memory);
    }
  }
  const clang::CXXRecordDecl* record = given->getAsCXXRecordDecl();
  if (given->isDependentType() ||
      !(given->isIntegralOrEnumerationType() || given->isRealFloatingType() || is_packed(record)))
    return type;
  const bool is_int4 = record != nullptr && record->getName() == "int4b_t";
  type.bits = is_int4 ? 4 : context_.getTypeSize(given);
  type.is_float = !is_int4 && !given->isIntegralOrEnumerationType();
  type.is_bool = given->isBooleanType();
  type.is_unsigned = !type.is_bool && given->isUnsignedIntegerOrEnumerationType();
  return type;
}

// Any number will do as one, so it is not first made a bool.
ParsedNode Translator::condition(const clang::Expr& given) {
  const auto* truth = dyn_cast<clang::ImplicitCastExpr>(&given);
  const bool is_test = truth != nullptr && (truth->getCastKind() == clang::CK_IntegralToBoolean ||
                                            truth->getCastKind() == clang::CK_FloatingToBoolean);
  return expression(is_test ? *truth->getSubExpr() : given);
}

ParsedNode Translator::expression(const clang::Expr& given) {
  const clang::Expr* code = &given;
  while (const clang::Expr* inner = inside(*code)) code = inner;
  const Nesting nesting(*this, *code);
  if (const auto* each = dyn_cast<clang::CastExpr>(code)) return cast(*each);
  if (const auto* each = dyn_cast<clang::DeclRefExpr>(code)) return reference(*each);
  if (const auto* each = dyn_cast<clang::MemberExpr>(code)) return member(*each);
  if (const auto* each = dyn_cast<clang::UnaryOperator>(code))
    return unary(each->getOpcode(), *each->getSubExpr(), *each);
  if (const auto* each = dyn_cast<clang::BinaryOperator>(code))
    return binary(each->getOpcode(), *each->getLHS(), *each->getRHS(), each->getType());
  if (const auto* each = dyn_cast<clang::ConditionalOperator>(code)) {
    Node test = condition(*each->getCond());
    return make(Kind::select, test.place, std::move(test), expression(*each->getTrueExpr()),
                expression(*each->getFalseExpr()));
  }
  if (const auto* each = dyn_cast<clang::ArraySubscriptExpr>(code)) {
    Node base = expression(*each->getBase());
    return make(Kind::index, base.place, std::move(base), expression(*each->getIdx()));
  }
  if (const auto* each = dyn_cast<clang::CXXConstructExpr>(code)) return construction(*each);
  if (const auto* each = dyn_cast<clang::CXXOperatorCallExpr>(code)) return overloaded_operator(*each);
  if (const auto* each = dyn_cast<clang::CallExpr>(code)) {
    const clang::FunctionDecl* callee = each->getDirectCallee();
    const bool is_ours =
        callee != nullptr && (callee->getBuiltinID() != 0 || (callee->isConstexpr() && is_stand_in(*callee)));
    if (std::optional<Node> value = is_ours ? constant(*each) : std::nullopt) return std::move(*value);
    return call(*each->getCallee(), {each->getArgs(), each->getNumArgs()});
  }
  if (const auto* each = dyn_cast<clang::RecoveryExpr>(code);
      each != nullptr && !each->subExpressions().empty())
    return call(*each->subExpressions()[0], each->subExpressions().drop_front());
  return leaf(*code);
}

ParsedNode Translator::leaf(const clang::Expr& given) {
  const Place place = at(given.getBeginLoc());
  if (const auto* list = dyn_cast<clang::InitListExpr>(&given);
      list != nullptr && !list->getType()->isScalarType()) {
    Node node = make(Kind::list, place);
    for (const clang::Expr* item : list->inits())
      if (item != nullptr) node.children.push_back(expression(*item));
    return node;
  }
  if (const auto* text = dyn_cast<clang::StringLiteral>(&given))
    return named(Kind::word, text->getBytes(), place);
  if (isa<clang::CXXNullPtrLiteralExpr, clang::GNUNullExpr, clang::ImplicitValueInitExpr>(given))
    return integer(0, place);
  if (isa<clang::LambdaExpr>(given)) return named(Kind::opaque, "a lambda", place);
  if (const auto* names = dyn_cast<clang::OverloadExpr>(&given))
    return named(Kind::word, names->getName().getAsString(), place);
  if (std::optional<Node> value = constant(given)) return std::move(*value);
  return named(Kind::opaque,
               isa<clang::CXXBindTemporaryExpr>(given) ? "the destructor of a temporary"
                                                       : "an expression of this kind",
               place);
}

std::optional<ParsedNode> Translator::constant(const clang::Expr& given) {
  clang::Expr::EvalResult result;
  if (given.isValueDependent() || !given.EvaluateAsRValue(result, context_) || result.HasSideEffects)
    return std::nullopt;
  const Place place = at(given.getBeginLoc());
  if (result.Val.isInt()) return whole_number(result.Val.getInt(), given.getType(), place);
  if (!result.Val.isFloat()) return std::nullopt;
  llvm::APFloat real = result.Val.getFloat();
  bool is_rounded = false;
  real.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &is_rounded);
  return Node{
      .kind = Kind::real, .place = place, .number = std::bit_cast<std::int64_t>(real.convertToDouble())};
}

// The table of operations knows pipes and modes by their names, and events by their numbers.
ParsedNode Translator::whole_number(const llvm::APSInt& number, clang::QualType type, Place place) {
  if (const clang::EnumDecl* names = type->getAsEnumDecl();
      names != nullptr && is_stand_in(*names) && names->getName() != "event_t") {
    for (const clang::EnumConstantDecl* name : names->enumerators())
      if (llvm::APSInt::isSameValue(name->getInitVal(), number))
        return named(Kind::word, name->getName(), place);
  }
  Node node = integer(static_cast<std::int64_t>(number.extOrTrunc(64).getZExtValue()), place);
  node.type = type_of(type);
  return node;
}

ParsedNode Translator::reference(const clang::DeclRefExpr& given) {
  const clang::ValueDecl& declaration = *given.getDecl();
  Node node = named(Kind::word, declaration.getNameAsString(), at(given.getBeginLoc()));
  if (const auto slot = slots_.find(&declaration); slot != slots_.end()) {
    node.kind = Kind::variable;
    node.number = slot->second;
    node.type = type_of(declaration.getType());
  } else if (const auto* function = dyn_cast<clang::FunctionDecl>(&declaration)) {
    node.number = link_to(*function);
  } else if (std::optional<Node> value =
                 is_stand_in(declaration) ? builtin_named(declaration, node.place) : std::nullopt) {
    return std::move(*value);
  } else if (std::optional<Node> known = constant(given)) {
    return std::move(*known);
  }
  return node;
}

ParsedNode Translator::member(const clang::MemberExpr& given) {
  if (std::optional<Node> value = builtin_named(*given.getMemberDecl(), at(given.getBeginLoc())))
    return std::move(*value);
  if (std::optional<Node> value = constant(given)) return std::move(*value);
  Node object = expression(*given.getBase());
  const Place place = object.place;
  if (given.isArrow()) object = make(Kind::index, place, std::move(object), integer(0, place));
  Node node = make(Kind::member, place, std::move(object));
  node.text = given.getMemberDecl()->getNameAsString();
  return node;
}

ParsedNode Translator::converted(Node operand, clang::QualType type) {
  Node node = make(Kind::cast, operand.place, std::move(operand));
  node.type = type_of(type);
  return node;
}

ParsedNode Translator::cast(const clang::CastExpr& given) {
  const clang::Expr& operand = *given.getSubExpr();
  if (const auto* written = dyn_cast<clang::ExplicitCastExpr>(&given)) {
    if (given.getCastKind() == clang::CK_ConstructorConversion) return expression(operand);
    const clang::QualType type = written->getTypeAsWritten();
    if (type->isReferenceType() && given.getCastKind() != clang::CK_NoOp)
      return named(Kind::opaque, "a cast to a reference", at(given.getBeginLoc()));
    if (type->isReferenceType()) return expression(operand);
    // The implicit casts under it are its own steps.
    Node node = converted(expression(*operand.IgnoreImpCasts()), type);
    node.place = at(written->getTypeInfoAsWritten()->getTypeLoc().getBeginLoc());
    return node;
  }
  switch (given.getCastKind()) {
    case clang::CK_IntegralCast:
      if (keeps_values(type_of(operand.getType()), type_of(given.getType()))) return expression(operand);
      [[fallthrough]];
    case clang::CK_IntegralToBoolean:
    case clang::CK_IntegralToFloating:
    case clang::CK_FloatingToIntegral:
    case clang::CK_FloatingToBoolean:
    case clang::CK_PointerToBoolean:
      return converted(expression(operand), given.getType());
    default:
      return expression(operand);
  }
}

// -x, ~x and !x are binary operations in the tree.
ParsedNode Translator::unary(clang::UnaryOperatorKind op, const clang::Expr& operand,
                             const clang::Expr& whole) {
  if (op == clang::UO_Minus && isa<clang::IntegerLiteral, clang::FloatingLiteral>(operand))
    if (std::optional<Node> value = constant(whole)) return std::move(*value);
  Node value = op == clang::UO_LNot ? condition(operand) : expression(operand);
  const Place place = value.place;
  Node node;
  switch (op) {
    case clang::UO_Plus:
    case clang::UO_Extension:
      return value;
    case clang::UO_Deref:
      return make(Kind::index, at(whole.getBeginLoc()), std::move(value), integer(0, place));
    case clang::UO_AddrOf:
      return make(Kind::address, at(whole.getBeginLoc()), std::move(value));
    case clang::UO_LNot:
      node = make(Kind::binary, place, std::move(value), integer(0, place));
      node.op = Op::equal;
      return node;
    case clang::UO_Minus:
    case clang::UO_Not:
      node = make(Kind::binary, place, integer(op == clang::UO_Minus ? 0 : -1, place), std::move(value));
      node.op = Op::subtract;
      return whole.getType()->isUnsignedIntegerType() ? converted(std::move(node), whole.getType()) : node;
    default:
      if (!clang::UnaryOperator::isIncrementDecrementOp(op))
        return named(Kind::opaque, "an operator of this kind", place);
      node = make(Kind::assign, place, std::move(value), integer(1, place));
      node.op = clang::UnaryOperator::isIncrementOp(op) ? Op::add : Op::subtract;
      node.number = clang::UnaryOperator::isPostfix(op) ? 1 : 0;
      return node;
  }
}

ParsedNode Translator::binary(clang::BinaryOperatorKind op, const clang::Expr& left, const clang::Expr& right,
                              clang::QualType type) {
  const bool assigns = clang::BinaryOperator::isAssignmentOp(op);
  if (clang::BinaryOperator::isCompoundAssignmentOp(op))
    op = clang::BinaryOperator::getOpForCompoundAssignment(op);
  const std::optional<Op> ours = look_up(kOperators, op);
  if (!ours)
    return named(Kind::opaque,
                 fmt::format("the operator `{}`", clang::BinaryOperator::getOpcodeStr(op).str()),
                 at(left.getBeginLoc()));
  const auto operand = [&](const clang::Expr& side) {
    return clang::BinaryOperator::isLogicalOp(op) ? condition(side) : expression(side);
  };
  Node first = operand(left);
  Node node = make(assigns ? Kind::assign : Kind::binary, first.place, std::move(first), operand(right));
  node.op = *ours;
  // The checker computes at 64 bits, and unsigned arithmetic must wrap: `i - 1 < n` is false for an `i` of 0.
  const bool may_wrap =
      *ours == Op::add || *ours == Op::subtract || *ours == Op::multiply || *ours == Op::shift_left;
  const bool wraps = !assigns && may_wrap && type->isUnsignedIntegerType() && type_of(type).bits < 64;
  return wraps ? converted(std::move(node), type) : node;
}

ParsedNode Translator::construction(const clang::CXXConstructExpr& given) {
  const clang::CXXConstructorDecl& constructor = *given.getConstructor();
  if (constructor.isCopyOrMoveConstructor() && constructor.isTrivial()) return expression(*given.getArg(0));
  const clang::CXXRecordDecl& record = *constructor.getParent();
  const Place place = at(given.getBeginLoc());
  if (!is_stand_in(record) && !constructor.isTrivial())
    return named(Kind::opaque, fmt::format("the constructor of `{}`", record.getNameAsString()), place);
  const bool is_a_value = record.getName() == "Unknown" || is_packed(&record);
  if (is_a_value && given.getNumArgs() == 1) return converted(expression(*given.getArg(0)), given.getType());
  Node node = make(Kind::list, place);
  for (const clang::Expr* argument : given.arguments()) node.children.push_back(expression(*argument));
  return node;
}

// Those of the stand-ins mean what the built-in ones do.
ParsedNode Translator::overloaded_operator(const clang::CXXOperatorCallExpr& given) {
  const clang::FunctionDecl* callee = given.getDirectCallee();
  const clang::OverloadedOperatorKind op = given.getOperator();
  if (callee != nullptr && !is_stand_in(*callee) && !callee->isTrivial())
    return call(*given.getCallee(), {given.getArgs(), given.getNumArgs()});
  if (op == clang::OO_Subscript) {
    Node base = expression(*given.getArg(0));
    return make(Kind::index, base.place, std::move(base), expression(*given.getArg(1)));
  }
  if (given.isInfixBinaryOp())
    return binary(clang::BinaryOperator::getOverloadedOpcode(op), *given.getArg(0), *given.getArg(1),
                  given.getType());
  if (op == clang::OO_Call || op == clang::OO_Arrow)
    return named(Kind::opaque, "an operator of this kind", at(given.getBeginLoc()));
  return unary(clang::UnaryOperator::getOverloadedOpcode(op, given.getNumArgs() == 2), *given.getArg(0),
               given);
}

ParsedNode Translator::call(const clang::Expr& callee, llvm::ArrayRef<const clang::Expr*> arguments) {
  const auto [declaration, object, written] = callee_of(*callee.IgnoreParenImpCasts());
  const Place place = at(callee.getBeginLoc());
  if (declaration == nullptr || declaration->getAsFunction() == nullptr)
    return named(Kind::opaque, "an indirect call", place);
  const auto* function = dyn_cast<clang::FunctionDecl>(declaration);
  const bool is_ours = is_stand_in(*declaration);
  if (is_ours && isa<clang::CXXConversionDecl>(declaration) && object != nullptr)
    return converted(expression(*object), function->getReturnType());

  Node node =
      named(is_ours && object != nullptr ? Kind::method : Kind::call, declaration->getNameAsString(), place);
  node.qualifier = scope_of(*declaration);
  node.number = function != nullptr ? link_to(*function) : 0;
  const bool is_bodiless = function != nullptr && !function->isCXXClassMember();
  if (!is_ours && node.number == 0 && !is_bodiless)
    return named(Kind::opaque, fmt::format("the call to `{}`", node.text), place);
  if (node.kind == Kind::method) node.children.push_back(expression(*object));
  for (const clang::Expr* argument : arguments) node.children.push_back(expression(*argument));
  if (!is_ours) return node;

  // The table counts template arguments, so those that were deduced or left to their defaults are dropped.
  if (const clang::TemplateArgumentList* all =
          function != nullptr ? function->getTemplateSpecializationArgs() : nullptr;
      all != nullptr && !written.empty()) {
    for (const clang::TemplateArgument& each : all->asArray()) add_template_argument(each, node);
    node.parameters.resize(std::min(node.parameters.size(), written.size()));
  } else {
    for (const clang::TemplateArgumentLoc& each : written) add_template_argument(each.getArgument(), node);
  }
  return node;
}

void Translator::add_template_argument(const clang::TemplateArgument& argument, Node& owner) {
  Node node = named(Kind::word, "", owner.place);
  switch (argument.getKind()) {
    case clang::TemplateArgument::Pack:
      for (const clang::TemplateArgument& each : argument.pack_elements()) add_template_argument(each, owner);
      return;
    case clang::TemplateArgument::Type: {
      const clang::QualType type = argument.getAsType().getCanonicalType().getUnqualifiedType();
      node.text = type->isRecordType() ? type->getAsRecordDecl()->getNameAsString() : type.getAsString();
      node.type = type_of(type);
      break;
    }
    case clang::TemplateArgument::Integral:
      node = whole_number(argument.getAsIntegral(), argument.getIntegralType(), owner.place);
      break;
    case clang::TemplateArgument::Declaration:
      node.text = argument.getAsDecl()->getNameAsString();
      if (const auto* function = dyn_cast<clang::FunctionDecl>(argument.getAsDecl()))
        node.number = link_to(*function);
      break;
    case clang::TemplateArgument::Expression: {
      std::optional<Node> value = constant(*argument.getAsExpr());
      node = value ? std::move(*value) : expression(*argument.getAsExpr());
      break;
    }
    default:
      break;
  }
  owner.parameters.push_back(std::move(node));
}

}  // namespace kw::semantic
