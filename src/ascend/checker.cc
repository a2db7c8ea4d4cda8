#include "ascend/checker.h"

#include <fmt/core.h>

#include "ascend/compiled/interpreter.h"
#include "ascend/footprints.h"
#include "ascend/machine/dataflow.h"
#include "ascend/machine/machine.h"
#include "ascend/schedule/schedule.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"

namespace kw::ascend {
namespace {

// Blocks that meet are all held at once.
constexpr std::int64_t kMaxBlocksThatMeet = 1024;
constexpr std::size_t kMaxInstructionsHeld = 6'000'000;
constexpr std::size_t kMaxLaunches = 64;
constexpr std::uint64_t kStepsForABlock = 20;

// One launch of a kernel: from host code, or, in a file that has none for it, on its own.
struct Entry {
  const Procedure* function;
  std::size_t launch = 0;
};

std::vector<KernelCall> launches_of(Analysis& analysis, Terms& terms, const Procedure& function) {
  if (const auto& compiled = analysis.program.compiled) {
    const std::int64_t blocks =
        compiled->entries[&function - analysis.program.functions.data()].launch.blocks;
    return {{&function, blocks == bytecode::HostLaunch::kNotConstant ? Value{} : Value::of(blocks)}};
  }
  Path path(terms, {});
  CoreTrace unused;
  analysis.kernel = &function;
  std::vector<KernelCall> launches = Machine(analysis, terms, path, 0, kCube, unused).launches_of(function);
  if (!path.assumptions().empty())
    analysis.faults.skip("other ways to launch the kernel",
                         "the host code branches on a value that is not known",
                         path.assumptions()[0].site->place);
  return launches;
}

std::vector<Entry> entries_of(const TranslationUnit& program, const CheckOptions& options, Faults& faults) {
  std::vector<Entry> entries;
  std::set<const Procedure*> launched;
  Analysis analysis(program, options, faults);
  for (const Procedure& function : program.functions) {
    if (!function.launches) continue;
    Terms terms;
    const std::vector<KernelCall> launches = launches_of(analysis, terms, function);
    for (std::size_t i = 0; i < launches.size(); ++i) {
      entries.push_back({&function, i});
      launched.insert(launches[i].kernel);
    }
  }
  for (const Procedure& function : program.functions)
    if (function.is_kernel && !function.launches && !launched.contains(&function))
      entries.push_back({&function});
  return entries;
}

// What is not understood leaves only barriers, and work with no operands.
bool says_something(const CoreTrace& trace) {
  return !trace.accesses.empty() || std::ranges::any_of(trace.instructions, [](const Instruction& each) {
    return each.kind != Instruction::Kind::work && each.kind != Instruction::Kind::barrier;
  });
}

class KernelCheck {
 public:
  KernelCheck(const TranslationUnit& program, const CheckOptions& options, Faults& faults, Entry entry)
      : analysis_(program, options, faults), entry_(entry), search_(options.max_paths) {}

  KernelSummary run() {
    Terms terms;
    const std::optional<KernelCall> launch = prepare(terms);
    if (!launch)
      return {
          .name = entry_.function->name, .line = entry_.function->place.line, .target = &analysis_.target};
    const CheckOptions& options = analysis_.options;
    const Procedure& kernel = *launch->kernel;
    analysis_.blocks = options.blocks;
    if (!analysis_.blocks && launch->blocks.is_known_integer())
      analysis_.blocks = launch->blocks.scalar.constant;
    analysis_.pending = {options.pending.core_sync || kernel.pending.core_sync,
                         options.pending.cross_core_sync || kernel.pending.cross_core_sync};
    summary_ = {.name = kernel.name,
                .line = kernel.place.line,
                .target = &analysis_.target,
                .blocks = analysis_.blocks};

    while (!check_blocks()) {
      analysis_.follows_data = analysis_.wants_data;
      summary_.steps += analysis_.steps();
      analysis_.refund();
      search_ = PathSearch(options.max_paths);
      is_cut_short_ = false;
    }
    summary_.steps += analysis_.steps();
    list_what_is_unproved(*launch);
    summarise();
    return summary_;
  }

 private:
  std::optional<KernelCall> prepare(Terms& terms) {
    const std::vector<KernelCall> launches = launches_of(analysis_, terms, *entry_.function);
    if (entry_.launch >= launches.size()) {
      is_cut_short_ = true;
      return std::nullopt;
    }
    analysis_.kernel = launches[entry_.launch].kernel;
    return launches[entry_.launch];
  }

