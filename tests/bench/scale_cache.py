"""One cache of very many small files, and the things that can be timed on it.

The files lie under a rule whose quota they fill exactly. So a rival file under that rule evicts a
known number of them, the least recently read first, and files outside the rule find room.
"""

import json
import os
import random
import shutil
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from .machine import COMMAND_TIMEOUT_S, KIB, MIB, BenchError, run
from .scale_daemon import cpu_seconds, daemon_pids
from .scale_holders import holding

FILE_BYTES = 4 * KIB
FOLDER_FILES = 1000
EPOCH_THREADS = 8
SETTLE_SECONDS = 2.1  # emberfs keeps no file that is younger than two seconds.
PATIENCE_SECONDS = 600
# Threads blur the order of reads, and with it which files were evicted.
BLUR_FILES = 64 * EPOCH_THREADS


@dataclass(frozen=True)
class Cost:
    """Of one operation."""

    wall_us: float
    daemon_cpu_us: float


def _name(tree: str, number: int) -> str:
    return f"{tree}/{number // FOLDER_FILES:05}/sample_{number:09}.JPEG"


def _make_file(path: Union[str, Path], size_bytes: int) -> None:
    """A hole, which costs the source nothing and the cache as much as any data."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    if os.fstat(fd).st_size != size_bytes:
        os.ftruncate(fd, size_bytes)
    os.close(fd)


class Cache:
    def __init__(self, build: Path, folder: Path, file_count: int, options: list[str]) -> None:
        self.file_count = file_count
        self._build = build
        self._folder = folder
        self._source = folder / "source"
        self._mount = folder / "mount"
        self._options = options
        self._random = random.Random(file_count)
        self._by_last_read: deque[int] = deque()
        self._tag = f"{time.time_ns():x}"  # A kept cache remembers the names of earlier runs.
        self._extra_trees: list[str] = []

    def _emberfs(self, *arguments: Union[str, Path]) -> str:
        return run(self._build / "tools/emberfs", *arguments)

    def stats(self) -> Any:
        return json.loads(self._emberfs("stats", self._mount, "--json"))

    @property
    def pids(self) -> set[int]:
        return daemon_pids(self._mount)

    def mount(self) -> None:
        cache = self._folder / "cache"
        self._emberfs("mount", self._source, self._mount, "--cache", cache, *self._options)

    def unmount(self) -> None:
        if self.pids:
            self._emberfs("unmount", self._mount)

    def kill_worker(self) -> None:
        """Returns once the next one has opened a file."""
        os.kill(self.stats()["worker_pid"], signal.SIGKILL)
        self.read_one()

    def catalog_bytes(self) -> int:
        return (self._folder / "cache/catalog.db").stat().st_size

    def _make_tree(self, tree: str, count: int) -> None:
        for number in range(count):
            path = f"{self._source}/{_name(tree, number)}"
            if number % FOLDER_FILES == 0:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            _make_file(path, FILE_BYTES)

    def _once(self, stage: str, work: Callable[[], object]) -> bool:
        done = self._folder / f"{stage}.done"
        if done.exists():
            return False
        work()
        done.touch()
        return True

    def fill(self) -> bool:
        """Goes on where an earlier run stopped. Returns whether it preloaded. Leaves it mounted."""
        quota = f"{self.file_count * FILE_BYTES // KIB}K"
        rule = ["add", "path={/data/** /rival*/**}", "cache", "--quota", quota]
        self._mount.mkdir(parents=True, exist_ok=True)
        if self._once("source", lambda: self._make_tree("data", self.file_count)):
            time.sleep(SETTLE_SECONDS)
        self.mount()
        self._once("rule", lambda: self._emberfs("policy", *rule, self._mount))
        return self._once("preload", lambda: self._emberfs("preload", self._mount / "data"))

    def _new_tree(self, stem: str, count: int) -> str:
        tree = f"{stem}-{self._tag}-{len(self._extra_trees)}"
        self._extra_trees.append(tree)
        (self._source / tree).mkdir()
        self._make_tree(tree, count)
        return tree

    def remove_extras(self) -> None:
        while self._extra_trees:
            shutil.rmtree(self._source / self._extra_trees.pop())

    def _read(self, tree: str, numbers: Iterable[int], threads: int = 1) -> float:
        paths = [f"{self._mount}/{_name(tree, number)}\0" for number in numbers]
        limits = str(threads), "1", str(COMMAND_TIMEOUT_S * 1000)
        reader = self._build / "tests/bench/read-files"
        size_bytes, nanoseconds = run(reader, *limits, text_in="".join(paths)).split()
        if int(size_bytes) != len(paths) * FILE_BYTES:
            raise BenchError(f"{self._mount} gave {size_bytes} bytes for {len(paths)} files")
        return int(nanoseconds) / 1e9

    def _take_oldest(self, count: int) -> list[int]:
        numbers = [self._by_last_read.popleft() for _ in range(min(count, self.file_count))]
        self._by_last_read += numbers
        return numbers

    def read_one(self) -> None:
        (self._mount / _name("data", self.file_count // 2)).read_bytes()

    def sync(self) -> None:
        """Returns once all that was read is on the disk, and all that was evicted is gone."""
        self._emberfs("preload", self._mount / _name("data", self._by_last_read[-1]))

    def await_load(self) -> float:
        """Until every file is known again. Returns the longest that `stats` took meanwhile."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        slowest, known = 0.0, -1
        while (started := time.monotonic()) < deadline:
            before, known = known, self.stats()["cached_files"]
            slowest = max(slowest, time.monotonic() - started)
            if known >= self.file_count or known == before > self.file_count // 2:
                return slowest
            time.sleep(0.25)
        raise BenchError(f"the cache in {self._folder} has only {known} files; remove the folder")

    def holding_files(self) -> AbstractContextManager[None]:
        return holding([f"{self._mount}/{_name('data', each)}" for each in range(self.file_count)])

    def holding_cache_files(self) -> AbstractContextManager[None]:
        """Their space is not freed meanwhile, so evict nothing."""
        folders = (self._folder / "cache/emberfs-data").iterdir()
        return holding([f"{each}/{name}" for each in folders for name in sorted(os.listdir(each))])

    def warm_catalog(self) -> None:
        with open(self._folder / "cache/catalog.db", "rb") as catalog:
            while catalog.read(MIB):
                pass

    def epoch(self) -> None:
        """Reads every file in a random order, then a few more than fit, which begins a history."""
        excess = self.file_count // 50
        tree = self._new_tree("rival", excess)
        time.sleep(SETTLE_SECONDS)
        self._by_last_read = deque(self._random.sample(range(self.file_count), self.file_count))
        self._read("data", self._by_last_read, EPOCH_THREADS)
        self.sync()
        self._read(tree, range(excess), EPOCH_THREADS)

    def _cost(self, count: int, figure: str, step: int, work: Callable[[], float]) -> Cost:
        """work() returns its seconds. Each of its operations must raise the figure by the step."""
        os.sync()
        before = self.stats()[figure]
        cpu_before = cpu_seconds(self.pids)
        seconds = work()
        cpu = cpu_seconds(self.pids) - cpu_before
        counted = (self.stats()[figure] - before) // step
        if not 0.99 * count <= counted <= 1.01 * count:
            raise BenchError(f"{figure} shows {counted} operations, not {count}; is the disk full?")
        return Cost(seconds / counted * 1e6, cpu / counted * 1e6)

    def opens(self, count: int) -> Cost:
        """Opens and closes the files that were read longest ago. Their data may have left RAM."""
        paths = [f"{self._mount}/{_name('data', number)}" for number in self._take_oldest(count)]

        def open_all() -> None:
            for path in paths:
                os.close(os.open(path, os.O_RDONLY))

        return self._cost(count, "open_hits", 1, lambda: timed(open_all))

    def hits(self, count: int) -> Cost:
        """Opens, reads and closes the next such files, once their data is in the page cache."""
        numbers = self._take_oldest(count)
        self._read("data", numbers, EPOCH_THREADS)
        return self._cost(count, "open_hits", 1, lambda: self._read("data", numbers))

    def prepare_round(self, count: int) -> None:
        """Let SETTLE_SECONDS pass before misses() and evictions()."""
        self._new_tree("new", count)
        _make_file(self._source / self._new_tree("rival", 0) / "large", count * FILE_BYTES)

    def misses(self, count: int) -> Cost:
        """Reads files that were never seen, until they are synced and recorded."""
        tree = self._extra_trees[-2]
        numbers = self._random.sample(range(count), count)
        cost = self._cost(
            count, "cached_files", 1, lambda: self._read(tree, numbers) + timed(self.sync)
        )
        self._emberfs("evict", self._mount / tree)
        self.sync()
        return cost

    def evictions(self, count: int) -> Cost:
        """Preloads one large file, which displaces small ones. Then brings those back."""
        rival = self._mount / self._extra_trees[-1]
        cost = self._cost(
            count,
            "evicted_bytes",
            FILE_BYTES,
            lambda: timed(lambda: self._emberfs("preload", rival)),
        )
        self._emberfs("evict", rival)
        self.sync()
        self._read("data", self._take_oldest(count + BLUR_FILES), EPOCH_THREADS)
        self.sync()
        return cost


def timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started
