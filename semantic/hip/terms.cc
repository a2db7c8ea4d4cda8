#include "hip/terms.h"

#include <algorithm>
#include <bit>

namespace kw::semantic::hip {
namespace {

using namespace llvm;

std::uint64_t bits_of(const Term& term) { return static_cast<std::uint64_t>(term.offset); }
std::int64_t wrapped(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

// A known value is kept with its sign extended, so `true` is -1.
APInt integer(const Term& term, const Type* type) {
  return {type->isIntegerTy() ? type->getIntegerBitWidth() : 64, bits_of(term), true, true};
}

std::optional<APInt> fold(const Instruction& instruction, const APInt& a, const APInt& b) {
  if (instruction.isIntDivRem() && b.isZero()) return std::nullopt;
  switch (instruction.getOpcode()) {
      // clang-format off
    case Instruction::Add: return a + b;
    case Instruction::Sub: return a - b;
    case Instruction::Mul: return a * b;
    case Instruction::UDiv: return a.udiv(b);
    case Instruction::SDiv: return a.sdiv(b);
    case Instruction::URem: return a.urem(b);
    case Instruction::SRem: return a.srem(b);
    case Instruction::Shl: return a.shl(b);
    case Instruction::LShr: return a.lshr(b);
    case Instruction::AShr: return a.ashr(b);
    case Instruction::And: return a & b;
    case Instruction::Or: return a | b;
    case Instruction::Xor: return a ^ b;
    default: return std::nullopt;
      // clang-format on
  }
}

// Indexes are taken not to be negative, so signed and unsigned division agree.
Term shifted_right(const Term& a, unsigned count) {
  const unsigned exact = std::min({count, a.zeros, 63U});
  const Term part{mix(mix(a.unknown, Instruction::LShr), exact), a.offset >> exact, a.zeros - exact};
  return exact == count ? part : unknown(mix(count, part));
}

std::optional<Term> masked(const Term& a, std::uint64_t mask) {
  if (mask == 0 || std::cmp_less_equal(std::bit_width(mask), a.zeros))
    return known(wrapped(bits_of(a) & mask));
  if (mask == ~std::uint64_t{0}) return a;
  const auto dropped = static_cast<unsigned>(std::countr_zero(mask));
  return dropped == 0 ? std::nullopt : std::optional(unknown(mix(mask, shifted_right(a, dropped)), dropped));
}

std::optional<Term> binary(const Instruction& instruction, Term a, Term b) {
  const Type* const type = instruction.getType();
  if (a.is_known() && b.is_known()) {
    const std::optional<APInt> result = fold(instruction, integer(a, type), integer(b, type));
    return result ? std::optional(known(result->getSExtValue())) : std::nullopt;
  }
  if (instruction.isCommutative() && a.is_known()) std::swap(a, b);
  const unsigned opcode = instruction.getOpcode();
  if (opcode == Instruction::Add) return sum(a, b);
  if (opcode == Instruction::Mul) return product(a, b);
  if (opcode == Instruction::Sub)
    return a.unknown == b.unknown ? known(wrapped(bits_of(a) - bits_of(b))) : sum(a, product(b, known(-1)));
  if (!b.is_known()) return std::nullopt;

  const std::uint64_t constant = bits_of(b);
  const auto zeros = static_cast<unsigned>(std::countr_zero(constant));
  if (opcode == Instruction::And) return masked(a, constant);
  if (opcode == Instruction::Or && (b.offset == 0 || b.offset == -1)) return b.offset == 0 ? a : b;
  if (instruction.isShift() && constant < 63) {
    return opcode == Instruction::Shl ? product(a, known(std::int64_t{1} << constant))
                                      : shifted_right(a, static_cast<unsigned>(constant));
  }
  if ((opcode == Instruction::UDiv || opcode == Instruction::SDiv) && b.offset > 0) {
    const Term halved = shifted_right(a, zeros);
    return std::has_single_bit(constant) ? halved : unknown(mix(constant, halved));
  }
  if (instruction.isIntDivRem() && std::has_single_bit(constant)) return masked(a, constant - 1);
  return std::nullopt;
}

std::optional<Term> simplify(const Instruction& instruction, std::span<const Term> operands) {
  const Type* const type = instruction.getType();
  if (isa<FreezeInst, AddrSpaceCastInst, PtrToIntInst, IntToPtrInst>(instruction)) return operands[0];
  if (isa<SelectInst>(instruction) && operands[0].is_known())
    return operands[operands[0].offset != 0 ? 1 : 2];
  if (isa<SelectInst>(instruction) && operands[1] == operands[2]) return operands[1];
  if (!type->isIntegerTy() || type->getIntegerBitWidth() > 64 || operands.empty()) return std::nullopt;

  const Type* const from = instruction.getOperand(0)->getType();
  if (isa<BinaryOperator>(instruction)) return binary(instruction, operands[0], operands[1]);
  if (isa<ZExtInst, SExtInst, TruncInst>(instruction)) {
    const APInt value = integer(operands[0], from);
    const unsigned bits = type->getIntegerBitWidth();
    if (operands[0].is_known())
      return known(
          (isa<ZExtInst>(instruction) ? value.zextOrTrunc(bits) : value.sextOrTrunc(bits)).getSExtValue());
    return bits >= 32 ? std::optional(operands[0]) : std::nullopt;
  }
  const auto* const comparison = dyn_cast<ICmpInst>(&instruction);
  if (comparison == nullptr) return std::nullopt;
  if (operands[0].unknown == operands[1].unknown && (operands[0].is_known() || comparison->isEquality())) {
    const bool holds =
        ICmpInst::compare(integer(operands[0], from), integer(operands[1], from), comparison->getPredicate());
    return known(holds ? -1 : 0);
  }
  // `blockIdx.x * 128 + threadIdx.x == 0` is false for every thread but the first.
  const Term difference = sum(operands[0], product(operands[1], known(-1)));
  if (comparison->isEquality() && zeros_of(difference) < difference.zeros)
    return known(comparison->getPredicate() == CmpInst::ICMP_NE ? -1 : 0);
  if (comparison->isEquality()) return std::nullopt;
  // `threadIdx.x < 32 * n` has one answer for a warp.
  const CmpInst::Predicate relation = comparison->getPredicate();
  const std::size_t bound = ICmpInst::isLT(relation) || ICmpInst::isGE(relation) ? 1 : 0;
  const unsigned zeros = std::min(zeros_of(operands[bound]), 16U);
  return unknown(mix(mix(relation, operands[bound]), shifted_right(operands[1 - bound], zeros)));
}

}  // namespace

unsigned zeros_of(const Term& term) {
  return std::min(term.zeros, static_cast<unsigned>(std::countr_zero(bits_of(term))));
}

Term sum(const Term& a, const Term& b) {
  const bool are_unknown = !a.is_known() && !b.is_known();
  return {are_unknown ? mix(Instruction::Add, a.unknown + b.unknown) : a.unknown + b.unknown,
          wrapped(bits_of(a) + bits_of(b)), std::min(a.zeros, b.zeros)};
}

Term product(const Term& a, const Term& b) {
  if (a.is_known() && !b.is_known()) return product(b, a);
  if (!b.is_known())
    return unknown(mix(Instruction::Mul, mix(0, a) + mix(0, b)), std::min(zeros_of(a) + zeros_of(b), 63U));
  const std::int64_t offset = wrapped(bits_of(a) * bits_of(b));
  if (a.is_known() || b.offset == 0) return known(offset);
  return b.offset == 1 ? a : Term{mix(a.unknown, b), offset, std::min(a.zeros + zeros_of(b), 63U)};
}

Term apply(const Instruction& instruction, std::span<const Term> operands) {
  if (const std::optional<Term> simple = simplify(instruction, operands)) return *simple;
  std::uint64_t hash = mix(instruction.getOpcode(), identity(instruction.getType()));
  if (const auto* const comparison = dyn_cast<CmpInst>(&instruction))
    hash = mix(hash, comparison->getPredicate());
  if (isa<ExtractValueInst, InsertValueInst, ShuffleVectorInst>(instruction)) hash = identity(&instruction);
  for (const Term& operand : operands) hash = mix(hash, operand);
  return unknown(hash);
}

}  // namespace kw::semantic::hip
