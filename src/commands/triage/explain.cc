// Puts a crash, hang or exception into words, with its place and its evidence.
#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/places.h"
#include "commands/triage/secrets.h"

namespace kw::triage {
namespace {

struct Diagnostic {
  Location place;
  std::string text;
};

// clang and gcc write "file:line:column: error: ...", and nvcc "file(line): error: ...".
std::vector<Diagnostic> diagnostics_in(std::string_view output) {
  static const Pattern mention(
      R"re(^(?:In file included from )?([^\s:()"][^:()"]*\.\w+)(?::(\d+)(?::(\d+))?|\((\d+)\)):? ?(.*)$)re");
  static const Pattern instantiation(R"(at line (\d+) of (\S+\.\w+))");
  const auto number = [](std::string_view digits) {
    return static_cast<std::uint32_t>(parse_integer(digits).value_or(0));
  };
  std::vector<Diagnostic> found;
  for (const std::string_view line : split_lines(output)) {
    if (const auto match = mention.search(line)) {
      const auto& part = *match;
      found.push_back(
          {{std::string(part[1]), number(part[2]) + number(part[4]), number(part[3])}, std::string(part[5])});
    } else if (const auto from = instantiation.search(line)) {
      found.push_back({{std::string((*from)[2]), number((*from)[1])}, {}});
    }
  }
  return found;
}

bool is_error(const Diagnostic& diagnostic) {
  static const Pattern error(R"(^(fatal |catastrophic )?error\b)");
  return error.found_in(diagnostic.text);
}

// TileLang compiles a temporary file that is gone by now, so a place in a file that no longer
// exists is a place in the generated source.
std::optional<Finding> compiler_error(const Diagnosis& diagnosis, const Secrets& secrets) {
  const Failure& failure = diagnosis.failure;
  const auto diagnostics = diagnostics_in(failure.message + "\n" + diagnosis.capture.outcome.out);
  const auto error = std::ranges::find_if(diagnostics, is_error);
  if (error == diagnostics.end()) return std::nullopt;
  const bool is_generated = !failure.device_source.empty();
  Finding finding = make_finding(
      "triage.compile-error",
      fmt::format("{}: {}",
                  is_generated ? "the device compiler rejected the generated source" : "compiling failed",
                  error->text),
      error->place);

  const auto is_gone = [](const Diagnostic& diagnostic) {
    std::error_code ignored;
    return !fs::is_regular_file(diagnostic.place.file, ignored);
  };
  if (!is_gone(*error)) {
    const std::string excerpt = excerpt_around(decode_text(read_file(error->place.file)), error->place.line);
    finding.evidence.push_back({"the line that it rejected", error->place, secrets.strike(excerpt)});
  }
  auto ours = std::find_if(error, diagnostics.end(), is_gone);
  if (ours == diagnostics.end()) ours = std::ranges::find_if(diagnostics, is_gone);
  if (is_generated && ours != diagnostics.end()) {
    finding.location = ours->place;
    finding.location.file = diagnosis.capture.folder / failure.device_source;
    finding.evidence.push_back({"the generated source", finding.location,
                                excerpt_around(diagnosis.read(failure.device_source), ours->place.line)});
  }
  return finding;
}

std::string where(const Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  if (!failure.device_source.empty()) return " in the device compiler";
  const Lowering* lowering = diagnosis.capture.trace.find_lowering(failure.culprit.lowering);
  if (lowering == nullptr) return {};
  if (failure.culprit.step) return " in pass " + lowering->steps.at(*failure.culprit.step).label();
  if (!failure.culprit.pass.empty()) return " in " + failure.culprit.pass;
  return lowering->steps.empty() ? " before the first pass" : " after pass " + lowering->steps.back().label();
}

Location place_of(const Failure& failure) {
  if (!failure.place.file.empty()) return failure.place;
  std::error_code ignored;
  for (const Frame& frame : failure.native) {
    // A system library may have line tables, yet its source is not here and not the user's.
    if (frame.line != 0 && fs::exists(frame.file, ignored) && !frame.file.starts_with("/usr/include/"))
      return {frame.file, frame.line};
  }
  if (!failure.culprit.lowering.empty() || failure.python.empty()) return {};
  return {failure.python.front().file, failure.python.front().line};
}

std::string first_line(std::string_view message) {
  const auto lines = split_lines(trim(message));
  return lines.empty() ? "" : elide(lines.front(), 300);
}

Finding describe_crash(const Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  std::string message = fmt::format("crashed with {}{}", failure.signal, where(diagnosis));
  if (!failure.native.empty() && !failure.native.front().function.empty())
    message += ", in " + elide(failure.native.front().function, 160);
  if (!failure.message.empty()) message += ": " + first_line(failure.message);
  Finding finding = make_finding("triage.crash", message);
  if (failure.fault_address) {
    finding.evidence.push_back({fmt::format(
        "it touched address {:#x}{}", *failure.fault_address,
        failure.is_null_access() ? ", which is a null pointer or a member reached through one" : "")});
  }
  return finding;
}

Finding describe_exception(const Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  const std::string& output = diagnosis.capture.outcome.out;
  std::string message =
      failure.type.empty() ? "the command " + diagnosis.capture.outcome.describe() : failure.type;
  message += where(diagnosis);
  if (!failure.message.empty()) message += ": " + first_line(failure.message);
  const bool is_check = contains(failure.message, "Check failed");
  Finding finding = make_finding(is_check ? "triage.failed-check" : "triage.exception", message);

  constexpr std::size_t kLinesShown = 12;
  auto lines = split_lines(trim(failure.type.empty() ? output : failure.message));
  if (lines.size() > kLinesShown) lines.erase(lines.begin(), lines.end() - kLinesShown);
  if (lines.size() > (failure.type.empty() ? 0 : 1))
    finding.evidence.push_back(
        {failure.type.empty() ? "its last output" : "its message", {}, join(lines, "\n")});
  return finding;
}

}  // namespace

void explain_failure(const Options& options, Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  if (failure.kind == FailureKind::none) return;
  const Secrets secrets(options.command);
  const bool may_be_compiler =
      !failure.device_source.empty() || failure.type.empty() || contains(failure.type, "CalledProcessError");
  std::optional<Finding> finding;
  if (failure.kind == FailureKind::exception && may_be_compiler) finding = compiler_error(diagnosis, secrets);
  if (finding) {
    diagnosis.blame(std::move(*finding), failure.culprit);
    return;
  }

  if (failure.kind == FailureKind::crash) {
    finding = describe_crash(diagnosis);
  } else if (failure.kind == FailureKind::hang) {
    finding = make_finding("triage.hang", fmt::format("still running{} after {:g} s", where(diagnosis),
                                                      options.timeout_seconds));
  } else {
    finding = describe_exception(diagnosis);
  }
  const Location& place = finding->location =
      as_installed(diagnosis.capture.trace, options.source, place_of(failure));
  if (std::error_code ignored; fs::is_regular_file(place.file, ignored)) {
    const std::string excerpt =
        secrets.strike(excerpt_around(decode_text(read_file(place.file)), place.line));
    if (!excerpt.empty()) finding->evidence.push_back({"the source", place, excerpt});
  }
  suggest_fix(options, failure, diagnosis.capture.trace, *finding);
  explain_lack_of_room(diagnosis, *finding);
  diagnosis.blame(std::move(*finding), failure.culprit);
}

}  // namespace kw::triage
