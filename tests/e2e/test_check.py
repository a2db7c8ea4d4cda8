"""`kernwright check` on labelled cases, on real compiler output, and on bad input."""

import csv
import os
import re
import subprocess

import pytest
from harness import DEPS, FIXTURES, report, rules, run

CASES = FIXTURES / "check" / "cases"
GENERATED = FIXTURES / "check" / "generated"
SIZES = ["--size=A=131072", "--size=B=4096", "--size=C=131072", "--size=workspace=32768"]
CLEAN = (CASES / "clean.cpp").read_text()

with open(CASES / "expected.tsv") as table:
    EXPECTED = [(row["file"], row["rule"]) for row in csv.DictReader(table, delimiter="\t")]


def check(*arguments, **options):
    return report("check", *arguments, status=(0, 1), **options)


def verdict(a_report):
    [kernel] = a_report["kernels"]
    return kernel["verdict"]


def evidence(finding):
    return " ".join(item["text"] for item in finding["evidence"])


@pytest.mark.parametrize(("file", "rule"), EXPECTED)
def test_labelled_case(file, rule):
    checked = report("check", CASES / file, *SIZES, status=0 if rule == "-" else 1)
    assert rules(checked) == ([] if rule == "-" else [rule])
    assert checked["skipped"] == []


def test_a_race_gives_both_lines_the_iterations_the_bytes_and_the_cure():
    [finding] = check(CASES / "no_flag_back.cpp", *SIZES)["findings"]
    assert [item["location"]["line"] for item in finding["evidence"][:2]] == [47, 40]
    assert "Vector 0, pipe MTE2, j = 0: reads bytes 0 to 8,191 of `workspace`" in evidence(finding)
    assert "Cube, pipe FIX, i = 2: writes bytes 0 to 16,383 of `workspace`" in evidence(finding)
    assert "`CrossCoreSetFlag<2, PIPE_MTE2>(id)` after line 47" in finding["fix"]
    assert "One way that it happens" in run("check", CASES / "no_flag_back.cpp", status=1).stdout


def test_a_hang_counts_the_rounds_of_both_sides():
    [finding] = check(CASES / "vector_loop_short.cpp", *SIZES)["findings"]
    assert finding["message"] == "Cube waits 8 times for flag 1, but Vector sets it only 4 times"


def test_without_sizes_it_is_not_proved():
    text = run("check", CASES / "clean.cpp").stdout
    assert "not proved" in text and "clean" not in text.lower().replace("clean.cpp", "")
    run("check", CASES / "clean.cpp", "--strict", status=1)
    run("check", CASES / "clean.cpp", *SIZES, "--strict", status=0)


@pytest.mark.parametrize("form", ["ascendc.cpp", "pto.cpp", "lowered.tir"])
@pytest.mark.parametrize(
    "name", ["gemm", "gemm_epilogue", "gemm_epilogue_ragged", "attention", "reused_workspace"]
)
def test_compiler_output(name, form):
    checked = check(GENERATED / f"{name}.{form}", "--tir", GENERATED / f"{name}.tir", "--set", "keys=320")
    expected = []
    if name == "reused_workspace":
        expected = ["Cube may overwrite `workspace` before Vector 0 has read it"]
    elif "epilogue" in name and form == "pto.cpp":
        # The compiler adds no FIX-to-M event here, and pto's gemm_v0 has none for K up to 128.
        expected = ["`gemm_v0` may write `product` before `copy_l0c_to_gm_dynamic` has read it"]
    assert [finding["message"] for finding in checked["findings"]] == expected
    assert checked["skipped"] == []
    assert all(
        tensor["elements_reached"] == tensor["elements"] for tensor in checked["kernels"][0]["tensors"]
    )


@pytest.mark.parametrize(
    ("name", "sound", "shifted"),
    [
        ("reused_workspace.tir", "total[0, 0], 1, 32, 64", "total[0, 4], 1, 32, 60"),
        ("reused_workspace.lowered.tir", "total, 0, 2048, 1), 2048", "total, 4, 2044, 1), 2044"),
        ("reused_workspace.pto.cpp", "TASSIGN(total, 0)", "TASSIGN(total, 16)"),
        ("scale_add_simd.950.cpp", "(vchunk * 64) + 4096", "(vchunk * 64) + 4100"),
    ],
)
def test_a_misaligned_operand_is_found_in_every_form(name, sound, shifted):
    text = (GENERATED / name).read_text()
    assert "check.misaligned" not in rules(check("-", input=text))
    findings = check("-", input=text.replace(sound, shifted))["findings"]
    messages = [finding["message"] for finding in findings if finding["rule"] == "check.misaligned"]
    assert messages and all("16 bytes past a 32-byte boundary" in message for message in messages)


