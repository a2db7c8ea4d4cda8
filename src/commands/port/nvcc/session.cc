#include "commands/port/nvcc/session.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace kw::port {

void Session::trace(std::string_view text) const {
  if (is_dry() || line.has("verbose"))
    write_all(STDERR_FILENO, fmt::format("#$ {}\n", text), "to standard error");
}

int Session::execute(const std::vector<std::string>& argv) const {
  trace(shell_command(argv));
  return is_dry() ? 0 : stand_in_for(argv);
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  if (std::error_code ignored; fs::is_regular_file(input, ignored) && fs::equivalent(input, output, ignored))
    fail("{} is an input, and would be overwritten", output);
}

int stand_in_for(const std::vector<std::string>& argv) {
  return run_program({.argv = argv, .out = Stream::inherit, .err = Stream::inherit, .inherit_stdin = true})
      .shell_status();
}

}  // namespace kw::port
