// Finds the kernels of a compiled file, and lays out the types and globals that they use.
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <filesystem>

#include "ascend/compile.h"
#include "ascend/jobs.h"
#include "ascend/lowering.h"
#include "base/files.h"

namespace kw::semantic {
namespace {

using bytecode::DataType;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;

constexpr unsigned kMaxInlined = 60;  // instructions
constexpr std::size_t kMaxGlobalBytes = std::size_t{16} << 20;

const llvm::DIType* without_qualifiers(const llvm::DIType* type) {
  using namespace llvm::dwarf;
  while (const auto* derived = dyn_cast_or_null<llvm::DIDerivedType>(type)) {
    const Tag tag = derived->getTag();
    if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
        tag != DW_TAG_restrict_type)
      break;
    type = derived->getBaseType();
  }
  return type;
}

struct Found {
  llvm::Function* function;
  bytecode::Kernel kernel;
};

// `__global__` and the qualifiers that choose cores are annotations.
std::vector<Found> find_kernels(llvm::Module& module) {
  std::vector<Found> found;
  const llvm::GlobalVariable* annotations = module.getGlobalVariable("llvm.global.annotations");
  if (annotations == nullptr) return found;
  std::map<const llvm::Function*, std::string> cores;
  for (const llvm::Value* entry : annotations->getInitializer()->operand_values()) {
    const auto* fields = llvm::cast<llvm::Constant>(entry);
    auto* function = dyn_cast<llvm::Function>(fields->getOperand(0));
    const auto* text = llvm::cast<llvm::GlobalVariable>(fields->getOperand(1))->getInitializer();
    const auto* letters = dyn_cast<llvm::ConstantDataArray>(text);
    if (function == nullptr || letters == nullptr || function->getSubprogram() == nullptr) continue;
    if (letters->getAsCString() != "kernel")
      cores[function] = letters->getAsCString();
    else if (std::ranges::find(found, function, &Found::function) == found.end())
      found.push_back({function, {.name = function->getSubprogram()->getName().str()}});
  }
  for (auto& [function, kernel] : found) kernel.cores = cores[function];
  return found;
}

// Before any pass has run, each parameter has a place in memory, and a record that names it.
void take_parameters(Found& found, Tables& tables) {
  llvm::Module& module = *found.function->getParent();
  llvm::Type* number = llvm::Type::getInt64Ty(module.getContext());
  const llvm::FunctionCallee take =
      module.getOrInsertFunction("kw_parameter", llvm::Type::getVoidTy(module.getContext()),
                                 llvm::PointerType::get(module.getContext(), 0), number);
  std::vector<std::tuple<llvm::Instruction*, llvm::Value*, llvm::DILocalVariable*>> places;
  for (llvm::Instruction& instruction : found.function->getEntryBlock())
    for (llvm::DbgVariableRecord& record : llvm::filterDbgVars(instruction.getDbgRecordRange()))
      if (record.getVariable()->isParameter())
        places.emplace_back(&instruction, record.getAddress(), record.getVariable());
  for (const auto& [before, address, variable] : places) {
    llvm::Value* index = llvm::ConstantInt::get(number, found.kernel.parameters.size());
    llvm::CallInst::Create(take, {address, index}, "", before->getIterator());
    found.kernel.parameters.push_back({variable->getName().str(), tables.type(variable->getType(), true)});
  }
}

std::int64_t constant_or_not(const llvm::Value* value) {
  const auto* number = dyn_cast<llvm::ConstantInt>(value);
  if (number == nullptr || number->getBitWidth() > 64) return bytecode::HostLaunch::kNotConstant;
  return number->getBitWidth() == 1 ? static_cast<std::int64_t>(number->getZExtValue())
                                    : number->getSExtValue();
}

// A launch is a call to the kernel, and then one to kw_launch.
void find_launches(Found& found, const Tables& tables) {
  const bool has_records =
      std::ranges::any_of(found.kernel.parameters, [&](const bytecode::Member& parameter) {
        return tables.module.types[parameter.type].kind == DataType::Kind::record;
      });
  for (const llvm::User* user : found.function->users()) {
    const auto* call = dyn_cast<llvm::CallInst>(user);
    for (const llvm::Instruction* next = call; next != nullptr; next = next->getNextNode()) {
      const auto* mark = dyn_cast<llvm::CallInst>(next);
      if (mark == nullptr || mark->getCalledOperand()->getName() != "kw_launch") continue;
      bytecode::HostLaunch launch{constant_or_not(mark->getArgOperand(0))};
      if (!has_records)
        for (const llvm::Value* argument : call->args())
          launch.arguments.push_back(constant_or_not(argument));
      std::vector<bytecode::HostLaunch>& launches = found.kernel.launches;
      if (std::ranges::find(launches, launch) == launches.end()) launches.insert(launches.begin(), launch);
      break;
    }
  }
}

bool is_library(const llvm::Function* function) {
  return function != nullptr && function->getSubprogram() != nullptr && !function->isDeclaration() &&
         is_library_file(function->getSubprogram()->getFilename());
}

// The stand-ins are built from many small functions, and the calls between those took half of the
// interpreter's time. The user's own calls stay, since findings name them.
void mark_for_inlining(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!is_library(&function)) continue;
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (auto* call = dyn_cast<llvm::CallInst>(&instruction);
          call != nullptr && is_library(call->getCalledFunction()) &&
          call->getCalledFunction()->getInstructionCount() <= kMaxInlined)
        call->addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

// Scalars move into registers, and a branch that only chooses a value becomes a select, which makes no path.
void simplify(llvm::Module& module) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  const auto must = [](LLVMErrorRef error) {
    if (error != nullptr) fail("{}", LLVMGetErrorMessage(error));
  };
  must(LLVMRunPasses(llvm::wrap(&module), "function(lower-invoke,mem2reg,early-cse,simplifycfg)", nullptr,
                     options));
  mark_for_inlining(module);
  must(LLVMRunPasses(llvm::wrap(&module), "always-inline", nullptr, options));
  for (llvm::Function& function : module)
    if (is_library(&function) && !function.use_empty())
      must(LLVMRunPassesOnFunction(llvm::wrap(&function), "sroa,early-cse,simplifycfg", nullptr, options));
  LLVMDisposePassBuilderOptions(options);
}

}  // namespace