  // False if something was learnt that calls for starting again.
  bool check_blocks() {
    const std::int64_t count = std::max<std::int64_t>(analysis_.blocks.value_or(1), 0);
    const std::int64_t group = blocks_meet_ ? count : 1;
    BetweenBlocks between(analysis_);
    summary_.blocks_checked = 0;
    summary_.instructions = 0;
    for (std::int64_t first = 0; first < count && !is_cut_short_; first += group) {
      check_interrupt();
      search_.start_block();
      bool is_assumed = false;
      bool is_guessed = false;
      while (auto script = is_cut_short_ ? std::nullopt : search_.next()) {
        Terms terms;
        Path path(terms, std::move(*script));
        std::vector<BlockTrace> blocks = execute(terms, path, first, group);
        if (!blocks_meet_ && count > 1 && count <= kMaxBlocksThatMeet && meets_others(blocks)) {
          blocks_meet_ = true;
          analysis_.faults.end_path(path);
          return false;
        }
        examine(blocks, between);
        analysis_.faults.end_path(path);
        if (analysis_.wants_data != analysis_.follows_data) return false;
        if (!is_assumed) is_guessed = path.certainty(false) == Certainty::doubtful;
        search_.record(path);
        is_assumed |= !path.assumptions().empty();
      }
      between.end_block(search_.paths(), !is_assumed || (search_.unfinished() == nullptr && !is_cut_short_));
      // If a value was not followed, the one path that the kernel takes may be among those left out.
      analysis_.faults.end_block(is_guessed && search_.unfinished() != nullptr ? 0 : search_.paths());
      summary_.paths = std::max<std::uint64_t>(summary_.paths, search_.paths());
      is_assumed_ |= is_assumed;
      if (!is_cut_short_) summary_.blocks_checked += group;
    }
    if (between.missed_reads() && !is_cut_short_) return false;
    Terms terms;
    between.check({});
    analysis_.faults.end_path(Path(terms, {}));
    return analysis_.wants_data == analysis_.follows_data;
  }

  static bool meets_others(std::span<const BlockTrace> blocks) {
    return !blocks.empty() && std::ranges::any_of(blocks[0].cores, &CoreTrace::meets_other_blocks);
  }

  std::vector<BlockTrace> execute(Terms& terms, Path& path, std::int64_t first, std::int64_t count) {
    std::vector<BlockTrace> blocks(static_cast<std::size_t>(count));
    const std::optional<KernelCall> launch = prepare(terms);
    std::size_t held = 0;
    for (BlockTrace& block : blocks) {
      block.block = first++;
      analysis_.spend(kStepsForABlock);
      for (Core core = 0; core < kCores; ++core) {
        CoreTrace& trace = block.cores[core];
        trace.is_whole = launch && held < kMaxInstructionsHeld;
        if (trace.is_whole && analysis_.has_core(core)) {
          Machine machine(analysis_, terms, path, block.block, core, trace);
          analysis_.program.compiled ? Interpreter(machine, *launch->kernel).run() : machine.run(*launch);
        }
        held += trace.instructions.size();
        summary_.is_examined |= says_something(trace);
        is_cut_short_ |= !trace.is_whole && !trace.has_stopped;
      }
    }
    summary_.instructions += held;
    return blocks;
  }

  void examine(std::span<BlockTrace> blocks, BetweenBlocks& between) {
    if (analysis_.options.footprints)
      for (const BlockTrace& block : blocks) footprints_.add(analysis_, block);
    if (analysis_.options.footprints_only) return;
    if (!blocks_meet_ && meets_others(blocks) && analysis_.blocks != 1) {
      analysis_.faults.skip(
          "the barriers of the whole launch",
          fmt::format("they are followed for a known number of blocks, up to {}", kMaxBlocksThatMeet), {});
      blocks[0].cores[kCube].may_hide_sync = blocks[0].cores[1].may_hide_sync = true;
    }
    if (analysis_.follows_data)
      for (BlockTrace& block : blocks) follow_data(analysis_, block);
    const Meetings meetings = schedule(analysis_, blocks, between);
    between.end_path();
    if (!blocks_meet_ && !meets_others(blocks)) return;
    // What a meeting orders holds for this path only.
    between.end_block(1, true);
    between.check(meetings);
  }

