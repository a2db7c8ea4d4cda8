// Each of these is written twice: NAME.cu for NVIDIA's warps, and NAME.hip for AMD's wavefronts and matrix
// cores. The two have the same tile for each block. Each launches one kernel, NAME_kernel.
#pragma once

#include <cuda_fp16.h>
#include <stdint.h>

// A program may hold only some of them.
#define PAIR __attribute__((weak)) void

// C[m][n] = A[m][k] * B[n][k]. Sizes are multiples of 128.
PAIR gemm_wmma(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_wmma_direct(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_ptx(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_turing(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_int8(const int8_t* a, const int8_t* b, int* c, int m, int n, int k);
// B is 4-bit weights, each 8 more than its value, with a scale for each row. Nibbles i and i + 4 of a word
// are neighbours along k: see weight_of() in main.cu.
PAIR gemm_int4(const half* a, const uint32_t* b, const half* scales, float* c, int m, int n, int k);

// The same with B[k][n]. The last gives alpha A B + beta C.
PAIR gemm_one_warp(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_swizzled(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_staged_out(const half* a, const half* b, float* c, int m, int n, int k);
PAIR gemm_tf32(const float* a, const float* b, float* c, float alpha, float beta, int m, int n, int k);

// softmax(Q K / 8) V, with 64 features. V is stored feature by feature.
PAIR attention(const half* q, const half* k, const half* v, half* out, int queries, int keys);
// Here V is stored key by key, and a query sees no later key.
PAIR attention_causal(const half* q, const half* k, const half* v, half* out, int length);

// Of rows of 1,024.
PAIR softmax(const float* in, float* out, int rows);
PAIR softmax_online(const float* in, float* out, int rows);
PAIR layer_norm(const float* in, const float* weight, float* out, int rows);
PAIR scan(const int* in, int* out, int rows);
PAIR scan_two_levels(const int* in, int* out, int rows);
PAIR rms_norm(const float* in, const float* weight, float* out, int rows);
PAIR running_sum(const float* in, float* out, int rows);
PAIR gemv(const float* matrix, const float* vector, float* out, int rows);
PAIR argmax(const float* in, int* out, int rows);

PAIR histogram(const uint32_t* in, unsigned* bins, int words);
PAIR transpose(const float* in, float* out, int rows, int columns);
// Eight 4-bit and four 8-bit weights become twelve f16.
PAIR dequantise(const uint2* in, uint4* nibbles, uint2* bytes, half scale, int count);