Tables::Tables(const llvm::Module& source, const std::string& file) : layout_(source.getDataLayout()) {
  module.types.emplace_back();
  spot(file, 1, 1);
}

bytecode::Operand Tables::constant(std::int64_t number) {
  const auto [entry, is_new] =
      constants_.try_emplace(number, ~static_cast<bytecode::Operand>(module.constants.size()));
  if (is_new) module.constants.push_back(number);
  return entry->second;
}

bytecode::Operand Tables::name(std::string_view text) {
  module.names.emplace_back(text);
  return static_cast<bytecode::Operand>(module.names.size() - 1);
}

std::uint32_t Tables::spot(llvm::StringRef file, unsigned line, unsigned column) {
  auto known = files_.find(std::string_view(file));
  if (known == files_.end()) {
    const std::string path = std::filesystem::path(file.str()).lexically_normal();
    const auto index =
        static_cast<std::uint32_t>(std::ranges::find(module.files, path) - module.files.begin());
    if (index == module.files.size()) module.files.push_back(path);
    known = files_.emplace(file.str(), index).first;
  }
  module.spots.push_back({known->second, line, column});
  return static_cast<std::uint32_t>(module.spots.size() - 1);
}

std::uint32_t Tables::routine(llvm::Function& function) {
  const auto [entry, is_new] = numbers_.try_emplace(&function, module.routines.size());
  if (is_new) {
    module.routines.emplace_back();
    waiting.push_back(&function);
  }
  return static_cast<std::uint32_t>(entry->second);
}

std::optional<std::int64_t> Tables::value_of(const llvm::Constant& constant) {
  if (constant.isNullValue()) return 0;
  if (const auto* real = dyn_cast<llvm::ConstantFP>(&constant))
    return real->getValue().bitcastToAPInt().trySExtValue();
  if (const auto* number = dyn_cast<llvm::ConstantInt>(&constant))
    return number->getBitWidth() == 1 ? 1 : number->getValue().trySExtValue();
  if (const auto* cast = dyn_cast<llvm::ConstantExpr>(&constant); cast != nullptr && cast->isCast())
    return value_of(*cast->getOperand(0));
  if (!constant.getType()->isPointerTy()) return std::nullopt;

  llvm::APInt offset(64, 0);
  const auto* base =
      llvm::cast<llvm::Constant>(constant.stripAndAccumulateConstantOffsets(layout_, offset, true));
  if (const auto* function = dyn_cast<llvm::Function>(base))
    return bytecode::address_in(bytecode::kRoutineRegion, routine(const_cast<llvm::Function&>(*function)));
  if (const auto* global = dyn_cast<llvm::GlobalVariable>(base);
      global != nullptr && global->hasInitializer())
    return bytecode::address_in(bytecode::kPrivateRegion, address_of(*global) + offset.getSExtValue());
  const std::optional<std::int64_t> start = base != &constant ? value_of(*base) : std::nullopt;
  return start ? std::optional(*start + offset.getSExtValue()) : std::nullopt;
}

std::int64_t Tables::address_of(const llvm::GlobalVariable& global) {
  const auto [entry, is_new] = numbers_.try_emplace(&global, llvm::alignTo(module.globals.size(), 32));
  if (is_new) {
    const std::uint64_t end = entry->second + layout_.getTypeAllocSize(global.getValueType());
    if (end > kMaxGlobalBytes) fail("{}:1:1: its global variables pass the limit of 16 MiB", module.files[0]);
    module.globals.resize(end);
    write(*global.getInitializer(), entry->second);
  }
  return entry->second;
}

