// The functions of NVIDIA's Sanitizer API that the agent calls.
#pragma once

#include <sanitizer.h>

#include <string>

#include "core/library.h"

namespace kw::agent {

struct Sanitizer {
  Library library;
  KW_FUNCTION(sanitizerSubscribe);
  KW_FUNCTION(sanitizerEnableDomain);
  KW_FUNCTION(sanitizerAddPatchesFromFile);
  KW_FUNCTION(sanitizerPatchInstructions);
  KW_FUNCTION(sanitizerPatchModule);
  KW_FUNCTION(sanitizerUnpatchModule);
  KW_FUNCTION(sanitizerSetLaunchCallbackData);
  KW_FUNCTION(sanitizerAllocHost);
  KW_FUNCTION(sanitizerFreeHost);
  KW_FUNCTION(sanitizerAlloc);
  KW_FUNCTION(sanitizerFree);
  KW_FUNCTION(sanitizerMemset);
  KW_FUNCTION(sanitizerMemcpyDeviceToHost);
  KW_FUNCTION(sanitizerStreamSynchronize);
};

// Loads the library on first use, and throws Failure if that cannot be done.
const Sanitizer& sanitizer();

// A probe's file, which lies beside the agent.
std::string probe_path(const char* name);

}  // namespace kw::agent
