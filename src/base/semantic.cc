#include "base/semantic.h"

#include "base/error.h"
#include "base/host.h"
#include "base/process.h"
#include "base/text.h"

namespace kw {
namespace {

constexpr std::size_t kMaxAnswerBytes = std::size_t{1} << 30;
#if defined(__aarch64__)
constexpr const char* kSystemLoader = "/lib/ld-linux-aarch64.so.1";
#else
constexpr const char* kSystemLoader = "/lib64/ld-linux-x86-64.so.2";
#endif

std::filesystem::path semantic_program() { return private_library_folder() / "kernwright-semantic"; }

// Where `setup` has brought clang, its libraries are used, with its glibc if the system's is too old for
// them.
void use_llvm_of_setup(Program& program) {
  const std::filesystem::path root = absolute(dependency_folder() / "rocm").lexically_normal();
  const std::filesystem::path llvm = root / "usr/lib/llvm-22";
  if (std::error_code ignored; !exists(llvm / "bin/clang++", ignored)) return;
  const std::filesystem::path own_loader = root / "lib" / std::filesystem::path(kSystemLoader).filename();
  program.argv.insert(program.argv.begin(),
                      {exists(own_loader) ? own_loader.c_str() : kSystemLoader, "--library-path",
                       fmt::format("{}/lib:{}/lib", root.native(), llvm.native())});
  program.environment.emplace_back("KERNWRIGHT_LLVM", llvm);
}

Outcome run_semantic(const std::vector<std::string>& words, std::string input,
                     std::chrono::duration<double> patience) {
  Program program{.argv = {semantic_program()},
                  .max_captured_bytes = kMaxAnswerBytes,
                  .input = std::move(input),
                  .own_group = true,
                  .timeout = patience};
  use_llvm_of_setup(program);
  program.argv.insert(program.argv.end(), words.begin(), words.end());
  return run_program(program);
}

}  // namespace

bool has_semantic() {
  static const bool works =
      exists(semantic_program()) && run_semantic({"version"}, {}, std::chrono::minutes(1)).succeeded();
  return works;
}

std::string ask_semantic(const std::vector<std::string>& words, std::string input,
                         std::chrono::duration<double> patience) {
  if (!exists(semantic_program()))
    throw Error("this needs clang, and kernwright was built without it",
                "install libclang-22-dev and libclang-cpp22-dev, and build again");
  Outcome outcome = run_semantic(words, std::move(input), patience);
  if (outcome.succeeded()) return std::move(outcome.out);
  const std::string message(trim(outcome.err));
  if (outcome.exit_status == 2) throw Error(message);
  if (outcome.exit_status == 127)
    throw Error(fmt::format("this needs the libraries of clang 22: {}", message),
                "run `kernwright setup --clang-only`, which needs no root");
  fail("clang {}{}{}", outcome.describe(), message.empty() ? "" : ": ", message);
}

}  // namespace kw
