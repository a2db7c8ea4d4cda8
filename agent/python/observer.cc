// PyTorch's C++ interface changes, and we are built without its headers. So only exported functions of plain
// types are called, and the one field that is read is first found by watching its values.
#include "python/observer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/library.h"

namespace kw::agent::python::observer {
namespace {

struct RecordFunction;
struct ObserverContext {};

// As at::RecordFunctionCallback has been since PyTorch 2.0.
struct RecordFunctionCallback {
  std::unique_ptr<ObserverContext> (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, ObserverContext*);
  double sampling_probability = 1;
  std::array<bool, 10> scopes{true, true};  // operators, and backward functions
  bool needs_inputs = true;
  bool needs_outputs = false;
  bool needs_ids = false;
};

// Of the C++ runtime, by the Itanium ABI.
struct ExceptionGlobals {
  void* caught;
  unsigned uncaught;
};

struct Torch {
  std::uint64_t (*add_callback)(RecordFunctionCallback) = nullptr;
  void (*disable_callback)(std::uint64_t) = nullptr;
  void (*enable_callback)(std::uint64_t) = nullptr;
  const char* (*name_of)(const RecordFunction*) = nullptr;
  std::vector<std::vector<std::int64_t>> (*input_sizes)(const RecordFunction&, bool) = nullptr;
  std::uint64_t (*next_node)() = nullptr;
  ExceptionGlobals* (*exception_globals)() = nullptr;

  bool load(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    const auto find = [&]<class Pointer>(Pointer& function, const char* symbol) {
      function = reinterpret_cast<Pointer>(dlsym(library, symbol));
      return function != nullptr;
    };
    return library != nullptr &&
           find(add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") &&
           find(disable_callback, "_ZN2at15disableCallbackEm") &&
           find(enable_callback, "_ZN2at16reenableCallbackEm") &&
           find(name_of, "_ZNK2at14RecordFunction4nameEv") &&
           find(input_sizes, "_ZN5torch8profiler4impl10inputSizesERKN2at14RecordFunctionEb") &&
           find(next_node, "_ZN2at15sequence_number4peekEv") && find(exception_globals, "__cxa_get_globals");
  }
} torch;

// Operators still run while their thread ends, so what a thread keeps needs no destructor.
struct ShortText {
  std::array<char, 120> letters{};
  std::size_t size = 0;

  void assign(std::string_view text) { size = text.copy(letters.data(), letters.size()); }
  std::string_view view() const { return {letters.data(), size}; }
};

// Autograd numbers its nodes, and a backward function's record holds that of the node that it runs.
class NodeField {
 public:
  // An operator's record holds the next node's number, or -1.
  void learn_from(const RecordFunction& record, std::uint64_t next_node) {
    for (std::size_t word = kFirstWord; word < kLastWord; ++word) {
      const std::uint64_t value = word_of(record, word);
      if (value != next_node && value != UINT64_MAX) ruled_out_ |= std::uint64_t{1} << word;
      if (value == next_node && next_node != 0) matched_ |= std::uint64_t{1} << word;
    }
  }

  std::optional<std::uint64_t> read(const RecordFunction& record) const {
    const std::uint64_t words = matched_ & ~ruled_out_;
    return std::has_single_bit(words) ? std::optional(word_of(record, std::countr_zero(words)))
                                      : std::nullopt;
  }

 private:
  static constexpr std::size_t kFirstWord = 20;
  static constexpr std::size_t kLastWord = 30;

  static std::uint64_t word_of(const RecordFunction& record, std::size_t word) {
    std::uint64_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(&record) + word * sizeof value, sizeof value);
    return value;
  }

  std::uint64_t matched_ = 0;
  std::uint64_t ruled_out_ = 0;
};

struct Outermost {
  const RecordFunction* record = nullptr;
  ShortText name;
  ShortText shapes;
  bool is_backward = false;
  std::uint64_t first_node = 0;     // that a forward one may make
  std::uint64_t forward_stack = 0;  // of a backward one
};
thread_local Outermost outermost;

struct ForwardOperator {
  std::uint64_t node = UINT64_MAX;
  std::uint64_t stack = 0;
  ShortText shapes;
};

struct Observations {
  std::mutex mutex;
  NodeField node_field;
  std::vector<ForwardOperator> forward;  // by node, round and round
  // Each thread numbers its own nodes, and a backward function does not say whose it runs.
  const Outermost* forward_thread = nullptr;
  bool has_several_forward_threads = false;

