#include "commands/port/hazards/launches.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "commands/port/rewrite/arithmetic.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;

constexpr std::int64_t kMostThreads = 1024;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 40;  // Keeps sums and products in range.

// The name in front of `end`, stepping over template arguments: k in ns::k<float, 4>.
Index name_before(const Tokens& tokens, Index end) {
  constexpr Index kFurthest = 512;
  int depth = 0;
  for (Index i = end - 1; i < end && end - i < kFurthest && !tokens.is(i, ";"); --i) {
    const std::string_view word = tokens.text(i);
    if (depth == 0 && tokens.is(i, Kind::Identifier)) return i;
    if (word.find_first_not_of('>') == std::string_view::npos) depth += static_cast<int>(word.size());
    if (word == "<") --depth;
    if (depth > 0) i = std::min(i, tokens.partner(i));
  }
  return kNoToken;
}

// From `first` to the >>> that ends a launch's configuration.
Range launch_configuration(const Tokens& tokens, Index first) {
  for (Index i = first; i < tokens.size() && !tokens.is(i, ";") && !tokens.is(i, "<<<"); ++i) {
    if (tokens.is(i, ">>>") || (tokens.is(i, ">>") && tokens.is(i + 1, ">"))) return {first, i};
    if (tokens.partner(i) != kNoToken) i = std::max(i, tokens.partner(i));
  }
  return {};
}

std::int64_t threads_in(const BlockShape& block) { return block[0] * block[1] * block[2]; }

std::string describe(const BlockShape& block) {
  if (block[2] != 1) return fmt::format("dim3({}, {}, {})", block[0], block[1], block[2]);
  return block[1] != 1 ? fmt::format("dim3({}, {})", block[0], block[1]) : std::to_string(block[0]);
}

// The smallest block of whole wavefronts that is longer along one axis only.
BlockShape better_block(const BlockShape& block, std::int64_t lanes) {
  BlockShape best{kMostThreads + 1, 1, 1};
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (axis > 0 && block[axis] == 1) continue;
    BlockShape grown = block;
    while (threads_in(grown) % lanes != 0) ++grown[axis];
    if (threads_in(grown) <= threads_in(best)) best = grown;
  }
  if (threads_in(best) > kMostThreads) best = {(threads_in(block) + lanes - 1) / lanes * lanes, 1, 1};
  return best;
}

class LaunchExaminer {
 public:
  LaunchExaminer(FileRewrite& file, std::span<const FunctionOutline> functions)
      : file_(file), tokens_(file.tokens), functions_(functions), evaluator_(file, functions) {
    for (const FunctionOutline& function : functions) {
      if (!function.is_kernel) continue;
      const std::string_view name = tokens_.text(function.name);
      const std::optional<std::int64_t> bytes = static_shared_bytes(function.body);
      found_.kernels.push_back(
          {tokens_.position(function.name), std::string(name), function.has_launch_bounds, bytes});
      // Overloads cannot be told apart by name.
      if (const auto known = static_bytes_.try_emplace(name, bytes).first; known->second != bytes)
        known->second.reset();
    }
  }

  KernelsAndLaunches run() {
    for (const Index i : tokens_.starting_with({"<<", "cu", "hip"})) {
      if (tokens_[i].disabled) continue;
      const std::string_view word = tokens_.text(i);
      if (word == "<<<" && !tokens_.is(i - 1, "operator")) {
        chevrons(i, i + 1);
      } else if (word == "<<" && tokens_.is(i + 1, "<") && !tokens_.is(i - 1, "operator")) {
        chevrons(i, i + 2);  // Some editors write k << <a, b >> > ().
      } else if (word.size() >= std::string_view("cuLaunchKernel").size() && tokens_.is(i + 1, "(")) {
        call(i, word);
      }
    }
    return std::move(found_);
  }

 private:
  void chevrons(Index open, Index first) {
    const std::vector<Range> parts = tokens_.split(launch_configuration(tokens_, first));
    if (parts.size() < 2) return;
    if (const FunctionOutline* caller = function_at(functions_, open);
        caller != nullptr && caller->is_kernel) {
      file_.error("port.nvidia-hardware", open, "a kernel is launched from a kernel, which AMD cannot do",
                  "Launch it from the host, or call the child as a __device__ function.");
    }
    check_grid(open, evaluator_.shape(parts[0]), evaluator_.shape(parts[1]));
    add(name_before(tokens_, open), open, evaluator_.shape(parts[1]),
        parts.size() > 2 ? evaluator_.integer(parts[2]) : 0);
  }

