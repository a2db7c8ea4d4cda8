#include "runtime/symbolizer.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

namespace kw::runtime {

std::vector<std::vector<Frame>> symbolize(std::span<const CodeAddress> addresses,
                                          const std::filesystem::path& tools) {
  if (addresses.empty()) return {};
  Program symbolizer{.argv = {tools / "llvm-symbolizer", "--output-style=JSON", "--inlines",
                              "--functions=short", "--no-debuginfod"},
                     .max_captured_bytes = std::size_t{1} << 30};
  for (const CodeAddress& address : addresses)
    symbolizer.input += fmt::format("\"{}\" {:#x}\n", address.file.string(), address.offset);
  const Outcome outcome = run_program(symbolizer);
  const std::vector<std::string_view> answers = split_lines(outcome.out);  // One line for each address.
  if (answers.size() < addresses.size()) fail("llvm-symbolizer {}", outcome.describe());

  std::vector<std::vector<Frame>> stacks(addresses.size());
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    for (const Json& frame : Json::parse(answers[i])["Symbol"].items()) {
      const std::string function = frame["FunctionName"].text().value_or("");
      std::string file = frame["FileName"].text().value_or("");
      if (file.empty()) continue;
      stacks[i].push_back({.function = function.substr(0, function.find('<')),
                           .file = std::move(file),
                           .line = static_cast<std::uint32_t>(frame["Line"].integer().value_or(0))});
    }
  }
  return stacks;
}

}  // namespace kw::runtime
