"""What the benchmark asks of the machine: programs, CPU time and the page cache."""

import contextlib
import os
import platform
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Union

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
COMMAND_TIMEOUT_S = 3600


class BenchError(Exception):
    """One line for the person who runs the benchmark."""


@dataclass(frozen=True)
class Bench:
    build: Path
    work: Path  # Holds the source, the caches and the mount points.
    dataset_bytes: int
    run_seconds: float
    may_drop: bool  # Whether the whole machine's page cache may be dropped.

    @property
    def backing(self) -> Path:
        """The dataset as the source's server holds it, in RAM."""
        return self.work / "server/files"

    @property
    def emberfs(self) -> Path:
        return self.build / "tools/emberfs"


def run(*command: Union[str, Path], text_in: str = "") -> str:
    done = subprocess.run(
        command, input=text_in, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_S
    )
    if done.returncode != 0:
        reason = (done.stderr or done.stdout).strip()[-2000:]
        raise BenchError(f"{Path(command[0]).name} failed: {reason}")
    return done.stdout


def cpu_seconds() -> float:
    """Of every process in this PID namespace, so readers and daemons but no kernel thread.
    The fixture is left out while it runs, since it stands for another machine."""
    ticks = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name, _, fields = status.read_text().rpartition(")")
            if not name.endswith("(fixture-source"):
                own_and_childrens = fields.split()[11:15]
                ticks += sum(map(int, own_and_childrens))
    return ticks / os.sysconf("SC_CLK_TCK")


def drop_page_cache() -> None:
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")
    # Every FUSE server is now being told which nodes the kernel forgot.
    time.sleep(0.05)


def files_in(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def describe(folder: Path) -> str:
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    filesystem = run("findmnt", "--noheadings", "--output=FSTYPE", "--target", folder).split()[-1]
    cores = len(os.sched_getaffinity(0))
    return f"Linux {platform.release()}, {cores} cores, {memory_gib:.0f} GiB, {filesystem}"
