"""Drawing the standings as a bar chart in SVG."""

import math
from html import escape

from benchmarks.standings import Standing

_LEFT, _PLOT, _RIGHT = 290, 380, 170
_TOP, _LINE, _BAR, _BOTTOM = 56, 22, 14, 46
_AHEAD, _BEHIND, _INK, _GRID = "#2b7bba", "#d9822b", "#24292f", "#d8dee4"


def chart_of(standings: list[Standing]) -> str:
    most = math.ceil(2 * max(max(each.high, each.goal) for each in standings)) / 2
    width, bottom = _LEFT + _PLOT + _RIGHT, _TOP + _LINE * len(standings)

    def x_of(ratio: float) -> float:
        return round(_LEFT + _PLOT * ratio / most, 1)

    parts = [
        f'<rect width="{width}" height="{bottom + _BOTTOM}" fill="#fff"/>',
        _text(12, 22, "Speed of mxcore over the fastest peer", 'font-size="15" font-weight="bold"'),
        _text(12, 40, standings[0].conditions),
        _text(12, bottom + 36, "Bars are medians of paired ratios, whiskers their quartiles, and dots the goals."),
    ]
    spacing = 0.5 * math.ceil(most / 5)
    for tick in sorted({1, *(spacing * number for number in range(int(most / spacing) + 1))}):
        parts.append(_line(x_of(tick), _TOP, x_of(tick), bottom, _INK if tick == 1 else _GRID))
        parts.append(_text(x_of(tick), bottom + 15, f"{tick:g}", 'text-anchor="middle"'))
    for number, each in enumerate(standings):
        middle = _TOP + _LINE * number + _LINE // 2
        size = f'width="{x_of(each.ratio) - _LEFT:.1f}" height="{_BAR}"'
        parts += [
            _text(_LEFT - 8, middle + 4, each.title, 'text-anchor="end"'),
            f'<rect x="{_LEFT}" y="{middle - _BAR // 2}" {size} fill="{_AHEAD if each.ratio >= 1 else _BEHIND}"/>',
            _line(x_of(each.low), middle, x_of(each.high), middle, _INK),
            f'<circle cx="{x_of(each.goal)}" cy="{middle}" r="3" fill="#fff" stroke="{_INK}"/>',
            _text(_LEFT + _PLOT + 10, middle + 4, f"{each.ratio:.2f}, {each.peer}"),
        ]
    frame = f'width="{width}" height="{bottom + _BOTTOM}" font-family="sans-serif" font-size="12" fill="{_INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}"/>'
