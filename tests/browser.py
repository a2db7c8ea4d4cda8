"""Opens a report in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

WATCH = "<script>window.errors = []; onerror = (message) => errors.push(message);</script>"
FLAGS = [
    "--headless",
    "--no-sandbox",  # it cannot start one as root, and the pages are our own
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,1500",
]


def chromium(page: Path, *flags):
    command = ["chromium", *FLAGS, f"--user-data-dir={page.parent / 'chromium'}", *flags, page.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout


def evaluate(text: str, body: str, folder: Path):
    """What the JavaScript function `body` returns in the page. No script of the page may have failed."""
    probe = f"""<script>
        const $ = (query) => document.querySelector(query);
        const $$ = (query) => [...document.querySelectorAll(query)];
        const answer = (() => {{ try {{ {body} }} catch (error) {{ errors.push(String(error)); }} }})();
        document.documentElement.textContent = `ANSWER${{JSON.stringify({{ answer, errors }})}}`;
        </script></body>"""
    page = folder / "page.html"
    page.write_text(text.replace("<body>", f"<body>{WATCH}").replace("</body>", probe), encoding="utf-8")
    result = json.loads(html.unescape(re.search(r"ANSWER(.*)</html>", chromium(page, "--dump-dom"))[1]))
    assert result["errors"] == []
    return result["answer"]