  void call(Index i, std::string_view name) {
    const bool driver = name.starts_with("cuLaunch") || name.starts_with("hipModuleLaunch");
    if (!driver && !name.starts_with("cuda") && !name.starts_with("hip")) return;
    const bool sets_attribute = name.ends_with("FuncSetAttribute");
    if (!sets_attribute && name.find("Launch") == std::string_view::npos) return;
    const std::vector<Range> arguments = tokens_.split(tokens_.inside(i + 1));
    if (arguments.size() < 2) return;
    const Index kernel = name_before(tokens_, arguments[0].end);

    if (sets_attribute) {
      if (arguments.size() == 3 && tokens_.text(arguments[1]).ends_with("MaxDynamicSharedMemorySize"))
        opt_in(i, arguments[2]);
    } else if (name.find("KernelEx") != std::string_view::npos) {
      add(name_before(tokens_, arguments[1].end), i, std::nullopt, std::nullopt);
    } else if (driver && arguments.size() > 7) {
      const auto x = evaluator_.integer(arguments[4]);
      const auto y = evaluator_.integer(arguments[5]);
      const auto z = evaluator_.integer(arguments[6]);
      add(kernel, i, x && y && z ? std::optional(BlockShape{*x, *y, *z}) : std::nullopt,
          evaluator_.integer(arguments[7]));
    } else if (name.find("Kernel") != std::string_view::npos && arguments.size() > 3) {
      const std::size_t bytes = name.ends_with("GGL") ? 3 : 4;
      add(kernel, i, evaluator_.shape(arguments[2]),
          bytes < arguments.size() ? evaluator_.integer(arguments[bytes]) : 0);
    }
  }

  void add(Index kernel, Index fallback, std::optional<BlockShape> block,
           std::optional<std::int64_t> dynamic_bytes) {
    const Index at = kernel != kNoToken ? kernel : fallback;
    const auto in_range = [](std::int64_t extent) { return extent > 0 && extent <= kMostThreads; };
    LaunchSite& launch = found_.launches.emplace_back();
    launch.position = tokens_.position(at);
    launch.kernel = tokens_.text(kernel);
    launch.is_name_pasted =
        tokens_.is(kernel - 1, "##") || file_.project.defines(launch.kernel, Definition::Macro);
    launch.block_macros = evaluator_.take_macros();
    if (block && std::ranges::all_of(*block, in_range)) launch.block = block;
    if (dynamic_bytes >= 0 && dynamic_bytes < kMostBytes) launch.dynamic_shared_bytes = dynamic_bytes;
    if (const auto known = static_bytes_.find(launch.kernel); known != static_bytes_.end())
      launch.static_shared_bytes = known->second;

    if (launch.block) check_block(at, launch.kernel, *launch.block);
    if (launch.static_shared_bytes.value_or(0) + launch.dynamic_shared_bytes.value_or(0) >
        file_.options.lds_bytes) {
      launch.exceeds_lds = true;
      file_.error("port.lds-overflow", at, describe_lds_overflow(launch, file_.options),
                  std::string(kLdsOverflowFix));
    }
  }

  void check_grid(Index at, std::optional<BlockShape> grid, std::optional<BlockShape> block) {
    constexpr double kMostOnAxis = 0x1p32 - 1;
    if (!grid || !block || static_cast<double>((*grid)[0]) * static_cast<double>((*block)[0]) <= kMostOnAxis)
      return;
    file_.error("port.grid-size", at,
                fmt::format("{} blocks of {} threads along x are more than the 2^32 - 1 that AMD can launch",
                            (*grid)[0], (*block)[0]),
                "Launch fewer blocks and let each loop, or spread them over y.");
  }

