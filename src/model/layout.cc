#include "model/layout.h"

namespace kw {

void block::Table::erase_column(std::size_t index) {
  const auto offset = static_cast<std::ptrdiff_t>(index);
  columns.erase(columns.begin() + offset);
  for (std::vector<Cell>& row : rows) row.erase(row.begin() + offset);
}

Layout::Layout(Medium medium) : medium_(medium) {}
Layout::~Layout() = default;

template <typename B>
void Layout::add(B block) {
  blocks_.emplace_back(std::move(block));
}

template void Layout::add(block::Heading);
template void Layout::add(block::Paragraph);
template void Layout::add(block::List);
template void Layout::add(block::Facts);
template void Layout::add(block::Table);
template void Layout::add(block::Code);
template void Layout::add(block::Verbatim);
template void Layout::add(block::Bars);
template void Layout::add(block::Histogram);
template void Layout::add(block::Heatmap);
template void Layout::add(block::Roofline);
template void Layout::add(block::Timeline);
template void Layout::add(block::Treemap);
template void Layout::add(block::SideBySide);

void Layout::heading(std::string text, int level) { add(block::Heading{std::move(text), level}); }
void Layout::paragraph(std::string text, Tone tone) { add(block::Paragraph{std::move(text), tone}); }

}  // namespace kw
