#include "commands/port/speed/costs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/demangle.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/port/job.h"
#include "commands/port/speed/hot_loops.h"
#include "performance/occupancy.h"
#include "runtime/rocm.h"

namespace kw::port {
namespace {

constexpr Cause kScratch{"scratch", "use scratch memory",
                         "State the block size in __launch_bounds__, and index local arrays only by "
                         "constants: unroll the loops over them."};
constexpr Cause kLayout{"fragment-layout", "move fragments between NVIDIA's lanes and MFMA's",
                        "Build with the compiler of `kernwright setup`, whose pass keeps fragments in MFMA's "
                        "layout. It needs a loop "
                        "in which both warps of a wavefront take the same branches."};
constexpr Cause kWmmaLayout{
    "fragment-layout", "move fragments between NVIDIA's lanes and WMMA's",
    "Write the loop with rocWMMA or AMD's builtins. This WMMA code has been compiled, "
    "and never run on a GPU or an emulator."};
constexpr Cause kConversion{
    "fragment-conversion", "bring values into or out of MFMA's layout",
    "Treat rows g and g + 8 of a fragment alike, and the B of two neighbouring products alike. Load "
    "operands with ldmatrix, or from addresses that move by the same step in all lanes."};
constexpr Cause kApart{
    "warps-apart", "convert fragments in each round, since neighbouring warps may take different branches",
    "Make the conditions around this mma the same for warps 2n and 2n + 1, or for the block. While the two "
    "are "
    "apart, neither has a matrix core."};
constexpr Cause kOtherFp8{
    "fp8", "convert fp8, since this chip cannot multiply NVIDIA's format",
    "Store f16, or store the target's own fp8 and call AMD's builtins. gfx950 needs neither."};
constexpr Cause kTransposed{
    "transposed-load", "load a fragment element by element",
    "Store the tile with k contiguous: A by rows and B by columns. AMD has no ldmatrix.trans."};
constexpr Cause kNoMatrixCore{
    "no-matrix-core", "multiply matrices with no matrix core",
    "Use m16n8k16 on f16 or bf16, or another shape that docs/ptx.md lists for MFMA, or call AMD's builtins."};
constexpr Cause kShuffle{
    "shuffle", "send a shuffle through LDS",
    "Reduce with __shfl_xor_sync and a constant mask, in an unrolled loop. That becomes DPP. So do the usual "
    "scan and the reduction into lane 0, with the compiler of `kernwright setup`."};

struct Software {
  std::string_view headers;
  Cause cause;
};

constexpr std::array kSoftware{
    Software{"fp8.h",
             {"fp8", "convert NVIDIA's fp8 in software",
              "Store the target's own format, and convert with __builtin_amdgcn_cvt_pk_f32_fp8."}},
    Software{"texture.h array.h",
             {"texture", "sample a texture in software",
              "Index a plain array where the fetch needs no filtering or wrapping."}},
    Software{"rounding.h conversions.h half_exact.h",
             {"rounding", "round as NVIDIA does, in software",
              "Round to nearest, with plain arithmetic or a cast."}},
    Software{"convert.h floating.h",
             {"exact-ptx", "give PTX's exact result at NaNs and limits",
              "Define KERNWRIGHT_ANY_NAN, or write the operation in C++."}},
    Software{"simd.h video.h",
             {"packed-integers", "work on packed integers one at a time",
              "Use __dp4a, __byte_perm or 16-bit vectors, which AMD has instructions for."}},
};

bool is_ours(const Frame& frame) {
  const fs::path folder = fs::path(frame.file).parent_path();
  return (folder.filename() == "ptx" ? folder.parent_path() : folder).filename() == "kernwright";
}

bool is_in(const Instruction& instruction, std::string_view names, bool are_files) {
  const std::vector<std::string_view> wanted = split_words(names);
  return std::ranges::any_of(instruction.frames, [&](const Frame& frame) {
    const std::string_view file = std::string_view(frame.file).substr(frame.file.rfind('/') + 1);
    return std::ranges::count(wanted, are_files ? file : frame.function) > 0 && is_ours(frame);
  });
}

// The pass replaces the header's product, and so leaves no frame of it.
bool is_by_pass(const Instruction& instruction) {
  return instruction.is_matrix() && !is_in(instruction, "product", false);
}

// What takes fragments through LDS in this loop. Null if it has none.
const Cause* cause_of_permutes(const HotLoop& loop) {
  if (loop.matrix_cycles == 0) return nullptr;
  if (std::ranges::none_of(loop.instructions, is_by_pass)) return &kLayout;
  return loop.tests_for_both_warps ? &kApart : &kConversion;
}

const Cause* cause_of(const Instruction& instruction, const Cause* of_permutes) {
  const std::string& text = instruction.text;
  if (text.starts_with("scratch_") || (text.starts_with("buffer_") && contains(text, "s[0:3]")))
    return &kScratch;
  if (instruction.is_matrix() || text.starts_with("s_waitcnt")) return nullptr;
  if (is_in(instruction, "multiply_by_shuffles mma_m8n8k4", false)) return &kNoMatrixCore;
  if (is_in(instruction, "multiply_by_wmma", false)) return &kWmmaLayout;
  if (is_in(instruction, "four_halves four_bf16 halved_e4m3", false)) return &kOtherFp8;
  if (is_in(instruction, "product", false)) return &kLayout;
  const bool loads_tile = is_in(instruction, "ldmatrix load_matrix_sync", false);
  const auto has = [&](std::string_view part) { return contains(text.substr(0, text.find(' ')), part); };
  if (loads_tile &&
      (has("_u16") || has("_u8") || has("short") || has("byte") || has("v_perm") || has("v_lshl_or")))
    return &kTransposed;
  if (has("ds_bpermute") && is_in(instruction, "warp.h", true))
    return of_permutes != nullptr ? nullptr : &kShuffle;
  if (has("ds_bpermute") && of_permutes != nullptr) return of_permutes;
  for (const Software& software : kSoftware) {
    if (is_in(instruction, software.headers, true) && !is_in(instruction, "mma.h", true))
      return &software.cause;
  }
  return nullptr;
}

bool have_same_line(const Instruction& one, const Instruction& other) {
  return !one.frames.empty() &&
         std::ranges::equal(one.frames, other.frames, [](const Frame& a, const Frame& b) {
           return a.line == b.line && a.file == b.file;
         });
}

// One for each instruction. The selects on either side of a fragment's permute are part of its cost.
std::vector<const Cause*> causes_in(const HotLoop& loop) {
  const Cause* of_permutes = cause_of_permutes(loop);
  std::vector<const Cause*> causes;
  std::vector<const Instruction*> permutes;
  for (const Instruction& instruction : loop.instructions) {
    causes.push_back(cause_of(instruction, of_permutes));
    if (of_permutes != nullptr && causes.back() == of_permutes && instruction.text.starts_with("ds_bpermute"))
      permutes.push_back(&instruction);
  }
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const Instruction& instruction = loop.instructions[i];
    if (causes[i] == nullptr && instruction.text.starts_with("v_cndmask") &&
        std::ranges::any_of(permutes,
                            [&](const Instruction* each) { return have_same_line(*each, instruction); }))
      causes[i] = of_permutes;
  }
  return causes;
}

// Finds the user's line for an instruction: the innermost, but for a function that only wraps an mma or an
// ldmatrix. Nothing can be mended there, so its caller is named.
class UsersLines {
 public:
  UsersLines(const Job& job, const HotLoop& loop, const std::string& unit) : job_(job), unit_(unit) {
    for (const Instruction& instruction : loop.instructions) {
      if (!is_matrix_code(instruction)) continue;
      if (const auto frame = find(instruction.frames); frame != instruction.frames.end())
        matrix_lines_[frame->function].insert(frame->line);
    }
  }

