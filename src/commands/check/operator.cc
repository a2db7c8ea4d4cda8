#include "commands/check/operator.h"

#include <fmt/format.h>

#include <algorithm>

#include "ascend/compiled/compiled.h"
#include "ascend/compiled/host_tiling.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/semantic.h"
#include "base/text.h"
#include "commands/check/launch.h"
#include "commands/check/steering.h"

namespace kw::check {
namespace {

namespace host = ascend::host;
using ascend::bytecode::Transfer;

constexpr std::size_t kMaxShapesShown = 4;
constexpr std::int64_t kFractalFormat = 29;
constexpr std::uint32_t kFirstPaths = 4;
constexpr std::int64_t kMaxGrownBytes = std::int64_t{1} << 31;

std::vector<host::Operator> run_tiling(const fs::path& folder, const Options& options) {
  const Target& target =
      options.engine.target != nullptr ? *options.engine.target : *find_target("ascend-a2");
  const AscendCore& core = *target.ascend;
  host::Request request{
      .sources = options.host_sources,
      .flags = options.engine.compiler_flags,
      .is_for_950 = target.family == "A5",
      .memories = {core.l0a_bytes, core.l0b_bytes, core.l0c_bytes, core.l1_bytes, core.ub_bytes}};
  for (const fs::path& file : sources_under(folder / "op_host")) {
    // The API layer has no part in a tiling, and the other chip's tilings none in this one's.
    const std::string name = file.lexically_relative(folder);
    const bool is_for_950 = contains(name, "arch35") || contains(name, "regbase");
    if (!contains(name, "op_api/") && !contains(name, "aclnn") && (request.is_for_950 || !is_for_950))
      request.sources.push_back(file);
  }
  for (const char* part : {"op_host", "op_kernel"}) request.flags.push_back("-I" + (folder / part).string());
  for (const auto& [name, sizes] : options.shapes) request.shapes.push_back({name, sizes});
  for (const auto& [name, numbers] : options.engine.contents)
    request.settings.push_back({name, numbers, fmt::to_string(numbers[0])});
  for (const auto& [name, real] : options.engine.reals)
    request.settings.push_back({name, {}, fmt::to_string(real)});
  for (const auto& [name, word] : options.words) request.settings.push_back({name, {}, word});

  std::string bytes;
  Transfer<false>{bytes}(request);
  bytes = ask_semantic({"ascend-tiling"}, bytes);
  std::vector<host::Operator> operators;
  Transfer<true>{bytes}(operators);
  if (operators.empty())
    fail(
        "{}: no operator there has both a definition (`OP_ADD`) and a tiling, and no function there takes an "
        "`at::Tensor`",
        (folder / "op_host").string());
  return operators;
}

// The first axis that is no batch of one or two.
std::int64_t rows_of(const host::Trial& trial) {
  for (const host::Argument& argument : trial.arguments)
    for (const std::int64_t size : argument.shape)
      if (size > 2) return size;
  return 1;
}

bool is_in_doubt(const host::Argument& tensor) {
  return tensor.is_guessed && tensor.growth != host::Growth::is_refused;
}

// It ran to its end and did nothing, which is not the same as stopping where it could not be followed.
bool is_idle(const Checked& checked) {
  return !checked.kernels[0].summary.is_examined && checked.findings.empty() && checked.skipped.size() == 1 &&
         checked.skipped[0].what == "the whole kernel";
}

bool rests_on_data(const Finding& finding) {
  return std::ranges::any_of(finding.evidence,
                             [](const Evidence& each) { return each.text.starts_with("with data that"); });
}

// Checks the launches of one guess at how the shapes relate.
//
// A kernel that goes past a tensor whose shape we guessed may only show that the guess is wrong. So that
// counts as a fault only if the guess fitted exactly at the easy size. Otherwise the tensor is made as large
// as the kernel needs, provided that the host code makes the same launch whatever its size.
class FamilyCheck {
 public:
  FamilyCheck(const KernelFiles& files, const host::Operator& op) : files_(files), op_(op) {}