  void list_what_is_unproved(const KernelCall& launch) {
    Faults& faults = analysis_.faults;
    const Place here = launch.kernel->place;
    std::vector<std::string> settings;
    for (const std::string& name : analysis_.unset) settings.push_back(fmt::format("--set {}=N", name));
    const bool is_compiled = analysis_.program.compiled != nullptr;
    const std::string advice =
        settings.empty() || is_compiled ? "" : fmt::format("; try `{}`", join(settings, " "));

    for (const Node* macro : analysis_.program.open_macros) {
      faults.skip(
          fmt::format("the code for other values of `{}`", macro->text),
          fmt::format("{} may define it, and was not found; give -I or -D", analysis_.program.missing_header),
          macro->place);
    }
    if (!analysis_.blocks) {
      faults.skip("every block but the first",
                  is_compiled ? "the number of blocks is not known; give `--blocks N`"
                  : launch.blocks.kind == Value::Kind::nothing
                      ? "the file does not launch the kernel; give `--blocks N`"
                      : "the number of blocks is not known" + advice,
                  here);
    } else if (*analysis_.blocks <= 0) {
      faults.skip("the whole kernel", fmt::format("it is launched with {} blocks", *analysis_.blocks), here);
    }
    if (is_cut_short_ || analysis_.is_overspent()) {
      faults.skip(
          fmt::format("the kernel from block {} on", summary_.blocks_checked),
          analysis_.is_spent()
              ? fmt::format("the budget of {} steps is spent; raise `--max-steps`, or check a smaller shape",
                            format_count(analysis_.options.max_steps))
              : "one block does more than can be held; check a smaller shape",
          here);
    }
    if (const Node* branch = search_.unfinished()) {
      faults.skip("some of the paths that data can choose",
                  fmt::format("a block has more than the budget of {}; raise `--max-paths`, or fix the data "
                              "with `--set TENSOR=V0,V1,…`{}",
                              analysis_.options.max_paths, advice),
                  branch->place);
    }
    if (analysis_.pending.core_sync)
      faults.skip("races within a core",
                  "the compiler has yet to add its events and barriers; check the final TIR or the C++",
                  here);
    if (analysis_.pending.cross_core_sync)
      faults.skip("races between Cube and Vector",
                  "the compiler has yet to split the kernel and add its flags", here);
    list_unproved_buffers(here, advice);
    if (is_compiled && !summary_.is_examined && !faults.is_incomplete() && !faults.has_findings())
      faults.skip("the whole kernel",
                  "it does nothing with these values and macros; one such as ORIG_DTYPE_X may need -D", here);
    if (is_compiled && !settings.empty() && faults.is_incomplete())
      faults.skip("what depends on a parameter that has no value",
                  fmt::format("give `{}`", join(settings, " ")), here);
  }

  void list_unproved_buffers(Place here, std::string_view advice) {
    Faults& faults = analysis_.faults;
    std::vector<std::string> unsized;
    std::map<Memory, std::int64_t> unplaced;
    bool is_blurred = false;
    for (BufferId id = 0; id < analysis_.buffer_count(); ++id) {
      const Buffer& buffer = analysis_.buffer(id);
      is_blurred |= buffer.is_blurred && buffer.memory == Memory::gm;
      if (buffer.name.empty() || buffer.memory == Memory::local) continue;
      if (buffer.memory != Memory::gm) {
        if (buffer.space == id)
          unplaced[buffer.memory] = limited(unplaced[buffer.memory] + buffer.bytes.value_or(kHuge));
        continue;
      }
      if (!buffer.bytes && (buffer.bytes_reached > buffer.bytes_declared || buffer.is_blurred))
        unsized.push_back(buffer.name);
      if (buffer.steers && buffer.is_written && is_assumed_)
        faults.skip(fmt::format("branches on `{}`", buffer.name),
                    "the kernel writes it too, and each element was taken to keep one value", buffer.place);
    }
    if (!unsized.empty()) {
      faults.skip(
          fmt::format("the end of `{}`", join(unsized, "`, `")),
          analysis_.program.dialect == Dialect::tir ? fmt::format("the shape is symbolic{}", advice)
          : analysis_.program.compiled
              ? "`SetGlobalBuffer` gives no size that covers what is used; give `--size NAME=ELEMENTS`"
              : "the C++ does not hold the sizes of tensors; give `--tir FILE` or `--size NAME=ELEMENTS`",
          here);
    }
    if (is_blurred && !advice.empty() && analysis_.blocks && search_.unfinished() == nullptr)
      faults.skip("some addresses in GM",
                  fmt::format("they may depend on a parameter that has no value{}", advice), here);
    for (const auto& [memory, bytes] : unplaced) {
      if (bytes > analysis_.capacity(memory) && !analysis_.program.compiled)
        faults.skip(fmt::format("the capacity of {}", to_string(memory)),
                    "its buffers have no addresses yet, and fit only if some of them share memory", here);
    }
  }

