// Runs the compiled kernels on an NVIDIA GPU, on the interpreter's seeded inputs, and holds them to their
// sources' values. That reaches what the IR cannot show: the code generator, the headers and nvcc.
// hooks/kernwright_triage/on_device.py does the running. Whatever goes wrong there is no verdict on a kernel.
#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/places.h"
#include "runtime/shared_library.h"

namespace kw::triage {
namespace {

constexpr std::int64_t kMostBytes = std::int64_t{512} << 20;  // of all the tensors of all the kernels

// A GPU fuses products, sums in TF32 and approximates exp. So an element may be off by this share of its own
// size and its tensor's, beyond what a pass may do to it. An H200 was within 1.6e-3.
constexpr double kRounding = 0.005;
// Rounding can also tip a comparison or a conversion, and so move a few elements far. It cannot move many.
constexpr double kPastRounding = 0.05;
constexpr std::int64_t kElementsPerTip = 10;

bool has_nvidia_gpu() {
  const auto driver = runtime::SharedLibrary::try_open({"libcuda.so.1"});
  auto* const start = driver ? driver->find<int(unsigned)>("cuInit") : nullptr;
  return start != nullptr && start(0) == 0;
}

bool is_whole(const values::Execution& run) {
  std::int64_t sampled = 0;
  for (const auto& launch : run.sample) sampled += std::ssize(launch);
  return sampled == run.blocks;
}

// Blocks that were not interpreted may add to the same elements, or stray on made-up indices. So they leave
// at once, where a swizzle has given them their number.
std::string with_only_the_sample(const std::string& source, const values::Execution& run) {
  static const Pattern opening(R"(^extern "C" __global__ .*\{$)");
  if (is_whole(run)) return source;
  std::vector<std::string_view> openings, swizzles;
  for (const std::string_view line : split_lines(source)) {
    if (opening.found_in(line)) openings.push_back(line);
    if (contains(line, " blockIdx = ")) swizzles.push_back(line);
  }
  if (run.sample.size() != 1 || openings.size() != 1 || swizzles.size() > 1 ||
      contains(source, "this_grid") || contains(source, "cluster") ||
      (!swizzles.empty() && !swizzles[0].starts_with("  const dim3 ")))
    fail("only a sample of its blocks was interpreted, and those cannot be launched alone");
  std::string guard = "\n  switch (blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z)) {";
  for (const std::int64_t block : run.sample[0]) guard += fmt::format(" case {}:", block);
  const std::string_view line = swizzles.empty() ? openings[0] : swizzles[0];
  return std::string(source).insert(line.data() + line.size() - source.data(),
                                    guard + " break; default: return; }");
}

class DeviceTrial {
 public:
  // Throws an Error that says why the kernel cannot be run.
  DeviceTrial(const Recorded& kernel, fs::path folder, std::int64_t& bytes_left)
      : kernel_(kernel),
        folder_(std::move(folder)),
        forms_(kernel.folder, kernel.lowering, {}),
        bisection_(forms_) {
    const Lowering& lowering = kernel.lowering;
    const auto split =
        std::ranges::find_if(lowering.steps, [](const Step& step) { return step.name.ends_with(".Filter"); });
    if (split != lowering.steps.end()) lowered_ = split->before.json;
    if (lowering.steps.front().before.json.empty() || lowered_.empty() || lowering.target_source.empty())
      fail("TVM could not save this kernel's IR in a form that it can load");
    source_ = read_recorded(kernel.folder, lowering.source);
    // One build serves all the inputs, so they must have one sample of the blocks.
    for (values::Reference* reference : bisection_.telling_references()) {
      const values::Execution& run = reference->run();
      if (references_.empty()) {
        source_to_run_ = with_only_the_sample(source_, run);
      } else if (!is_whole(run) || source_to_run_ != source_) {
        continue;
      }
      std::int64_t bytes = 0;
      for (const values::Memory& tensor : run.tensors) bytes += tensor.bits / 8;
      if (bytes > bytes_left) {
        if (references_.empty()) fail("the tensors would take more than {}", format_bytes(kMostBytes));
        break;
      }
      bytes_left -= bytes;
      for (const values::Memory& tensor : run.tensors)
        write_file(file(*reference, tensor), tensor.first_bytes());
      references_.push_back(reference);
    }
    if (references_.empty()) fail("on the seeded inputs, too few of its values are finite");
  }

  const Lowering& lowering() const { return kernel_.lowering; }
  bool was_launched() const { return fs::exists(folder_ / "launched"); }
  bool has_outcome() const { return fs::exists(folder_ / "outcome.json"); }

