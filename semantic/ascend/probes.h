// Lets the search for shapes watch host code: which way its branches go, and which numbers it compares.
#pragma once

#include <llvm-c/Types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace kw::semantic {

enum class Relation : std::uint8_t { equality, order, division };

struct Comparison {
  std::int64_t a = 0;
  std::int64_t b = 0;
  Relation relation = Relation::equality;

  bool operator==(const Comparison&) const = default;
};

// What one run of the host code did, up to its first complaint.
struct Course {
  int progress = 0;                // branches taken, where a loop counts only for its first rounds
  std::uint64_t signature = 0;     // of those branches
  std::vector<Comparison> latest;  // the last comes first
};

// Adds calls to kw_branched and kw_compared.
void add_probes(LLVMModuleRef module);
// The short words among a module's strings. A text attribute's values are among them.
void collect_words(LLVMModuleRef module, std::vector<std::string>& words);

// Watching stops when `*has_complained` is set. A run that takes too many branches gets SIGALRM.
void start_watching(const bool* has_complained);
Course stop_watching();

// The probes.
void branched(std::int64_t site, std::int64_t is_taken);
void compared(std::int64_t a, std::int64_t b, std::int64_t relation);

}  // namespace kw::semantic
