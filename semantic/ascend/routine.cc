// Lowers one function. A value of a record's type takes a register for each of its scalars, and a phi becomes
// moves on the edges that lead to it. The edges also say where loops start, go round and end.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "ascend/compile.h"
#include "ascend/lowering.h"

namespace kw::semantic {
namespace {

using bytecode::Code;
using bytecode::Operand;
using bytecode::Step;
using llvm::dyn_cast;
using I = llvm::Instruction;

constexpr std::uint64_t kFrameAlignment = 8;

struct Leaf {
  llvm::Type* type;
  std::int64_t offset;
};

struct Operation {
  Code code;
  bool is_unsigned = false;
};

// clang-format off
const std::map<unsigned, Operation> kBinaries{
    {I::Add, {Code::add}},          {I::Sub, {Code::subtract}},         {I::Mul, {Code::multiply}},
    {I::SDiv, {Code::divide}},      {I::UDiv, {Code::divide, true}},    {I::SRem, {Code::remainder}},
    {I::URem, {Code::remainder, true}}, {I::Shl, {Code::shift_left}},   {I::AShr, {Code::shift_right}},
    {I::LShr, {Code::shift_right, true}}, {I::And, {Code::bit_and}},    {I::Or, {Code::bit_or}},
    {I::Xor, {Code::bit_xor}},      {I::FAdd, {Code::real_add}},        {I::FSub, {Code::real_subtract}},
    {I::FMul, {Code::real_multiply}}, {I::FDiv, {Code::real_divide}}};

const std::map<unsigned, Code> kCasts{
    {I::Trunc, Code::truncate},     {I::PtrToInt, Code::truncate},      {I::ZExt, Code::zero_extend},
    {I::SExt, Code::move},          {I::IntToPtr, Code::move},          {I::BitCast, Code::move},
    {I::Freeze, Code::move},        {I::FPExt, Code::real_resize},      {I::FPTrunc, Code::real_resize},
    {I::SIToFP, Code::real_from_signed}, {I::UIToFP, Code::real_from_unsigned},
    {I::FPToSI, Code::real_to_integer},  {I::FPToUI, Code::real_to_integer}};

const std::map<llvm::SelectPatternFlavor, Operation> kExtremes{
    {llvm::SPF_SMIN, {Code::min}}, {llvm::SPF_UMIN, {Code::min, true}},
    {llvm::SPF_SMAX, {Code::max}}, {llvm::SPF_UMAX, {Code::max, true}}};

const std::map<llvm::Intrinsic::ID, Code> kCounts{
    {llvm::Intrinsic::ctlz, Code::leading_zeros}, {llvm::Intrinsic::cttz, Code::trailing_zeros},
    {llvm::Intrinsic::ctpop, Code::count_ones}};
// clang-format on

std::string plain_name(const llvm::Function& function) {
  const llvm::DISubprogram* program = function.getSubprogram();
  const std::string name = program != nullptr ? program->getName().str() : llvm::demangle(function.getName());
  return name.starts_with("operator") ? name : name.substr(0, name.find_first_of("<("));
}

class Lowering {
 public:
  Lowering(llvm::Function& function, Tables& tables)
      : function_(function),
        tables_(tables),
        layout_(tables.layout()),
        dominators_(function),
        loops_(dominators_) {}

  bytecode::Routine run() {
    if (const llvm::DISubprogram* program = function_.getSubprogram()) {
      routine_.is_library = is_library_file(program->getFilename());
      routine_.spot = spot_ = tables_.spot(program->getFilename(), program->getLine(), 1);
    }
    for (const llvm::Argument& argument : function_.args()) allot(argument);
    routine_.arguments = routine_.registers;
    for (const I& instruction : llvm::instructions(function_)) allot(instruction);
    for (const llvm::Argument& argument : function_.args())
      if (argument.hasByValAttr()) copy_argument(argument);
    for (llvm::BasicBlock& block : function_) {
      starts_[&block] = next_step();
      for (I& instruction : block) lower(instruction);
    }
    for (const auto& [step, block] : jumps_) routine_.steps[step].b = starts_.at(block);
    if (!routine_.is_library) name_variables();
    return std::move(routine_);
  }

