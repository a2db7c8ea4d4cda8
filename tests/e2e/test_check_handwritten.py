"""`kernwright check` on Ascend C as people write it, which clang compiles against the stand-in headers."""

# A case is one line of C++.
# ruff: noqa: E501

import json
import re
import shutil
import subprocess

import pytest
from harness import FIXTURES, PROGRAM, ROOT, report, rules, run

pytestmark = pytest.mark.skipif(
    not (PROGRAM.parent.parent / "lib/kernwright/kernwright-semantic").exists(),
    reason="this build has no clang",
)

PAIRS = FIXTURES / "check/handwritten"


def check(*arguments, **options):
    return report("check", *arguments, status=(0, 1, 2), **options)


def flags_of(file):
    return re.search("--blocks.*", file.read_text())[0].split()


@pytest.mark.parametrize("file", sorted(PAIRS.glob("*.cpp")), ids=lambda file: file.stem)
def test_labelled_pair(file):
    expected = re.findall(r"check\.[\w-]+", file.read_text().splitlines()[1])
    checked = report("check", file, *flags_of(file), status=1 if expected else 0)
    assert (sorted(set(rules(checked))), checked["skipped"]) == (expected, [])


def test_a_finding_is_at_the_users_line_with_the_calls_that_led_there():
    file = PAIRS / "class_tail_faulty.cpp"
    [finding] = check(file, *flags_of(file))["findings"]
    assert finding["message"] == "`DataCopy` reads 128 elements past the end of `x`"
    assert finding["location"]["line"] == 27
    assert "row = 8" in finding["evidence"][0]["text"]
    assert "in `Run` (called at line 52)" in finding["evidence"][0]["text"]


PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
template <HardEvent e> __aicore__ inline void sync() {
  auto id = GetTPipePtr()->FetchEventID(e); SetFlag<e>(id); WaitFlag<e>(id);
}
struct Kit {
  TPipe pipe;
  TQue<TPosition::VECIN, 2> in; TQue<TPosition::VECOUT, 1> out;
  TBuf<> work; LocalTensor<float> w, a, b;
  GlobalTensor<float> x, y; GlobalTensor<int> n;
  __aicore__ Kit(GM_ADDR px, GM_ADDR py, GM_ADDR pn) {
    x.SetGlobalBuffer((__gm__ float*)px); y.SetGlobalBuffer((__gm__ float*)py); n.SetGlobalBuffer((__gm__ int*)pn);
    pipe.InitBuffer(in, 2, 256); pipe.InitBuffer(out, 1, 256); pipe.InitBuffer(work, 1024); w = work.Get<float>();
  }
  __aicore__ void put() { a = in.AllocTensor<float>(); DataCopy(a, x, 64); in.EnQue(a); }
  __aicore__ void load() { put(); a = in.DeQue<float>(); }
  __aicore__ void store() { out.EnQue(b); b = out.DeQue<float>(); DataCopy(y, b, 64); out.FreeTensor(b); }
};
"""
KERNEL = """struct K{0} : Kit {{ using Kit::Kit; __aicore__ void run() {{ {1} }} }};
extern "C" __global__ __aicore__ void k{0}(GM_ADDR x, GM_ADDR y, GM_ADDR n) {{ K{0} kit(x, y, n); kit.run(); }}
"""
NEW = "b = out.AllocTensor<float>();"
ROUND = "for (int i = 0; i < 4; ++i) {{ {} }}"
FILL = "Duplicate(w, 0.f, 256); sync<HardEvent::V_MTE3>();"
BIND = (
    "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> q; pipe.InitBuffer(q, 1, 256);"
    "for (int i = 0; i < 3; ++i) {{ a = q.AllocTensor<float>(); DataCopy(a, x[i * 64], 64); q.EnQue(a);"
    "a = q.DeQue<float>(); {} DataCopy(y[i * 64], a, 64); q.FreeTensor(a); }}"
)
POOLS = (
    "TBufPool<TPosition::VECCALC> p, q; TBuf<> s, t; pipe.InitBufPool(p, 256); pipe.InitBufPool(q, 256{});"
    "p.InitBuffer(s, 256); q.InitBuffer(t, {}); DataCopy(s.Get<float>(), x, 64); Duplicate(t.Get<float>(), 0.f, 64);"
)
PAD_IN = "DataCopyPad(w[{}], x[{}], DataCopyExtParams{{{}, 0}}, DataCopyPadExtParams<float>{{}});"
MATMUL = (
    "TQue<TPosition::A1, 1> l1; TQue<TPosition::A2, 1> qa; TQue<TPosition::B2, 1> qb; TQue<TPosition::CO1, 1> qc;"
    "pipe.InitBuffer(l1, 1, 1024); pipe.InitBuffer(qa, 1, 1024); pipe.InitBuffer(qb, 1, 1024); pipe.InitBuffer(qc, 1, {});"
    "auto s = l1.AllocTensor<float>(); DataCopy(s, x, Nd2NzParams{{1, 16, 16, 0, 16, 16, 1, 0}}); l1.EnQue(s);"
    "s = l1.DeQue<float>(); a = qa.AllocTensor<float>(); b = qb.AllocTensor<float>();"
    "LoadData2DParams p; p.repeatTimes = 2; p.srcStride = 1; LoadData(a, s, p); LoadData(b, s, p);"
    "qa.EnQue(a); qb.EnQue(b); qa.DeQue<float>(); qb.DeQue<float>(); auto c = qc.AllocTensor<float>();"
    "Mmad(c, a, b, MmadParams(16, 16, 16, 0, false, {})); {} Fixpipe(y, c, FixpipeParamsV220(16, 16, 16, {}, false));"
)
INDEX = (
    "auto v = w.ReinterpretCast<int>(); DataCopy(v, n, 8); sync<HardEvent::MTE2_V>(); {}"
    "DataCopy(in.AllocTensor<float>(), x[v.GetValue(0)], 64);"
)
THROUGH_FLOATS = (
    "Cast(w[8], v, RoundMode::CAST_NONE, 8); Muls(w[8], w[8], 3.01f, 8); Cast(v, w[8], RoundMode::{}, 8);"
)
BARE = "auto u = (__ubuf__ float*)8192; copy_gm_to_ubuf(u, x.GetPhyAddr(0), 0, 1, {1}, 0, 0); {0} vexp(u, u, 1, 1, 1, 8, 8);"
LIBRARY_PRODUCT = (
    "using T = MatmulType<TPosition::GM, CubeFormat::ND, float>; Matmul<T, T, T> mm; mm.SetOrgShape(16, 16, 16);"
    "mm.SetSingleShape(16, 16, 16); mm.SetTensorA(x); mm.SetTensorB(x); KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);"
    "mm.IterateAll<false>(y); {} DataCopy(w, y, 64);"
)
HAND_OVER = "qc.EnQue(c); c = qc.DeQue<float>();"

KERNELS_IN_A_FILE = 64
# Each case is one kernel among many, so that clang seldom runs.
CASES = {
    "a round of two queues": ("clean", ROUND.format(f"load(); {NEW} Abs(b, a, 64); in.FreeTensor(a); PipeBarrier<PIPE_MTE3>(); store();")),
    "never freed": ("deadlock", ROUND.format("load();")),
    "held to the end": ("clean", "load(); Abs(w, a, 64);"),
    "run dry": ("deadlock", "load(); in.DeQue<float>();"),
    "over its depth": ("queue", "pipe.InitBuffer(out, 2, 32); for (int i : {0, 1}) out.EnQue(out.AllocTensor<float>());"),
    "no buffers": ("queue", "TQue<TPosition::VECIN, 1> q; q.AllocTensor<float>();"),
    "used after it is freed": ("queue", "load(); in.FreeTensor(a); Abs(w, a, 64);"),
    "and then filled again": ("queue race", ROUND.format("load(); in.FreeTensor(a); Abs(w, a, 64); in.FreeTensor(in.AllocTensor<float>());")),
    "used before it is dequeued": ("queue race", "put(); Abs(w, a, 64); in.DeQue<float>();"),
    "freed twice": ("queue", "load(); in.FreeTensor(a); in.FreeTensor(a);"),
    "never put in its queue": ("race", "a = in.AllocTensor<float>(); DataCopy(a, x, 64); Abs(w, a, 64);"),
    "the wrong kind of queue": ("race", "a = out.AllocTensor<float>(); DataCopy(a, x, 64); out.EnQue(a); Abs(w, out.DeQue<float>(), 64);"),
    "a bound queue": ("clean", BIND.format("")),
    "which orders nothing of V": ("race", BIND.format("Abs(a, a, 64);")),
    "a fetched id": ("clean", "put(); DataCopy(w, x, 64); sync<HardEvent::MTE2_V>(); Abs(w, w, 64); in.DeQue<float>();"),
    "a fixed id that a queue holds": ("bad-flag", "put(); SetFlag<HardEvent::MTE2_V>(0); WaitFlag<HardEvent::MTE2_V>(0); in.DeQue<float>();"),
    "ids that are never released": ("bad-flag", "for (int i = 0; i < 12; ++i) { pipe.AllocEventID<HardEvent::V_S>(); sync<HardEvent::V_S>(); }"),
    "two pools": ("clean", POOLS.format("", 256)),
    "that share memory": ("race", POOLS.format(", p", 256)),
    "a pool that is too small": ("capacity", POOLS.format("", 288)),
    "too much UB": ("capacity", "TBuf<> big; pipe.InitBuffer(big, 192 * 1024);"),
    "past a queue's buffer": ("out-of-bounds", "a = in.AllocTensor<float>(); DataCopy(a, x, 72);"),
    "a ragged tail": ("clean", PAD_IN.format(0, 250, "1, 24, 0, 0")),
    "one element too long": ("out-of-bounds", PAD_IN.format(0, 250, "1, 28, 0, 0")),
    "rounded up to a block": ("out-of-bounds", "DataCopy(w, x[250], 8);"),
    "rounded down": ("misaligned", "DataCopy(w, x, 12);"),
    "rows that fill blocks": ("clean", PAD_IN.format(0, 0, "32, 4, 0, 0")),
    "one row too many": ("out-of-bounds", PAD_IN.format(0, 0, "33, 4, 0, 0")),
    "a start off its block": ("misaligned", PAD_IN.format(4, 0, "1, 4, 0, 0")),
    "strides that interleave": ("clean", FILL + "DataCopy(y, w, {4, 1, 0, 1}); DataCopy(y[8], w, {4, 1, 0, 1});"),
    "strides that meet": ("race", FILL + "DataCopy(y, w, {4, 1, 0, 1}); DataCopy(y[8], w, {4, 1, 0, 2});"),
    "repeats that fit": ("clean", FILL + "Add(w, w, w, 64, 4, {1, 1, 1, 8, 8, 8});"),
    "a repeat too many": ("out-of-bounds", FILL + "Add(w, w, w, 8, 5, {1, 1, 1, 0, 0, 8});"),
    "a mask in counter mode": ("out-of-bounds", FILL + "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(257); Abs<float, false>(w, w, MASK_PLACEHOLDER, 1, {});"),
    "nothing written": ("unset-read", f"load(); {NEW} Add(b, a, w, 64); store();"),
    "half written, and stored": ("unset-read", f"Duplicate(w, 1.f, 32); {NEW} Abs(b, w, 64); store();"),
    "padding that is dropped": ("clean", "Duplicate(w, 1.f, 64); Abs(w[128], w, 128); sync<HardEvent::V_MTE3>(); DataCopy(y, w[128], 64);"),
    "a sum orders its own result": ("clean", "load(); ReduceSum(w, a, w[64], 64); DataCopy(y, w, 8);"),
    "a softmax": ("clean", "load(); SoftMax(w, w[64], w[128], a, SoftMaxTiling{}, {2, 32, 2, 32});"),
    "of too many rows": ("out-of-bounds", "load(); SoftMax(w, a, SoftMaxTiling{}, {3, 32, 3, 32});"),
    "a norm whose weights nothing wrote": ("unset-read", "load(); RmsNorm(w, a, w[64], 1e-6f, {1, 2, 32});"),
    "a copy counts each repeat": ("out-of-bounds", "load(); SetMaskCount(); SetVectorMask<float>(64); Copy<float, false>(w, a, MASK_PLACEHOLDER, 5, {1, 1, 8, 0});"),
    "a Matmul that is waited for": ("clean", LIBRARY_PRODUCT.format("mm.WaitIterateAll();")),
    "and one that is not": ("race", LIBRARY_PRODUCT.format("")),
    "a Matmul's result comes through a queue": ("clean", LIBRARY_PRODUCT.format("mm.WaitIterateAll(); mm.SetSingleShape(4, 16, 16);" + ROUND.format("a = in.AllocTensor<float>(); mm.IterateAll(a); in.EnQue(a); Abs(w, in.DeQue<float>(), 64); in.FreeTensor(a);") + "PipeBarrier<PIPE_ALL>();")),
    "a length from data": ("not-proved", "DataCopy(w, x, n.GetValue(1));"),
    "a length that is given": ("clean", "DataCopy(w, x, n.GetValue(0));"),
    "and that comes through UB": ("out-of-bounds", "auto i = w.ReinterpretCast<int>(); DataCopy(i, n, 8); DataCopy(w[64], x[200], i(0));"),
    "a routine that is not modelled": ("not-proved", "load(); Scatter<float>(w, a); Abs(w, w, 64);"),
    "hides no other fault": ("out-of-bounds", "load(); Scatter<float>(w, a); DataCopy(y[200], w, 64);"),
    "a function with no body": ("not-proved", "put(); void elsewhere(Kit&); elsewhere(*this); Abs(w, a, 64);"),
    "a product": ("clean", MATMUL.format(1024, "true", HAND_OVER, 16)),
    "with no event before Fixpipe": ("race", MATMUL.format(1024, "true", "", 16)),
    "that adds to nothing": ("unset-read", MATMUL.format(1024, "false", HAND_OVER, 16)),
    "in too little L0C": ("out-of-bounds", MATMUL.format(512, "true", HAND_OVER, 16)),
    "with too wide a result": ("out-of-bounds", MATMUL.format(1024, "true", HAND_OVER, 32)),
    "lambdas, switches and virtual calls": (
        "out-of-bounds",
        "struct A { virtual int f(int i) { return 0; } }; struct B : A { int f(int i) override { switch (i) {"
        "case 3: return 200; default: return 8; } } } object; A& base = object;"
        + ROUND.format("[&] { DataCopy(w[i * 64], x[base.f(i)], 64); }();"),
    ),
    # n[0] is 64.
    "an index that V works out": ("clean", INDEX.format("Muls(v, v, 3, 8);")),
    "and one that is too large": ("out-of-bounds", INDEX.format("Muls(v, v, 3, 8); Adds(v, v, 8, 8);")),
    "one that goes through floats": ("out-of-bounds", INDEX.format(THROUGH_FLOATS.format("CAST_CEIL"))),
    "and is rounded down": ("clean", INDEX.format(THROUGH_FLOATS.format("CAST_FLOOR"))),
    "one whose neighbours are overwritten": ("clean", INDEX.format("v.SetValue(1, 999); Adds(v[8], v, 0, 8);")),
    "one that is overwritten itself": ("not-proved", INDEX.format("Adds(v, v, 0, 8); Not(v, v, 8);")),
    "a progression": ("out-of-bounds", INDEX.format("ArithProgression(v[8], 0, 25, 16); Adds(v, v[16], 0, 8);")),
    "bare addresses": ("clean", BARE.format("set_flag(PIPE_MTE2, PIPE_V, 0); wait_flag(PIPE_MTE2, PIPE_V, 0);", 8)),
    "with no event": ("race", BARE.format("", 8)),
    "and a burst too long": ("out-of-bounds", BARE.format("pipe_barrier(PIPE_ALL);", 33)),
    "a running sum": ("out-of-bounds", "load(); CumSum<float>(w, w[128], a, CumSumInfo(2, 64));"),
    "an unsigned difference": ("out-of-bounds", "uint32_t left = n.GetValue(0) - 72u; DataCopy(w, x, left < 64 ? 8 : 264);"),
}  # fmt: skip


@pytest.fixture(scope="module")
def outcomes():
    """For each case, the rules that it breaks, or else its verdict."""
    bodies = [KERNEL.format(i, body) for i, (_, body) in enumerate(CASES.values())]
    flags = ["--blocks=1", "--size=x=256", "--size=y=256", "--size=n=8", "--set=n=64"]
    kernels = {
        kernel["name"]: kernel
        for first in range(0, len(bodies), KERNELS_IN_A_FILE)
        for kernel in check("-", *flags, input=PRELUDE + "".join(bodies[first:][:KERNELS_IN_A_FILE]))[
            "kernels"
        ]
    }
    return {
        name: " ".join(rule.removeprefix("check.") for rule in kernels[f"k{i}"]["rules"])
        or kernels[f"k{i}"]["verdict"]
        for i, name in enumerate(CASES)
    }


@pytest.mark.parametrize("name", CASES)
def test_rule(name, outcomes):
    assert outcomes[name] == CASES[name][0]


def test_every_id_that_is_out_of_range_is_reported():
    pairs = "".join(f"SetFlag<HardEvent::V_S>({id}); WaitFlag<HardEvent::V_S>({id});\n" for id in (8, 9, -1))
    body = f'extern "C" __global__ __aicore__ void k() {{\n{pairs.replace("Set", "AscendC::Set")}}}'
    generated = '#include "tl_templates/ascend/common.h"\n' + body
    for source in (generated, '#include "kernel_operator.h"\nusing namespace AscendC;' + body):
        messages = [finding["message"] for finding in check("-", "--blocks=1", input=source)["findings"]]
        assert [re.search(r"the id (-?\d+)", message)[1] for message in messages] == ["8", "9", "-1"]


TILED = """#include "kernel_operator.h"
using namespace AscendC;
struct Shape {{ uint16_t rows[2]; }};
struct AddTiling {{ float scale; Shape shape; int64_t length; }};
extern "C" __global__ __aicore__ void k(GM_ADDR x, {}) {{
  {}
  TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 1024);
  GlobalTensor<float> in; in.SetGlobalBuffer((__gm__ float*)x);
  DataCopy(buffer.Get<float>(), in[t.shape.rows[1]], t.length);
}}
"""
WAYS = {
    "by value": ("AddTiling tiling", "auto& t = tiling;"),
    "by pointer": ("__gm__ AddTiling* tiling", "auto t = *tiling;"),
    "by a cast": ("GM_ADDR tiling", "auto& t = *reinterpret_cast<__gm__ AddTiling*>(tiling);"),
    "word by word": ("GM_ADDR tiling", "AddTiling t; for (int i = 0; i < 4; ++i) ((int*)&t)[i] = ((__gm__ int*)tiling)[i];"),
    "by the macro": ("GM_ADDR tiling", "REGISTER_TILING_DEFAULT(AddTiling); GET_TILING_DATA(t, tiling);"),
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
def test_a_tiling_record_takes_its_fields_from_set(way):
    flags = ["--blocks=1", "--size=x=64", "--set=tiling.shape.rows=0,16", "--set=tiling.scale=0.5"]
    source = TILED.format(*WAYS[way])
    [finding] = check("-", *flags, "--set=tiling.length=64", input=source)["findings"]
    assert finding["message"] == "`DataCopy` reads 16 elements past the end of `x`"
    unset = check("-", *flags, input=source)
    assert unset["kernels"][0]["verdict"] == "not-proved"
    assert "give `--set tiling.length=N`" in [item["why"] for item in unset["skipped"]]


def test_a_misspelt_field_is_pointed_out():
    result = run("check", "-", "--set=tiling.lenght=8", input=TILED.format(*WAYS["by value"]), status=(0, 2))
    assert "did you mean tiling.length?" in result.stderr


MIXED = """#include "kernel_operator.h"
using namespace AscendC;
template <int kFlag> __global__ __aicore__ void k(GM_ADDR x, int rounds) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
#ifdef __DAV_C220_CUBE__
  for (int i = 0; i < rounds; ++i) CrossCoreWaitFlag(kFlag);
