"""What the benchmark's table and chart make of its measurements."""

import os
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from benchmarks.chart import chart_of
from benchmarks.contest import Entry
from benchmarks.rows import ROWS
from benchmarks.standings import load_standings, save_standing, standing_of, table_of, write_table
from tools.cache import CHECKOUT


@pytest.fixture
def standing():
    entries = [
        Entry("mxcore", is_ours=True, seconds=[1, 4, 2], peak_bytes=100e6),
        Entry("ONNX Runtime", "slow", version="1", seconds=[9], peak_bytes=150e6),
        Entry("ONNX Runtime", "fast", version="1", seconds=[3, 9, 5], peak_bytes=200e6),
        Entry("ncnn", version="2", seconds=[3, 4, 2.4], peak_bytes=50e6),
    ]
    return standing_of(ROWS["resnet50-inference"], entries, threads=2)


def test_the_ratio_is_paired_and_over_the_fastest_peer(standing):
    # The rounds give 3, 1 and 1.2, which misses the goal. The medians' own ratio, 1.5, would not.
    cells = [cell.strip() for cell in table_of([standing]).splitlines()[-1].split("|")]
    assert cells[2:-1] == ["ncnn 2", "3.00 s", "2.00 s", "**1.20** (1.10 to 2.10)", "1.3", "100; ONNX Runtime 150"]


def test_rows_join_only_if_their_conditions_are_the_same(standing, tmp_path):
    save_standing(replace(standing, conditions="another processor"), tmp_path, "old")
    os.utime(tmp_path / "old.json", (0, 0))
    save_standing(standing, tmp_path, "new")
    assert load_standings(tmp_path, ["old", "new", "absent"]) == [standing]


def test_the_page_takes_a_table_and_the_chart_is_well_formed(standing, tmp_path):
    page = tmp_path / "performance.md"
    page.write_text((CHECKOUT / "docs/performance.md").read_text())
    for title in ("first <&>", "second"):
        write_table([replace(standing, title=title)], page)
        assert title in ElementTree.fromstring(chart_of([replace(standing, title=title)])).itertext()
    assert "first <&>" not in page.read_text()
    assert "| second |" in page.read_text()
    assert "## Accuracy" in page.read_text()
