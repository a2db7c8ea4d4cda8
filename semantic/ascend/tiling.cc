// Runs an operator's own host code, for the shapes that the user gave or for awkward ones.
//
// Nothing states how the shapes of an operator's inputs relate. So each input is first given a plain form,
// such as [rows, columns] or [columns], and the forms are varied until the tiling accepts an easy size. Those
// forms then get the awkward sizes. A tiling that accepts none is left to search.cc, and only its rows are
// varied.
//
// Host code may crash on a shape that it does not expect. One child process does all the looking, and
// survives that as best it can. Each launch that is reported comes from a fresh child.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <map>

#include "ascend/compiled/bytecode.h"
#include "ascend/jobs.h"
#include "ascend/load.h"
#include "ascend/trial.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace kw::semantic {
namespace {

using ascend::bytecode::Transfer;

constexpr std::uint32_t kCubeCores = 24;
constexpr std::uint32_t kCubeCoresOf950 = 32;
constexpr unsigned kSecondsForATiling = 10;
constexpr std::size_t kMaxGuesses = 400;
constexpr std::size_t kMaxFamilies = 4;
constexpr std::int64_t kSomeCount = 8;

struct Size {
  std::int64_t rows;
  std::int64_t columns;
};

// An easy one; one element; fewer rows than cores; a ragged tail both ways; rows too long for UB.
constexpr std::array<Size, 5> kSizes{{{96, 256}, {1, 1}, {3, 256}, {101, 259}, {3, 32768}}};
constexpr std::array<std::int64_t, 3> kRows{kSearchRows, 1, 101};

enum class Form : std::uint8_t { matrix, flat, three_axes, four_axes, row, column, one };

Sizes shape_of(Form form, Size size) {
  const auto [rows, columns] = size;
  const std::array<Sizes, 7> shapes{
      {{rows, columns}, {rows * columns}, {1, rows, columns}, {1, rows, 1, columns}, {columns}, {rows}, {1}}};
  return shapes.at(static_cast<std::size_t>(form));
}

// The first inputs have the full form, and the others a smaller one.
std::vector<std::vector<Form>> plain_forms(std::size_t count) {
  std::vector<std::vector<Form>> all;
  for (const Form full : {Form::matrix, Form::flat, Form::three_axes, Form::four_axes})
    all.emplace_back(count, full);
  for (const Form full : {Form::matrix, Form::three_axes, Form::four_axes}) {
    for (std::size_t first = 1; first < count; ++first) {
      for (std::size_t second = count; second >= first; --second) {
        for (const auto& [a, b] : {std::pair(Form::row, Form::column), std::pair(Form::column, Form::row),
                                   std::pair(Form::row, Form::one)}) {
          std::vector<Form>& forms = all.emplace_back(count, b);
          std::fill_n(forms.begin(), second, a);
          std::fill_n(forms.begin(), first, full);
        }
      }
    }
  }
  return all;
}

std::string contents_of(const Descriptor& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

// What `work` returns in a child process. If that is nothing, `failure` says why.
template <typename Work>
auto in_a_child(Work work, std::string& failure) {
  const Descriptor answer(memfd_create("answer", 0));
  const Descriptor log(memfd_create("log", 0));
  const pid_t child = answer.is_open() && log.is_open() ? fork() : -1;
  if (child < 0) fail_errno("cannot run the tiling");
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    alarm(kSecondsForATiling);
    try {
      auto result = work();
      std::string bytes;
      Transfer<false>{bytes}(result);
      write_all(answer.get(), bytes, "the answer");
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  decltype(work()) result;
  if (std::string bytes = contents_of(answer); !bytes.empty()) Transfer<true>{bytes}(result);
  if (result.empty()) {
    const std::string said(trim(contents_of(log)));
    failure = WIFSIGNALED(status) ? "it was killed by " + signal_name(WTERMSIG(status))
              : said.empty()      ? "it gave no reason"
                                  : said.substr(0, said.find('\n'));
  }
  return result;
}

sigjmp_buf after_a_crash;

void survive_crashes() {
  struct sigaction action{};
  action.sa_handler = [](int) { siglongjmp(after_a_crash, 1); };  // NOLINT(cert-err52-cpp)
  action.sa_flags = SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
    sigaction(signal, &action, nullptr);
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDOUT_FILENO);
  dup2(nowhere.get(), STDERR_FILENO);
}

Attempt watched_call(const Caller& caller, const Guess& guess) {
  alarm(kSecondsForATiling);
  start_watching(&the_host().has_complained);
  if (sigsetjmp(after_a_crash, 0) != 0) return {false, stop_watching()};  // NOLINT(cert-err52-cpp)
  try {
    const bool is_accepted = !caller.call(guess).empty();
    return {is_accepted, stop_watching()};
  } catch (...) {
    return {false, stop_watching()};
  }
}

class Trials {
 public:
  Trials(const kw_::Definition& definition, const host::Request& request, std::span<const std::string> words)
      : definition_(definition), request_(request), caller_(definition, request, words) {}

  host::Operator run() const {
    host::Operator result{.name = definition_.name, .file = definition_.file};
    for (const auto* parameters : {&definition_.inputs, &definition_.outputs})
      for (const kw_::Parameter& parameter : *parameters) result.tensors.push_back(parameter.name);
    for (const gert::Attribute& attribute : definition_.attributes)
      result.attributes.push_back(attribute.name);
    for (const Series& series : in_a_child([&] { return look(); }, result.refusal))
      if (host::Family family = family_of(series, result.refusal); !family.empty())
        result.families.push_back(std::move(family));
    return result;
  }

 private:
  // One idea of how the shapes relate, at the easy size and then at the awkward ones.
  using Series = std::vector<Guess>;

  Guess guess_for(const std::vector<Form>& forms, Size size) const {
    Guess guess = caller_.start();
    const Sizes first = request_.shapes.empty() ? Sizes{} : request_.shapes[0].numbers;
    if (!first.empty()) size = {first.size() > 1 ? first[first.size() - 2] : 1, first.back()};
    for (std::size_t i = 0; i < caller_.tensors(); ++i) {
      if (caller_.unknowns()[i].is_given || guess[i].empty()) continue;
      const Form form = forms[i < forms.size() ? i : 0];
      guess[i] = form == Form::matrix && !first.empty() ? first : shape_of(form, size);
    }
    return guess;
  }

  // A count whose default is 0 may leave the kernel nothing to do.
  Series with_counts(Series series) const {
    for (Guess& guess : series) {
      for (std::size_t i = caller_.tensors(); i < caller_.first_type(); ++i) {
        const Unknown& unknown = caller_.unknowns()[i];
        if (unknown.kind != Unknown::Kind::integer || unknown.is_given || guess[i] != Sizes{0}) continue;
        Guess changed = guess;
        changed[i] = {kSomeCount};
        if (watched_call(caller_, changed).is_accepted) guess = std::move(changed);
      }
    }
    return series;
  }

  std::vector<Series> look() const {
    survive_crashes();
    std::vector<Series> found;
    std::vector<Guess> tried;
    // A PyTorch function often checks too little for its accepting a ragged row to mean anything.
    const bool is_tiling = definition_.call == nullptr;
    for (const std::vector<Form>& forms : plain_forms(definition_.inputs.size())) {
      if (!is_tiling || found.size() == kMaxFamilies || tried.size() == kMaxGuesses) break;
      const Guess easy = guess_for(forms, kSizes[0]);
      if (std::ranges::count(tried, easy) > 0) continue;
      tried.push_back(easy);
      if (!watched_call(caller_, easy).is_accepted) continue;
      Series& series = found.emplace_back();
      for (const Size size : std::span(kSizes).first(request_.shapes.empty() ? kSizes.size() : 1))
        series.push_back(guess_for(forms, size));
    }
    if (!found.empty()) {
      if (Series counted = with_counts(found[0]); counted != found[0]) found.push_back(std::move(counted));
      return found;
    }

    const Sought sought = search(caller_.unknowns(), caller_.start(),
                                 [&](const Guess& guess) { return watched_call(caller_, guess); });
    Series series;
    for (const std::int64_t rows : std::span(kRows).first(request_.shapes.empty() ? kRows.size() : 1)) {
      Guess guess = sought.guess;
      for (Sizes& shape : std::span(guess).first(caller_.tensors()))
        for (std::int64_t& size : shape)
          if (size == kSearchRows || size == kSearchRows + 1) size += rows - kSearchRows;
      if (std::ranges::count(series, guess) == 0) series.push_back(std::move(guess));
    }
    return {series};
  }

  std::map<std::string, host::Growth> growth_of(const Guess& guess,
                                                const std::vector<host::Trial>& trials) const {
    const auto without_shapes = [](std::vector<host::Trial> all) {
      for (host::Trial& trial : all)
        std::erase_if(trial.arguments, [](const host::Argument& each) { return !each.name.empty(); });
      return all;
    };
    std::map<std::string, host::Growth> all;
    for (std::size_t i = 0; i < caller_.tensors(); ++i) {
      // A PyTorch function may insist on a shape, and say nothing of the type.
      host::Growth growth = definition_.call == nullptr ? host::Growth::is_refused : host::Growth::matters;
      for (std::size_t axis = 0; axis < guess[i].size() && growth != host::Growth::is_ignored; ++axis) {
        Guess larger = guess;
        larger[i][axis] *= 2;
        std::string failure;
        const std::vector<host::Trial> made = in_a_child([&] { return caller_.call(larger); }, failure);
        if (made.empty()) continue;
        growth =
            without_shapes(made) == without_shapes(trials) ? host::Growth::is_ignored : host::Growth::matters;
      }
      all.emplace(caller_.parameter(i).name, growth);
    }
    return all;
  }

  host::Family family_of(const Series& series, std::string& refusal) const {
    std::vector<std::vector<Guess>> typed;
    for (const Guess& guess : series) typed.push_back(caller_.in_each_type(guess));
    host::Family family;
    std::map<std::string, host::Growth> growth;
    for (std::size_t type = 0; type < typed[0].size(); ++type) {
      for (std::size_t size = 0; size < series.size(); ++size) {
        std::string failure;
        std::vector<host::Trial> trials =
            in_a_child([&] { return caller_.call(typed[size][type]); }, failure);
        if (type == 0 && size == 0) refusal = failure;
        if (trials.empty() && size == 0) break;
        if (family.empty()) growth = growth_of(typed[size][type], trials);
        for (host::Trial& trial : trials) {
          for (host::Argument& argument : trial.arguments) argument.growth = growth[argument.name];
          trial.is_easy = size == 0;
          if (std::ranges::count(family, trial) == 0) family.push_back(std::move(trial));
        }
      }
    }
    return family;
  }

  const kw_::Definition& definition_;
  const host::Request& request_;
  Caller caller_;
};

}  // namespace

void run_ascend_tiling(std::span<const std::string> /*arguments*/) {
  std::string bytes(MappedFile("-").text());
  host::Request request;
  Transfer<true>{bytes}(request);
  the_host().platform = {request.is_for_950, request.is_for_950 ? kCubeCoresOf950 : kCubeCores,
                         request.memories};

  // What the operator prints must not mix with the answer.
  const Descriptor out(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const std::vector<std::string> words =
      load_host_code(request.sources, request.flags, []() -> void* { return &the_host(); });

  std::vector<host::Operator> operators;
  for (const kw_::Definition& definition : the_host().definitions)
    if ((definition.tiling != nullptr || definition.call != nullptr) && !definition.inputs.empty())
      operators.push_back(Trials(definition, request, words).run());
  bytes.clear();
  Transfer<false>{bytes}(operators);
  write_all(out.get(), bytes, "standard output");
  _exit(0);  // before any destructor of the operator's
}

}  // namespace kw::semantic
