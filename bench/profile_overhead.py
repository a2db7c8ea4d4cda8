"""What `kernwright profile` costs a program, beside torch.profiler. Needs an NVIDIA GPU, nvcc and PyTorch.

One PyTorch process is started for each way of running. They take turns on the same core, round by round,
and a figure is the median of the rounds.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = str(Path(os.environ.get("KERNWRIGHT_PROGRAM", ROOT / "build/bin/kernwright")).resolve())
LAUNCHES = 5000
STEPS = 3
ROUNDS = 9
FIRST_ROUNDS = 25
RESIDENT_GIB = 60


def training_step(sequences: int = 64, distributed: bool = False) -> Callable[[], None]:
    """A transformer of 6 layers, 1,024 wide, on sequences of 512 tokens."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    if distributed:
        torch.distributed.init_process_group(
            "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.randn(sequences, 512, 1024, device="cuda")

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def serve(channel: socket.socket, under_torch_profiler: bool) -> None:
    """Answers each request with the seconds that one launch or step took."""
    import torch

    x = torch.zeros(1, device="cuda")
    jobs: dict[str, tuple[Callable[[], object], int]] = {
        "launch": (lambda: x.add_(1), LAUNCHES),
        "step": (training_step(), STEPS),
        "host-bound step": (training_step(2), STEPS),
    }
    jobs["step"][0]()  # autograd's thread starts before this one is bound to a core
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    while request := channel.recv(64).decode():
        job, count = jobs[request]
        activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
        with (
            torch.profiler.profile(activities=activities, with_stack=request != "launch")
            if under_torch_profiler
            else contextlib.nullcontext()
        ):
            job()
            torch.cuda.synchronize()
            start = perf_counter()
            for _ in range(count):
                job()
            torch.cuda.synchronize()
            seconds = perf_counter() - start
        channel.send(str(seconds / count).encode())


class Worker:
    def __init__(self, *wrapper: str, mode: str = "plain") -> None:
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, os.path.abspath(__file__), mode],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
            )

    def ask(self, request: str) -> float:
        self.channel.send(request.encode())
        return float(self.channel.recv(64))


def take_turns(workers: dict[str, Worker], request: str) -> dict[str, float]:
    rounds = [{name: worker.ask(request) for name, worker in workers.items()} for _ in range(2 + ROUNDS)]
    return {name: median(each[name] for each in rounds[2:]) for name in workers}


def read_counters(worker: Worker, request: str) -> None:
    """They are read once for each kernel, over the first steps. The whole run's time includes that."""
    rounds = [round(worker.ask(request) * 1e3, 1) for _ in range(FIRST_ROUNDS)]
    print(f"ms a {request} while counters are read:", rounds)


def show(what: str, value: float, limit: float) -> bool:
    print(f"{'met   ' if value <= limit else 'MISSED'} {what}: {value:.3g} (at most {limit:g})", flush=True)
    return value <= limit


def pytorch_costs() -> list[bool]:
    workers = {
        "plain": Worker(),
        "--no-api": Worker(PROGRAM, "profile", "-o", "a.kwrun", "--no-api"),
        "default": Worker(PROGRAM, "profile", "-o", "c.kwrun"),
        "torch.profiler": Worker(mode="torch-profiler"),
    }
    launch = take_turns(workers, "launch")
    print("us a launch:", {name: round(seconds * 1e6, 2) for name, seconds in launch.items()})
    read_counters(workers["default"], "step")
    step = take_turns({name: workers[name] for name in ("plain", "--no-api", "default")}, "step")
    print("ms a step:", {name: round(seconds * 1e3, 2) for name, seconds in step.items()})
    read_counters(workers["default"], "host-bound step")
    host = take_turns(
        {name: workers[name] for name in ("plain", "default", "torch.profiler")}, "host-bound step"
    )
    print("ms a host-bound step:", {name: round(seconds * 1e3, 2) for name, seconds in host.items()})
    for worker in workers.values():
        worker.channel.close()
    for worker in workers.values():
        worker.process.wait()
    share = (launch["--no-api"] - launch["plain"]) / (launch["torch.profiler"] - launch["plain"])
    host_share = (host["default"] - host["plain"]) / (host["torch.profiler"] - host["plain"])
    return [
        show(
            "what is added to a host-bound step, over what torch.profiler with stacks adds", host_share, 0.5
        ),
        show("what --no-api adds to a launch, over what torch.profiler adds", share, 0.5),
        *(
            show(f"percent added to a training step, {name}", 100 * (step[name] / step["plain"] - 1), 2)
            for name in ("--no-api", "default")
        ),
    ]


def timed(*command: str) -> tuple[float, subprocess.CompletedProcess[str]]:
    start = perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return perf_counter() - start, result


def train_under_ddp() -> None:
    """About ten seconds of steps, with most of the GPU's memory taken."""
    import torch

    resident = torch.empty(RESIDENT_GIB << 30, dtype=torch.uint8, device="cuda")
    step = training_step(32, distributed=True)
    for _ in range(400):
        step()
    torch.cuda.synchronize()
    del resident
    torch.distributed.destroy_process_group()


def whole_run_costs() -> list[bool]:
    command = (sys.executable, os.path.abspath(__file__), "ddp")
    plain, _ = timed(*command)
    profiled, result = timed(PROGRAM, "profile", "--format=json", "-o", "ddp.kwrun", *command)
    kernels = json.loads(result.stdout)["kernels"]
    unjudged = sum(k["share_pct"] or 0 for k in kernels if k["verdict"]["cause"] == "insufficient-data")
    print(f"DDP with {RESIDENT_GIB} GiB resident: {plain:.1f} s plain, {profiled:.1f} s profiled")
    return [
        show("the whole run, profiled over plain", profiled / plain, 1.5),
        show("percent of kernel time without a verdict", unjudged, 10),
    ]


def native_costs() -> list[bool]:
    plain, _ = timed("./planted")
    profiled, result = timed(PROGRAM, "profile", "--format=json", "./planted")
    recording: dict[str, Any] = json.loads(result.stdout)["recording"]
    print(f"planted.cu: {plain:.2f} s plain, {profiled:.2f} s profiled")
    _, result = timed(PROGRAM, "profile", "./known", "launches", "500000")
    _, early, late = map(float, result.stderr.split())
    print(f"peak memory: {early / 1024:.1f} MiB after 50,000 launches, {late / 1024:.1f} MiB after 500,000")
    return [
        show("passes", recording["passes"], 8),
        show("seconds a kernel", recording["measuring_ns"] / recording["measured_kernels"] / 1e9, 0.15),
        show("planted.cu, profiled over plain", profiled / plain, 2.5),
        show("peak memory over ten times the launches", late / early, 1.02),
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        builds = [
            subprocess.Popen(["nvcc", "-O3", "-arch=native", ROOT / f"tests/gpu/{name}.cu", "-o", name])
            for name in ("planted", "known")
        ]
        if any(build.wait() for build in builds):
            return 2
        return 0 if all(native_costs() + pytorch_costs() + whole_run_costs()) else 1


if __name__ == "__main__":
    if sys.argv[1:] == ["ddp"]:
        train_under_ddp()
    elif len(sys.argv) > 1:
        serve(socket.socket(fileno=sys.stdin.fileno()), sys.argv[1] == "torch-profiler")
    else:
        sys.exit(main())
