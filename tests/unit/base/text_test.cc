#include "base/text.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/demangle.h"
#include "base/error.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/statistics.h"
#include "base/unicode.h"
#include "base/units.h"

namespace kw {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(Text, NumbersMustBeWhole) {
  EXPECT_EQ(parse_integer("0x10"), 16);
  EXPECT_EQ(parse_integer("-7"), -7);
  EXPECT_EQ(parse_number("1.5e3"), 1500);
  for (const char* bad : {"", "12abc", "1.5", "99999999999999999999", "0x"})
    EXPECT_FALSE(parse_integer(bad)) << bad;
  for (const char* bad : {"", "1,5", "nan", "inf"}) EXPECT_FALSE(parse_number(bad)) << bad;
}

TEST(Text, LinesLoseTheirEndings) { EXPECT_THAT(split_lines("a\r\n\nb\n"), ElementsAre("a", "", "b")); }

TEST(Text, AShellReadsAQuotedWordBack) {
  for (const char* word : {"", "a b", "it's", "$(echo no)", "`x`", "*", "a\nb", "~", "#", "\\"}) {
    EXPECT_EQ(run_program({.argv = {"sh", "-c", "printf %s " + shell_quote(word)}}).out, word);
  }
}

TEST(Unicode, EveryEncodingDecodesToTheSameText) {
  EXPECT_EQ(decode_text("\xEF\xBB\xBF"
                        "a \xC2\xB5s\r\n"),
            "a µs\n");
  EXPECT_EQ(decode_text("a \xB5s\r"), "a µs\n");
  EXPECT_EQ(decode_text("\xFF\xFE"
                        "a\0 \0\xB5\0s\0\n\0"sv),
            "a µs\n");
  EXPECT_EQ(decode_text("\xFE\xFF\0a\0 \0\xB5\0s\0\n"sv), "a µs\n");
  EXPECT_EQ(decode_text("// \xC4\xDA\xBA\xCB\xBA\xAF\xCA\xFD"), "// 内核函数");
  EXPECT_EQ(decode_text("a\0b\0"sv), "ab");
  EXPECT_EQ(decode_text("\xFF\xFE=\xD8\x80\xDE=\xD8x\0y"sv), "\U0001F680\uFFFDx");
  EXPECT_EQ(decode_text("\0\0\xFE\xFF\0\0\0\xB5"sv), "µ");
  EXPECT_EQ(decode_text("内核函数\xE5"), "内核函数\uFFFD");
  EXPECT_EQ(decode_text("内核函数\xF4\x90\x80\x80内核函数内核函数").find('\xF4'), std::string::npos);
}

TEST(Unicode, AnyBytesBecomeSafeToShow) {
  EXPECT_TRUE(rc::check([](const std::string& bytes, std::uint8_t width) {
    const std::string shown = printable(bytes);
    RC_ASSERT(is_utf8(shown) && is_utf8(decode_text(bytes)));
    RC_ASSERT(shown.find_first_of("\x1b\r\b\a") == std::string::npos);
    RC_ASSERT(display_width(elide(shown, width + 1U)) <= width + 1U);
  }));
}

TEST(Json, WhatIsWrittenReadsBack) {
  EXPECT_TRUE(rc::check([](const std::string& bytes, std::int64_t whole, double real) {
    const std::string text = decode_text(bytes);
    Output out;
    JsonWriter json(out);
    json.object([&] {
      json.field("text", text);
      json.field("raw", bytes);
      json.field("whole", whole);
      json.field("real", real);
    });
    const Json read = Json::parse(out.take());
    RC_ASSERT(*read["text"].text() == text);
    RC_ASSERT(*read["whole"].integer() == whole);
    RC_ASSERT(*read["real"].number() == real);
    RC_ASSERT(read["absent"]["deeper"].is_null());
  }));
}

TEST(Json, TextStaysReadableUnlessATerminalWouldObeyIt) {
  Output out;
  JsonWriter(out, 0).value(std::vector<std::string>{"µs \"\n\xFF", "\u009B2J"});
  EXPECT_EQ(out.take(), "[\"µs \\\"\\n\uFFFD\", \"\\u009B2J\"]");
}

TEST(Json, BadInputIsAnError) {
  EXPECT_THROW(Json::parse("{\"a\": "), Error);
  EXPECT_THROW(Json::parse(std::string(100000, '[')), Error);
}

TEST(Units, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_duration(999.7), "1.00 us");
  EXPECT_EQ(format_duration(12345), "12.3 us");
  EXPECT_EQ(format_bytes(49152), "48 KiB");
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_si(3.35e12, "B/s"), "3.35 TB/s");
}

TEST(Demangle, ReadsNamesOfAnyLength) {
  EXPECT_EQ(function_name("_ZN2ns4gemmIfLi8EEEvPT_i"), "ns::gemm<float, 8>");
  EXPECT_EQ(function_name("std::enable_if<((8)>(0)), void>::type ns::norm<8>(float*)"), "ns::norm<8>");
  EXPECT_EQ(template_name("_ZN2ns4gemmIfLi8EEEvPT_i"), "ns::gemm");
  const std::string name(3000, 'k');
  EXPECT_EQ(demangle("_Z3000" + name + "v"), name + "()");
  EXPECT_EQ(demangle("_Znonsense"), "_Znonsense");
}

TEST(Pattern, SearchesLongTextAndRefusesABadExpression) {
  EXPECT_THAT(*Pattern("(\\w+)<(\\d+)>").search("void gemm<8>()"), ElementsAre("gemm<8>", "gemm", "8"));
  EXPECT_TRUE(Pattern("a.*b").found_in("a" + std::string(1000000, 'x') + "b"));
  EXPECT_THROW(Pattern("("), Error);
}

TEST(Statistics, MatchKnownValues) {
  const std::vector<double> samples{2, 4, 4, 4, 5, 5, 7, 9};
  EXPECT_DOUBLE_EQ(median(samples), 4.5);
  EXPECT_NEAR(standard_deviation(samples), 2.13809, 1e-5);
  // t(0.975, 18) = 2.101, and each mean has a relative error of 0.1 / sqrt(10).
  const auto interval = ratio_interval({10, 200, 20}, {10, 100, 10});
  EXPECT_NEAR(interval->low, 1.821, 0.003);
  EXPECT_NEAR(interval->high, 2.197, 0.003);
  EXPECT_FALSE(ratio_interval({1, 200, 0}, {10, 100, 10}));
}

}  // namespace
}  // namespace kw
