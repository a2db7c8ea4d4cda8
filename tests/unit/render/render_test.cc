#include "render/render.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"
#include "model/layout.h"
#include "model/rule.h"

namespace kw::render {
namespace {

using testing::HasSubstr;
using testing::Not;

// Every block, with the same text wherever text can go.
class EveryBlock final : public Payload {
 public:
  explicit EveryBlock(std::string text) : text_(std::move(text)) {}

  void write_json(JsonWriter& /*json*/) const override {}
  std::string summary() const override { return text_; }
  void lay_out(Layout& page) const override {
    using namespace block;
    const std::string& t = text_;
    page.heading(t);
    page.paragraph(t);
    page.add(List{{t}});
    page.add(Facts{{{t, t, t}}});
    page.add(Table{t, {{"name", Fit::name}, {"n", Fit::number}, {"why", Fit::prose}}, {{t, {"1", 1}, t}}});
    page.add(Bars{t, {{t, 1, "1"}}});
    page.add(Histogram{t, {{t, 1, "1"}}});
    page.add(Heatmap{t, "SM", "blocks", std::vector<double>(132, 1)});
    page.add(Roofline{t, 1e12, 1e11, {{t, 2, 1e10}}});
    page.add(Timeline{t, true, {t}, {{t, {{0, 10, 0}, {20, 5, 0}}}}});
    page.add(Treemap{t, {t, 1, {{t, 1}}}});
    page.add(SideBySide{t, t, t, t, "other", {{1, t}}});
  }

 private:
  std::string text_;
};

Report report_of(const std::string& text) {
  Finding finding =
      make_finding(all_rules().front().id, text, {.file = "a b.cu", .line = 3, .column = 5}, text);
  finding.evidence.push_back({.text = text});
  return {"latency", std::make_shared<EveryBlock>(text), {finding}, {{text, text}}};
}

template <typename Renderer>
std::string rendered(Renderer renderer, const std::string& text) {
  Output out;
  renderer(report_of(text), out);
  return out.take();
}

void at_80_columns(const Report& report, Output& out) { text(report, {.columns = 80}, out); }

constexpr const char* kHostile = "</script><img src=x>|\x1b[31m\xff[a](b)";

TEST(Render, TextFits80ColumnsWithLongNames) {
  std::string name = "gemm<";
  while (name.size() < 2000) name += "cute::tuple<cute::C<128>,内核>,";
  const std::string page = rendered(at_80_columns, name);
  for (const std::string_view line : split_lines(page)) EXPECT_LE(display_width(line), 80) << line;
  EXPECT_THAT(page, HasSubstr("a b.cu:3:5: "));
}

TEST(Render, NoFormatPassesOnAnEscapeCodeOrABadByte) {
  for (const auto renderer : {at_80_columns, markdown, html, csv, json, sarif}) {
    const std::string page = rendered(renderer, kHostile);
    EXPECT_THAT(page, HasSubstr("src=x"));
    EXPECT_THAT(page, Not(HasSubstr("\x1b")));
    EXPECT_TRUE(is_utf8(page));
  }
}

TEST(Render, MarkupStaysText) {
  EXPECT_THAT(rendered(html, kHostile), Not(HasSubstr("<img")));
  const std::string page = rendered(markdown, kHostile);
  bool in_fence = false;
  for (const std::string_view line : split_lines(page)) {
    if (line.starts_with("```")) in_fence = !in_fence;
    if (in_fence) continue;
    for (const char* markup : {"<img", ";|", "[a]("}) EXPECT_THAT(line, Not(HasSubstr(markup)));
  }
  EXPECT_THAT(rendered(csv, "=1+1"), HasSubstr("\n'=1+1,1,"));
}

TEST(Render, SarifLocatesAFindingAndDescribesItsRule) {
  const Json run = Json::parse(rendered(sarif, "message"))["runs"].items().at(0);
  const Json result = run["results"].items().at(0);
  const Json place = result["locations"].items().at(0)["physicalLocation"];
  EXPECT_EQ(place["artifactLocation"]["uri"].text(), "a%20b.cu");
  EXPECT_EQ(place["region"]["startLine"].integer(), 3);
  EXPECT_EQ(run["tool"]["driver"]["rules"].items().at(0)["id"].text(), result["ruleId"].text());
}

TEST(Report, StrictFailsOnWhatWasSkipped) {
  const Report report{.skipped = {{"a unit", "no compiler"}}};
  EXPECT_EQ(exit_status(report, false), 0);
  EXPECT_EQ(exit_status(report, true), 1);
  EXPECT_EQ(exit_status({.gate_failed = true}, false), 1);
  EXPECT_EQ(exit_status({.incomplete = true}, false), 2);
}

}  // namespace
}  // namespace kw::render