 private:
  void add_leaves(llvm::Type* type, std::int64_t offset, std::vector<Leaf>& found) const {
    if (auto* record = dyn_cast<llvm::StructType>(type)) {
      for (unsigned i = 0; i < record->getNumElements(); ++i)
        add_leaves(record->getElementType(i), offset + layout_.getStructLayout(record)->getElementOffset(i),
                   found);
    } else if (type->isArrayTy()) {
      for (std::uint64_t i = 0; i < type->getArrayNumElements(); ++i)
        add_leaves(type->getArrayElementType(),
                   offset + i * layout_.getTypeAllocSize(type->getArrayElementType()), found);
    } else if (type->isSized()) {
      found.push_back({type, offset});
    }
  }
  std::vector<Leaf> leaves(llvm::Type* type) const {
    std::vector<Leaf> found;
    add_leaves(type, 0, found);
    return found;
  }
  std::uint8_t bits_of(llvm::Type* type) const {
    return static_cast<std::uint8_t>(std::min<std::uint64_t>(layout_.getTypeSizeInBits(type), 255));
  }

  Operand temporary(std::size_t count = 1) {
    return static_cast<Operand>(std::exchange(routine_.registers, routine_.registers + count));
  }
  void allot(const llvm::Value& value) { registers_[&value] = temporary(leaves(value.getType()).size()); }
  Operand next_step() const { return static_cast<Operand>(routine_.steps.size()); }
  Operand emit(Step step) {
    step.spot = spot_;
    routine_.steps.push_back(step);
    return step.result;
  }
  void refuse(std::string_view what, Operand result) {
    emit({.code = Code::unsupported, .result = result, .a = tables_.name(what)});
  }

  Operand operand(const llvm::Value* value, std::size_t leaf = 0) {
    const auto* constant = dyn_cast<llvm::Constant>(value);
    if (constant == nullptr) return registers_.at(value) + static_cast<Operand>(leaf);
    if (llvm::isa<llvm::UndefValue>(constant)) return emit({.code = Code::undefined, .result = temporary()});
    if (const auto number = tables_.value_of(*constant)) return tables_.constant(*number);
    const Operand result = temporary();
    refuse(constant->hasName() ? fmt::format("`{}`", llvm::demangle(constant->getName())) : "a constant",
           result);
    return result;
  }
  Operand at(Operand address, std::int64_t offset) {
    if (offset == 0) return address;
    return emit({.code = Code::offset,
                 .result = temporary(),
                 .a = address,
                 .b = tables_.constant(offset),
                 .c = tables_.constant(1)});
  }
  void reserve(const llvm::Value& value, std::uint64_t bytes, Operand result) {
    frame_offsets_[&value] = routine_.frame_bytes;
    emit({.code = Code::local, .result = result, .a = tables_.constant(routine_.frame_bytes)});
    routine_.frame_bytes += static_cast<std::int64_t>(llvm::alignTo(bytes, kFrameAlignment));
  }
  void copy_argument(const llvm::Argument& argument) {
    const std::int64_t bytes = layout_.getTypeAllocSize(argument.getParamByValType());
    const Operand theirs = std::exchange(registers_[&argument], temporary());
    reserve(argument, bytes, registers_[&argument]);
    emit({.code = Code::copy, .a = registers_[&argument], .b = theirs, .c = tables_.constant(bytes)});
  }
  void name_variables() {
    for (I& instruction : llvm::instructions(function_)) {
      for (llvm::DbgVariableRecord& record : llvm::filterDbgVars(instruction.getDbgRecordRange())) {
        const auto place =
            record.isDbgDeclare() ? frame_offsets_.find(record.getAddress()) : frame_offsets_.end();
        if (place != frame_offsets_.end())
          routine_.variables.push_back({record.getVariable()->getName().str(),
                                        tables_.type(record.getVariable()->getType()), place->second});
      }
    }
  }
  // Adds the scalars of `values` to the routine's operands, and says where they are in `step`.
  void list(llvm::ArrayRef<llvm::Value*> values, Step& step) {
    std::vector<Operand> all;
    for (const llvm::Value* value : values)
      for (std::size_t i = 0; i < leaves(value->getType()).size(); ++i) all.push_back(operand(value, i));
    step.b = static_cast<Operand>(routine_.operands.size());
    step.c = static_cast<Operand>(all.size());
    routine_.operands.insert(routine_.operands.end(), all.begin(), all.end());
  }

  // The integer phi that the loop's test looks at.
  static const llvm::PHINode* counter_of(const llvm::BasicBlock& header) {
    const auto* test = dyn_cast<llvm::BranchInst>(header.getTerminator());
    const auto* compare =
        test != nullptr && test->isConditional() ? dyn_cast<llvm::ICmpInst>(test->getCondition()) : nullptr;
    const llvm::Value* value = compare != nullptr ? compare->getOperand(0) : nullptr;
    if (const auto* cast = llvm::dyn_cast_or_null<llvm::CastInst>(value)) value = cast->getOperand(0);
    const auto* phi = llvm::dyn_cast_or_null<llvm::PHINode>(value);
    return phi != nullptr && phi->getParent() == &header && phi->getType()->isIntegerTy() ? phi : nullptr;
  }

