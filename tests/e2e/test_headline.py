"""The one answer for a whole run, on timelines whose cause is known by construction."""

import pytest
from harness import report, run
from profile_writers import Trace

SMALL = {"grid": 20}
STEPS = 20


def explain(trace, tmp_path, *flags):
    return report("explain", trace.save(tmp_path / "trace.json"), *flags)


def last_line(trace, tmp_path):
    return explain(trace, tmp_path)["summary"]


def on(trace, **where):
    """Moves the last event to another stream or thread."""
    event = trace.events[-1]
    event["tid"] = where.get("thread", event["tid"])
    event["args"].update({"stream": where["stream"]} if "stream" in where else {})
    return trace


def holds(headline, gain):
    low, high = headline["speedup"]
    return low <= gain <= high <= 3.001 * low


def test_an_idle_gpu_is_not_blamed_on_its_kernel(tmp_path):
    trace = Trace()
    for step in range(STEPS):
        trace.kernel("small", 100 + 2000 * step, 200, **SMALL)
    result = explain(trace, tmp_path)
    assert result["kernels"][0]["verdict"]["cause"] == "small-grid"
    assert (result["headline"]["cause"], result["headline"]["kernel"]) == ("host-bound", None)
    assert holds(result["headline"], 10) and result["steps"]["mean_ns"] == 2e6
    assert [cure["cause"] for cure in result["cures"]] == ["host-bound"]
    assert last_line(trace, tmp_path).startswith("Fix first: host-bound (90")


def test_start_up_is_set_apart(tmp_path):
    trace = Trace().kernel("init", 0, 50).kernel("init", 3e6, 50).kernel("small", 9e6, 1000, **SMALL)
    for step in range(STEPS):
        trace.kernel("small", 12e6 + 1001 * step, 1000, issued=12e6 - 5 + step, **SMALL)
    result = explain(trace, tmp_path)
    assert (result["headline"]["cause"], result["headline"]["kernel"]) == ("small-grid", "small")
    assert result["steps"]["mean_ns"] == pytest.approx(1001e3)
    assert "explain.idle" not in [finding["rule"] for finding in result["findings"]]


def test_compiling_another_variant_is_not_a_step(tmp_path):
    trace = Trace()
    for variant in range(3):
        for launch in range(6):
            trace.kernel(
                "mm", 100 + 1e6 * variant + 1001 * launch, 1000, issued=1e6 * variant, grid=20 + variant
            )
    assert explain(trace, tmp_path)["headline"]["kernel"] == "mm"


def test_a_step_is_not_a_layer(tmp_path):
    trace = Trace()
    for _ in range(8):
        trace.kernels("embed", [10])
        for _ in range(24):
            trace.kernels("attend", [10]).kernels("mix", [10])
        trace.kernels("loss", [10])
    assert explain(trace, tmp_path)["steps"]["launches"] == 50


def test_a_benchmark_of_one_kernel_after_another_has_no_steps(tmp_path):
    trace = Trace().kernels("small", [1000] * 10, **SMALL).kernels("large", [1000] * 30)
    result = explain(trace, tmp_path)
    assert (result["steps"], result["headline"]["kernel"]) == (None, "small")
    assert result["headline"]["speedup"][1] < 4 / 3


def test_a_loader_has_its_function_and_kernels_their_operator(tmp_path):
    trace = Trace().span("python_function", "train.py(1): <module>", 0, 10_000 * STEPS)
    for start in range(0, 10_000 * STEPS, 10_000):
        trace.span("python_function", "torch/utils/data/dataloader.py(700): __next__", start, 8000)
        trace.span("python_function", "data.py(12): __getitem__", start + 10, 7900)
        trace.span("python_function", "<built-in function sleep>", start + 20, 7800)
        trace.span("python_function", "model.py(30): forward", start + 8000, 100)
        trace.span("cpu_op", "aten::linear", start + 8010, 50).span("cpu_op", "aten::addmm", start + 8011, 40)
        trace.kernel("gemm", start + 8030, 1970)
    result = explain(trace, tmp_path)
    assert result["headline"]["cause"] == "input-pipeline" and holds(result["headline"], 5)
    assert result["headline"]["location"] == {"file": "data.py", "line": 12}
    (kernel,) = result["kernels"]
    assert (kernel["operator"], kernel["location"]) == ("aten::linear", {"file": "model.py", "line": 30})