#else
  if (TILING_KEY_IS(1) || TILING_KEY_IS(2)) CrossCoreSetFlag<2, PIPE_MTE3>(kFlag);
  if (TILING_KEY_IS(2)) CrossCoreSetFlag<2, PIPE_MTE3>(kFlag);
#endif
}
"""


def test_each_tiling_key_of_a_launched_template_is_checked_on_both_kinds_of_core():
    launch = "void go(void* stream, uint8_t* x) { k<3><<<4, nullptr, stream>>>(x, 2); }"
    checked = check("-", input=MIXED + launch)
    assert [(kernel["name"], kernel["blocks"], kernel["verdict"]) for kernel in checked["kernels"]] == [
        ("k<3>, tiling key 1", 4, "faulty"),
        ("k<3>, tiling key 2", 4, "clean"),
    ]
    assert rules(checked) == ["check.deadlock"]


def test_a_template_that_nothing_instantiates_is_named_by_a_flag():
    assert "--kernel" in run("check", "-", input=MIXED, status=2).stderr
    run(
        "check",
        "-",
        "--kernel=k<3>",
        "--blocks=1",
        "--set=rounds=2",
        "--set=tiling_key=2",
        "--strict",
        input=MIXED,
    )


@pytest.fixture
def project(tmp_path):
    """The faulty class is in a header, which needs a macro."""
    lines = (PAIRS / "class_tail_faulty.cpp").read_text().replace("= 64;", "= COLUMNS;").splitlines(True)
    (tmp_path / "include").mkdir()
    (tmp_path / "include/halve.h").write_bytes(
        "".join([*lines[:47], "// 同步\n"]).replace("\n", "\r\n").encode("gbk")
    )
    (tmp_path / "k.cpp").write_text('#include "halve.h"\n' + "".join(lines[47:]))
    entry = {
        "directory": str(tmp_path),
        "file": "k.cpp",
        "command": "bisheng -I include -DCOLUMNS=64 -c k.cpp",
    }
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    return tmp_path


@pytest.mark.parametrize("flags", ["-Iinclude -DCOLUMNS=64", "-p compile_commands.json"])
def test_a_fault_in_a_header_is_found_there(flags, project):
    checked = check("k.cpp", *flags.split(), *flags_of(PAIRS / "class_tail_faulty.cpp"), cwd=project)
    [finding] = checked["findings"]
    assert finding["location"]["file"].endswith("include/halve.h") and finding["location"]["line"] == 27
    assert finding["evidence"][0]["excerpt"].startswith("DataCopy(a, x_[row * WIDTH]")
    assert "(called at k.cpp:6)" in finding["evidence"][0]["text"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", r"k.cpp:1:10: 'halve.h' file not found(.|\n)*-I"),
        ("-Iinclude", r"halve.h:10:\d+: use of undeclared identifier 'COLUMNS'"),
    ],
)
def test_code_that_clang_refuses_gets_its_first_error(flags, message, project):
    result = run("check", "k.cpp", *flags.split(), status=2, cwd=project)
    assert re.search(message, result.stderr) and "clean" not in result.stdout.lower()


def test_a_database_that_lacks_the_file_is_refused(project):
    shutil.copy(project / "k.cpp", project / "other.cpp")
    assert "has no entry" in run("check", "other.cpp", "-p", ".", status=2, cwd=project).stderr


@pytest.mark.parametrize(
    "body",
    [
        "for (;;) {}",
        "void again(); again(); } void again() { again();",
        "volatile char big[1 << 30]; big[0] = 1;",
    ],
)
def test_endless_work_is_cut_off_and_not_proved(body):
    source = f'#include "kernel_operator.h"\n__global__ __aicore__ void k() {{ {body} }}'
    checked = report("check", "-", "--blocks=1", "--max-steps=500000", input=source, status=2, timeout=60)
    assert checked["findings"] == [] and "not proved" in checked["summary"]


def test_without_clang_it_says_what_is_missing(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(PROGRAM, tmp_path / "bin")
    result = subprocess.run([alone, "check", PAIRS / "flat_queue_sound.cpp"], capture_output=True, text=True)
    assert result.returncode == 2 and "needs clang" in result.stderr


SCALE = ROOT / "examples/ascend/scale"
MENDED = ("DataCopy(y_[at], y, AlignUp(count, 32 / sizeof(T)));", "DataCopyPad(y_[at], y, Bytes(count));")


def changed(folder, file, old, new):
    if not (folder / "scale").exists():
        shutil.copytree(SCALE, folder / "scale")
    path = folder / "scale" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return folder / "scale"


def test_host_code_runs_only_when_the_command_line_allows_it(tmp_path):
    folder = changed(tmp_path, "op_host/scale.cpp", "OP_ADD(Scale);", 'FILE* ran = fopen("ran", "w");')
    assert "--run-host" in run("check", folder, status=2, cwd=tmp_path).stderr
    (tmp_path / "kernwright.toml").write_text("[check]\nrun-host = true\n")
    run("check", folder, status=2, cwd=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_an_operator_is_tried_on_awkward_shapes_and_the_one_that_fails_is_named():
    checked = report("check", SCALE, "--run-host", status=1)
    faulty = [kernel["chosen"][0] for kernel in checked["kernels"] if kernel["verdict"] != "clean"]
    assert faulty == ["x=half[1x1]", "x=half[101x259]", "x=float[1x1]", "x=float[101x259]"]
    [finding] = checked["findings"]
    assert finding["message"] == "`DataCopy` writes 15 elements past the end of `y`"
    assert finding["evidence"][-1]["text"] == "this is with x=half[1x1], y=half[1x1]"


def test_a_mended_operator_is_clean_for_the_shape_that_is_given(tmp_path):
    checked = report(
        "check", changed(tmp_path, "op_kernel/scale.cpp", *MENDED), "--run-host", "--shape=x=7x1001"
    )
    assert checked["summary"].startswith("Clean for the values shown")
    assert [
        [(each["elements"], each["elements_reached"]) for each in kernel["tensors"][:2]]
        for kernel in checked["kernels"]
    ] == [[(7007, 7007)] * 2] * 2


def test_a_tiling_that_crashes_is_reported(tmp_path):
    folder = changed(
        tmp_path,
        "op_host/scale.cpp",
        "GetInputShape(0)->GetStorageShape()",
        "GetInputShape(5)->GetStorageShape()",
    )
    assert (
        "refused every shape that was tried: it was killed by SIGSEGV"
        in run("check", folder, "--run-host", status=2).stderr
    )


def test_a_kernel_that_macros_have_emptied_is_not_clean():
    source = '#include "kernel_operator.h"\n__global__ __aicore__ void k() {\n#if ORIG_DTYPE_X == DT_INT8\n'
    checked = report("check", "-", "--blocks=1", input=source + "AscendC::SyncAll();\n#endif\n}", status=2)
    assert "ORIG_DTYPE_X" in checked["skipped"][0]["why"]
