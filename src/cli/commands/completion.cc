#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/document.h"
#include "model/rule.h"

namespace kw::cli {
namespace {

// The words that a command's operand can be, where they are known and are not files.
std::string operand_words(const Command& command) {
  if (command.name == "completion") return "bash zsh fish";
  if (command.name != "rule") return {};
  std::vector<std::string_view> ids;
  for (const Rule& rule : all_rules()) ids.push_back(rule.id);
  return join(ids, " ");
}

// Where it offers no words, `-o default` has bash complete file names.
std::string bash_script() {
  std::vector<std::string_view> names;
  std::string flags;
  std::string values;
  for (const Command& command : all_commands()) {
    names.push_back(command.name);
    std::vector<std::string> spellings;
    for (const Flag* flag : flags_of(command)) {
      spellings.push_back(fmt::format("--{}", flag->name));
      if (!flag->choices.empty())
        values +=
            fmt::format("    '{} --{}') words='{}' ;;\n", command.name, flag->name, join(flag->choices, " "));
    }
    flags += fmt::format("      {}) words='{}' ;;\n", command.name, join(spellings, " "));
    if (const std::string words = operand_words(command); !words.empty())
      values += fmt::format("    '{} '*) words='{}' ;;\n", command.name, words);
  }
  return fmt::format(R"(_kernwright() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  [[ $word == = ]] && word=
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *" -- "* ]] && return
  case "${{COMP_WORDS[1]}} $previous" in
{}  esac
  if ((COMP_CWORD == 1)); then
    words='{}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _kernwright kernwright
)",
                     values, join(names, " "), flags);
}

std::string zsh_specification(const Flag& flag) {
  std::string help = replace_all(replace_all(replace_all(flag.help, "[", "\\["), "]", "\\]"), ":", "\\:");
  const std::string name = fmt::format("{}--{}", flag.repeatable ? "*" : "", flag.name);
  if (flag.value.empty()) return fmt::format("{}[{}]", name, help);
  const std::string action = flag.choices.empty() ? "_files" : "(" + join(flag.choices, " ") + ")";
  return fmt::format("{}{}[{}]:{}value:{}", name, flag.implied.empty() ? "=" : "=-", help,
                     flag.implied.empty() ? "" : ":", action);
}

std::string zsh_script() {
  std::string commands;
  std::string cases;
  for (const Command& command : all_commands()) {
    commands += fmt::format("    {}\n", shell_quote(fmt::format("{}:{}", command.name, command.question)));
    cases += fmt::format("  {})\n    _arguments -S \\\n", command.name);
    for (const Flag* flag : flags_of(command))
      cases += fmt::format("      {} \\\n", shell_quote(zsh_specification(*flag)));
    const std::string words = operand_words(command);
    cases += fmt::format("      '*:operand:{}' ;;\n", words.empty() ? "_files" : "(" + words + ")");
  }
  return fmt::format(R"(#compdef kernwright
if ((CURRENT == 2)); then
  local -a subcommands=(
{}  )
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     commands, cases);
}

std::string fish_script() {
  std::string script;
  for (const Command& command : all_commands()) {
    script += fmt::format("complete -c kernwright -f -n __fish_use_subcommand -a {} -d {}\n", command.name,
                          shell_quote(command.question));
    const std::string start =
        fmt::format("complete -c kernwright -n '__fish_seen_subcommand_from {}'", command.name);
    if (const std::string words = operand_words(command); !words.empty())
      script += fmt::format("{} -f -a '{}'\n", start, words);
    for (const Flag* flag : flags_of(command)) {
      script += fmt::format("{} -l {}", start, flag->name);
      if (flag->letter != 0) script += fmt::format(" -s {}", flag->letter);
      if (!flag->value.empty() && flag->implied.empty()) script += " -r";
      if (!flag->choices.empty()) script += fmt::format(" -f -a '{}'", join(flag->choices, " "));
      script += fmt::format(" -d {}\n", shell_quote(flag->help));
    }
  }
  return script;
}

Report run(const Arguments& arguments) {
  const std::string& shell = arguments.operands().front();
  if (shell == "bash") return document_report(bash_script());
  if (shell == "zsh") return document_report(zsh_script());
  if (shell == "fish") return document_report(fish_script());
  fail("SHELL must be one of bash, zsh, fish, not '{}'", shell);
}

}  // namespace

Command completion_command() {
  return {
      .name = "completion",
      .question = "How does my shell complete these commands?",
      .description = "Prints a completion script for bash, zsh or fish. The packages install them already.",
      .operands = {.name = "SHELL", .at_least = 1, .at_most = 1},
      .examples = {{"source <(kernwright completion bash)", "For this shell"}},
      .run = run,
  };
}

}  // namespace kw::cli
