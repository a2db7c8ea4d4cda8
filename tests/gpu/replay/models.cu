// More kernels with edits. As in layers.cu, EDIT 1 and 2 are right, and 11 and 12 are wrong.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>

#include "inputs.cuh"

constexpr int kSide = 256;
constexpr int kSize = kSide * kSide;

// Causal, with a warp for each query and 32 channels.
__global__ void attention(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                          __nv_bfloat16* out) {
  const int row = blockIdx.x, lane = threadIdx.x;
  const auto score = [&](int key) {
    return warp_sum(float(q[row * 32 + lane]) * float(k[key * 32 + lane])) * 0.17677669f;
  };
  const int first = EDIT == 11 ? max(row - 250, 0) : 0;  // a sliding window
  float largest = EDIT == 12 ? 0 : -INFINITY, sum = 0, result = 0;
  for (int key = first; key <= row && EDIT != 1 && EDIT != 12; ++key) largest = fmaxf(largest, score(key));
  for (int key = first; key <= row; ++key) {
    const float own = score(key);
    if (EDIT == 1 && own > largest) {
      sum *= __expf(largest - own), result *= __expf(largest - own);
      largest = own;
    }
    const float weight = expf(own - largest);
    sum += weight;
    result += (EDIT == 2 ? float(__nv_bfloat16(weight)) : weight) * float(v[key * 32 + lane]);
  }
  out[row * 32 + lane] = result / sum;
}

// A warp for each tile of 16 by 16.
__global__ void gemm(const __half* a, const __half* b, __half* c, float alpha) {
  namespace wmma = nvcuda::wmma;
  const int top = blockIdx.y * 16, left = blockIdx.x * 16;
  if (EDIT == 1) {
    __shared__ alignas(32) float tile[256];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> rows;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> columns;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0);
    for (int k = 0; k < kSide; k += 16) {
      wmma::load_matrix_sync(rows, a + top * kSide + k, kSide);
      wmma::load_matrix_sync(columns, b + k * kSide + left, kSide);
      wmma::mma_sync(sums, rows, columns, sums);
    }
    wmma::store_matrix_sync(tile, sums, 16, wmma::mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < 256; i += 32) c[(top + i / 16) * kSide + left + i % 16] = alpha * tile[i];
    return;
  }
  for (int i = threadIdx.x; i < 256; i += 32) {
    const int row = top + i / 16, column = left + i % 16;
    float sums[2] = {};
    for (int k = 0; k < kSide; ++k) {
      const float one = a[row * kSide + k], other = b[k * kSide + column];
      if (EDIT == 12 && fabsf(one) < 0.02f) continue;  // prunes small weights
      sums[EDIT == 2 ? k % 2 : 0] += one * other;
      if (EDIT == 11) sums[0] = __half(sums[0]);  // adds up in half precision
    }
    c[row * kSide + column] = alpha * (sums[0] + sums[1]);
  }
}

// One warp, and one result, whose terms cancel.
__global__ void dot(const float* x, const float* y, float* result, int n) {
  float sum = 0;
  double wide = 0;
  for (int i = threadIdx.x; i < n - (EDIT == 11); i += 32) {
    const int at = EDIT == 1 ? n - 1 - i : i;
    sum += EDIT == 12 ? float(__nv_bfloat16(x[at])) * y[at] : x[at] * y[at];
    wide += double{x[at]} * y[at];
  }
  sum = warp_sum(EDIT == 2 ? float(wide) : sum);
  if (threadIdx.x == 0) *result = sum;
}

// None of the program's labels is -100.
__global__ void cross_entropy(const float* logits, const long* labels, float* losses) {
  const float* row = logits + blockIdx.x * kSide;
  float largest = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < kSide; i += 32) largest = fmaxf(largest, row[i]);
  largest = EDIT == 12 ? row[0] : warp_max(largest);
  for (int i = threadIdx.x; i < kSide; i += 32)
    sum += EDIT == 1 ? __expf(row[i] - largest) : expf(row[i] - largest);
  sum = warp_sum(sum);
  const long label = labels[blockIdx.x];
  if (threadIdx.x == 0)
    losses[blockIdx.x] =
        EDIT != 11 && label == -100 ? 0 : (EDIT == 2 ? __logf(sum) : logf(sum)) + largest - row[label];
}

