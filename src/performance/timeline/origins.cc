#include "performance/timeline/origins.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace kw::timeline {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return contains(text, word); });
}

bool share_a_line(const Site& a, const Site& b) {
  return a.file != 0 && a.file == b.file && a.line == b.line;
}

// In order of how much its lines mean to the user.
enum class Author : std::uint8_t { nobody, framework, package, user };

// PyTorch's traces cut off the folder that a package is installed in, so some are known by name.
Author author_of(std::string_view file) {
  if (file.empty() || file.starts_with("<frozen") || file.starts_with("<eval_with_key") ||
      contains(file, "/torchinductor_"))
    return Author::nobody;
  // The compiler's and CUDA's own headers, and what nvcc generates.
  if (has_any(file, {"/usr/include/", "/include/c++/", "/lib/gcc/", "-linux/include/", "/cuda/include/",
                     "/include/crt/", "/include/cuda_runtime", "/include/thrust/", "/include/cub/",
                     "/include/cccl/", "tmpxft_"})) {
    return Author::nobody;
  }
  const std::size_t installed = file.rfind("-packages/");
  const std::string_view path =
      installed == std::string_view::npos ? file : file.substr(file.find('/', installed) + 1);
  const auto is_one_of = [first =
                              path.substr(0, path.find('/'))](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, first) != names.end();
  };
  if (is_one_of({"torch", "jax", "jaxlib", "triton", "cupy", "numpy", "numba", "threading.py", "queue.py",
                 "runpy.py", "contextlib.py", "selectors.py", "typing.py", "multiprocessing", "concurrent",
                 "importlib"})) {
    return Author::framework;
  }
  if (installed != std::string_view::npos || is_one_of({"torchvision",
                                                        "torchaudio",
                                                        "transformers",
                                                        "diffusers",
                                                        "peft",
                                                        "datasets",
                                                        "timm",
                                                        "einops",
                                                        "PIL",
                                                        "cv2",
                                                        "scipy",
                                                        "pandas",
                                                        "sklearn",
                                                        "accelerate",
                                                        "lightning",
                                                        "pytorch_lightning",
                                                        "deepspeed",
                                                        "megatron",
                                                        "transformer_engine",
                                                        "xformers",
                                                        "flash_attn",
                                                        "flashinfer",
                                                        "triton_kernels",
                                                        "aiter",
                                                        "vllm",
                                                        "sglang",
                                                        "ray"}))
    return Author::package;
  return contains(file, "/lib/python3") ? Author::nobody : Author::user;
}

}  // namespace

