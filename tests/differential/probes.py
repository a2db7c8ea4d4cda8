"""One kernel for each instruction of the catalogue, with its operands in an array of 64-bit words."""

import functools
import itertools
import math
import random
import re
import struct
from dataclasses import dataclass, field

from differential import operands

SCALAR_FAMILIES = {"Integer", "Carry", "Bits", "Video", "Compare", "Float", "Convert"}
# These leave no value of their own, or need valid metadata. The kernels of fixtures/port_cases use them.
WITHOUT_A_RESULT = re.compile(r"cvta|isspacep|prefetch|applypriority|discard|createpolicy|cp\b|mma\.\(sp")
# A probe writes its cell, which .const and .nc forbid and .local does not reach.
# Loads of eight registers need a newer GPU, and some hang ptxas 13.0.
OUT_OF_REACH = {"local", "const", "nc", "v8"}
MOST_PER_FORM = 700
CELL = 4  # The words of memory that a thread's access may touch.

PRELUDE = """\
#include <stdint.h>
#ifndef ON_CPU
#define HELPER static __device__ inline
#define ENTRY extern "C" __global__
#define EACH_THREAD const int t = blockIdx.x * 128 + threadIdx.x;
#else
#define HELPER static inline
#define ENTRY extern "C"
#define EACH_THREAD for (int t = 0; t < 1024; ++t)
#endif
#define PROBE(name, inputs, outputs)                            \\
  HELPER void name##_body(const uint64_t* x, uint64_t* y);      \\
  ENTRY void name(const uint64_t* x, uint64_t* y) {             \\
    EACH_THREAD name##_body(x + inputs * t, y + outputs * t);   \\
  }                                                             \\
  HELPER void name##_body(const uint64_t* x, uint64_t* y)
template <class T> HELPER T get(uint64_t w) { T v; __builtin_memcpy(&v, &w, sizeof v); return v; }
template <class T> HELPER uint64_t put(T v) { uint64_t w = 0; __builtin_memcpy(&w, &v, sizeof v); return w; }
"""
C_TYPES = {"h": "uint16_t", "r": "uint32_t", "l": "uint64_t", "f": "float", "d": "double"}


@dataclass
class Probe:
    name: str  # The instruction, and whatever tells it from another with the same opcode.
    family: str
    inputs: list = field(default_factory=list)  # The kind of each word.
    outputs: list = field(default_factory=list)
    body: str = ""

    @property
    def is_scalar(self):
        return self.family in SCALAR_FAMILIES

    @property
    def threads(self):
        # Three warps are a whole wavefront and half of one, so both forms of mma run.
        return 1024 if self.is_scalar else 96

    @property
    def block(self):
        return (min(self.threads, 128), 1, 1)

    @property
    def blocks(self):
        return self.threads // self.block[0]

    @property
    def result_bytes(self):
        return 8 * len(self.outputs) * self.threads

    @property
    def symbol(self):
        return "p_" + re.sub(r"\W", "_", self.name)

    def rows(self):
        return operands.rows(tuple(self.inputs), self.threads)

    def input_bytes(self):
        return _packed(tuple(self.inputs), self.threads)

    def source(self):
        return f"PROBE({self.symbol}, {len(self.inputs)}, {len(self.outputs)}) {{\n{self.body}}}\n"


@functools.cache
def _packed(kinds, threads):
    return struct.pack(f"<{len(kinds) * threads}Q", *itertools.chain(*operands.rows(kinds, threads)))


def _constraint(kind):
    kind = kind.rpartition(":")[2]
    if kind in ("e4m3", "e5m2"):
        return "r"  # Only mma has these unpaired, four to a register.
    by_width = {8: "h", 16: "h", 32: "r", 64: "l", 128: "q"}
    return {"f32": "f", "f64": "d"}.get(kind) or by_width[operands.width(kind)]


