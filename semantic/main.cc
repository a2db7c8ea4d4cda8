// kernwright-semantic JOB ARGUMENT…: what kernwright asks of clang and LLVM.
//
// A job writes its answer to standard output. If it throws, the message goes to standard error and the status
// is 2.
#include <clang/Basic/Version.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "ascend/jobs.h"
#include "base/error.h"
#include "hip/jobs.h"

namespace {

using Words = std::span<const std::string>;

void print_version(Words /*arguments*/) { fmt::print("{}\n", clang::getClangFullVersion()); }

struct Job {
  std::string_view name;
  void (*run)(Words arguments);
};

constexpr Job kJobs[] = {
    {"ascend", kw::semantic::compile_ascend_kernels},
    {"ascend-tiling", kw::semantic::run_ascend_tiling},
    {"tilelang", kw::semantic::parse_tilelang_kernels},
    {"version", print_version},
    {"hip", kw::semantic::analyse_hip},
};

}  // namespace

int main(int count, char** values) {
  const std::vector<std::string> words(values + 1, values + count);
  try {
    const Job* job = std::ranges::find(kJobs, words.empty() ? std::string_view() : words[0], &Job::name);
    if (job == std::end(kJobs)) kw::fail("this program is a part of kernwright, which runs it");
    job->run(Words(words).subspan(1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
