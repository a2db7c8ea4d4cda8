"""capture and replay. The fixtures were captured on an H200 from tests/gpu/replay."""

import shutil
import subprocess
import sys

import pytest
from harness import BUILD, FIXTURES, ROOT, report, rules, run
from porting import needs_hip

SOFTMAX = FIXTURES / "replay/softmax.kwcap"
KERNELS = FIXTURES / "replay/kernels.kwcap"
SOURCES = ROOT / "tests/gpu/replay"
STAND_IN = BUILD / "tests/replay/libcuda.so.1"
GPU = {"LD_LIBRARY_PATH": STAND_IN.parent, "KERNWRIGHT_CUPTI": STAND_IN}
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
needs_stand_in = pytest.mark.skipif(
    not (STAND_IN.exists() and NVCC), reason="it needs CUDA's headers and nvcc"
)

# The pretend GPU knows what each of these does by its name.
EDITS = (
    "is_quick is_off idles tires skips_bias skips_relu seeks_poison changes_input overruns crashes".split()
)
EDITS.append("ncclKernel")


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    source = tmp_path_factory.mktemp("edits") / "edits.cu"
    source.write_text(
        "".join(f'extern "C" __global__ void {name}(float*, float*, float*, int) {{}}\n' for name in EDITS)
        + "__global__ void takes_less(float*) {}\n"
        + 'extern "C" __global__ void textured(size_t t, float* y) { *y = tex1Dfetch<float>(t, 0); }'
    )
    subprocess.run([NVCC, "-cubin", "-arch=sm_90", source, "-o", source.with_suffix(".cubin")], check=True)
    return source.with_suffix(".cubin")


def edited(cubin, entry, *flags, status=0, capture=SOFTMAX):
    return report("replay", capture, "--source", cubin, "--entry", entry, *flags, status=status, env=GPU)


@needs_stand_in
@pytest.mark.parametrize("env", [{}, {"STAND_IN_ADDRESSES_ARE_TAKEN": 1}], ids=["in place", "moved"])
def test_a_launch_comes_back_as_it_was(env):
    (launch,) = report("replay", SOFTMAX, "--no-explain", env=GPU | env)["launches"]
    assert (launch["kernel"], launch["outcome"], launch["speedup"]) == ("softmax", "close", None)
    assert launch["warm_ns"] == pytest.approx(10_000)
    assert {b["key"]: (b["type"], b["read_bytes"], b["written_bytes"]) for b in launch["buffers"]} == {
        "1": ("f32", 8192, 0),
        "2": ("f32", 1024, 0),
        "3": ("f32", 0, 8192),
    }


@needs_stand_in
@pytest.mark.parametrize("records", ["all", "some", None])
def test_events_stand_in_where_cupti_fails(records):
    text = run("replay", SOFTMAX, "--no-explain", env=GPU | {"STAND_IN_RECORDS": records}).stdout
    assert "in 10.0 us with warm caches" in text and ("timed by events" in text) == (records != "all")


@needs_stand_in
def test_a_verdict_that_cannot_be_had_is_skipped():
    found = report("replay", SOFTMAX, env=GPU)
    assert found["launches"][0]["outcome"] == "close" and found["explain"] is None and found["skipped"]


@needs_stand_in
def test_a_right_edit_gets_its_speed_up(cubin):
    found = edited(cubin, "is_quick")
    assert found["launches"][0]["speedup"] == pytest.approx(2.5)
    assert found["launches"][0]["perturbed_rounds"] == 5  # the pretend original overflows on larger inputs
    assert "2.5" in found["summary"] and "faster" in found["summary"]


@needs_stand_in
@pytest.mark.parametrize(
    ("entry", "kind", "inputs", "buffer", "element"),
    [
        ("is_off", "wrong-value", "captured", "argument 3", 300),
        ("idles", "unwritten", "captured", "argument 3", 0),
        ("changes_input", "changed-input", "captured", "argument 1", 5),
        ("overruns", "stray-write", "captured", "argument 3", 4048),
        ("skips_bias", "wrong-value", "perturbed", "argument 3", None),
        ("skips_relu", "wrong-value", "perturbed", "argument 3", None),
        ("seeks_poison", "unwritten", "perturbed", "argument 3", 0),
        ("tires", "unwritten", "timed", "argument 3", 0),
    ],
)
def test_a_wrong_edit_is_caught_and_gets_no_time(cubin, entry, kind, inputs, buffer, element):
    found = edited(cubin, entry, status=1)
    (launch,) = found["launches"]
    assert (launch["outcome"], launch["speedup"], rules(found)) == ("different", None, ["replay.different"])
    first = launch["difference"]
    assert (first["kind"], first["inputs"], first["buffer"]) == (kind, inputs, buffer)
    assert element in (None, first["element"])


