"""Measures a row in interleaved rounds, and sums up each subject against its partner."""

import shutil
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Optional

from .machine import GIB, MIB, Bench, cpu_seconds, drop_page_cache
from .rows import Row
from .subjects import SUBJECTS

# One pass over data in RAM is too short to time.
PASSES = {"dropped": 1, "warm": 4}


@dataclass(frozen=True)
class Sample:
    mib_per_second: float
    cpu_seconds_per_gib: float


@dataclass(frozen=True)
class Figure:
    row: str
    page_cache: str
    subject: str
    against: str
    mib_per_second: float
    cpu_seconds_per_gib: float
    ratio: float
    ratios: list[float]  # One for each round.
    must: Optional[float]
    aim: Optional[float]


def _sample(bench: Bench, row: Row, folder: Path, page_cache: str) -> Sample:
    if page_cache == "dropped":
        drop_page_cache()
    else:
        row.work(bench, folder, PASSES[page_cache])
    cpu_before = cpu_seconds()
    transfer = row.work(bench, folder, PASSES[page_cache])
    cpu = cpu_seconds() - cpu_before
    return Sample(transfer.size_bytes / MIB / transfer.seconds, cpu / (transfer.size_bytes / GIB))


def _figure(row: Row, page_cache: str, subject: str, samples: dict[str, list[Sample]]) -> Figure:
    own = samples[subject]
    ratios = [a.mib_per_second / b.mib_per_second for a, b in zip(own, samples[row.against])]
    must, aim = row.targets.get(subject, (None, None))
    return Figure(
        row.name,
        page_cache,
        subject,
        row.against,
        median(sample.mib_per_second for sample in own),
        median(sample.cpu_seconds_per_gib for sample in own),
        median(ratios),
        ratios,
        must,
        aim,
    )


def _rounds(
    bench: Bench, row: Row, subjects: list[str], page_cache: str, count: int, kept: dict[str, Path]
) -> dict[str, list[Sample]]:
    samples = defaultdict(list)
    for number in range(count):
        # Each round starts with the next subject, so that none always follows the same other.
        first = number % len(subjects)
        for subject in subjects[first:] + subjects[:first]:
            with ExitStack() as stack:
                folder = kept.get(subject) or stack.enter_context(SUBJECTS[subject](bench, False))
                samples[subject].append(_sample(bench, row, folder, page_cache))
    return samples


def measure(
    bench: Bench, row: Row, subjects: list[str], page_caches: list[str], round_count: int
) -> list[Figure]:
    subjects = list(dict.fromkeys([row.against, *subjects]))
    figures = []
    with ExitStack() as stack:
        bench.source.mkdir()
        stack.callback(shutil.rmtree, bench.source)
        row.generate(bench)
        kept = {}
        if row.cached:
            kept = {name: stack.enter_context(SUBJECTS[name](bench, True)) for name in subjects}
        for page_cache in page_caches if row.cached else ["dropped"]:
            samples = _rounds(bench, row, subjects, page_cache, round_count, kept)
            figures += [_figure(row, page_cache, subject, samples) for subject in subjects]
    return figures
