// One launch, set up on the GPU so that any kernel can be run in its place.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "addresses.h"
#include "captures/kwcap.h"

namespace kw::replayer {

using captures::Plane;

// Code that is loaded, and a shape to launch it in.
struct Player {
  struct Variable {
    Range range;
    std::optional<std::uint64_t> offset;  // of the captured variable of its name, in a plane
    bool is_written = false;              // by the captured launch
    bool takes_captured_value = false;
    std::vector<std::uint8_t> initial;
  };

  std::shared_ptr<void> module;
  Handle function = nullptr;
  captures::Shape shape;
  std::vector<Variable> variables;
  Moves moves;
  std::vector<std::string> arguments;
};

class Stage {
 public:
  Stage(const Gpu& gpu, const Moves& moves, const captures::Capture& capture, std::size_t index,
        const std::vector<captures::TypeChoice>& types);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  const captures::Launch& launch() const { return launch_; }
  // Its `before` has the outputs poisoned.
  const captures::Memory& memory() const { return memory_; }
  const std::vector<captures::Buffer>& buffers() const { return buffers_; }
  const std::string& cubin() const { return cubin_; }

  // Nothing if the code is for another kind of GPU.
  std::optional<Player> load(const std::string& image, const std::string& symbol,
                             const captures::Shape& shape) const;

  void set_memory(const Player& player, const Plane& start) const;
  // Undoes a launch without leaving the GPU, once set_memory has put the captured inputs there.
  void rewind(const Player& player);
  void launch(Player& player) const;
  void read_memory(const Player& player, const Plane& end) const;
  // A write to memory that was not saved, since set_memory.
  std::optional<captures::Difference> find_stray_write() const;

 private:
  void plan_guards();
  void plan_rewinding();
  Player::Variable bind(Range range, const std::string& symbol, Moves& moves) const;
  void set_variable(const Player& player, const Player::Variable& variable, const Plane& start) const;
  Range on_gpu(Range range) const { return {moved(moves_, range.address), range.size}; }

  const Gpu& gpu_;
  const Moves& moves_;
  const captures::Launch& launch_;
  std::string cubin_;
  captures::Memory memory_;
  captures::PageIndex index_;
  std::vector<captures::Buffer> buffers_;
  std::vector<Range> mapped_;
  std::vector<Range> guards_;
  std::vector<Range> outputs_;  // to rewind by poisoning them
  std::vector<Range> updated_;  // to rewind from `spare_`
  std::uint64_t spare_ = 0;
};

}  // namespace kw::replayer
