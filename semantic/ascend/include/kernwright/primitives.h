// What the stand-in headers can ask of the checker. Both sides include this file, so that the numbers agree.
// src/ascend/compiled/primitives.cc carries each call out.
#pragma once

#include <cstdint>

namespace kw_ {

// In the order of the checker's own enumerations.
enum Pipe : int { kS, kV, kM, kMte1, kMte2, kMte3, kFix, kAllPipes = 8 };
enum Memory : int { kNowhere, kGm, kUb, kL1, kL0a, kL0b, kL0c, kUnwatched };

// How an operand is used.
enum Use : int {
  kRead = 0,
  kWrite = 1,
  kAnyElement = 2,    // it need not start on its memory's boundary
  kSomewhere = 4,     // the bytes that are touched lie within those given, and within the buffer
  kAllOfIt = 8,       // every byte that is read reaches the result
  kElementwise = 16,  // an element that is written means something only if those that were read do
  kScratch = 32,      // what is written means nothing
};

// How an elementwise routine makes an element. A scalar stands in for a source that it lacks.
// clang-format off
enum Rule : int {
  kNoRule, kSame, kProgression, kConversion, kSum, kDifference, kProduct, kQuotient, kGreater, kLesser, kMagnitude,
  kFloor, kCeiling,
};
// clang-format on
// With the bits of an element, these give its type.
constexpr int kReal = 0x100;
constexpr int kUnsigned = 0x200;

// Who holds a buffer of a queue.
enum Holder : int { kNoQueue, kFree, kKernel, kQueue };

enum QueueFault : int { kNoFreeBuffer, kEmpty, kFull, kNotInitialised, kNotHeld, kFreedTwice, kPoolTooSmall };

// The key of a task type that holds for every tiling key, and of one that holds unless another is stated.
constexpr std::int64_t kEveryKey = -1;
constexpr std::int64_t kUnlessStated = -2;

enum TaskType : int { kVectorOnly, kCubeOnly, kOneVector, kTwoVectors };

extern "C" {
std::int64_t kw_block();
std::int64_t kw_blocks();
std::int64_t kw_sub_block();
std::int64_t kw_vector_cores();
bool kw_tiling_key_is(std::int64_t key);
void kw_task_type(std::int64_t key, int type);
void kw_launch(std::int64_t blocks);
// Fills `record` from the kernel's parameter `source`.
void kw_read_tiling(void* record, const void* source, std::int64_t bytes);

// The address 0 of a memory, or of a new buffer in it. `owner` gives the buffer its name.
char* kw_memory(int memory);
char* kw_buffer(const void* owner, int memory, std::int64_t address, std::int64_t bytes, int index);
std::int64_t kw_capacity(int memory);
// Whether an address is in the core's own memory, as that of a list is when the host code has made it.
bool kw_is_private(const void* address);
void kw_tensor(const void* start, int bits, std::int64_t elements);
void kw_hold(const void* buffer, int holder, int producer);
void kw_queue_fault(int fault, const void* queue, std::int64_t count);

// Starts an instruction, to which kw_touch adds operands. Lengths and strides are in bytes.
void kw_issue(int pipe, double scalar);
void kw_touch(const void* start, int use, int bits, std::int64_t length, std::int64_t stride,
              std::int64_t runs);
// The instruction in hand writes what `rule` makes of the operands that it reads.
void kw_formula(int rule, int type, int source_type, double scalar, double step);
void kw_whole_blocks(const void* start, int bits, std::int64_t elements);
// Integers came from GM into UB, so that the scalar unit will read the same numbers in both.
void kw_copied(const void* to, std::int64_t pitch, const void* from, std::int64_t length, std::int64_t stride,
               std::int64_t runs);
void kw_atomic(bool is_on);
void kw_unit_flag(bool is_on);

void kw_event(bool is_set, int from, int to, std::int64_t id);
void kw_barrier(int pipe);
void kw_flag(bool is_set, int mode, int pipe, std::int64_t id);
void kw_sync_all(bool is_vector_only);

// A number that depends on data, from `least` to `most`.
std::int64_t kw_datum(std::int64_t least, std::int64_t most);
// A routine that is not modelled may write this operand.
void kw_may_write(const void* start);
void kw_unmodelled(bool may_be_sync);
}

}  // namespace kw_
