"""The table of work that is measured, with its datasets and targets."""

from dataclasses import dataclass
from functools import partial
from typing import Optional

from . import datasets, work
from .slow_source import READ_AHEAD_KIB
from .work import Work

WARM_SUBJECTS = ("native", "emberfs", "no-passthrough", "defaults", "rclone", "source")
COLD_SUBJECTS = ("source", "emberfs", "defaults", "rclone")


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    dataset: datasets.Dataset
    work: Work
    # By subject: the ratio that it must reach, and the aim.
    targets: dict[str, tuple[float, float]]
    # The first is the one that the others are measured against.
    subjects: tuple[str, ...] = WARM_SUBJECTS
    # What that first one does, if it is something else.
    reference: Optional[Work] = None
    cached: bool = True  # If not, each run gets fresh mounts with an empty cache.
    read_ahead_kib: int = READ_AHEAD_KIB  # Of the source.

    @property
    def against(self) -> str:
        return self.subjects[0]


_DAEMON_PATH = {"no-passthrough": (0.45, 0.75)}
_SEQUENTIAL = partial(work.fio, "--ioengine=psync --rw=read --bs=1M")

ROWS = [
    Row(
        "sequential",
        "Warm 1 MiB sequential",
        datasets.large_file,
        _SEQUENTIAL,
        {"emberfs": (0.90, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "random",
        "Warm 4 KiB random",
        datasets.large_file,
        partial(work.fio, "--ioengine=psync --rw=randread --bs=4k"),
        {"emberfs": (0.90, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "mmap",
        "Warm mmap random",
        datasets.large_file,
        partial(work.fio, "--ioengine=mmap --rw=randread --bs=4k"),
        {"emberfs": (0.80, 0.98), **_DAEMON_PATH},
    ),
    Row(
        "small-files",
        "Warm 110 KB files, 4 threads",
        datasets.small_files,
        partial(work.read_files, 4),
        {"emberfs": (0.65, 0.90), **_DAEMON_PATH},
    ),
    Row(
        "find",
        "Repeated find with stat",
        datasets.small_files,
        work.find,
        {"emberfs": (0.80, 1.0)},
    ),
    Row(
        "dataloader",
        "Warm PyTorch DataLoader epoch",
        datasets.images,
        work.epoch,
        {"emberfs": (0.90, 0.98)},
    ),
    Row(
        "first-epoch",
        "First epoch, small files",
        partial(datasets.small_files, share=1 / 8),
        partial(work.read_files, 4),
        {"emberfs": (0.80, 1.0)},
        COLD_SUBJECTS,
        cached=False,
    ),
    Row(
        "preload",
        "preload of small files",
        datasets.small_files,
        work.preload,
        {"emberfs": (8, 32)},
        ("cp", "emberfs", "defaults"),
        # Each file costs cp the same, so one folder gives its speed.
        partial(work.copy, "0/"),
        cached=False,
    ),
    Row(
        "first-sequential",
        "First sequential read",
        datasets.large_file,
        # As cat and cp read.
        partial(work.fio, "--ioengine=psync --rw=read --bs=128k --fadvise_hint=0"),
        {"emberfs": (1.5, 3)},
        COLD_SUBJECTS,
        cached=False,
    ),
    Row(
        "first-sequential-tuned",
        "First sequential, 1 MiB read-ahead",
        datasets.large_file,
        partial(work.fio, "--ioengine=psync --rw=read --bs=1M --fadvise_hint=0"),
        {},
        ("source", "emberfs", "rclone"),
        cached=False,
        read_ahead_kib=1024,
    ),
    Row(
        "first-mmap",
        "First mmap load of a model",
        datasets.large_file,
        work.load_model,
        {"emberfs": (0.5, 0.9)},
        ("cp", *COLD_SUBJECTS),
        partial(work.copy, ""),
        cached=False,
    ),
    Row(
        "checkpoint",
        "Writing a checkpoint",
        datasets.nothing,
        work.write_checkpoint,
        {"defaults": (0.70, 0.95)},
        # rclone's close returns before the source has the data, which is other work.
        ("source", "defaults"),
        cached=False,
    ),
]
