"""The warm rows as an SVG of horizontal bars. It paints its own background, so it reads the same on
a light page as on a dark one."""

import math
from collections.abc import Iterator
from html import escape

from .machine import BenchError
from .results import Results
from .rows import ROWS

SERIES = {
    "emberfs": ("emberfs", "#d9480f"),
    "no-passthrough": ("emberfs without passthrough", "#f5b07a"),
    "rclone": ("rclone mount", "#4c78a8"),
    "source": ("source, 1 ms away", "#a5adb6"),
}
INK, FAINT_INK, RULE = "#1f2328", "#59636e", "#d1d9e0"
WIDTH, MARGIN = 800, 24
LEFT, RIGHT, TOP = 260, 740, 128
BAR, BAR_PITCH, GROUP_GAP = 11, 14, 16


def _text(x: float, y: float, words: str, size: int, colour: str = INK, more: str = "") -> str:
    style = f'font-size="{size}" fill="{colour}" {more}'.rstrip()
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{BAR}" rx="2" fill="{colour}"/>'


def _legend(subjects: list[str]) -> Iterator[str]:
    x = float(MARGIN)
    for subject in subjects:
        label, colour = SERIES[subject]
        yield _bar(x, 76, BAR, colour)
        yield _text(x + BAR + 6, 86, label, 13)
        x += 44 + 6.8 * len(label)


def draw(results: Results) -> str:
    warm = [each for each in results.figures if each.against == "native" and each.subject in SERIES]
    if not warm:
        raise BenchError("the chart shows the warm rows, and none was measured; add one")
    page_cache = "dropped" if any(each.page_cache == "dropped" for each in warm) else "warm"
    ratios = {
        (each.row, each.subject): each.ratio for each in warm if each.page_cache == page_cache
    }
    rows = [row for row in ROWS if any(name == row.name for name, _ in ratios)]
    subjects = [subject for subject in SERIES if any(name == subject for _, name in ratios)]
    scale = (RIGHT - LEFT) / max(1, math.ceil(max(ratios.values()) * 10) / 10)
    group = len(subjects) * BAR_PITCH + GROUP_GAP
    bottom = TOP + len(rows) * group - GROUP_GAP + 4
    height = bottom + MARGIN

    title = "Reading cached data, as a share of the local disk's speed"
    method = (
        f"Page cache {page_cache}; medians of {results.rounds} paired rounds; {results.machine}"
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="Helvetica, Arial, sans-serif">',
        f"<title>{title}</title>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8" fill="#fff" '
        f'stroke="{RULE}"/>',
        _text(MARGIN, 38, title, 18, more='font-weight="bold"'),
        _text(MARGIN, 59, method, 12, FAINT_INK),
        *_legend(subjects),
        f'<path d="M{LEFT} {TOP - 6}V{bottom}" stroke="{RULE}"/>',
        f'<path d="M{LEFT + scale:.1f} {TOP - 6}V{bottom}" stroke="{FAINT_INK}" '
        'stroke-dasharray="3 3"/>',
        _text(LEFT + scale, TOP - 12, "local disk", 12, FAINT_INK, 'text-anchor="middle"'),
    ]
    for number, row in enumerate(rows):
        top = TOP + number * group
        middle = top + (group - GROUP_GAP) / 2 + 3
        parts.append(_text(LEFT - 12, middle, row.title, 13, more='text-anchor="end"'))
        for place, subject in enumerate(subjects):
            if (ratio := ratios.get((row.name, subject))) is None:
                continue
            y, end = top + place * BAR_PITCH, LEFT + max(ratio * scale, 1)
            parts += [
                _bar(LEFT, y, end - LEFT, SERIES[subject][1]),
                # Keeps the dashed line out of the number.
                _bar(end + 2, y, 34, "#fff"),
                _text(end + 5, y + 10, f"{ratio:.2f}" if ratio >= 0.005 else "< 0.01", 11),
            ]
    return "\n".join([*parts, "</svg>\n"])
