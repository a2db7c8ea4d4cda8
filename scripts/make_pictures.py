#!/usr/bin/env python3
"""make_pictures.py PROGRAM draws the README's pictures from real reports. It needs chromium."""

import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs/pictures"
COLUMNS, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 100, 8.45, 19, 18
STYLES = {"1": 'font-weight="bold"', "2": 'fill="#8b949e"', "31": 'fill="#ff7b72"', "33": 'fill="#d29922"'}


def spans(line: str) -> str:
    """A line with a terminal's colour codes, as SVG."""
    pieces = ["0", *re.split(r"\x1b\[([\d;]*)m", line)]
    return "".join(
        f"<tspan {' '.join(STYLES.get(code, '') for code in codes.split(';'))}>{html.escape(text)}</tspan>"
        for codes, text in zip(pieces[::2], pieces[1::2])
        if text
    )


def draw_terminal(program: Path, folder: Path, words: list[str], picture: Path) -> None:
    env = os.environ | {"COLUMNS": str(COLUMNS)}
    done = subprocess.run([program, *words, "--color=always"], cwd=folder, env=env, stdout=subprocess.PIPE)
    lines = [f"$ kernwright {' '.join(words)}", *done.stdout.decode().splitlines()]
    width, height = round(COLUMNS * CHARACTER_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = "".join(
        f'<text x="{MARGIN}" y="{MARGIN + 14 + i * LINE_HEIGHT}" xml:space="preserve">{spans(line)}</text>\n'
        for i, line in enumerate(lines)
    )
    picture.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}"'
        ' font-family="Menlo, Consolas, monospace" font-size="14" fill="#e6edf3">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#161b22"/>\n{rows}</svg>\n'
    )


def draw_page(program: Path, words: list[str], picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        subprocess.run([program, *words, "--format=html", "--report", page], cwd=ROOT, check=True)
        browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1000,760"]
        subprocess.run([*browser, f"--screenshot={picture}", page.as_uri()], capture_output=True, check=True)


if __name__ == "__main__":
    kernwright = Path(sys.argv[1]).resolve()
    kernels = ROOT / "tests/fixtures/check/handwritten"
    draw_terminal(
        kernwright, kernels, ["check", "flat_queue_faulty.cpp", "--blocks", "1"], PICTURES / "check.svg"
    )
    draw_page(kernwright, ["explain", "tests/fixtures/profile/before.kwrun"], PICTURES / "explain.png")
