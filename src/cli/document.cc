#include "cli/document.h"

#include "base/json_writer.h"
#include "model/layout.h"

namespace kw::cli {
namespace {

class Document final : public Payload {
 public:
  explicit Document(std::string text) : text_(std::move(text)) {}

  void write_json(JsonWriter& json) const override { json.field("text", text_); }
  void lay_out(Layout& page) const override { page.add(block::Verbatim{text_}); }
  std::string summary() const override { return {}; }

 private:
  std::string text_;
};

}  // namespace

Report document_report(std::string text) { return {.payload = std::make_shared<Document>(std::move(text))}; }

}  // namespace kw::cli
