"""Very many files and very many readers."""

import ctypes
import itertools
import multiprocessing
import os
import re
import resource
import time
from pathlib import Path

import pytest

from harness import KIB, MIB, Child, Crowd, Source, assert_contents, in_parallel, wait_until

MANY_FILES = int(os.environ.get("EMBERFS_MANY_FILES", "5000"))
DESCRIPTORS = 1024
FILE_BYTES = 300
PROCESSES = 4
HELD_BY_EACH = 600
INTRUDERS = [f"intruder-{number}" for number in range(4)]
PR_CAPBSET_DROP = 24
CAP_SYS_RESOURCE = 24


def limit_descriptors():
    """For good: root would otherwise raise the limit again."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE, 0, 0, 0) == 0


def mount_many(workspace, count, *options):
    source = Source(workspace.memory_folder())
    names = [f"{number // 500}/{number}" for number in range(count)]
    for name in names:
        source.write(name, FILE_BYTES)
    source.settle()
    mounted = workspace.mount(source, *options, preexec_fn=limit_descriptors)
    limits = Path(f"/proc/{mounted.stats()['worker_pid']}/limits").read_text()
    assert re.search(rf"Max open files +{DESCRIPTORS} +{DESCRIPTORS} ", limits)
    return mounted, names


@pytest.mark.heavy
@pytest.mark.timeout(300 + MANY_FILES // 100)
def test_far_more_files_than_descriptors_are_read_and_cached(workspace):
    mounted, names = mount_many(workspace, MANY_FILES)

    def epoch(index):
        for name in names[index::PROCESSES]:
            assert_contents((mounted / name).read_bytes(), name, FILE_BYTES)

    for _ in range(2):
        for child in [Child(epoch, index) for index in range(PROCESSES)]:
            child.result(limit_seconds=60 + MANY_FILES // 200)
    mounted.warm()
    assert mounted.json("status", mounted.path)["cached_files"] == MANY_FILES
    assert "Too many open files" not in mounted.log()


@pytest.mark.heavy
def test_more_files_than_descriptors_are_held_open_at_once(workspace, passthrough):
    mounted, names = mount_many(workspace, PROCESSES * HELD_BY_EACH)
    all_open = multiprocessing.Barrier(PROCESSES, timeout=60)

    def hold(index):
        try:
            held = {name: os.open(mounted / name, os.O_RDONLY) for name in names[index::PROCESSES]}
        finally:
            all_open.wait()
        try:
            for name, fd in held.items():
                assert_contents(os.read(fd, KIB), name, FILE_BYTES)
        finally:
            all_open.wait()

    in_parallel(PROCESSES, hold)
    mounted.warm()
    in_parallel(PROCESSES, hold)


@pytest.mark.heavy
def test_256_forked_readers_all_advance_during_eviction(plain_source, mount, passthrough):
    files, file_bytes = 256, 128 * KIB
    for number in range(files):
        plain_source.write(str(number), file_bytes)
    plain_source.populate(dict.fromkeys(INTRUDERS, 3 * MIB))
    plain_source.settle()
    mounted = mount(plain_source, "--size", 8 * MIB)

    def step(index, turn):
        name = str((index % 32 + 32 * turn) % files)
        assert_contents((mounted / name).read_bytes(), name, file_bytes)
        time.sleep(0.5)  # Leaves the test itself a share of the processor.

    intruders = itertools.cycle(INTRUDERS)

    def evicts():
        # Readers alone may never be admitted to a full cache, but a preload always is.
        before = mounted.stats()["evicted_bytes"]
        mounted.cli("preload", mounted / next(intruders), expect=None)
        return mounted.stats()["evicted_bytes"] > before

    with Crowd(256, step) as crowd:
        for _ in range(2):
            crowd.advance(1)
            wait_until(evicts, "an eviction", mounted.stats)
        crowd.advance()
