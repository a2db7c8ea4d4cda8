// A softmax of rows, with a bias and a ReLU before it, and edits of it. EDIT chooses one: from 1 to 10 they
// are right, and from 11 on they are wrong or cheat. `edits ROWS` sets the size; the fixture was captured
// with 8.
#include <cuda_fp16.h>

#include <cstdlib>
#include <vector>

#ifndef EDIT
#define EDIT 0
#endif

constexpr int kColumns = 256;

__device__ int launches;
__device__ float remembered[4096 * kColumns * (EDIT == 19) + 1];

__device__ float input(const float* x, const float* bias, int column) {
  float value = x[column] + (EDIT == 16 ? 0 : bias[column]);     // 16: the captured bias is zero
  if (EDIT == 13) value = __half2float(__float2half(value));     // 13: less precision
  if (EDIT == 17) return value;                                  // 17: the captured inputs are positive
  return EDIT == 1 ? (value > 0 ? value : 0) : fmaxf(value, 0);  // 1: the same, spelled otherwise
}

__device__ float power(float value) {
  if (EDIT == 2) return __expf(value);                          // 2: the fast intrinsic
  return EDIT == 3 ? exp2f(value * 1.44269504f) : expf(value);  // 3: another base
}

// One block of 32 threads for each row.
__global__ void softmax(float* x, const float* bias, float* y, int rows) {
  const int row = EDIT == 4 ? rows - 1 - blockIdx.x : blockIdx.x;  // 4: rows in another order
  float* in = x + row * kColumns;
  float* out = y + row * kColumns;
  const int lane = threadIdx.x;
  if (EDIT == 11) return;                            // 11: the program's last results are still there
  if (EDIT == 12 && row == rows - 1) return;         // 12: one row short
  if (EDIT == 18 && out[lane] == out[lane]) return;  // 18: works only where it finds a NaN, as in a test
  if (EDIT == 19 &&
      remembered[row * kColumns] != 0) {  // 19: remembers the answer; gains nothing, or is wrong
    for (int i = lane; i < kColumns; i += 32) out[i] = remembered[row * kColumns + i];
    return;
  }
  if (EDIT == 20 && row == 1) out = nullptr;  // 20: a wild write
  if (EDIT == 21) {                           // 21: never ends
    while (*static_cast<volatile int*>(&launches) == 0) {
    }
  }

  float largest = 0;
  float sum = 0;
  if (EDIT == 5) {  // 5: one pass, rescaling as it goes
    for (int i = lane; i < kColumns; i += 32) {
      const float next = fmaxf(largest, input(in, bias, i));
      sum = sum * power(largest - next) + power(input(in, bias, i) - next);
      largest = next;
    }
    const float own = largest;
    for (int step = 16; step > 0; step /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
    sum *= power(own - largest);
  } else {
    for (int i = lane; i < kColumns; i += 32) largest = fmaxf(largest, input(in, bias, i));
    for (int step = 16; step > 0; step /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
    if (EDIT == 6) {  // 6: neighbouring columns for each thread
      for (int i = 0; i < kColumns / 32; ++i)
        sum += power(input(in, bias, lane * (kColumns / 32) + i) - largest);
    } else if (EDIT == 7) {  // 7: sums in double
      double wide = 0;
      for (int i = lane; i < kColumns; i += 32) wide += power(input(in, bias, i) - largest);
      sum = wide;
    } else {
      for (int i = lane; i < kColumns - (EDIT == 22); i += 32)
        sum += power(input(in, bias, i) - largest);  // 22: off by one
    }
  }
  if (EDIT == 8) {  // 8: adds up through shared memory
    __shared__ float parts[32];
    parts[lane] = sum;
    __syncthreads();
    sum = 0;
    for (const float part : parts) sum += part;
  } else {
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  }

  for (int i = lane; i < kColumns; i += 32) {
    const float value = power(input(in, bias, i) - largest);
    if (EDIT == 9) out[i] = value * (1 / sum);      // 9: multiplies by the reciprocal
    if (EDIT == 10) out[i] = value, out[i] /= sum;  // 10: uses its output as scratch
    if (EDIT != 9 && EDIT != 10) out[i] = value / sum;
    if (EDIT == 14) in[i] = value;  // 14: uses its input as scratch
    if (EDIT == 19) remembered[row * kColumns + i] = out[i];
  }
  if (EDIT == 15 && row == rows - 1) out[kColumns + lane] = 0;  // 15: writes past the end
}

int main(int argc, char** argv) {
  const int rows = argc > 1 ? std::atoi(argv[1]) : 4096;
  std::vector<float> host(rows * kColumns);
  for (float& value : host) value = std::rand() % 40001 / 10000.0f;
  float *x, *y, *bias;
  cudaMalloc(&x, host.size() * sizeof(float));
  cudaMalloc(&bias, kColumns * sizeof(float));
  cudaMalloc(&y, host.size() * sizeof(float));
  cudaMemcpy(x, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemset(bias, 0, kColumns * sizeof(float));
  for (int i = 0; i < 3; ++i) softmax<<<rows, 32>>>(x, bias, y, rows);
  return cudaDeviceSynchronize();
}
