"""Measures rows in interleaved rounds, and sums up each subject against its partner.

A warm row's runs are bounded by time, so a slow subject does the first part of the same work. With
the page cache dropped, a run is one pass, cut short after twice --seconds. With it warm, a run
repeats the pass for --seconds.

In a cold row every cache does all of the work, since what it spends at first may pay off later.
rclone takes part in the first three rounds only. The bare source, where it is not what the others
are measured against, is cut short after four times --seconds.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Optional, TypeVar

from .machine import GIB, MIB, Bench, cpu_seconds, drop_page_cache
from .rows import Row
from .slow_source import Site
from .subjects import EMBERFS_SUBJECTS, SUBJECTS, bring_into_ram, new_site
from .work import Limit, Transfer

PAGE_CACHES = ("dropped", "warm")
MANY_PASSES = 10_000
MOST_COLD_ROUNDS = {"rclone": 3}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    transfer: Transfer
    cpu_seconds: float

    @property
    def speed(self) -> float:
        return (self.transfer.files or self.transfer.size_bytes / MIB) / self.transfer.seconds

    @property
    def cpu_seconds_per_gib(self) -> float:
        timed = max(self.cpu_seconds - self.transfer.untimed_cpu_seconds, 0)
        return timed / (self.transfer.size_bytes / GIB)


@dataclass(frozen=True)
class Figure:
    row: str
    page_cache: str  # "empty" in a cold row, whose mounts are new.
    subject: str
    against: str
    mib_per_second: Optional[float]
    files_per_second: Optional[float]  # Instead, where no data moves.
    cpu_seconds_per_gib: Optional[float]
    ratio: float
    ratios: list[float]  # One for each round.
    must: Optional[float]
    aim: Optional[float]
    # The median ratio to each rival in the same round: rclone, and in a warm row the source.
    versus: dict[str, float]


def interleave(
    subjects: list[str], count: int, take: Callable[[str], Result], most: Mapping[str, int] = {}
) -> dict[str, list[Result]]:
    results = defaultdict(list)
    for number in range(count):
        # Each round starts with the next subject, so that none always runs first.
        first = number % len(subjects)
        for subject in subjects[first:] + subjects[:first]:
            if number < most.get(subject, count):
                results[subject].append(take(subject))
    return results


def _figures(row: Row, page_cache: str, samples: dict[str, list[Sample]]) -> Iterator[Figure]:
    def ratios(subject: str, other: str) -> list[float]:
        return [a.speed / b.speed for a, b in zip(samples[subject], samples[other])]

    rivals = [name for name in ("rclone", "source") if name in samples and name != row.against]
    for subject, own in samples.items():
        must, aim = row.targets.get(subject, (None, None))
        speed = median(sample.speed for sample in own)
        moves_data = not own[0].transfer.files
        yield Figure(
            row.name,
            page_cache,
            subject,
            row.against,
            speed if moves_data else None,
            None if moves_data else speed,
            median(sample.cpu_seconds_per_gib for sample in own) if moves_data else None,
            median(ratios(subject, row.against)),
            ratios(subject, row.against),
            must,
            aim,
            {name: median(ratios(subject, name)) for name in rivals if subject in EMBERFS_SUBJECTS},
        )


def _chosen(row: Row, subjects: list[str]) -> list[str]:
    return [name for name in row.subjects if name in subjects or name == row.against]


def _warm_sample(
    bench: Bench, row: Row, page_cache: str, places: dict[str, tuple[Site, Path]], subject: str
) -> Sample:
    site, folder = places[subject]
    if page_cache == "dropped":
        drop_page_cache()
        limit = Limit(1, 2 * bench.run_seconds)
    else:
        # Before every run, since some machines reclaim pages that have been idle for a moment.
        bring_into_ram(bench, subject, site, folder)
        limit = Limit(MANY_PASSES, bench.run_seconds)
    before = cpu_seconds()
    transfer = row.work(bench, folder, limit)
    return Sample(transfer, cpu_seconds() - before)


def measure_warm(
    bench: Bench, rows: list[Row], subjects: list[str], page_caches: list[str], round_count: int
) -> list[Figure]:
    """The rows share their dataset and their subjects, so the caches are filled once."""
    subjects = _chosen(rows[0], subjects)
    figures: list[Figure] = []
    with ExitStack() as stack:
        places = {}
        for name in subjects:
            site = stack.enter_context(new_site(bench))
            places[name] = site, stack.enter_context(SUBJECTS[name](bench, site, True))
        # Loads the job's own program.
        rows[0].work(bench, places[rows[0].against][1], Limit(1, 0))
        for page_cache in page_caches:
            # How pages came into RAM decides their size, so all subjects get theirs alike.
            if bench.may_drop:
                drop_page_cache()
            for row in rows:
                take = partial(_warm_sample, bench, row, page_cache, places)
                figures += _figures(row, page_cache, interleave(subjects, round_count, take))
    return figures


def _cold_sample(bench: Bench, row: Row, subject: str) -> Sample:
    """The CPU time runs to the end of the unmount, so it includes what was left to do behind."""
    work = row.reference if row.reference and subject == row.against else row.work
    is_whole = subject != "source" or subject == row.against
    with new_site(bench, row.read_ahead_kib) as site:
        with SUBJECTS[subject](bench, site, False) as folder:
            if bench.may_drop:
                os.sync()
            before = cpu_seconds()
            transfer = work(bench, folder, Limit() if is_whole else Limit(1, 4 * bench.run_seconds))
        return Sample(transfer, cpu_seconds() - before)


def measure_cold(bench: Bench, row: Row, subjects: list[str], round_count: int) -> list[Figure]:
    take = partial(_cold_sample, bench, row)
    samples = interleave(_chosen(row, subjects), round_count, take, MOST_COLD_ROUNDS)
    return list(_figures(row, "empty", samples))