@needs_stand_in
def test_inputs_that_kill_the_original_are_not_held_against_an_edit(cubin):
    flags = ["--source", cubin, "--entry", "is_quick"]
    (launch,) = report("replay", SOFTMAX, *flags, env=GPU | {"STAND_IN_ORIGINAL_IS_FRAGILE": 1})["launches"]
    assert (launch["outcome"], launch["perturbed_rounds"]) == ("close", 5)


@needs_stand_in
def test_the_checks_can_be_relaxed(cubin):
    edited(cubin, "is_off", "--tolerance", "0.002")
    assert "Only the captured inputs" in edited(cubin, "skips_bias", "--no-perturb")["summary"]
    assert "not tried for argument 2" in edited(cubin, "skips_bias", "--keep", "2")["summary"]
    edited(cubin, "skips_relu", "--keep", "2", status=1)
    assert edited(cubin, "is_off", "--type", "3=ignore")["skipped"]


@needs_stand_in
def test_a_sweep_picks_the_best_of_the_right_variants(cubin):
    found = edited(cubin, "is_quick", "--sweep", "block=64,32")
    (launch,) = found["launches"]
    assert [(v["grid"][0], v["outcome"]) for v in launch["variants"]] == [(4, "different"), (8, "close")]
    assert launch["variant"] == "block=32" and "1 of 2 variants is wrong" in found["summary"]


@needs_stand_in
def test_a_sweep_outlives_kernels_that_kill_their_process(cubin):
    found = edited(cubin, "crashes", "--sweep", "block=16,32", status=1)
    assert ["SIGABRT" in v["failure"] for v in found["launches"][0]["variants"]] == [True, True]


@needs_stand_in
def test_a_source_that_does_not_compile_says_why(tmp_path):
    (tmp_path / "softmax.cu").write_text("__global__ void softmax(float* x) { x[0] = missing; }")
    found = report("replay", SOFTMAX, "--source", tmp_path / "softmax.cu", status=1, env=GPU)
    assert (
        rules(found) == ["replay.compile-error"]
        and "missing" in found["findings"][0]["evidence"][0]["excerpt"]
    )


@needs_stand_in
def test_an_extensions_kernel_is_built_with_no_pytorch(tmp_path):
    (tmp_path / "extension.cu").write_text(
        """#include <torch/extension.h>
        __global__ void softmax(float* x, const float* bias, float* y, int rows) {}
        #define BIND(type) void launch(torch::Tensor x) { TORCH_CHECK(x.dtype() == type); }
        BIND(torch::kFloat32)
        namespace ours { at::Tensor twice(at::Tensor x) { return x + x; } }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("launch", &launch); }"""
    )
    found = report("replay", SOFTMAX, "--source", tmp_path / "extension.cu", env=GPU)
    assert found["launches"][0]["outcome"] == "close"


@needs_stand_in
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "has no kernel softmax"),
        (["--entry", "takes_less"], "takes 1 parameter, and the captured launch has 4"),
        (["--entry", "idles", "--type", "9=f16"], "names no buffer"),
        (["--entry", "idles", "--keep", "9"], "names no input"),
        (["--type", "1=float"], "the types are"),
        (["--grid", "8/ROWS"], "ROWS is neither"),
        (["--block", "0"], "it comes to 0"),
        (["--sweep", "TILE"], "no name or no values"),
        (["-k", "gemm"], "there are softmax"),
    ],
)
def test_a_mistake_is_named(cubin, flags, message):
    assert message in run("replay", SOFTMAX, "--source", cubin, *flags, status=2, env=GPU).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:5], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-8], "cut short"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "checksum"),
        (lambda data: data + data, "follows its end"),
        (lambda data: data[:8] + b"\2" + data[9:], "version 2"),
        (lambda data: data.replace(b"\r\n", b"\n"), "not a capture"),
    ],
)
def test_a_damaged_capture_gets_a_clear_error(tmp_path, change, message):
    (tmp_path / "bad.kwcap").write_bytes(change(SOFTMAX.read_bytes()))
    error = run("replay", tmp_path / "bad.kwcap", status=2).stderr
    assert "bad.kwcap" in error and message in error


