// What the user asked for, as `kernwright` left it in the environment.
#pragma once

#include <regex.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kw::agent {

struct Settings {
  std::string run_file;  // empty when we were loaded by something other than `kernwright`
  std::string session;
  std::optional<int> rank;
  std::vector<std::string> metrics;        // those that a chip lacks are left out silently
  std::vector<std::string> named_metrics;  // those that a chip lacks are reported
  std::optional<regex_t> kernel;
  std::uint64_t skip = 0;
  std::uint64_t count = UINT64_MAX;
  std::uint64_t load_interval_us = 0;  // 0 unless the GPU's load is sampled
  bool attached = false;               // to a program that was already running
  bool api_calls = true;
  bool lines = false;
  bool always_replay = false;
  bool between_hooks = false;
  bool block_map = false;
  bool debug = false;

  bool wants_counters() const { return !metrics.empty() || !named_metrics.empty(); }
  bool measures() const { return wants_counters() || lines; }
  // Whether --kernel matches the name, mangled or demangled.
  bool selects(const char* kernel_name) const;
};

const Settings& settings();

// Takes the settings of `profile --attach`, which then also come before the environment.
void adopt_settings(const char* block);

std::string environment(const char* name);
std::vector<std::string> split(std::string_view text, char separator);

// Prints a line with the time since the last one, if KERNWRIGHT_AGENT_DEBUG is set.
void debug(const std::string& message);

}  // namespace kw::agent