bool is_named_like_a_loader(std::string_view name) {
  std::string letters = to_lower(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  return letters == "data" || letters == "loader" ||
         has_any(letters, {"dataload", "dataset", "loaddata", "collate", "getbatch", "nextbatch", "loadbatch",
                           "readbatch", "fetchbatch", "makebatch", "inputpipeline"});
}

void SiteTimes::add(const Site& site, double nanoseconds) {
  if (nanoseconds <= 0) return;
  times_[site] += nanoseconds;
  total_ += nanoseconds;
}

void SiteTimes::add(const SiteTimes& other, double factor) {
  for (const auto& [site, time] : other.times_) add(site, time * factor);
}

double SiteTimes::on_line_of(const Site& site) const {
  double total = 0;
  for (const auto& [each, time] : times_) total += share_a_line(each, site) ? time : 0;
  return total;
}

void SiteTimes::move_line_of(const Site& site, SiteTimes& to) {
  std::erase_if(times_, [&](const auto& entry) {
    if (!share_a_line(entry.first, site)) return false;
    to.add(entry.first, entry.second);
    total_ = std::max(0.0, total_ - entry.second);
    return true;
  });
}

Site SiteTimes::heaviest() const {
  std::map<std::pair<NameId, std::uint32_t>, double> lines;
  std::map<Site, double> operators;
  for (const auto& [site, time] : times_) {
    lines[{site.file, site.line}] += time;
    operators[{site.file, site.line, site.operation}] += time;
  }
  const auto weight = [&](const auto& entry) {
    const Site& site = entry.first;
    return std::tuple(site.file != 0 ? lines[{site.file, site.line}] : 0,
                      operators[{site.file, site.line, site.operation}], entry.second);
  };
  return times_.empty() ? Site{} : std::ranges::max_element(times_, {}, weight)->first;
}

Origins::Origins(const Run& run)
    : stacks_(run.frames.size()), samples_(std::max<std::size_t>(1, run.processes.size())) {
  std::vector<Author> authors(run.frames.size());
  for (FrameId id = 1; id < run.frames.size(); ++id) {
    const HostFrame& frame = run.frames[id];
    const std::string& file = run.names[frame.file];
    const std::string& function = run.names[frame.function];
    Stack& stack = stacks_[id] = stacks_.at(frame.caller);
    const Author outer = authors[frame.caller];
    // Libraries make code from strings too, but `python -c` runs nothing else.
    const bool is_made_up = file == "<string>" && outer != Author::nobody && stack.site.file != frame.file;
    const Author author = is_made_up ? Author::nobody : author_of(file);
    // Python starts a worker with `-c`, which is then no line of the user's.
    const bool starts_a_worker = file.ends_with("multiprocessing/spawn.py");
    authors[id] = starts_a_worker ? author : std::max(author, outer);
    if (starts_a_worker) stack.site = {};
    if (author != Author::nobody && author >= outer) stack.site = {frame.file, frame.line};
    if (file.empty()) {
      (function.starts_with('(')   ? stack.site.shapes
       : function.starts_with('[') ? stack.site.os_call
                                   : stack.site.operation) = frame.function;
    }
    stack.loads_data =
        stack.loads_data || is_named_like_a_loader(function) ||
        has_any(file, {"torch/utils/data/", "tensorflow/python/data/", "nvidia/dali/", "-packages/grain/"});
    // A tuned kernel is launched through its autotuner ever after, but only a trial passes through these.
    stack.tunes =
        stack.tunes || file.ends_with("jax/_src/compiler.py") ||
        (has_any(file, {"triton/runtime/autotuner.py", "torch/_inductor/"}) && contains(function, "bench"));
    stack.in_triton = stack.in_triton || contains(file, "triton/runtime/");
    stack.runs_backward = stack.runs_backward || contains(file, "torch/autograd/");
  }

  std::map<std::pair<std::uint16_t, std::uint32_t>, std::uint64_t> calls;  // of the threads that were sampled
  for (const HostSpan& sample : run.samples) calls.try_emplace({sample.process, sample.thread}, 1);
  for (const HostSpan& call : run.api_calls) {
    const auto found = calls.find({call.process, call.thread});
    if (found != calls.end() && of(call.stack).site.file != 0) ++found->second;
  }
  std::vector<std::pair<std::uint64_t, std::uint32_t>> busiest(samples_.size());
  for (const auto& [thread, count] : calls)
    busiest.at(thread.first) = std::max(busiest.at(thread.first), std::pair(count, thread.second));
  for (const HostSpan& sample : run.samples) {
    if (sample.thread == busiest[sample.process].second) samples_[sample.process].push_back(&sample);
  }
  for (auto& samples : samples_) std::ranges::stable_sort(samples, {}, &HostSpan::start_ns);
}

Site Origins::site_of(const HostSpan* call) const {
  if (call == nullptr) return {};
  Site site = of(call->stack).site;
  const std::vector<const HostSpan*>& all = samples(call->process);
  if (site.file != 0 || all.empty()) return site;
  // A short backward pass can fall between two samples, and a neighbouring step's will do.
  constexpr std::ptrdiff_t kReach = 16;
  const std::ptrdiff_t next =
      std::ranges::lower_bound(all, call->start_ns, {}, &HostSpan::start_ns) - all.begin();
  const auto distance = [&](const HostSpan* sample) {
    return std::pair(site.operation != 0 && !of(sample->stack).runs_backward,
                     std::abs(sample->start_ns - call->start_ns));
  };
  const HostSpan* nearest =
      *std::ranges::min_element(all.begin() + std::max<std::ptrdiff_t>(0, next - kReach),
                                all.begin() + std::min(std::ssize(all), next + kReach), {}, distance);
  const Site& waiting = of(nearest->stack).site;
  return {waiting.file, waiting.line, site.operation, site.shapes};
}

}  // namespace kw::timeline
