// Each call runs this program again, on a thread of its own. So a crash or a chatty child cannot break the
// stream of messages, and a long call can be cancelled.
#include "cli/mcp/server.h"

#include <algorithm>
#include <csignal>
#include <future>
#include <iostream>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/deliver.h"
#include "cli/mcp/tools.h"

namespace kw::cli::mcp {
namespace {

constexpr std::string_view kVersions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr std::size_t kMostMessageBytes = 1 << 20;
// About 3,000 tokens. A report ends with its findings and its answer, so more is kept of the end.
constexpr std::size_t kKeptOfStart = 4000;
constexpr std::size_t kKeptOfEnd = 8000;
constexpr int kNotDone = 2;

enum class ErrorCode : std::int16_t {
  parse = -32700,
  request = -32600,
  method = -32601,
  parameters = -32602
};

using Members = std::function<void(JsonWriter&)>;

// As it is written in a reply.
std::string id_of(const Json& id) {
  Output out;
  JsonWriter json(out, 0);
  id.text() ? json.value(id.text()) : json.value(id.integer());
  return out.take();
}

class Server {
 public:
  void take(std::string_view line) {
    Json message;
    try {
      message = Json::parse(line);
    } catch (const Error& error) {
      return refuse("null", ErrorCode::parse, error.what());
    }
    const std::string id = id_of(message["id"]);
    const std::optional<std::string> method = message["method"].text();
    const Json parameters = message["params"];
    if (!method) return refuse(id, ErrorCode::request, "a message must be an object with a method");
    if (method == "notifications/cancelled") return cancel(id_of(parameters["requestId"]));
    if (message["id"].is_null()) return;
    if (method == "initialize")
      return reply(id, "result", [&](JsonWriter& json) { introduce(parameters, json); });
    if (method == "ping") return reply(id, "result", [](JsonWriter&) {});
    if (method == "tools/list") return reply(id, "result", write_tools);
    if (method == "tools/call") return call(id, parameters);
    refuse(id, ErrorCode::method, fmt::format("there is no method {}", *method));
  }

  void refuse(const std::string& id, ErrorCode code, const std::string& why) {
    reply(id, "error", [&](JsonWriter& json) {
      json.field("code", static_cast<int>(code));
      json.field("message", why);
    });
  }

  void finish() {
    for (std::future<void>& each : threads_) each.get();
  }

 private:
  struct Call {
    int process = 0;
    bool is_cancelled = false;
  };

  static void introduce(const Json& parameters, JsonWriter& json) {
    const auto* asked = std::ranges::find(kVersions, parameters["protocolVersion"].text().value_or(""));
    json.field("protocolVersion", asked != std::end(kVersions) ? *asked : kVersions[0]);
    json.key("capabilities").object([&] { json.key("tools").object([] {}); });
    json.key("serverInfo").object([&] {
      json.field("name", "kernwright");
      json.field("version", version());
    });
    json.field(
        "instructions",
        "A report's last line is its answer, and says what was not examined. Status 0 means that the job "
        "is done and found no error, 1 that it found one, and 2 that it could not be done. The tool `rule` "
        "explains a finding, such as emulate.race.");
  }

  void reply(const std::string& id, std::string_view kind, const Members& write_members) {
    Output out;
    JsonWriter json(out, 0);
    json.object([&] {
      json.field("jsonrpc", "2.0");
      json.key("id").raw(id);
      json.key(kind).object([&] { write_members(json); });
    });
    const std::lock_guard lock(output_mutex_);
    print(std::string(trim(out.take())) + '\n');
  }

  void answer(const std::string& id, const std::string& text, bool is_error) {
    reply(id, "result", [&](JsonWriter& json) {
      json.objects("content", std::array{text}, [&](const std::string& each) {
        json.field("type", "text");
        json.field("text", each);
      });
      json.field("isError", is_error);
    });
  }

  void call(const std::string& id, const Json& parameters) {
    const std::string name = parameters["name"].text().value_or("");
    const Tool* tool = find_tool(name);
    if (tool == nullptr) return refuse(id, ErrorCode::parameters, fmt::format("there is no tool '{}'", name));
    if (const std::lock_guard lock(calls_mutex_); !calls_.try_emplace(id).second)
      return refuse(id, ErrorCode::request, "a call with this id is still running");
    std::erase_if(threads_, [](const auto& each) {
      return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    threads_.push_back(
        std::async(std::launch::async, [=, this] { run(id, *tool, parameters["arguments"]); }));
  }

  void run(const std::string& id, const Tool& tool, const Json& arguments) {
    std::string text;
    bool is_error = true;
    try {
      Program program = program_for(tool, arguments);
      program.on_start = [&](int process) {
        const std::lock_guard lock(calls_mutex_);
        calls_.at(id).process = process;
        if (calls_.at(id).is_cancelled) ::kill(process, SIGTERM);
      };
      const Outcome outcome = run_program(program);
      text = fmt::format("{}[{} {}]", shortened(outcome.out), tool.command->name, outcome.describe());
      is_error = outcome.shell_status() >= kNotDone;
    } catch (const Error& error) {
      text = error.what();
    }
    const std::lock_guard lock(calls_mutex_);
    if (!calls_.extract(id).mapped().is_cancelled) answer(id, text, is_error);
  }

  // The command unwinds as it does after Ctrl-C, and takes its children with it.
  void cancel(const std::string& id) {
    const std::lock_guard lock(calls_mutex_);
    const auto call = calls_.find(id);
    if (call == calls_.end()) return;
    call->second.is_cancelled = true;
    if (call->second.process != 0) ::kill(call->second.process, SIGTERM);
  }

  std::string shortened(std::string_view text) {
    if (text.size() <= kKeptOfStart + kKeptOfEnd) return std::string(text);
    const fs::path whole = folder_.path() / fmt::format("output-{}.txt", ++saved_);
    write_file(whole, text);
    std::string_view start = text.substr(0, kKeptOfStart);
    std::string_view end = text.substr(text.size() - kKeptOfEnd);
    start = start.substr(0, start.rfind('\n'));
    end.remove_prefix(end.substr(0, kKeptOfEnd / 2).find('\n') + 1);
    return fmt::format("{}\n[{} bytes are left out here. All of it is in {}]\n{}", start,
                       text.size() - start.size() - end.size(), whole.string(), end);
  }

  TempDir folder_;
  std::atomic<int> saved_ = 0;
  std::mutex output_mutex_;
  std::mutex calls_mutex_;
  std::map<std::string, Call> calls_;
  std::vector<std::future<void>> threads_;  // last, so that they end before what they use
};

}  // namespace

void serve() {
  Server server;
  std::vector<char> line(kMostMessageBytes + 1);
  while (!std::cin.eof() && !std::cin.bad()) {
    std::cin.getline(line.data(), static_cast<std::streamsize>(line.size()));
    check_interrupt();
    if (std::cin.fail() && !std::cin.eof()) {
      server.refuse("null", ErrorCode::request, "a message may have at most 1 MiB");
      std::cin.clear();
      std::cin.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    } else if (!trim(line.data()).empty()) {
      server.take(line.data());
    }
  }
  server.finish();
}

}  // namespace kw::cli::mcp