  void edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to) {
    std::vector<std::pair<Operand, Operand>> moves;
    for (const llvm::PHINode& phi : to.phis())
      for (std::size_t i = 0; i < leaves(phi.getType()).size(); ++i)
        moves.emplace_back(operand(&phi, i), emit({.result = temporary(),
                                                   .a = operand(phi.getIncomingValueForBlock(&from), i)}));
    for (const auto& [result, value] : moves) emit({.result = result, .a = value});

    for (const llvm::Loop* loop = loops_.getLoopFor(&from); loop != nullptr && !loop->contains(&to);
         loop = loop->getParentLoop())
      emit({.code = Code::leave_loop});
    if (loops_.isLoopHeader(&to)) {
      const llvm::PHINode* counter = counter_of(to);
      if (!loops_.getLoopFor(&to)->contains(&from))
        emit({.code = Code::enter_loop,
              .a = tables_.name(counter != nullptr ? counter->getName().split('.').first : "")});
      emit({.code = Code::next_round,
            .detail = counter != nullptr,
            .a = counter != nullptr ? operand(counter) : 0});
    }
    jumps_.emplace_back(next_step(), &to);
    emit({.code = Code::jump});
  }

  // Goes to `then` if the condition holds, and otherwise on to the next step.
  void branch(Operand condition, const llvm::BasicBlock& from, const llvm::BasicBlock& then,
              bytecode::Stays stays = {}) {
    const Operand step = next_step();
    emit({.code = Code::branch, .detail = static_cast<std::uint8_t>(stays), .a = condition, .b = step + 1});
    edge(from, then);
    routine_.steps[step].c = next_step();
  }

  void lower_branch(const llvm::BranchInst& instruction) {
    const llvm::BasicBlock& from = *instruction.getParent();
    if (instruction.isConditional()) {
      const llvm::Loop* loop = loops_.getLoopFor(&from);
      auto stays = bytecode::Stays::not_a_loop;
      if (loop != nullptr && loop->isLoopExiting(&from))
        stays = loop->contains(instruction.getSuccessor(0)) ? bytecode::Stays::if_true
                                                            : bytecode::Stays::if_false;
      branch(operand(instruction.getCondition()), from, *instruction.getSuccessor(0), stays);
    }
    edge(from, *instruction.getSuccessor(instruction.getNumSuccessors() - 1));
  }

  void lower_switch(const llvm::SwitchInst& instruction) {
    const llvm::Value* value = instruction.getCondition();
    for (const auto& each : instruction.cases()) {
      branch(emit({.code = Code::equal,
                   .bits = bits_of(value->getType()),
                   .result = temporary(),
                   .a = operand(value),
                   .b = operand(each.getCaseValue())}),
             *instruction.getParent(), *each.getCaseSuccessor());
    }
    edge(*instruction.getParent(), *instruction.getDefaultDest());
  }

  void lower_call(const llvm::CallInst& call, Operand result) {
    const auto argument = [&](unsigned i) {
      return i < call.arg_size() ? operand(call.getArgOperand(i)) : tables_.constant(0);
    };
    const llvm::Intrinsic::ID intrinsic = call.getIntrinsicID();
    if (call.isInlineAsm()) return refuse("an `asm` statement", temporary());
    if (llvm::isa<llvm::MemIntrinsic>(call)) {
      emit({.code = llvm::isa<llvm::MemSetInst>(call) ? Code::fill : Code::copy,
            .a = argument(0),
            .b = argument(1),
            .c = argument(2)});
    } else if (intrinsic == llvm::Intrinsic::trap) {
      emit({.code = Code::trap});
    } else if (intrinsic == llvm::Intrinsic::expect) {
      emit({.result = result, .a = argument(0)});
    } else if (const auto count = kCounts.find(intrinsic); count != kCounts.end()) {
      emit({.code = count->second, .bits = bits_of(call.getType()), .result = result, .a = argument(0)});
    } else if (intrinsic == llvm::Intrinsic::not_intrinsic) {
      Step step{.code = Code::call,
                .detail = static_cast<std::uint8_t>(leaves(call.getType()).size()),
                .result = result,
                .a = operand(call.getCalledOperand())};
      list(std::vector<llvm::Value*>(call.arg_begin(), call.arg_end()), step);
      emit(step);
    } else if (call.doesNotAccessMemory() && call.getType()->isSingleValueType()) {
      emit({.code = Code::opaque,
            .result = result,
            .a = argument(0),
            .b = argument(1),
            .c = static_cast<Operand>(intrinsic)});
    } else if (!llvm::cast<llvm::IntrinsicInst>(call).isAssumeLikeIntrinsic()) {
      refuse(fmt::format("`{}`", call.getCalledOperand()->getName().str()), temporary());
    }
  }