  void check_block(Index at, std::string_view kernel, const BlockShape& block) {
    const std::int64_t lanes = file_.options.wavefront_lanes;
    const std::int64_t threads = threads_in(block);
    // One thread is meant to be serial.
    if (threads % lanes == 0 || threads == 1 || threads > kMostThreads) return;
    const std::int64_t idle = lanes - threads % lanes;
    const BlockShape better = better_block(block, lanes);
    file_.warning(
        "port.block-size", at,
        fmt::format(
            "{} runs in blocks of {} threads, which leave {} of {} lanes idle: a wavefront of {} has {}",
            kernel, threads, idle, threads + idle, file_.options.target, lanes),
        fmt::format("Launch blocks of {} threads{}, if the kernel does not depend on the size.",
                    threads_in(better), better[1] * better[2] > 1 ? " (" + describe(better) + ")" : ""));
  }

  // CUDA gives a kernel more than 48 KiB only after this call, so a launch without one always fits.
  void opt_in(Index at, Range size) {
    const std::optional<std::int64_t> bytes = evaluator_.integer(size);
    if (bytes && *bytes <= file_.options.lds_bytes) return;
    const std::string amount = bytes ? std::to_string(*bytes) : "`" + tokens_.flat_text(size) + "`";
    file_.warning(
        bytes ? "port.lds-overflow" : "port.lds-unknown", at,
        fmt::format("this asks for {} bytes of dynamic shared memory{}; {} gives a block {} bytes of LDS",
                    amount, bytes ? "" : ", which the source does not settle", file_.options.target,
                    file_.options.lds_bytes),
        std::string(kLdsOverflowFix));
  }

  std::optional<std::int64_t> static_shared_bytes(Range body) {
    std::optional<std::int64_t> total = 0;
    bool conditional = false;
    for (Index i = body.begin; total && i < body.end; ++i) {
      conditional |= tokens_.is(i, "#") && tokens_.text(i + 1).starts_with("if");
      if (!tokens_.is(i, "__shared__") || tokens_.is(i - 1, "extern") || tokens_.is(i + 1, "extern"))
        continue;
      const std::optional<std::int64_t> bytes = conditional ? std::nullopt : declared_bytes(i, body.end);
      total = bytes ? std::optional(*total + *bytes) : std::nullopt;
    }
    return total;
  }

  // Of `__shared__ float a[4][8], b;`, given its first token.
  std::optional<std::int64_t> declared_bytes(Index shared, Index limit) {
    std::optional<std::int64_t> element = size_of_type(tokens_.text(shared - 1));
    std::int64_t elements = 0;
    std::int64_t count = 1;
    for (Index i = shared + 1; i < limit; ++i) {
      const std::string_view word = tokens_.text(i);
      if (word == "," || word == ";") {
        elements += std::exchange(count, 1);
        if (word == ";") return element ? std::optional(*element * elements) : std::nullopt;
      } else if (word == "[") {
        const std::optional<std::int64_t> extent = evaluator_.integer(tokens_.inside(i));
        if (!extent || *extent <= 0 || *extent > kMostBytes / count) break;
        count *= *extent;
      } else if (word == "<" || word == "*" || word == "{") {
        break;
      } else if (size_of_type(word)) {
        element = size_of_type(word);
      }
      if (tokens_.partner(i) != kNoToken) i = std::max(i, tokens_.partner(i));
    }
    return std::nullopt;
  }

  FileRewrite& file_;
  const Tokens& tokens_;
  std::span<const FunctionOutline> functions_;
  Evaluator evaluator_;

  std::unordered_map<std::string_view, std::optional<std::int64_t>> static_bytes_;
  KernelsAndLaunches found_;
};

}  // namespace

KernelsAndLaunches examine_launches(FileRewrite& file, std::span<const FunctionOutline> functions) {
  return LaunchExaminer(file, functions).run();
}

std::string describe_lds_overflow(const LaunchSite& launch, const RewriteOptions& options) {
  const auto part = [](std::optional<std::int64_t> bytes) {
    return bytes ? std::to_string(*bytes) : "unknown";
  };
  return fmt::format(
      "{} needs {}{} bytes of shared memory ({} static, {} dynamic), but {} gives a block {} bytes of LDS",
      launch.kernel, launch.static_shared_bytes && launch.dynamic_shared_bytes ? "" : "at least ",
      launch.static_shared_bytes.value_or(0) + launch.dynamic_shared_bytes.value_or(0),
      part(launch.static_shared_bytes), part(launch.dynamic_shared_bytes), options.target, options.lds_bytes);
}

}  // namespace kw::port