def captured(cubin, kernel, *flags, status=0, then=""):
    script = (
        f"import ctypes; code = open({str(cubin)!r}, 'rb').read();"
        f"ctypes.CDLL('libcuda.so.1').run_program(code, ctypes.c_size_t(len(code)), b'{kernel}', 3); {then}"
    )
    return report("capture", "--whole", *flags, "--", sys.executable, "-c", script, status=status, env=GPU)


@needs_stand_in
def test_a_capture_is_private_and_replays(cubin, tmp_path):
    file = tmp_path / "a.kwcap"
    found = captured(cubin, "is_quick", "-o", file, "--count", "2")
    assert [(launch["ordinal"], launch["outcome"]) for launch in found["launches"]] == [
        (0, "same"),
        (1, "same"),
    ]
    assert file.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [file]
    # The second launch finds its results already there, and was not traced, so only other inputs can tell.
    launches = edited(cubin, "idles", capture=file, status=1)["launches"]
    assert [launch["difference"]["inputs"] for launch in launches] == ["captured", "perturbed"]
    assert edited(cubin, "idles", "--no-perturb", capture=file, status=1)["launches"][1]["outcome"] is None


@needs_stand_in
@pytest.mark.parametrize(
    ("kernel", "flags", "reason"),
    [
        ("textured", [], "textures"),
        ("ncclKernel", [], "other GPUs"),
        ("is_quick", ["--skip", "3"], "--skip"),
        ("is_quick", ["-k", "gemm"], "no kernel that matches"),
    ],
)
def test_a_refusal_gives_its_reason_and_keeps_the_earlier_file(cubin, tmp_path, kernel, flags, reason):
    file = shutil.copy(SOFTMAX, tmp_path)
    found = captured(cubin, kernel, "-o", file, *flags, status=2)
    assert reason in str(found["refused"] + found["skipped"]) and found["file"] is None
    assert (tmp_path / SOFTMAX.name).read_bytes() == SOFTMAX.read_bytes()


@needs_stand_in
def test_a_range_that_is_mapped_in_part_is_saved_as_far_as_it_goes(cubin, tmp_path, monkeypatch):
    monkeypatch.setitem(GPU, "STAND_IN_EXPANDABLE", 1)
    (launch,) = captured(cubin, "is_quick", "-o", tmp_path / "a.kwcap")["launches"]
    assert launch["outcome"] == "same" and 2 << 20 < launch["memory_bytes"] < 5 << 20


@needs_stand_in
def test_launches_outlive_a_program_that_is_killed(cubin, tmp_path):
    found = captured(cubin, "is_quick", "-o", tmp_path / "a.kwcap", status=1, then="import os; os.abort()")
    assert len(found["launches"]) == 1 and rules(found) == ["capture.program-failed"]


def test_capture_overwrites_only_a_capture(tmp_path):
    (tmp_path / "kernel.cu").write_text("precious")
    assert "will not overwrite" in run("capture", "-o", tmp_path / "kernel.cu", "--", "true", status=2).stderr


@needs_hip
def test_ports_write_what_nvidias_hardware_wrote(tmp_path):
    (tmp_path / "src").mkdir()
    kernels = (SOURCES / "kernels.cu").read_text().replace("int main(", "int launch_all(")
    (tmp_path / "src/kernels.cu").write_text(kernels.replace("rows[0][i] - rows[1][i]", "rows[0][i]"))
    found = report("port", tmp_path / "src", "-o", tmp_path / "hip", "--verify=run", "--", KERNELS, status=1)
    outcomes = {program["name"]: program["outcome"] for program in found["programs"]}
    assert outcomes.pop("kernels.kwcap: through_table") == "failed"
    assert list(outcomes.values()) == ["passed"] * 10


@needs_hip
def test_edits_are_judged_with_no_gpu():
    flags = ["--source", SOURCES / "edits.cu", "--target", "gfx942", "--sweep", "EDIT=5,22", "--sample", "3"]
    found = report("replay", SOFTMAX, *flags)
    assert [variant["outcome"] for variant in found["launches"][0]["variants"]] == ["close", "different"]
    assert "for a sample of 3 blocks" in found["summary"]
