"""Compares a small cache with a large one: costs in interleaved rounds, the start, and memory."""

import argparse
import dataclasses
import json
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .machine import MIB, Bench, BenchError, describe, drop_page_cache
from .scale_cache import BLUR_FILES, FILE_BYTES, SETTLE_SECONDS, Cache, Cost, timed
from .scale_daemon import peak_mib

MAX_GROWTH = 1.25
STARTS = 3
HITS = {"open": Cache.opens, "hit": Cache.hits}
CHANGES = {"miss": Cache.misses, "eviction": Cache.evictions}


@dataclass
class Findings:
    """Of one cache. A figure is the median of its samples."""

    cache: Cache
    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def note(self, name: str, sample: float) -> None:
        self.samples[name].append(sample)

    def note_cost(self, operation: str, cost: Cost) -> None:
        self.note(f"{operation}, wall us", cost.wall_us)
        self.note(f"{operation}, daemon CPU us", cost.daemon_cpu_us)

    def note_memory(self, stage: str) -> None:
        self.note(f"peak MiB, {stage}", peak_mib(self.cache.pids))


@dataclass(frozen=True)
class Figure:
    name: str
    small: float
    large: float
    ratios: list[float]  # Large over small, one for each round.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("with scale, which compares two sizes of cache").add_argument
    add(
        "--files",
        type=int,
        nargs=2,
        default=[100_000, 1_000_000],
        metavar=("SMALL", "LARGE"),
        help="in each cache, at 4 KiB and two inodes a file (default: 100000 1000000)",
    )
    add("--operations", type=int, default=10_000, help="in each round (default: %(default)s)")
    add(
        "--options",
        default="--read-only --revalidate never",
        help="of both mounts, as --options=TEXT (default: %(default)s)",
    )
    add("--keep", type=Path, metavar="FOLDER", help="keep the files there, and use them again")


def needed_mib(arguments: argparse.Namespace) -> int:
    return 0 if arguments.keep else int(sum(arguments.files) * 2 * FILE_BYTES // MIB)


def check_arguments(arguments: argparse.Namespace) -> None:
    if len(arguments.rows) > 1 or arguments.save or arguments.chart or arguments.markdown:
        raise BenchError("scale goes with no other row, and no other output than --json")
    if arguments.keep and arguments.keep.resolve().is_relative_to("/run"):
        raise BenchError("the benchmark hides /run from itself; give --keep a folder outside it")
    if not 1 <= arguments.operations <= min(arguments.files) - BLUR_FILES:
        raise BenchError(f"give --operations from 1 to {BLUR_FILES} fewer than the smaller --files")
    if arguments.files[0] >= arguments.files[1]:
        raise BenchError("give the smaller of --files first")


def _in_turn(pair: list[Findings], number: int) -> list[Findings]:
    return pair[::-1] if number % 2 else pair


def _measure_starts(pair: list[Findings], may_drop: bool) -> None:
    for number in range(STARTS):
        for findings in _in_turn(pair, number):
            cache = findings.cache
            cache.unmount()
            if may_drop:
                drop_page_cache()
            started = time.monotonic()
            cache.mount()
            cache.read_one()
            findings.note("mount to first read, ms", (time.monotonic() - started) * 1e3)
            findings.note("slowest stats meanwhile, ms", cache.await_load() * 1e3)
            findings.note("mount to all files known, ms", (time.monotonic() - started) * 1e3)
            findings.note_memory("mounted")


def _measure_hits(pair: list[Findings], rounds: int, count: int) -> None:
    with ExitStack() as stack:
        for findings in pair[::-1]:
            stack.enter_context(findings.cache.holding_cache_files())
        for findings in pair[::-1]:
            findings.cache.epoch()
            findings.note_memory("after an epoch")
        for number in range(rounds):
            for name, operation in HITS.items():
                for findings in _in_turn(pair, number):
                    findings.note_cost(name, operation(findings.cache, count))


def _measure_changes(pair: list[Findings], count: int) -> None:
    for findings in pair:
        findings.cache.prepare_round(count)
    settled = time.monotonic() + SETTLE_SECONDS
    for findings in pair:
        findings.cache.warm_catalog()
    time.sleep(max(settled - time.monotonic(), 0))
    for name, operation in CHANGES.items():
        for findings in pair:
            findings.note_cost(name, operation(findings.cache, count))
    for findings in pair:
        findings.note("stats, ms", timed(findings.cache.stats) * 1e3)


def _measure_restart(findings: Findings) -> None:
    cache = findings.cache
    findings.note("worker's kill to next read, ms", timed(cache.kill_worker) * 1e3)
    cache.await_load()
    cache.sync()
    findings.note_memory("next worker")


def _measure(pair: list[Findings], arguments: argparse.Namespace) -> None:
    for findings in pair:
        if findings.cache.fill():
            findings.note_memory("preload")
    _measure_starts(pair, not arguments.no_drop)
    with ExitStack() as stack:
        for findings in pair:
            findings.cache.warm_catalog()
            stack.enter_context(findings.cache.holding_files())
        _measure_hits(pair, arguments.rounds, arguments.operations)
        for number in range(arguments.rounds):
            _measure_changes(_in_turn(pair, number), arguments.operations)
        for findings in pair:
            findings.note_memory("after the rounds")
            _measure_restart(findings)
            catalog_bytes = findings.cache.catalog_bytes()
            findings.note("catalog bytes a file", catalog_bytes / findings.cache.file_count)


def _figures(small: Findings, large: Findings) -> list[Figure]:
    return [
        Figure(name, median(own), median(other), [b / a for a, b in zip(own, other)])
        for name, own in small.samples.items()
        if (other := large.samples.get(name))
    ]


def _table(file_counts: list[int], figures: list[Figure]) -> str:
    line = "{:<32}{:>10}{:>10}{:>7}{:>14}  {}"
    lines = [line.format("files", *file_counts, "ratio", "spread", "")]
    for figure in figures:
        cells = ["", "", ""]
        if figure.name.partition(",")[0] in HITS | CHANGES:
            ratio = median(figure.ratios)
            cells = [
                f"{ratio:.2f}",
                f"{min(figure.ratios):.2f} to {max(figure.ratios):.2f}",
                "" if ratio < MAX_GROWTH else f"NOT under the required {MAX_GROWTH}",
            ]
        lines.append(line.format(figure.name, f"{figure.small:.1f}", f"{figure.large:.1f}", *cells))
    return "\n".join(each.rstrip() for each in lines)


def show(bench: Bench, arguments: argparse.Namespace) -> int:
    home = (arguments.keep or bench.work).resolve()
    pair = [
        Findings(Cache(bench.build, home / str(count), count, arguments.options.split()))
        for count in arguments.files
    ]
    with ExitStack() as stack:
        for findings in pair:
            stack.callback(findings.cache.remove_extras)
            stack.callback(findings.cache.unmount)
        _measure(pair, arguments)
    figures = _figures(*pair)
    if arguments.json:
        listed = [dataclasses.asdict(figure) for figure in figures]
        summary = {"machine": describe(home), "files": arguments.files, "figures": listed}
        print(json.dumps(summary, indent=2))
    else:
        print(f"{describe(home)}; {arguments.options}; medians of {arguments.rounds} rounds")
        print(_table(arguments.files, figures))
    return 0