  [[nodiscard]] Location of(const Instruction& instruction) const {
    auto frame = find(instruction.frames);
    if (frame == instruction.frames.end()) return {.file = unit_};
    if (is_matrix_code(instruction) && matrix_lines_.at(frame->function).size() == 1 &&
        frame + 1 != instruction.frames.end() && is_users(frame[1]))
      ++frame;
    return {.file = job_.shown_in_port(
                fs::path(frame->file).lexically_normal().lexically_relative(job_.root).native()),
            .line = frame->line};
  }

 private:
  static bool is_matrix_code(const Instruction& instruction) {
    return is_in(instruction, "mma.h matrix.h", true) && !is_in(instruction, "wmma.h", true);
  }
  [[nodiscard]] bool is_users(const Frame& frame) const {
    return frame.line != 0 && !is_ours(frame) && lies_under(frame.file, job_.root);
  }
  [[nodiscard]] std::vector<Frame>::const_iterator find(const std::vector<Frame>& frames) const {
    return std::ranges::find_if(frames, [&](const Frame& frame) { return is_users(frame); });
  }

  const Job& job_;
  const std::string& unit_;
  std::map<std::string, std::set<std::uint32_t>> matrix_lines_;  // By function.
};

KernelSpeed weigh(const Job& job, const Kernel& kernel, const HotLoop& loop, const std::string& unit) {
  KernelSpeed speed{
      .kernel = kernel.name, .instructions = loop.instructions.size(), .scratch_bytes = kernel.stack_bytes};
  if (const std::optional<Occupancy> occupancy = kernel_occupancy(kernel))
    speed.occupancy = occupancy->fraction();
  double matrix = 0;
  double useful = 0;
  const std::vector<const Cause*> causes = causes_in(loop);
  const UsersLines lines(job, loop, unit);
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const Instruction& instruction = loop.instructions[i];
    if (instruction.is_matrix()) {
      ++matrix;
      useful += is_by_pass(instruction) ? 1 : 0.5;  // Alone, an mma throws half of its MFMA away.
    }
    const Cause* cause = causes[i];
    if (cause == nullptr) continue;
    const Location location = lines.of(instruction);
    auto line = std::ranges::find_if(speed.lines, [&](const CostlyLine& each) {
      return each.cause == cause && each.location == location;
    });
    if (line == speed.lines.end()) line = speed.lines.insert(line, {location, cause});
    ++line->instructions;
    ++speed.overhead;
  }
  speed.cycles = loop.cycles;
  if (loop.matrix_cycles > 0) speed.share_of_peak = loop.matrix_cycles * useful / matrix / loop.cycles;
  std::ranges::stable_sort(speed.lines, std::greater(), &CostlyLine::instructions);
  return speed;
}

