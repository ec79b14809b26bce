"""The figures as tables for people, plain or in Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Optional

from .machine import MIB
from .memory import Copies
from .results import Results
from .rounds import Figure
from .rows import ROWS, Row
from .training import SOURCE_BYTES_PER_SECOND, Fed


@dataclass(frozen=True)
class Table:
    title: str
    alignments: str  # "<" or ">" for each column.
    lines: list[list[str]]  # The first holds the headings.

    def plain(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.lines)]
        formats = [f"{side}{width}" for side, width in zip(self.alignments, widths)]
        lines = ["  " + "  ".join(map(format, line, formats)).rstrip() for line in self.lines]
        return "\n".join([self.title, *lines])

    def markdown(self) -> str:
        rule = ["---:" if side == ">" else "---" for side in self.alignments]
        lines = [f"| {' | '.join(line)} |" for line in (self.lines[0], rule, *self.lines[1:])]
        return "\n".join([f"### {self.title}", "", *lines])


def _number(value: Optional[float]) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if 0 < value < 0.01 else f"{value:.2f}"


def _verdict(ratio: Optional[float], must: Optional[float], aim: Optional[float]) -> str:
    if must is None or ratio is None:
        return ""
    if ratio < must:
        return f"BELOW the required {must:.2f}"
    if aim is None:
        return f"meets {must:.2f}"
    if ratio < aim:
        return f"meets {must:.2f}, short of the aim {aim:.2f}"
    return f"meets the aim {aim:.2f}"


def _versus(figure: Figure, rival: str) -> str:
    if rival not in figure.versus:
        return ""
    return f"{'yes' if figure.versus[rival] > 1 else 'NO'}, {figure.versus[rival]:.2f}x"


def _speeds(row: Row, figures: list[Figure]) -> Table:
    rivals = list(dict.fromkeys(name for figure in figures for name in figure.versus))
    unit = "files/s" if figures[0].files_per_second else "MiB/s"
    headings = ["page cache", "subject", unit, "ratio", "spread", "CPU s/GiB"]
    lines = [
        [
            figure.page_cache,
            figure.subject,
            f"{figure.files_per_second or figure.mib_per_second:.0f}",
            _number(figure.ratio),
            f"{_number(min(figure.ratios))} to {_number(max(figure.ratios))}",
            _number(figure.cpu_seconds_per_gib),
            *(_versus(figure, name) for name in rivals),
            _verdict(figure.ratio, figure.must, figure.aim),
        ]
        for figure in figures
    ]
    return Table(
        f"{row.title}, against {row.against}",
        "<<>>>>" + "<" * (len(rivals) + 1),
        [[*headings, *(f"beats {name}" for name in rivals), "target"], *lines],
    )


def _memory(measured: list[Copies]) -> Table:
    lines = [[each.subject, f"{each.copies:.2f}"] for each in measured]
    return Table("Copies in RAM after reading a warm file", "<>", [["subject", "copies"], *lines])


def _training(measured: list[Fed]) -> Table:
    lines = [
        [
            each.subject,
            str(each.accelerators),
            f"{min(each.counts)} to {max(each.counts)}",
            _number(each.ratio),
            _verdict(each.ratio, each.must, None),
        ]
        for each in measured
    ]
    return Table(
        "Emulation of ResNet-50 training, with O_DIRECT and the source throttled to "
        f"{SOURCE_BYTES_PER_SECOND // 10**6} MB/s",
        "<>>><",
        [["subject", "accelerators 90% busy", "spread", "ratio", "target"], *lines],
    )


def heading(results: Results) -> str:
    size = f"--size-mib {results.dataset_bytes // MIB}"
    summary = f"{results.machine}; {size}; medians of {results.rounds} rounds"
    return "\n".join([summary, *(f"Left out: {reason}" for reason in results.left_out)])


def tables(results: Results) -> Iterator[Table]:
    """In the order of measuring."""
    for row in ROWS:
        if figures := [figure for figure in results.figures if figure.row == row.name]:
            yield _speeds(row, figures)
    if results.memory:
        yield _memory(results.memory)
    if results.training:
        yield _training(results.training)
