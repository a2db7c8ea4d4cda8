// Whatever a reader accepts goes on through the timeline, the verdicts and the layout, which must
// hold for counters and times that no device would give.
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/output.h"
#include "commands/explain/explain.h"
#include "model/layout.h"
#include "model/report.h"
#include "profiles/load.h"
#include "profiles/readers.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const kw::Report report =
        kw::explain::explain_run(kw::read_capture_bytes(kw::as_text({data, size})), {.metrics = "."});
    kw::Layout page(kw::Medium::browser);
    report.payload->lay_out(page);
    kw::Output out;
    kw::JsonWriter json(out);
    json.object([&] {
      json.field("summary", report.payload->summary());
      report.payload->write_json(json);
    });
    // Only a large file gets there by itself.
    kw::profiles::stream_nsys_trace(kw::as_text({data, size}), {});
  } catch (const kw::Error&) {
    return 0;
  }
  return 0;
}
