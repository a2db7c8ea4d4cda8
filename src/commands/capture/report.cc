#include "commands/capture/report.h"

#include <fmt/format.h>

#include "base/demangle.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "captures/judgement.h"
#include "model/layout.h"

namespace kw::capture {
namespace {

class CapturePayload final : public Payload {
 public:
  explicit CapturePayload(Captured captured) : captured_(std::move(captured)) {}

  void write_json(JsonWriter& json) const override {
    json.field_or_null("file", captured_.file);
    json.field("file_bytes", captured_.file.empty() ? std::nullopt : std::optional(captured_.file_bytes));
    json.field("program_status", captured_.program.shell_status());
    json.objects("launches", captured_.launches, [&](const PackedLaunch& saved) {
      const captures::SavedLaunch& launch = saved.launch;
      json.field("kernel", function_name(launch.symbol));
      json.field("symbol", launch.symbol);
      json.field("ordinal", launch.ordinal);
      json.field("grid", std::vector(launch.shape.grid.begin(), launch.shape.grid.end()));
      json.field("block", std::vector(launch.shape.block.begin(), launch.shape.block.end()));
      json.field("memory_bytes", launch.saved_bytes());
      json.field("stored_bytes", saved.stored_bytes);
      json.field("traced", launch.is_traced);
      json.field_or_null("outcome", saved.outcome);
    });
    json.objects("refused", captured_.refusals, [&](const captures::spool::Refusal& refusal) {
      json.field("kernel", function_name(refusal.symbol));
      json.field("reason", refusal.reason);
    });
  }

  void lay_out(Layout& page) const override {
    if (captured_.launches.empty()) return;
    using block::Fit;
    block::Table table{.columns = {{"kernel", Fit::name},
                                   {"grid", Fit::number},
                                   {"block", Fit::number},
                                   {"memory", Fit::number, "bytes"},
                                   {"chosen by"},
                                   {"in the file", Fit::number, "bytes"},
                                   {"replay"}}};
    std::uint64_t memory = 0;
    for (const auto& [launch, stored, outcome] : captured_.launches) {
      memory += launch.saved_bytes();
      table.rows.push_back({function_name(launch.symbol),
                            captures::extent_text(launch.shape.grid),
                            captures::extent_text(launch.shape.block),
                            {format_bytes(launch.saved_bytes()), launch.saved_bytes()},
                            launch.is_traced ? "access" : "allocation",
                            {format_bytes(stored), stored},
                            outcome.empty() ? "-" : outcome});
    }
    page.add(std::move(table));
    page.paragraph(
        fmt::format(
            "The file holds each kernel's module and arguments, and {} of your program's data from the "
            "GPU. Only you can read it.",
            format_bytes(memory)),
        Tone::muted);
  }

  std::string summary() const override {
    const std::string refused =
        captured_.refusals.empty()
            ? ""
            : fmt::format("; refused {}", count_of(captured_.refusals.size(), "kernel"));
    const std::string ending =
        captured_.program.succeeded() ? "" : "; the program " + captured_.program.describe();
    if (captured_.file.empty()) return fmt::format("Nothing was captured{}{}.", refused, ending);
    return fmt::format("Saved {} in {} ({}){}{}.", count_of(captured_.launches.size(), "launch", "launches"),
                       captured_.file, format_bytes(captured_.file_bytes), refused, ending);
  }

 private:
  Captured captured_;
};

}  // namespace

std::shared_ptr<const Payload> payload_of(Captured captured) {
  return std::make_shared<CapturePayload>(std::move(captured));
}

}  // namespace kw::capture
