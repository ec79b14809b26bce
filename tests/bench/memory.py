"""How many copies of a cached file are in RAM once it has been read.

The file's pages are first put out of RAM: the mount's, the cache's and the source's. The figure is
what one read of the whole file then adds to the machine's page cache and anonymous memory, over its
size.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from .machine import KIB, Bench, files_in
from .subjects import SUBJECTS, new_site
from .work import Limit, read_files


@dataclass(frozen=True)
class Copies:
    subject: str
    copies: float


def _held_bytes() -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    wanted = ("Cached:", "AnonPages:")
    return sum(int(line.split()[1]) * KIB for line in lines if line.startswith(wanted))


def _put_out_of_ram(path: Path) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _copies(bench: Bench, subject: str) -> Copies:
    with new_site(bench) as site, SUBJECTS[subject](bench, site, True) as folder:
        for path in (*files_in(folder), *files_in(site.local), *files_in(site.source)):
            _put_out_of_ram(path)
        before = _held_bytes()
        size_bytes = read_files(1, bench, folder, Limit()).size_bytes
        return Copies(subject, (_held_bytes() - before) / size_bytes)


def measure(bench: Bench, subjects: list[str]) -> list[Copies]:
    wanted = ("native", "emberfs", "no-passthrough", "rclone")
    return [_copies(bench, name) for name in wanted if name in subjects]
