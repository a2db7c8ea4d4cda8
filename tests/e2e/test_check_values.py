"""The values that `check` chooses for a TileLang kernel's dimensions, scalars and steering tensors."""

import pytest
from harness import report, rules

TIR = """@T.prim_func
def main(X_handle: T.handle, Y_handle: T.handle, Slots_handle: T.handle):
    batch, heads, rows = T.int32(), T.int32(), T.int32()
    X = T.match_buffer(X_handle, ({elements},))
    Y = T.match_buffer(Y_handle, ({elements},))
    Slots = T.match_buffer(Slots_handle, (4,), "int32")
    cid = T.launch_thread("blockIdx.x", 1)
    T.ascend_pipe_barrier("ALL")
"""
CPP = """#include "tl_templates/ascend/common.h"
void move(AscendC::GlobalTensor<float> X, AscendC::GlobalTensor<float> Y, int64_t at) {{
  AscendC::TBuf<AscendC::TPosition::VECCALC> ub;
  auto tile = ub.GetWithOffset<float>(64, 0);
  tl::ascend::copy_gm_to_ub<float, 64>(tile, X[at], 64, 1, 64);
  AscendC::PipeBarrier<PIPE_ALL>();
  tl::ascend::copy_ub_to_gm<float, 64>(Y[at], tile, 64, 1, 64);
  AscendC::PipeBarrier<PIPE_ALL>();
}}
extern "C" __global__ void k(GM_ADDR X_handle, GM_ADDR Y_handle, GM_ADDR Slots_handle,
                             {scalars}uint64_t ffts) {{
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  AscendC::GlobalTensor<float> X, Y;
  AscendC::GlobalTensor<int> Slots;
  X.SetGlobalBuffer((__gm__ float*)X_handle);
  Y.SetGlobalBuffer((__gm__ float*)Y_handle);
  Slots.SetGlobalBuffer((__gm__ int*)Slots_handle);
  {body}
}}
"""
THREE = "int64_t batch, int64_t heads, int64_t rows, "


@pytest.fixture
def check(tmp_path):
    def checked(elements, scalars, body):
        (tmp_path / "k.tir").write_text(TIR.format(elements=elements))
        flags = ["--tir", tmp_path / "k.tir", "--blocks=1", "--max-steps=2000000"]
        return report("check", "-", *flags, input=CPP.format(scalars=scalars, body=body), status=(0, 1))

    return checked


def tiles(count, at="i * 64"):
    return f"for (int i = 0; i < {count}; ++i) move(X, Y, {at});"


def test_dimensions_that_multiply_are_kept_small(check):
    checked = check("batch * heads * rows", THREE, tiles("batch * heads * (rows / 64)"))
    assert checked["summary"].startswith("Clean for batch=2, heads=256, rows=256:")


def test_an_overrun_at_every_size_is_still_an_error(check):
    checked = check("batch * heads * rows", THREE, tiles("batch * heads * (rows / 64)", "i * 64 - 64"))
    assert set(rules(checked)) == {"check.out-of-bounds"}


def test_a_value_at_which_the_kernel_does_nothing_is_not_chosen(check):
    checked = check("rows", "int64_t rows, ", tiles("rows / 1024"))
    assert checked["summary"].startswith("Clean for rows=4096:")
    idle = check("rows", "int64_t rows, ", tiles("rows / 8192"))
    assert idle["kernels"][0]["verdict"] == "not-proved"


def test_a_steering_tensor_gets_contents_where_no_dimension_is_symbolic(check):
    checked = check(256, "", tiles(4, "Slots.GetValue(i) * 64"))
    assert checked["summary"].startswith("Clean for Slots=0,1,2,…:")


def test_a_scalar_that_is_too_large_for_its_tensor_is_no_error(check):
    checked = check(256, "int32_t count, ", tiles("count"))
    assert checked["findings"] == [] and checked["summary"].startswith("Clean for count=2:")
    assert [each["chosen"] for each in checked["set_aside"]][:1] == [["count=256"]]