  void lower_address(const llvm::GEPOperator& address, Operand result) {
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> scaled;
    llvm::APInt fixed(64, 0);
    if (!address.collectOffset(layout_, 64, scaled, fixed)) return refuse("an address", result);
    Operand sum = operand(address.getPointerOperand());
    for (const auto& [index, scale] : scaled)
      sum = emit({.code = Code::offset,
                  .result = temporary(),
                  .a = sum,
                  .b = operand(index),
                  .c = tables_.constant(scale.getSExtValue())});
    emit({.code = Code::offset,
          .result = result,
          .a = sum,
          .b = tables_.constant(fixed.getSExtValue()),
          .c = tables_.constant(1)});
  }

  void lower_comparison(const llvm::CmpInst& compare, Operand result) {
    Step step{.code = Code::real_compare,
              .bits = bits_of(compare.getOperand(0)->getType()),
              .detail = static_cast<std::uint8_t>(compare.getPredicate()),
              .result = result,
              .a = operand(compare.getOperand(0)),
              .b = operand(compare.getOperand(1))};
    if (compare.isIntPredicate()) {
      const llvm::CmpInst::Predicate predicate = compare.getPredicate();
      if (llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) std::swap(step.a, step.b);
      step.detail = compare.isUnsigned();
      step.code = compare.isEquality() ? (compare.isTrueWhenEqual() ? Code::equal : Code::not_equal)
                                       : (compare.isTrueWhenEqual() ? Code::less_equal : Code::less);
    }
    emit(step);
  }

  void lower_select(llvm::SelectInst& select, Operand result) {
    llvm::Value* a = nullptr;
    llvm::Value* b = nullptr;
    if (const auto extreme = kExtremes.find(llvm::matchSelectPattern(&select, a, b).Flavor);
        extreme != kExtremes.end()) {
      emit({.code = extreme->second.code,
            .bits = bits_of(select.getType()),
            .detail = extreme->second.is_unsigned,
            .result = result,
            .a = operand(a),
            .b = operand(b)});
      return;
    }
    const std::vector<Leaf> parts = leaves(select.getType());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      emit({.code = Code::select,
            .bits = bits_of(parts[i].type),
            .detail = parts[i].type->isFloatingPointTy(),
            .result = result + static_cast<Operand>(i),
            .a = operand(select.getCondition()),
            .b = operand(select.getTrueValue(), i),
            .c = operand(select.getFalseValue(), i)});
    }
  }

