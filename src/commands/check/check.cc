#include "commands/check/check.h"

#include <algorithm>

#include "ascend/compiled/compiled.h"
#include "ascend/front/cpp.h"
#include "base/error.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/pasted.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/check/database.h"
#include "commands/check/dimensions.h"
#include "commands/check/operator.h"

namespace kw::check {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{32} << 20;

// Their trees are all held at once.
constexpr std::size_t kFilesParsedTogether = 256;

struct Outcome {
  Checked checked;
  std::optional<Error> error;
};

// With the sizes that the TIR gives for these values.
ascend::CheckOptions with_sizes(ascend::CheckOptions engine, const Options& options, std::string_view tir) {
  if (options.tir) engine.sizes.merge(ascend::tensor_sizes_in_tir(tir, *options.tir, engine.values));
  return engine;
}

Checked check_text(std::string_view text, const std::string& file, const ascend::CheckOptions& engine,
                   const Options& options, std::string_view tir) {
  const Steering::Check check = [&](const ascend::CheckOptions& given) {
    return Checked(ascend::check_kernels(text, file, with_sizes(given, options, tir)));
  };
  // A size that the user gave may not go with a dimension that we choose.
  const bool chooses = options.chooses_values && engine.sizes.empty() && !ascend::is_handwritten(text);
  return chooses ? check_with_chosen_values(text, engine, check) : check(engine);
}

// The text of those that can be read twice. Whatever is wrong with one is found again when its turn comes.
std::vector<ascend::SourceFile> sources_among(std::span<const std::string> operands) {
  std::vector<ascend::SourceFile> sources;
  for (const std::string& file : operands) {
    sources.push_back({file});
    try {
      if (std::error_code ignored; operands.size() > 1 && fs::is_regular_file(file, ignored))
        sources.back().text = read_source(file);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return sources;
}

Checked check_operand(const std::string& file, const Options& options,
                      const std::optional<Database>& database, std::string_view tir) {
  if (fs::is_directory(file)) return check_operator(file, options);
  if (!options.shapes.empty())
    throw Error(fmt::format("{}: --shape is for an operator's folder", file), "for a file, give --size");
  if (!options.words.empty())
    throw Error(
        fmt::format("--set: '{}={}' is not understood", options.words[0].first, options.words[0].second),
        "write it as NAME=VALUE with a number; a word is for an attribute of an operator's folder");
  const std::string text = read_source(file);
  if (!database) return check_text(text, file, options.engine, options, tir);
  Checked all;
  for (const std::vector<std::string>& flags : database->flags_of(file)) {
    ascend::CheckOptions engine = options.engine;
    engine.compiler_flags.insert(engine.compiler_flags.begin(), flags.begin(), flags.end());
    all.add(check_text(text, file, engine, options, tir));
  }
  return all;
}

std::vector<Outcome> check_operands(const Options& options, const std::optional<Database>& database,
                                    std::string_view tir) {
  std::vector<Outcome> outcomes(options.files.size());
  Progress progress("checking", outcomes.size());
  for (std::size_t first = 0; first < outcomes.size(); first += kFilesParsedTogether) {
    const auto files =
        std::span(options.files).subspan(first, std::min(kFilesParsedTogether, outcomes.size() - first));
    auto compilations = ascend::parse_ahead(sources_among(files), options.engine.compiler_flags);
    parallel_for(files.size(), [&](std::size_t i) {
      Options own = options;
      own.engine.compilations = std::move(compilations[i]);
      try {
        outcomes[first + i].checked = check_operand(files[i], own, database, tir);
      } catch (const Error& error) {
        if (outcomes.size() == 1) throw;
        outcomes[first + i].error = error;
      }
      progress.advance(files[i]);
    });
  }
  return outcomes;
}

// A misspelt name would otherwise leave something unchecked, with no hint of why.
void mention_unknown_names(const Options& options, const Results& results) {
  std::vector<std::string> tensors;
  for (const CheckedKernel& kernel : results.kernels)
    for (const ascend::TensorUse& tensor : kernel.summary.tensors) tensors.push_back(tensor.name);
  for (const auto& [name, size] : options.engine.sizes) {
    if (std::ranges::find(tensors, name) != tensors.end()) continue;
    const auto meant = closest_match(name, tensors);
    notice(fmt::format("--size {}: no kernel has a tensor of that name{}", name,
                       meant ? fmt::format("; did you mean {}?", *meant) : ""));
  }
  std::vector<std::string> names = tensors;
  for (const CheckedKernel& kernel : results.kernels)
    names.insert(names.end(), kernel.summary.parameters.begin(), kernel.summary.parameters.end());
  for (const auto& [name, values] : options.engine.contents) {
    if (!contains(name, ".") || std::ranges::find(names, name) != names.end()) continue;
    const auto meant = closest_match(name, names);
    notice(fmt::format("--set {}: no kernel has a field of that name{}", name,
                       meant ? fmt::format("; did you mean {}?", *meant) : ""));
  }
}

}  // namespace

std::string read_source(const std::string& file) {
  const MappedFile mapped(file);
  if (mapped.text().size() > kMaxFileBytes) fail("{}:1:1: the file is larger than the limit of 16 MiB", file);
  if (!mapped.text().empty() && !looks_like_text(mapped.text()))
    fail("{}:1:1: this is not a text file", file);
  // A no-break space would join two words, and a kernel or its launch would go unseen.
  return with_plain_spaces(without_colours(decode_text(mapped.text())));
}

Report run(const Options& options) {
  const std::string tir = options.tir ? read_source(*options.tir) : "";
  if (options.tir && ascend::detect_dialect(tir) != ascend::Dialect::tir)
    throw Error(fmt::format("--tir: {} is not TileLang-Ascend's printed TIR", *options.tir),
                "save `func.script()` to a file");
  std::optional<Database> database;
  if (options.database) database.emplace(*options.database);

  std::vector<Outcome> outcomes = check_operands(options, database, tir);
  auto results = std::make_shared<Results>();
  results->compiler_sync = options.engine.compiler_sync;
  Report report{.payload = results};
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    auto& [checked, error] = outcomes[i];
    if (error) {
      report.skipped.push_back({"the whole file", error->what(), {.file = options.files[i]}});
      report.incomplete = true;
      ++results->unread_files;
    }
    results->unlaunched += checked.unlaunched;
    std::ranges::move(checked.set_aside, std::back_inserter(results->set_aside));
    std::ranges::move(checked.left_out, std::back_inserter(results->left_out));
    std::ranges::move(checked.borrowed, std::back_inserter(results->borrowed));
    std::ranges::move(checked.kernels, std::back_inserter(results->kernels));
    std::ranges::move(checked.findings, std::back_inserter(report.findings));
    std::ranges::move(checked.skipped, std::back_inserter(report.skipped));
  }
  if (!report.incomplete) mention_unknown_names(options, *results);
  report.incomplete |= results->unexamined_kernels() > 0;
  return report;
}

}  // namespace kw::check