constexpr std::size_t kMostKernels = 10;

bool is_worth_mending(const KernelSpeed& speed) {
  constexpr std::size_t kLeastOverhead = 16;
  return speed.overhead >= kLeastOverhead && 10 * speed.overhead >= speed.instructions;
}

long percent(double fraction) { return std::lround(100 * fraction); }

Finding finding_of(const KernelSpeed& speed) {
  constexpr std::size_t kListedLines = 5;
  std::string message = fmt::format("{} spends {} of the {} instructions of its hot loop on being a port",
                                    function_name(speed.kernel), format_count(speed.overhead),
                                    format_count(speed.instructions));
  if (speed.share_of_peak)
    message +=
        fmt::format(", and is modelled at {}% of the matrix cores' peak", percent(*speed.share_of_peak));
  Finding finding = make_finding("port.speed", std::move(message), speed.lines[0].location);
  for (const CostlyLine& line : std::span(speed.lines).first(std::min(kListedLines, speed.lines.size()))) {
    finding.evidence.push_back(
        {.text = fmt::format("{} to {}", count_of(line.instructions, "instruction"), line.cause->what),
         .location = line.location});
    if (!contains(finding.fix, line.cause->instead))
      finding.fix += fmt::format("{}{}", finding.fix.empty() ? "" : " ", line.cause->instead);
  }
  return finding;
}

}  // namespace

