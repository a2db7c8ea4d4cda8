"""Lines of Python, operators and the headline, with the real agent on a pretend GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import report, run
from pretend_gpu import GPU, needs_agent

pytestmark = needs_agent


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(source, name="train.py", python=sys.executable):
    """The pretend GPU's module is installed like a package, so that its lines are not the user's."""
    shutil.copytree(GPU["PYTHONPATH"], "site-packages")
    Path(name).write_text("import ctypes, time\nfrom gpu import launch, sync\n" + source)
    return report("profile", "--set=none", python, "-SB", name, env={**GPU, "PYTHONPATH": "site-packages"})


def marked(location):
    return Path(location["file"]).read_text().splitlines()[location["line"] - 1].partition("# ")[2]


def starts(python):
    return shutil.which(python) and subprocess.run([python, "-V"], capture_output=True).returncode == 0


@pytest.mark.parametrize("python", [f"python3.{minor}" for minor in range(10, 15)])
def test_kernels_and_gaps_have_their_lines(python):
    if not starts(python):
        pytest.skip(f"{python} is not installed")
    source = f"""
class Model:
    def größe(self):
        launch("a", us=200)  # a
{chr(10) * 300}
        for _ in (launch("b", us=200) for _ in range(2)):  # b
            pass
for step in range(12):
    Model().größe()
    time.sleep(0.02)  # slow
"""
    result = profile(source, "训练.py", python)
    assert {kernel["name"]: marked(kernel["location"]) for kernel in result["kernels"]} == {
        "a": "a",
        "b": "b",
    }
    assert (result["headline"]["cause"], marked(result["headline"]["location"])) == ("host-bound", "slow")
    assert "host-bound at 训练.py:" in run("explain", "run.kwrun").stdout


def test_a_loader_is_known_by_what_it_is_called_from():
    source = """
def decode():
    time.sleep(0.02)  # slow
def get_batch():
    decode()
for step in range(12):
    get_batch()
    launch(us=1000)
"""
    headline = profile(source)["headline"]
    assert (headline["cause"], marked(headline["location"])) == ("input-pipeline", "slow")


def test_a_blocked_host_has_its_system_call():
    source = """
import select
for step in range(12):
    select.poll().poll(20)  # slow
    launch(us=1000)
"""
    headline = profile(source)["headline"]
    assert (marked(headline["location"]), headline["os_call"] in ("poll", "ppoll")) == ("slow", True)
    assert "(in " + headline["os_call"] + ")" in run("explain", "run.kwrun").stdout


def test_a_short_sleep_is_no_launch_overhead():
    assert (
        profile("for step in range(300): launch(us=100); time.sleep(0.001)")["headline"]["cause"]
        == "host-bound"
    )


def test_what_xla_tunes_while_the_program_waits_for_its_compiler_is_set_apart():
    Path("lib/site-packages/jax/_src").mkdir(parents=True)
    Path("lib/site-packages/jax/_src/compiler.py").write_text(
        "import ctypes\ntune = lambda: ctypes.CDLL('libtorch_cpu.so').backward()"
    )
    source = """
import sys
sys.path.append("lib/site-packages/jax/_src")
import compiler
for trial in range(20):
    compiler.tune()
for step in range(8):
    launch(us=200)
    time.sleep(0.01)  # slow
"""
    result = profile(source)
    assert marked(result["headline"]["location"]) == "slow" and result["steps"]["busy_ns"] == 200e3


def test_operators_are_named_and_the_backward_pass_has_the_line_that_waits_for_it():
    source = """
torch = ctypes.CDLL("libtorch_cpu.so")
for step in range(6):
    torch.add()  # forward
    torch.backward()  # backward
"""
    kernels = profile(source)["kernels"]
    assert {kernel["operator"]: marked(kernel["location"]) for kernel in kernels} == {
        "aten::add": "forward",
        "MmBackward0": "backward",
    }


def test_threads_that_come_and_go_are_sampled_without_harm():
    source = """
import threading
def deep(n):
    return deep(n - 1) if n else exec("launch('a')")
def work():
    for n in range(50):
        deep(n * 8)
for _ in range(20):
    threads = [threading.Thread(target=work) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
"""
    result = profile(source)
    assert (result["launches"], result["program"]["exit_status"], result["skipped"][1:]) == (2000, 0, [])


@pytest.mark.skipif(
    "KERNWRIGHT_TORCH_PYTHON" not in os.environ, reason="KERNWRIGHT_TORCH_PYTHON names no Python with PyTorch"
)
def test_real_pytorch_gives_shapes_and_forward_lines():
    """Any build will do, since hooks launch the kernels. Nested tensors refuse to give their sizes."""
    shutil.copytree(GPU["PYTHONPATH"], "site-packages")
    Path("site-packages/hooks.py").write_text("""
import gpu, torch
def hook(name):
    return lambda tensor: gpu.launch(f"{name}{tensor.shape[-1]}") or tensor
launching = torch.autograd.graph.saved_tensors_hooks(hook("forward"), hook("backward"))
""")
    Path("train.py").write_text("""
import hooks, torch
up, down = torch.nn.Linear(16, 32), torch.nn.Linear(32, 8)
for step in range(400):
    with hooks.launching:
        h = up(torch.ones(4, 16))  # up
        y = down(h)  # down
    y.sum().backward()
    if step == 3:
        torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()
""")
    command = [os.environ["KERNWRIGHT_TORCH_PYTHON"], "-B", "train.py"]
    result = report("profile", "--set=none", *command, env={**GPU, "PYTHONPATH": "site-packages"})
    found = {k["name"]: (k["operator"], k["input_shapes"], marked(k["location"])) for k in result["kernels"]}
    assert found["forward16"] == ("aten::linear", "(4x16, 32x16, 32)", "up")
    assert found["backward16"] == ("AddmmBackward0", "(4x16, 32x16, 32)", "up")
    assert found["backward8"] == ("AddmmBackward0", "(4x32, 8x32, 8)", "down")
    assert result["program"]["exit_status"] == 0
