"""A long, gentle run of the mixed load, with another node changing the source meanwhile."""

import argparse
import os
import random
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

from harness import KIB, MIB, Crowd, Workspace, assert_contents, isolation, wait_until
from harness.processes import daemons

from .mix import Load

SAMPLES = 60
PAUSE_SECONDS = 0.25
CHANGING_FILES = 16
BLOCK_BYTES = 4 * KIB
CACHE_BYTES = 16 * MIB
# From the middle third of the run to the last, a median may grow by this much. The worker and its
# holder share their descriptors, so most count twice.
ALLOWED_GROWTH = {"memory_kib": 1024, "descriptors": 16}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="tests/fault/soak",
        description=f"{__doc__} It fails on an error, a wrong byte, growing memory or descriptor "
        "counts, or accounting that differs from the disk. EMBERFS_BUILD names the build.",
    )
    parser.add_argument("minutes", type=float, metavar="MINUTES")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes < 10**6:
        parser.error("MINUTES must be above 0 and under a million, like 30")
    return arguments


def change_source(source, mounted, version):
    chance = random.Random(version)
    name, size = f"changing/{chance.randrange(CHANGING_FILES)}", chance.randrange(300 * KIB)
    if chance.random() < 0.2:
        (source.backing / name).unlink(missing_ok=True)
        assert not (mounted / name).exists(), f"{name} outlived its removal"
    else:
        chance.choice([source.write, source.replace])(name, size, version)
        assert_contents((mounted / name).read_bytes(), name, size, version)
    time.sleep(PAUSE_SECONDS)


def measure():
    """Summed over the daemon's processes. Memory that files back comes and goes by itself."""
    sample = dict.fromkeys(ALLOWED_GROWTH, 0)
    for pid in daemons():
        status = Path(f"/proc/{pid}/status").read_text()
        sizes = re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status, re.MULTILINE)
        sample["memory_kib"] += sum(map(int, sizes))
        sample["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    return sample


def take_samples(mounted, crowds, seconds):
    start = time.monotonic()
    for number in range(1, SAMPLES + 1):
        time.sleep(max(0, start + seconds * number / SAMPLES - time.monotonic()))
        for crowd in crowds:
            crowd.advance(1)
        sample, stats = measure(), mounted.stats()
        shown = sample | {key: stats[key] for key in ("used_bytes", "evicted_bytes", "open_hits")}
        print(f"{time.monotonic() - start:6.0f} s", *(f"{k} {v}" for k, v in shown.items()))
        yield sample


def judge_growth(samples):
    third = len(samples) // 3
    for key, allowed in ALLOWED_GROWTH.items():
        middle, last = (
            statistics.median(sample[key] for sample in part)
            for part in (samples[third:-third], samples[-third:])
        )
        print(f"{key}: median {middle:.0f} in the middle third, {last:.0f} in the last")
        yield last - middle <= allowed


def judge_accounting(mounted, disk, empty_bytes):
    """Asks the filesystem, which also counts files that are unlinked but still held."""
    seen = {}

    def agrees():
        stats = mounted.stats()
        try:
            data = [path.stat().st_blocks * 512 for path in mounted.cache.glob("emberfs-data/*/*")]
        except FileNotFoundError:
            return False
        seen.update(
            used_bytes=stats["used_bytes"],
            disk_bytes=shutil.disk_usage(disk).used - empty_bytes,
            cached_bytes=stats["cached_bytes"],
            data_file_bytes=sum(data),
        )
        # The marker and its like are not counted, and each file ends in a part of a block.
        return (
            abs(seen["used_bytes"] - seen["disk_bytes"]) <= 16 * BLOCK_BYTES
            and 0 <= sum(data) - stats["cached_bytes"] <= len(data) * BLOCK_BYTES
        )

    wait_until(agrees, "the accounting to match the disk", seen.copy)
    print("accounting:", *(f"{key} {value}" for key, value in seen.items()))


def soak(workspace, seconds):
    source = workspace.counting_source()
    load = Load(source, CACHE_BYTES)
    (source.backing / "changing").mkdir()
    disk = workspace.disk(8 * CACHE_BYTES, mkfs_options=("-b", str(BLOCK_BYTES)))
    empty_bytes = shutil.disk_usage(disk).used
    mounted = workspace.mount(source, *load.mount_options, cache=disk / "cache")
    with (
        load.running(mounted, PAUSE_SECONDS) as jobs,
        Crowd(1, lambda _, turn: change_source(source, mounted, turn + 1)) as other_node,
    ):
        samples = list(take_samples(mounted, (jobs, other_node), seconds))
    is_flat = all(list(judge_growth(samples)))
    judge_accounting(mounted, disk, empty_bytes)
    stats = mounted.stats()
    assert stats["evicted_bytes"] and stats["source_write_bytes"], "the load did too little"
    assert stats["damaged_files"] == stats["damaged_catalogs"] == 0, stats
    assert is_flat, "memory or descriptors grew"


def main():
    seconds = parse_arguments().minutes * 60
    limit_seconds = int(seconds) + 1200
    os.environ["EMBERFS_RUN_SECONDS"] = str(limit_seconds + 60)
    isolation.enter([sys.executable, "-uBm", "load.soak", *sys.argv[1:]])
    with Workspace(limit_seconds) as workspace:
        soak(workspace, seconds)
    print("passed")


if __name__ == "__main__":
    main()
