// Whether a twin printed what the original printed.
//
// Programs print timings, which never repeat. So the original is run twice, and a number is left
// out of the comparison if it differs between those two runs, or if it is labelled as a time or a
// rate. Every other word must be equal.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kw::port {

struct OutputMatch {
  struct Difference {
    int line = 0;
    std::string original;
    std::string twin;
  };

  int lines = 0;
  int ignored_words = 0;
  std::optional<Difference> difference;  // The first.
};

OutputMatch match_output(std::string_view original, std::string_view original_again, std::string_view twin);

}  // namespace kw::port
