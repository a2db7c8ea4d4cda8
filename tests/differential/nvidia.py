"""Builds kernels with nvcc and runs them through the driver."""

import bisect
import ctypes
import re
import subprocess


def build(source, architecture, flags=()):
    """The cubin of a .cu file, without the kernels whose PTX ptxas rejects."""
    ptx, cubin = source.with_suffix(".ptx"), source.with_suffix(".cubin")
    # nvcc fails on invalid PTX, but only after it has written it.
    command = ["nvcc", "-std=c++17", "-w", f"-arch={architecture}", "-ptx", *flags, source, "-o", ptx]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0 and "ptxas" not in result.stderr:
        raise RuntimeError(f"{source}: {result.stderr[-2000:]}")
    parts = re.split(r"(?m)^(?=\.visible \.entry )", ptx.read_text())
    while True:
        ptx.write_text("".join(parts))
        result = subprocess.run(
            ["ptxas", f"-arch={architecture}", ptx, "-o", cubin], capture_output=True, text=True, check=False
        )
        if result.returncode == 0:
            return cubin
        starts = [1]
        for part in parts:
            starts.append(starts[-1] + part.count("\n"))
        lines = re.findall(r"line (\d+); (?:error|fatal)", result.stderr)
        rejected = {bisect.bisect(starts, int(line)) - 1 for line in lines} - {0}
        if not rejected:
            raise RuntimeError(f"{source}: {result.stderr[-2000:]}")
        # What follows a kernel's closing brace may be declarations that later kernels need.
        parts = [part.rpartition("\n}\n")[2] if i in rejected else part for i, part in enumerate(parts)]


class Gpu:
    BUFFER_BYTES = 1 << 20

    def __init__(self):
        self._driver = ctypes.CDLL("libcuda.so.1")
        context, name = ctypes.c_void_p(), ctypes.create_string_buffer(256)
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()
        self._buffers = [ctypes.c_void_p(), ctypes.c_void_p()]
        for buffer in self._buffers:
            self._call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(self.BUFFER_BYTES))

    def _call(self, function, *arguments):
        if status := getattr(self._driver, function)(*arguments):
            raise RuntimeError(f"{function} returned {status}")

    def load(self, cubin):
        module = ctypes.c_void_p()
        self._call("cuModuleLoadData", ctypes.byref(module), cubin.read_bytes())
        return module

    def run(self, module, symbol, source, result_bytes, blocks, block):
        """What the kernel leaves in its second argument, or None if the module lacks it."""
        function, result = ctypes.c_void_p(), ctypes.create_string_buffer(result_bytes)
        if self._driver.cuModuleGetFunction(ctypes.byref(function), module, symbol.encode()):
            return None
        self._call("cuMemcpyHtoD_v2", self._buffers[0], source, ctypes.c_size_t(len(source)))
        self._call("cuMemsetD8_v2", self._buffers[1], 0, ctypes.c_size_t(result_bytes))
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, self._buffers))
        self._call("cuLaunchKernel", function, blocks, 1, 1, *block, 0, None, arguments, None)
        self._call("cuMemcpyDtoH_v2", result, self._buffers[1], ctypes.c_size_t(result_bytes))
        return result.raw