  Checked run(const host::Family& family) {
    Checked all;
    for (const host::Trial& trial : family) {
      check_interrupt();
      Launch launch = files_.launch_of(op_, trial);
      launch.engine.max_steps = std::max<std::uint64_t>(launch.engine.max_steps / family.size(), 1);
      Checked checked = check_trial(trial, launch);
      if (trial.is_easy) {
        note_fits(trial, launch, checked.kernels[0].summary);
        is_confirmed_ = checked.findings.empty() && checked.skipped.empty();
      } else if (!is_confirmed_) {
        checked.doubt(is_about_addresses, "the shapes were guessed, and the easy size is not clean either");
      }
      if (is_idle(checked) && !trial.is_easy) continue;  // an awkward size may leave it no work
      if (!misfit_.empty())
        checked.doubt([](const Finding&) { return true; },
                      fmt::format("the shape of `{}` was guessed; give `--shape`", misfit_));
      has_misfit |= is_idle(checked) || !misfit_.empty();
      all.add(std::move(checked));
      // Other sizes and types would be as wrong.
      if (&trial == family.data() && (!misfit_.empty() || (has_misfit && may_give_up))) break;
    }
    return all;
  }

  bool may_give_up = false;
  bool has_misfit = false;  // at the easy size

 private:
  static const ascend::TensorUse* use_of(const ascend::KernelSummary& kernel, const std::string& name) {
    const auto found = std::ranges::find(kernel.tensors, name, &ascend::TensorUse::name);
    return found == kernel.tensors.end() ? nullptr : &*found;
  }

  Checked check_trial(const host::Trial& trial, const Launch& launch) {
    const Steering::Check check = [&](const ascend::CheckOptions& engine) {
      return check_once(trial, launch, engine);
    };
    // Open contents can make paths without end, so they get the whole budget only if none will be chosen.
    ascend::CheckOptions brief = launch.engine;
    brief.max_paths = std::min(brief.max_paths, kFirstPaths);
    Checked checked = check(brief);
    const ascend::KernelSummary& open = checked.kernels[0].summary;
    // Lengths and indices must agree with the shapes, and open ones need not.
    if (!open.steering.empty()) checked.doubt(rests_on_data, "it needs contents that no caller may give");
    if (open.paths == kFirstPaths && !open.complete && (open.faulty || open.steering.empty()))
      checked = check(launch.engine);
    return steering_.choose(std::move(checked), launch.engine, check, rows_of(trial));
  }

  void note_fits(const host::Trial& trial, const Launch& launch, const ascend::KernelSummary& kernel) {
    for (std::size_t i = 0; i < trial.arguments.size(); ++i) {
      // Host code seldom checks that a size is one that the kernel was written for, or the axes of NZ.
      if ((trial.arguments[i].is_guessed && kernel.rules.contains("check.misaligned")) ||
          (is_in_doubt(trial.arguments[i]) && trial.arguments[i].format_code == kFractalFormat &&
           (kernel.faulty || !kernel.complete)))
        misfit_ = trial.arguments[i].name;
      const ascend::TensorUse* use = use_of(kernel, launch.parameters[i]);
      if (use == nullptr || !is_in_doubt(trial.arguments[i])) continue;
      if (use->bytes_reached == trial.arguments[i].bytes) fitted_.insert(use->name);
      if (use->bytes_reached <= trial.arguments[i].bytes || fitted_.contains(use->name)) continue;
      has_misfit = true;
      if (use->elements_reached > use->elements) misfit_ = trial.arguments[i].name;
    }
  }

