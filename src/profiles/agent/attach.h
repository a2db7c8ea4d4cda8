// Recording a program that is already running, for `profile --attach`.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "profiles/agent/run.h"

namespace kw {

// Throws an Error unless it is a running process that uses CUDA.
std::vector<std::string> command_to_attach_to(int pid);

// Records for this long, or until Ctrl-C or the program's end. The program runs on.
AgentRun attach_agent(const AgentRequest& request, int pid, std::chrono::duration<double> duration);

}  // namespace kw
