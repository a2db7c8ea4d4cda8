#include "cli/help.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "render/screen.h"

namespace kw::cli {
namespace {

constexpr std::size_t kWidth = 80;

std::string two_columns(const std::string& left, std::string_view right, std::size_t left_width) {
  const bool left_fits = left.size() + 4 <= left_width;
  std::string text = left_fits ? "" : "  " + left + "\n";
  std::string lead = left_fits ? "  " + left : "";
  for (const std::string& line : render::wrap(right, kWidth - left_width)) {
    text += render::pad_right(std::exchange(lead, ""), left_width) + line + "\n";
  }
  return text;
}

std::string flag_section(std::string_view title, const std::vector<Flag>& flags) {
  if (flags.empty()) return {};
  std::string text = fmt::format("\n{}:\n", title);
  for (const Flag& flag : flags)
    text += two_columns((flag.letter != 0 ? "" : "    ") + spelling_of(flag), description_of(flag), 28);
  return text;
}

}  // namespace

std::string usage_of(const Command& command) {
  const Operands& operands = command.operands;
  std::string rest = operands.is_program ? fmt::format("-- {}", operands.name) : std::string(operands.name);
  if (operands.at_least == 0 && !rest.empty()) rest = "[" + rest + "]";
  return std::string(trim(fmt::format("kernwright {} [flags] {}", command.name, rest)));
}

std::string spelling_of(const Flag& flag) {
  std::string text = fmt::format("--{}", flag.name);
  if (flag.letter != 0) text = fmt::format("-{}, {}", flag.letter, text);
  if (flag.value.empty()) return text;
  return flag.implied.empty() ? fmt::format("{} {}", text, flag.value)
                              : fmt::format("{}[={}]", text, flag.value);
}

std::string description_of(const Flag& flag) {
  std::vector<std::string> notes;
  if (!flag.choices.empty()) notes.push_back(join(flag.choices, ", "));
  if (!flag.fallback.empty()) notes.push_back(fmt::format("default {}", flag.fallback));
  if (flag.repeatable) notes.emplace_back("may be repeated");
  return notes.empty() ? std::string(flag.help) : fmt::format("{} ({})", flag.help, join(notes, "; "));
}

std::string general_help() {
  std::string text =
      "kernwright ports, inspects, profiles and debugs GPU and NPU kernels.\n\nUsage: kernwright COMMAND "
      "[flags] …\n\nCommands:\n";
  for (const Command& command : all_commands())
    text += two_columns(std::string(command.name), command.question, 14);
  return text + flag_section("Flags of every command", common_flags()) +
         "\nExit status: 0 done, 1 an error was found or a gate failed, 2 not done.\n"
         "`kernwright COMMAND --help` has each command's flags and examples.\n";
}

std::string help_for(const Command& command) {
  std::string text = fmt::format("{}\n\nUsage: {}\n\n{}\n", command.question, usage_of(command),
                                 join(render::wrap(command.description, kWidth), "\n"));
  text += flag_section("Flags", command.flags) + flag_section("Flags of every command", common_flags());
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples)
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.command);
  return text;
}

}  // namespace kw::cli
