#include "device/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "runtime/emulator_protocol.h"

namespace kw::emulator::journal {
namespace {

using namespace emulator_protocol;

struct State {
  const std::string folder = std::getenv(kFolderVariable) != nullptr ? std::getenv(kFolderVariable) : "";
  // Process numbers come round again in a long run of tests.
  const std::string process =
      fmt::format("{}-{:x}", ::getpid(), std::chrono::steady_clock::now().time_since_epoch().count());
  std::mutex mutex;
  std::set<std::string> announced;

  bool is_new(const std::string& id) {
    const std::lock_guard lock(mutex);
    return announced.insert(id).second;
  }
};

State& state() {
  static auto* the_state = new State;
  return *the_state;
}

// The file is opened each time, since the program is free to close descriptors that it does not know.
void append(std::string_view name, std::string_view text) {
  if (state().folder.empty()) return;
  const int file = ::open(fmt::format("{}/{}", state().folder, name).c_str(),
                          O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0 || ::write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    // A finding that is lost would read as a pass.
    std::perror("kernwright: the emulator cannot write its journal");
    ::_exit(2);
  }
  ::close(file);
}

void write_line(std::string_view tag, const std::vector<std::string>& fields) {
  std::string line(tag);
  for (std::string each : fields) {
    std::ranges::replace_if(each, [](char c) { return c == '\t' || c == '\n'; }, ' ');
    line += '\t' + each;
  }
  append(kJournalFile, line + '\n');
}

std::string id_of(const CodeObject& code) { return fmt::format("{}-{}", state().process, code.serial()); }

std::string id_of(const Dispatch& dispatch) {
  return fmt::format("{}-{:x}", id_of(*dispatch.code), dispatch.kernel->address - dispatch.code->base());
}

std::string text_of(const Site& site) {
  if (site.code == nullptr) return {};
  const std::string id = id_of(*site.code);
  if (state().is_new(id))
    append(id, {reinterpret_cast<const char*>(site.code->file().data()), site.code->file().size()});
  return fmt::format("{} {}", id, fmt::join(site.offsets, " "));
}

}  // namespace

void opened(const Chip& chip) { write_line(kOpened, {std::string(chip.product)}); }

void began(const Dispatch& dispatch) {
  if (dispatch.is_runtimes_own) return;
  const std::string id = id_of(dispatch);
  if (state().is_new(id)) write_line(kKernel, {id, dispatch.kernel->name});
  write_line(kBegan, {id});
}

void ended(const Dispatch& dispatch) {
  if (dispatch.is_runtimes_own) return;
  write_line(kEnded, {id_of(dispatch), fmt::to_string(dispatch.instructions.load()),
                      fmt::to_string(dispatch.matrix_instructions.load()),
                      fmt::to_string(dispatch.lds_instructions.load()), dispatch.is_repeat ? "1" : "0"});
}

void progress(const Dispatch& dispatch, double seconds, bool is_waiting) {
  if (dispatch.is_runtimes_own) return;
  write_line(kProgress, {id_of(dispatch), fmt::format("{:.0f}", seconds),
                         fmt::to_string(dispatch.blocks_ended.load()), fmt::to_string(dispatch.block_count),
                         fmt::to_string(dispatch.instructions.load()), is_waiting ? "1" : "0"});
}

void stands(const Dispatch& dispatch, const Note& note) {
  if (!dispatch.is_runtimes_own) write_line(kStands, {id_of(dispatch), note.text, text_of(note.site)});
}

void finding(const Finding& finding) {
  constexpr const char* kRules[] = {"out-of-bounds", "hang",        "race",        "unset-read",
                                    "trap",          "unsupported", "damaged-code"};
  std::vector<std::string> fields{fmt::format("emulate.{}", kRules[static_cast<u32>(finding.rule)]),
                                  finding.message, finding.witness.kernel, finding.witness.thread,
                                  text_of(finding.witness.site)};
  for (const Note& note : finding.notes) fields.insert(fields.end(), {note.text, text_of(note.site)});
  write_line(kFinding, fields);
}

}  // namespace kw::emulator::journal
