// Blocks as HTML. Every piece of users' text passes through `escape`, or through JSON that a script
// shows with textContent or on a canvas.
#pragma once

#include <string>
#include <string_view>

#include "base/output.h"
#include "model/layout.h"

namespace kw::render::web {

// Safe in an element and in a quoted attribute.
std::string escape(std::string_view text);
// The CSS class.
std::string_view class_of(Tone tone);

// html_charts.cc
void write(Output& out, const block::Bars& bars);
void write(Output& out, const block::Histogram& histogram);
void write(Output& out, const block::Heatmap& heatmap);
void write(Output& out, const block::Roofline& roofline);
void write(Output& out, const block::Timeline& timeline);
void write(Output& out, const block::Treemap& treemap);

// html_source.cc
void write(Output& out, const block::Code& code);
void write(Output& out, const block::SideBySide& pair);

}  // namespace kw::render::web
