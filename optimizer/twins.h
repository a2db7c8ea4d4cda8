// Keeping values in MFMA's layout for as long as that pays. lanes.h says what a twin is.
//
// A product asks for the twins of its operands. Converting a pair of registers takes six instructions, so
// that is the last resort. The twin of a load is a load from other addresses, that of a phi is a phi of
// twins, that of arithmetic is the same arithmetic on twins, and the sums of an earlier product are there
// already. The sums then draw their users in after them. In attention, the whole softmax between the two
// products is rebuilt so.
//
// Where two sources are made in different ways, as the masks of two rows often are, each is computed in all
// lanes, and a lane chooses its own.
//
// Whoever still wants NVIDIA's layout gets it from the twin, as far outside the loops as possible.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "lanes.h"
#include "loads.h"
#include "wavefronts.h"
#include "words.h"

namespace kw::optimizer {

// What a twin is the twin of.
struct Tile {
  Sources sources;
  Order order = Order::natural;

  static Tile of(llvm::Value* first, llvm::Value* second) { return {{first, second, first, second}}; }
  auto operator<=>(const Tile&) const = default;
};

class Twins {
 public:
  Twins(llvm::Function& function, const Wavefronts& wavefronts, llvm::ScalarEvolution& evolution);

  Words& words() { return words_; }

  // A product's sums in NVIDIA's layout. If `are_equal`, its rows were passed twice.
  std::array<llvm::Value*, 2> add_sums(llvm::IRBuilder<>& builder, const Twin& twin, bool are_equal);

  // Whether its twin takes no conversion in the loop of `user`.
  bool is_free(const Tile& tile, llvm::Instruction* user);
  Twin get(const Tile& tile, llvm::Instruction* user);

  // Stores the twins in place of a call of store_rows, if they are at hand. Returns whether it did.
  bool store(llvm::CallInst* rows);

  // Completes the phis, and moves what follows from the sums into MFMA's layout.
  void follow_sums();
  // Removes what is no longer used, and places the conversions that are.
  void finish();

 private:
  enum class Kind { sums, uniform, phi, load, arithmetic, shuffle, choice, opaque };
  struct Made {
    Twin twin;
    llvm::Instruction* ready;  // Both words are defined ahead of it.
  };

  Kind kind_of(const Tile& tile);
  Kind shared_kind_of(const Tile& tile);
  bool is_short(llvm::Value* value, const llvm::Instruction* user, int& steps_left);
  [[nodiscard]] llvm::Instruction* last_of(const Sources& sources) const;
  std::vector<Tile> inputs_of(const Tile& tile, Kind kind);
  llvm::Instruction* outside_loops(const Tile& tile, llvm::Instruction* user) const;
  bool needs_no_conversion(const Tile& root);
  bool carries_sums(const Tile& tile, std::set<Tile>& seen);

  Twin convert(const Tile& tile, llvm::Instruction* user);
  Made rebuild(const Tile& tile, Kind kind);
  Twin get_input(const Tile& input, const Tile& of, llvm::Instruction* user);
  void complete_phis();
  void mark_as_from_sums(const Tile& tile);
  void draw_in_users(const Tile& tile);
  std::array<llvm::Value*, 2> leave(llvm::IRBuilder<>& builder, const Twin& twin);

  llvm::Function& function_;
  const Wavefronts& wavefronts_;
  Lanes lanes_;
  Words words_;
  Loads loads_;
  llvm::Function* leave_;

  std::map<Tile, Made> made_;
  std::map<Tile, std::vector<Twin>> converted_;
  std::set<Tile> sums_;
  std::map<Tile, bool> needs_no_conversion_;
  std::deque<Tile> open_phis_;
  std::map<Tile, std::vector<Tile>> users_;
  std::set<Tile> from_sums_;
  std::vector<Tile> from_sums_in_order_;
};

}  // namespace kw::optimizer
