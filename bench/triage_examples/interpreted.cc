// Prints, as JSON, what the interpreter says that a kernel computes after its last pass. on_gpu.py runs the
// generated CUDA on the same inputs, and compares.
//
// Usage: interpreted HOST.tir LAST.tir
#include <fmt/core.h>

#include "base/files.h"
#include "base/json_writer.h"
#include "tir/values/run.h"

int main(int argc, char** argv) {
  using namespace kw::tir::values;
  if (argc != 3) return 2;
  const std::string host = kw::read_file(argv[1]);
  const std::string last = kw::read_file(argv[2]);
  const Execution result = run(compile(last, {false, false, false, true, false}, host), {});
  if (result.fault) return 1;
  kw::Output out;
  kw::JsonWriter json(out, 0);
  json.object([&] {
    json.key("scalars").object([&] {
      for (const auto& [name, value] : result.scalars) json.field(name, value);
    });
    json.objects("tensors", result.tensors, [&](const Memory& tensor) {
      std::vector<std::int64_t> indices;
      std::vector<double> numbers;
      for (const auto& [begin, end] : tensor.written_pages()) {
        for (std::int64_t i = begin; i < end; ++i) {
          const Cell cell = tensor.load(i * tensor.type.bits, tensor.type, 0);
          if (cell.origin == 0) continue;
          indices.push_back(i);
          numbers.push_back(as_number(cell.value, tensor.type));
        }
      }
      json.field("name", tensor.name);
      json.field("kind", static_cast<int>(tensor.type.kind));
      json.field("bits", static_cast<int>(tensor.type.bits));
      json.field("mantissa", static_cast<int>(tensor.type.mantissa));
      json.field("elements", tensor.bits / tensor.type.bits);
      json.field("indices", indices);
      json.field("values", numbers);
    });
  });
  fmt::print("{}\n", out.take());
}