def test_the_cure_that_is_named_cures(tmp_path):
    lines = (GENERATED / "gemm_epilogue.pto.cpp").read_text().splitlines()
    [finding] = check(GENERATED / "gemm_epilogue.pto.cpp")["findings"]
    cure = "".join(call.replace("id", "EVENT_ID7") + ";" for call in re.findall(r"`(.*?)`", finding["fix"]))
    lines.insert(finding["location"]["line"] - 1, cure)
    assert verdict(check("-", "--tir", GENERATED / "gemm_epilogue.tir", input="\n".join(lines))) == "clean"


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("gemm", "A=256x512 B=128x512 C=256x128"),
        ("gemm_relu", "A=256x512 B=128x512 C=256x128"),
        ("scaled_gemm", "A=384x128 B=64x128 C=384x64"),
        ("scale_add_simd", "X=8192 Y=8192 Z=8192"),
        ("scale_add_simt", "X=8192 Y=8192 Z=8192"),
    ],
)
def test_output_for_the_950(name, sizes):
    arguments = [GENERATED / f"{name}.950.cpp", *(f"--size={size}" for size in sizes.split())]
    checked = check(*arguments, "--blocks", 2)
    assert (verdict(checked), checked["kernels"][0]["target"]) == ("clean", "ascend-950")
    assert all(
        tensor["elements_reached"] == tensor["elements"] for tensor in checked["kernels"][0]["tensors"]
    )
    assert set(rules(check(*arguments, "--blocks", 3))) == {"check.out-of-bounds"}
    assert "--blocks" in check(*arguments)["skipped"][0]["why"]


@pytest.mark.parametrize("name", ["scale_add_simd", "scale_add_simt", "scaled_gemm"])
def test_vector_functions_race_without_their_event(name):
    source = re.sub(r".*\(PIPE_MTE2, PIPE_V.*", "", (GENERATED / f"{name}.950.cpp").read_text())
    assert set(rules(check("-", "--blocks", 2, input=source))) == {"check.race"}


def test_tir_as_written():
    assert verdict(check(GENERATED / "gemm.tir")) == "clean"
    waiting = check(GENERATED / "gemm_epilogue_ragged.tir")
    assert [item["what"] for item in waiting["skipped"]] == [
        "races within a core",
        "races between Cube and Vector",
    ]
    assert waiting["findings"] == []
    source = (GENERATED / "attention.tir").read_text()
    short = source.replace("for j in range(keys // 64)", "for j in range(keys // 128)")
    assert rules(check("-", "--set", "keys=256", input=short)) == ["check.deadlock"]


@pytest.mark.parametrize("form", ["lowered.tir", "ascendc.cpp"])
def test_a_symbolic_dimension_with_no_value_gets_a_small_one_and_the_verdict_says_so(form):
    checked = check(GENERATED / f"attention.{form}", "--tir", GENERATED / "attention.tir")
    assert checked["summary"].startswith("Clean for keys=256:") and checked["kernels"][0]["chosen"] == [
        "keys=256"
    ]


def test_with_a_budget_of_paths_it_is_left_open_and_asked_for():
    checked = check(GENERATED / "attention.lowered.tir", "--max-paths", 8)
    assert verdict(checked) == "not-proved"
    assert any("--set keys=N" in item["why"] for item in checked["skipped"])


@pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="set KERNWRIGHT_SLOW_TESTS=1")
def test_the_fixtures_are_what_the_compiler_prints(tmp_path):
    python = DEPS / "tilelang-ascend" / "bin" / "python"
    if not python.exists():
        pytest.skip("scripts/setup/tilelang.sh has not been run")
    subprocess.run(
        [python, FIXTURES / "check" / "kernels" / "fork.py", tmp_path, "gemm_epilogue"], check=True
    )
    made = sorted(tmp_path.iterdir())
    assert len(made) == 4
    assert [file.name for file in made if file.read_text() != (GENERATED / file.name).read_text()] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("file", ["cases/missing_event.cpp", "generated/reused_workspace.lowered.tir"])
def test_other_encodings_give_the_same_findings(file, encoding, tmp_path):
    original = FIXTURES / "check" / file
    comment = "//" if file.endswith("cpp") else "#"
    saved = tmp_path / "kernel"
    saved.write_bytes(f"{original.read_text()}{comment} 同步\n".replace("\n", "\r\n").encode(encoding))
    places = [
        [(each["message"], each["location"]["line"]) for each in check(path)["findings"]]
        for path in (original, saved)
    ]
    assert places[0] == places[1] != []


@pytest.mark.parametrize(
    "pasted",
    [
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("void ", "void\u3000").replace("(", "\u200b("),
        lambda text: re.sub(r"\b(for|void|def)\b", "\x1b[1;32m\\1\x1b[0m", text),
    ],
    ids=["no-break", "full-width", "coloured"],
)
@pytest.mark.parametrize("file", ["cases/missing_event.cpp", "generated/reused_workspace.lowered.tir"])
def test_pasted_code_gives_the_same_report(file, pasted):
    text = (FIXTURES / "check" / file).read_text()
    original, copy = check("-", input=text), check("-", input=pasted(text))
    assert copy["findings"] == original["findings"] != [] and copy["kernels"] == original["kernels"]