  Checked check_once(const host::Trial& trial, const Launch& launch, ascend::CheckOptions engine) const {
    ascend::CheckResult result = ascend::check_kernels(launch.text, launch.file, engine);
    const ascend::KernelSummary& kernel = result.kernels.at(0);
    std::vector<std::string> chosen;
    std::vector<std::string> misfits;
    bool has_grown = false;
    for (std::size_t i = 0; i < trial.arguments.size(); ++i) {
      const host::Argument& tensor = trial.arguments[i];
      if (tensor.name.empty() || tensor.form == host::Form::absent) continue;
      const ascend::TensorUse* use = use_of(kernel, launch.parameters[i]);
      const bool is_passed = use != nullptr && use->bytes_reached > tensor.bytes && is_in_doubt(tensor) &&
                             !fitted_.contains(use->name);
      // A little too much is what a real overrun looks like.
      const bool grows = is_passed && tensor.growth == host::Growth::is_ignored &&
                         use->bytes_reached < kMaxGrownBytes &&
                         (use->is_read_by_scalar || 4 * use->bytes_reached >= 5 * tensor.bytes);
      if (grows) {
        engine.bytes[use->name] = use->bytes_reached;
        chosen.push_back(fmt::format("{}={} bytes", tensor.name, use->bytes_reached));
      } else if (tensor.is_guessed || chosen.size() < kMaxShapesShown) {
        chosen.push_back(fmt::format("{}={}[{}]", tensor.name, tensor.type, fmt::join(tensor.shape, "x")));
      }
      if (is_passed && !(grows && use->is_read_by_scalar)) misfits.push_back(tensor.name);
      has_grown |= grows;
    }
    Checked checked(has_grown ? ascend::check_kernels(launch.text, launch.file, engine) : std::move(result));
    chosen.insert(chosen.end(), trial.assumed.begin(), trial.assumed.end());
    checked.note(chosen);
    if (!misfits.empty())
      checked.doubt([](const Finding&) { return true; },
                    fmt::format("the shape of `{}` was guessed; give `--shape`", join(misfits, "`, `")));
    return checked;
  }

  const KernelFiles& files_;
  const host::Operator& op_;
  Steering steering_;
  bool is_confirmed_ = false;  // the easy size of this type is clean
  std::set<std::string> fitted_;
  std::string misfit_;  // a tensor whose guess the easy size speaks against
};

// The first guess that the kernel agrees with, or else the first.
Checked check_launches(const KernelFiles& files, const host::Operator& op) {
  for (std::size_t i = 0; op.families.size() > 1 && i < op.families.size(); ++i) {
    FamilyCheck check(files, op);
    check.may_give_up = true;
    if (Checked checked = check.run(op.families[i]); !check.has_misfit) return checked;
  }
  return FamilyCheck(files, op).run(op.families[0]);
}

void refuse_unknown_names(const std::vector<host::Operator>& operators, const Options& options) {
  std::vector<std::string> tensors;
  for (const host::Operator& op : operators)
    tensors.insert(tensors.end(), op.tensors.begin(), op.tensors.end());
  for (const auto& [name, sizes] : options.shapes) {
    if (std::ranges::find(tensors, name) == tensors.end())
      throw Error(fmt::format("--shape: {} has no tensor named {}", operators[0].name, name),
                  "it has " + join(tensors, ", "));
  }
  for (const auto& [name, word] : options.words) {
    const auto has_it = [&](const host::Operator& op) { return std::ranges::count(op.attributes, name) > 0; };
    if (std::ranges::none_of(operators, has_it))
      fail("--set: {} has no attribute named {}", operators[0].name, name);
  }
}

}  // namespace

Checked check_operator(const std::string& folder, const Options& options) {
  for (const char* part : {"op_host", "op_kernel"})
    if (!fs::is_directory(fs::path(folder) / part))
      throw Error(fmt::format("{} is a folder, and has no {} in it", folder, part),
                  "name a kernel's file, or an operator's folder");
  if (!options.runs_host)
    throw Error(fmt::format("{}: checking an operator's folder runs its host code on this machine", folder),
                "allow that with --run-host, or name the kernel's file and give its tiling with --set");
  const std::vector<host::Operator> operators = run_tiling(folder, options);
  refuse_unknown_names(operators, options);
  const KernelFiles files(fs::path(folder) / "op_kernel", options.engine);
  Checked all;
  for (const host::Operator& op : operators) {
    if (!op.families.empty()) {
      all.add(check_launches(files, op));
      continue;
    }
    const std::string why = "its host code refused every shape that was tried: " + op.refusal;
    if (std::ranges::all_of(operators, [](const host::Operator& each) { return each.families.empty(); }))
      throw Error(fmt::format("{}: {}: {}", folder, op.name, why),
                  fmt::format("give `--shape NAME=AxB` for {}, and `--set NAME=VALUE` for attributes",
                              join(op.tensors, ", ")));
    all.skipped.push_back({fmt::format("the operator {}", op.name), why, {folder}});
    ++all.unlaunched;
  }
  return all;
}

}  // namespace kw::check
