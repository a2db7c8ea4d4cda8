// The main function of C++ programs with one planted cause each. Usage: PROGRAM NAME [time]
#pragma once

#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

using Step = std::function<void()>;

inline double seconds(const Step& step, int steps) {
  for (int i = 0; i < 3; ++i) step();
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < steps; ++i) step();
  cudaDeviceSynchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline float* zeros(long count) {
  float* x = nullptr;
  cudaMalloc(&x, count * sizeof(float));
  cudaMemset(x, 0, count * sizeof(float));
  return x;
}

// Each program takes whether it is cured, and gives its step. `time` prints the cure's speed-up.
inline int run(const std::map<std::string, Step (*)(bool)>& programs, int argc, char** argv) {
  if (argc < 2) return 2;
  const double planted = seconds(programs.at(argv[1])(false), 30);
  if (argc > 2) std::printf("%f\n", planted / seconds(programs.at(argv[1])(true), 30));
  return cudaGetLastError();
}