def test_a_backward_kernel_has_the_line_and_shapes_of_its_forward_operator(tmp_path):
    def numbered(node, forward_thread=0, dims=()):
        return {"Sequence number": node, "Fwd thread id": forward_thread, "Input Dims": dims}

    trace = Trace().span("python_function", "train.py(1): <module>", 0, 2000)
    trace.span("python_function", "model.py(5): mask", 10, 20).span(
        "cpu_op", "aten::eq", 11, 9, **numbered(7)
    )
    trace.span("python_function", "model.py(30): head", 100, 100)
    trace.span("cpu_op", "aten::linear", 110, 50, **numbered(7, dims=[[64, 512], [1001, 512], []]))
    trace.span("cpu_op", "aten::addmm", 111, 40, **numbered(8)).kernel("forward", 130, 100)
    trace.span("python_function", "model.py(40): loss", 300, 100)
    trace.span("cpu_op", "aten::cat", 310, 50, **numbered(9, dims=[[[2, 3]] * 9, []]))
    for start, node, name in [(1000, 9, "CatBackward0"), (1200, 8, "AddmmBackward0"), (1400, 3, "Earlier")]:
        trace.span("cpu_op", f"autograd::engine::evaluate_function: {name}", start, 50, **numbered(node, 1))
        on(trace, thread=8).kernel(name.lower(), start + 20, 100).events[-2]["tid"] = 8
    found = {
        k["name"]: (k["operator"], k["location"]["line"], k["input_shapes"])
        for k in explain(trace, tmp_path)["kernels"]
    }
    assert found == {
        "forward": ("aten::linear", 30, "(64x512, 1001x512)"),
        "addmmbackward0": ("AddmmBackward0", 30, "(64x512, 1001x512)"),
        "catbackward0": ("CatBackward0", 40, "(2x3, 2x3, 2x3, 2x3, ...)"),
        "earlier": ("Earlier", 1, None),
    }


def test_a_loader_is_also_known_by_its_range(tmp_path):
    trace = Trace()
    for start in range(0, 10_000 * STEPS, 10_000):
        trace.span(
            "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", start, 8000
        )
        trace.kernel("gemm", start + 8030, 1970)
    assert explain(trace, tmp_path)["headline"]["cause"] == "input-pipeline"


def test_short_launches_are_launch_bound(tmp_path):
    trace = Trace()
    for launch in range(400):
        trace.kernel(f"op{launch % 20}", 100 + 20 * launch, 4)
    headline = explain(trace, tmp_path)["headline"]
    assert headline["cause"] == "launch-bound" and holds(headline, 5)


def test_a_loop_around_one_launch_is_to_be_batched(tmp_path):
    trace = Trace()
    for launch in range(400):
        trace.kernel("row", 100 + 8 * launch, 1.5)
    headline = explain(trace, tmp_path)["headline"]
    assert "batch the loop" in headline["change"] and holds(headline, 25)


def test_a_faster_host_cannot_gain_much_more_than_the_idle_time(tmp_path):
    trace = Trace()
    for step in range(STEPS):
        trace.kernel("gemm", 100 + 10_000 * step, 1000)
    headline = explain(trace, tmp_path)["headline"]
    assert holds(headline, 10) and headline["speedup"][1] < 13


@pytest.mark.parametrize(("megabytes", "cause"), [(64, "copies"), (1, "host-bound")])
def test_staging_on_the_line_of_a_copy_belongs_to_it(tmp_path, megabytes, cause):
    trace = Trace()
    for start in range(0, 12_000 * STEPS, 12_000):
        trace.span("python_function", "train.py(7): send", start, 10_100)
        trace.copy("Memcpy HtoD (Pinned -> Device)", start + 10_010, 1000, megabytes << 20)
        trace.kernel("gemm", start + 11_010, 900, issued=start + 10_110).call(
            "cudaDeviceSynchronize", start + 10_200, 1790
        )
    assert explain(trace, tmp_path)["headline"]["cause"] == cause


