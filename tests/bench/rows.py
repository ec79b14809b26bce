"""The table of work that is measured, with its datasets and targets."""

import json
import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .machine import MIB, Bench, run

SMALL_FILE_BYTES = 110_000
FILES_IN_A_FOLDER = 500


@dataclass(frozen=True)
class Transfer:
    size_bytes: int
    seconds: float


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    generate: Callable[[Bench], None]
    # Takes the folder where a subject shows the source, and how often to go over the data.
    work: Callable[[Bench, Path, int], Transfer]
    targets: dict[
        str, tuple[float, float]
    ]  # By subject: the ratio that it must reach, and the aim.
    against: str = "native"
    cached: bool = True  # If not, each run gets a fresh mount with an empty cache.


def _large_file(bench: Bench) -> None:
    with open(bench.source / "large", "wb") as file:
        for _ in range(bench.dataset_bytes // MIB):
            file.write(os.urandom(MIB))


def _small_names(bench: Bench) -> list[str]:
    count = bench.dataset_bytes // SMALL_FILE_BYTES
    return [f"{number // FILES_IN_A_FOLDER}/{number}" for number in range(count)]


def _small_files(bench: Bench) -> None:
    for name in _small_names(bench):
        path = bench.source / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(SMALL_FILE_BYTES))


def _fio(options: str, share: float, bench: Bench, folder: Path, passes: int) -> Transfer:
    """Reads that share of the large file, at the same offsets in every run."""
    output = run(
        "fio",
        *"--name=bench --readonly --thread --invalidate=0 --output-format=json".split(),
        *options.split(),
        "--filename=" + str(folder / "large").replace(":", r"\:"),
        f"--io_size={int(bench.dataset_bytes * share)}",
        f"--loops={passes}",
    )
    read = json.loads(output[output.index("{") :])["jobs"][0]["read"]
    return Transfer(read["io_bytes"], max(read["runtime"], 1) / 1000)


def _read_small_files(bench: Bench, folder: Path, passes: int) -> Transfer:
    names = _small_names(bench)
    random.Random(0).shuffle(names)
    paths = "".join(f"{folder}/{name}\0" for name in names) * passes
    size_bytes, time_ns = run(bench.build / "tests/bench/read-files", "4", text_in=paths).split()
    return Transfer(int(size_bytes), int(time_ns) / 1e9)


_DAEMON_PATH = {"no-passthrough": (0.45, 0.75)}

ROWS = [
    Row(
        "sequential",
        "Warm 1 MiB sequential",
        _large_file,
        partial(_fio, "--ioengine=psync --rw=read --bs=1M", 1),
        {"emberfs": (0.90, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "random",
        "Warm 4 KiB random",
        _large_file,
        partial(_fio, "--ioengine=psync --rw=randread --bs=4k", 1 / 8),
        {"emberfs": (0.90, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "mmap",
        "Warm mmap random",
        _large_file,
        partial(_fio, "--ioengine=mmap --rw=randread --bs=4k", 1 / 8),
        {"emberfs": (0.80, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "small-files",
        "Warm 110 KB files, 4 threads",
        _small_files,
        _read_small_files,
        {"emberfs": (0.65, 0.90), **_DAEMON_PATH},
    ),
]