  void lower_access(const I& access, Operand result) {
    const bool loads = llvm::isa<llvm::LoadInst>(access);
    const Operand address = operand(llvm::getLoadStorePointerOperand(&access));
    const std::vector<Leaf> parts = leaves(llvm::getLoadStoreType(&access));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto bits = static_cast<std::uint8_t>(llvm::alignTo(bits_of(parts[i].type), 8));
      if (bits == 0 || bits > 64) return refuse("a number of more than 64 bits", temporary());
      emit({.code = loads ? Code::load : Code::store,
            .bits = bits,
            .detail = parts[i].type->isFloatingPointTy(),
            .result = result + static_cast<Operand>(i),
            .a = at(address, parts[i].offset),
            .b = loads ? 0 : operand(access.getOperand(0), i)});
    }
  }

  // The first scalar of a record's member, and how many it has.
  std::pair<std::size_t, std::size_t> leaves_at(llvm::Type* type, llvm::ArrayRef<unsigned> indices) const {
    std::size_t first = 0;
    for (const unsigned index : indices) {
      for (unsigned i = 0; i < index; ++i)
        first += leaves(llvm::ExtractValueInst::getIndexedType(type, i)).size();
      type = llvm::ExtractValueInst::getIndexedType(type, index);
    }
    return {first, leaves(type).size()};
  }

  void lower_extraction(const llvm::ExtractValueInst& extract, Operand result) {
    const llvm::Value* record = extract.getAggregateOperand();
    const auto [first, count] = leaves_at(record->getType(), extract.getIndices());
    for (std::size_t i = 0; i < count; ++i)
      emit({.result = result + static_cast<Operand>(i), .a = operand(record, first + i)});
  }

  void lower_insertion(const llvm::InsertValueInst& insert, Operand result) {
    const auto [first, count] = leaves_at(insert.getType(), insert.getIndices());
    const llvm::Value* record = insert.getAggregateOperand();
    for (std::size_t i = 0; i < leaves(insert.getType()).size(); ++i) {
      const Operand leaf = result + static_cast<Operand>(i);
      if (i >= first && i < first + count)
        emit({.result = leaf, .a = operand(insert.getInsertedValueOperand(), i - first)});
      else if (!llvm::isa<llvm::PoisonValue>(record))  // or a later insertion fills it
        emit({.result = leaf, .a = operand(record, i)});
    }
  }

  // False if it is not arithmetic.
  bool lower_arithmetic(const I& instruction, Operand result) {
    llvm::Type* type = instruction.getType();
    if (!type->isSingleValueType() || type->isVectorTy() || bits_of(type) > 64) return false;
    const unsigned opcode = instruction.getOpcode();
    Step step{.bits = bits_of(type), .result = result};
    if (const auto binary = kBinaries.find(opcode); binary != kBinaries.end()) {
      step.code = binary->second.code;
      step.detail = binary->second.is_unsigned;
      step.b = operand(instruction.getOperand(1));
    } else if (opcode == I::FNeg ||
               (opcode == I::SExt && instruction.getOperand(0)->getType()->isIntegerTy(1))) {
      step.code = opcode == I::FNeg ? Code::real_multiply : Code::multiply;
      step.b = opcode == I::FNeg ? operand(llvm::ConstantFP::get(type, -1)) : tables_.constant(-1);
    } else if (const auto cast = kCasts.find(opcode); cast != kCasts.end()) {
      step.code = cast->second;
      step.detail = bits_of(instruction.getOperand(0)->getType());
    } else {
      return false;
    }
    step.a = operand(instruction.getOperand(0));
    emit(step);
    return true;
  }

  void lower(I& instruction) {
    if (const llvm::DILocation* where = instruction.getDebugLoc();
        where != nullptr && where->getLine() != 0 && !routine_.is_library)
      spot_ = tables_.spot(where->getFilename(), where->getLine(), where->getColumn());
    const Operand result = registers_.at(&instruction);
    switch (instruction.getOpcode()) {
      case I::PHI:
        return;
      case I::Br:
        return lower_branch(llvm::cast<llvm::BranchInst>(instruction));
      case I::Switch:
        return lower_switch(llvm::cast<llvm::SwitchInst>(instruction));
      case I::Call:
        return lower_call(llvm::cast<llvm::CallInst>(instruction), result);
      case I::GetElementPtr:
        return lower_address(llvm::cast<llvm::GEPOperator>(instruction), result);
      case I::ICmp:
      case I::FCmp:
        return lower_comparison(llvm::cast<llvm::CmpInst>(instruction), result);
      case I::Select:
        return lower_select(llvm::cast<llvm::SelectInst>(instruction), result);
      case I::Load:
      case I::Store:
        return lower_access(instruction, result);
      case I::ExtractValue:
        return lower_extraction(llvm::cast<llvm::ExtractValueInst>(instruction), result);
      case I::InsertValue:
        return lower_insertion(llvm::cast<llvm::InsertValueInst>(instruction), result);
      case I::Alloca:
        if (const auto bytes = llvm::cast<llvm::AllocaInst>(instruction).getAllocationSize(layout_))
          return reserve(instruction, *bytes, result);
        return refuse("an array whose size is not a constant", result);
      case I::Ret: {
        Step step{.code = Code::leave};
        list(std::vector<llvm::Value*>(instruction.op_begin(), instruction.op_end()), step);
        emit(step);
        return;
      }
      default:
        if (instruction.isTerminator())
          emit({.code = Code::trap});
        else if (!lower_arithmetic(instruction, result))
          refuse(fmt::format("the operation `{}`", instruction.getOpcodeName()),
                 instruction.getType()->isVoidTy() ? temporary() : result);
    }
  }

  llvm::Function& function_;
  Tables& tables_;
  const llvm::DataLayout& layout_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  bytecode::Routine routine_;
  std::uint32_t spot_ = 0;
  llvm::DenseMap<const llvm::Value*, Operand> registers_;
  std::map<const llvm::Value*, std::int64_t> frame_offsets_;
  std::map<const llvm::BasicBlock*, Operand> starts_;
  std::vector<std::pair<Operand, const llvm::BasicBlock*>> jumps_;
};

}  // namespace

bytecode::Routine lower_routine(llvm::Function& function, Tables& tables) {
  bytecode::Routine routine =
      function.isDeclaration() ? bytecode::Routine{} : Lowering(function, tables).run();
  routine.name = plain_name(function);
  return routine;
}

}  // namespace kw::semantic
