"""An emulation of a training job, in the shape of MLPerf Storage's ResNet-50. It is not MLPerf.

Each accelerator consumes 205 MB/s, in batches of 44 MiB, and its compute is a sleep. Four threads
for each read 143 MB record files from start to end, in random order, and keep up to two batches
ready. A step begins when every accelerator has its batch, so all are equally busy. The wait for the
first batch is not counted. The result is the most accelerators that are busy 90% of the time.

The files are opened with O_DIRECT and read 1 MiB at a time, so no page cache on this machine serves
them although they would fit in RAM. A virtual disk's host may still have a cache of its own.
"""

import mmap
import os
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median, median_low
from typing import Optional

from .machine import MIB, Bench, files_in
from .rounds import interleave
from .subjects import SUBJECTS, new_site

ACCELERATOR_BYTES_PER_SECOND = 205_000_000
SOURCE_BYTES_PER_SECOND = 500_000_000
BATCH_MIB = 44
STEP_SECONDS = BATCH_MIB * MIB / ACCELERATOR_BYTES_PER_SECOND
READERS = 4
BATCHES_AHEAD = 2
BUSY_SHARE = 0.9
MOST_ACCELERATORS = 64
MUST = 0.9


@dataclass(frozen=True)
class Fed:
    subject: str
    accelerators: int
    counts: list[int]  # One for each round.
    ratio: Optional[float]  # To native's number, unless that was 0.
    must: Optional[float]


class _Accelerator:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._room_bytes = BATCHES_AHEAD * BATCH_MIB * MIB
        self._ready_bytes = 0
        self._stopped = False

    def _claim_room(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._room_bytes >= MIB or self._stopped)
            self._room_bytes -= MIB
            return not self._stopped

    def _deliver(self, size_bytes: int) -> None:
        with self._changed:
            self._room_bytes += MIB - size_bytes
            self._ready_bytes += size_bytes
            if self._ready_bytes >= BATCH_MIB * MIB:
                self._changed.notify_all()

    def read(self, paths: list[Path], seed: int) -> None:
        order = random.Random(seed)
        buffer = mmap.mmap(-1, MIB)
        try:
            while True:
                fd = os.open(order.choice(paths), os.O_RDONLY | os.O_DIRECT)
                with open(fd, "rb", buffering=0):
                    size_bytes = MIB
                    while size_bytes == MIB:
                        if not self._claim_room():
                            return
                        size_bytes = os.readv(fd, [buffer])
                        self._deliver(size_bytes)
        finally:
            self.stop()

    def take_batch(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._ready_bytes >= BATCH_MIB * MIB or self._stopped)
            self._ready_bytes -= BATCH_MIB * MIB
            self._room_bytes += BATCH_MIB * MIB
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()


def _busy_share(paths: list[Path], steps: int, count: int) -> float:
    accelerators = [_Accelerator() for _ in range(count)]
    starts = []
    with ThreadPoolExecutor(count * READERS) as pool:
        readers = [
            pool.submit(accelerator.read, paths, seed)
            for seed, accelerator in enumerate(accelerators * READERS)
        ]
        try:
            for step in range(steps + 1):
                for accelerator in accelerators:
                    accelerator.take_batch()
                starts.append(time.perf_counter())
                if step < steps:
                    time.sleep(STEP_SECONDS)
        finally:
            for accelerator in accelerators:
                accelerator.stop()
    for reader in readers:
        reader.result()
    return steps * STEP_SECONDS / (starts[-1] - starts[0])


def most_fed(busy_share: Callable[[int], float], guess: int) -> int:
    """Tries numbers of accelerators until one is fed and the next is not."""
    fed, starved = 0, MOST_ACCELERATORS + 1
    count, stride = guess, 1
    while starved - fed > 1:
        count = min(max(count, fed + 1), starved - 1)
        busy = busy_share(count)
        if busy >= BUSY_SHARE:
            fed, count, stride = count, count + stride, 2 * stride
        else:
            starved, count, stride = count, int(count * busy / BUSY_SHARE), 1
    return fed


def measure(bench: Bench, subjects: list[str], round_count: int) -> list[Fed]:
    subjects = ["native", *(name for name in ("emberfs", "source") if name in subjects)]
    steps = max(round(6 * bench.run_seconds / STEP_SECONDS), 1)
    paths: dict[str, list[Path]] = {}
    guesses = {"source": 2}

    def take(subject: str) -> int:
        guess = guesses.get(subject, guesses.get("native", 8))
        guesses[subject] = most_fed(partial(_busy_share, paths[subject], steps), guess)
        return guesses[subject]

    with ExitStack() as stack:
        for name in subjects:
            site = stack.enter_context(new_site(bench))
            paths[name] = files_in(stack.enter_context(SUBJECTS[name](bench, site, True)))
            site.throttle(SOURCE_BYTES_PER_SECOND)
        if bench.may_drop:
            os.sync()
        counts = interleave(subjects, round_count, take)
    return [
        Fed(
            name,
            median_low(own),
            own,
            median(a / b for a, b in zip(own, counts["native"])) if all(counts["native"]) else None,
            MUST if name == "emberfs" else None,
        )
        for name, own in counts.items()
    ]
