// What the random kernels call, and the program around them: `program SECONDS FOLDER SEED…` prints a hash
// of each kernel's output. Unless FOLDER is `-`, it leaves the words there too.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cuda/atomic>

namespace cg = cooperative_groups;
using u64 = unsigned long long;
using i64 = long long;

constexpr int kRow = 512;  // A word for each thread of the grid.
constexpr int kRows = 11;  // The threads' own cells, a row for each statement, and the common cells.

#define SHIFT_UP(value, count) ((value) << (count))
#define SHIFT_DOWN(value, count) (value >> count)
#define CAST(type, value) (int)(type)(value)

template <class T, class Count>
__device__ T shifted(T value, Count count) {
  return value << count;
}
template <class To, class From>
__device__ To converted(From value) {
  return value;
}

template <class First, class Second>
__device__ void either(bool which, First first, Second second) {
  which ? first() : second();
}
template <class Read>
__device__ unsigned until_set(Read read) {
  for (;;) {
    if (const unsigned word = read()) return word;
  }
}

__device__ inline unsigned shuffled_in_ptx(unsigned word, int flip) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(flip));
  return word;
}
__device__ inline unsigned loaded_in_ptx(const unsigned* from) {
  unsigned word;
  asm volatile("ld.acquire.cta.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
}

struct Unset {
  unsigned word;
  __device__ Unset() {}
};
__device__ inline unsigned from_first_lane(unsigned word) { return __shfl_sync(~0u, word, 0); }

// CUDA does not say which NaN an operation gives.
__device__ inline unsigned bits(float x) { return x != x ? 0x7fffffff : __float_as_uint(x); }
__device__ inline u64 bits(double x) { return x != x ? ~0ull : __double_as_longlong(x); }

__device__ inline unsigned digest(unsigned x) { return x; }
__device__ inline unsigned digest(int x) { return x; }
__device__ inline unsigned digest(u64 x) { return x + 5 * (x >> 32); }
__device__ inline unsigned digest(float x) { return bits(x); }
__device__ inline unsigned digest(double x) { return digest(bits(x)); }

using Launch = void (*)(const unsigned* in, unsigned* out, unsigned* common, unsigned z);
Launch launch_of(int seed);

int main(int count, char** arguments) {
  static unsigned input[4096], output[kRows * kRow];
  const unsigned edges[] = {0,          1,          31,         32,         0xffffffff, 0x80000000,
                            0x7fffffff, 0x7f800000, 0xff800000, 0x4f000000, 0xcf000000, 0x4f800000,
                            0x5f000000, 0x43800000, 0xbfc00000, 0x3f000000};
  unsigned state = 1, *in, *out;
  for (unsigned& word : input) {
    state = state * 1664525u + 1013904223u;
    word = state >> 29 == 0 ? edges[state >> 20 & 15] : (state ^ state >> 15) * 0x2c1b3c6du;
  }
  cudaMalloc(&in, sizeof input);
  cudaMalloc(&out, sizeof output);
  cudaMemcpy(in, input, sizeof input, cudaMemcpyHostToDevice);
  for (int n = 3; n < count; ++n) {
    const int seed = atoi(arguments[n]);
    alarm(atoi(arguments[1]));
    cudaMemset(out, 0, sizeof output);
    launch_of(seed)(in, out, out + (kRows - 1) * kRow, seed * 0x9e3779b9u >> 7);
    if (cudaGetLastError() != cudaSuccess) return 1;
    if (cudaMemcpy(output, out, sizeof output, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    u64 hash = 0xcbf29ce484222325;
    for (const unsigned word : output) hash = (hash ^ hash >> 32 ^ word) * 0x100000001b3;
    printf("%d %016llx\n", seed, hash);
    fflush(stdout);
    if (arguments[2][0] == '-') continue;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", arguments[2], seed);
    FILE* file = fopen(path, "wb");
    if (file == nullptr || fwrite(output, sizeof output, 1, file) != 1 || fclose(file) != 0) return 1;
  }
}
