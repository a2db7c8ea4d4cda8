// Line differences, by Myers's greedy algorithm.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kw {

// Lines [old_begin, old_end) became [new_begin, new_end), counted from 0. Either range may be empty.
struct Hunk {
  std::size_t old_begin;
  std::size_t old_end;
  std::size_t new_begin;
  std::size_t new_end;

  bool operator==(const Hunk&) const = default;
};

using Lines = std::span<const std::string_view>;

// Each line keeps its ending, so joining them gives `text` back.
std::vector<std::string_view> lines_with_endings(std::string_view text);

// Always a correct script, and the shortest one unless thousands of lines have moved.
std::vector<Hunk> diff_lines(Lines old_lines, Lines new_lines);

// What `diff -u` prints and `patch` reads. Empty if the texts are equal.
std::string unified_diff(std::string_view old_text, std::string_view new_text, std::string_view old_name,
                         std::string_view new_name, std::size_t context = 3);

}  // namespace kw
