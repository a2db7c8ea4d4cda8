#include "commands/emulate/emulate.h"

#include <algorithm>

#include "base/command_line.h"
#include "base/demangle.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "model/layout.h"
#include "runtime/emulation.h"

namespace kw::emulate {
namespace {

using runtime::EmulatedKernel;

constexpr std::size_t kMostRowsOnTerminal = 10;

std::size_t count(const std::vector<Finding>& findings, std::string_view rule) {
  return static_cast<std::size_t>(std::ranges::count(findings, rule, &Finding::rule));
}

class EmulatePayload final : public Payload {
 public:
  EmulatePayload(runtime::Emulation emulation, const Options& options, const std::vector<Finding>& findings)
      : emulation_(std::move(emulation)),
        target_(options.target),
        program_(options.command.front()),
        faults_(findings.size() - count(findings, "emulate.unsupported")),
        is_unsupported_(faults_ != findings.size()),
        has_hung_(count(findings, "emulate.hang") != 0) {}

  void write_json(JsonWriter& json) const override {
    json.key("device").object([&] {
      json.field("arch", target_);
      json.field_or_null("name", emulation_.product);
      json.field("emulated", true);
    });
    json.field("program_status", emulation_.outcome.shell_status());
    json.objects("kernels", emulation_.kernels, [&](const EmulatedKernel& kernel) {
      json.field("name", demangle(kernel.name));
      json.field("symbol", kernel.name);
      json.field("launches", kernel.launches);
      json.field("unfinished_launches", kernel.unfinished);
      json.field("repeated_launches", kernel.repeated);
      json.field("instructions", kernel.instructions);
      json.field("matrix_instructions", kernel.matrix_instructions);
      json.field("lds_instructions", kernel.lds_instructions);
    });
  }

  void lay_out(Layout& page) const override {
    if (emulation_.kernels.empty()) return;
    using block::Fit;
    block::Table table{.columns = {{"kernel", Fit::name},
                                   {"launches", Fit::number},
                                   {"instructions", Fit::number},
                                   {"matrix", Fit::number},
                                   {"LDS", Fit::number}}};
    const auto cell = [](std::uint64_t number) { return block::Cell(format_count(number), number); };
    for (const EmulatedKernel& kernel : emulation_.kernels) {
      if (page.medium() == Medium::terminal && table.rows.size() == kMostRowsOnTerminal) break;
      table.rows.push_back({function_name(kernel.name), cell(kernel.launches), cell(kernel.instructions),
                            cell(kernel.matrix_instructions), cell(kernel.lds_instructions)});
    }
    const std::size_t hidden = emulation_.kernels.size() - table.rows.size();
    page.add(std::move(table));
    if (hidden != 0)
      page.paragraph(
          fmt::format("{} did less. `--format json` lists them all.", count_of(hidden, "more kernel")),
          Tone::muted);
    std::uint64_t repeated = 0;
    for (const EmulatedKernel& kernel : emulation_.kernels) repeated += kernel.repeated;
    if (repeated != 0)
      page.paragraph(fmt::format("{} repeated an earlier one on the same data, and did not need to be run.",
                                 count_of(repeated, "launch", "launches")),
                     Tone::muted);
    page.paragraph("Any times that the program read are the emulator's, and say nothing about the hardware.",
                   Tone::muted);
  }

  std::string summary() const override {
    const std::string ending = fmt::format("{} {}", fs::path(program_).filename().string(),
                                           has_hung_ ? "was stopped" : emulation_.outcome.describe());
    const std::string verdict = faults_ != 0 ? count_of(faults_, "fault") + " found" : "No fault found";
    std::uint64_t launches = 0;
    std::uint64_t unfinished = 0;
    for (const EmulatedKernel& kernel : emulation_.kernels) {
      launches += kernel.launches;
      unfinished += kernel.unfinished;
    }
    if (is_unsupported_ && faults_ == 0)
      return fmt::format("Not proved: the program needs what the emulated {} lacks.", target_);
    if (launches == 0 && faults_ == 0)
      return fmt::format("Nothing was checked: {}, and launched no kernel on the emulated {}.", ending,
                         target_);
    const std::string cut =
        unfinished != 0 && faults_ == 0
            ? fmt::format(" before {} had ended", count_of(unfinished, "launch", "launches"))
            : "";
    return fmt::format("{} in {} on an emulated {} ({}); {}{}.", verdict,
                       count_of(launches, "launch", "launches"),
                       replace_all(emulation_.product, "AMD Instinct ", ""), target_, ending, cut);
  }

 private:
  runtime::Emulation emulation_;
  std::string target_;
  std::string program_;
  std::size_t faults_;
  bool is_unsupported_;
  bool has_hung_;
};

}  // namespace

Report run(const Options& options) {
  program_of(options.command);
  runtime::Emulation emulation = runtime::emulate({.argv = options.command,
                                                   .out = Stream::inherit,
                                                   .err = Stream::inherit,
                                                   .inherit_stdin = true,
                                                   .pass_signals = true},
                                                  options.target);
  Report report{.findings = std::move(emulation.findings), .child_status = emulation.outcome.shell_status()};
  if (emulation.kernels.empty() && report.findings.empty()) {
    report.skipped.push_back({"every check", emulation.product.empty() ? "the program did not open the GPU"
                                                                       : "the program launched no kernel"});
  }
  for (const EmulatedKernel& kernel : emulation.kernels) {
    if (kernel.unfinished != 0 && report.findings.empty())
      report.skipped.push_back({fmt::format("the rest of {}", function_name(kernel.name)),
                                kernel.last_seen.empty()
                                    ? "the program ended while it ran"
                                    : fmt::format("it never ended; {}", kernel.last_seen)});
  }
  report.payload = std::make_shared<EmulatePayload>(std::move(emulation), options, report.findings);
  return report;
}

}  // namespace kw::emulate
