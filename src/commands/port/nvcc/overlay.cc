#include "commands/port/nvcc/overlay.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "commands/port/pipeline.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/tree/support_headers.h"

namespace kw::port {
namespace {

// Where each directive above the code starts, and then the code.
std::vector<source::Index> head_of(const source::Tokens& tokens) {
  std::vector<source::Index> starts;
  source::Index next = 0;
  for (const source::Directive& directive : tokens.directives()) {
    if (directive.hash != next) break;
    starts.push_back(std::exchange(next, directive.body.end));
  }
  if (next < tokens.size()) starts.push_back(next);
  return starts;
}

// A port adds lines only at the top of a file. Counted from the code upwards, the rest pair off with the
// original's, and #line gives each its number back.
std::string with_original_lines(std::string_view ported, std::string_view original) {
  std::string text(ported);
  if (ported == original) return text;
  const source::Tokens ours(ported);
  const source::Tokens theirs(original);
  std::vector<source::Index> our_head = head_of(ours);
  std::vector<source::Index> their_head = head_of(theirs);
  for (; !our_head.empty() && !their_head.empty(); our_head.pop_back(), their_head.pop_back()) {
    const source::Position place = theirs.position(their_head.back());
    text.insert(ours[our_head.back()].begin,
                fmt::format("#line {}\n{:{}}", place.line, "", place.column - 1));
  }
  return text;
}

}  // namespace

Overlay::Overlay(const Toolkit& toolkit, const Source& source)
    : toolkit_(toolkit),
      options_{.out = toolkit.root, .target = toolkit.options.target},
      job_{options_, toolkit.options, report_, Tree(options_, report_)},
      files_(job_, toolkit, source) {
  options_.jobs = 1;
  options_.hip_flags = {"-Wno-everything"};  // For the analysis. Warnings are left to the compile.
  std::ranges::copy(source.last_flags, std::back_inserter(options_.hip_flags));
  options_.analyse = source.analyse && source.language == Language::gpu;
  choose_arch(job_, source.newest_arch);
  job_.shown_root = "/";
  port_units(job_);
}

std::vector<std::string> Overlay::write(const fs::path& folder) const {
  constexpr std::string_view kArchHeader = "kernwright/arch.h";
  std::map<std::string, fs::path> ports{{toolkit_.include() / kArchHeader, folder / kArchHeader}};
  write_file(folder / kArchHeader, configure_support_header(embedded_content(support_files(), kArchHeader),
                                                            job_.tree.project(), job_.rewrite_options));
  for (const auto& [path, entry] : files_.entries()) {
    if (job_.tree.entries()[entry].kind != Entry::Kind::source) continue;
    // Even a file with no edits, which may have been UTF-16.
    ports[path] = folder / job_.tree.entries()[entry].path;
    write_file(ports[path], with_original_lines(job_.ported_text(entry), job_.tree.entries()[entry].text));
  }

  Output out;
  JsonWriter json(out);
  json.object([&] {
    json.field("version", 0);
    json.field("use-external-names", false);
    json.objects("roots", ports, [&](const auto& port) {
      json.field("type", "file");
      json.field("name", port.first);
      json.field("external-contents", spelled(port.second));
    });
  });
  write_file(folder / "kernwright/overlay.json", out.take());

  Unit unit = job_.units.front();
  for (SearchPath& path : unit.search) path.ported = path.origin;
  std::vector<std::string> flags{"-ivfsoverlay", folder / "kernwright/overlay.json"};
  std::ranges::move(hip_arguments(unit, toolkit_.include()), std::back_inserter(flags));
  flags.insert(flags.end(), {"-isystem", toolkit_.include()});
  return flags;
}

}  // namespace kw::port
