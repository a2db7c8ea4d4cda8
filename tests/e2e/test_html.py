"""The HTML reports, in a real browser."""

import re

import pytest
from browser import evaluate, needs_chromium
from harness import run
from jobs import offline_jobs
from profile_writers import Trace

pytestmark = needs_chromium

HOSTILE = "</script><img src=x onerror=errors.push(1)>|\x1b[31m<!--"


def page_of(command, *arguments):
    return run(command, "--format=html", *arguments, status=(0, 1)).stdout


@pytest.mark.parametrize(
    ("name", "pictures"),
    [
        ("port", [".pair .added"]),
        ("inspect", [".treemap .tile"]),
        ("explain", [".timeline canvas", ".roofline circle", ".bars i", ".heatmap i"]),
        ("compare", [".bars i"]),
        ("latency", [".histogram i"]),
        ("check", [".finding .timeline canvas"]),
    ],
)
def test_each_page_draws_its_pictures_and_needs_nothing_else(tmp_path, name, pictures):
    page = page_of(*offline_jobs(tmp_path)[name])
    assert not re.search(r"""(src|href)=["'](?!#)|url\(|@import""", page)
    fits = "document.documentElement.scrollWidth <= innerWidth"
    script = f"return [{pictures}.filter((query) => !$(query)), {fits}]"
    assert evaluate(page, script, tmp_path) == [[], True]


def test_tables_sort_and_filter_and_names_stay_text(tmp_path):
    trace = Trace().kernels(HOSTILE, [5]).kernels("slow", [1200]).kernels("middling", [90])
    for index in range(150):
        trace.kernels(f"filler_{index}", [7])
    script = """
        const table = $("figure.table"), top = () => table.querySelector("td.name").textContent;
        const mean = [...table.querySelectorAll("th")].find((header) => header.textContent === "mean");
        const seen = [];
        mean.click(); seen.push(top());
        mean.click(); seen.push(top());
        const filter = table.querySelector("input");
        filter.value = "FILLER_149"; filter.oninput();
        seen.push(top(), table.querySelectorAll("tbody tr").length, $$("img").length);
        const paper = () => getComputedStyle(document.body).backgroundColor, light = paper();
        $("#theme").click();
        return [...seen, paper() !== light];"""
    assert evaluate(page_of("explain", trace.save(tmp_path / "t.json")), script, tmp_path) == [
        "slow",
        HOSTILE.replace("\x1b", "\\x1b"),
        "filler_149",
        1,
        0,
        True,
    ]


def test_a_timeline_zooms_and_a_frame_costs_pixels_not_launches(tmp_path):
    trace = Trace().kernels("tick", [3] * 30_000).save(tmp_path / "t.json")
    script = """
        const timeline = $("figure.timeline").timeline, whole = timeline.length;
        let rectangles = 0;
        CanvasRenderingContext2D.prototype.fillRect = () => rectangles++;
        timeline.draw();
        const perRow = rectangles / timeline.rows.length;
        timeline.canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -1000, clientX: 600 }));
        return [perRow, whole / timeline.length, Math.max(...timeline.rows.map((row) => row.ends.length))];"""
    rectangles, zoom, launches = evaluate(page_of("explain", trace), script, tmp_path)
    assert 0 < rectangles <= 1200 and zoom > 10 and launches == 30_000
