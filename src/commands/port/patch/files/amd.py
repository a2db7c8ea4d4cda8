"""Builds this CUDA project for AMD GPUs. It needs ROCm 7 and Python, and nothing else.

    make AMD_GPU=gfx942
    cmake -B amd -DAMD_GPU=gfx942
    AMD_GPU=gfx942 pip install --no-build-isolation .
    AMD_GPU=gfx942 python3 kernwright/amd.py COMMAND...      (any other build)

The build is given a folder that it takes for NVIDIA's toolkit. Its nvcc is this file, which calls hipcc, and
its headers and libraries lead to ROCm's. ROCm is looked for in ROCM_PATH, on PATH and in /opt/rocm.

Written by `kernwright port --build`, which also writes the code under KERNWRIGHT_PORTED from the CUDA code
beside it. Run that again when the CUDA code has changed.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
RELEASE = "@RELEASE@"

# CUDA's, and what takes the place of each.
HEADERS = """
@HEADERS@
"""
LIBRARIES = """
@LIBRARIES@
"""
# Where the build files look for the toolkit.
FIXED_PATHS = """@FIXED_PATHS@"""
# nvcc's long and short names. One that ends in = takes a value, and one that ends in a comma takes a list.
OPTIONS = """
@OPTIONS@
"""

# nvcc lets code read memory through another type, leave a value unset, and overflow an int.
LENIENCY = """-fno-strict-aliasing -fno-strict-return -Xarch_host -fwrapv -Wno-c++11-narrowing -Wno-register
-Wno-invalid-constexpr -Wno-reserved-user-defined-literal -Wno-missing-template-arg-list-after-template-kw
-Wno-unknown-warning-option -Wno-unused-command-line-argument -Wno-unused-value -Wno-pass-failed
-Wno-unknown-pragmas -Wno-vla-cxx-extension -Xclang=-no-enable-noundef-analysis"""
# These two passes of LLVM can give wrong code.
BACK_END = "-mllvm=-amdgpu-sdwa-peephole=0 -mllvm=-amdgpu-max-memory-clause=1"
GCC_ONLY = (
    r"-(Werror|pedantic-errors|Wl,|[lL]|m64$|shared$|rdynamic$|f(no-)?(ipa-|ira-|tree-|ssa-|loop-|sched|sel-"
    r"|selective-|split-(ivs|loops|paths|wide)|gcse|cse-|d[cs]e$|peephole|reorder-|shrink-wrap|if-conversion"
    r"|isolate-|move-loop|(guess-)?branch-prob|(partial|early|indirect)-inlining|crossjumping|thread-jumps"
    r"|toplevel-reorder|code-hoisting|opt-info|dump-|var-tracking|graphite|lto|fat-lto|gnu-unique|lifetime-dse"
    r"|aggressive-loop|predictive-commoning|peel-loops|openacc))"
)
HOST_ONLY = (
    r"-(O|g|m|pg$|-coverage|f(no-)?(fast-math|finite-math|unsafe-math|associative-math|reciprocal-math"
    r"|fp-contract|signed-zeros|profile|test-coverage|sanitize|stack-|cf-protection))"
)
# All that CMake's tests of a CUDA compiler ask for. The GPU that they find is what `native` then means.
PROBE = """
enum cudaError_t { cudaSuccess };
struct cudaDeviceProp { int major = 9, minor = 0; };
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return ""; }
"""


def fail(message: str) -> NoReturn:
    sys.exit(f"{__file__}: {message}")


def run(*words: str | Path) -> None:
    if subprocess.call(words) != 0:
        sys.exit(1)


def pairs(table: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in table.split())


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Leaves a file that is right alone, so that nothing is rebuilt. Several builds may be at work here."""
    if not path.is_file() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_text(text)
        draft.chmod(mode)
        draft.replace(path)


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.symlink_to(target)


