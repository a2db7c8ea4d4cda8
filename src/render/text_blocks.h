#pragma once

#include "model/layout.h"
#include "render/screen.h"

namespace kw::render {

void draw(Screen& screen, const Block& block);

// text_table.cc
void draw(Screen& screen, const block::Table& table);
void draw(Screen& screen, const block::Facts& facts);

// text_charts.cc
void draw(Screen& screen, const block::Bars& bars);
void draw(Screen& screen, const block::Histogram& histogram);
void draw(Screen& screen, const block::Heatmap& heatmap);
void draw(Screen& screen, const block::Roofline& roofline);
void draw(Screen& screen, const block::Timeline& timeline);

}  // namespace kw::render
