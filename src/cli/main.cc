#include <new>

#include "base/error.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/deliver.h"
#include "cli/help.h"
#include "cli/parse.h"

namespace kw::cli {
namespace {

constexpr int kNotDone = 2;

int run(const std::vector<std::string>& words) {
  if (words.empty()) {
    std::fputs(general_help().c_str(), stderr);
    return kNotDone;
  }
  const std::string& first = words.front();
  if (first == "--version" || first == "-V") {
    print(fmt::format("kernwright {}\n", version()));
    return 0;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    print(words.size() > 1 ? help_for(find_command(words[1])) : general_help());
    return 0;
  }
  if (first.starts_with('-'))
    throw Error(fmt::format("{} comes before the command", first), "write `kernwright COMMAND [flags]`");

  const Command& command = find_command(first);
  Arguments arguments = parse(command, {words.begin() + 1, words.end()});
  if (arguments.has("help")) {
    print(help_for(command));
    return 0;
  }
  if (!arguments.has("no-config")) apply_project_defaults(arguments);
  Delivery delivery(arguments);
  Report report = command.run(arguments);
  check_interrupt();
  report.command = command.name;
  delivery.deliver(report);
  return exit_status(report, arguments.has("strict"));
}

}  // namespace
}  // namespace kw::cli

int main(int argc, char** argv) {
  kw::install_interrupt_handlers();
  try {
    return kw::cli::run({argv + 1, argv + argc});
  } catch (const kw::Interrupted& interrupted) {
    kw::notice("interrupted");
    kw::exit_by_signal(interrupted.signal);
  } catch (const kw::Error& error) {
    kw::notice(fmt::format("error: {}{}{}", error.what(), error.hint().empty() ? "" : "; ", error.hint()));
  } catch (const std::bad_alloc&) {
    kw::notice("error: out of memory");
  } catch (const std::exception& error) {
    kw::notice(fmt::format("error: {}", error.what()));
  }
  return kw::cli::kNotDone;
}
