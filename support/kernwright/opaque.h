// Hiding a value from the optimiser, where what it would conclude is wrong for a port.
#pragma once

#if defined(__HIP_DEVICE_COMPILE__)

namespace kwr {

// The same value, in a vector register. That costs no instruction.
template <class T>
__attribute__((host, device, always_inline)) T opaque(T value) {
#ifndef KERNWRIGHT_ANALYSIS
#if __has_cpp_attribute(clang::noconvergent)
  [[clang::noconvergent]]
#endif
  __asm__("" : "+v"(value));
#endif
  return value;
}

}  // namespace kwr

#endif
