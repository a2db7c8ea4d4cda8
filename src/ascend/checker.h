// Decides from its code whether an Ascend kernel can hang, race or overrun.
//
//   front/           reads TileLang's TIR, and through clang its C++, into one small tree (syntax.h)
//   compiled/        has clang compile hand-written code instead, and runs the bytecode
//   machine          runs each core's scalar control flow and lists what it issues (trace.h), taking
//                    what each routine does from the table in operations/
//   terms, path      stand for values that depend on data, and choose a way at each branch on one
//   schedule         orders the instructions of a block, as vector clocks over the pipes
//   hazards          finds accesses that overlap and are not ordered; between_blocks does so for GM
//   faults, *_words  keep one finding for each fault, and explain it
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"
#include "model/target.h"

namespace kw::ascend {

enum class Dialect : std::uint8_t {
  ascendc,  // TileLang-Ascend's two back ends
  pto,
  tir,    // its printed TIR, after any pass
  c_api,  // mainline TileLang's output for the Ascend 950
};

std::string_view to_string(Dialect dialect);
std::optional<Dialect> detect_dialect(std::string_view text);

// The compiler passes that have yet to run on this TIR. What they would add is taken as right, and
// the report says so under `skipped`.
struct PendingPasses {
  bool core_sync = false;        // AscendSyncInsert: events and barriers within a core
  bool cross_core_sync = false;  // CombineCV: flags between the cores of a block
};

using NamedIntegers = std::map<std::string, std::int64_t, std::less<>>;

using Compilations = std::map<std::string, std::string>;  // clang's answers, by what was asked

struct CheckOptions {
  const Target* target = nullptr;  // null: the 950 if the code is for it, and otherwise A2/A3
  NamedIntegers sizes;             // of tensors in GM, in elements
  NamedIntegers values;            // of symbolic dimensions and scalar parameters
  // The contents of small tensors that steer control flow, such as sequence lengths.
  std::map<std::string, std::vector<std::int64_t>, std::less<>> contents;
  std::optional<std::int64_t> blocks;  // overrides the launch, and stands in where there is none
  bool compiler_sync = true;           // bisheng's --cce-auto-sync, which is on by default
  PendingPasses pending;
  bool pending_is_known =
      false;                // the caller has seen the switches, so early TIR gets no benefit of the doubt
  bool footprints = false;  // fill in TensorUse::read and TensorUse::written
  bool footprints_only = false;  // and look for no hang or race, which is quicker

  std::vector<std::string> compiler_flags;  // -I and -D

  // For hand-written code.
  std::string kernel;  // the one to check; with template arguments, it is instantiated
  std::map<std::string, double, std::less<>> reals;  // `values` that are not whole
  // What the host tiling has said about the parameters.
  NamedIntegers bytes;                                      // of tensors
  std::map<std::string, std::string, std::less<>> records;  // the bytes of tiling records
  std::map<std::string, std::string, std::less<>> images;   // what the host has written into tensors
  std::map<std::string, std::vector<std::int64_t>, std::less<>> lists;  // the shape of each list's one tensor
  std::set<std::string, std::less<>> absent;                            // optional tensors that are null
  // If it is set, clang's answers are kept here, for further checks of the same file on the same thread.
  std::shared_ptr<Compilations> compilations;

  std::uint64_t max_steps = 200'000'000;  // statements executed, over all cores, blocks and paths
  std::uint32_t max_paths = 64;           // for each block, where control flow depends on data
};

// Elements [begin, end).
struct ElementRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const ElementRange&) const = default;
};

struct TensorUse {
  std::string name;
  std::optional<std::int64_t> elements;  // its size, if known
  std::int64_t elements_reached = 0;     // one past the last element that the kernel touches
  std::int64_t bytes_reached = 0;
  bool is_used = false;  // even if it is not known where
  bool is_written = false;
  bool is_read_by_scalar = false;
  // Sorted and merged, so that two forms of one kernel can be compared.
  std::vector<ElementRange> read;
  std::vector<ElementRange> written;
  bool exact = false;  // those two are the whole truth, whatever the data
};

struct MemoryUse {
  std::string_view name;  // "UB", "L1", "L0A", "L0B", "L0C"
  std::int64_t bytes = 0;
  std::int64_t capacity_bytes = 0;
};

struct KernelSummary {
  std::string name;
  std::string file;
  std::uint32_t line = 0;
  const Target* target = nullptr;
  std::optional<std::int64_t> blocks;
  std::int64_t blocks_checked = 0;
  std::uint64_t instructions = 0;  // executed, over all cores, blocks and paths
  std::uint64_t steps = 0;         // of the budget
  std::uint64_t paths = 0;         // the most that any block needed
  bool faulty = false;             // it has a finding
  bool complete = false;           // nothing of it was skipped
  bool is_examined = false;        // at least one of its accesses, events or flags was understood
  std::set<std::string> rules;     // of its findings
  std::vector<TensorUse> tensors;
  std::vector<MemoryUse> memories;
  std::vector<std::string> unset;       // parameters that were given no value
  std::vector<std::string> parameters;  // in hand-written code, every name that takes a value
  std::vector<std::string> steering;    // tensors that the scalar unit reads, and that nothing writes
};

struct CheckResult {
  Dialect dialect = Dialect::ascendc;
  std::vector<KernelSummary> kernels;
  std::vector<Finding> findings;  // one for each fault, however often it happens
  std::vector<Skipped> skipped;   // with anything here, the absence of findings proves nothing
};

// Checks every kernel in `text`, which is UTF-8. `file` is only for locations. Throws an Error, with
// the line and column, if the text is in none of the dialects or does not parse. Every dialect but
// TIR needs clang, and the Error says how to get it.
CheckResult check_kernels(std::string_view text, const std::string& file, const CheckOptions& options);

// The tensor sizes that a printed TIR function declares, for checking the C++ made from it.
// Symbolic dimensions are taken from `values`; a tensor with an unknown one is left out.
NamedIntegers tensor_sizes_in_tir(std::string_view text, const std::string& file,
                                  const NamedIntegers& values);

}  // namespace kw::ascend
