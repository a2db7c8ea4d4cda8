// Says which lanes wait for what, once no block can go on.
#pragma once

#include <span>

#include "checks/findings.h"
#include "device/block.h"

namespace kw::emulator {

// Every block must be stuck.
Finding explain_hang(std::span<const Block* const> blocks);

// Where a launch stands that is not proved to hang: blocks that are all stuck, or one that runs on.
Note describe_wait(std::span<const Block* const> blocks);
std::optional<Note> describe_work(const Block& block);

// Whether anything outside the block could let it go on.
bool waits_on_outside(const Block& block);

// While one lives, its thread counts as blocked: it waits for the GPU, or is the emulator's own.
class PassiveThread {
 public:
  PassiveThread();
  PassiveThread(const PassiveThread&) = delete;
  PassiveThread& operator=(const PassiveThread&) = delete;
  ~PassiveThread();
};

// Whether every thread of the program waits for the GPU or for another thread, so that none will write a
// flag.
bool host_is_blocked();

}  // namespace kw::emulator
