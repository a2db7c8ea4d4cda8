#include "ascend/front/cpp.h"

#include "ascend/compiled/compiled.h"
#include "ascend/front/parsed.h"
#include "base/files.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/semantic.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw::ascend {
namespace {

using bytecode::Transfer;

constexpr std::chrono::minutes kPatience(2);

// As bytes, which are also its key among the compilations.
std::string request_for(const SourceFile& source, Dialect dialect, std::vector<std::string> flags) {
  ParseRequest request{source.name, source.text, {}, std::move(flags)};
  if (dialect == Dialect::ascendc || contains(source.text, "AscendC"))
    request.stand_ins.emplace_back("ascendc.h");
  if (dialect == Dialect::pto) request.stand_ins.emplace_back("pto.h");
  if (dialect == Dialect::c_api) request.stand_ins.emplace_back("c_api.h");
  std::string bytes;
  Transfer<false>{bytes}(request);
  return bytes;
}

std::vector<std::string> answers_to(std::vector<std::string> requests) {
  std::string input;
  Transfer<false>{input}(requests);
  std::string output = ask_semantic({"tilelang"}, std::move(input), kPatience);
  std::vector<std::string> answers;
  Transfer<true>{output}(answers);
  return answers;
}

ParsedFile parsed_with(const TranslationUnit& unit, const std::vector<std::string>& flags,
                       const CheckOptions& options) {
  const SourceFile& source = unit.files[0];
  const std::string request = request_for(source, unit.dialect, flags);
  std::string own;
  std::string& answer = options.compilations ? (*options.compilations)[request] : own;
  try {
    if (answer.empty()) answer = answers_to({request}).at(0);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("clang ")) throw;
    throw error.in(source.name + ":1:1");
  }
  ParsedFile parsed;
  Transfer<true>{answer}(parsed);
  if (!parsed.error.empty()) throw Error(parsed.error);
  return parsed;
}

// `--set` also gives a value to a macro that a conditional tests.
ParsedFile parsed_with_values(const TranslationUnit& unit, const CheckOptions& options) {
  for (std::vector<std::string> flags = options.compiler_flags;;) {
    ParsedFile parsed = parsed_with(unit, flags, options);
    const std::size_t before = flags.size();
    for (const ParsedNode& macro : parsed.undefined_macros) {
      const auto given = options.values.find(macro.text);
      if (given == options.values.end()) continue;
      const std::string flag = fmt::format("-D{}={}", macro.text, given->second);
      if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
    }
    if (flags.size() == before) return parsed;
  }
}

const Node* add_node(TranslationUnit& unit, const ParsedNode& parsed) {
  Node node{.kind = parsed.kind,
            .op = parsed.op,
            .place = parsed.place,
            .number = parsed.number,
            .type = parsed.type,
            .text = parsed.text,
            .qualifier = parsed.qualifier};
  for (const ParsedNode& parameter : parsed.parameters) node.parameters.push_back(add_node(unit, parameter));
  for (const ParsedNode& child : parsed.children) node.children.push_back(add_node(unit, child));
  node.id = static_cast<std::uint32_t>(unit.nodes.size());
  return &unit.nodes.emplace_back(std::move(node));
}

void set_cores(Procedure& procedure, std::string_view task_type) {
  if (task_type.ends_with("AIC_1_1")) procedure.vector_cores = 1;
  if (task_type.ends_with("AIC_1_0") || task_type.ends_with("AIC_ONLY")) procedure.vector_cores = 0;
  if (task_type.ends_with("AIV_1_0") || task_type.ends_with("AIV_ONLY") || task_type.ends_with("AIC_0_1")) {
    procedure.has_cube = false;
    procedure.vector_cores = 1;
  }
}

}  // namespace

void read_cpp(TranslationUnit& unit, const CheckOptions& options) {
  const ParsedFile parsed = parsed_with_values(unit, options);
  for (const std::string& header : std::span(parsed.files).subspan(1))
    unit.files.push_back({header, decode_text(read_file(header))});
  for (const ParsedProcedure& given : parsed.procedures) {
    Procedure procedure{.name = given.name,
                        .place = given.place,
                        .slots = given.slots,
                        .is_kernel = given.is_kernel,
                        .is_vector_function = given.is_vector_function,
                        .launches = given.launches};
    for (const ParsedNode& parameter : given.parameters)
      procedure.parameters.push_back(add_node(unit, parameter));
    procedure.body = add_node(unit, given.body);
    set_cores(procedure, given.task_type);
    unit.functions.push_back(std::move(procedure));
  }
  unit.missing_header = parsed.missing_header;
  if (!unit.missing_header.empty())
    for (const ParsedNode& macro : parsed.undefined_macros) unit.open_macros.push_back(add_node(unit, macro));
}

std::vector<std::shared_ptr<Compilations>> parse_ahead(std::span<const SourceFile> sources,
                                                       const std::vector<std::string>& flags) {
  std::vector<std::shared_ptr<Compilations>> all;
  std::vector<std::pair<std::string, Compilations*>> wanted;
  for (const SourceFile& source : sources) {
    all.push_back(std::make_shared<Compilations>());
    if (source.text.size() > kMaxSourceBytes || is_handwritten(source.text)) continue;
    if (const auto dialect = detect_dialect(source.text); dialect && dialect != Dialect::tir)
      wanted.emplace_back(request_for(source, *dialect, flags), all.back().get());
  }
  const std::size_t processes = std::min<std::size_t>(core_count(), wanted.size() / 2);
  parallel_for(processes, [&](std::size_t first) {
    std::vector<std::string> requests;
    for (std::size_t i = first; i < wanted.size(); i += processes) requests.push_back(wanted[i].first);
    try {
      std::vector<std::string> answers = answers_to(requests);
      for (std::size_t i = 0; i < requests.size(); ++i)
        wanted[first + i * processes].second->emplace(std::move(requests[i]), std::move(answers.at(i)));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): each is then parsed alone, so the error finds
                              // its file
    }
  });
  return all;
}

}  // namespace kw::ascend