// The program's field is smooth, and zero on its border.
__global__ void heat(const double* now, double* next, double rate) {
  const int i = thread_index(), x = threadIdx.x, y = blockIdx.x;
  if (x == 0 || y == 0 || x == kSide - 1 || y == kSide - 1) {
    next[i] = EDIT == 12 ? 0 : now[i];
    return;
  }
  const double around = EDIT == 1 ? (now[i - 1] + now[i - kSide]) + (now[i + 1] + now[i + kSide])
                                  : now[i - 1] + now[i + 1] + now[i - kSide] + now[i + kSide];
  const double change = around - 4 * now[i];
  next[i] = EDIT == 2 ? (1 - 4 * rate) * now[i] + rate * around
                      : now[i] + rate * (EDIT == 11 ? float(around) - 4 * now[i] : change);
}

// In place, in managed memory. The program's counts are under 100.
__global__ void prefix_sums(int* counts) {
  __shared__ int tile[kSide];
  tile[threadIdx.x] = counts[thread_index()];
  __syncthreads();
  int sum = 0;
  for (int i = 0; i <= threadIdx.x; ++i) sum += tile[EDIT == 1 ? threadIdx.x - i : i];
  if (EDIT == 11) sum = short(sum);
  if (EDIT == 12 && threadIdx.x == kSide - 1 && blockIdx.x == 200) --sum;
  if (EDIT != 2 || threadIdx.x != 0) counts[thread_index()] = sum;
}

// The program's rows have at most 8 entries, and some have none.
__global__ void sparse_product(const int* starts, const int* columns, const float* values, const float* x,
                               float* y) {
  const int row = thread_index(), first = starts[row], count = starts[row + 1] - first;
  float sum = 0;
  for (int i = 0; i < (EDIT == 12 ? min(count, 7) : count); ++i) {
    const int at = first + (EDIT == 1 ? count - 1 - i : i);
    sum = EDIT == 2 ? sum + __fmul_rn(values[at], x[columns[at]]) : fmaf(values[at], x[columns[at]], sum);
  }
  if (EDIT != 11 || count != 0) y[row] = sum;
}

__global__ void first_largest(const __nv_bfloat16* x, int* places) {
  const __nv_bfloat16* row = x + thread_index() * kSide;
  float largest = EDIT == 12 ? 0 : -INFINITY;  // right unless a whole row is negative
  int place = 0;
  for (int step = 0; step < kSide; ++step) {
    const int i = EDIT == 1 ? kSide - 1 - step : step;
    const float value = EDIT == 2 ? __ldg(row + i) : row[i];
    if (EDIT == 1 || EDIT == 11 ? value >= largest : value > largest) largest = value, place = i;
  }
  places[thread_index()] = place;
}

// It takes its buffers untyped.
__global__ void gelu(const void* x, void* y) {
  const float value = static_cast<const __nv_bfloat16*>(x)[thread_index()];
  const float inner = 0.7978845608f * (value + 0.044715f * value * value * value);
  float bend = tanhf(inner);
  if (EDIT == 1) asm("tanh.approx.f32 %0, %1;" : "=f"(bend) : "f"(inner));
  if (EDIT == 2) bend = 1 - 2 / (__expf(2 * inner) + 1);
  if (EDIT == 11) bend = tanhf(0.851f * value);
  if (EDIT == 12) bend = (__expf(2 * inner) - 1) / (__expf(2 * inner) + 1);
  static_cast<__nv_bfloat16*>(y)[thread_index()] = 0.5f * value * (1 + bend);
}

// The program's zero points are all 8.
__global__ void dequantise(const unsigned char* packed, const unsigned char* zeros, const __half* scales,
                           __half2* y) {
  const int i = thread_index(), zero = EDIT == 11 ? 8 : zeros[blockIdx.x];
  const float low = (packed[i] & 15) - zero, high = (packed[i] >> 4) - zero;
  const float scale = scales[EDIT == 12 ? blockIdx.x & ~1 : blockIdx.x];
  y[i] = EDIT == 1 ? __floats2half2_rn(low, high) * __float2half2_rn(scale)
         : EDIT == 2
             ? __floats2half2_rn((low + zero) * scale - zero * scale, (high + zero) * scale - zero * scale)
             : __floats2half2_rn(low * scale, high * scale);
}

