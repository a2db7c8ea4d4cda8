"""The interpreter of `triage`, on bundles whose IR is written here. No compiler is needed."""

import json
import textwrap

import pytest
from harness import report, run

TENSORS = 'A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32"), N: T.Buffer((64,), "int32")'
PASSES = ["tl.Simplify", "tl.LowerTileOp", "tl.LegalizeSafeMemoryAccess", "tl.VectorizeLoop", "tl.ThreadSync"]
SHARED = 'S = T.alloc_buffer((64,), scope="shared")\n'
SYNC = 'T.tvm_storage_sync("shared")\n'


def module(body, tensors=TENSORS, blocks=1):
    launch = f'bx = T.launch_thread("blockIdx.x", {blocks})\ntx = T.launch_thread("threadIdx.x", 64)\n'
    return f"@T.prim_func\ndef main({tensors}):\n" + textwrap.indent(launch + body, "    ") + "\n"


@pytest.fixture
def bundle(tmp_path):
    """A bundle in which each pass that is named makes the body given for it, and the rest change nothing."""

    def make(source, made, name="bundle", **kernel):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "source.tir").write_text(module(source, **kernel))
        (folder / "kernel.cu").write_text("")
        events = [
            {"event": "bundle", "version": 1},
            {"event": "lowering", "kernel": "main", "target": "cuda"},
        ]
        current = "source.tir"
        for step in PASSES:
            events += [{"event": "enter", "name": step, "before": {"text": current}}, {"event": "leave"}]
            if step in made:
                current = f"{step}.tir"
                (folder / current).write_text(module(made[step], **kernel))
            events.append({"event": "output", "after": {"text": current}})
        events.append({"event": "lowered", "source": "kernel.cu"})
        (folder / "events.jsonl").write_text(
            "".join(json.dumps({"lowering": "1", **e}) + "\n" for e in events)
        )
        return folder

    return make


COPY = "T.copy(T.region(A[0], 1, 64), T.region(B[0], 2, 64))"
REVERSE = "for i in T.parallel(64):\n    B[i] = A[63 - i]"
SUM = (
    'F = T.alloc_buffer((64,), scope="local.fragment")\n'
    "T.copy(T.region(A[0], 1, 64), T.region(F[0], 2, 64))\n"
    'T.reduce(T.region(F[0], 1, 64), T.region(B[0], 2, 1), "sum", 0, T.bool(True))'
)
BUTTERFLY = (
    SHARED + 'x = T.alloc_buffer((1,), scope="local")\n'
    'x[0] = T.call_extern("float32", "tl::AllReduce<tl::SumOp, {}, 1, 0>::run", A[tx], S.data)\n'
    "if tx == 0:\n    B[0] = x[0]"
)
ASYNC = (
    SHARED + "T.ptx_cp_async(T.address_of(S[tx]), T.address_of(A[tx]), 1)\nT.ptx_commit_group()\n"
    "T.ptx_wait_group({})\nB[tx] = S[tx]"
)
HAND_OVER = (
    SHARED + 'bar = T.alloc_buffer((1,), "uint64", scope="shared.barrier")\n'
    "if tx == 0:\n    T.ptx_init_barrier_thread_count(bar[0], {})\n" + SYNC + "if tx < 32:\n"
    "    T.mbarrier_wait_parity(bar[0], 0)\n    for i in range(2):\n        B[i * 32 + tx] = S[i * 32 + tx]\n"
    "else:\n    for i in range(2):\n        S[i * 32 + tx - 32] = A[i * 32 + tx - 32]\n"
    "    T.ptx_arrive_barrier(bar[0])"
)
BULK_STORE = (
    SHARED + "S[tx] = A[tx]\n" + SYNC + "if tx == 0:\n"
    "    T.tma_store(T.address_of(B[0]), T.address_of(S[0]), 256, 0, 0)\n    T.tma_store_arrive()\n"
    "    T.tma_store_wait({})\n" + SYNC + "S[tx] = T.float32(7)"
)
BULK_LOAD = (
    SHARED + 'bar = T.alloc_buffer((1,), "uint64", scope="shared.barrier")\n'
    "if tx == 0:\n    T.ptx_init_barrier_thread_count(bar[0], 1)\n"
    "    T.ptx_arrive_barrier_expect_tx(bar[0], 256)\n"
    "    T.tma_load(T.address_of(S[0]), T.address_of(A[0]), bar[0], 256, 0)\n" + SYNC + "{}B[tx] = S[tx]"
)
SHIFTED = "for i in T.parallel(64):\n    B[i] = A[i + 8]"
TICKET = "T.atomic_add_ret_elem_op(T.address_of(N[0]), 1)"
VECTOR = "if tx < 15:\n    B[tx * 4{0}:tx * 4{0} + 4] = A[tx * 4:tx * 4 + 4]"


