"""What a daemon's processes take of the machine."""

import contextlib
import os
import time
from pathlib import Path

from .machine import KIB, MIB


def daemon_pids(mountpoint: Path) -> set[int]:
    pids = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program, *arguments = (process / "cmdline").read_bytes().split(b"\0")
            if program.endswith(b"emberfsd") and bytes(mountpoint) in arguments:
                pids.add(int(process.name))
    return pids


def cpu_seconds(pids: set[int]) -> float:
    """By the clocks that clock_getcpuclockid(3) names, which are finer than /proc's ticks."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def _status_bytes(pids: set[int], key: str) -> int:
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) * KIB for line in lines if line.startswith(f"{key}:"))


def _region_bytes(pids: set[int]) -> int:
    for pid in pids:
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "memfd:emberfs-region" in os.readlink(descriptor):
                    return descriptor.stat().st_blocks * 512
    raise ProcessLookupError("the daemon has ended; see the system's log")


def peak_mib(pids: set[int]) -> float:
    """The sum of the processes' highest resident sizes, and what none has mapped of the region."""
    unmapped_bytes = max(_region_bytes(pids) - _status_bytes(pids, "RssShmem"), 0)
    return (_status_bytes(pids, "VmHWM") + unmapped_bytes) / MIB
