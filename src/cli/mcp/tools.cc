#include "cli/mcp/tools.h"

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"

namespace kw::cli::mcp {
namespace {

constexpr std::string_view kNotServed[] = {"mcp", "man", "completion", "nvcc"};
// Any other command is taken to run programs and to write files.
constexpr std::string_view kReaders[] = {"inspect", "explain", "compare", "check", "doctor", "ptx", "rule"};
constexpr std::string_view kCommonFlags[] = {"format", "strict"};
constexpr std::string_view kOperands = "operands";
constexpr std::string_view kFolder = "working-directory";

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

std::vector<Tool> make_tools() {
  std::vector<Tool> tools;
  for (const Command& command : all_commands()) {
    if (is_among(command.name, kNotServed)) continue;
    Tool plain{std::string(command.name), &command, {}, nullptr, is_among(command.name, kReaders)};
    std::vector<const Flag*> acting;
    for (const Flag& flag : command.flags)
      (plain.only_reads && flag.command_line_only ? acting : plain.flags).push_back(&flag);
    for (const Flag& flag : common_flags()) {
      if (is_among(flag.name, kCommonFlags)) plain.flags.push_back(&flag);
    }
    tools.push_back(plain);
    for (const Flag* flag : acting) {
      tools.push_back({fmt::format("{}_{}", command.name, replace_all(flag->name, "-", "_")), &command,
                       plain.flags, flag});
      tools.back().flags.push_back(flag);
    }
  }
  return tools;
}

const std::vector<Tool>& all_tools() {
  static const std::vector<Tool> tools = make_tools();
  return tools;
}

std::string_view type_of(const Flag& flag) {
  if (flag.value.empty()) return "boolean";
  if (flag.value == "N") return "integer";
  return flag.value == "SECONDS" || flag.value == "FRACTION" ? "number" : "string";
}

void write_flag(const Flag& flag, JsonWriter& json) {
  const auto write_value = [&] {
    json.field("type", type_of(flag));
    if (!flag.choices.empty()) json.field("enum", flag.choices);
  };
  json.key(flag.name).object([&] {
    json.field("description", fmt::format("{}: {}", spelling_of(flag), description_of(flag)));
    if (!flag.repeatable) return write_value();
    json.field("type", "array");
    json.key("items").object(write_value);
  });
}

void write_schema(const Tool& tool, JsonWriter& json) {
  const Operands& operands = tool.command->operands;
  json.field("type", "object");
  json.key("properties").object([&] {
    if (operands.at_most != 0) {
      json.key(kOperands).object([&] {
        json.field("description", operands.is_program ? "The program to run and its arguments, with no shell"
                                                      : replace_all(operands.name, "-- ", ""));
        json.field("type", "array");
        json.key("items").object([&] { json.field("type", "string"); });
        json.field("minItems", operands.at_least);
      });
    }
    for (const Flag* flag : tool.flags) write_flag(*flag, json);
    json.key(kFolder).object([&] { json.field("type", "string"); });
  });
  json.key("required").array([&] {
    if (operands.at_least != 0) json.value(kOperands);
    if (tool.required != nullptr) json.value(tool.required->name);
  });
  json.field("additionalProperties", false);
}

std::string description_for(const Tool& tool) {
  const std::string what =
      tool.required != nullptr
          ? fmt::format("As `{}`, and also: {}.", tool.command->name, tool.required->help)
          : fmt::format("{}\n{}", tool.command->question, tool.command->description);
  return what + (tool.only_reads ? "\nIt only reads." : "\nIt can run programs and write files.");
}

std::string word_of(const Json& value, std::string_view name) {
  std::string word;
  if (const auto text = value.text()) {
    word = *text;
  } else if (const auto integer = value.integer()) {
    word = std::to_string(*integer);
  } else if (const auto number = value.number()) {
    word = fmt::format("{}", *number);
  } else {
    fail("{} takes a string or a number", name);
  }
  if (word.find('\0') != std::string::npos) fail("{} holds a NUL character", name);
  return word;
}

// One value may stand for a list of one.
std::vector<std::string> words_of(const Json& value, std::string_view name) {
  std::vector<std::string> words;
  for (const Json& item : value.is_array() ? value.items() : std::vector{value})
    words.push_back(word_of(item, name));
  return words;
}

const Flag& flag_named(const Tool& tool, const std::string& name) {
  std::vector<std::string> names{std::string(kOperands), std::string(kFolder)};
  for (const Flag* flag : tool.flags) {
    if (flag->name == name) return *flag;
    names.emplace_back(flag->name);
  }
  for (const Tool& other : all_tools()) {
    if (other.command == tool.command && other.required != nullptr && other.required->name == name)
      fail("{} has no argument '{}'; call {}", tool.name, name, other.name);
  }
  const auto meant = closest_match(name, names);
  fail("{} has no argument '{}'{}", tool.name, name, meant ? fmt::format("; did you mean {}?", *meant) : "");
}

// A value is joined to its flag, so it can never be taken for another.
void add_flag(const Flag& flag, const Json& value, std::vector<std::string>& argv) {
  if (const auto is_on = value.boolean(); is_on && (flag.value.empty() || !flag.implied.empty())) {
    if (*is_on)
      argv.push_back(fmt::format("--{}{}{}", flag.name, flag.implied.empty() ? "" : "=", flag.implied));
    return;
  }
  if (flag.value.empty()) fail("{} takes true or false", flag.name);
  for (const std::string& word :
       flag.repeatable ? words_of(value, flag.name) : std::vector{word_of(value, flag.name)})
    argv.push_back(fmt::format("--{}={}", flag.name, word));
}

}  // namespace

const Tool* find_tool(std::string_view name) {
  const auto tool = std::ranges::find(all_tools(), name, &Tool::name);
  return tool != all_tools().end() ? &*tool : nullptr;
}

void write_tools(JsonWriter& json) {
  json.objects("tools", all_tools(), [&](const Tool& tool) {
    json.field("name", tool.name);
    json.field("description", description_for(tool));
    json.key("inputSchema").object([&] { write_schema(tool, json); });
    json.key("annotations").object([&] {
      json.field("readOnlyHint", tool.only_reads);
      json.field("destructiveHint", !tool.only_reads);
      json.field("openWorldHint", !tool.only_reads);
    });
  });
}

Program program_for(const Tool& tool, const Json& arguments) {
  if (!arguments.is_null() && !arguments.is_object())
    fail("the arguments of {} must be an object", tool.name);
  if (tool.required != nullptr && arguments[tool.required->name].is_null())
    fail("{} needs {}", tool.name, tool.required->name);
  Program program{.argv = {this_program(), std::string(tool.command->name), "--color=never"},
                  .merge_err_into_out = true,
                  .own_group = true};
  std::vector<std::string> operands;
  for (const auto& [name, value] : arguments.members()) {
    if (value.is_null()) continue;
    if (name == kOperands) {
      operands = words_of(value, name);
    } else if (name == kFolder) {
      program.folder = word_of(value, name);
    } else {
      add_flag(flag_named(tool, name), value, program.argv);
    }
  }
  program.argv.emplace_back("--");
  program.argv.insert(program.argv.end(), operands.begin(), operands.end());
  return program;
}

}  // namespace kw::cli::mcp
