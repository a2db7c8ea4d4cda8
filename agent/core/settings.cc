#include "core/settings.h"

#include <cxxabi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>

#include "profiles/agent/protocol.h"

namespace kw::agent {
namespace {

namespace protocol = agent_protocol;

// Never destroyed, like all of the agent's state: callbacks still arrive during exit.
using Variables = std::map<std::string, std::string, std::less<>>;
std::atomic<const Variables*> adopted_variables = nullptr;
std::atomic<const Settings*> adopted = nullptr;

std::optional<int> number(const char* name) { return protocol::whole_number(environment(name)); }

Settings read_settings() {
  Settings result;
  result.attached = adopted_variables != nullptr;
  result.run_file = environment(protocol::kRunFile);
  result.session = environment(protocol::kSession);
  result.rank = protocol::rank_in_environment();
  const bool has_own_file = !result.attached && result.rank && result.rank != number(protocol::kOwnRank);
  if (has_own_file && !result.run_file.empty()) {
    result.run_file = protocol::rank_file(result.run_file, *result.rank);
  }
  result.metrics = split(environment(protocol::kMetrics), ',');
  result.named_metrics = split(environment(protocol::kNamedMetrics), ',');
  if (const std::string pattern = environment(protocol::kKernel); !pattern.empty()) {
    regex_t compiled;
    if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) == 0) {
      result.kernel = compiled;
    }
  }
  result.skip = number(protocol::kSkip).value_or(0);
  if (const auto count = number(protocol::kCount)) result.count = *count;
  result.load_interval_us = number(protocol::kLoadInterval).value_or(0);
  result.api_calls = environment(protocol::kNoApi).empty();
  result.always_replay = !environment(protocol::kAlwaysReplay).empty();
  result.lines = !environment(protocol::kLines).empty();
  result.between_hooks = !environment(protocol::kBetweenHooks).empty();
  result.block_map = !environment(protocol::kBlockMap).empty();
  result.debug = !environment(protocol::kDebug).empty();
  return result;
}

}  // namespace

bool Settings::selects(const char* kernel_name) const {
  if (!kernel) return true;
  const auto matches = [&](const char* text) { return regexec(&*kernel, text, 0, nullptr, 0) == 0; };
  if (matches(kernel_name)) return true;
  if (!std::string_view(kernel_name).starts_with("_Z")) return false;

  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(kernel_name, nullptr, nullptr, nullptr), &std::free);
  if (!demangled) return false;
  // So that ^scale$ finds "void scale<float>(float*)".
  std::string bare = demangled.get();
  if (bare.starts_with("void ")) bare.erase(0, bare.find(' ') + 1);
  bare.resize(std::min(bare.size(), bare.find_first_of("<(")));
  return matches(demangled.get()) || matches(bare.c_str());
}

const Settings& settings() {
  if (const Settings* newer = adopted) return *newer;
  static const Settings* const instance = new Settings(read_settings());
  return *instance;
}

void adopt_settings(const char* block) {
  auto* variables = new Variables;
  for (const char* name : protocol::kSettings) variables->emplace(name, "");
  for (std::string_view entry = block; !entry.empty(); entry = entry.end() + 1) {
    const std::size_t equals = entry.find('=');
    (*variables)[std::string(entry.substr(0, equals))] = entry.substr(equals + 1);
  }
  adopted_variables = variables;
  adopted = new Settings(read_settings());
}

std::string environment(const char* name) {
  if (const Variables* variables = adopted_variables) {
    if (const auto found = variables->find(name); found != variables->end()) return found->second;
  }
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (!part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return parts;
}

void debug(const std::string& message) {
  if (!settings().debug) return;
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> last = Clock::now();
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double, std::milli> elapsed = now - last.exchange(now);
  std::fprintf(stderr, "kernwright agent %d +%.1f ms: %s\n", getpid(), elapsed.count(), message.c_str());
}

}  // namespace kw::agent
