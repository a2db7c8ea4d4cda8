#include "commands/check/host_code.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "ascend/compiled/messages.h"
#include "base/semantic.h"

namespace kw::check {
namespace {

namespace host = ascend::host;

// The child has its own limits on loading and on each call. This one takes in the checks between questions.
constexpr std::chrono::hours kPatience(24);

host::Request request_for(const HostFiles& files, const Options& options) {
  const Target& target =
      options.engine.target != nullptr ? *options.engine.target : *find_target("ascend-a2");
  const AscendCore& core = *target.ascend;
  host::Request request{
      .sources = {files.sources.begin(), files.sources.end()},
      .helpers = {files.helpers.begin(), files.helpers.end()},
      .flags = options.engine.compiler_flags,
      .is_for_950 = target.family == "A5",
      .memories = {core.l0a_bytes, core.l0b_bytes, core.l0c_bytes, core.l1_bytes, core.ub_bytes}};
  std::ranges::move(files.includes.flags(), std::back_inserter(request.flags));
  for (const auto& [name, sizes] : options.shapes) request.shapes.push_back({name, sizes});
  for (const auto& [name, numbers] : options.engine.contents)
    request.settings.push_back({name, numbers, fmt::to_string(numbers[0])});
  for (const auto& [name, real] : options.engine.reals)
    request.settings.push_back({name, {}, fmt::to_string(real)});
  for (const auto& [name, word] : options.words) request.settings.push_back({name, {}, word});
  return request;
}

std::string path_of(const Descriptor& ours) { return fmt::format("/proc/{}/fd/{}", getpid(), ours.get()); }

}  // namespace

HostCode::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  read = Descriptor(ends[0]);
  write = Descriptor(ends[1]);
}

template <typename T>
T HostCode::next_answer() {
  if (std::optional<T> answer = ascend::receive<T>(answers_.read)) return std::move(*answer);
  if (child_.valid()) child_.get();
  fail("the host code has ended the program that runs it");
}

HostCode::HostCode(const fs::path& folder, const HostFiles& files, const Options& options) {
  std::string request;
  host::Request made = request_for(files, options);
  ascend::bytecode::Transfer<false>{request}(made);
  const std::vector<std::string> words{"ascend-tiling", path_of(questions_.read), path_of(answers_.write)};
  child_ = std::async(std::launch::async, [words, request, end = std::move(answers_.write)]() mutable {
    const Descriptor closed_when_it_ends = std::move(end);
    ask_semantic(words, request, kPatience);
  });
  operators_ = next_answer<std::vector<host::Operator>>();
  if (operators_.empty())
    fail(
        "{}: no operator there has both a definition (`OP_ADD`) and a tiling, and no function there takes an "
        "`at::Tensor`",
        (folder / "op_host").string());
}

host::Answer HostCode::ask(const host::Question& question) {
  ascend::send(questions_.write, question);
  return next_answer<host::Answer>();
}

}  // namespace kw::check
