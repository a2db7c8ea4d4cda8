#include "checks/hang.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "checks/spin_probe.h"

namespace kw::emulator {
namespace {

using State = Wavefront::State;

// The read that a spinning wavefront most likely waits on.
const Watch* awaited(const Wavefront& wave) {
  const std::vector<Watch>& watches = wave.probe->watches();
  if (!wave.probe->is_stuck()) return nullptr;
  auto read =
      std::ranges::find_if(watches, [](const Watch& each) { return each.is_read && each.synchronises; });
  if (read == watches.end()) read = std::ranges::find_if(watches, &Watch::is_read);
  return read != watches.end() ? &*read : nullptr;
}

u64 spinning_lanes(const Wavefront& wave) {
  return awaited(wave) != nullptr ? awaited(wave)->active_lanes : wave.exec();
}

std::string place_of(const Watch& watch) {
  if (watch.allocation == nullptr) return fmt::format("byte {} of LDS", static_cast<u32>(watch.address));
  return fmt::format("byte {} of {}", watch.address - watch.allocation->base, describe(*watch.allocation));
}

Note describe_wait(const Wavefront& wave) {
  if (!wave.probe->is_stuck()) {
    return {fmt::format("wavefront {} waits at a barrier for {}", wave.index,
                        wave.state == State::at_barrier ? "the rest of its block" : "the rest of the grid"),
            site_of(wave)};
  }
  const u64 lanes = spinning_lanes(wave);
  const std::string who = fmt::format("{} of wavefront {}", lanes_text(lanes), wave.index);
  const char* s = std::has_single_bit(lanes) ? "s" : "";
  const Watch* watch = awaited(wave);
  if (watch == nullptr)
    return {fmt::format("{} stay{} in a loop that nothing can end", who, s), site_of(wave)};
  return {fmt::format("{} wait{} for {} to change from {:#x}", who, s, place_of(*watch),
                      read_as<u64>(watch->value.data())),
          {wave.block->dispatch().code, watch->offsets}};
}

// The best clue is a wavefront that spins while some of its own lanes are held back.
int interest(const Wavefront& wave) {
  if (!wave.probe->is_stuck()) return 0;
  const int held_back = std::popcount(wave.live_lanes & ~spinning_lanes(wave));
  return (awaited(wave) != nullptr ? 100 : 1) + (held_back == 0 ? 0 : static_cast<int>(kLanes) - held_back);
}

struct PassiveThreads {
  std::mutex mutex;
  std::multiset<long> ids;
};

PassiveThreads& passive() {
  static auto* threads = new PassiveThreads;
  return *threads;
}

long thread_id() {
  thread_local const long id = ::syscall(SYS_gettid);
  return id;
}

const Wavefront* most_telling(std::span<const Block* const> blocks) {
  const Wavefront* first = nullptr;
  for (const Block* block : blocks) {
    for (const auto& wave : block->wavefronts()) {
      if (wave->state != State::ended && (first == nullptr || interest(*wave) > interest(*first)))
        first = wave.get();
    }
  }
  return first;
}

}  // namespace

Note describe_wait(std::span<const Block* const> blocks) { return describe_wait(*most_telling(blocks)); }

std::optional<Note> describe_work(const Block& block) {
  for (const auto& wave : block.wavefronts()) {
    if (wave->state == State::running || wave->state == State::yielding)
      return Note{fmt::format("{} is still running", witness(*wave, std::nullopt).thread), site_of(*wave)};
  }
  return std::nullopt;
}

Finding explain_hang(std::span<const Block* const> blocks) {
  constexpr std::size_t kMostNotes = 6;
  const Wavefront* first = most_telling(blocks);
  const Note wait = describe_wait(*first);
  const Watch* watch = awaited(*first);
  Finding finding{Rule::hang, "the kernel can never end: " + wait.text,
                  witness(*first, watch != nullptr ? watch->lane : first_lane(first->exec()))};
  finding.witness.site = wait.site;
  if (const u64 held = first->live_lanes & ~spinning_lanes(*first); held != 0 && first->probe->is_stuck())
    finding.notes.push_back({fmt::format(
        "{} of the same wavefront cannot go on until that loop ends, since a wavefront runs in lock step",
        lanes_text(held))});
  for (const auto& wave : first->block->wavefronts()) {
    if (wave.get() != first && wave->state != State::ended && finding.notes.size() < kMostNotes)
      finding.notes.push_back(describe_wait(*wave));
  }
  if (blocks.size() > 1)
    finding.notes.push_back({fmt::format("{} blocks are on the GPU, and all of them wait", blocks.size())});
  if (const Dispatch& dispatch = first->block->dispatch();
      waits_on_outside(*first->block) && dispatch.blocks_begun < dispatch.block_count)
    finding.notes.push_back({fmt::format("{} more blocks cannot start until one of those ends",
                                         dispatch.block_count - dispatch.blocks_begun)});
  return finding;
}

bool waits_on_outside(const Block& block) {
  return std::ranges::any_of(block.wavefronts(), [](const auto& wave) {
    const auto is_global = [](const Watch& watch) {
      return watch.allocation != nullptr &&
             (watch.synchronises || watch.allocation->kind != Allocation::Kind::code);
    };
    return wave->state == State::at_grid_barrier ||
           (wave->state != State::ended && std::ranges::any_of(wave->probe->watches(), is_global));
  });
}

PassiveThread::PassiveThread() {
  const std::lock_guard lock(passive().mutex);
  passive().ids.insert(thread_id());
}

PassiveThread::~PassiveThread() {
  const std::lock_guard lock(passive().mutex);
  passive().ids.erase(passive().ids.find(thread_id()));
}

bool host_is_blocked() {
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    if (const std::lock_guard lock(passive().mutex);
        passive().ids.contains(std::stol(task.path().filename())))
      continue;
    // The file has a sleeping thread's system call and its arguments. A futex's fourth is its time limit.
    long call = -1;
    std::array<std::string, 4> arguments;
    std::ifstream(task.path() / "syscall") >> call >> arguments[0] >> arguments[1] >> arguments[2] >>
        arguments[3];
    if (call != SYS_futex || arguments[3] != "0x0") return false;
  }
  return !error;
}

}  // namespace kw::emulator