class Toolkit:
    def __init__(self, folder: str | Path, gpus: str) -> None:
        if not re.fullmatch(r"gfx[\w:+-]+([,;]gfx[\w:+-]+)*", gpus):
            fail(f"AMD_GPU is '{gpus}'; name an architecture, such as gfx942 or gfx90a,gfx942")
        places = [os.environ.get("ROCM_PATH", "/nowhere") + "/bin", os.environ["PATH"], "/opt/rocm/bin"]
        hipcc = shutil.which("hipcc", path=":".join(places)) or fail("there is no hipcc; set ROCM_PATH")
        self.rocm = Path(hipcc).resolve().parents[1]
        self.hipcc = self.rocm / "bin/hipcc"
        self.gpus = gpus.replace(";", ",")
        self.targets = [f"--offload-arch={gpu}" for gpu in self.gpus.split(",")]
        self.root = (
            Path(folder).resolve() / hashlib.sha256(f"{HERE}{self.rocm}{self.gpus}".encode()).hexdigest()[:8]
        )

    def make(self) -> Toolkit:
        root = self.root
        write(root.parent / ".gitignore", "*\n")
        stamp = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()  # By which ccache sees a change.
        linkers = [f"linker/ld{kind}" for kind in ("", ".bfd", ".gold", ".lld", ".mold")]
        for program in ["bin/nvcc", "pytorch/bin/hipcc", *linkers]:
            words: list[object] = ["env", f"ROCM_PATH={self.rocm}", sys.executable, HERE / "amd.py"]
            words += [f"--{Path(program).name}", root.parent, self.gpus]
            write(root / program, f'#!/bin/sh\n# {stamp}\nexec {quoted(words)} "$@"\n', 0o755)
        write(root / "sh", f'#!/bin/sh\nPATH={quoted([root / "bin"])}:$PATH exec /bin/sh "$@"\n', 0o755)

        # A project's own copy of CUB or Thrust gives way to what is in first/.
        names = "#include <kernwright/cuda_names.h>\n"
        for cuda, hip in pairs(HEADERS).items():
            for folder in ["include", "first"] if "/" in cuda else ["include"]:
                write(root / folder / cuda, f"{names}#include <{hip}>\n{names}")
        # Build systems know a toolkit by these.
        for header in {"cuda.h", "cuda_runtime.h", "device_functions.h", "cublas_v2.h"} - set(pairs(HEADERS)):
            write(root / "include" / header, names)
        write(root / "probe/cuda_runtime.h", PROBE)
        link(root / "include/kernwright", HERE)
        link(root / "first/thrust", self.rocm / "include/thrust")
        for headers in (self.rocm / "include").iterdir():
            if re.match("hip|roc|rccl$|hsa$|thrust$", headers.name):
                link(root / "include" / headers.name, headers)

        # These are linker scripts. Builds name libraries that they never call, and those may be missing.
        for cuda, hip in pairs(LIBRARIES).items():
            library = self.rocm / f"lib/lib{hip or 'amdhip64'}.so"
            for ending in (".so", ".a", "_static.a"):
                script = f'INPUT(AS_NEEDED("{library}"))\n' if library.exists() else f"/* No {hip} */\n"
                write(root / f"lib64/lib{cuda}{ending}", script)
        for name in ("libcuda.so", "libnvidia-ml.so"):
            link(root / "lib64/stubs" / name, root / "lib64" / name)
        for folder in ("lib", "targets/x86_64-linux/lib"):
            link(root / folder, root / "lib64")
        for folder in ("pytorch/include", "targets/x86_64-linux/include"):
            link(root / folder, root / "include")
        for folder in ("lib", ".info"):
            link(root / "pytorch" / folder, self.rocm / folder)
        for path in FIXED_PATHS.split():
            link(root / path[1:], root)

        # These two files are here only if the build has a use for them.
        if (HERE / "nvidia-smi").exists():
            for name in ("bin/nvidia-smi", "bin/__nvcc_device_query", "extras/demo_suite/deviceQuery"):
                write(root / name, (HERE / "nvidia-smi").read_text(), 0o755)
        if (HERE / "cccl.cmake").exists():
            version = "set(PACKAGE_VERSION 2.7.0)\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n"
            for name in ("cccl", "cub", "thrust", "libcudacxx"):
                link(root / f"lib64/cmake/{name}/{name}-config.cmake", HERE / "cccl.cmake")
                write(root / f"lib64/cmake/{name}/{name}-config-version.cmake", version)
        (root / "nvvm/libdevice").mkdir(parents=True, exist_ok=True)
        write(root / "version.txt", f"CUDA Version {RELEASE}.0\n")
        return self

    def enter(self) -> None:
        """Has this process and its children take the toolkit for NVIDIA's. amd.mk does the same for make."""
        root = self.root
        for name in "CUDA_HOME CUDAHOME CUDA_PATH CUDA_ROOT CUDA_DIR CUDA_INSTALL_PATH AMD_ROOT".split():
            os.environ[name] = str(root)
        os.environ.update(CUDACXX=f"{root}/bin/nvcc", ROCM_HOME=f"{root}/pytorch")
        os.environ.update(PYTORCH_ROCM_ARCH=self.gpus.replace(",", ";"))
        for name, folder in pairs(
            "PATH:bin COMPILER_PATH:linker C_INCLUDE_PATH:include CPLUS_INCLUDE_PATH:include"
        ).items():
            os.environ[name] = ":".join(filter(None, [str(root / folder), os.environ.get(name)]))


