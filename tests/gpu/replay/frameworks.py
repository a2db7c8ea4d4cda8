"""Kernels of PyTorch, Triton, CuPy and an extension, each launched often enough to be timed."""

import sys

import torch
import triton
import triton.language as tl

EXTENSION = r"""
#include <ATen/Dispatch.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

template <typename T>
__global__ void extension_swish(const T* x, T* y, long n) {
  const long i = blockIdx.x * long{blockDim.x} + threadIdx.x;
  if (i < n) y[i] = float(x[i]) / (1 + expf(-float(x[i])));
}

at::Tensor swish(const at::Tensor& x) {
  auto y = at::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "swish", [&] {
    extension_swish<<<(x.numel() + 255) / 256, 256>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  return y;
}

TORCH_LIBRARY(example, library) { library.def("swish", swish); }
"""


@triton.jit
def triton_softmax(x, y, COLUMNS: tl.constexpr):
    at = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + at)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers))


@triton.jit
def triton_matmul(a, b, c, N: tl.constexpr, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, N, 32):
        depth = k + tl.arange(0, 32)
        total += tl.dot(tl.load(a + rows[:, None] * N + depth), tl.load(b + depth[:, None] * N + columns))
    tl.store(c + rows[:, None] * N + columns, total.to(tl.float16))


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape).to(dtype).cuda()


def of_pytorch():
    x, half = random(2048, 2048), random(2048, 2048, dtype=torch.float16)
    heads = random(2, 8, 1024, 64, dtype=torch.bfloat16)
    rows = torch.randint(2048, (2048,)).cuda()
    out = torch.empty_like(x)
    return [
        lambda: torch.add(x, x, out=out),
        lambda: torch.nn.functional.gelu(half),
        lambda: torch.softmax(x, 1),
        lambda: torch.nn.functional.layer_norm(x, (2048,)),
        lambda: x.sum(1),
        lambda: x.cumsum(1),
        lambda: x[rows],
        lambda: half @ half,
        lambda: torch.nn.functional.scaled_dot_product_attention(heads, heads, heads),
    ]


def of_triton():
    x, half = random(4096, 1024), random(2048, 2048, dtype=torch.float16)
    y, product = torch.empty_like(x), torch.empty_like(half)
    return [
        lambda: triton_softmax[(4096,)](x, y, 1024),
        lambda: triton_matmul[(32, 32)](half, half, product, 2048, 64),
    ]


def of_cupy():
    import cupy

    x = cupy.asarray(torch.randn(2048, 2048).numpy())
    y = cupy.empty_like(x)
    squares = cupy.ElementwiseKernel("T x", "T y", "y = x * x + 1", "cupy_squares")
    source = "y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + 255 - threadIdx.x];"
    raw = cupy.RawKernel(
        f'extern "C" __global__ void cupy_raw(float* x, float* y) {{ {source} }}', "cupy_raw"
    )
    return [lambda: squares(x, y), lambda: raw((x.size // 256,), (256,), (x, y)), lambda: x.max(axis=0)]


def of_extension():
    from torch.utils.cpp_extension import load_inline

    load_inline("swish", "", EXTENSION, is_python_module=False, no_implicit_headers=True)
    module = torch.ops.example
    x, half = random(2048, 2048), random(2048, 2048, dtype=torch.float16)
    return [lambda: module.swish(x), lambda: module.swish(half)]


if __name__ == "__main__":
    for launch in [launch for name in sys.argv[1:] for launch in globals()[f"of_{name}"]()]:
        for _ in range(50):
            launch()
    torch.cuda.synchronize()
