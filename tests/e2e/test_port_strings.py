"""CUDA in the strings of C++ and Python is ported where it stands."""

import ast
import subprocess

import gfx942
import harness
import pytest
from porting import HIPCXX, found, needs_hip, report, snapshot, tree

RULE = "port.run-time-code"
KERNEL = """extern "C" __global__ void sum(int* out) {
  int v = threadIdx.x;
  for (int d = warpSize / 2; d; d /= 2) v += __shfl_xor_sync(0xffffffff, v, d);
  asm("add.s32 %0, %0, 1;" : "+r"(v));
  out[threadIdx.x] = v;
}
"""
LITERALS = "\n".join('"' + line.replace('"', '\\"') + '\\n"' for line in KERNEL.splitlines())
PROGRAM = f"""#include <cstdio>
#include <cuda.h>
#include <nvrtc.h>

const char* sources[] = {{R"cuda({KERNEL})cuda",
{LITERALS}}};
const char* message = "__global__ is no function";

int main() {{
  static char code[1 << 20];
  const char* options[] = {{"--gpu-architecture=compute_80", "--use_fast_math", "-default-device"}};
  for (const char* source : sources) {{
    nvrtcProgram program;
    nvrtcCreateProgram(&program, source, "sum.cu", 0, nullptr, nullptr);
    if (nvrtcCompileProgram(program, 3, options) != NVRTC_SUCCESS) return 1;
    nvrtcGetPTX(program, code);
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr out;
    int words[64];
    void* arguments[] = {{&out}};
    cuModuleLoadData(&module, code), cuModuleGetFunction(&kernel, module, "sum"), cuMemAlloc(&out, 256);
    cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
    cuMemcpyDtoH(words, out, 256);
    printf("%d %d\\n", words[0], words[63]);
  }}
}}
"""


@needs_hip
def test_a_kernel_that_nvrtc_compiled_keeps_its_warps(tmp_path):
    out = tmp_path / "out"
    report("port", tree(tmp_path / "src", {"a.cpp": PROGRAM}), "-o", out)
    command = [HIPCXX, "-w", "-O0", "-x", "c++", "-I", out, out / "a.cpp", "-lhiprtc", "-o", tmp_path / "a"]
    subprocess.run(command, check=True)
    assert gfx942.emulate(tmp_path / "a")[0].stdout == "497 1521\n" * 2
    report("port", out, "-o", tmp_path / "again")
    assert snapshot(tmp_path / "again")["a.cpp"] == snapshot(out)["a.cpp"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_python_string_gets_the_port_of_a_file(tmp_path, newline):
    script = f'''"""Not code: __global__ void k() {{ warpSize; }}"""
# Don't read '__global__ void k() {{ warpSize; }}' either.
raw = RawKernel(r\'''{KERNEL}\''', "sum")
plain = """{KERNEL}"""
'''
    files = {"a.py": script.replace("\n", newline), "a.cuh": KERNEL}
    result = report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out")
    ported, wanted = ((tmp_path / "out" / name).read_text() for name in files)
    _, raw, plain = ast.parse(ported).body
    assert raw.value.args[0].value == plain.value.value == wanted and "kwr_shfl_xor_sync" in wanted
    assert ported.splitlines()[:2] == script.splitlines()[:2]
    assert found(result) == [(RULE, "a.py", 3), (RULE, "a.py", 10)]
    assert [skip["what"] for skip in result["skipped"]] == [str(tmp_path / "src/a.py")]


@pytest.mark.parametrize(
    "string",
    [
        'f"""__global__ void k(int* p) {{ asm("{{ .reg .u32 x; mov.u32 x, 1; }}"); }}"""',
        '"__global__ void k(int* p) { *p = warpSize; }"',
        '"""__global__ void k(int* p) { *p = warpSize;""" + rest',
    ],
)
def test_a_python_string_that_the_port_would_break_is_an_error(tmp_path, string):
    src = tree(tmp_path / "src", {"a.py": f"source = {string}\n"})
    result = harness.report("port", src / "a.py", "-o", tmp_path / "out", status=1)
    assert found(result) == [(RULE, "a.py", 1)]
    assert (tmp_path / "out/a.py").read_text() == (src / "a.py").read_text()
