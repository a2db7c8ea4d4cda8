// Proposes a fix only when the evidence fits a known pattern. A guess would cost more than silence.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/demangle.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/fix/rebuilt.h"

namespace kw::triage {
namespace {

struct KnownMessage {
  std::string_view words;
  std::string_view fix;
};

constexpr std::array kKnownMessages{
    KnownMessage{
        "Mismatch in sync points",
        "CombineCV pairs Cube's k-th copy of a workspace with Vector's k-th, and the counts differ. Give "
        "each hand-over a workspace of its own, or place the cross-core flags yourself."},
    KnownMessage{
        "Inconsistent read/write",
        "CombineCV paired two reads or two writes of one workspace. Make each side's copies alternate "
        "with the other's, or split the workspace."},
    KnownMessage{"buffer shape must be constant",
                 "On-chip buffers get fixed addresses. Allocate the largest size as a constant, and copy a "
                 "slice of it."},
    KnownMessage{"Invalid config option",
                 "A key of `pass_configs` is unknown to this TileLang; `PassContext.list_configs()` has the "
                 "valid ones."},
    KnownMessage{"ASCEND_HOME_PATH or ASCEND_HOME is not set",
                 "Source CANN's set_env.sh, or pass --lower-only to examine the kernel without CANN."},
    KnownMessage{"No such file or directory: 'bisheng'",
                 "Source CANN's set_env.sh, or pass --lower-only to examine the kernel without CANN."},
    KnownMessage{"No module named 'torch_npu'", "Pass --lower-only to examine the kernel without an NPU."},
    KnownMessage{"has no attribute 'npu'", "Pass --lower-only to examine the kernel without an NPU."},
    KnownMessage{"is already registered for type index",
                 "The installed apache-tvm-ffi is newer than this TileLang was built for. Install the "
                 "version of TileLang's own day."},
    KnownMessage{"No module named 'tilelang'",
                 "Use the Python that has TileLang installed, or put its checkout in PYTHONPATH."},
};

struct UncheckedCast {
  fs::path file;
  std::uint32_t line = 0;  // where the result is used
  std::string type;
};

using Lines = std::vector<std::string_view>;

// `x.as<T>()` is null when x is not a T. Finds results that are used before anything tests them.
std::vector<UncheckedCast> unchecked_casts(const fs::path& file, const Lines& lines, std::size_t begin,
                                           std::size_t end) {
  static const Pattern at_once(R"(\bas<([\w:]+)>\(\)\s*->)");
  static const Pattern stored(R"((\w+)\s*=\s*[^=;]*\bas<([\w:]+)>\(\);)");
  std::vector<UncheckedCast> found;
  for (std::size_t i = begin; i < end; ++i) {
    if (const auto match = at_once.search(lines[i])) {
      found.push_back({file, static_cast<std::uint32_t>(i + 1), std::string((*match)[1])});
    } else if (const auto kept = stored.search(lines[i])) {
      const Pattern use(fmt::format(R"((?<![\w.>]){}\b(\s*->)?)", (*kept)[1]));
      for (std::size_t next = i + 1; next < end; ++next) {
        const auto first_use = use.search(lines[next].substr(0, lines[next].find("//")));
        if (!first_use) continue;
        if (!(*first_use)[1].empty())
          found.push_back({file, static_cast<std::uint32_t>(next + 1), std::string((*kept)[2])});
        break;
      }
    }
  }
  return found;
}

// One past the line that closes the function whose name is on `begin`; or `begin`, for a mere call.
std::size_t end_of_body(const Lines& lines, std::size_t begin) {
  int depth = 0;
  for (std::size_t i = begin; i < lines.size(); ++i) {
    for (const char c : lines[i]) {
      if (c == ';' && depth == 0) return begin;
      if (c == '{') ++depth;
      if (c == '}' && --depth <= 0) return i + 1;
    }
  }
  return begin;
}

std::vector<UncheckedCast> casts_at_line(const Frame& frame) {
  constexpr std::size_t kLinesBack = 20;
  const std::string text = decode_text(read_file(frame.file));
  const Lines lines = split_lines(text);
  const std::size_t end = std::min<std::size_t>(frame.line, lines.size());
  auto found = unchecked_casts(frame.file, lines, end - std::min(end, kLinesBack), end);
  std::erase_if(found, [&](const UncheckedCast& cast) { return cast.line != frame.line; });
  return found;
}

// TileLang is built without line tables, so the function has to be found by its name.
std::vector<UncheckedCast> casts_in_function(const Frame& frame, const fs::path& root) {
  static const Pattern last_two(R"((?:(\w+)::)?(\w+)$)");
  const std::string name = template_name(frame.function);
  const auto parts = last_two.search(name);
  if (!parts) return {};
  const Pattern definition(fmt::format(R"(^\s*(?!return\b|else\b)[\w:<>,*& ]*[ *&:]{}\()", (*parts)[2]));
  std::vector<UncheckedCast> found;
  std::error_code error;
  for (const auto& entry :
       fs::recursive_directory_iterator(root, fs::directory_options::skip_permission_denied, error)) {
    if (!entry.is_regular_file() || !is_compiled_into_library(entry.path().lexically_relative(root)))
      continue;
    const std::string text = read_file(entry.path());
    if (!contains(text, (*parts)[1]) || !contains(text, (*parts)[2])) continue;
    const Lines lines = split_lines(text);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (!definition.found_in(lines[i])) continue;
      for (auto& cast : unchecked_casts(entry.path(), lines, i, end_of_body(lines, i))) found.push_back(cast);
    }
  }
  return found;
}

std::optional<fs::path> source_root(const Options& options, const PassTrace& trace) {
  std::vector<fs::path> roots;
  if (options.source) roots.push_back(*options.source);
  if (trace.tilelang) {
    roots.push_back(fs::path(trace.tilelang->package).parent_path());
    roots.emplace_back(trace.tilelang->package);
  }
  for (const fs::path& root : roots) {
    if (fs::is_directory(root / "src")) return root / "src";
    if (root == options.source) return root;
  }
  return std::nullopt;
}

void suggest_null_check(const Options& options, const Failure& failure, const PassTrace& trace,
                        Finding& finding) {
  const Frame& top = failure.native.front();
  const bool has_line = top.line != 0 && fs::is_regular_file(top.file);
  const auto root = source_root(options, trace);
  if (!has_line && !root) return;
  const auto casts = has_line ? casts_at_line(top) : casts_in_function(top, *root);
  constexpr std::size_t kMostCandidates = 3;
  if (casts.empty() || casts.size() > kMostCandidates) return;
  for (const UncheckedCast& cast : casts) {
    if (has_line) break;  // the source is already among the evidence
    finding.evidence.push_back({fmt::format("the function uses `as<{}>()` without testing it", cast.type),
                                {cast.file, cast.line},
                                excerpt_around(decode_text(read_file(cast.file)), cast.line)});
  }
  if (casts.size() > 1) return;
  const UncheckedCast& cast = casts.front();
  finding.location = {cast.file, cast.line};
  finding.fix = fmt::format(
      "`as<{}>()` gives null for any other kind of node, and line {} of {} uses the result untested{}. Test "
      "it, then handle the other case or reject it with an ICHECK.",
      cast.type, cast.line, cast.file.filename().string(),
      has_line ? "" : " (the only such use in the function; the library has no line table to confirm it)");
}

}  // namespace

void suggest_fix(const Options& options, const Failure& failure, const PassTrace& trace, Finding& finding) {
  for (const auto& [words, fix] : kKnownMessages) {
    if (contains(failure.message, words)) finding.fix = fix;
  }
  if (failure.is_null_access() && !failure.native.empty())
    suggest_null_check(options, failure, trace, finding);
}

}  // namespace kw::triage
