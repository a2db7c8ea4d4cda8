// What the stand-ins share. The environment directs them:
//   STAND_IN_LOG   a file that gets each call's name, and lines that start with VIOLATION or LEAK
//   STAND_IN_FAIL  the number of the call that fails, from 1
//   STAND_IN_LIE   the answer that is wrong
//   STAND_IN_ARCH  the device
#pragma once

#include <string>

namespace stand_in {

// Logs a call. False if this is the one to fail.
bool enter(const char* call);
void log(const std::string& line);
// Logs a call that breaks the library's rules, and returns `status`.
int violation(const char* what, int status);

bool lies_about(const char* answer);
std::string arch_or(const char* usual);

// Whatever is still held at exit is logged as a leak. A release that fails counts, as the caller can do no
// more.
void acquire(const char* resource);
bool release(const char* resource);
bool holds(const char* resource);

}  // namespace stand_in
