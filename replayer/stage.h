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
  struct Binding {  // of one of the module's variables
    Range range;
    std::optional<std::uint64_t> offset;  // of the captured variable of its name, in a plane
    bool is_written = false;              // by the captured launch
    bool takes_captured_value = false;
    std::vector<std::uint8_t> initial;
  };

  std::shared_ptr<void> module;
  Handle function = nullptr;
  captures::Shape shape;
  std::vector<Binding> variables;
  Moves moves;
};

class Stage {
 public:
  Stage(const Gpu& gpu, const Moves& moves, const captures::Capture& capture, std::size_t index,
        const std::vector<captures::TypeChoice>& types);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  const captures::SavedLaunch& launch() const { return launch_; }
  // Its `before` has the outputs poisoned.
  const captures::Memory& memory() const { return memory_; }
  const std::vector<captures::Buffer>& buffers() const { return buffers_; }
  // Even with poisoned outputs, so its results prove nothing.
  bool changes_nothing() const { return changes_nothing_; }
  const std::string& cubin() const { return cubin_; }

  // Nothing if the code is for another kind of GPU.
  std::optional<Player> load(const std::string& image, const std::string& symbol,
                             const captures::Shape& shape) const;

  void set_memory(const Player& player, const Plane& start) const;
  // Undoes a launch, once set_memory has put the captured inputs there.
  void rewind(const Player& player);
  void launch(const Player& player) const { launch(player, launch_.arguments); }
  void launch(const Player& player, std::vector<std::string> arguments) const;
  void read_memory(const Player& player, const Plane& end) const;
  // A write to memory that was not saved, since set_memory.
  std::optional<captures::Difference> find_stray_write() const;

 private:
  void mark_constants_as_read() const;
  void plan_guards();
  bool plan_page(Range page, std::uint64_t offset);
  void plan_rewinding();
  Player::Binding bind(Range range, const std::string& symbol, Moves& moves) const;
  void set_variable(const Player& player, const Player::Binding& variable, const Plane& start) const;
  Range on_gpu(Range range) const { return {moved(moves_, range.address), range.size}; }

  const Gpu& gpu_;
  const Moves& moves_;
  const captures::SavedLaunch& launch_;
  std::string cubin_;
  captures::Memory memory_;
  captures::PageIndex index_;
  std::vector<captures::Buffer> buffers_;
  bool changes_nothing_ = false;
  std::vector<Range> mapped_;
  std::vector<Range> guards_;
  std::vector<Range> outputs_;  // to rewind by poisoning them
  std::vector<Range> updated_;  // to rewind by a copy
  Plane with_moved_pointers_;
  std::shared_ptr<void> pinned_;
};

}  // namespace kw::replayer
