"""Which jobs run together, and what must hold when they have ended."""

import contextlib
import random
import time

from harness import KIB, MIB, Crowd
from harness.locking import KINDS

from . import jobs

DATASET_FILES = 24


class Load:
    """Furnishes the source with twice as much data as the cache holds. It uses only the folders
    `dataset` and `work`, and its use of the disk is bounded however long it runs."""

    def __init__(self, source, cache_bytes=12 * MIB, readers=3, seed=1):
        step_bytes = 4 * cache_bytes // DATASET_FILES**2
        self.sizes = {f"dataset/{n % 3}/{n}": n * step_bytes + n for n in range(DATASET_FILES)}
        self.mount_options = ("--size", f"{cache_bytes // KIB}K")
        self._source = source
        self._seed = seed
        self._jobs = [
            *[jobs.read] * readers,
            *(jobs.hold, jobs.rewrite, jobs.patch, jobs.append, jobs.rename),
            *[jobs.count_under_locks] * 2,
        ]
        for name, size in self.sizes.items():
            source.write(name, size)
        (source.backing / "work").mkdir()
        for kind in KINDS:
            (source.backing / "work" / kind).write_bytes(bytes(jobs.COUNTER.size))

    @contextlib.contextmanager
    def running(self, mounted, pause_seconds=0):
        """Gives a Crowd with a process for each job. Enter it once. Whatever a job finds wrong is
        raised by the crowd's advance(), or at the end."""
        rounds = [
            job(jobs.Place(mounted, self._source.backing, self.sizes, self._chance(index)))
            for index, job in enumerate(self._jobs)
        ]

        def step(index, _):
            next(rounds[index])
            time.sleep(pause_seconds)

        with Crowd(len(rounds), step) as crowd:
            yield crowd
        for kind in KINDS:
            total, *shares = jobs.COUNTER.unpack(
                (self._source.backing / "work" / kind).read_bytes()
            )
            assert total == sum(shares), f"{kind} counted {total} for {shares}"

    def _chance(self, index):
        return random.Random(f"{self._seed} {index}")
