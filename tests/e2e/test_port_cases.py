"""Each case, ported and run as gfx942 code, leaves the words that it left on an NVIDIA GPU."""

import gfx942
import harness
import port_cases
import pytest

CASES = sorted(port_cases.FOLDER.glob("*.cu"))


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    out = tmp_path_factory.mktemp("cases") / "out"
    harness.run("port", port_cases.FOLDER, "-o", out)
    return out


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case_gives_its_words(case, ported):
    if not case.with_suffix(".expected").exists():
        pytest.skip("not yet recorded on an NVIDIA GPU; see tests/differential/record.py")
    words = gfx942.run_case(gfx942.compile_hip(ported / case.name), port_cases.block_of(case.read_text()))
    assert port_cases.to_text(words) == port_cases.to_text(port_cases.expected_words(case))
