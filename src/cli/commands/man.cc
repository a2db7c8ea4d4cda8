#include <fmt/core.h>

#include "base/host.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/document.h"
#include "cli/help.h"

namespace kw::cli {
namespace {

// One line of text that troff takes literally.
std::string roff(std::string_view text) {
  std::string line = replace_all(replace_all(text, "\\", "\\e"), "-", "\\-");
  line = replace_all(replace_all(replace_all(line, "'", "\\(aq"), "`", "\\(ga"), "…", "...");
  return "\\&" + replace_all(line, "\n", "\n\\&") + "\n";
}

std::string entry(std::string_view term, std::string_view description) {
  return ".TP\n.B\n" + roff(term) + roff(description);
}

std::string flag_entries(const std::vector<Flag>& flags) {
  std::string text;
  for (const Flag& flag : flags) text += entry(spelling_of(flag), description_of(flag));
  return text;
}

std::string section_for(const Command& command) {
  std::string text = ".SS\n" + roff(usage_of(command)) + roff(command.question) + roff(command.description) +
                     flag_entries(command.flags);
  for (const Example& example : command.examples) {
    text += ".PP\n" + roff(fmt::format("{}:", example.purpose)) + ".RS\n.EX\n" + roff(example.command) +
            ".EE\n.RE\n";
  }
  return text;
}

Report run(const Arguments& /*none*/) {
  std::string page = fmt::format(".TH KERNWRIGHT 1 \"\" \"kernwright {}\"\n", version());
  page += ".SH NAME\nkernwright \\- port, inspect, profile and debug GPU and NPU kernels\n";
  page += ".SH SYNOPSIS\n" + roff("kernwright COMMAND [flags] …");
  page += ".SH COMMANDS\n";
  for (const Command& command : all_commands()) page += section_for(command);
  page += ".SH FLAGS OF EVERY COMMAND\n" + flag_entries(common_flags());
  page +=
      ".SH EXIT STATUS\n" + entry("0", "The job is done, with no finding of severity error.") +
      entry("1",
            "There is such a finding, or a gate failed. With --strict, also a warning or anything skipped.") +
      entry("2", "The job could not be done.");
  page += ".SH FILES\n" +
          entry("kernwright.toml", "A project's defaults: the nearest one at or above the current folder.");
  return document_report(std::move(page));
}

}  // namespace

Command man_command() {
  return {
      .name = "man",
      .question = "Where is the whole reference?",
      .description = "Prints the manual page, in troff. The packages install it already.",
      .examples = {{"kernwright man | man -l -", "Read it"}},
      .run = run,
  };
}

}  // namespace kw::cli
