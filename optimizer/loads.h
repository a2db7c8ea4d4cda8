// Loading a tile straight into MFMA's layout.
//
// A lane needs the address that another lane would have used. Asking for it in every round would cost as much
// as asking for the data. But an address is a sum, such as `tile + 2560 * stage + 80 * (lane % 16) + 32`.
// Most terms are the same in all lanes, and the rest seldom change in the loop. Only that rest is fetched,
// ahead of the loop. An index of type int, as in `a[row * n + k]`, is such a sum of its own, since it may
// wrap.
#pragma once

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "lanes.h"
#include "wavefronts.h"
#include "words.h"

namespace kw::optimizer {

class Loads {
 public:
  Loads(const Wavefronts& wavefronts, const Lanes& lanes, const Words& words,
        llvm::ScalarEvolution& evolution)
      : wavefronts_(wavefronts),
        lanes_(lanes),
        words_(words),
        evolution_(evolution),
        expander_(evolution, "tile", false) {}

  // Whether the sources are all read from memory that every lane sees, and could all be read at one place.
  bool can_merge(const Sources& sources);
  // Whether the lanes keep their distances from round to round. If not, to fetch addresses costs more than
  // data.
  bool has_steady_addresses(const Sources& sources);
  Twin merge(const Sources& sources, Order order);
  // The same for a store: where the twin of two words goes, if they were to go through these pointers.
  std::optional<Twin> twin_of_pointers(llvm::Value* first, llvm::Value* second, llvm::Instruction* at);

  // Lets go of the instructions that it made, so that the unused ones may be removed.
  void finish() { expander_.clear(); }

 private:
  // `offset` bytes from `base`, or from zero if there is none.
  struct Address {
    llvm::Value* base = nullptr;
    const llvm::SCEV* offset = nullptr;
    unsigned space = 0;
  };
  // A term of an offset that widens a narrower sum, and multiplies it by a constant.
  struct Index {
    const llvm::SCEV* sum = nullptr;
    const llvm::SCEV* scale = nullptr;
    bool is_signed = false;
  };
  struct Terms {
    const llvm::SCEV* uniform;
    const llvm::SCEV* divergent;
  };

  [[nodiscard]] llvm::Instruction* last_of(const Sources& sources) const;
  Address address_of(llvm::Value* source);
  Address address_of(llvm::Value* pointer, unsigned bytes_past);
  // Takes the index that changes in the loop out of each address. None unless all have one of the same scale.
  std::optional<std::array<Index, 4>> take_indices(std::array<Address, 4>& addresses, const llvm::Loop* loop);
  llvm::Value* own_index(const std::array<Index, 4>& indices, llvm::Value* holder, llvm::Instruction* user);
  Twin pointers(std::array<Address, 4> addresses, Order order, bool is_row, llvm::Instruction* at);
  [[nodiscard]] bool is_uniform(const llvm::SCEV* term) const;
  // Whether it is a ds_bpermute among all 64 lanes.
  bool is_whole_read(llvm::Value* read, llvm::Value*& holder, llvm::Value*& asked);
  Terms split(const llvm::SCEV* sum, llvm::Type* type);
  llvm::Value* fetch(llvm::Value* holder, const llvm::SCEV* value, llvm::Instruction* user);
  const llvm::SCEV* fetch_through(std::array<Terms, 4>& terms, llvm::Value* holder, llvm::Instruction* user);
  llvm::Value* own_offset(std::array<Terms, 4> terms, llvm::Value* holder, llvm::Value* in_row,
                          llvm::Instruction* user);

  // What `make` gave for this key before, if that is at hand.
  llvm::Value* once(std::vector<const void*> key, llvm::Instruction* at,
                    llvm::function_ref<llvm::Value*(llvm::IRBuilder<>&)> make);

  const Wavefronts& wavefronts_;
  const Lanes& lanes_;
  const Words& words_;
  llvm::ScalarEvolution& evolution_;
  llvm::SCEVExpander expander_;
  std::map<std::vector<const void*>, std::vector<llvm::Value*>> made_;
};

// Whether it only keeps the compiler from reordering a wavefront's accesses.
bool is_wavefront_barrier(const llvm::Instruction& instruction);

}  // namespace kw::optimizer
