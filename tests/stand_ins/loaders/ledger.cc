#include "ledger.h"

#include <cstdio>
#include <cstdlib>
#include <set>

namespace stand_in {
namespace {

std::string setting(const char* name, const char* usual = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : usual;
}

struct Held {
  std::multiset<std::string> resources;

  ~Held() {
    for (const std::string& resource : resources) log("LEAK " + resource);
  }
} held;

}  // namespace

void log(const std::string& line) {
  if (std::FILE* file = std::fopen(setting("STAND_IN_LOG").c_str(), "a")) {
    std::fprintf(file, "%s\n", line.c_str());
    std::fclose(file);
  }
}

bool enter(const char* call) {
  static int count = 0;
  log(call);
  return std::to_string(++count) != setting("STAND_IN_FAIL");
}

int violation(const char* what, int status) {
  log(std::string("VIOLATION ") + what);
  return status;
}

bool lies_about(const char* answer) { return setting("STAND_IN_LIE") == answer; }
std::string arch_or(const char* usual) { return setting("STAND_IN_ARCH", usual); }

void acquire(const char* resource) { held.resources.insert(resource); }
bool release(const char* resource) { return !held.resources.extract(resource).empty(); }
bool holds(const char* resource) { return held.resources.contains(resource); }

}  // namespace stand_in
