#include "runtime/source_lines.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "runtime/rocm.h"
#include "runtime/symbolizer.h"

namespace kw::runtime {
namespace {

constexpr std::size_t kMostCallers = 6;

// For each offset of each site. A fault is still worth reporting with no line.
std::vector<std::vector<Frame>> frames_of(std::span<const CodeSite> sites) {
  std::vector<CodeAddress> addresses;
  for (const CodeSite& site : sites) {
    for (const std::uint64_t offset : site.offsets) addresses.push_back({site.file, offset});
  }
  if (addresses.empty()) return {};
  const std::optional<Rocm> rocm = find_rocm();
  const std::optional<fs::path> tools = rocm ? rocm->llvm_tools : find_llvm_tools();
  try {
    if (!tools) fail("there is no symbolizer");
    return symbolize(addresses, *tools);
  } catch (const Error&) {
    return std::vector<std::vector<Frame>>(addresses.size());
  }
}

bool is_library(const fs::path& file, const fs::path& rocm_root) {
  const std::string text = file.string();
  const fs::path folder = file.parent_path();
  const bool is_support_header = file.extension() == ".h" && (folder.filename() == "kernwright" ||
                                                              folder.string().ends_with("kernwright/ptx"));
  return is_support_header || text.starts_with("/usr/include/") || text.starts_with("/usr/lib/") ||
         contains(text, "/lib/clang/") || contains(text, "/include/hip/") ||
         (!rocm_root.empty() && rocm_root != "/usr" && is_inside(file, rocm_root));
}

std::string line_of(const Location& location) {
  if (std::error_code ignored; !fs::is_regular_file(location.file, ignored)) return {};
  std::ifstream file(location.file);
  std::string line;
  for (std::uint32_t number = 0; number < location.line && std::getline(file, line);) ++number;
  return file ? std::string(trim(line)) : std::string();
}

CallStack stack_of(std::vector<Location> frames, const fs::path& rocm_root) {
  const auto is_users = [&](const Location& frame) { return !is_library(frame.file, rocm_root); };
  if (std::ranges::any_of(frames, is_users)) std::erase_if(frames, std::not_fn(is_users));
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  frames.resize(std::min(frames.size(), 1 + kMostCallers));
  for (Location& frame : frames) {
    if (is_inside(frame.file, ".")) frame.file = fs::proximate(frame.file);
  }
  return {frames.front(), line_of(frames.front()), {frames.begin() + 1, frames.end()}};
}

}  // namespace

std::vector<CallStack> find_source_lines(std::span<const CodeSite> sites, const fs::path& rocm_root) {
  const std::vector<std::vector<Frame>> answers = frames_of(sites);
  auto answer = answers.begin();
  std::vector<CallStack> stacks;
  for (const CodeSite& site : sites) {
    std::vector<Location> frames;
    for (std::size_t i = 0; i < site.offsets.size(); ++i) {
      for (const Frame& frame : *answer++) {
        if (frame.line != 0)
          frames.push_back({.file = fs::path(frame.file).lexically_normal(), .line = frame.line});
      }
    }
    CallStack& stack =
        stacks.emplace_back(frames.empty() ? CallStack{} : stack_of(std::move(frames), rocm_root));
    if (stack.place.file.empty() && !site.offsets.empty()) stack.place.offset = site.offsets.front();
  }
  return stacks;
}

}  // namespace kw::runtime