@pytest.mark.parametrize(
    ("source", "lowered"),
    [
        (COPY, "B[tx] = A[tx]"),
        (REVERSE, SHARED + "S[tx] = A[tx]\n" + SYNC + "B[tx] = S[63 - tx]"),
        (SUM, BUTTERFLY.format(64)),
        (COPY, ASYNC.format(0)),
        (COPY, HAND_OVER.format(32)),
        (COPY, BULK_STORE.format(0)),
        (COPY, BULK_LOAD.format("T.mbarrier_wait_parity(bar[0], 0)\n")),
        (SHIFTED, "B[tx] = T.if_then_else(tx < 56, A[tx + 8], T.float32(0))"),
        ("N[tx] = (N[tx] - 50) // 8", "N[tx] = T.shift_right(N[tx] - 50, 3)"),
        ('B[tx] = T.Cast("float32", T.Cast("float16", T.float32(2049)))', "B[tx] = T.float32(2048)"),
        ('B[tx] = T.Cast("float32", T.Cast("float8_e4m3fn", T.float32(1e+03)))', "B[tx] = T.float32(448)"),
        ('N[tx] = T.reinterpret("int32", T.Broadcast(T.bfloat16(1), 2))', "N[tx] = 1065369472"),
    ],
)
def test_a_right_lowering_is_healthy_and_says_what_was_compared(bundle, source, lowered):
    result = report("triage", "--from", bundle(source, {"tl.LowerTileOp": lowered}))
    assert result["summary"].startswith(
        "healthy: 1 kernel recorded, which gives the same values from the source to"
    )
    assert result["summary"].endswith("Not examined: the front end; the generated source on a device")
    assert result["kernels"][0]["values"]["whole"]


@pytest.mark.parametrize(
    ("source", "made", "guilty", "words"),
    [
        (COPY, {"tl.LowerTileOp": "B[tx] = A[tx]", "tl.VectorizeLoop": "B[tx] = A[tx % 32]"}, 3, "B[32] is "),
        (COPY, {"tl.LowerTileOp": "if tx < 60:\n    B[tx] = A[tx]"}, 1, "B[60] is left unwritten"),
        (REVERSE, {"tl.LowerTileOp": SHARED + "S[tx] = A[tx]\nB[tx] = S[63 - tx]"}, 4, "no barrier between"),
        (SHARED + "B[tx] = S[tx]", {"tl.Simplify": "T.evaluate(0)"}, 0, "unwritten, and should be written"),
        (SUM, {"tl.LowerTileOp": BUTTERFLY.format(32)}, 1, "B[0] is "),
        (COPY, {"tl.LowerTileOp": ASYNC.format(1)}, 1, "B[0] is NaN"),
        (COPY, {"tl.LowerTileOp": HAND_OVER.format(33)}, 1, "never completes"),
        (COPY, {"tl.LowerTileOp": BULK_STORE.format(1)}, 1, "a TMA store may still be reading"),
        (COPY, {"tl.LowerTileOp": BULK_LOAD.format("")}, 1, "a TMA load may still be writing"),
        (SHIFTED, {"tl.LowerTileOp": "B[tx] = A[tx + 8]"}, 2, "reads outside A"),
        ("N[tx] = N[tx] // 8", {"tl.Simplify": "N[tx] = T.Div(N[tx], 8)"}, 0, "and should be -"),
        (
            f"t: T.int32 = {TICKET}\nB[tx] = t * t",
            {"tl.Simplify": f"B[tx] = {TICKET} * {TICKET}"},
            0,
            "N[0] is ",
        ),
        ('B[tx] = T.Cast("float16", A[tx])', {"tl.Simplify": "B[tx] = A[tx]"}, 0, "B["),
        (
            "for i in T.parallel(60):\n    B[i + 1] = A[i]",
            {
                "tl.LowerTileOp": "if tx < 60:\n    B[tx + 1] = A[tx]",
                "tl.VectorizeLoop": VECTOR.format(" + 1"),
            },
            3,
            "not aligned",
        ),
    ],
)
def test_a_wrong_lowering_is_traced_to_its_pass(bundle, source, made, guilty, words):
    result = report("triage", "--from", bundle(source, made), status=1)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("wrong-code", PASSES[guilty])
    assert words in result["cause"]["analysis"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            SHARED + "if tx < 60:\n    S[tx] = A[tx]\nB[tx] = S[tx]",
            "B[60] depends on memory that nothing has written",
        ),
        (SHARED + "S[tx] = A[tx]\nS[tx] = S[63 - tx]\nB[tx] = S[tx]", "no barrier between"),
        (SHARED + "S[tx + 1] = A[tx]\nB[tx] = A[tx]", "writes outside S"),
        (SHARED + 'N[tx] = N[tx] + T.reinterpret("int32", S[tx])', "N[0] depends on memory that nothing"),
    ],
)
def test_a_fault_in_the_source_is_the_kernels_own(bundle, source, words):
    result = report("triage", "--from", bundle(source, {}), status=1)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("kernel-fault", None)
    assert words in result["cause"]["analysis"]