def quoted(words: Iterable[object]) -> str:
    return " ".join(shlex.quote(str(word)) for word in words)


def expanded(words: list[str]) -> list[str]:
    """With the words of each @FILE in its place."""
    return [new for word in words for new in (expanded(words_in(word[1:])) if word[:1] == "@" else [word])]


def words_in(file: str) -> list[str]:
    return shlex.split(Path(file).read_text())


def read_options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option's long name and value. An input is named "input", and a flag that nvcc lacks "unknown"."""
    known = {}
    for option in OPTIONS.split():
        names = option.rstrip("=,").split("/")
        known[f"--{names[0]}"] = known[f"-{names[-1]}"] = (names[0], option[-1] if option[-1] in "=," else "")
    rest = iter(filter(None, expanded(words)))
    for word in rest:
        flag, has_value, value = word.partition("=")
        if flag not in known and re.match(r"-([ILlDUO].|[mt]\d)", word):
            flag, has_value, value = word[:2], "=", word[2:]
        name, takes = known.get(flag, ("unknown" if word[0] == "-" else "input", ""))
        if not takes:
            yield name, word
            continue
        if not has_value:
            value = next(rest, "") or fail(f"{flag} needs a value")
        # A comma is plain within double quotes, and after a backslash.
        for element in re.findall(r'(?:\\.|"(?:\\.|[^"])*"|[^,])+', value) if takes == "," else [value]:
            element = re.sub(r'("(?:\\.|[^"])*")|\\(.)', lambda found: found[1] or found[2], element)
            yield from read_options(words_in(element)) if name == "options-file" else [(name, element)]


