#include "commands/port/nvcc/rehearsal.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/port/nvcc/journal.h"
#include "commands/port/tree/state.h"

namespace kw::port {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kSymbol = "__hip_rehearsed_";

fs::path records() { return environment(kRehearsalVariable).value_or(""); }

void refuse_outside(const std::string& output) {
  if (output == "/dev/null" || is_inside(output, records().parent_path())) return;
  throw Error(fmt::format("the build would write {}, which lies outside its copy of the source", output),
              "give --build a command that builds within the tree");
}

// Named by its content, so that a command that comes twice is recorded once.
template <typename Write>
std::string record(std::string_view ending, Write write) {
  Output out;
  JsonWriter json(out, 0);
  json.object([&] { write(json); });
  const std::string text = out.take();
  std::string name = fingerprint(text);
  write_file(records() / (name + std::string(ending)), text);
  return name;
}

Words words_of(const Json& list) {
  Words words;
  for (const Json& word : list.items()) words.push_back(word.text().value_or(""));
  return words;
}

Source read_unit(const Json& json) {
  const auto arch = json["newest_arch"].integer();
  return {.file = json["file"].text().value_or(""),
          .language = json["is_gpu"].boolean() == true ? Language::gpu : Language::cpp,
          .flags = {.include_folders = words_of(json["include_folders"]),
                    .system_folders = words_of(json["system_folders"]),
                    .forced_includes = words_of(json["forced_includes"]),
                    .macros = words_of(json["macros"]),
                    .standard = json["standard"].text().value_or(""),
                    .relocatable = json["relocatable"].boolean() == true},
          .newest_arch = arch ? std::optional(static_cast<int>(*arch)) : std::nullopt,
          .more_headers = words_of(json["more_headers"])};
}

}  // namespace

bool is_rehearsal() { return !records().empty(); }

void rehearse_compile(const Toolkit& toolkit, const Source& source, const std::string& object) {
  refuse_outside(object);
  Words headers;
  for (const std::string& header : source.more_headers) headers.push_back(spelled(header));
  const std::string name = record(".unit", [&](JsonWriter& json) {
    json.field("file", spelled(source.file));
    json.field("is_gpu", source.language == Language::gpu);
    json.field("include_folders", source.flags.include_folders);
    json.field("system_folders", source.flags.system_folders);
    json.field("forced_includes", source.flags.forced_includes);
    json.field("macros", source.flags.macros);
    json.field("standard", source.flags.standard);
    json.field("relocatable", source.flags.relocatable);
    json.field("newest_arch", source.newest_arch);
    json.field("more_headers", headers);
  });
  const Outcome outcome =
      run_program({.argv = {toolkit.clang(), "-c", "-x", "assembler", "-", "-o", object},
                   .input = fmt::format(".globl \"{}{}\"\n.section .note.GNU-stack\n", kSymbol, name)});
  if (!outcome.succeeded()) fail("cannot write {}: {}", object, trim(outcome.err));
}

void rehearse_probe(const std::string& file) {
  if (!is_rehearsal()) return;
  const std::string text = read_file(file);
  write_file(records() / (fingerprint(text) + ".probe"), text);
}

bool rehearse_link(LinkInputs& inputs, std::vector<std::string>& words) {
  if (!is_rehearsal()) return false;
  Words units;
  for (const std::string& symbol : inputs.undefined) {
    if (symbol.starts_with(kSymbol)) units.push_back(symbol.substr(kSymbol.size()));
  }
  if (units.empty() && !inputs.loads_rocm) return false;
  const auto flag = std::ranges::find(words, "-o");
  const std::string output = flag == words.end() || flag + 1 == words.end() ? "a.out" : flag[1];
  refuse_outside(output);
  record(".target", [&](JsonWriter& json) {
    json.field("file", spelled(output));
    json.field("is_program", std::ranges::count(words, "-shared") == 0);
    json.field("units", units);
  });
  inputs.undefined.clear();  // Nothing is downloaded for a program that will never run.
  words.insert(words.end(), {"--unresolved-symbols=ignore-all", "--noinhibit-exec"});
  return true;
}

Rehearsed read_rehearsal(const fs::path& folder) {
  Rehearsed rehearsed;
  std::map<std::string, Source> units;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == ".probe") rehearsed.probes.push_back(read_file(file));
    if (file.extension() == ".unit") units.emplace(file.stem(), read_unit(Json::parse(read_file(file))));
  }
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() != ".target") continue;
    const Json json = Json::parse(read_file(file));
    Patch::Target target{json["file"].text().value_or(""), json["is_program"].boolean() == true};
    for (const std::string& name : words_of(json["units"])) {
      if (units[name].language == Language::gpu) target.units.push_back(units[name].file);
    }
    std::ranges::sort(target.units);
    if (!is_probe(target.path)) rehearsed.targets.push_back(std::move(target));
  }
  for (auto& entry : units) rehearsed.units.push_back(std::move(entry.second));
  std::ranges::stable_sort(rehearsed.units, {}, &Source::file);
  std::ranges::sort(rehearsed.targets, {}, &Patch::Target::path);
  return rehearsed;
}

}  // namespace kw::port
