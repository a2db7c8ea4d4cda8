"""The ways to launch a kernel from Python. Each imports its library only when it is chosen.

`launch` is a functools.partial, which adds no Python frame to the call that is timed.
"""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from kernwright._program import KernwrightError
from kernwright.latency.plan import Plan

ONE = (1, 1, 1)


class Launcher(NamedTuple):
    launch: Callable[[], object]
    synchronize: Callable[[], object]
    method: str
    gpus: list[str]
    driver: str = ""


def _checked_gpus(names: list[str], plan: Plan) -> list[str]:
    if plan.gpu >= len(names):
        have = "1 GPU" if len(names) == 1 else f"{len(names)} GPUs"
        raise KernwrightError(f"--gpu {plan.gpu} is out of range: this machine has {have}")
    return names


def _cuda_version(number: int) -> str:
    return f"CUDA {number // 1000}.{number % 1000 // 10}"


def _numpy_scalars(plan: Plan) -> tuple[Any, ...]:
    if not plan.scalars:
        return ()
    import numpy

    return tuple(
        numpy.uint32(value) if isinstance(value, int) else numpy.float32(value) for value in plan.scalars
    )


def through_pycuda(plan: Plan) -> Launcher:
    import atexit

    from pycuda import driver

    driver.init()
    gpus = _checked_gpus([driver.Device(index).name() for index in range(driver.Device.count())], plan)
    context = driver.Device(plan.gpu).retain_primary_context()
    context.push()
    atexit.register(context.pop)
    kernel = driver.module_from_buffer(plan.ptx.encode()).get_function(plan.kernel)
    launch = partial(kernel, *_numpy_scalars(plan), block=ONE, grid=ONE)
    return Launcher(
        launch,
        context.synchronize,
        "calling a PyCUDA Function",
        gpus,
        _cuda_version(driver.get_driver_version()),
    )


def through_cupy(plan: Plan) -> Launcher:
    import cupy

    runtime = cupy.cuda.runtime
    names = [runtime.getDeviceProperties(index)["name"].decode() for index in range(runtime.getDeviceCount())]
    gpus = _checked_gpus(names, plan)
    runtime.setDevice(plan.gpu)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "kernels.ptx")
        with open(path, "w", encoding="ascii") as file:
            file.write(plan.ptx)
        kernel = cupy.RawModule(path=path).get_function(plan.kernel)
    launch = partial(kernel, (1,), (1,), _numpy_scalars(plan))
    return Launcher(
        launch,
        runtime.deviceSynchronize,
        "calling a CuPy RawKernel",
        gpus,
        _cuda_version(runtime.driverGetVersion()),
    )


def through_cuda_bindings(plan: Plan) -> Launcher:
    from cuda.bindings import driver

    def checked(result: tuple[Any, ...]) -> Any:
        if result[0]:
            raise KernwrightError(f"the GPU driver failed: {result[0].name}")
        return result[-1]

    checked(driver.cuInit(0))
    devices = [checked(driver.cuDeviceGet(index)) for index in range(checked(driver.cuDeviceGetCount()))]
    gpus = _checked_gpus(
        [checked(driver.cuDeviceGetName(256, device)).split(b"\0")[0].decode() for device in devices], plan
    )
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(devices[plan.gpu]))))
    module = checked(driver.cuModuleLoadData(plan.ptx.encode() + b"\0"))
    kernel = checked(driver.cuModuleGetFunction(module, plan.kernel.encode()))
    types = tuple(ctypes.c_uint if isinstance(value, int) else ctypes.c_float for value in plan.scalars)
    call = partial(driver.cuLaunchKernel, kernel, *ONE, *ONE, 0, 0, (plan.scalars, types) if types else 0, 0)
    # These bindings return errors and do not raise them, so checking is part of the cost of a launch.
    return Launcher(
        lambda: checked(call()),
        lambda: checked(driver.cuCtxSynchronize()),
        "cuLaunchKernel of cuda-bindings",
        gpus,
        _cuda_version(checked(driver.cuDriverGetVersion())),
    )


def _torch_gpus(plan: Plan) -> list[str]:
    import torch

    torch.cuda.init()
    gpus = _checked_gpus(
        [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())], plan
    )
    torch.cuda.set_device(plan.gpu)
    return gpus


def through_triton(plan: Plan) -> Launcher:
    import torch

    from kernwright.latency import triton_kernels

    gpus = _torch_gpus(plan)
    arguments = (torch.zeros(1, device="cuda"), *plan.scalars[1:]) if plan.heavy_kernel else ()
    launch = partial(getattr(triton_kernels, plan.kernel)[ONE], *arguments, num_warps=1)
    return Launcher(
        launch, torch.cuda.synchronize, "kernel[grid](…) of Triton, which its first launch compiles", gpus
    )


def through_torch(plan: Plan) -> Launcher:
    import torch

    if plan.heavy_kernel:
        raise KernwrightError("--kernel 1 cannot go through PyTorch, which launches only its own kernels")
    gpus = _torch_gpus(plan)
    launch = partial(torch.zeros(1, device="cuda").add_, 1)
    return Launcher(
        launch, torch.cuda.synchronize, "x.add_(1) on one element, the nearest to an empty kernel", gpus
    )


BACKENDS: dict[str, Callable[[Plan], Launcher]] = {
    "pycuda": through_pycuda,
    "cupy": through_cupy,
    "cuda-bindings": through_cuda_bindings,
    "triton": through_triton,
    "torch": through_torch,
}