class _Statement:
    """Collects the PTX and the C++ around it. Operands are numbered at the end."""

    def __init__(self, probe):
        self.probe = probe
        self.cxx_before, self.cxx_after, self.before, self.after = [], [], [], []
        self.outputs, self.inputs = [], []

    def _word(self, kind):
        self.probe.inputs.append(kind)
        return f"x[{len(self.probe.inputs) - 1}]"

    def _store(self, kind, expression):
        self.cxx_after.append(f"y[{len(self.probe.outputs)}] = {expression};")
        self.probe.outputs.append(kind)

    def pass_in(self, constraint, expression):
        self.inputs.append(f'"{constraint}"({expression})')
        return f"<in{len(self.inputs) - 1}>"

    def source(self, kind):
        constraint = _constraint(kind)
        if constraint == "q":
            return self.pass_in("q", f"(unsigned __int128){self._word('b64')} << 64 | {self._word('b64')}")
        operand = self.pass_in(constraint, f"get<{C_TYPES[constraint]}>({self._word(kind)})")
        if kind != "pred":
            return operand
        name = f"p{len(self.inputs)}"
        self.before.append(f".reg .pred {name}; setp.ne.u32 {name}, {operand}, 0;")
        return name

    def destination(self, kind):
        constraint, name, operand = _constraint(kind), f"d{len(self.outputs)}", f"%{len(self.outputs)}"
        self.outputs.append(f'"={constraint}"({name})')
        self.cxx_before.append(f"{C_TYPES.get(constraint, 'unsigned __int128')} {name};")
        if constraint == "q":
            self._store("b64", f"(uint64_t){name}")
            self._store("b64", f"(uint64_t)({name} >> 64)")
        else:
            self._store(kind, f"put({name})")
        if kind != "pred":
            return operand
        self.before.append(f".reg .pred {name};")
        self.after.append(f"selp.u32 {operand}, 1, 0, {name};")
        return name

    def address(self, kind, is_shared):
        """A cell of the thread's own. It starts with random contents, and ends as the first outputs."""
        per_word = max(64 // operands.width(kind.rpartition(":")[2]), 1)
        filling = "b64" if ":" not in kind else kind + "x2" * int(math.log2(per_word))
        if is_shared:
            self.cxx_before.append(f"__shared__ __align__(32) uint64_t cells[96][{CELL}];")
        self.cxx_before.append(f"uint64_t* cell = {'cells[threadIdx.x]' if is_shared else 'y'};")
        self.cxx_before += [f"cell[{i}] = {self._word(filling)};" for i in range(CELL)]
        self.cxx_before.append("__syncthreads();")
        self.cxx_after.append("__syncthreads();")
        for i in range(CELL):
            self._store("b64", f"cell[{i}]")
        if is_shared:
            return "[" + self.pass_in("r", "(uint32_t)__cvta_generic_to_shared(cell)") + "]"
        return "[" + self.pass_in("l", "cell") + "]"

    def finish(self, instruction):
        text = " ".join([*self.before, instruction, *self.after])
        text = re.sub(r"<in(\d+)>", lambda found: f"%{len(self.outputs) + int(found[1])}", text)
        text = f"{{ {text} }}" if self.before else text
        asm = f'asm volatile("{text}" : {", ".join(self.outputs)} : {", ".join(self.inputs)} : "memory");'
        self.probe.body = "".join(f"  {line}\n" for line in [*self.cxx_before, asm, *self.cxx_after])


def _resolve(kind, types):
    if kind[0] != "$":
        return kind
    if kind[1].isdigit():
        return types[int(kind[1])]
    return types[0][0] + str(int(operands.width(types[0]) * {"w": 2, "h": 0.5, "q": 0.25}[kind[1]]))


def _mood(family, opcode, kind):
    if opcode.startswith("mma") or (family == "Atomic" and kind[:2] in ("f1", "f3", "f6", "bf")):
        return "exact:" + kind
    return "few:" + kind if opcode.startswith("match") or ".cas" in opcode else kind


def _probe(form, words, types, variant):
    opcode = ".".join(words)
    probe = Probe(" ".join([opcode, *variant]), form["family"])
    statement = _Statement(probe)
    vector = next((int(word[1]) for word in words if re.fullmatch(r"[vx][1248]", word)), 0)
    address = None
    if "[]" in form["operands"]:
        is_shared = "shared" in opcode or "matrix" in opcode
        address = statement.address(_mood(probe.family, opcode, types[0]), is_shared)
        if "matrix" in opcode and "shared" not in opcode:
            address = "[" + statement.pass_in("l", "cell") + "]"
    texts = []
    for operand in form["operands"]:
        kind, _, size = operand.lstrip("=").removesuffix("|pred").partition("*")
        count = vector if size == "v" else int(size or 0)
        if kind in ("[]", "mask", "table"):
            texts.append({"[]": address, "mask": "0xffffffff"}.get(kind) or variant[0])
            continue
        kind = _resolve(kind, types)
        is_destination = operand[0] == "="
        make = statement.destination if is_destination else statement.source
        parts = [
            make(kind if is_destination else _mood(probe.family, opcode, kind)) for _ in range(count or 1)
        ]
        texts.append("{" + ", ".join(parts) + "}" if count else parts[0])
        if operand.endswith("|pred") and not (words[0] == "setp" and types[0] in ("f16", "bf16")):
            texts[-1] += "|" + statement.destination("pred")
    if "L2::cache_hint" in words:
        statement.before.append(".reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;")
        texts.append("policy")
    if probe.family == "Carry":
        statement.before.append(f".reg .u32 c; add.cc.u32 c, {statement.source('few:b32')}, -1;")
        statement.after.append(f"addc.u32 {statement.destination('u32')}, 0, 0;")
    statement.finish(f"{opcode} {', '.join(texts)};")
    if address:
        probe.outputs += ["b64"] * (-len(probe.outputs) % CELL)  # Keeps each cell aligned.
    return probe


def _combinations(form):
    """Every choice of modifiers; where there are too many, each modifier in several random settings."""
    groups = [group["choices"] + [None] * group["optional"] for group in form["groups"]]
    most = MOST_PER_FORM if form["family"] in SCALAR_FAMILIES else 24
    if math.prod(map(len, groups)) <= most:
        return list(itertools.product(*groups))
    generator = random.Random(form["syntax"])
    found = []
    for i, choices in enumerate(groups):
        for choice in choices * (3 if form["family"] == "Atomic" else 6):
            setting = [
                None if None in g and generator.random() < 0.75 else generator.choice(g) for g in groups
            ]
            found.append((*setting[:i], choice, *setting[i + 1 :]))
    return list(dict.fromkeys(found))


def _variants(form):
    if "table" in form["operands"]:
        return [[table] for table in ("0x00", "0x1B", "0x96", "0xCA", "0xE8", "0xEA", "0xFF")]
    if form["syntax"].startswith("mov.") and any("$h" in o or "$q" in o for o in form["operands"]):
        packs = "*" in form["operands"][1]
        return [[("from" if packs else "to") + form["operands"][packs][-1]]]
    return [[]]


def all_probes(catalogue):
    """`catalogue` is the report of `kernwright ptx`. Some probes are not valid PTX; ptxas sorts those out."""
    probes = {}
    for form in catalogue["forms"]:
        if form["family"] == "Synchronisation" or WITHOUT_A_RESULT.match(form["syntax"]):
            continue
        for setting, variant in itertools.product(_combinations(form), _variants(form)):
            words = [word for word in setting if word]
            types = [word for word, group in zip(setting, form["groups"]) if group["is_type"]]
            if form["family"] != "Memory" or not OUT_OF_REACH & set(words):
                probe = _probe(form, words, types, variant)
                probes.setdefault(probe.name, probe)
    return list(probes.values())


def source_of(probes):
    return PRELUDE + "".join(probe.source() for probe in probes)
