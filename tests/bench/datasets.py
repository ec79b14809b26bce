"""What the source holds. No data can be compressed.

The checkpoint has --size-mib. The large file has half of that, the small files a quarter (an
eighth for the first epoch), the images a 24th, and the record files twice as much.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .machine import MIB, Bench, run

SMALL_FILE_BYTES = 110_000
FILES_IN_A_FOLDER = 250
RECORD_FILE_BYTES = 143_000_000

Dataset = Callable[[Bench], None]


@contextmanager
def served(bench: Bench, dataset: Dataset) -> Iterator[None]:
    bench.backing.mkdir()
    dataset(bench)
    yield
    shutil.rmtree(bench.backing)


def _write(path: Path, size_bytes: int) -> None:
    with open(path, "wb") as file:
        for offset in range(0, size_bytes, MIB):
            file.write(os.urandom(min(MIB, size_bytes - offset)))


def nothing(bench: Bench) -> None:
    """For work that writes."""


def large_file(bench: Bench) -> None:
    _write(bench.backing / "large", bench.dataset_bytes // 2)


def _small_names(size_bytes: int) -> list[str]:
    count = max(size_bytes // SMALL_FILE_BYTES, 1)
    return [f"{number // FILES_IN_A_FOLDER}/{number}" for number in range(count)]


def small_files(bench: Bench, share: float = 1 / 4) -> None:
    for name in _small_names(int(bench.dataset_bytes * share)):
        path = bench.backing / name
        path.parent.mkdir(exist_ok=True)
        _write(path, SMALL_FILE_BYTES)


def images(bench: Bench) -> None:
    names = _small_names(bench.dataset_bytes // 24)
    paths = "".join(f"{bench.backing}/{name}.jpg\0" for name in names)
    run(sys.executable, "-B", "-m", "bench.pytorch", "write", text_in=paths)


def record_files(bench: Bench) -> None:
    total_bytes = 2 * bench.dataset_bytes
    for number in range(max(total_bytes // RECORD_FILE_BYTES, 1)):
        _write(bench.backing / f"{number}.record", min(RECORD_FILE_BYTES, total_bytes))
