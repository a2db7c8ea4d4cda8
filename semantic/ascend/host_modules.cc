// The standard headers take most of the time, so the files are compiled as one, and only those that clash
// with an earlier one get a turn of their own.
//
// CANN's host side is far larger than the stand-ins. A function that uses a name which they lack is left with
// no body. That costs nothing unless a tiling calls it, and then clang's error is given.
#include "ascend/host_modules.h"

#include <algorithm>

#include "ascend/compile.h"
#include "base/files.h"
#include "base/text.h"

namespace kw::semantic {
namespace {

using Files = std::vector<std::string>;

class HostCompiler {
 public:
  HostCompiler(const ascend::host::Request& request, LLVMContextRef context)
      : request_(request), context_(context) {}

  HostModules run() {
    Files all = request_.sources;
    all.insert(all.end(), request_.helpers.begin(), request_.helpers.end());
    add_module(all);
    return std::move(made_);
  }

 private:
  // Without one that infers shapes, those of the outputs count as guesses.
  bool is_optional(const std::string& file) const {
    const std::string name = to_lower(fs::path(file).filename().string());
    return std::ranges::count(request_.helpers, file) > 0 || contains(name, "infer") ||
           contains(name, "proto");
  }

  LLVMModuleRef compile_together(const Files& files) const {
    // There is one thread, and the JIT has no storage for threads.
    Source source{"host code.cpp",
                  "",
                  "#include \"kernwright/host/host.h\"\n",
                  {"-fPIC", "-Dthread_local="},
                  &passed_over_};
    source.flags.insert(source.flags.end(), request_.flags.begin(), request_.flags.end());
    for (const std::string& file : files)
      source.text += fmt::format("#include \"{}\"\n", fs::absolute(file).lexically_normal().string());
    // The parser looks one token ahead, so the last declaration needs something after it.
    source.text += fmt::format(";;\n#include \"{}\"\n", kExports);
    return compile_module(source, context_);
  }

  // The files with an error that passing over a function cannot cure, each with its first.
  std::map<std::size_t, std::string> pass_over_functions(const Refusal& refusal, std::size_t files) {
    std::map<std::size_t, std::string> failed;
    std::map<std::string, const Objection*> functions;
    for (const Objection& each : refusal.objections) {
      const bool may_pass = !each.function_place.empty() && !passed_over_.contains(each.function_place);
      if (may_pass && (each.is_of_a_name || functions.contains(each.function_place)))
        functions.emplace(each.function_place, &each);
      else
        failed.emplace(std::clamp<std::size_t>(each.line, 1, files) - 1, each.message);
    }
    // What follows a file that has failed may be refused only for want of its declarations.
    for (const auto& [place, objection] : functions) {
      if (!failed.empty() && objection->line > failed.begin()->first) continue;
      passed_over_.insert(place);
      made_.refused.emplace(objection->function, objection->message);
    }
    return failed;
  }

  void add_module(Files files) {
    while (!files.empty()) {
      try {
        made_.modules.push_back(compile_together(files));
        return;
      } catch (const Refusal& refusal) {
        const Files tried = files;
        for (const auto& [index, message] : pass_over_functions(refusal, tried.size())) {
          const std::string& file = tried[index];
          const bool is_its_own = index == 0 || contains(message, "file not found");
          if (is_its_own && !is_optional(file)) throw Error(message);
          if (!is_its_own) add_module({file});
          std::erase(files, file);
        }
      }
    }
  }

  const ascend::host::Request& request_;
  LLVMContextRef context_;
  std::set<std::string> passed_over_;
  HostModules made_;
};

}  // namespace

HostModules compile_host_code(const ascend::host::Request& request, LLVMContextRef context) {
  return HostCompiler(request, context).run();
}

}  // namespace kw::semantic