  void summarise() {
    for (BufferId id = 0; id < analysis_.buffer_count(); ++id) {
      const Buffer& buffer = analysis_.buffer(id);
      if (buffer.memory != Memory::gm || buffer.name.empty() || buffer.is_record) continue;
      if (buffer.steers && !buffer.is_written) summary_.steering.push_back(buffer.name);
      const auto elements = [&](std::int64_t bytes) {
        return ceiling_quotient(limited_product(bytes, 8), buffer.element_bits);
      };
      TensorUse use{.name = buffer.name,
                    .elements_reached = elements(buffer.bytes_reached),
                    .bytes_reached = buffer.bytes_reached,
                    .is_used = buffer.bytes_reached > 0 || buffer.is_blurred,
                    .is_written = buffer.is_written,
                    .is_read_by_scalar = buffer.is_read_by_scalar};
      if (buffer.bytes) use.elements = elements(*buffer.bytes);
      use.exact = analysis_.options.footprints && footprints_.fill(analysis_, id, use) &&
                  !buffer.is_blurred && !is_assumed_ && !analysis_.faults.has_skipped_sites() &&
                  summary_.blocks_checked == analysis_.blocks;
      summary_.tensors.push_back(std::move(use));
    }
    for (const Memory memory : {Memory::ub, Memory::l1, Memory::l0a, Memory::l0b, Memory::l0c}) {
      if (const std::int64_t used = analysis_.bytes_used.at(static_cast<std::size_t>(memory)); used > 0)
        summary_.memories.push_back({to_string(memory), used, analysis_.capacity(memory)});
    }
    summary_.unset.assign(analysis_.unset.begin(), analysis_.unset.end());
    summary_.parameters.assign(analysis_.known_names.begin(), analysis_.known_names.end());
  }

  Analysis analysis_;
  Entry entry_;
  PathSearch search_;
  Footprints footprints_;
  KernelSummary summary_;
  bool blocks_meet_ = false;
  bool is_assumed_ = false;
  bool is_cut_short_ = false;
};

}  // namespace

CheckResult check_kernels(std::string_view text, const std::string& file, const CheckOptions& options) {
  const TranslationUnit program =
      is_handwritten(text) ? compile_kernels(text, file, options) : parse(text, file, options);
  CheckResult result{.dialect = program.dialect};
  Faults of_file(program);
  std::vector<Entry> entries = entries_of(program, options, of_file);
  if (entries.empty() || entries.size() > kMaxLaunches) {
    entries.resize(std::min(entries.size(), kMaxLaunches));
    result.skipped.push_back(
        {"some launches",
         fmt::format("only the first {} that host code makes are followed", kMaxLaunches),
         {file}});
  }
  // The budget is the file's, so that many kernels cannot multiply it.
  CheckOptions shared = options;
  shared.max_steps = std::max<std::uint64_t>(options.max_steps / std::max<std::size_t>(entries.size(), 1), 1);
  for (const Entry& entry : entries) {
    Faults faults(program);
    KernelSummary kernel = KernelCheck(program, shared, faults, entry).run();
    const std::size_t findings = result.findings.size();
    const std::size_t skipped = result.skipped.size();
    if (!kernel.blocks && kernel.blocks_checked == 0)
      faults.skip("the whole kernel", "the budget was spent before it started", entry.function->place);
    faults.move_to(result.findings, result.skipped, kernel.name);
    kernel.file = program.files[entry.function->place.file].name;
    for (const Finding& finding : std::span(result.findings).subspan(findings))
      kernel.rules.insert(finding.rule);
    kernel.faulty = result.findings.size() > findings;
    kernel.complete = result.skipped.size() == skipped;
    result.kernels.push_back(std::move(kernel));
  }
  return result;
}

NamedIntegers tensor_sizes_in_tir(std::string_view text, const std::string& file,
                                  const NamedIntegers& values) {
  // Tensors are declared before the kernel does anything.
  const CheckOptions options{
      .values = values, .blocks = 1, .footprints_only = true, .max_steps = 20'000, .max_paths = 1};
  NamedIntegers sizes;
  for (const KernelSummary& kernel : check_kernels(text, file, options).kernels)
    for (const TensorUse& tensor : kernel.tensors)
      if (tensor.elements) sizes[tensor.name] = *tensor.elements;
  // TVM's printer keeps these names for its own modules, and the C++ does not.
  for (const std::string name : {"I", "R", "T"})
    if (const auto renamed = sizes.find(name + "_1"); renamed != sizes.end())
      sizes.emplace(name, renamed->second);
  return sizes;
}

}  // namespace kw::ascend
