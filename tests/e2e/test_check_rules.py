"""Each hardware rule that `check` models, as a small kernel that keeps it and one that breaks it."""

import functools
import re
from collections import namedtuple

import pytest
from harness import report

SHORTHAND = {
    r"\bsync\((\w+)\)": r"set(\1, 0); wait(\1, 0)",
    r"\bset\((\w+), ": r"AscendC::SetFlag<AscendC::HardEvent::\1>(",
    r"\bwait\((\w+), ": r"AscendC::WaitFlag<AscendC::HardEvent::\1>(",
    r"\bbarrier\((\w+)\)": r"AscendC::PipeBarrier<PIPE_\1>()",
    r"\bsignal\((\d), (\w+), ": r"AscendC::CrossCoreSetFlag<\1, PIPE_\2>(",
    r"\bawait\(": "AscendC::CrossCoreWaitFlag(",
    r"\bload\((.*?)\);": r"tl::ascend::copy_gm_to_ub<float, 64>(\1, 64, 1, 64, 0.0f);",
    r"\bstore\((.*?)\);": r"tl::ascend::copy_ub_to_gm<float, 64>(\1, 64, 1, 64);",
    r"\bdrain\((.*?)\);": r"tl::ascend::copy_l0c_to_gm<float, float, RowMajor, 16, 8>(\1, acc[0], 8, 16, 8);",
    r"\bExp\((.*?)\);": r"AscendC::Exp(\1, 64);",
}
MEMORIES = {"ub": "VECCALC", "l1": "A1", "l0c": "CO1"}
TENSORS = {"In": "float", "Out": "float", "W": "float", "Lengths": "int"}


def kernel(cube, vector):
    """Two blocks. `mine` is an offset that no other Vector core has."""
    parameters = ", ".join(f"GM_ADDR {name}_handle" for name in TENSORS)
    tensors = " ".join(
        f"AscendC::GlobalTensor<{kind}> {name}; {name}.SetGlobalBuffer((__gm__ {kind}*){name}_handle);"
        for name, kind in TENSORS.items()
    )
    arenas = " ".join(f"AscendC::TBuf<{position}> ascend_{name};" for name, position in MEMORIES.items())
    source = f"""#include "tl_templates/ascend/common.h"
extern "C" __global__ __aicore__ void k({parameters}, int32_t n) {{
  {tensors}
  {arenas}
  auto cid = AscendC::GetBlockIdx();
  if ASCEND_IS_AIV {{ cid = cid / 2; }}
  auto vid = AscendC::GetSubBlockIdx();
  auto mine = cid * 128 + vid * 64;
  auto x = ascend_ub.GetWithOffset<float>(128, 0);
  auto y = ascend_ub.GetWithOffset<float>(64, 512);
  auto over_y = ascend_ub.GetWithOffset<float>(64, 640);
  auto counts = ascend_ub.GetWithOffset<int>(8, 1024);
  auto a = ascend_l1.GetWithOffset<half>(65536, 0);
  auto acc = ascend_l0c.GetWithOffset<float>(8192, 0);
  if ASCEND_IS_AIC {{
    {cube}
  }}
  if ASCEND_IS_AIV {{
    {vector}
  }}
}}
"""
    for pattern, replacement in SHORTHAND.items():
        source = re.sub(pattern, replacement, source)
    return source


Case = namedtuple("Case", "name expected source flags")


def case(name, expected, cube="", vector="", flags=""):
    return Case(name, expected, kernel(cube, vector), tuple(flags.split()))


COPY = "load(x[0], In[mine]); sync(MTE2_MTE3);"
GEMM = "tl::ascend::gemm_v0<half, float, {}, false, false>(a[0], a[0], acc[0], ascend_l0a, ascend_l0b, true);"
TILE = "tl::ascend::copy_ub_to_gm<float, 8, 8>(Out[cid * 128 + vid * {}], x[0], 16, 8, 8);"
ROUNDS = "int rounds = (Lengths.GetValue(cid) + 63) / 64;"
IF_ROUND = ROUNDS + "for (int i = 0; i < 8; ++i) if ({}) {{ {} }}"
FROM_UB = "tl::ascend::copy_gm_to_ub<int, 8>(counts[0], Lengths[0], 8, 1, 8, 0);"
SET_VALUE = "x.SetValue(0, 1.0f); {} store(Out[mine], x[0]);"
ARENAS = (
    "AscendC::TPipe pipe; AscendC::TBuf<VECCALC> p; AscendC::TBuf<VECIN> q;"
    "pipe.InitBuffer(p, {}); pipe.InitBuffer(q, {});"
)
TO_L0A = (
    "AscendC::TBuf<A2> l0a; auto left = l0a.GetWithOffset<half>(1024, 0);"
    "tl::ascend::copy_l1_to_l0a<half, 16, 16>(left[{}], a[0], 16, 16);"
)
ROWS = "tl::ascend::copy_ub_to_ub<float, float, 16>(y[0], x[0], 2, 8, {}, 2, 8, 8);"

