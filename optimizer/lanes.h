// The two ways in which a wavefront can hold its two warps' matrices.
//
// In NVIDIA's layout, a register is an 8 x 8 tile for each warp: lane 32w + 4g + t has quarter t of line g of
// warp w's tile. One MFMA operand is 16 lines of *one* warp, over all 64 lanes. So two registers (r0, r1),
// each with something of both warps, hold what two registers (m0, m1) hold in MFMA's layout, each with all of
// one warp:
//
//   m[w] in lane 16q + 4(g / 2) + 2s + g % 2   is   r[s] in lane 32w + 4g + q
//
// (m0, m1) are the *twin* of (r0, r1). This one rule serves rows g and g + 8 of A, the B of two products that
// share their A, and the sums. It only moves words, so arithmetic on twins gives the twin of the result.
//
// A and B may take k in any order, if it is the same one. In the *wide* order, a lane's two words are
// neighbours in one tile, and so one read of eight bytes. It draws on four registers: lane quarter q takes
// the pair q / 2.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>

namespace kw::optimizer {

enum class Order { natural, wide_first, wide_second };

// Two pairs of registers. The natural order has the same pair twice.
using Sources = std::array<llvm::Value*, 4>;
// One word for each warp.
using Twin = std::array<llvm::Value*, 2>;

llvm::Value* lane_number(llvm::IRBuilder<>& builder);
// LLVM neither merges nor hoists the instructions that find a lane's number. This does both.
void number_lanes_once(llvm::Function& function);

class Lanes {
 public:
  explicit Lanes(llvm::Function& function);

  // The one of the sources that this lane of MFMA's layout draws on.
  llvm::Value* choose(llvm::IRBuilder<>& builder, const Sources& sources) const;
  // Where it finds that in NVIDIA's layout, as ds_bpermute counts lanes.
  [[nodiscard]] llvm::Value* holder(Order order, int warp) const {
    return holders_[static_cast<int>(order)][warp];
  }
  // The offset in its tile's row of the lane's word, or of the first of its two.
  [[nodiscard]] llvm::Value* offset_in_row(Order order) const {
    return offsets_[order == Order::natural ? 0 : 1];
  }

  Twin to_mfma(llvm::IRBuilder<>& builder, const Sources& sources, Order order) const;
  std::array<llvm::Value*, 2> to_nvidia(llvm::IRBuilder<>& builder, const Twin& twin) const;
  // What DPP's quad_perm does to NVIDIA's layout, done to a twin's word.
  llvm::Value* permute_quarters(llvm::IRBuilder<>& builder, llvm::Value* word, unsigned quad_perm) const;

  // ds_bpermute, of an integer of 32 or 64 bits.
  static llvm::Value* read(llvm::IRBuilder<>& builder, llvm::Value* holder, llvm::Value* value);

 private:
  llvm::Value* quarter_;
  llvm::Value* line_;
  llvm::Value* second_source_;
  llvm::Value* upper_half_;
  std::array<std::array<llvm::Value*, 2>, 3> holders_;
  std::array<llvm::Value*, 2> offsets_;
  llvm::Value* inward_;
  llvm::Value* outward_;
};

}  // namespace kw::optimizer