void Tables::write(const llvm::Constant& constant, std::int64_t offset) {
  llvm::Type* type = constant.getType();
  if (constant.isNullValue() || llvm::isa<llvm::UndefValue>(constant)) return;
  if (auto* record = dyn_cast<llvm::StructType>(type)) {
    for (unsigned i = 0; i < record->getNumElements(); ++i)
      write(*constant.getAggregateElement(i), offset + layout_.getStructLayout(record)->getElementOffset(i));
  } else if (type->isArrayTy()) {
    for (unsigned i = 0; i < type->getArrayNumElements(); ++i)
      write(*constant.getAggregateElement(i),
            offset + i * layout_.getTypeAllocSize(type->getArrayElementType()));
  } else if (const auto value = value_of(constant)) {
    std::memcpy(&module.globals[offset], &*value, std::min<std::size_t>(layout_.getTypeStoreSize(type), 8));
  }
}

std::uint32_t Tables::type(const llvm::DIType* described, bool follows_pointer) {
  using namespace llvm::dwarf;
  described = without_qualifiers(described);
  if (described == nullptr) return 0;
  follows_pointer &= described->getTag() == DW_TAG_pointer_type;
  if (const auto known = types_.find({described, follows_pointer}); known != types_.end())
    return known->second;

  DataType made{.is_library = is_library_file(described->getFilename()),
                .name = described->getName().str(),
                .bytes = static_cast<std::int64_t>(described->getSizeInBits() / 8)};
  if (const auto* basic = dyn_cast<llvm::DIBasicType>(described)) {
    made.kind = basic->getEncoding() == DW_ATE_float ? DataType::Kind::real
                : basic->getSignedness() == llvm::DIBasicType::Signedness::Signed
                    ? DataType::Kind::signed_integer
                    : DataType::Kind::unsigned_integer;
  } else if (described->getTag() == DW_TAG_pointer_type) {
    made.kind = DataType::Kind::pointer;
    if (follows_pointer) made.element = type(llvm::cast<llvm::DIDerivedType>(described)->getBaseType());
  } else if (const auto* composite = dyn_cast<llvm::DICompositeType>(described)) {
    describe(*composite, made);
  }
  module.types.push_back(std::move(made));
  return types_[{described, follows_pointer}] = static_cast<std::uint32_t>(module.types.size() - 1);
}

void Tables::describe(const llvm::DICompositeType& composite, DataType& made) {
  using namespace llvm::dwarf;
  if (composite.getTag() == DW_TAG_enumeration_type) {
    made.kind = DataType::Kind::signed_integer;
  } else if (composite.getTag() == DW_TAG_array_type) {
    made.kind = DataType::Kind::array;
    made.element = type(composite.getBaseType());
  } else {
    made.kind = DataType::Kind::record;
    for (const llvm::DINode* node : composite.getElements()) {
      const auto* member = dyn_cast<llvm::DIDerivedType>(node);
      if (member == nullptr || member->isStaticMember() || member->isBitField() ||
          (member->getTag() != DW_TAG_member && member->getTag() != DW_TAG_inheritance))
        continue;
      made.members.push_back({member->getName().str(), type(member->getBaseType()),
                              static_cast<std::int64_t>(member->getOffsetInBits() / 8)});
    }
  }
}

void compile_ascend_kernels(std::span<const std::string> arguments) {
  if (arguments.size() < 2) fail("give a file and a prelude");
  Source source{.file = arguments[0],
                .text = std::string(MappedFile("-").text()),
                .prelude = arguments[1],
                .flags = {"-g", "-fstandalone-debug", "-fdebug-compilation-dir=/", "-fno-discard-value-names",
                          "-Xclang=-disable-O0-optnone", "-fno-threadsafe-statics", "-fno-math-errno",
                          "-ffp-contract=off"}};
  source.flags.insert(source.flags.end(), arguments.begin() + 2, arguments.end());
  llvm::LLVMContext context;
  const Compiled compiled = compile(source, context);

  Tables tables(*compiled.module, source.file);
  tables.module.mentions_cube = compiled.mentions_cube;
  std::vector<Found> kernels = find_kernels(*compiled.module);
  for (Found& found : kernels) take_parameters(found, tables);
  simplify(*compiled.module);
  for (Found& found : kernels) {
    find_launches(found, tables);
    found.kernel.routine = tables.routine(*found.function);
    tables.module.kernels.push_back(found.kernel);
  }
  for (std::size_t next = 0; !tables.waiting.empty(); ++next, tables.waiting.pop_front()) {
    bytecode::Routine routine = lower_routine(*tables.waiting.front(), tables);
    tables.module.routines[next] = std::move(routine);
  }
  // A tiling record may be named only in a cast.
  for (const llvm::DICompileUnit* unit : compiled.module->debug_compile_units())
    for (const llvm::DIScope* kept : unit->getRetainedTypes())
      if (const auto* type = dyn_cast<llvm::DIType>(kept)) tables.type(type, true);

  std::string bytes;
  bytecode::Transfer<false>{bytes}(tables.module);
  write_all(1, bytes, "standard output");
}

}  // namespace kw::semantic