class Nvcc:
    def __init__(self, toolkit: Toolkit, words: list[str]) -> None:
        before, after = (
            shlex.split(os.environ.get(f"NVCC_{end}_FLAGS", "")) for end in ("PREPEND", "APPEND")
        )
        self.toolkit = toolkit
        self.items = list(read_options(before + words + after))
        self.last = dict(self.items)
        if "unknown" in self.last and not any(name.startswith("forward-unknown") for name in self.last):
            fail(f"nvcc's {self.last['unknown']} has no equal for AMD")
        host = Path(self.last.get("compiler-bindir", os.environ.get("NVCC_CCBIN", "g++")))
        self.host = str(host / "g++" if host.is_dir() else host)

    def has(self, names: str) -> bool:
        return any(name in self.last for name in names.split())

    def trace(self, text: str) -> None:
        """CMake learns of the toolkit from these lines."""
        if self.has("verbose dryrun"):
            print("#$", text, file=sys.stderr)

    def run(self, *words: str | Path) -> None:
        self.trace(quoted(words))
        if not self.has("dryrun"):
            run(*words)

    def host_flags(self) -> list[str]:
        flags = ["-O" + self.last.get("optimize", "0")]
        for name, value in self.items:
            flags += shlex.split(value) if name == "compiler-options" else [value] * (name == "unknown")
            flags += {"debug": ["-g"], "profile": ["-pg"], "no-exceptions": ["-fno-exceptions"]}.get(name, [])
        return flags

    def source_flags(self) -> list[str]:
        flags = ["-I", f"{self.toolkit.root}/first", "-w"][: 3 if self.has("disable-warnings") else 2]
        for name, value in self.items:
            flag = {"include-path": "-I", "system-include": "-isystem", "pre-include": "-include"}.get(name)
            if flag and not Path(value, "crt/host_defines.h").exists():  # NVIDIA's own headers
                flags += [flag, value.replace('"', "")]
            if name in ("define-macro", "undefine-macro"):
                flags.append(f"-{name[0].upper()}{value}")
            if name in ("ftemplate-depth", "ftemplate-backtrace-limit"):
                flags.append(f"-{name}={value}")
        if self.last.get("default-stream") == "per-thread":
            flags.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
        return [*flags, "-isystem", f"{self.toolkit.root}/include", "-DKERNWRIGHT_HIP"]

    def device_flags(self) -> list[str]:
        def chosen(name: str, value: str) -> bool:
            return self.last.get(name, value if self.has("use_fast_math") else "") == value

        standard = self.last["std"] if "++2" in self.last.get("std", "") else "c++17"  # ROCm needs that much.
        flags = ["-x", "hip", f"-std={standard}", *self.toolkit.targets, "--no-offload-new-driver"]
        flags += ["-DKERNWRIGHT_PORTED", "-include", "kernwright/cuda_names.h"]
        if Path(self.host).name.startswith("mpi"):
            shown = shlex.split(subprocess.check_output([self.host, "-show"], text=True))
            flags += [flag for flag in shown if flag[:2] in ("-I", "-D")]
        for flag in self.host_flags():
            if not re.match(GCC_ONLY, flag):
                flags += ["-Xarch_host", flag] if re.match(HOST_ONLY, flag) else [flag]
        wanted = {
            LENIENCY: True,
            BACK_END: True,
            "-Xarch_device -O3 -Xarch_device -gline-tables-only": True,
            "-Xarch_device -g": self.has("device-debug"),
            "-Xarch_device -Og": self.has("device-debug") and not self.has("dopt"),
            "-fgpu-approx-transcendentals": self.has("use_fast_math"),
            "-fgpu-flush-denormals-to-zero": chosen("ftz", "true"),
            "-fno-hip-fp32-correctly-rounded-divide-sqrt": chosen("prec-div", "false")
            and chosen("prec-sqrt", "false"),
            "-Xarch_device -ffp-contract=off": self.last.get("fmad") == "false",
            "-fgpu-default-stream=per-thread": "API_PER_THREAD_DEFAULT"
            in " ".join(self.source_flags() + flags),
            "-fgpu-rdc": self.has("device-c") or self.last.get("relocatable-device-code") == "true",
            "--cuda-device-only --no-gpu-bundle-output": self.has("cubin fatbin"),
            "--cuda-host-only": self.has("generate-dependencies generate-nonsystem-dependencies"),
            "-Werror": ("Werror", "all-warnings") in self.items,
        }
        return flags + [flag for group, is_wanted in wanted.items() if is_wanted for flag in group.split()]

    def dependency_flags(self) -> list[str]:
        flags = []
        for name, value in self.items:
            if re.match("generate-.*dependenc", name):
                kind = "P" if "targets" in name else "M" * ("nonsystem" in name) + "D" * ("compile" in name)
                flags.append(f"-M{kind}")
            if name in ("dependency-output", "dependency-target-name"):
                flags += ["-MF" if "output" in name else "-MT", value]
        return flags

    def compile(self, file: str, output: str | Path | None) -> None:
        language = self.last.get("x") or {".cu": "cu", ".c": "c"}.get(Path(file).suffix, "c++")
        words: list[str | Path]
        if Path(file).name.startswith("CMakeCUDACompiler"):
            major, minor = RELEASE.split(".")
            words = [self.host, "-x", "c++", f"-I{self.toolkit.root}/probe", "-D__CUDACC__", "-D__NVCC__"]
            words += [
                f"-D__CUDACC_VER_{part}" for part in (f"MAJOR__={major}", f"MINOR__={minor}", "BUILD__=0")
            ]
        elif language == "cu":
            words = [self.toolkit.hipcc, *self.device_flags()]
        else:
            words = [self.host, "-x", language, *self.host_flags()]
            words += [f"-std={self.last['std']}"] if language != "c" and self.has("std") else []
        words += [*self.source_flags(), *self.dependency_flags(), "-c" if self.makes_code() else "-E", file]
        self.run(*words, *(["-o", output] if output else []))

    def makes_code(self) -> bool:
        return not self.has("preprocess generate-dependencies generate-nonsystem-dependencies")

    def output(self, name: str) -> str:
        return self.last.get("output-file") or os.path.join(self.last.get("output-directory", ""), name)

    def link(self, scratch: Path) -> None:
        root = self.toolkit.root
        words: list[str | Path] = []
        for name, value in self.items:
            if name == "input" and is_source(value):
                words.append(scratch / f"{len(words)}.o")
                self.compile(value, words[-1])
            elif name == "input" or (name == "unknown" and not self.has("lib")):
                words.append(value)
            elif name in ("library", "library-path") and not self.has("lib"):
                words.append(("-l" if name == "library" else "-L") + value.replace('"', ""))
            elif name in ("linker-options", "compiler-options") and not self.has("lib"):
                words += [
                    word for flag in shlex.split(value) for word in ["-Xlinker", flag][name[0] == "c" :]
                ]
        if self.has("lib"):
            Path(self.output("a.a")).unlink(missing_ok=True)
            return self.run("ar", "qcs", self.output("a.a"), *words)
        words = [
            self.host,
            f"-B{root}/linker/",
            *["-shared"] * self.has("shared"),
            "-Wl,--start-group",
            *words,
        ]
        words += [f"-L{root}/lib64", "-lcudadevrt", "-lcudart_static", "-lrt", "-lpthread", "-ldl"]
        self.run(*words, "-Wl,--end-group", "-o", self.output("a.out"))
        if self.has("run"):
            self.run(os.path.abspath(self.output("a.out")), *[v for n, v in self.items if n == "run-args"])

    def main(self) -> None:
        root = self.toolkit.root
        inputs = [value for name, value in self.items if name == "input"]
        for name in {"output-file", "dependency-output"} & set(self.last):
            if os.path.realpath(self.last[name]) in map(os.path.realpath, inputs):
                fail(f"--{name} {self.last[name]} would overwrite an input")
        for setting in (f"_HERE_={root}/bin", f"TOP={root}", f"PATH={os.environ['PATH']}"):
            self.trace(setting)
        self.trace(f'INCLUDES="-I{root}/include"\n#$ LIBRARIES=-L{root}/lib64\n#$ PORT=-arch compute_90')
        if self.has(
            "version"
        ):  # Build systems know nvcc by the first line, and read the release in the fourth.
            print(f"nvcc: NVIDIA (R) Cuda compiler driver\nThis is not that compiler, but {__file__},")
            print(f"for {self.toolkit.gpus}.\nCuda compilation tools, release {RELEASE}, V{RELEASE}.0")
        elif self.has("help list-gpu-arch list-gpu-code"):
            kinds = ["compute"] * (not self.has("list-gpu-code")) + ["sm"] * (not self.has("list-gpu-arch"))
            print("\n".join(f"{kind}_{number}" for kind in kinds for number in (70, 75, 80, 86, 89, 90)))
        elif self.has("run") and inputs[0].startswith('"'):  # Meson has nvcc run a program that is linked.
            self.run(inputs[0].strip('"'))
        elif self.has("device-link"):  # Device code is linked with the program: see ld().
            self.run(self.host, "-x", "c", "-c", "/dev/null", "-o", self.output("a_dlink.o"))
        elif not self.makes_code():
            for file in inputs:
                self.compile(file, self.last.get("output-file"))
        elif self.has("compile device-c device-w cubin fatbin"):
            ending = next((f".{kind}" for kind in ("cubin", "fatbin") if self.has(kind)), ".o")
            for file in filter(is_source, inputs):
                self.compile(file, self.output(Path(file).stem + ending))
        else:
            with tempfile.TemporaryDirectory() as scratch:
                self.link(Path(scratch))