  void write_plan(JsonWriter& json) const {
    write_saved_kernel(json, kernel_);
    json.field("lowered", (kernel_.folder / lowered_).string());
    json.field("source", source_);
    json.field("source_to_run", source_to_run_);
    json.field("launched", (folder_ / "launched").string());
    json.field("outcome", (folder_ / "outcome.json").string());
    json.objects("launches", references_, [&](const values::Reference* reference) {
      const auto& scalars = reference->run().scalars;
      json.objects("arguments", reference->run().tensors, [&](const values::Memory& tensor) {
        const auto scalar = std::ranges::find(scalars, tensor.name, &std::pair<std::string, double>::first);
        json.field("file", file(*reference, tensor).string());
        json.field("shape", tensor.shape);
        json.field("value", scalar != scalars.end() ? std::optional(scalar->second) : std::nullopt);
      });
    });
  }

  // Throws an Error that says why there is nothing to judge.
  void judge(const Outcome& process, Diagnosis& diagnosis) {
    static const Pattern trap(R"((?i)illegal|misaligned)");
    if (!has_outcome()) {
      if (was_launched() && process.timed_out) return report_stop("does not finish", false, diagnosis);
      fail("the process that was to run it {}", process.describe());
    }
    const Json outcome = Json::parse(read_file(folder_ / "outcome.json"));
    const auto device = outcome["device"].text();
    if (!device) {
      const std::string trouble = elide(outcome["trouble"].text().value_or(""), 300);
      if (was_launched() && trap.found_in(trouble)) return report_stop("fails: " + trouble, true, diagnosis);
      fail("{}", trouble);
    }
    DeviceRun agreed{*device};
    std::set<std::string> open;
    for (values::Reference* reference : references_) {
      const std::vector<values::Memory> results = results_for(*reference);
      values::Comparison close = reference->compare(results, kRounding);
      if (close.difference) return report(*reference, *close.difference, results, diagnosis);
      open.merge(close.open);
      agreed.elements = std::max(agreed.elements, close.compared);
      agreed.largest_error = std::max(agreed.largest_error, close.largest_error);
    }
    for (const std::string& tensor : open)
      diagnosis.skipped.push_back({fmt::format("the values of {} on the device", tensor),
                                   "they depend on the order in which threads or blocks run",
                                   {.kernel = lowering().kernel}});
    if (agreed.elements == 0) fail("none of the values that it writes can be compared");
    diagnosis.on_device[lowering().id] = agreed;
  }

 private:
  fs::path file(const values::Reference& reference, const values::Memory& tensor) const {
    return folder_ / fmt::format("{}-{}.bin", static_cast<int>(reference.trial().inputs),
                                 &tensor - reference.run().tensors.data());
  }
  std::string device() const { return read_file(folder_ / "launched"); }

  std::vector<values::Memory> results_for(const values::Reference& reference) const {
    std::vector<values::Memory> results;
    for (const values::Memory& tensor : reference.run().tensors) {
      const fs::path before = file(reference, tensor);
      results.push_back(tensor.bits == 0 ? tensor.changed_to({}, {})
                                         : tensor.changed_to(MappedFile(before).text(),
                                                             MappedFile(before.string() + ".after").text()));
    }
    return results;
  }

  Location place(std::uint32_t line) {
    Location found = kernel_line(kernel_.trace, lowering(), forms_.load(bisection_.start()).text, line);
    found.kernel = lowering().kernel;
    return found;
  }

  // The interpreter ran these blocks, on these inputs, to their end. But it lets made-up integers misalign a
  // TMA copy, and a slow GPU looks like one that hangs.
  void report_stop(const std::string& how, bool is_certain, Diagnosis& diagnosis) {
    const auto is_open = [](const values::Reference* each) {
      return each->run().is_steered || !each->run().left_to_the_device.empty();
    };
    const std::string words = fmt::format("on the {}, with seeded inputs, it {}", device(), how);
    if (is_certain && std::ranges::none_of(references_, is_open))
      return accuse(words, place(0), {}, "a launch that fails", diagnosis);
    diagnosis.findings.push_back(make_finding("triage.device-departure", words, place(0)));
    fail("it {}", how);
  }

  void report(values::Reference& reference, const values::Difference& slight,
              const std::vector<values::Memory>& results, Diagnosis& diagnosis) {
    const auto gross = reference.compare(results, kPastRounding).difference;
    const values::Difference& found = gross ? *gross : slight;
    std::string doubt(reference.run().left_to_the_device);
    if (doubt.empty() && reference.has_reals() && (!gross || found.wrong * kElementsPerTip < found.compared))
      doubt = "the device's rounding may explain that";
    const std::string words = fmt::format("on the {}, {}", device(), describe(found));
    const std::string share = fmt::format("{} of the {} of {} that were compared", format_count(found.wrong),
                                          count_of(found.compared, "element"), found.tensor);
    if (doubt.empty()) {
      return accuse(words, place(found.origin), {{"the device gives other values in " + share}},
                    "the values of " + found.tensor, diagnosis);
    }
    diagnosis.findings.push_back(
        make_finding("triage.device-departure", words + "; " + doubt, place(found.origin)));
    fail("the {} gives other values in {}, but {}", device(), share, doubt);
  }

