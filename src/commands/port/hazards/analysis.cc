#include "commands/port/hazards/analysis.h"

#include <sys/stat.h>

#include <chrono>

#include "base/error.h"
#include "base/host.h"
#include "base/json_writer.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/semantic.h"
#include "base/text.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/tree/state.h"
#include "commands/port/tree/support_headers.h"

namespace kw::port {
namespace {

constexpr std::chrono::days kKeptFor{30};

std::string failure(std::string_view message) {
  Output out;
  JsonWriter json(out);
  json.object([&] { json.key("error").object([&] { json.field("message", message); }); });
  return out.take();
}

void remove_old_files(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored)) {
    if (file.last_write_time(ignored) < fs::file_time_type::clock::now() - kKeptFor)
      fs::remove(file, ignored);
  }
}

}  // namespace

Analyst::Analyst(const Job& job, const fs::path& compiler)
    : job_(job), compiler_(fs::absolute(compiler)), cache_(dependency_folder() / "analysis") {
  for (const Entry& entry : job.tree.entries()) entries_.emplace(entry.path, entries_.size());
  for (const EmbeddedFile& header : job.options.is_gate() ? EmbeddedFiles() : support_files()) {
    if (!entries_.contains(header.path))
      support_.emplace(header.path,
                       configure_support_header(header.content, job.tree.project(), job.rewrite_options));
  }
}

std::optional<std::size_t> Analyst::entry_of(const std::string& path) const {
  auto found = entries_.find(path);
  if (found == entries_.end() || job_.tree.entries()[found->second].kind != Entry::Kind::source) {
    std::error_code error;
    const std::optional<std::size_t> linked =
        job_.tree.find(fs::canonical(fs::path(job_.tree.root()) / path, error).native());
    return linked && job_.tree.entries()[*linked].kind == Entry::Kind::source ? linked : std::nullopt;
  }
  return found->second;
}

// Its paths are relative, so it does not depend on where the draft lies.
std::vector<std::string> Analyst::command_for(const Unit& unit) const {
  std::vector<std::string> words{std::to_string(job_.rewrite_options.wavefront_lanes), compiler_, "-O3",
                                 "--offload-arch=" + job_.options.target};
  for (const auto& more : {hip_arguments(unit, "."), job_.options.hip_flags})
    words.insert(words.end(), more.begin(), more.end());
  words.push_back("./" + unit.path);
  return words;
}

const std::string& Analyst::stamp_of(const std::string& path) {
  const auto [known, is_new] = stamps_.try_emplace(path);
  if (!is_new) return known->second;
  const std::string name = fs::path(path).lexically_normal();
  if (const auto header = support_.find(name); header != support_.end())
    return known->second = fingerprint(header->second);
  if (const auto entry = path.starts_with('/') ? std::nullopt : entry_of(name))
    return known->second = fingerprint(job_.ported_text(*entry));
  struct stat status{};
  ::stat((fs::path(job_.tree.root()) / path).c_str(), &status);
  return known->second =
             fmt::format("{}-{}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// The files that the includes lead to are a part of it, since a new one may hide one that was read.
std::string Analyst::key_of(const Unit& unit) {
  std::string key =
      fmt::format("{} {} {} {} {}", stamp_of(private_library_folder() / "kernwright-semantic"),
                  stamp_of(compiler_), environment("HIPCC_COMPILE_FLAGS_APPEND").value_or(""),
                  environment("KERNWRIGHT_OPTIMIZER").value_or("its own"), shell_command(command_for(unit)));
  for (const std::size_t entry : unit.reached) {
    const std::string& path = job_.tree.entries()[entry].path;
    key += fmt::format(" {} {}", path, stamp_of(path));
  }
  return key;
}

// A file of the cache holds a hash of its key, a hash of the stamps of all that was read, and the answer.
std::optional<std::string> Analyst::recall(const std::string& key) {
  try {
    const std::string text = read_file(cache_ / fingerprint(key));
    const std::size_t end = text.find('\n');
    std::string answer = text.substr(end + 1);
    std::string stamps = key;
    for (const Json& file : Json::parse(answer)["files"].items())
      stamps += stamp_of(file.text().value_or(""));
    return text.substr(0, end) == fingerprint(stamps) ? std::optional(std::move(answer)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Analyst::remember(const std::string& key, const std::string& answer) {
  const Json facts = Json::parse(answer);
  // A missing header may be installed, and no stamp would show that.
  if (facts["files"].is_null() || contains(facts["error"]["message"].text().value_or(""), "not found"))
    return;
  std::string stamps = key;
  for (const Json& file : facts["files"].items()) stamps += stamp_of(file.text().value_or(""));
  try {
    write_file(cache_ / fingerprint(key), fingerprint(stamps) + '\n' + answer,
               fs::perms::owner_read | fs::perms::owner_write);
  } catch (const Error&) {
    return;  // With a home folder that cannot be written, each run asks again.
  }
}

fs::path Analyst::write_draft() {
  if (job_.options.is_gate()) return job_.tree.root();
  const fs::path& root = draft_.emplace().path();
  for (const auto& [path, text] : support_) write_file(root / path, text);
  for (std::size_t i = 0; const Entry& entry : job_.tree.entries()) {
    const std::string_view text = job_.ported_text(i++);
    std::error_code ignored;  // The compiler says so if it misses the file.
    if (entry.kind == Entry::Kind::source) {
      write_file(root / entry.path, text);
    } else if (entry.kind == Entry::Kind::folder) {
      fs::create_directories(root / entry.path, ignored);
    } else {
      fs::create_symlink(entry.kind == Entry::Kind::link ? entry.text : entry.origin, root / entry.path,
                         ignored);
    }
  }
  return root;
}

std::vector<Json> Analyst::ask(const std::vector<std::size_t>& units) {
  stamps_.clear();
  std::vector<std::string> keys;
  std::vector<std::size_t> missing;
  for (const std::size_t unit : units) {
    const std::string& key = keys.emplace_back(key_of(job_.units[unit]));
    if (answers_.contains(key)) continue;
    std::optional<std::string> answer = recall(key);
    if (!answer) missing.push_back(keys.size() - 1);
    answers_[key] = std::move(answer).value_or("");
  }
  if (!missing.empty()) {
    const fs::path folder = write_draft();
    Progress progress("analysing", missing.size());
    parallel_for(
        missing.size(),
        [&](std::size_t n) {
          const Unit& unit = job_.units[units[missing[n]]];
          std::vector<std::string> words = command_for(unit);
          words.insert(words.begin(), {"hip", folder});
          std::string& answer = answers_.find(keys[missing[n]])->second;
          try {
            answer = ask_semantic(words, {}, std::chrono::duration<double>(job_.options.timeout_seconds));
          } catch (const Error& error) {
            answer = failure(error.what());
          }
          progress.advance(unit.path);
        },
        job_.options.jobs);
    remove_old_files(cache_);
    for (const std::size_t n : missing) remember(keys[n], answers_[keys[n]]);
  }
  std::vector<Json> answers;
  for (const std::string& key : keys) answers.push_back(Json::parse(answers_[key]));
  return answers;
}

}  // namespace kw::port
