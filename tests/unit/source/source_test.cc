#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "source/edits.h"
#include "source/tokens.h"

namespace kw::source {
namespace {

using testing::ElementsAre;

std::vector<std::string> spellings(std::string_view text) {
  const Tokens tokens(text);
  std::vector<std::string> result;
  result.reserve(tokens.size());
  for (Index i = 0; i < tokens.size(); ++i) result.emplace_back(tokens.text(i));
  return result;
}

std::vector<std::string> arguments(std::string_view call) {
  const Tokens tokens(call);
  std::vector<std::string> result;
  for (const Range range : tokens.split(tokens.inside(1))) result.push_back(tokens.flat_text(range));
  return result;
}

std::vector<int> faulty_lines(std::string_view text) {
  const Tokens tokens(text);
  std::vector<int> lines;
  for (const Diagnostic& diagnostic : tokens.diagnostics())
    lines.push_back(tokens.position_at(diagnostic.offset).line);
  return lines;
}

TEST(Lexer, ReadsLiteralsWhole) {
  EXPECT_THAT(spellings(R"(1'000'000 0x1p-3f .5e+2 '\'' u8"a\"b")"),
              ElementsAre("1'000'000", "0x1p-3f", ".5e+2", R"('\'')", R"(u8"a\"b")"));
  EXPECT_THAT(spellings("R\"x(a)\"\n)x\" b"), ElementsAre("R\"x(a)\"\n)x\"", "b"));
  EXPECT_THAT(spellings("#include <a//b.h>\nk<<<1,2>>>"),
              ElementsAre("#", "include", "<a//b.h>", "k", "<<<", "1", ",", "2", ">>>"));
}

TEST(Lexer, ASpliceContinuesACommentUnlessItEndsAGbkCharacter) {
  EXPECT_THAT(spellings("// a \\\r\nb\r\nc"), ElementsAre("c"));
  EXPECT_THAT(spellings("// \x81\\\nb"), ElementsAre("b"));
  EXPECT_THAT(spellings("/*/ a */ b"), ElementsAre("b"));
}

TEST(Lexer, ADirectiveRunsToTheEndOfItsLogicalLine) {
  const Tokens tokens("#define A \\\n 1 /*\n*/ 2\nb");
  ASSERT_EQ(tokens.directives().size(), 1U);
  EXPECT_EQ(tokens.flat_text(tokens.directives()[0].body), "A 1 2");
  EXPECT_EQ(tokens.position(tokens.size() - 1).line, 4);
}

TEST(Brackets, TemplateCommasAreNotArgumentCommas) {
  EXPECT_THAT(arguments("f(a<b, c<d, e>>(g), h)"), ElementsAre("a<b, c<d, e>>(g)", "h"));
  EXPECT_THAT(arguments("f(a < b, c > d)"), ElementsAre("a < b", "c > d"));
}

TEST(Brackets, SoundCodeHasNoFault) {
  EXPECT_THAT(faulty_lines("#if A\nstruct S {\n#endif\n#if !A\nstruct T {\n#endif\n};\n"), ElementsAre());
  EXPECT_THAT(faulty_lines("#if A\nif (a) {\n#else\nif (b) {\n#endif\n}\n"), ElementsAre());
  EXPECT_THAT(faulty_lines("#define BEGIN {\n#error don't\n#if 0\nit's (\n#endif\n"), ElementsAre());
  EXPECT_THAT(faulty_lines("#ifdef __cplusplus\nextern \"C\" {\n#endif\n#ifdef __cplusplus\n}\n#endif\n"),
              ElementsAre());
}

TEST(Brackets, OneSlipIsReportedOnce) {
  EXPECT_THAT(faulty_lines("void f() {\n  g(1;\n}\nvoid h() {}\n"), ElementsAre(2));
  EXPECT_THAT(faulty_lines("\n\n}\n"), ElementsAre(3));
}

TEST(Strings, EscapesAreResolved) {
  EXPECT_EQ(string_value("\"a\\n\\x41\\101\\\nb\""), "a\nAAb");
  EXPECT_EQ(string_value("R\"x(\\n)x\""), "\\n");
}

TEST(Edits, KeepLinesAndTheFilesLineEnding) {
  const Tokens tokens("#define A f(1, \\\r\n 2)\r\ng(\r\n);");
  Edits edits(tokens);
  edits.replace(Range{3, 9}, "x");
  edits.replace(Range{9, 12}, "y");
  EXPECT_EQ(edits.apply(), "#define A x \\\r\n\r\ny\r\n;");
}

TEST(Edits, TheOuterOneWinsAndCrossingOnesAreRefused) {
  const Tokens tokens("a b c d");
  Edits edits(tokens);
  edits.replace(1, "B");
  edits.replace(Range{0, 3}, "[" + edits.edited_text({0, 3}) + "]");
  edits.replace(2, "C");
  EXPECT_EQ(edits.apply(), "[a B c] d");
  EXPECT_THROW(edits.replace(Range{2, 4}, "x"), std::logic_error);
}

std::string any_source() {
  static constexpr auto kPieces = std::to_array<std::string_view>(
      {"a", "R", "1",  " ",         "\n",        "\r\n",      "\\",         "\\\n",        "\"",  "'",
       "/", "*", "//", "/*",        "*/",        "(",         ")",          "{",           "}",   "<",
       ">", ",", "#",  "\n#if 0\n", "\n#if A\n", "\n#else\n", "\n#endif\n", "\n#include ", "\x81"});
  std::string text;
  for (const std::uint8_t pick : *rc::gen::arbitrary<std::vector<std::uint8_t>>())
    text += kPieces[pick % kPieces.size()];
  return text;
}

RC_GTEST_PROP(Lexer, EveryByteIsInATokenOrACommentOrIsBlank, ()) {
  const std::string text = any_source();
  const Tokens tokens(text);
  std::vector<int> owners(text.size());
  const auto own = [&](Offset begin, Offset end) {
    for (Offset at = begin; at < end; ++at) ++owners.at(at);
  };
  for (Index i = 0; i < tokens.size(); ++i) own(tokens[i].begin, tokens[i].end);
  for (const ByteRange comment : tokens.comments()) own(comment.begin, comment.end);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_blank = std::string_view(" \r\n\\").find(text[at]) != std::string_view::npos;
    RC_ASSERT(owners[at] == 1 || (owners[at] == 0 && is_blank));
  }
}

// A text shorter than a window is read a byte at a time, and a longer one from bit masks.
RC_GTEST_PROP(Lexer, ReadsATextAlikeWhereverAWindowCutsIt, ()) {
  std::string text;
  while (text.size() < 50) {
    text += *rc::gen::element<std::string>("a", "u8", "R", "1", "e", ".", "+", "-", ">", "<", "=", ":", "&",
                                           "*", "/", "#", "include", "'", "\"", "(", ")", " ", "\n", "\r\n",
                                           "\\\n", "\xC3\xA9");
  }
  const auto read = [](std::string_view source, Offset shift) {
    const Tokens tokens(source);
    std::vector<std::tuple<Offset, int, int, bool>> result;
    result.reserve(tokens.size());
    for (Index i = 0; i < tokens.size(); ++i) {
      const Token& token = tokens[i];
      RC_ASSERT(token.head == head_of(tokens.text(i)));
      result.emplace_back(token.begin - shift, static_cast<int>(token.kind),
                          token.kind == Kind::Other ? 0 : token.end - token.begin, token.in_directive);
    }
    return result;
  };
  text += " .\n";
  const auto shift = *rc::gen::inRange<Offset>(0, 64);
  RC_ASSERT(read(text, 0) == read(std::string(shift, ' ') + text + std::string(128, ' '), shift));
}

RC_GTEST_PROP(Tokens, MentionsAgreesWithFind, ()) {
  const auto letters = rc::gen::container<std::string>(rc::gen::element('a', 'b', '\xC3'));
  const std::string text = *letters;
  const std::string wanted = *rc::gen::scale(0.1, letters);
  RC_ASSERT(Tokens(text).mentions(wanted) == (text.find(wanted) != std::string::npos));
}

RC_GTEST_PROP(Edits, ReplacingARangeMovesNoLine, ()) {
  const std::string text = "\n" + any_source() + " ";
  const Tokens tokens(text);
  const Index begin = *rc::gen::inRange<Index>(0, tokens.size() + 1);
  Edits edits(tokens);
  edits.replace(Range{begin, *rc::gen::inRange<Index>(begin, tokens.size() + 1)}, "x");
  RC_ASSERT(std::ranges::count(edits.apply(), '\n') == std::ranges::count(text, '\n'));
}

}  // namespace
}  // namespace kw::source