  void accuse(const std::string& words, const Location& where, std::vector<Evidence> evidence,
              const std::string& property, Diagnosis& diagnosis) const {
    const Coverage& interpreted = diagnosis.compared.at(lowering().id);
    const bool passes_are_right = interpreted.to == kLastPass;
    Finding finding =
        make_finding("triage.wrong-code",
                     fmt::format("{}code generation, a header or nvcc breaks kernel {}: {}",
                                 passes_are_right ? "" : fmt::format("a pass after {}, ", interpreted.to),
                                 lowering().kernel, words),
                     where, "To place it, edit a copy of the generated source, and try that with `--aot`.");
    finding.evidence = std::move(evidence);
    finding.evidence.push_back({fmt::format("interpreted, the IR is right as far as {}", interpreted.to),
                                {kernel_.folder / lowering().source}});
    if (diagnosis.blame_for_results(std::move(finding),
                                    {lowering().id, {}, passes_are_right ? kCodeGeneration : ""}))
      diagnosis.broken_property = fmt::format("{}{}", property, kOnDevice);
  }

  Recorded kernel_;
  fs::path folder_;
  Forms forms_;
  Bisection bisection_;
  std::vector<values::Reference*> references_;  // one for each set of inputs
  std::string lowered_;  // the file of the IR before the host's half and the device's part ways
  std::string source_, source_to_run_;
};

Capture run_trials(const std::list<DeviceTrial>& trials, const fs::path& scratch, const Options& options,
                   const Diagnosis& diagnosis) {
  const PassTrace& trace = diagnosis.capture.trace;
  const Lowering& first = trials.front().lowering();
  Output plan;
  JsonWriter json(plan);
  json.object([&] {
    json.field("package", trace.tilelang->package);
    json.field("gpu", first.gpu);
    json.objects("kernels", trials, [&](const DeviceTrial& trial) { trial.write_plan(json); });
  });
  write_file(scratch / "plan.json", plan.take());
  fs::remove_all(scratch / "run");
  return capture({.command = {trace.processes.at(first.pid).executable, "-c",
                              "import sys, kernwright_triage.on_device as d; d.main(sys.argv[1])",
                              scratch / "plan.json"},
                  .folder = scratch / "run",
                  .timeout_seconds = options.timeout_seconds,
                  .quiet = true});
}

}  // namespace

void examine_on_device(const Options& options, Diagnosis& diagnosis) {
  const Capture& run = diagnosis.capture;
  std::vector<const Lowering*> kernels;
  for (const Lowering& lowering : run.trace.lowerings) {
    const bool is_accused =
        diagnosis.culprit.lowering == lowering.id && diagnosis.cause->severity == Severity::error;
    if (diagnosis.compared.contains(lowering.id) && !is_accused &&
        run.trace.processes.contains(lowering.pid) &&
        contains(diagnosis.read(lowering.source), "tl_templates/cuda/"))
      kernels.push_back(&lowering);
  }
  // A kernel that hung the script would hang the GPU again.
  if (!options.use_device || options.lower_only || diagnosis.failure.kind == FailureKind::hang ||
      kernels.empty() || !run.trace.tilelang || !has_nvidia_gpu())
    return;

  const auto attempt = [&](const Lowering& lowering, const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      diagnosis.skipped.push_back({std::string(kGeneratedSource), error.what(), {.kernel = lowering.kernel}});
    }
  };
  const TempDir scratch;
  std::list<DeviceTrial> trials;
  std::int64_t bytes_left = kMostBytes;
  for (const Lowering* lowering : kernels) {
    attempt(*lowering, [&] {
      trials.emplace_back(Recorded{run.folder, run.trace, *lowering},
                          scratch.path() / std::to_string(trials.size()), bytes_left);
    });
  }
  if (trials.empty()) return;
  notice(fmt::format("running {} on the GPU (--no-device skips this)", count_of(trials.size(), "kernel")));
  std::string log;
  // A launch that fails ends its process, and the kernels after it get a new one.
  while (!trials.empty()) {
    Outcome process;
    attempt(trials.front().lowering(),
            [&] { process = run_trials(trials, scratch.path(), options, diagnosis).outcome; });
    log += process.out;
    const bool got_anywhere = trials.front().has_outcome() || trials.front().was_launched();
    while (!trials.empty() &&
           (!got_anywhere || trials.front().has_outcome() || trials.front().was_launched())) {
      attempt(trials.front().lowering(), [&] { trials.front().judge(process, diagnosis); });
      trials.pop_front();
    }
  }
  if (!log.empty()) write_file(run.folder / "device.log", log);
}

}  // namespace kw::triage
