// Runs the compiled kernels on an NVIDIA GPU, on the interpreter's seeded inputs, and holds them to their
// sources' values. That reaches what the IR cannot show: the code generator, the headers and nvcc.
// hooks/kernwright_triage/on_device.py does the running. Whatever goes wrong there is no verdict on a kernel.
#include <fmt/core.h>

#include <algorithm>
#include <list>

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

// Blocks that were not interpreted may add to the same elements, or stray on made-up indices. So they leave
// at once, where a swizzle has given them their number.
std::string with_only_the_sample(const std::string& source, const values::Execution& run) {
  static const Pattern opening(R"(^extern "C" __global__ .*\{$)");
  std::int64_t sampled = 0;
  for (const auto& launch : run.sample) sampled += std::ssize(launch);
  if (sampled == run.blocks) return source;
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
    if (lowering.steps.front().before.json.empty() || lowering.target_source.empty())
      fail("TVM could not save this kernel's IR in a form that it can load");
    reference_ = bisection_.telling_reference();
    if (reference_ == nullptr) fail("on the seeded inputs, too few of its values are finite");
    source_ = read_recorded(kernel.folder, lowering.source);
    source_to_run_ = with_only_the_sample(source_, reference_->run());
    std::int64_t bytes = 0;
    for (const values::Memory& tensor : tensors()) bytes += tensor.bits / 8;
    if (bytes > bytes_left) fail("the tensors would take more than {}", format_bytes(kMostBytes));
    bytes_left -= bytes;
    for (std::size_t i = 0; i < tensors().size(); ++i) write_file(file(i), tensors()[i].first_bytes());
  }

  const Lowering& lowering() const { return kernel_.lowering; }

  void write_plan(JsonWriter& json) const {
    write_saved_kernel(json, kernel_);
    json.field("source", source_);
    json.field("source_to_run", source_to_run_);
    json.field("outcome", (folder_ / "outcome.json").string());
    const auto& scalars = reference_->run().scalars;
    json.objects("arguments", tensors(), [&](const values::Memory& tensor) {
      const auto scalar = std::ranges::find(scalars, tensor.name, &std::pair<std::string, double>::first);
      json.field("file", file(&tensor - tensors().data()).string());
      json.field("shape", tensor.shape);
      json.field("value", scalar != scalars.end() ? std::optional(scalar->second) : std::nullopt);
    });
  }

  // Throws an Error that says why there is nothing to judge.
  void judge(const Outcome& process, Diagnosis& diagnosis) {
    if (!fs::exists(folder_ / "outcome.json")) fail("the process that was to run it {}", process.describe());
    const Json outcome = Json::parse(read_file(folder_ / "outcome.json"));
    const auto device = outcome["device"].text();
    if (!device) fail("{}", elide(outcome["trouble"].text().value_or(""), 300));
    std::vector<values::Memory> results;
    for (std::size_t i = 0; i < tensors().size(); ++i) {
      const values::Memory& tensor = tensors()[i];
      results.push_back(tensor.bits == 0 ? tensor.changed_to({}, {})
                                         : tensor.changed_to(MappedFile(file(i)).text(),
                                                             MappedFile(file(i).string() + ".after").text()));
    }
    const values::Comparison close = reference_->compare(results, kRounding);
    for (const std::string& tensor : close.open)
      diagnosis.skipped.push_back({fmt::format("the values of {} on the device", tensor),
                                   "they depend on the order in which threads or blocks run",
                                   {.kernel = lowering().kernel}});
    if (close.difference) return report(*close.difference, results, *device, diagnosis);
    if (close.compared == 0) fail("none of the values that it writes can be compared");
    diagnosis.on_device[lowering().id] = {*device, close.compared, close.largest_error};
  }

 private:
  const std::vector<values::Memory>& tensors() const { return reference_->run().tensors; }
  fs::path file(std::size_t tensor) const { return folder_ / fmt::format("{}.bin", tensor); }

  void report(const values::Difference& slight, const std::vector<values::Memory>& results,
              const std::string& device, Diagnosis& diagnosis) {
    const auto gross = reference_->compare(results, kPastRounding).difference;
    const values::Difference& found = gross ? *gross : slight;
    std::string doubt(reference_->run().left_to_the_device);
    if (doubt.empty() && reference_->has_reals() &&
        (!gross || found.wrong * kElementsPerTip < found.compared))
      doubt = "the device's rounding may explain that";
    Location place =
        kernel_line(kernel_.trace, lowering(), forms_.load(bisection_.start()).text, found.origin);
    place.kernel = lowering().kernel;
    const std::string share = fmt::format("{} of the {} of {} that were compared", format_count(found.wrong),
                                          count_of(found.compared, "element"), found.tensor);
    if (!doubt.empty()) {
      diagnosis.findings.push_back(
          make_finding("triage.device-departure",
                       fmt::format("on the {}, {}; {}", device, describe(found), doubt), place));
      fail("the {} gives other values in {}, but {}", device, share, doubt);
    }
    const Coverage& interpreted = diagnosis.compared.at(lowering().id);
    const bool passes_are_right = interpreted.to == kLastPass;
    Finding finding =
        make_finding("triage.wrong-code",
                     fmt::format("{}code generation, a header or nvcc breaks kernel {}: on the {}, {}",
                                 passes_are_right ? "" : fmt::format("a pass after {}, ", interpreted.to),
                                 lowering().kernel, device, describe(found)),
                     place, "To place it, edit a copy of the generated source, and try that with `--aot`.");
    finding.evidence.push_back({fmt::format("the device gives other values in {}", share)});
    finding.evidence.push_back({fmt::format("interpreted, the IR is right as far as {}", interpreted.to),
                                {kernel_.folder / lowering().source}});
    if (diagnosis.blame_for_results(std::move(finding),
                                    {lowering().id, {}, passes_are_right ? "code generation" : ""}))
      diagnosis.broken_property = fmt::format("the values of {}{}", found.tensor, kOnDevice);
  }

  Recorded kernel_;
  fs::path folder_;
  Forms forms_;
  Bisection bisection_;
  values::Reference* reference_ = nullptr;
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
  notice(fmt::format("running {} on the GPU (--no-device skips this)", count_of(trials.size(), "kernel")));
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
  Outcome process;
  attempt(trials.front().lowering(),
          [&] { process = run_trials(trials, scratch.path(), options, diagnosis).outcome; });
  if (!process.out.empty()) write_file(run.folder / "device.log", process.out);
  for (DeviceTrial& trial : trials) attempt(trial.lowering(), [&] { trial.judge(process, diagnosis); });
}

}  // namespace kw::triage