def is_source(file: str) -> bool:
    return not re.search(r"\.(o|obj|a|lib|so[.\d]*)$", file)


def objects_in(file: Path) -> Iterator[bytes]:
    """The file if it is an object, and its members if it is an archive."""
    data = file.read_bytes()
    if data[:4] == b"\x7fELF" and data[16] == 1:
        yield data
    at = 8 if data.startswith(b"!<arch>\n") else len(data)
    while at + 60 <= len(data):
        size = int(data[at + 48 : at + 58])
        if data.startswith(b"\x7fELF", at + 60):
            yield data[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def calls_hip(data: bytes) -> bool:
    return bool(re.search(rb"\0(__)?hip[A-Z_]|libamdhip64", data))


def ld(toolkit: Toolkit, name: str, given: list[str]) -> None:
    """gcc and clang start this to link. It adds ROCm, and links the device code that -rdc left open."""
    linker = shutil.which(name) or toolkit.rocm / "llvm/bin" / name
    words = expanded(given)
    folders = [word[2:] or after for word, after in zip(words, words[1:]) if word.startswith("-L")]
    files = [word for before, word in zip(["", *words], words) if before != "-o" and word[-2:] != "so"]
    files += [f"{folder}/lib{word[2:]}.a" for word in words if word[:2] == "-l" for folder in folders]
    objects = sorted({data for file in set(files) if os.path.isfile(file) for data in objects_in(Path(file))})
    is_cuda = re.compile(rf"(-l|.*/lib)({'|'.join(pairs(LIBRARIES))}|amdhip64)(_static)?(\.a|\.so)?$").match
    shared = [Path(word) for word in words if re.search(r"\.so[.\d]*$", word)]
    shared += [Path(f"{folder}/lib{word[2:]}.so") for word in words if word[:2] == "-l" for folder in folders]
    own = [file.read_bytes() for file in shared if file.is_file() and not re.match("/(usr/)?lib", str(file))]
    if "-r" in words or not (any(map(is_cuda, words)) or any(map(calls_hip, objects + own))):
        return run(linker, *given)

    libraries = toolkit.rocm / "lib"
    added = [f"-L{toolkit.root}/lib64", f"-L{libraries}", "-rpath", str(libraries), "--disable-new-dtags"]
    added += ["--as-needed", "-lamdhip64"]
    if any(
        b"__kmpc_" in data for data in objects
    ):  # clang's OpenMP needs its own runtime, which serves gcc too.
        words = [word for word in words if not re.match(r"(-l|.*/lib)gomp", word)]
        added += [f"-L{toolkit.rocm}/llvm/lib", "-rpath", f"{toolkit.rocm}/llvm/lib", "-lomp"]
    if any(re.search(rb"__(trunc|extend)\w*[bh]f", data) for data in objects):  # An older libgcc lacks these.
        asking = [toolkit.hipcc, "--rtlib=compiler-rt", "-print-libgcc-file-name"]
        added.append(subprocess.check_output(list(map(str, asking)), text=True).strip())
    for loader in libraries.glob("ld-linux*.so.?"):  # A ROCm that brings its own glibc.
        words = [
            str(loader) if before == "-dynamic-linker" else word for before, word in zip(["", *words], words)
        ]
        added.append("--allow-shlib-undefined")

    with tempfile.TemporaryDirectory() as scratch:
        unlinked = [data for data in objects if b"\0__CLANG_OFFLOAD_BUNDLE__hip" in data]
        parts = [Path(scratch, f"{number}.o") for number in range(len(unlinked))]
        for part, data in zip(parts, unlinked):
            part.write_bytes(data)
        if parts:
            flags = "--no-offload-new-driver -fgpu-rdc --hip-link --emit-static-lib -O3 -Qunused-arguments"
            run(
                toolkit.hipcc,
                *toolkit.targets,
                *f"{flags} {BACK_END}".split(),
                *parts,
                "-o",
                f"{scratch}/all.a",
            )
            added.insert(0, f"{scratch}/device.o")
            members = objects_in(Path(scratch, "all.a"))
            Path(added[0]).write_bytes(next(data for data in members if b".hip_fatbin\0" in data))
        end = next((i for i, word in enumerate(words) if "/crtend" in word), len(words))
        escaped = [re.sub(r"""([\s\\"'])""", r"\\\1", word) for word in words[:end] + added + words[end:]]
        Path(scratch, "words").write_text("\n".join(escaped))
        run(linker, f"@{scratch}/words")


def original_of(converted: str) -> str:
    """PyTorch's converter writes src/cuda/add_cuda.cu to src/hip/add_hip.hip, and add.cu to add.hip."""

    def key(path: Path) -> str:
        return re.sub("(?i)_?(cuda|hip)|TH[CH]", "", str(path.resolve().with_suffix("")))

    found = [file for file in HERE.parent.rglob("*.cu") if key(file) == key(Path(converted))]
    alike = [file for file in found if file.stem.replace("cuda", "hip") == Path(converted).stem]
    if len(alike or found) != 1:
        fail(f"cannot tell which .cu file PyTorch made {converted} from")
    return str((alike or found)[0])


def hipcc(toolkit: Toolkit, words: list[str]) -> None:
    """PyTorch starts this. Its converter only renames, so for a .cu file we go back to the original."""
    mark = b"// !!! This is a file automatically generated by hipify!!!"
    files = [word for word in words if word.endswith(".hip") and os.path.isfile(word)]
    originals = {file: original_of(file) for file in files if Path(file).read_bytes().startswith(mark)}
    if not originals and not any(word.endswith(".cu") for word in words):
        return run(toolkit.hipcc, *words)
    kept = ["--forward-unknown-to-host-compiler"]
    for word in words:
        if word[:2] == "-D" and '"' not in word:
            word = word.replace(",", "\\,")
        if not re.match("--offload-arch|--amdgpu-target|-fno-gpu-rdc|-D__HIP_NO_HALF", word):
            kept.append(originals.get(word, word))
    Nvcc(toolkit, kept).main()


def main(words: list[str]) -> None:
    if not words or words[0] in ("-h", "--help"):
        sys.exit(__doc__)
    if not words[0].startswith("--"):
        Toolkit(HERE / ".toolkit", os.environ.get("AMD_GPU", "")).make().enter()
        os.execvp(words[0], words)
    role, toolkit = words[0][2:], Toolkit(words[1], words[2])
    if role == "toolkit":
        print(toolkit.make().root)
    elif role == "nvcc":
        Nvcc(toolkit, words[3:]).main()
    elif role == "hipcc":
        hipcc(toolkit, words[3:])
    else:
        ld(toolkit, role, words[3:])


if __name__ == "__main__":
    main(sys.argv[1:])
elif __name__ == "setup":
    Toolkit(HERE / ".toolkit", os.environ["AMD_GPU"]).make().enter()
    # Many a setup.py leaves its .cu files out unless it finds these.
    os.environ.setdefault("FORCE_CUDA", "1")
    with contextlib.suppress(ImportError):
        vars(importlib.import_module("torch.utils.cpp_extension"))["CUDA_HOME"] = os.environ["CUDA_HOME"]