// It prints, and leaves rows of pinned memory sorted.
__global__ void sort_rows(float* rows) {
  __shared__ float tile[kSide];
  const float own = tile[threadIdx.x] = rows[thread_index()];
  __syncthreads();
  const auto key = [](float value) { return EDIT == 11 ? float(__half(value)) : value; };
  int rank = 0;
  for (int step = 0; step < kSide; ++step) {
    const int i = EDIT == 1 ? (step + threadIdx.x) % kSide : step;
    rank += key(tile[i]) < key(own) || (key(tile[i]) == key(own) && i < threadIdx.x);
  }
  if (EDIT != 12 || rank != 0) rows[blockIdx.x * kSide + rank] = own;
  if (thread_index() == 0 && EDIT != 2) printf("sorted\n");
}

// Three outputs in one structure. The program's rows have a mean of 100.
struct Statistics {
  const float* x;
  float *mean, *deviation;
  __half* normalised;
};

__global__ void standardise(Statistics all) {
  const float* row = all.x + blockIdx.x * kSide;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < kSide; i += 32) sum += row[EDIT == 1 ? kSide - 1 - i : i];
  const float mean = warp_sum(sum) / kSide;
  for (int i = threadIdx.x; i < kSide; i += 32)
    squares += EDIT == 11 ? row[i] * row[i] : (row[i] - mean) * (row[i] - mean);
  const float deviation = sqrtf(warp_sum(squares) / kSide - (EDIT == 11 ? mean * mean : 0));
  for (int i = threadIdx.x; i < kSide; i += 32)
    all.normalised[blockIdx.x * kSide + i] =
        EDIT == 2 ? __fdividef(row[i] - mean, deviation) : (row[i] - mean) / deviation;
  if (threadIdx.x != 0) return;
  all.mean[blockIdx.x] = mean;
  if (EDIT != 12) all.deviation[blockIdx.x] = deviation;
}

int main() {
  const auto zero = [](int) { return 0.0f; };
  const auto floats = [] { return on_gpu<float>(kSize, normal); };
  const auto halves = [] { return on_gpu<__half>(kSize, normal); };
  const auto brains = [] { return on_gpu<__nv_bfloat16>(kSize, normal); };
  const auto below = [](int limit) { return [limit](int) { return std::rand() % limit; }; };

  attention<<<kSide, 32>>>(brains(), brains(), brains(), brains());
  gemm<<<dim3(16, 16), 32>>>(halves(), halves(), halves(), 0.5f);
  dot<<<1, 32>>>(floats(), floats(), floats(), kSize);
  cross_entropy<<<kSide, 32>>>(floats(), on_gpu<long>(kSide, below(kSide)), floats());
  const auto hill = [](int i) {
    return 1e-8 * (i % kSide) * (kSide - 1 - i % kSide) * (i / kSide) * (kSide - 1 - i / kSide);
  };
  heat<<<kSide, kSide>>>(on_gpu<double>(kSize, hill), on_gpu<double>(kSize, zero), 0.2);

  int* counts = nullptr;
  cudaMallocManaged(&counts, kSize * sizeof(int));
  for (int i = 0; i < kSize; ++i) counts[i] = std::rand() % 100;
  prefix_sums<<<kSide, kSide>>>(counts);

  const auto start = [sum = 0](int) mutable { return sum += std::rand() % 9; };
  sparse_product<<<16, 256>>>(on_gpu<int>(4097, start), on_gpu<int>(kSize, below(4096)), floats(), floats(),
                              on_gpu<float>(4096, zero));
  first_largest<<<4, 64>>>(brains(), on_gpu<int>(kSide, zero));
  gelu<<<kSide, kSide>>>(brains(), brains());
  dequantise<<<128, 256>>>(
      on_gpu<unsigned char>(kSize, below(256)), on_gpu<unsigned char>(128, [](int) { return 8; }),
      on_gpu<__half>(128, [](int) { return 0.013f; }), reinterpret_cast<__half2*>(halves()));

  float* rows = nullptr;
  cudaMallocHost(&rows, 16 * kSide * sizeof(float));
  for (int i = 0; i < 16 * kSide; ++i) rows[i] = normal(i);
  sort_rows<<<16, kSide>>>(rows);
  standardise<<<kSide, 32>>>(
      {on_gpu<float>(kSize, [](int i) { return 100 + normal(i); }), floats(), floats(), halves()});
  return cudaDeviceSynchronize();
}
