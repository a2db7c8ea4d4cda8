// A C library whose functions all return a status, with 0 for success. No vendor's header is needed to build:
// a function's type is made from the arguments given, so each caller passes exactly the declared types.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "model/kernel.h"
#include "runtime/shared_library.h"

namespace kw::runtime {

using Handle = void*;

class StatusApi {
 public:
  // Null for a status that has no name.
  using StatusName = const char* (*)(const SharedLibrary& library, int status);

  StatusApi(SharedLibrary library, StatusName name_of) : library_(std::move(library)), name_of_(name_of) {}

  const SharedLibrary& library() const { return library_; }
  bool has(const char* function) const { return library_.find<void()>(function) != nullptr; }

  template <typename... Arguments>
  void call(const char* function, Arguments... arguments) const {
    call_unless(0, function, arguments...);
  }

  // Returns false if the status is `expected`, and throws for any other failure.
  template <typename... Arguments>
  bool call_unless(int expected, const char* function, Arguments... arguments) const {
    const int status = library_.require<int(Arguments...)>(function)(arguments...);
    if (status == 0 || status == expected) return status == 0;
    const char* name = name_of_(library_, status);
    fail("{} failed: {} ({})", function, name != nullptr ? name : "error", status);
  }

 private:
  SharedLibrary library_;
  StatusName name_of_;
};

// CUDA and HIP have no call that counts parameters: `query` is asked until it says that the index is invalid.
inline std::vector<Param> query_params(const StatusApi& api, const char* query, Handle function) {
  constexpr int kInvalidValue = 1;
  constexpr std::size_t kMostParams = 65536;
  std::vector<Param> params;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (api.call_unless(kInvalidValue, query, function, params.size(), &offset, &size)) {
    if (params.size() == kMostParams) fail("{} lists parameters without end", query);
    params.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
  }
  return params;
}

}  // namespace kw::runtime