  bool is_unavailable = false;
  std::uint64_t callback = 0;
  std::uint64_t (*own_stack)() = nullptr;
  std::atomic<bool> is_on = false;
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<std::uint64_t> calls_in_spells = 0;
  std::atomic<std::uint64_t> end_of_spell = 0;
};

Observations& seen() {
  static auto* const instance = new Observations;
  return *instance;
}

std::string shapes_of(const RecordFunction& record) {
  constexpr int kMostTensors = 4;
  std::string text;
  int tensors = 0;
  try {
    for (const std::vector<std::int64_t>& sizes : torch.input_sizes(record, true)) {
      if (sizes.empty()) continue;
      text += text.empty() ? "(" : ", ";
      if (++tensors > kMostTensors) return text + "...)";
      for (const std::int64_t& size : sizes)
        text += (&size == sizes.data() ? "" : "x") + std::to_string(size);
    }
  } catch (...) {
    // Nested and symbolic tensors have no sizes. PyTorch's C++ runtime threw, and it is ours that has caught.
    --torch.exception_globals()->uncaught;
    return "";
  }
  return text.empty() ? text : text + ")";
}

void find_forward_operator(const RecordFunction& backward) {
  const std::lock_guard lock(seen().mutex);
  const std::optional<std::uint64_t> node = seen().node_field.read(backward);
  if (!node || seen().has_several_forward_threads) return;
  const ForwardOperator& maker = seen().forward[*node % seen().forward.size()];
  if (maker.node != *node) return;
  outermost.forward_stack = maker.stack;
  outermost.shapes = maker.shapes;
}

std::unique_ptr<ObserverContext> on_start(const RecordFunction& record) {
  constexpr std::string_view kEngine = "autograd::engine::evaluate_function: ";
  Outermost& own = outermost;
  if (!seen().is_on || (own.record != nullptr && (!own.is_backward || own.forward_stack != 0)))
    return nullptr;
  const std::string_view name = torch.name_of(&record);
  if (own.record != nullptr) {
    if (name == own.name.view()) find_forward_operator(record);
  } else if (name.starts_with(kEngine)) {
    own = {.record = &record, .is_backward = true};
    own.name.assign(name.substr(kEngine.size()));
  } else if (name.find("::") != std::string_view::npos) {  // the others are regions, such as a compiled one
    own = {.record = &record, .first_node = torch.next_node()};
    own.name.assign(name);
    own.shapes.assign(shapes_of(record));
    const std::lock_guard lock(seen().mutex);
    seen().node_field.learn_from(record, own.first_node);
  }
  return nullptr;
}

void on_end(const RecordFunction& record, ObserverContext* /*unused*/) {
  Outermost& own = outermost;
  if (own.record != &record) return;
  own.record = nullptr;
  if (!seen().is_on || own.is_backward || torch.next_node() == own.first_node) return;
  const std::uint64_t stack = seen().own_stack();
  const std::lock_guard lock(seen().mutex);
  if (seen().forward_thread == nullptr) seen().forward_thread = &own;
  if (seen().forward_thread != &own) seen().has_several_forward_threads = true;
  for (std::uint64_t node = own.first_node; node < torch.next_node(); ++node)
    seen().forward[node % seen().forward.size()] = {node, stack, own.shapes};
}

bool install(std::uint64_t (*own_stack)()) {
  const std::string path = loaded_object("libtorch_cpu.so");
  if (path.empty()) return false;
  seen().is_unavailable = !torch.load(path);
  if (seen().is_unavailable) return false;
  // Our copy of the unwinder must have run once, before it can catch for another.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
  pthread_atfork(nullptr, nullptr, [] { seen().is_on = false; });  // our locks may be held in a child
  seen().own_stack = own_stack;
  seen().callback = torch.add_callback({on_start, on_end});
  return true;
}

void end_spell() {
  if (seen().is_on.exchange(false)) torch.disable_callback(seen().callback);
}

}  // namespace

bool extend_spell(std::uint64_t calls, std::uint64_t (*own_stack)()) {
  constexpr std::uint64_t kCallsAtOnce = 20'000;
  constexpr std::uint64_t kOneCallIn = 50;
  constexpr std::size_t kMostNodes = 1 << 14;
  const std::lock_guard lock(seen().mutex);
  const std::uint64_t allowed = kCallsAtOnce + seen().calls / kOneCallIn;
  if (seen().is_unavailable || seen().calls_in_spells + calls > allowed) return false;
  if (seen().callback == 0 && !install(own_stack)) return false;
  seen().forward.resize(kMostNodes);
  seen().end_of_spell = std::max<std::uint64_t>(seen().end_of_spell, seen().calls + calls);
  if (!seen().is_on.exchange(true)) torch.enable_callback(seen().callback);
  return true;
}

void count_call() {
  const std::uint64_t calls = ++seen().calls;
  if (!seen().is_on) return;
  ++seen().calls_in_spells;
  if (calls < seen().end_of_spell) return;
  const std::lock_guard lock(seen().mutex);
  end_spell();
}

void stop() {
  const std::lock_guard lock(seen().mutex);
  end_spell();
  // The stacks' numbers are those of this recording.
  std::ranges::fill(seen().forward, ForwardOperator{});
  seen().calls = seen().calls_in_spells = seen().end_of_spell = 0;
}

std::optional<RunningOperator> running_operator() {
  const Outermost& own = outermost;
  if (own.record == nullptr) return std::nullopt;
  const bool has_no_forward = own.name.view().ends_with("AccumulateGrad");
  return RunningOperator{own.name.view(), own.shapes.view(), own.forward_stack,
                         own.is_backward && own.forward_stack == 0 && !has_no_forward};
}

}  // namespace kw::agent::python::observer
