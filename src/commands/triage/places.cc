#include "commands/triage/places.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw::triage {
namespace {

using Words = std::set<std::string, std::less<>>;

bool is_readable(const fs::path& file) {
  std::error_code missing;
  return fs::is_regular_file(file, missing);
}

// Without what the compiler adds to a name: "T.ascend_copy" and "copy_gm_to_ub" give "copy", and "A_1" gives
// "A".
Words words_of(std::string_view code) {
  static const Pattern plain(R"(^(?:ascend_)?(copy(?=_)|atomic(?=_?[am])|gemm|reduce|.+?(?=(?:_\d+)?$)))");
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  Words words;
  for (const auto* at = code.begin(); (at = std::find_if(at, code.end(), is_letter)) != code.end();) {
    const auto* const end = std::find_if_not(at, code.end(), is_letter);
    const auto match = is_digit(*at) ? std::nullopt : plain.search({at, end});
    if (match && (*match)[1] != "T") words.insert(to_lower((*match)[1]));
    at = end;
  }
  return words;
}

std::string target_of(std::string_view code) {
  static const Pattern store(R"(^\s*(\w+?)(?:_\d+)?\[.*\] [-+*/|&^]?= )");
  const auto match = store.search(code);
  return match ? std::string((*match)[1]) : "";
}

struct UserStatement {
  Location place;
  std::string code;
};

// Those inside functions. Lines that brackets join are one statement.
std::vector<UserStatement> statements_of(const fs::path& file) {
  std::vector<UserStatement> found;
  const std::string text = decode_text(read_file(file));
  std::ptrdiff_t depth = 0;
  std::uint32_t number = 0;
  for (std::string_view line : split_lines(text)) {
    line = line.substr(0, line.find('#'));
    ++number;
    if (depth <= 0) found.push_back({{file, number}}), depth = 0;
    found.back().code += line;
    for (const char c : line) depth += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
  }
  std::erase_if(found, [](const UserStatement& statement) {
    return !statement.code.starts_with(' ') && !statement.code.starts_with('\t') &&
           !statement.code.starts_with("def ");
  });
  return found;
}

// One T.Kernel, with the macros before it.
struct UserKernel {
  Location opening;
  std::vector<UserStatement> body;
};

std::optional<UserKernel> find_kernel(const PassTrace& trace, const Lowering& lowering, const Words& names) {
  std::vector<std::string> files = lowering.kernel_files;
  if (files.empty()) files = {lowering.call.file, trace.tilelang ? trace.tilelang->script : ""};
  std::optional<UserKernel> best;
  double best_score = 0;
  for (const std::string& file : files) {
    if (!is_readable(file)) continue;
    const std::vector<UserStatement> all = statements_of(file);
    const auto indent = [](const UserStatement& statement) {
      return statement.code.find_first_not_of(" \t");
    };
    std::vector<UserStatement> macros;
    for (auto at = all.begin(); at != all.end(); ++at) {
      const bool is_macro = contains(at->code, "T.macro") && at + 1 != all.end();
      if (!contains(at->code, "T.Kernel(") && !is_macro) continue;
      const auto first = at + (is_macro ? 2 : 1);
      const auto end = std::find_if(first, all.end(),
                                    [&](const UserStatement& next) { return indent(next) <= indent(*at); });
      if (is_macro) {
        macros.insert(macros.end(), first, end);
        continue;
      }
      UserKernel kernel{at->place, macros};
      kernel.body.insert(kernel.body.end(), first, end);
      Words used;
      for (const UserStatement& statement : kernel.body) used.merge(words_of(statement.code));
      const auto shared = static_cast<double>(
          std::ranges::count_if(used, [&](const std::string& word) { return names.contains(word); }));
      const double score = (1 + shared) * (1 + shared) / static_cast<double>(1 + used.size());
      if (score > best_score) best_score = score, best = std::move(kernel);
    }
  }
  return best;
}

std::vector<fs::path> source_roots(const PassTrace& trace, const std::optional<fs::path>& tree) {
  std::vector<fs::path> roots;
  if (tree) roots.push_back(*tree);
  if (!trace.tilelang) return roots;
  const fs::path package = trace.tilelang->package;
  if (is_readable(package.parent_path() / "CMakeLists.txt")) roots.push_back(package.parent_path());
  roots.push_back(package);
  return roots;
}

std::optional<Location> first_mention(const fs::path& folder, std::string_view extension,
                                      std::string_view words) {
  std::error_code error;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied, error)) {
    if (entry.path().extension() != extension || !entry.is_regular_file()) continue;
    const std::string text = read_file(entry.path());
    if (const auto at = text.find(words); at != std::string::npos)
      return Location{entry.path(),
                      static_cast<std::uint32_t>(1 + std::count(text.data(), text.data() + at, '\n'))};
  }
  return std::nullopt;
}

}  // namespace

Location kernel_line(const PassTrace& trace, const Lowering& lowering, std::string_view text,
                     std::uint32_t line) {
  const auto kernel = find_kernel(trace, lowering, words_of(text));
  if (!kernel) return lowering.call;
  const auto lines = split_lines(text);
  if (line == 0 || line > lines.size()) return kernel->opening;
  const Words wanted = words_of(lines[line - 1]);
  const std::string target = target_of(lines[line - 1]);
  std::vector<Location> best;
  double best_score = 0;
  for (const auto& [place, code] : kernel->body) {
    const Words words = words_of(code);
    const auto shared = static_cast<double>(
        std::ranges::count_if(words, [&](const std::string& word) { return wanted.contains(word); }));
    if (shared < 1 || contains(code, "T.alloc_")) continue;
    const double score = shared + shared / static_cast<double>(words.size()) +
                         (!target.empty() && target == target_of(code) ? 3 : 0);
    if (score > best_score) best.clear(), best_score = score;
    if (score == best_score) best.push_back(place);
  }
  // Among statements with the same names, the n-th is the n-th.
  const auto earlier = static_cast<std::size_t>(
      std::count_if(lines.begin(), lines.begin() + line - 1,
                    [&](std::string_view other) { return words_of(other) == wanted; }));
  return best.empty() ? kernel->opening : best[earlier % best.size()];
}

std::optional<Location> pass_source(const PassTrace& trace, const std::optional<fs::path>& tree,
                                    std::string_view pass) {
  for (const fs::path& root : source_roots(trace, tree)) {
    if (!contains(pass, ".")) {  // a pass written in Python
      for (const char* folder : {"transform", "cuda", "tilelang/transform"}) {
        if (auto found = first_mention(root / folder, ".py", fmt::format("def {}(", pass))) return found;
      }
    } else if (auto found = first_mention(root / "src", ".cc", fmt::format("\"{}\"", pass))) {
      return found;
    }
  }
  return std::nullopt;
}

Location as_installed(const PassTrace& trace, const std::optional<fs::path>& tree, Location place) {
  const auto vendored = place.file.find("/3rdparty/");
  const auto within = vendored != std::string::npos ? vendored : place.file.rfind("/src/");
  if (!trace.tilelang || is_readable(place.file) || within == std::string::npos) return place;
  place.file.erase(0, within + 1);
  for (const fs::path& root : source_roots(trace, tree)) {
    if (is_readable(root / place.file)) return {root / place.file, place.line};
  }
  return place;
}

}  // namespace kw::triage
