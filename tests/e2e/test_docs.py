"""The manual says what the program does."""

import os
import re
import shlex
import subprocess

import pytest
from harness import PROGRAM, ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES += sorted(ROOT.glob("skills/*/SKILL.md"))


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text().replace("\\\n", ""), re.M | re.S)


def sessions():
    for page in PAGES:
        if commands := [
            line[2:] for text in blocks(page, "console") for line in text.splitlines() if line[:2] == "$ "
        ]:
            yield pytest.param(commands, id=page.name)


@pytest.mark.parametrize("commands", list(sessions()))
def test_the_commands_of_a_page_run(tmp_path, commands):
    for folder in ["examples", "tests"]:
        (tmp_path / folder).symlink_to(ROOT / folder)
    env = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    for command in commands:
        result = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert result.returncode in (0, 1) and "kernwright: error" not in result.stderr, (
            f"{command}\n{result.stderr}"
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_that_need_a_gpu_or_your_files_at_least_parse(page):
    for text in blocks(page, "sh|yaml"):
        for words in re.findall(r"(?:^ *|\| |run: )kernwright ([a-z].*)", text, re.M):
            command, *arguments = shlex.split(re.split(r" (?:\|\|?|&&|>>?) ", words)[0], comments=True)
            run(command, "--help", *arguments)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_generated_files_are_current(tmp_path):
    subprocess.run(["bash", ROOT / "scripts/generate.sh", PROGRAM, tmp_path], cwd=ROOT, check=True)
    made = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert made
    stale = [
        str(path)
        for path in made
        if not (ROOT / path).exists() or (ROOT / path).read_bytes() != (tmp_path / path).read_bytes()
    ]
    assert stale == [], "run ./dev generate"
