"""Times headless Chromium on a page with a million launches: opening it, and drawing a frame."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "bin" / "kernwright"
PROBE = """<script>
const opened = performance.now(), timeline = document.querySelector("figure.timeline").timeline, frames = [];
for (let length = timeline.end; length > 1e4; length /= 1.3) {
  const start = performance.now();
  timeline.setView((timeline.end - length) / 2, length);
  timeline.canvas.getContext("2d").getImageData(0, 0, 1, 1); // waits for the drawing
  frames.push(performance.now() - start);
}
frames.sort((a, b) => a - b);
const spans = timeline.rows.reduce((sum, row) => sum + row.ends.length, 0);
document.documentElement.textContent = `${spans} spans; open ${opened.toFixed(0)} ms; ` +
  `${frames.length} frames, median ${frames[frames.length >> 1].toFixed(1)} ms, ` +
  `slowest ${frames.at(-1).toFixed(1)} ms`;
</script></body>"""


def write_trace(path: Path, launches: int) -> None:
    events = (
        {
            "ph": "X",
            "cat": "kernel",
            "name": f"k{i % 20}",
            "ts": 8 * i,
            "dur": 2 + i % 5,
            "args": {"device": 0, "stream": 7},
        }
        for i in range(launches)
    )
    path.write_text('{"traceEvents": [' + ",".join(map(json.dumps, events)) + "]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        trace, page = Path(folder, "trace.json"), Path(folder, "page.html")
        write_trace(trace, parser.parse_args().launches)
        text = subprocess.check_output([PROGRAM, "explain", trace, "--format=html"], encoding="utf-8")
        page.write_text(text.replace("</body>", PROBE), encoding="utf-8")
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += [
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1200,900",
            f"--user-data-dir={folder}/profile",
        ]
        shown = subprocess.check_output(
            ["chromium", *flags, "--dump-dom", page.as_uri()], stderr=subprocess.DEVNULL, text=True
        )
    print(f"{len(text) / 1e6:.1f} MB; {re.sub('<[^>]*>', '', shown).strip()}")


if __name__ == "__main__":
    main()
