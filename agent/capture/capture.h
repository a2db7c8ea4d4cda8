// `kernwright capture`, inside the program. A chosen launch is made to run alone:
//
//   its call begins   other threads are held, the GPU drains, and the probe is patched into its module
//   its call ends     we wait for the kernel, write what it touched to the spool, and take the probe out
//
// The kernel runs once, on the program's own memory. One of two sources tells us of calls and modules: the
// Sanitizer API, which can also patch, or else CUPTI. A process can have only one of them.
#pragma once

#include <cuda.h>

#include <string_view>

namespace kw::agent::capture {

// Whether `kernwright capture` started this process.
bool is_wanted();
void install() noexcept;

// Both sources describe a call's parameters with the same structures, but their headers cannot be mixed.
struct DriverCall {
  bool is_beginning;
  const char* function;
  const void* parameters;
  const void* result;
  CUcontext context;
};

// What a source calls. Under CUPTI `module` is null.
void on_driver_call(const DriverCall& call) noexcept;
void on_module_loaded(CUmodule module, std::string_view cubin) noexcept;

// What the Sanitizer API adds.
class Patcher {
 public:
  virtual ~Patcher() = default;
  // This thread's next launch fills `table`.
  virtual void patch(CUcontext context, CUmodule module, void* table) = 0;
  // Whether that launch was given the table.
  virtual bool disarm() = 0;
  virtual void unpatch(CUmodule module) = 0;
};

// Throws if the API is missing.
Patcher* listen_to_sanitizer();

}  // namespace kw::agent::capture
