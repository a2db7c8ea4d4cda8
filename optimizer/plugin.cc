// The pass that makes ported matrix code and shuffles fast, for clang's -fpass-plugin.
//
// The support headers see one mma at a time, and so must move every fragment from NVIDIA's lanes to MFMA's
// and back. This sees the loop. Of code that does not use those headers, it changes only what choices.h says.

#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "apart.h"
#include "choices.h"
#include "copies.h"
#include "lanes.h"
#include "mirror.h"
#include "products.h"
#include "safeguards.h"
#include "seams.h"
#include "shifts.h"
#include "wavefronts.h"

namespace kw::optimizer {
namespace {

using namespace llvm;

// What a port needs to be right, at any level of optimisation.
struct KeepMeaning : PassInfoMixin<KeepMeaning> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*analyses*/) {
    const bool is_port = add_safeguards(module);
    return take_lanes_apart(module) || is_port ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

struct HideSeams : PassInfoMixin<HideSeams> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!module.getTargetTriple().isAMDGCN() || !hide_seams(module)) return PreservedAnalyses::all();
    mark_kernels_of_warps(module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

class LowerSeams : public PassInfoMixin<LowerSeams> {
 public:
  explicit LowerSeams(PassBuilder& builder) {
    // Arrays that unrolling has only just made constant are still in memory.
    cantFail(
        builder.parsePassPipeline(simplify_,
                                  "loop(loop-unroll-full),instcombine<no-verify-fixpoint>,sroa,early-cse<"
                                  "memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)"));
    cantFail(builder.parsePassPipeline(promote_, "sroa,instcombine<no-verify-fixpoint>,simplifycfg"));
    cantFail(builder.parsePassPipeline(prepare_, "loop-simplify,lcssa"));
    cantFail(builder.parsePassPipeline(
        clean_up_, "simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>,early-cse"));
  }

  PreservedAnalyses run(Module& module, ModuleAnalysisManager& module_analyses) {
    if (!module.getTargetTriple().isAMDGCN()) return PreservedAnalyses::all();
    bool has_changed = false;
    auto& analyses = module_analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    for (Function& function : module) {
      if (!function.hasOptNone() && read_before_choosing(function)) {
        has_changed = true;
        analyses.invalidate(function, PreservedAnalyses::none());
        promote_.run(function, analyses);
      }
      if (has_seams(function)) lower(function, analyses);
    }
    return drop_seams(module) || has_changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }

 private:
  void lower(Function& function, FunctionAnalysisManager& analyses) {
    if (!function.hasOptNone()) {
      number_lanes_once(function);
      analyses.invalidate(function, PreservedAnalyses::none());
      simplify_.run(function, analyses);
      lower_shifts(function);
      delay_copies(function);
      merge_wavefront_barriers(function);
      if (!calls_of(function, Seam::product).empty()) lower_matrices(function, analyses);
    }
    inline_seams(function);
    number_lanes_once(function);
    analyses.invalidate(function, PreservedAnalyses::none());
    // Clang does not check the IR again, and a fault of ours must not become a wrong kernel.
    if (verifyFunction(function, &errs()))
      reportFatalInternalError("kernwright's pass broke " + function.getName() +
                               "; set KERNWRIGHT_OPTIMIZER= to build without it");
    clean_up_.run(function, analyses);
  }

  void lower_matrices(Function& function, FunctionAnalysisManager& analyses) {
    BasicBlock* proved = mirror_lone_warp(function);
    analyses.invalidate(function, PreservedAnalyses::none());
    const Wavefronts wavefronts(function, analyses, prepare_, proved);
    if (!wavefronts.any_whole()) return;
    for (CallInst* mfma :
         lower_products(function, wavefronts, analyses.getResult<ScalarEvolutionAnalysis>(function))) {
      InlineFunctionInfo unused;
      InlineFunction(*mfma, unused);
    }
  }

  FunctionPassManager simplify_;
  FunctionPassManager promote_;
  FunctionPassManager prepare_;
  FunctionPassManager clean_up_;
};

void add_passes(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback([](ModulePassManager& passes, OptimizationLevel level) {
    passes.addPass(KeepMeaning());
    if (level != OptimizationLevel::O0) passes.addPass(HideSeams());
  });
  // After inlining and unrolling, and before vectorisation.
  builder.registerOptimizerEarlyEPCallback(
      [&builder](ModulePassManager& passes, OptimizationLevel level, ThinOrFullLTOPhase) {
        if (level != OptimizationLevel::O0) passes.addPass(LowerSeams(builder));
      });
}

}  // namespace
}  // namespace kw::optimizer

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "kernwright", "1", kw::optimizer::add_passes};
}
