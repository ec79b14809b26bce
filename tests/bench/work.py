"""The jobs that are timed. Each is given the folder where a subject shows the source."""

import functools
import json
import mmap
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .machine import COMMAND_TIMEOUT_S, KIB, MIB, Bench, BenchError, files_in, run

# One transformer layer with a width of 1024, in 16 bits: two norms, attention, feed-forward.
TENSOR_BYTES = [2 * KIB] * 2 + [2 * MIB] * 4 + [8 * MIB] * 2


@dataclass(frozen=True)
class Limit:
    """A job ends after so many passes over its data or so many seconds, whichever is first."""

    passes: int = 1
    seconds: float = COMMAND_TIMEOUT_S


@dataclass(frozen=True)
class Transfer:
    size_bytes: int
    seconds: float
    files: int = 0  # From a job that moves no data.
    untimed_cpu_seconds: float = 0  # Spent on preparing and clearing up.


Work = Callable[[Bench, Path, Limit], Transfer]


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fio(options: str, bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Reads the large file, at the same offsets in every run."""
    before = _children_cpu_seconds()
    output = run(
        "fio",
        *"--name=bench --readonly --thread --invalidate=0 --output-format=json".split(),
        *"--disk_util=0 --gtod_reduce=1".split(),
        *options.split(),
        "--filename=" + str(folder / "large").replace(":", r"\:"),
        f"--loops={limit.passes}",
        f"--runtime={max(round(limit.seconds * 1000), 1)}ms",
    )
    job = json.loads(output[output.index("{") :])["jobs"][0]
    if not job["read"]["io_bytes"] and limit.seconds < 60:
        # On a busy machine, the time can be up before the first read.
        return fio(options, bench, folder, Limit(limit.passes, 2 * limit.seconds + 0.01))
    job_cpu = job["job_runtime"] / 1000 * (job["usr_cpu"] + job["sys_cpu"]) / 100
    return Transfer(
        job["read"]["io_bytes"],
        max(job["read"]["runtime"], 1) / 1000,
        untimed_cpu_seconds=_children_cpu_seconds() - before - job_cpu,
    )


def read_files(threads: int, bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Reads each file whole, in pieces of 128 KiB, and in the same shuffled order in every run."""
    before = time.process_time()
    names = [path.relative_to(bench.backing) for path in files_in(bench.backing)]
    random.Random(0).shuffle(names)
    size_bytes, time_ns = run(
        bench.build / "tests/bench/read-files",
        *map(str, (threads, limit.passes, round(limit.seconds * 1000))),
        text_in="".join(f"{folder}/{name}\0" for name in names),
    ).split()
    return Transfer(int(size_bytes), int(time_ns) / 1e9, 0, time.process_time() - before)


def read_everything(bench: Bench, folder: Path) -> None:
    read_files(16, bench, folder, Limit())
    run("find", folder, "-printf", "%s\n")


def find(bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Printing a file's size makes find stat it."""
    # Loads the program, which may have left the page cache.
    run("find", "--version")
    command = ["find", *["."] * limit.passes, "-printf", "%s\n"]
    count, seconds = 0, 0.0
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as job:
        assert job.stdout
        while lines := os.read(job.stdout.fileno(), MIB):
            count += lines.count(b"\n")
            seconds = time.perf_counter() - start
            if seconds > limit.seconds:
                job.terminate()
                break
    if job.returncode > 0:
        raise BenchError(f"find failed in {folder}; mend what it reports above")
    return Transfer(0, seconds, count)


@functools.cache
def _trainer() -> "subprocess.Popen[str]":
    """One process serves all epochs, since importing torch costs more than they do."""
    command = [sys.executable, "-B", "-Wignore", "-m", "bench.pytorch", "train"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def epoch(bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Always one whole epoch, with the listing of the folders and the start of the workers."""
    sizes = [path.stat().st_size for path in files_in(bench.backing)]
    trainer = _trainer()
    assert trainer.stdin and trainer.stdout
    print(folder, file=trainer.stdin, flush=True)
    count, _, seconds = trainer.stdout.readline().partition(" ")
    if count != str(len(sizes)):
        raise BenchError(f"the DataLoader did not load all {len(sizes)} images in {folder}")
    return Transfer(sum(sizes), float(seconds))


def load_model(bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Maps the large file and copies each tensor out of it, in the same shuffled order."""
    file_bytes = (bench.backing / "large").stat().st_size
    tensors: list[slice] = []
    end = 0
    while end < file_bytes:
        first, end = end, min(end + TENSOR_BYTES[len(tensors) % len(TENSOR_BYTES)], file_bytes)
        tensors.append(slice(first, end))
    random.Random(0).shuffle(tensors)
    device = memoryview(bytearray(b"x" * max(TENSOR_BYTES)))
    loaded_bytes = 0
    start = time.perf_counter()
    with open(folder / "large", "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
    with mapping, memoryview(mapping) as view:
        for tensor in tensors:
            device[: tensor.stop - tensor.start] = view[tensor]
            loaded_bytes += tensor.stop - tensor.start
            if time.perf_counter() - start > limit.seconds:
                break
        return Transfer(loaded_bytes, time.perf_counter() - start)


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder))


def copy(part: str, bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """`cp -r` of that part of the dataset to the disk. It does not wait for the disk."""
    target = bench.work / "copy"
    start = time.perf_counter()
    run("cp", "-r", folder / part, target)
    seconds = time.perf_counter() - start
    before = time.process_time()
    size_bytes = _size_bytes(target)
    shutil.rmtree(target)
    return Transfer(size_bytes, seconds, 0, time.process_time() - before)


def preload(bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """Ends when everything is synced to the cache's disk."""
    size_bytes = _size_bytes(bench.backing)
    start = time.perf_counter()
    run(bench.emberfs, "preload", folder)
    return Transfer(size_bytes, time.perf_counter() - start)


def write_checkpoint(bench: Bench, folder: Path, limit: Limit) -> Transfer:
    """In writes of 8 MiB, from the open to the end of fsync and close."""
    tensor = memoryview(os.urandom(8 * MIB))
    start = time.perf_counter()
    with open(folder / "checkpoint", "xb") as file:
        for offset in range(0, bench.dataset_bytes, len(tensor)):
            file.write(tensor[: bench.dataset_bytes - offset])
        file.flush()
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    before = time.process_time()
    if _size_bytes(bench.backing) != bench.dataset_bytes:
        raise BenchError(f"the checkpoint written to {folder} had not reached the source at close")
    (bench.backing / "checkpoint").unlink()
    return Transfer(bench.dataset_bytes, seconds, 0, time.process_time() - before)
