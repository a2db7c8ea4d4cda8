#include "commands/port/verify/output_match.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <vector>

#include "base/text.h"

namespace kw::port {
namespace {

using Lines = std::vector<std::string_view>;
using Words = std::vector<std::string>;

constexpr auto kUnits = std::to_array<std::string_view>(
    {"ns",      "us",           "ms",           "s",     "sec",    "secs",   "msec",  "usec",
     "seconds", "milliseconds", "microseconds", "flops", "gflops", "tflops", "gflop", "tflop",
     "cycles",  "clocks",       "fps",          "gbps"});
constexpr auto kLabels = std::to_array<std::string_view>(
    {"time", "elapsed", "bandwidth", "throughput", "performance", "speedup", "latency", "gflops", "tflops"});

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }
bool is_number(const std::string& word) { return is_digit(word[word.size() > 1 && word[0] == '-' ? 1 : 0]); }

// Numbers, runs of letters and single signs, without the spaces: "1.5ms" is two words.
Words words_of(std::string_view line) {
  Words words;
  for (std::size_t begin = 0, end = 1; begin < line.size(); begin = end++) {
    if (std::isspace(static_cast<unsigned char>(line[begin])) != 0) continue;
    // A difference of two times has either sign.
    const bool is_signed = line[begin] == '-' && end < line.size() && is_digit(line[end]) &&
                           (begin == 0 || std::isalnum(static_cast<unsigned char>(line[begin - 1])) == 0);
    const bool hex = line.substr(begin).starts_with("0x");
    const auto continues = [&](char c) {
      if (!is_signed && !is_digit(line[begin])) return is_letter(line[begin]) && is_letter(c);
      const std::string_view rest = line.substr(end);
      const bool exponent = rest.starts_with("e-") || rest.starts_with("e+") ||
                            (line[end - 1] == 'e' && (c == '-' || c == '+'));
      return is_digit(c) || c == '.' || exponent || (hex && is_letter(c));
    };
    while (end < line.size() && continues(line[end])) ++end;
    words.emplace_back(line.substr(begin, end - begin));
  }
  return words;
}

bool is_one_of(std::span<const std::string_view> list, std::string_view word) {
  return std::ranges::find(list, to_lower(word)) != list.end();
}

bool is_timing(const Words& words, std::size_t i) {
  const auto word = [&](std::size_t at) { return at < words.size() ? words[at] : std::string(); };
  const std::size_t unit = word(i + 1) == "(" ? i + 2 : i + 1;
  if (is_one_of(kUnits, word(unit)) || (word(unit + 1) == "/" && is_one_of(kUnits, word(unit + 2))))
    return true;
  std::size_t label = i - 1;
  while (label < i && !is_letter(words[label][0]) && !is_number(words[label]) && words[label] != ",") --label;
  return is_one_of(kLabels, word(label));
}

// How many words were left out, or nothing if the lines differ.
std::optional<int> match_line(std::string_view original, const Lines& reruns, std::string_view twin) {
  if (original == twin || std::ranges::count(reruns, twin) > 0) return 0;
  const Words expected = words_of(original);
  std::vector<Words> repeats;
  for (const std::string_view line : reruns) repeats.push_back(words_of(line));
  const Words actual = words_of(twin);
  if (actual.size() != expected.size()) return std::nullopt;
  int ignored = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (expected[i] == actual[i]) continue;
    const bool varies = std::ranges::any_of(repeats, [&](const Words& again) {
      return again.size() == expected.size() && again[i] != expected[i];
    });
    if (!is_number(expected[i]) || !is_number(actual[i]) || !(varies || is_timing(expected, i)))
      return std::nullopt;
    ++ignored;
  }
  return ignored;
}

OutputMatch match_lines(const Lines& original, std::span<const Lines> reruns, const Lines& twin) {
  const auto line = [](const Lines& lines, std::size_t i) {
    return i < lines.size() ? lines[i] : "(end of output)";
  };
  OutputMatch match;
  match.lines = static_cast<int>(original.size());
  for (std::size_t i = 0; i < std::max(original.size(), twin.size()); ++i) {
    Lines again;
    for (const Lines& rerun : reruns) {
      if (rerun.size() == original.size()) again.push_back(line(rerun, i));
    }
    const std::optional<int> ignored = match_line(line(original, i), again, line(twin, i));
    if (!ignored) {
      match.difference = {static_cast<int>(i + 1), std::string(line(original, i)),
                          std::string(line(twin, i))};
      break;
    }
    match.ignored_words += *ignored;
  }
  return match;
}

Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

}  // namespace

OutputMatch match_output(std::string_view original, std::span<const std::string> reruns,
                         std::string_view twin) {
  const Lines first = split_lines(original);
  std::vector<Lines> later;
  for (const std::string& rerun : reruns) later.push_back(split_lines(rerun));
  // Threads that print do so in any order. That is excused only if the original shows it too.
  const auto is_reordered = [&](const Lines& lines) {
    return lines != first && sorted(lines) == sorted(first);
  };
  if (std::ranges::any_of(later, is_reordered))
    return match_lines(sorted(first), {}, sorted(split_lines(twin)));
  return match_lines(first, later, split_lines(twin));
}

}  // namespace kw::port