def test_a_row_of_elementwise_kernels_fuses_into_about_one(tmp_path):
    def fused_gain(names):
        trace = Trace()
        for number, name in enumerate(names * STEPS):
            trace.kernel(name, 100 + 100 * number, 100, issued=0)
        return next(c for c in explain(trace, tmp_path)["cures"] if "Fuse them" in c["change"])

    row = [f"void at::native::elementwise_kernel<{number}>()" for number in range(6)]
    assert holds(fused_gain(["gemm", *row]), 7 / 2)
    assert fused_gain([name for each in row for name in ("gemm", each)])["speedup"][1] < 1.35


def test_syncs_that_empty_the_queue(tmp_path):
    trace = Trace()
    for start in range(100, 100 + 150 * 100, 150):
        trace.kernel("op", start, 100).call("cudaStreamSynchronize", start + 1, 102)
    headline = explain(trace, tmp_path)["headline"]
    assert headline["cause"] == "sync" and holds(headline, 1.5) and "100 syncs" in headline["what"]


def test_a_sync_in_every_layer_comes_before_the_launches_that_it_exposes(tmp_path):
    trace = Trace()
    for start in range(100, 20_000, 200):
        for number in range(8):
            trace.kernel(f"op{number}", start + 20 * number, 8)
        trace.call("cudaStreamSynchronize", start + 141, 9)
    assert [cure["cause"] for cure in explain(trace, tmp_path)["cures"][:2]] == ["sync", "launch-bound"]


def test_host_work_after_a_sync_is_not_blamed_on_the_sync(tmp_path):
    trace = Trace()
    for start in range(100, 10_000 * STEPS, 10_000):
        trace.kernel("op", start, 5000).call("cudaStreamSynchronize", start + 1, 5002)
    assert [cure["cause"] for cure in explain(trace, tmp_path)["cures"]] == ["host-bound", "sync"]


@pytest.mark.parametrize("overlapped", [False, True])
@pytest.mark.parametrize("cause", ["copies", "communication"])
def test_only_transfers_that_nothing_hides_count(tmp_path, cause, overlapped):
    trace = Trace()
    for step in range(STEPS):
        start = 100 + step * (1000 if overlapped else 1900)
        trace.kernel("gemm", start, 1000, issued=step)
        start += 0 if overlapped else 1000
        if cause == "copies":
            trace.copy("Memcpy HtoD (Pinned -> Device)", start, 900, 1 << 24)
        else:
            on(trace.kernel("ncclDevKernel_AllReduce", start, 900, issued=step), stream=9)
    assert explain(trace, tmp_path)["headline"]["cause"] == ("insufficient-data" if overlapped else cause)


def test_layers_beside_one_long_collective_are_not_steps(tmp_path):
    trace = on(Trace().kernel("ncclDevKernel_AllReduce", 100, 9000), stream=9)
    for layer in range(12):
        trace.kernel("conv", 110 + layer * 50, 20).kernel("relu", 135 + layer * 50, 20)
    result = explain(trace, tmp_path)
    assert result["headline"]["cause"] == "communication" and result["steps"] is None


def test_a_kernel_beside_another_is_offered_no_gain(tmp_path):
    trace = Trace()
    for start in range(100, 20_000, 5000):
        on(trace.kernel("exchange", start, 4990, **SMALL), stream=9).kernel("gemm", start, 4900)
    result = explain(trace, tmp_path)
    assert result["kernels"][0]["verdict"]["speedup"] is None
    assert "Fix first" not in last_line(trace, tmp_path)


def test_a_dependent_launch_is_not_charged_for_its_sleep(tmp_path):
    trace = Trace()
    for start in range(100, 10_000, 400):
        trace.kernel("heavy", start, 397, issued=0).kernel("tiny", start + 5, 394, issued=0, grid=8)
    result = explain(trace, tmp_path)
    assert {kernel["name"]: kernel["duration_ns"] for kernel in result["kernels"]} == {
        "heavy": 397e3,
        "tiny": 2e3,
    }
    assert result["headline"]["kernel"] == "heavy"