void model_speed(Job& job, const fs::path& code_object, std::span<const Kernel> kernels,
                 const std::string& unit) {
  const std::optional<runtime::Rocm> rocm = runtime::find_rocm();
  const std::optional<fs::path> tools = rocm ? rocm->llvm_tools : runtime::find_llvm_tools();
  try {
    if (!tools) fail("LLVM's tools are missing; `kernwright setup` installs them");
    for (const HotLoop& loop : find_hot_loops(code_object, job.options.target, *tools)) {
      const auto kernel = std::ranges::find(kernels, loop.kernel, &Kernel::name);
      if (kernel != kernels.end()) job.results.speed.push_back(weigh(job, *kernel, loop, unit));
    }
  } catch (const Error& error) {
    job.report.skipped.push_back({unit, fmt::format("its speed is not modelled: {}", error.what())});
  }
}

void report_speed(Job& job) {
  std::ranges::stable_sort(job.results.speed, std::greater(), &KernelSpeed::overhead);
  std::set<std::string> reported;  // A template's instances share their lines.
  for (const KernelSpeed& speed : job.results.speed) {
    if (is_worth_mending(speed) && reported.size() < kMostKernels &&
        reported.insert(template_name(speed.kernel)).second)
      job.report.findings.push_back(finding_of(speed));
  }
}

block::Table speed_table(std::span<const KernelSpeed> kernels) {
  using block::Fit;
  block::Table table{.title = "Hot loops, counted and modelled",
                     .columns = {{"kernel", Fit::name},
                                 {"instructions", Fit::number},
                                 {"port's", Fit::number},
                                 {"matrix peak", Fit::number, "%"},
                                 {"scratch", Fit::number, "bytes"},
                                 {"occupancy", Fit::number, "%"}}};
  const auto count = [](std::size_t number) { return block::Cell(format_count(number), number); };
  const auto share = [&](std::optional<double> fraction) {
    return fraction ? block::Cell(fmt::format("{}%", percent(*fraction)),
                                  static_cast<std::size_t>(percent(*fraction)))
                    : block::Cell("-");
  };
  std::set<std::string> listed;  // The costliest instance of a template stands for all.
  for (const KernelSpeed& speed : kernels) {
    if (!is_worth_mending(speed) && !speed.share_of_peak) continue;
    if (!listed.insert(template_name(speed.kernel)).second) continue;
    table.rows.push_back({function_name(speed.kernel), count(speed.instructions), count(speed.overhead),
                          share(speed.share_of_peak), count(speed.scratch_bytes.value_or(0)),
                          share(speed.occupancy)});
  }
  if (table.rows.size() > kMostKernels) {
    table.title += fmt::format(": the {} costliest of {}", kMostKernels, table.rows.size());
    table.rows.resize(kMostKernels);
  }
  return table;
}

void write_speed(JsonWriter& json, const std::vector<KernelSpeed>& kernels) {
  json.objects("speed", kernels, [&](const KernelSpeed& speed) {
    json.field("kernel", speed.kernel);
    json.field("loop_instructions", speed.instructions);
    json.field("overhead_instructions", speed.overhead);
    json.field("modelled_cycles", speed.cycles);
    json.field("modelled_share_of_peak", speed.share_of_peak);
    json.field("scratch_bytes", speed.scratch_bytes);
    json.field("occupancy", speed.occupancy);
    json.objects("lines", speed.lines, [&](const CostlyLine& line) {
      json.field("file", line.location.file);
      json.field("line", line.location.line > 0 ? std::optional(line.location.line) : std::nullopt);
      json.field("cause", line.cause->id);
      json.field("instructions", line.instructions);
      json.field("instead", line.cause->instead);
    });
  });
}

}  // namespace kw::port