CASES = [
    # Within a core.
    case("two loads of one buffer", "race", vector="load(x[0], In[0]); load(x[0], In[64]);"),
    case("with a barrier", "clean", vector="load(x[0], In[0]); barrier(MTE2); load(x[0], In[64]);"),
    case("halves of one buffer", "clean", vector="load(x[0], In[0]); load(x[64], In[64]);"),
    case("buffers that share an address", "race", vector="load(y[0], In[0]); Exp(x[0], over_y[0]);"),
    case(
        "a chain of events",
        "clean",
        vector="load(x[0], In[0]); sync(MTE2_V); sync(V_MTE3); store(Out[mine], x[0]);",
    ),
    case(
        "a chain backwards",
        "race",
        vector="load(x[0], In[0]); sync(V_MTE3); sync(MTE2_V); store(Out[mine], x[0]);",
    ),
    case(
        "a wait before its set",
        "clean",
        vector="wait(MTE2_V, 0); load(x[0], In[0]); set(MTE2_V, 0); Exp(y[0], x[0]);",
    ),
    case("a barrier between them", "deadlock", vector="wait(MTE2_V, 0); barrier(ALL); set(MTE2_V, 0);"),
    case(
        "one event for two buffers",
        "race",
        vector="load(x[0], In[0]); load(y[0], In[0]); Exp(x[0], x[0]); Exp(y[0], y[0]);",
    ),
    case("V after V", "clean", vector="Exp(y[0], x[0]); Exp(x[0], y[0]);"),
    case(
        "V after V, by hand", "race", vector="Exp(y[0], x[0]); Exp(x[0], y[0]);", flags="--no-compiler-sync"
    ),
    case("a scalar read", "clean", vector="load(x[0], In[0]); float s = x.GetValue(0); Exp(y[0], x[0]);"),
    case(
        "a scalar read, by hand",
        "race",
        vector="load(x[0], In[0]); float s = x.GetValue(0);",
        flags="--no-compiler-sync",
    ),
    case("a scalar write, by hand", "race", vector=SET_VALUE.format(""), flags="--no-compiler-sync"),
    case("with its event", "clean", vector=SET_VALUE.format("sync(S_MTE3);"), flags="--no-compiler-sync"),
    # Between cores and blocks.
    case("one Vector core sets", "deadlock", "await(0);", "if (vid == 0) signal(2, MTE3, 0);"),
    case(
        "each waits for the other",
        "deadlock",
        "await(0); signal(2, FIX, 1);",
        "await(1); signal(2, MTE3, 0);",
    ),
    case(
        "loops of other shapes",
        "clean",
        "for (int i = 0; i < 8; ++i) signal(2, FIX, 0);",
        "for (int i = 0; i < 2; ++i) for (int j = 0; j < 4; ++j) await(0);",
    ),
    case("Vector cores share a tile", "race", vector=COPY + "store(Out[cid * 64], x[0]);"),
    case(
        "in turn, by mode 1",
        "clean",
        vector=COPY + "store(W[mine], x[0]); signal(1, MTE3, 0); await(0); load(y[0], W[mine ^ 64]);",
    ),
    case("columns side by side", "clean", vector=COPY + TILE.format(8)),
    case("columns that overlap", "race", vector=COPY + TILE.format(7)),
    case("blocks share a tile", "race", vector=COPY + "store(Out[vid * 64], x[0]);"),
    case("but store the same", "clean", vector="load(x[0], In[0]); sync(MTE2_MTE3); store(Out[0], x[0]);"),
    case(
        "in place",
        "race",
        vector="load(x[0], Out[cid * 64]); sync(MTE2_V); Exp(x[0], x[0]);"
        + "sync(V_MTE3); store(Out[cid * 64], x[0]);",
    ),
    case(
        "or add atomically",
        "clean",
        vector=COPY + "tl::ascend::atomic_add_ub_to_gm<float, 64>(Out[0], x[0], 64, 1, 64);",
    ),
    case(
        "reading what a later block writes",
        "race",
        "if (cid == 1) drain(W[0]);",
        "if (cid == 0) load(x[0], W[0]);",
    ),
    case(
        "after SyncAll",
        "clean",
        "drain(W[cid * 128]); AscendC::SyncAll<false>();",
        "AscendC::SyncAll<false>(); load(x[0], W[mine ^ 128]);",
    ),
    case(
        "SyncAll too soon",
        "race",
        "AscendC::SyncAll<false>(); drain(W[cid * 128]); signal(2, FIX, 0);",
        "AscendC::SyncAll<false>(); await(0); load(x[0], W[mine ^ 128]);",
    ),
    case("SyncAll without Cube", "deadlock", vector="AscendC::SyncAll<false>();"),
    case(
        "mode 0, then mode 2",
        "clean",
        "drain(W[cid * 128]); signal(0, FIX, 1); await(1); signal(2, FIX, 0);",
        "await(0); load(x[0], W[mine ^ 128]);",
    ),
    case("mode 0 without one block", "deadlock", "if (cid == 0) { signal(0, FIX, 1); await(1); }"),
    # Flags.
    case("event id 8", "bad-flag", vector="set(MTE2_V, 8); wait(MTE2_V, 8);"),
    case("flag id 16", "bad-flag", "signal(2, FIX, 16);", "await(16);"),
    case("flag id 12", "bad-flag", "signal(2, FIX, 12);", "await(12);"),
    case("flag on PIPE_ALL", "bad-flag", "signal(2, ALL, 0);", "await(0);"),
    case(
        "mode 4 on A2",
        "bad-flag",
        "signal(4, FIX, 0);",
        "if (vid == 0) AscendC::CrossCoreWaitFlag<4, PIPE_S>(0);",
    ),
    case("barrier on S", "bad-flag", vector="barrier(S);"),
    case("event of the other core", "bad-flag", "sync(MTE2_V);"),
    case("set twice", "bad-flag", vector="set(MTE2_V, 0); set(MTE2_V, 0); wait(MTE2_V, 0);"),
    case(
        "an id that gemm_v0 uses",
        "bad-flag",
        "set(M_MTE1, 0);" + GEMM.format("16, 16, 16") + "wait(M_MTE1, 0);",
    ),
    case(
        "15 ahead",
        "clean",
        "for (int i = 0; i < 15; ++i) signal(2, FIX, 0);",
        "for (int i = 0; i < 15; ++i) await(0);",
    ),
    case(
        "16 ahead",
        "bad-flag",
        "for (int i = 0; i < 16; ++i) signal(2, FIX, 0);",
        "for (int i = 0; i < 16; ++i) await(0);",
    ),
    case(
        "held back",
        "clean",
        "for (int i = 0; i < 99; ++i) { signal(2, FIX, 0); await(1); }",
        "for (int i = 0; i < 99; ++i) { await(0); signal(2, V, 1); }",
    ),
    case("event left", "leftover-flag", vector="set(V_MTE2, 3);"),
    case("flag left", "leftover-flag", "signal(2, FIX, 0);"),
    case("half a flag left", "leftover-flag", vector="if (vid == 1) signal(2, V, 0);"),
    # Sizes.
    case("past a buffer", "out-of-bounds", vector="Exp(y[8], x[0]);"),
    case("past a tensor", "out-of-bounds", vector="load(x[0], In[mine + 1]);"),
    case("before a tensor", "out-of-bounds", vector="load(x[0], In[mine - 1]);"),
    case("gemm_v0 fills L0B", "clean", GEMM.format("16, 128, 256")),
    case("gemm_v0 overfills L0B", "capacity", GEMM.format("16, 256, 256")),
    case("too much UB", "capacity", vector="auto z = ascend_ub.GetWithOffset<float>(1024, 200000);"),
    case(
        "but not for the 950",
        "clean",
        vector="auto z = ascend_ub.GetWithOffset<float>(1024, 200000);",
        flags="--target=950",
    ),
    case("arenas that fill UB", "clean", vector=ARENAS.format(131072, 65536)),
    case("arenas that overfill it", "capacity", vector=ARENAS.format(131072, 65537)),
    case("once each is rounded up", "capacity", vector=ARENAS.format(131073, 65535)),
    case("an arena of negative size", "capacity", vector=ARENAS.format(32, -32)),
    case("a new pipe starts again", "clean", vector=2 * ("{" + ARENAS.format(131072, 65536) + "}")),
    case(
        "one arena larger than UB",
        "not-proved",
        vector=ARENAS.partition("pipe.InitBuffer(q")[0].format(262144),
    ),
    case(
        "as the compiler's is for the 950",
        "clean",
        vector=ARENAS.partition("pipe.InitBuffer(q")[0].format(262144),
        flags="--target=950",
    ),
    case(
        "a buffer that fills its arena",
        "clean",
        vector=ARENAS.format(256, 256) + "auto z = p.Get<float>(64);",
    ),
    case(
        "one that runs into the next",
        "out-of-bounds",
        vector=ARENAS.format(256, 256) + "auto z = p.Get<float>(65);",
    ),
    case("or past the last", "not-proved", vector=ARENAS.format(256, 256) + "auto z = q.Get<float>(65);"),
    # Alignment.
    case("a vector operand off its block", "misaligned", vector="Exp(y[0], x[1]);"),
    case("on its block", "clean", vector="Exp(y[0], x[8]);"),
    case("a copy into UB off its block", "misaligned", vector="load(x[4], In[0]);"),
    case("a copy out of it", "misaligned", vector="store(Out[mine], x[cid * 4]);"),
    case("GM needs no alignment", "clean", vector="load(x[0], In[3]);"),
    case("nor does one element", "clean", vector="x.SetValue(3, y.GetValue(1));"),
    case("nor a sum", "clean", vector="AscendC::WholeReduceSum(y[3], x[0], 64, 1, 1, 1, 8);"),
    case("a maximum may", "not-proved", vector="AscendC::WholeReduceMax(y[3], x[0], 64, 1, 1, 1, 8);"),
    case(
        "a buffer out of place is one fault",
        "misaligned",
        vector="auto z = ascend_ub.GetWithOffset<float>(64, 2052); Exp(z[0], x[0]); Exp(y[0], z[0]);",
    ),
    case("L1 off its block", "misaligned", GEMM.format("16, 16, 16").replace("a[0]", "a[8]", 1)),
    case("L0C off its row", "misaligned", GEMM.format("16, 16, 16").replace("acc[0]", "acc[8]")),
    case("L0C on its row", "clean", GEMM.format("16, 16, 16").replace("acc[0]", "acc[16]")),
    case("L0A off its fractal", "misaligned", TO_L0A.format(16)),
    case("L0A on its fractal", "clean", TO_L0A.format(256)),
    case("a slot that data picks", "clean", vector="Exp(y[0], x[(Lengths.GetValue(0) & 1) * 64]);"),
    case("off its block in either", "misaligned", vector="Exp(y[0], x[(Lengths.GetValue(0) & 1) * 8 + 1]);"),
    case("an element that data picks", "not-proved", vector="Exp(y[0], x[Lengths.GetValue(0) & 15]);"),
    case("DataCopy of whole blocks", "clean", vector="AscendC::DataCopy(x[0], In[0], 16);"),
    case("DataCopy of part of one", "misaligned", vector="AscendC::DataCopy(x[0], In[0], 12);"),
    case("rows on their blocks", "clean", vector=ROWS.format(16)),
    case("rows off them", "misaligned", vector=ROWS.format(12)),
    # Arithmetic at 64 bits.
    case("a product that wraps", "not-proved", vector="load(x[0], In[4611686018427387904LL * 4 + mine]);"),
    case("a shift that wraps", "not-proved", vector="uint64_t far = 1ULL << 63; load(x[0], In[far << 1]);"),
    case("a sum that wraps", "not-proved", vector="auto m = 0x7FFFFFFFFFFFFFFF; load(x[0], In[m + m + 2]);"),
    case("far out and half back", "not-proved", vector="load(x[0], In[1LL << 62][-(1LL << 61)]);"),
    case("far out", "out-of-bounds", vector="load(x[0], In[1LL << 62]);"),
    case("unsigned, halved", "out-of-bounds", vector="uint64_t u = vid; load(x[0], In[(u - 1) / 2]);"),
    case(
        "unsigned, capped",
        "out-of-bounds",
        vector="auto u = (size_t)vid - 1; load(x[0], In[min(u, 300) + 1]);",
    ),
    case("unsigned, as a guard", "clean", vector="if (vid - 1ULL < 1) load(x[0], In[(vid - 1) * 64]);"),
    case("a long literal widens", "out-of-bounds", vector="uint32_t u = 65536; load(x[0], In[u * 65536LL]);"),
    case("a hash may wrap", "clean", vector="x.SetValue(0, (cid + 9) * 0x9E3779B97F4A7C15ULL);"),
    # Data.
    case(
        "both go by one length",
        "clean",
        IF_ROUND.format("i < rounds", "signal(2, FIX, 0);"),
        IF_ROUND.format("i * 64 < Lengths.GetValue(cid)", "await(0);"),
    ),
    case(
        "one round more",
        "deadlock",
        IF_ROUND.format("i < rounds", "signal(2, FIX, 0);"),
        IF_ROUND.format("i <= rounds", "await(0);"),
    ),
    case(
        "by its copy in UB",
        "clean",
        "if (Lengths.GetValue(3) != 0) signal(2, FIX, 0);",
        FROM_UB + "if (counts.GetValue(3)) await(0);",
    ),
    case(
        "an event on one side only",
        "race",
        vector="load(x[0], In[0]); if (Lengths.GetValue(0) > 5) { sync(MTE2_V); } Exp(y[0], x[0]);",
    ),
    case(
        "a test and its opposite",
        "clean",
        vector="float s = x.GetValue(0); if (s > 0.0f) set(V_MTE2, 0); if (!(s <= 0.0f)) wait(V_MTE2, 0);",
    ),
    case(
        "a computed test",
        "not-proved",
        "if (Lengths.GetValue(0) > 0) signal(2, FIX, 0);",
        "if (x.GetValue(0) > 0) await(0);",
    ),
    case(
        "an id from data",
        "clean",
        vector="int id = Lengths.GetValue(0) & 1; set(V_MTE2, id); wait(V_MTE2, id);",
    ),
    case(
        "an address from data",
        "not-proved",
        vector=COPY + "store(Out[Lengths.GetValue(cid * 2 + vid)], x[0]);",
    ),
    case(
        "given data that collides",
        "race",
        vector=COPY + "store(Out[Lengths.GetValue(cid * 2 + vid)], x[0]);",
        flags="--set=Lengths=0,64,128,0",
    ),
    case(
        "given data that does not",
        "clean",
        vector=COPY + "store(Out[Lengths.GetValue(cid * 2 + vid)], x[0]);",
        flags="--set=Lengths=192,64,128,0",
    ),
    case(
        "a loop of unknown length",
        "not-proved",
        vector="for (int i = 0; i < n; ++i) { load(x[0], In[i * 64]); barrier(ALL); }",
    ),
    case("with a race in it", "race", vector="for (int i = 0; i < n; ++i) load(x[0], In[0]);"),
    case(
        "given its length",
        "clean",
        vector="for (int i = 0; i < n; ++i) { load(x[0], In[i * 64]); barrier(ALL); }",
        flags="--set=n=4",
    ),
    # What is not understood.
    case(
        "an unknown routine", "not-proved", vector="load(x[0], In[0]); Mystery(y[0], x[0]); Exp(y[0], x[0]);"
    ),
    case("and a fault beyond it", "race", vector="Mystery(y[0]); load(x[0], In[0]); Exp(y[0], x[0]);"),
    case("an unknown call that may set", "not-proved", "tell_vector(0);", "await(0);"),
    case("a copy that was not printed", "not-proved", vector="not implemented yet\n"),
    case("a switch", "not-proved", vector="switch (vid) { case 0: break; }"),
    case("an unknown operand", "not-proved", vector="store(Out[mine], elsewhere[0]);"),
]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The cases with the same flags are checked in one run, which starts clang once."""
    folder = tmp_path_factory.mktemp("rules")
    sizes = [f"--size={name}=256" for name in TENSORS]

    @functools.cache
    def with_flags(flags):
        alike = {each.name: each.source for each in CASES if each.flags == flags}
        for name, source in alike.items():
            (folder / name).write_text(source)
        return report("check", *alike, "--blocks=2", *sizes, *flags, cwd=folder, status=(0, 1, 2))

    return with_flags


@pytest.mark.parametrize("rule", CASES, ids=lambda each: each.name)
def test_rule(rule, reports):
    checked = reports(rule.flags)
    findings = [each for each in checked["findings"] if each["location"]["file"] == rule.name]
    [verdict] = [each["verdict"] for each in checked["kernels"] if each["file"] == rule.name]
    found = [finding["rule"].removeprefix("check.") for finding in findings]
    assert (found or [verdict]) == [rule.expected], findings
