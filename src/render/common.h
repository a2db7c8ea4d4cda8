// What the page formats agree on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/layout.h"
#include "model/report.h"

namespace kw::render {

Tone tone_of(Severity severity);
Tone tone_of_diff_line(std::string_view line);

// "2 errors, 1 warning, 3 skipped", or nothing.
std::string tally(const Report& report);

block::Table skipped_table(const Report& report);

// `printable`, on a single line.
std::string one_line(std::string_view text);

// Text cut at its `backticks`: the pieces at odd positions are code.
std::vector<std::string_view> split_code_spans(std::string_view text);

double full_scale_of(const std::vector<block::Bar>& bars);

}  // namespace kw::render