def test_a_fault_that_made_up_indices_may_cause_is_not_laid_to_the_kernel(bundle):
    result = report("triage", "--from", bundle(SHARED + "S[N[tx] + 64] = A[tx]\nB[tx] = A[tx]", {}))
    assert result["cause"] is None and "on the seeded inputs" in result["skipped"][0]["why"]


def test_a_fault_after_a_source_that_cannot_be_run_is_not_laid_to_the_kernel(bundle):
    made = {"tl.LowerTileOp": SHARED + "B[tx] = S[tx]", "tl.VectorizeLoop": SHARED + "B[tx] = S[tx] "}
    result = report("triage", "--from", bundle("T.novel(A.data, B.data)", made), status=1)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("wrong-code", None)
    assert "as written or by a pass" in result["summary"]


def test_values_that_depend_on_the_order_are_left_out_and_named(bundle):
    made = {"tl.LowerTileOp": f"B[63 - tx] = {TICKET}"}
    result = report("triage", "--from", bundle(f"for i in T.parallel(64):\n    B[i] = {TICKET}", made))
    assert "Not examined: the values of B" in result["summary"]


def test_a_call_that_is_not_modelled_is_never_called_healthy(bundle):
    made = {"tl.LowerTileOp": "B[tx] = A[tx]", "tl.VectorizeLoop": "T.novel(A.data, B.data)"}
    result = report("triage", "--from", bundle(COPY, made))
    assert result["summary"].startswith("no failure")
    assert "Not examined: the values from tl.VectorizeLoop on" in result["summary"]


def test_a_large_grid_is_sampled_and_its_last_block_is_in_the_sample(bundle):
    huge = {"tensors": 'B: T.Buffer((T.int64(6400000000),), "int8")', "blocks": 100_000_000}
    source = 'for i in range(200):\n    B[T.Cast("int64", bx) * 64 + tx] = 1'
    assert "a sample of" in report("triage", "--from", bundle(source, {}, **huge))["summary"]
    made = {"tl.Simplify": "B[bx * 64 + tx] = 1"}
    assert (
        report("triage", "--from", bundle(source, made, "narrow", **huge), status=1)["failure"]["pass"]
        == PASSES[0]
    )


def test_a_baseline_that_is_written_otherwise_is_compared_by_its_values(bundle):
    good = bundle(COPY, {"tl.LowerTileOp": "B[tx] = A[tx]"}, "good")
    same = report("triage", "--baseline", good, "--from", bundle("B[tx] = A[tx]", {}, "same"))
    assert same["cause"] is None
    assert "1 with the baseline's values" in same["summary"]
    other = report("triage", "--baseline", good, "--from", bundle("B[tx] = A[63 - tx]", {}, "other"))
    assert "computes other values before any pass has run: B[0] is" in other["cause"]["analysis"]


def test_a_baseline_that_was_compiled_wrongly_is_said_to_be_the_wrong_one(bundle):
    bad = bundle(COPY, {"tl.LowerTileOp": "B[tx] = A[tx % 32]"}, "bad")
    result = report("triage", "--baseline", bad, "--from", bundle("B[tx] = A[tx]", {}))
    assert "the baseline is wrong: there, pass tl.LowerTileOp breaks" in result["summary"]


def test_a_bundle_takes_no_command(bundle):
    assert (
        "cannot be used together" in run("triage", "--from", bundle(COPY, {}), "--", "true", status=2).stderr
    )