def in_kernel(statement):
    return CLEAN.replace("  pipe.Destroy();", statement)


TIR = (GENERATED / "gemm.tir").read_text()
BAD = {
    "empty": "",
    "prose": "Dear reader,\n",
    "cuda": "__global__ void k(float* x) { x[0] = 1; }\n",
    "binary": "\0\1\2\3" * 100,
    "no kernel": '#include "tl_templates/ascend/common.h"\n',
    "cut short": CLEAN[:2500],
    "no semicolon": CLEAN.replace("2048);", "2048)"),
    "huge number": in_kernel("int x = 99999999999999999999999;"),
    "brackets": in_kernel("int x = " + "(" * 100_000 + "1" + ")" * 100_000 + ";"),
    "braces": in_kernel("{" * 100_000 + "}" * 100_000),
    "signs": in_kernel("int x = " + "- " * 100_000 + "1;"),
    "long sum": in_kernel("int x = " + "1 + " * 100_000 + "1;"),
    "else chain": in_kernel("if (0) {} else " * 100_000 + "{}"),
    "templates": in_kernel("f" + "<f" * 100_000 + "> " * 100_000 + "();"),
    "conditionals": in_kernel("\n#if 1" * 50_000 + "\n#endif" * 50_000),
    "macros": "#define M0 1\n"
    + "".join(f"#define M{i + 1} (M{i} + M{i})\n" for i in range(80))
    + in_kernel("int x = M80;"),
    "huge": CLEAN + " " * (17 << 20),
    "tir cut short": TIR[: TIR.index("for band")] + "for band in range(2):\n",
    "tir indented": TIR.replace("        for band", "           for band"),
    "tir brackets": TIR.replace("range(4)", "range(" + "(" * 100_000 + "4" + ")" * 100_000 + ")"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_gets_a_located_message(name, tmp_path):
    (tmp_path / "kernel").write_text(BAD[name])
    assert re.search(
        r"kernel:\d+:\d+: \w",
        run("check", "kernel", status=2, timeout=60, cwd=tmp_path).stderr.replace("`", ""),
    )


ENDLESS = {
    "loop": in_kernel("while (true) {}"),
    "loop of work": in_kernel("for (;;) AscendC::PipeBarrier<PIPE_ALL>();"),
    "blocks": CLEAN.replace("<<<4,", "<<<2000000000,"),
    "recursion": "void again() { again(); again(); }\n" + in_kernel("again();"),
    "host loop": CLEAN.replace("  main_kernel<<<", "  while (true) main_kernel<<<"),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_work_is_cut_off_and_not_proved(name):
    checked = report("check", "-", "--max-steps", 500_000, input=ENDLESS[name], timeout=60, status=(0, 2))
    assert checked["findings"] == []
    assert any(re.search("budget|deep", item["why"]) for item in checked["skipped"])
    assert "not proved" in checked["summary"]


NOTHING_EXAMINED = {
    "unknown calls": '#include "tl_templates/ascend/common.h"\n'
    'extern "C" __global__ __aicore__ void k(GM_ADDR x) { Kernel op; op.Init(x); op.Process(); }\n',
    "no blocks": CLEAN.replace("<<<4,", "<<<0,"),
    "no budget": ENDLESS["loop"],
}


@pytest.mark.parametrize("name", NOTHING_EXAMINED)
def test_a_kernel_of_which_nothing_was_examined_is_a_job_not_done(name, tmp_path):
    (tmp_path / "k.cpp").write_text(NOTHING_EXAMINED[name])
    arguments = ["--max-steps", 500_000, *SIZES]
    alone = run("check", tmp_path / "k.cpp", *arguments, status=2)
    assert "not proved: nothing of it could be examined" in alone.stdout.splitlines()[-1]
    among = report("check", CASES / "clean.cpp", tmp_path / "k.cpp", *arguments, status=2)
    assert among["summary"] == "2 kernels: 1 not proved (1 not examined at all), 1 proved"


def test_not_proved_never_reads_as_a_pass_in_the_last_line():
    last = run("check", CASES / "clean.cpp").stdout.splitlines()[-1]
    assert "not proved" in last and not re.search("no fault|clean", last, re.IGNORECASE)


def test_one_unreadable_file_does_not_hide_the_others(tmp_path):
    checked = report("check", tmp_path / "absent.cpp", CASES / "missing_event.cpp", *SIZES, status=2)
    assert rules(checked) == ["check.race"]
    assert "not proved" in checked["summary"]


@pytest.mark.parametrize(
    "flag", ["--size=A", "--size=A=-1", "--size=A=1.5", "--set=n=", "--target=sm_90", "--blocks=0"]
)
def test_a_bad_flag_is_named(flag):
    assert flag.split("=")[0] in run("check", CASES / "clean.cpp", flag, status=2).stderr


def test_a_misspelt_tensor_is_pointed_out():
    assert "did you mean workspace?" in run("check", CASES / "clean.cpp", "--size=workspaec=1").stderr