def test_the_backward_range_owns_what_autograds_thread_launches(tmp_path):
    trace = Trace().span("user_annotation", "backward", 50, 5000)
    on(trace.span("user_annotation", "prefetch", 50, 5000), thread=9)
    for start in range(100, 4000, 1000):
        trace.kernel("grad", start, 990).events[-2]["tid"] = 8
    ranges = explain(trace, tmp_path)["timeline"]["ranges"]
    assert {each["name"]: each["launches"] for each in ranges} == {"backward": 4, "prefetch": 0}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT", "batch several"),
        ("void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64>>(Flash_fwd_params)", "back end"),
        ("void at::native::reduce_kernel<512, 1>(int)", "operator"),
        ("my_kernel", "Launch more threads"),
    ],
)
def test_advice_fits_who_owns_the_kernel(tmp_path, name, words):
    result = explain(Trace().kernels(name, [1000] * 5, **SMALL), tmp_path)
    assert words in result["kernels"][0]["verdict"]["change"] and words in result["headline"]["change"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ampere_sgemm_128x64_nn", "TF32"),
        ("void cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align1>(Params)", "Pad"),
    ],
)
def test_a_librarys_slow_path_shows_in_its_name(tmp_path, name, words):
    assert words in explain(Trace().kernels(name, [1000] * 5), tmp_path)["headline"]["change"]


def test_the_page_opens_on_the_answer_and_the_timeline(tmp_path):
    trace = Trace()
    for start in range(0, 10_000 * STEPS, 10_000):
        trace.span("user_annotation", "step", start, 9000).kernel("gemm", start + 8030, 1000)
        trace.call("cudaDeviceSynchronize", start + 8040, 1000)
    page = run("explain", trace.save(tmp_path / "trace.json"), "--format=html").stdout
    places = [
        page.index(text) for text in ("Fix first", "thread 7 ranges", "thread 7 calls", "stream 7", "gemm: ")
    ]
    assert places == sorted(places)


def forward_pass(trace, start, wait=0):
    """An embedding and 12 layers, each kernel issued just in time, after `wait` of the host's own work."""
    names = ["embed", *["attend", "mix"] * 12, "head"]
    for number, name in enumerate(names):
        trace.kernel(name, start + wait + 10 + 101 * number, 100)
    return wait + 10 + 101 * len(names)


@pytest.mark.parametrize("mark", ["ProfilerStep#5", "execute_context_0(0)_generation_8(8)"])
def test_the_layers_of_one_marked_step_are_not_steps(tmp_path, mark):
    trace = Trace()
    length = forward_pass(trace, 1000, wait=8000)
    result = explain(trace.span("user_annotation", mark, 1000, length), tmp_path)
    assert (result["steps"]["count"], result["steps"]["launches"]) == (1, 26)
    assert result["steps"]["mean_ns"] == pytest.approx(1000 * length, rel=0.01)
    assert result["headline"]["cause"] == "host-bound" and holds(result["headline"], 4)


def test_the_first_marked_step_and_an_unfinished_one_are_set_apart(tmp_path):
    trace, now = Trace(), 0
    for step, wait in enumerate([10**6, 0, 0]):
        length = forward_pass(trace, now, wait)
        trace.span("user_annotation", f"ProfilerStep#{step}", now, length)
        now += length
    trace.kernel("embed", now + 10, 100).span("user_annotation", "ProfilerStep#3", now, 200)
    steps = explain(trace, tmp_path)["steps"]
    assert (steps["count"], steps["launches"]) == (2, 26) and steps["mean_ns"] < 3e6


def test_the_layers_of_one_graph_are_not_steps(tmp_path):
    trace = Trace().call("cudaGraphLaunch", 0)
    for number in range(24):
        trace.span("kernel", ["attend", "mix"][number % 2], 10 + 101 * number, 100, device=0, correlation=1)
    assert explain(trace, tmp_path)["steps"] is None


def test_a_scripts_line_comes_before_those_of_known_packages(tmp_path):
    trace = Trace()
    for step in range(STEPS):
        trace.span("python_function", "train.py(7): step", 1000 * step, 900)
        trace.span("python_function", "scipy/ndimage/_interpolation.py(739): zoom", 1000 * step + 1, 800)
        trace.kernel("small", 1000 * step + 100, 990, **SMALL)
    assert explain(trace, tmp_path)["headline"]["location"] == {"file": "train.py", "line": 7}


def test_work_from_before_the_recording_is_not_the_hosts_fault(tmp_path):
    trace = Trace()
    for number in range(24):
        trace.kernel(["attend", "mix"][number % 2], 150_000 + 1001 * number, 1000, issued=10 + 10 * number)
    result = explain(trace.span("user_annotation", "ProfilerStep#4", 0, 500), tmp_path)
    assert result["steps"]["mean_ns"] < 25e6 and result["headline"]["cause"] != "host-bound"
