"""The figures as a table for people."""

from .rounds import Figure
from .rows import Row

_LINE = "  {:<12}{:<16}{:>8}{:>7}{:>14}{:>11}  {}"


def _verdict(figure: Figure) -> str:
    if figure.must is None or figure.aim is None:
        return ""
    if figure.ratio < figure.must:
        return f"BELOW the required {figure.must:.2f}"
    if figure.ratio < figure.aim:
        return f"meets {figure.must:.2f}, short of the aim {figure.aim:.2f}"
    return f"meets the aim {figure.aim:.2f}"


def table(row: Row, figures: list[Figure]) -> str:
    lines = [
        f"{row.title}, against {row.against}",
        _LINE.format("page cache", "subject", "MiB/s", "ratio", "spread", "CPU s/GiB", ""),
    ]
    lines += [
        _LINE.format(
            figure.page_cache,
            figure.subject,
            f"{figure.mib_per_second:.0f}",
            f"{figure.ratio:.2f}",
            f"{min(figure.ratios):.2f} to {max(figure.ratios):.2f}",
            f"{figure.cpu_seconds_per_gib:.2f}",
            _verdict(figure),
        )
        for figure in figures
    ]
    return "\n".join(line.rstrip() for line in lines)
