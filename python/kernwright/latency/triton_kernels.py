# mypy: ignore-errors
"""The two kernels in Triton's language, where an annotation would change the meaning.

The heavy one needs somewhere to store, so the first of its sixteen parameters is a pointer.
"""

import triton
import triton.language as tl


@triton.jit
def empty():
    pass


@triton.jit
def heavy_args(sink, i1, i2, i3, i4, i5, i6, i7, f0, f1, f2, f3, f4, f5, f6, f7):
    n = tl.program_id(0)
    x = f7
    for _ in tl.static_range(3):
        n = (((n * n + i1) * n + i2) * n + i3) * n + i4
        n = (((n * n + i5) * n + i6) * n + i7) * n + i1
        x = (((x * x + f0) * x + f1) * x + f2) * x + f3
        x = (((x * x + f4) * x + f5) * x + f6) * x + f7
    tl.store(sink, x + n)
